package validate

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// Fleet is the locations, with what has been worked out about the addresses that they allow. It serves until one of them changes, and is not safe for concurrent use.
type Fleet struct {
	locations map[string]rollout.Location
	// adminPorts is made when it is first needed.
	adminPorts map[pooledHost][]string
	reach      map[string]model.Reach
}

// pooledHost is a host as one pool's workers see it.
type pooledHost struct{ pool, host string }

// FleetOf returns the fleet of some locations.
func FleetOf(locations map[string]rollout.Location) *Fleet {
	return &Fleet{locations: locations, reach: map[string]model.Reach{}}
}

// splitPort leaves the colon with the host.
func splitPort(address string) (host, port string) {
	i := strings.LastIndexByte(address, ':') + 1
	return address[:i], address[i:]
}

// adminsOn returns the ports at which a host takes orders for some location of a pool.
func (f *Fleet) adminsOn(pool, host string) []string {
	if f.adminPorts == nil {
		f.adminPorts = map[pooledHost][]string{}
		for _, at := range f.locations {
			at.Allow = nil // Its ranges need not be parsed for this.
			for _, address := range allow.Reach(at).Admin {
				host, port := splitPort(strings.ToLower(address))
				if key := (pooledHost{plan.Pool(at), host}); !slices.Contains(f.adminPorts[key], port) {
					f.adminPorts[key] = append(f.adminPorts[key], port)
				}
			}
		}
	}
	return f.adminPorts[pooledHost{pool, strings.ToLower(host)}]
}

// permit refuses the first of some addresses in which a fault can be seen as it is written. Workers check what names resolve to.
func (f *Fleet) permit(at rollout.Location, addresses ...string) error {
	for _, address := range addresses {
		if host, port := splitPort(address); slices.Contains(f.adminsOn(plan.Pool(at), host), port) {
			return errors.New(problem.Quote(address) + " is a Location's admin address, which no rollout may use: name the version's own")
		}
		ip, err := netip.ParseAddrPort(address)
		if err != nil {
			continue
		}
		if _, known := f.reach[at.Name]; !known {
			f.reach[at.Name] = allow.Reach(at)
		}
		if err := f.reach[at.Name].Permit(ip.Addr()); err != nil {
			return fmt.Errorf("%w: use another address, or have a range for it added to the Location", err)
		}
	}
	return nil
}

// reachAt checks every address and namespace that a rollout uses in a location against what the location allows.
func (r *report) reachAt(spec rollout.Rollout, at rollout.Location, fleet *Fleet) {
	s := scopeOf(spec, at)
	permitURL := func(field, text string) {
		address := allow.AddressOf(s.Expand(text))
		if err := fleet.permit(at, address); err != nil && !slices.Contains(ownServers(at), address) {
			r.Add(field, err)
		}
	}
	if namespace := plan.WorkloadNamespace(spec, at); namespace != "" {
		r.Add("workload.namespace", allow.CheckNamespace(at, spec.App, namespace))
		if spec.Workload.Helm != nil {
			permitURL("workload.helm.chart", spec.Workload.Helm.Chart)
		}
	}
	for i, route := range spec.Routes {
		field := problem.Item("routes", i)
		if !plan.Follows(spec.Workload) { // Its routes are in its own namespace.
			r.Add(field+".namespace", allow.CheckNamespace(at, spec.App, plan.AnchorOf(spec, route, at).Namespace))
		}
		if url := plan.URLAt(route, at.Name); url != "" {
			r.Add(field+".url", fleet.permit(at, allow.AddressOf(s.Expand(url))))
		}
		r.reachOfRoute(spec, i, plan.Endpoints(spec, route, at), at, fleet)
	}
	for i, c := range spec.Checks {
		if c.Webhook != nil {
			permitURL(problem.Item("checks", i)+".webhook.url", c.Webhook.URL)
		}
	}
}

// reachOfRoute checks some endpoints of a rollout's route, as its routers and its checks would reach them.
func (r *report) reachOfRoute(spec rollout.Rollout, index int, endpoints []string, at rollout.Location, fleet *Fleet) {
	route, field := spec.Routes[index], problem.Item("routes", index)
	permitted := r.Add(field+".endpoints", fleet.permit(at, endpoints...))
	if global, known := fleet.locations[route.Global]; known {
		r.Add(field+".global", fleet.permit(global, endpoints...))
	}
	// A host that is permitted can be refused at another port only for being an admin address there. So most need no look for each check.
	var doubtful []string
	for _, endpoint := range endpoints {
		if host, _ := splitPort(endpoint); (!permitted || fleet.adminsOn(plan.Pool(at), host) != nil) && !slices.Contains(doubtful, host) {
			doubtful = append(doubtful, host)
		}
	}
	for j, c := range spec.Checks {
		if port := portOf(c); port != 0 && (c.Route == "" && index == 0 || c.Route == cmp.Or(route.Name, spec.App)) {
			for _, host := range doubtful {
				if !r.Add(problem.Item("checks", j), fleet.permit(at, host+strconv.Itoa(port))) {
					break
				}
			}
		}
	}
}

// ownServers lists the webhooks and chart sources that the Location itself offers to rollouts, and so always allows.
func ownServers(at rollout.Location) (addresses []string) {
	for _, hook := range at.Webhooks {
		addresses = append(addresses, allow.AddressOf(hook.URL))
	}
	for _, source := range cmp.Or(at.Workloads, &rollout.Workloads{}).Charts {
		addresses = append(addresses, allow.AddressOf(source.URL))
	}
	return addresses
}

func portOf(c rollout.Check) int {
	switch {
	case c.HTTP != nil:
		return c.HTTP.Port
	case c.TCP != nil:
		return c.TCP.Port
	case c.GRPC != nil:
		return c.GRPC.Port
	}
	return 0
}
