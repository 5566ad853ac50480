package validate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

func (r *report) routes(spec rollout.Rollout) {
	if len(spec.Routes) == 0 {
		r.Addf("routes", "there are none: add a route with the version's endpoints")
	}
	if !r.Count("routes", len(spec.Routes), maxRoutes, "routes") {
		return
	}
	s := firstScope(spec)
	r.routeNames(spec, s, router.AnyRouteName)
	for i, route := range spec.Routes {
		field := problem.Item("routes", i)
		if len(route.Endpoints) == 0 && route.Service == "" && len(route.At) == 0 && !plan.Follows(spec.Workload) && !plan.InPlace(spec.Workload) {
			r.Addf(field+".endpoints", "there are none: list where the version listens, such as [10.0.0.5:8080], or in a cluster name its service, or add workload.inPlace")
		}
		r.routeKind(field+".kind", route.Kind)
		r.endpoints(field+".endpoints", route.Endpoints, s)
		r.services(field, rollout.RouteOverride{Namespace: route.Namespace, StableService: route.StableService, Service: route.Service}, s)
		r.overrides(field+".at", spec, route)
		r.public(field, spec, route)
		r.proof(field, route, s)
	}
	r.allEndpoints(spec)
}

func (r *report) routeKind(field, kind string) {
	var known []string
	for _, each := range kinds.All {
		known = append(known, each.RouteKinds...)
	}
	if kind != "" && !slices.Contains(known, kind) {
		r.Addf(field, "%s is no kind of route: write %s, or leave it out", problem.Quote(kind), strings.Join(known, " or "))
	}
}

func (r *report) allEndpoints(spec rollout.Rollout) bool {
	total := 0
	for _, route := range spec.Routes {
		for _, location := range spec.Locations {
			endpoints, _ := plan.EndpointsAt(route, location)
			total += len(endpoints)
		}
	}
	return r.Count("routes", total, maxAllEndpoints, "endpoints over all routes and locations")
}

func (r *report) overrides(field string, spec rollout.Rollout, route rollout.Route) {
	for _, location := range slices.Sorted(maps.Keys(route.At)) {
		if !r.overridden(problem.Key(field, location), location, spec) {
			continue
		}
		override := route.At[location]
		if len(override.Endpoints) == 0 && override.Namespace+override.StableService+override.Service+override.URL == "" {
			r.Addf(problem.Key(field, location), "overrides nothing: list its endpoints, or remove it")
		}
		r.endpoints(problem.Key(field, location)+".endpoints", override.Endpoints, sampleScope(spec, location))
		r.services(problem.Key(field, location), override, sampleScope(spec, location))
	}
}

func (r *report) routeNames(spec rollout.Rollout, s scope, rule router.NameRule) {
	var seen []string
	for i, route := range spec.Routes {
		field, name := problem.Item("routes", i)+".name", cmp.Or(route.Name, spec.App)
		if strings.Contains(name, "${version}") || strings.Contains(name, "${slug}") {
			r.Addf(field, "a route is shared by all versions, so its name cannot hold ${version} or ${slug}: use them in the endpoints")
		}
		if !r.Add(field, s.check(name, rule.Check)) {
			continue
		}
		if name = s.Expand(name); slices.Contains(seen, name) {
			r.Addf(field, "two routes are named %s: give each its own name", problem.Quote(name))
		}
		seen = append(seen, name)
	}
}

func (r *report) endpoints(field string, endpoints []string, s scope) {
	if !r.Count(field, len(endpoints), maxEndpoints, "endpoints") {
		return
	}
	seen := make(map[string]bool, len(endpoints))
	for i, endpoint := range endpoints {
		if err := s.check(endpoint, problem.CheckAddress); err != nil {
			r.Add(problem.Item(field, i), err)
			continue
		}
		address := strings.ToLower(s.Expand(endpoint))
		if seen[address] {
			r.Addf(problem.Item(field, i), "%s is listed twice: remove one", problem.Quote(address))
		}
		seen[address] = true
	}
}

// routesAt checks the routes as one location's router will get them.
func (r *report) routesAt(spec rollout.Rollout, at rollout.Location, seen once) {
	s := scopeOf(spec, at)
	if seen.first(aspect{part: "names", with: kinds.Of(at).Name}) || slices.ContainsFunc(spec.Routes, func(route rollout.Route) bool { return isLocated(route.Name) }) {
		r.routeNames(spec, s, kinds.Of(at).RouteNames)
	}
	for i, route := range spec.Routes {
		field := problem.Item("routes", i)
		if text := plan.URLAt(route, at.Name); text != "" {
			r.Add(field+".url", s.check(text, checkTarget))
		}
		if plan.Follows(spec.Workload) || plan.InPlace(spec.Workload) && kinds.Of(at).InCluster {
			continue
		}
		if kinds.Of(at).InCluster {
			r.serviceRoute(field, spec, route, at)
			continue
		}
		endpoints, overridden := plan.EndpointsAt(route, at.Name)
		if overridden {
			field = problem.Key(field+".at", at.Name)
		}
		if len(endpoints) == 0 && !plan.InPlace(spec.Workload) {
			r.Addf(field+".endpoints", "there are none: list them here, or under at.%s", at.Name)
		}
		if overridden || seen.first(aspect{part: "endpoints", index: i}) || slices.ContainsFunc(endpoints, isLocated) {
			r.endpoints(field+".endpoints", endpoints, s)
		}
	}
}
