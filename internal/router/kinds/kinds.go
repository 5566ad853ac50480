// Package kinds lists the kinds of router. It does no I/O; package routing has the list that opens their drivers.
package kinds

import (
	"time"

	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/gatewayapi"
	"github.com/tidegate/tidegate/internal/router/haproxy"
	"github.com/tidegate/tidegate/internal/router/ingressnginx"
	"github.com/tidegate/tidegate/internal/router/istio"
	"github.com/tidegate/tidegate/internal/router/service"
	"github.com/tidegate/tidegate/internal/router/webhook"
	"github.com/tidegate/tidegate/rollout"
)

// All is in the order in which messages name them.
var All = []*router.Kind{
	&haproxy.Kind,
	&webhook.Kind,
	&ingressnginx.Kind,
	&gatewayapi.Kind,
	&istio.Kind,
	&service.Kind,
}

// ServiceKeys begin the labels and annotations by which routers and meshes are told how to reach a Service. Any router may have a mesh behind it.
var ServiceKeys = []string{
	"istio.io/use-waypoint", "istio.io/ingress-use-waypoint", "istio.io/persistent-session", "networking.istio.io/",
	"config.linkerd.io/opaque-ports", "balancer.linkerd.io/", "retry.linkerd.io/", "timeout.linkerd.io/",
	"traefik.io/service.", "traefik.ingress.kubernetes.io/service.", "service.cilium.io/lb-algorithm", "service.kubernetes.io/topology-mode",
}

var unknown = router.Kind{RouteNames: router.AnyRouteName}

// Of returns the kind of a location's router. If it has none that this build knows, the kind has no name.
func Of(at rollout.Location) *router.Kind {
	for _, kind := range All {
		if kind.Chosen(at.Router) {
			return kind
		}
	}
	return &unknown
}

// Settle is how long a change takes to reach traffic after the location's router reports it.
func Settle(at rollout.Location) time.Duration {
	if at.Router.Settle != nil {
		return time.Duration(*at.Router.Settle)
	}
	return Of(at).Settle
}

// Instances returns how many servers a call to a location's router goes to.
func Instances(at rollout.Location) int {
	if where := Of(at).Where; where != nil {
		return max(1, len(where(at.Router)))
	}
	return 1
}
