package weighted

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
)

// reading is a route's object, which may be nil, with what else a layout depends on.
type reading struct {
	*Object
	kind Kind
	// twins are the Services, with their ports, that stand beside the stable one in a rule and lead to the same pods, as Argo Rollouts' canary Service does.
	// They count as the stable Service: taken for another team's, they would keep their part of the requests on the old pods.
	// lost are those of the record's that have since been deleted.
	twins, lost []string
	// onlyPort is the stable Service's, if it has just one and some ref names none.
	onlyPort int
}

func (r reading) dialect() Dialect { return r.kind.Dialect(r.Object) }

// read completes what a call has returned.
func (d *driver) read(ctx context.Context, route model.Route, get func(context.Context, string) (*Object, error)) (found reading, err error) {
	found.kind = d.kindOf(route)
	if found.Object, err = get(ctx, route.Name); err != nil || found.Object == nil {
		return found, err
	}
	services, dialect := kube.Services.In(d.cluster, route.Namespace), found.dialect()
	pairs := found.besideStable(route)
	portless := slices.ContainsFunc(dialect.rulesIn(found.Object), func(rule Fields) bool {
		stable, has := dialect.stableIn(dialect.refsOf(rule), route)
		return has && stable.Port == 0
	})
	if found.twins = found.record().Twins; len(pairs)+len(found.twins) == 0 && !portless {
		return found, nil
	}
	names := []string{route.StableService}
	for _, twin := range found.twins {
		names = append(names, nameIn(twin))
	}
	for _, pair := range pairs {
		names = append(names, pair[1].Name)
	}
	var all []*corev1.Service
	for _, name := range names {
		service, err := services.Cached(ctx, name)
		if err != nil {
			return found, err
		}
		if service != nil {
			all = append(all, service)
		}
	}
	found.know(all, route, pairs)
	return found, nil
}

// nameIn returns the name of the Service in an endpoint.
func nameIn(endpoint string) string {
	name, _, _ := strings.Cut(endpoint, ".")
	return name
}

// know fills in what the route's Services tell.
func (r *reading) know(all []*corev1.Service, route model.Route, pairs [][2]model.Service) {
	named := map[string]*corev1.Service{}
	for _, service := range all {
		named[service.Name] = service
	}
	for _, twin := range r.twins {
		if named[nameIn(twin)] == nil {
			r.lost = append(r.lost, twin)
		}
	}
	stable := named[route.StableService]
	if stable == nil {
		return
	}
	if len(stable.Spec.Ports) == 1 {
		r.onlyPort = int(stable.Spec.Ports[0].Port)
	}
	for _, pair := range pairs {
		other := named[pair[1].Name]
		if other == nil || len(plainSelector(stable)) == 0 || !maps.Equal(plainSelector(stable), plainSelector(other)) {
			continue
		}
		if a, b := portOf(stable, pair[0].Port), portOf(other, pair[1].Port); a != nil && b != nil && (a.Port == b.Port || a.TargetPort == b.TargetPort) {
			r.twins = append(r.twins, pair[1].Endpoint())
		}
	}
}

// stableIn returns the first of some refs' targets that is the stable Service.
func (d Dialect) stableIn(refs []Fields, route model.Route) (_ model.Service, found bool) {
	for _, ref := range refs {
		if service := d.Target(ref, route.Namespace); service.Name == route.StableService && service.Namespace == route.Namespace {
			return service, true
		}
	}
	return model.Service{}, false
}

// besideStable returns the stable Service of a rule together with each other of its namespace there that is no version's.
func (r reading) besideStable(route model.Route) (pairs [][2]model.Service) {
	dialect, known := r.dialect(), []string{route.StableService}
	for _, service := range r.versionServices(route) {
		known = append(known, service.Name)
	}
	for _, rule := range dialect.rulesIn(r.Object) {
		stable, has := dialect.stableIn(dialect.refsOf(rule), route)
		for _, ref := range dialect.refsOf(rule) {
			if service := dialect.Target(ref, route.Namespace); has && service.Namespace == route.Namespace && !slices.Contains(known, service.Name) {
				pairs = append(pairs, [2]model.Service{stable, service})
			}
		}
	}
	return pairs
}

// foldIn returns a rule's refs, with those to some twins leading to its stable Service.
func (l *layout) foldIn(refs []Fields, twins []string) []Fields {
	stable, has := l.stableIn(refs, l.route)
	refs = slices.Clone(refs)
	for i, ref := range refs {
		if has && slices.Contains(twins, l.Target(ref, l.route.Namespace).Endpoint()) {
			refs[i] = l.LeadTo(ref, stable)
		}
	}
	return refs
}

// versionServices returns those of the app's versions, past and present.
func (r reading) versionServices(route model.Route) (services []model.Service) {
	for _, endpoint := range slices.Concat(r.record().Services, route.Owned, endpoints(route)) {
		if service, err := model.ServiceAt(endpoint); err == nil {
			services = append(services, service)
		}
	}
	return services
}

// plainSelector leaves out the keys by which a rollout controller narrows a Service to one template.
func plainSelector(service *corev1.Service) map[string]string {
	selector := maps.Clone(service.Spec.Selector)
	maps.DeleteFunc(selector, func(key, _ string) bool { return strings.HasSuffix(key, "pod-template-hash") })
	return selector
}
