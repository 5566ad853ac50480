package validate

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

func (r *report) kubernetes(l rollout.Location) {
	k := l.Kubernetes
	if k == nil {
		if kinds.Of(l).InCluster {
			r.Addf("kubernetes", "is missing, and the router is in a cluster: add kubernetes: {kubeconfig: FILE}, or {} for the cluster that the workers run in")
		}
		return
	}
	r.Add("kubernetes.kubeconfig", problem.CheckLine(k.Kubeconfig, problem.MaxText))
	r.Add("kubernetes.context", problem.CheckLine(k.Context, problem.MaxText))
	if k.Context != "" && k.Kubeconfig == "" {
		r.Addf("kubernetes.context", "picks from a kubeconfig, and there is none: add kubeconfig, or remove context")
	}
}

// services checks those of a route's fields for a cluster that are given.
func (r *report) services(field string, route rollout.RouteOverride, s scope) {
	if route.Namespace != "" {
		r.sharedName(field+".namespace", route.Namespace, s)
	}
	if route.StableService != "" {
		r.sharedName(field+".stableService", route.StableService, s)
	}
	if route.Service != "" {
		r.Add(field+".service", s.check(route.Service, checkService))
	}
}

func (r *report) sharedName(field, name string, s scope) {
	if variable := firstOf(name, "${version}", "${slug}"); variable != "" {
		r.Addf(field, "is shared by all versions, so it cannot hold %s: write the name out", variable)
	}
	r.Add(field, s.check(name, problem.CheckLabel))
}

func checkService(service string) error {
	name, port, _ := strings.Cut(service, ":")
	number, err := strconv.Atoi(port)
	if err != nil || port != strconv.Itoa(number) {
		return fmt.Errorf("%s does not end in a port's number: write it like shop-${slug}:80", problem.Quote(service))
	}
	return cmp.Or(problem.CheckLabel(name), problem.CheckPort(number))
}

// serviceRoute checks a route as a router in a cluster will get it.
func (r *report) serviceRoute(field string, spec rollout.Rollout, route rollout.Route, at rollout.Location) {
	written := plan.ClusterFieldsAt(spec, route, at)
	r.services(field, written, scopeOf(spec, at))
	r.routeIsService(field, spec, route, at)
	switch {
	case written.Service == "":
		r.Addf(field+".service", "is missing, and the router leads to Services: name this version's, such as shop-${slug}:80")
	case written.Namespace == "":
		r.Addf(field+".namespace", "is missing: name the namespace of the route and its Services")
	case route.Global != "":
		r.Addf(field+".global", "a global router cannot reach a Service in a cluster: remove global")
	case kinds.Of(at).RewritesStable && plan.ServiceAt(spec, route, at).Name == plan.AnchorOf(spec, route, at).StableService:
		r.Addf(field+".service", "is the stable Service, which comes to select each new version's pods: give this version a Service of its own, "+
			"as `kubectl expose deployment NAME --name %s-%s` does", spec.App, plan.Slug(spec.Version))
	}
}

// routeIsService keeps a Service that is itself the route to one name, by which it is claimed for one app.
func (r *report) routeIsService(field string, spec rollout.Rollout, route rollout.Route, at rollout.Location) {
	if stable := plan.AnchorOf(spec, route, at).StableService; kinds.Of(at).ByPods && stable != plan.RouteName(spec, route, at) {
		r.Addf(field+".stableService", "is not the route's name, and in this location a route is a Service: name the route %s", problem.Quote(stable))
	}
}

// proxied reports whether checks reach a location's pods through its API server.
func proxied(at rollout.Location) bool {
	return kinds.Of(at).InCluster && at.Kubernetes != nil && !at.Kubernetes.Direct
}

const goDirect = "or set direct: true under the Location's kubernetes"

func (r *report) proxiedCheck(field string, c rollout.Check, s scope) {
	if c.TCP != nil {
		r.Addf(field+".tcp", "cannot go through the API server: use http, %s", goDirect)
	}
	if c.GRPC != nil {
		r.Addf(field+".grpc", "cannot go through the API server: use http, %s", goDirect)
	}
	if c.HTTP != nil {
		check := *c.HTTP
		check.Path = s.Expand(check.Path)
		r.Add(field+".http", CheckProxied(check))
	}
}

// CheckProxied refuses a request that the API server would not pass on to a pod as it is, or would take to be meant for itself.
func CheckProxied(check rollout.HTTPCheck) error {
	path, _, _ := strings.Cut(check.Path, "?")
	if _, err := url.PathUnescape(path); err != nil || problem.HasDotSegment(path) {
		return errors.New("has .. in its path, which cannot go through the API server: write the path out")
	}
	for name := range check.Headers {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "impersonate-") || strings.HasPrefix(lower, "x-remote-") ||
			slices.Contains([]string{"host", "authorization", "upgrade", "connection"}, lower) {
			return fmt.Errorf("sets a header that the API server would take for its own, such as Host or Authorization: remove it, %s", goDirect)
		}
	}
	if check.TLS != nil && !check.TLS.InsecureSkipVerify {
		return fmt.Errorf("goes through the API server, which verifies no pod's certificate: write tls: {insecureSkipVerify: true}, %s", goDirect)
	}
	return nil
}
