package validate

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/deploys"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

func (r *report) inPlace(spec rollout.Rollout) {
	w := spec.Workload
	r.Add("workload.inPlace.batch", problem.CheckRange(plan.Batch(spec), 1, maxEndpoints))
	r.Add("workload.inPlace.drain", checkDuration(w.InPlace.Drain))
	r.parameters("workload.inPlace.parameters", w.InPlace.Parameters, firstScope(spec))
	r.Add("workload.inPlace.parameters", deploys.CheckParameters(w.InPlace.Parameters))
	for _, location := range slices.Sorted(maps.Keys(w.At)) {
		if w.At[location].Replicas != nil {
			r.Addf(problem.Key("workload.at", location)+".replicas", "has no effect in place, where the hosts are those that serve: remove it")
		}
	}
	if spec.Strategy.Overlap == rollout.OverlapCascade {
		r.Addf("strategy.overlap", "cannot be cascade in place, where one release at a time has the hosts: remove it")
	}
	for i, route := range spec.Routes {
		if route.Global != "" {
			r.Addf(problem.Item("routes", i)+".global", "cannot go with workload.inPlace, since a global router's requests are not drained: remove one of them")
		}
	}
}

func (r *report) inPlaceAt(spec rollout.Rollout, at rollout.Location) {
	if kinds.Of(at).InCluster {
		r.Addf("workload.inPlace", "is for hosts, and this router is in a cluster: use deployment, helm or manifests")
		return
	}
	if len(spec.Workload.At[at.Name].Parameters) > 0 {
		r.Add(problem.Key("workload.at", at.Name)+".parameters", deploys.CheckParameters(plan.ParametersAt(spec, at)))
	}
	for i, route := range spec.Routes {
		if !plan.SameHosts(plan.Endpoints(spec, spec.Routes[0], at), plan.Endpoints(spec, route, at)) {
			r.Addf(problem.Item("routes", i)+".endpoints", "are not on the hosts of the first route, and in place a host moves with all its routes: list the same hosts in the same order")
		}
	}
}

func (r *report) endpointsChange(e rollout.Endpoints) {
	r.Add("app", problem.CheckLabel(e.App))
	r.Add("version", problem.CheckVersion(e.Version))
	r.Add("location", problem.CheckLabel(e.Location))
	r.Add("route", problem.CheckLine(e.Route, problem.MaxText))
	r.Add("reason", problem.CheckLength(e.Reason, maxReason))
	if len(e.Add)+len(e.Remove) == 0 {
		r.Addf("add", "there is nothing to add or remove: give an address, such as 10.0.0.5:8080")
	}
	seen := map[string]bool{}
	for _, list := range []struct {
		field     string
		addresses []string
	}{{"add", e.Add}, {"remove", e.Remove}} {
		if !r.Count(list.field, len(list.addresses), maxEndpoints, "endpoints") {
			continue
		}
		for i, address := range list.addresses {
			if field := problem.Item(list.field, i); r.Add(field, problem.CheckAddress(address)) && seen[strings.ToLower(address)] {
				r.Addf(field, "%s is given twice: add it or remove it, once", problem.Quote(address))
			}
			seen[strings.ToLower(address)] = true
		}
	}
}

// Hosts holds endpoints that a rollout does not list, on each of its routes and beside some number that it has, to the rules for those that it does.
func Hosts(spec rollout.Rollout, added [][]string, has int, at rollout.Location, fleet *Fleet) []rollout.Problem {
	var r report
	for i, endpoints := range added {
		if len(endpoints) > 0 && r.Count("add", has+len(endpoints), maxEndpoints, "endpoints of one route, with those that it has,") {
			r.reachOfRoute(spec, i, endpoints, at, fleet)
		}
	}
	return problem.Bound(r.Problems)
}
