package driver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
)

// upstream is ingress-nginx's unit of balancing: a Service and a port as they are written, so that a port's name and its number make two.
// All Ingresses that name one share it, and the oldest says whether it is a canary's and at what weight. A canary joins
// the upstream of the path that it repeats, and so splits every Ingress on that upstream.
type upstream = networkingv1.IngressServiceBackend

// reachesFar reports whether an Ingress can bear on a route without leading to one of its Services.
func reachesFar(ingress metav1.Object) bool {
	return ingress.GetLabels()[ownerLabel] == "" && (isCanary(ingress) || isSet(ingress, passthrough))
}

// byReach gives such Ingresses the key farReaching.
var byReach = kube.NewIndex(kube.Ingresses, func(ingress *networkingv1.Ingress) []string {
	if reachesFar(ingress) {
		return []string{farReaching}
	}
	return nil
})

const farReaching = "far"

// meet keeps those of some Ingresses that the route's controller may serve, oldest first, but for the app's own canaries.
func (s *snapshot) meet(ingresses []*networkingv1.Ingress) {
	if s.ingress == nil {
		return
	}
	class := classOf(s.ingress)
	s.neighbours = append(slices.DeleteFunc(ingresses, func(other *networkingv1.Ingress) bool {
		return other.Name == s.ingress.Name || other.Labels[ownerLabel] == s.want.App || class != "" && cmp.Or(classOf(other), class) != class
	}), s.ingress)
	slices.SortFunc(s.neighbours, byAge)
	s.neighbours = slices.CompactFunc(s.neighbours, func(a, b *networkingv1.Ingress) bool { return a.Name == b.Name })
}

func classOf(ingress *networkingv1.Ingress) string {
	if name := ingress.Spec.IngressClassName; name != nil {
		return *name
	}
	return ingress.Annotations[legacyClass]
}

// byAge is the order in which ingress-nginx reads Ingresses.
func byAge(a, b *networkingv1.Ingress) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(b.Name, a.Name))
}

// joins returns the path by which a canary joins an upstream, or nil.
func (s *snapshot) joins(canary *networkingv1.Ingress, stable upstream) *networkingv1.HTTPIngressPath {
	for _, main := range s.neighbours {
		if isCanary(main) {
			continue
		}
		for host, path := range paths(main) {
			if path.Backend.Service == nil || *path.Backend.Service != stable {
				continue
			}
			for otherHost, other := range paths(canary) {
				if otherHost == host && other.Path == path.Path && *other.PathType == *path.PathType {
					return &other
				}
			}
		}
	}
	return nil
}

// steered returns the upstreams of the route's paths that lead to the stable Service.
func (s *snapshot) steered() (upstreams []upstream) {
	for _, path := range paths(s.ingress) {
		if leadsTo(path, s.route.StableService) && !slices.Contains(upstreams, *path.Backend.Service) {
			upstreams = append(upstreams, *path.Backend.Service)
		}
	}
	return upstreams
}

// rivals returns the other canaries that join the route's upstreams.
func (s *snapshot) rivals() []*networkingv1.Ingress {
	steered := s.steered()
	return slices.DeleteFunc(slices.Clone(s.neighbours), func(other *networkingv1.Ingress) bool {
		return !isCanary(other) || !slices.ContainsFunc(steered, func(u upstream) bool { return s.joins(other, u) != nil })
	})
}

// sharing returns the oldest Ingress that leads to an upstream, other than the app's canaries, or nil.
func (s *snapshot) sharing(u upstream) *networkingv1.Ingress {
	for _, other := range s.neighbours {
		if slices.Contains(kube.BackendsOf(other), u) {
			return other
		}
	}
	return nil
}

// bypassing returns an Ingress for whose sake a host's TLS connections go straight to a Service, or nil.
func (s *snapshot) bypassing(host string) *networkingv1.Ingress {
	for _, other := range s.neighbours {
		if isSet(other, passthrough) && !isCanary(other) && slices.ContainsFunc(other.Spec.Rules, func(r networkingv1.IngressRule) bool { return r.Host == host }) {
			return other
		}
	}
	return nil
}

// checkSplittable refuses a route on which ingress-nginx would heed no canary of Tidegate's.
func (s *snapshot) checkSplittable() error { return cmp.Or(s.checkPassthrough(), s.checkRivals()) }

func (s *snapshot) checkPassthrough() error {
	for host, path := range paths(s.ingress) {
		if other := s.bypassing(host); other != nil && leadsTo(path, s.route.StableService) {
			return router.Refusef("Ingress %s has ssl-passthrough, so TLS connections to %s go past any canary: remove that annotation, or use another router", other.Name, host)
		}
	}
	return nil
}

func (s *snapshot) checkRivals() error {
	if rivals := s.rivals(); len(rivals) > 0 {
		return model.Faultf(model.Stop, model.ReasonForeignTraffic,
			"Ingress %s is already a canary of Service %s, and ingress-nginx heeds only the oldest: finish that rollout and delete it, then replay the job",
			rivals[0].Name, s.route.StableService)
	}
	return nil
}

// checkUpstreams refuses a canary whose upstream another Ingress has. If that is older the canary gets nothing, and if newer it loses its paths.
func (s *snapshot) checkUpstreams(c canary) error {
	for _, u := range kube.BackendsOf(&networkingv1.Ingress{Spec: c.spec}) {
		if other := s.sharing(u); other != nil {
			return router.Refusef("Ingress %s also leads to %s:%d, and ingress-nginx cannot use one port of a Service for both it and a canary: "+
				"give that Ingress a Service of its own, or have it give the port by name", other.Name, u.Name, u.Port.Number)
		}
	}
	return nil
}

// followers warns of the Ingresses that are split with the route though the app does not list them.
func (s *snapshot) followers() (warnings []string) {
	steered := s.steered()
	for _, other := range s.neighbours {
		listed := slices.ContainsFunc(s.want.Routes, func(r model.Route) bool { return r.Name == other.Name })
		if !listed && !isCanary(other) && slices.ContainsFunc(kube.BackendsOf(other), func(u upstream) bool { return slices.Contains(steered, u) }) {
			warnings = append(warnings, fmt.Sprintf("Ingress %s also leads to Service %s, so it has the shares and matches of route %s: list it in routes, or give it a Service of its own",
				other.Name, s.route.StableService, s.route.Name))
		}
	}
	return warnings
}
