package release

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

func service(name, selector string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {ports: [{port: 80}], selector: {" + selector + "}}}"
}

func ingress(name, host, path, service string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s}, spec: {rules: [{host: %q,
  http: {paths: [{path: %s, pathType: Prefix, backend: {service: {name: %s, port: {number: 80}}}}]}}]}}`, name, host, path, service)
}

func httpRoute(name, hosts, path, service string) string {
	return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: %s}, spec: {hostnames: [%s],
  rules: [{matches: [{path: {value: %s}}], backendRefs: [{name: %s, port: 80}]}]}}`, name, hosts, path, service)
}

func policy(selector string) string {
	return "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {podSelector: {matchLabels: {" + selector + "}}, ingress: [{}]}}"
}

func (s *site) routed(version string, more ...string) model.WorkloadOrder {
	order := s.manifests(version, append(more, plain(version), service("shop-"+version, "v: "+version))...)
	return s.servedBy(order, "v1")
}

func (s *site) servedBy(order model.WorkloadOrder, version string) model.WorkloadOrder {
	at := model.Service{Namespace: s.namespace, Name: "shop-" + version, Port: 80}
	order.Routes = []model.Route{{Name: "shop", Anchor: model.Anchor{Namespace: s.namespace, StableService: "shop"},
		Backends: []model.Backend{{Version: version, Share: traffic.All, Endpoints: []string{at.Endpoint()}}}}}
	return order
}

func TestEachWayInIsLookedAtBeforeAPodStarts(t *testing.T) {
	const (
		include = `, annotations: {tidegate.io/include-canary: "true"}`
		pinned  = `, annotations: {tidegate.io/per-version: "true"}`
	)
	for name, c := range map[string]struct{ there, v1, v2, refusal string }{
		"a plain stable Service":       {there: service("shop", "app: shop"), refusal: "Service shop selects the pods of v2 among others, by app=shop"},
		"a second Service":             {there: service("inner", "app: shop"), refusal: "Service inner selects the pods of v2"},
		"a Service for all versions":   {there: service("metrics"+include, "app: shop")},
		"its own Service for all":      {v2: service("shop-v2-all", "app: shop"), refusal: "Service shop-v2-all selects the pods of v2"},
		"a Service of the old pods":    {there: service("inner", "v: v1"), refusal: "Service inner selects only the old version's pods"},
		"a Service that may go empty":  {there: service("debug"+pinned, "v: v1")},
		"a Service that goes with it":  {v1: service("shop-v1-admin", "v: v1"), v2: service("shop-v2-admin", "v: v2")},
		"a shared Service":             {v1: service("inner", "v: v1"), v2: service("inner", "v: v2"), refusal: "would move all of its clients to v2"},
		"a shared policy":              {v1: policy("v: v1"), v2: policy("v: v2"), refusal: "NetworkPolicy open is also that of version v1"},
		"a policy for all":             {v1: policy("app: shop"), v2: policy("app: shop")},
		"a second route to the old":    {there: httpRoute("admin", "admin.test", "/", "shop-v1"), refusal: "HTTPRoute admin (admin.test/) leads to Service shop-v1:80, which is not steered"},
		"a second route to the stable": {there: ingress("admin", "admin.test", "/", "shop")},
		"another's rival":              {there: httpRoute("old", "shop.test", "/api/cart", "shop-v1"), refusal: "past the weights of Ingress shop"},
		"its own rival":                {v2: ingress("shop-v2", "shop.test", "/api", "shop-v2"), refusal: "Ingress shop-v2 (shop.test/api) takes requests of the steered Ingress shop"},
		"its own rival, of any host":   {v2: httpRoute("shop-v2", "", "/", "shop-v2"), refusal: "HTTPRoute shop-v2 (*/) takes requests"},
		"its own rival, by a wildcard": {v2: httpRoute("shop-v2", `"*.test"`, "/api/cart", "shop-v2"), refusal: "takes requests"},
		"its own path beside":          {v2: ingress("shop-v2", "shop.test", "/apiary", "shop-v2")},
		"a host for each version":      {v1: ingress("shop-v1", "v1.test", "/", "shop-v1"), v2: ingress("shop-v2", "v2.test", "/", "shop-v2")},
		"one host for each version":    {v1: ingress("shop-v1", "a.test", "/", "shop-v1"), v2: ingress("shop-v2", "a.test", "/", "shop-v2"), refusal: "requests of Ingress shop-v1"},
		"a shared route":               {v1: ingress("admin", "a.test", "/", "shop-v1"), v2: ingress("admin", "a.test", "/", "shop-v2"), refusal: "requests of Ingress admin"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.allow("ingresses, httproutes, networkpolicies")
			s.apply(service("shop", "v: v1") + "\n---\n" + ingress("shop", "shop.test", "/api", "shop"))
			const nothing = "{apiVersion: v1, kind: List}"
			order := func(version, more string) model.WorkloadOrder {
				return s.routed(version, map[bool]string{true: nothing, false: more}[more == ""])
			}
			s.ready(order("v1", c.v1), 1, 1)
			s.apply(c.there)
			v2 := order("v2", c.v2)
			if c.refusal != "" {
				before := s.writes.Load()
				s.fails(v2, model.Stop, model.ReasonUnsafeRollout, c.refusal)
				if made := s.writes.Load() - before; made != 0 {
					t.Errorf("the refusal came after %d writes", made)
				}
				v2.Source.OnTrial = false // A rollback is not refused.
			}
			s.ready(v2, 1, 1)
		})
	}
}

func TestAFirstVersionDoesNotJoinPodsThatSomethingElseRuns(t *testing.T) {
	s := newSite(t)
	s.apply(service("shop", "app: shop") + "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: old, labels: {app: shop}}, spec: {containers: [{name: main, image: 'shop:v0'}]}}")
	s.awaitField("Running", "Pod", "old", "status", "phase")
	s.fails(s.routed("v1"), model.Stop, model.ReasonUnsafeRollout, "Service shop selects the pods of v1")
}

func TestPodsMustKeepThePortsThatLeadToThem(t *testing.T) {
	s := newSite(t)
	s.apply("{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {selector: {v: v1}, ports: [{name: a, port: 80, targetPort: 8080}, {name: b, port: 81, targetPort: admin}]}}")
	with := func(version, ports string) model.WorkloadOrder {
		return s.manifests(version, strings.Replace(plain(version), "{name: main,", "{name: main, ports: ["+ports+"],", 1))
	}
	s.ready(with("v1", "{containerPort: 8080}, {name: admin, containerPort: 8081}"), 1, 1)
	s.fails(with("v2", "{containerPort: 8080}"), model.Stop, model.ReasonUnsafeRollout, "port 81 of Service shop leads to the pods' port admin")
	s.ready(with("v2", "{containerPort: 8080}, {name: admin, containerPort: 9000}"), 1, 1)
}

func TestAStableServiceThatNoRouterMovesStaysWithTheServingVersion(t *testing.T) {
	s := newSite(t)
	s.driver.location.Router = rollout.Router{GatewayAPI: &rollout.GatewayAPIRouter{}}
	selects := func(version string) {
		t.Helper()
		s.expect("map[v:"+version+"]", "Service", "shop", "spec", "selector")
	}
	v1, v2 := s.routed("v1", service("shop", "v: v1")), s.routed("v2", service("shop", "v: v2"))
	s.ready(s.steady(v1, 1), 1, 1)
	s.ready(s.sized(v2, 1, 1), 1, 1)
	selects("v1")
	s.ready(s.servedBy(s.sized(v1, 0, 1), "v2"), 0, 1)
	selects("v2")
	s.ready(s.servedBy(s.latest(v1), "v2"), 1, 1)
	selects("v2")
	s.await(s.servedBy(s.removal("v2"), "v1"), model.WorkloadReport{Gone: true})
	selects("v1")
}

func TestAStableServiceGoesToTheVersionThatCompletedLast(t *testing.T) {
	for _, by := range []string{"its own order", "the old version's removal"} {
		t.Run(by, func(t *testing.T) {
			s := newSite(t)
			s.driver.location.Router = rollout.Router{GatewayAPI: &rollout.GatewayAPIRouter{}}
			s.apply(service("shop", "v: v1"))
			s.ready(s.steady(s.routed("v1"), 1), 1, 1)
			s.ready(s.routed("v2"), 1, 1)
			s.ready(s.routed("v3"), 1, 1)
			order := s.removal("v1")
			if by == "its own order" {
				order = s.routed("v2")
				order.Serves = true
			}
			completed, onTrial := s.servedBy(order, "v2").Routes[0], s.servedBy(order, "v3").Routes[0]
			completed.Backends[0].Share, onTrial.Backends[0].Share = traffic.FromPercent(40), traffic.FromPercent(60)
			completed.Backends = append(completed.Backends, onTrial.Backends...)
			order.Routes, order.LastCompleted = []model.Route{completed}, "v2"
			testenv.Check(t, second(s.send(order)))
			s.expect("map[v:v2]", "Service", "shop", "spec", "selector")
		})
	}
}
