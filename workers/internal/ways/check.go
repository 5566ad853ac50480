package ways

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
)

// Arrival is a new version that comes to a namespace.
type Arrival struct {
	Ways
	Version string
	Router  *router.Kind
	// Routes are the app's, with all of its versions, the new one among them.
	Routes []model.Route
	// New, Old and Other report whether a Service selects the new version's pods, those of the app's other versions,
	// or any but the new version's.
	New, Old, Other func(*corev1.Service) bool
	// Moved reports whether Tidegate will give a Service the new pods, and Doomed whether it will take its pods away unasked.
	Moved, Doomed func(*corev1.Service) bool
	// Goes reports whether a route is removed with an old version.
	Goes func(Path) bool
}

// Check refuses the version if it would do harm.
func (a Arrival) Check() error {
	// No other Service can be harmed, and in a large namespace most are others.
	a.Services = slices.DeleteFunc(slices.Clone(a.Services), func(s *corev1.Service) bool { return !a.New(s) && !a.Old(s) && !a.IsEndpoint(s.Name) })
	for _, service := range a.Services {
		if err := a.checkShare(service); err != nil {
			return err
		}
	}
	for _, path := range a.Paths {
		if err := a.checkPath(path); err != nil {
			return err
		}
	}
	for _, service := range a.Services {
		if a.stranded(service) && a.Doomed(service) && !a.IsEndpoint(service.Name) {
			return Unsafef("Service %s selects only the old version's pods, and would have none once that is removed: delete it; "+
				"or let it select every version and annotate it %s=true; or annotate it %s=true if it may go empty", service.Name, IncludeCanary, PerVersion)
		}
	}
	return nil
}

// checkShare refuses a Service that would mix the new pods with others, since it divides requests by the number of pods.
func (a Arrival) checkShare(service *corev1.Service) error {
	if !a.New(service) || !a.Other(service) || a.promoted(service) || a.divided(service) {
		return nil
	}
	selector := labels.Set(service.Spec.Selector)
	if a.IsEndpoint(service.Name) {
		return Unsafef("Service %s is one version's, and by %s it selects the pods of %s among others, so no share would hold: add a label of that version alone to its selector",
			service.Name, selector, a.Version)
	}
	if Marked(service, IncludeCanary) {
		return nil
	}
	return Unsafef("Service %s selects the pods of %s among others, by %s, so its clients reach %s whatever its share: "+
		"add a label of the running version to its selector; or annotate it %s=true if that is meant", service.Name, a.Version, selector, a.Version, IncludeCanary)
}

// promoted reports whether the router has just pointed a stable Service at the new version. Its endpoints may lag.
func (a Arrival) promoted(service *corev1.Service) bool {
	return a.Router.RewritesStable && a.IsStable(service.Name) && a.anyEndpoint(func(version string, at model.Service) bool {
		own := a.Service(at.Name)
		return version == a.Version && own != nil && maps.Equal(own.Spec.Selector, service.Spec.Selector)
	})
}

// divided reports whether a Service is one that the router already keeps to each version's share of pods.
func (a Arrival) divided(service *corev1.Service) bool {
	return a.Router.ByPods && a.IsStable(service.Name) && kube.GenerationOf(service) > 0
}

// checkPath refuses a path that leads to a version past the weights, if it competes with a steered one or would be left with no pods.
func (a Arrival) checkPath(path Path) error {
	for _, to := range path.To {
		service := a.Service(to.Service)
		if service == nil || to.Idle || a.steers(path, to) || a.Moved(service) || path.perVersion || !a.New(service) && !a.Old(service) {
			continue
		}
		if steered, found := a.rival(path); found && !steered.sameRoute(path) && steered.coversPath(path) {
			return Unsafef("%s leads to Service %s past the weights of %s, so no share would hold: delete it", path, service.Name, steered)
		}
		if a.stranded(service) && !a.Goes(path) {
			return Unsafef("%s leads to Service %s%s, which is not steered and would have no pods once the old version is gone: "+
				"give that path a route of its own, and list it in routes; or annotate the %s %s=true if it may go empty", path, service.Name, portText(to), path.Kind, PerVersion)
		}
	}
	return nil
}

func (a Arrival) stranded(service *corev1.Service) bool {
	return a.Old(service) && !a.New(service) && !a.Moved(service) && !Marked(service, PerVersion)
}

// CheckBrought refuses a path that comes with the new version, unless it is the version's alone or leaves things as they are.
func (a Arrival) CheckBrought(path Path) error {
	if steered, found := a.rival(path); found {
		return Unsafef("the workload's %s takes requests of the steered %s, so %s would get all of them or none: turn it off in the workload", path, steered, a.Version)
	}
	for _, there := range a.Paths {
		same := there.Host == path.Host && there.Path == path.Path
		if same && (!there.sameRoute(path) || !slices.EqualFunc(there.To, path.To, func(a, b router.Target) bool { return a.Service == b.Service })) {
			return Unsafef("the workload's %s would take the requests of %s at once, with no steps: apply that route apart from the workload, and list it in routes", path, there)
		}
	}
	return nil
}

// rival returns a steered path that some of a path's requests suit too.
func (a Arrival) rival(path Path) (Path, bool) {
	for _, other := range a.Paths {
		if other.overlaps(path) && slices.ContainsFunc(other.To, func(to router.Target) bool { return a.steers(other, to) }) {
			return other, true
		}
	}
	return Path{}, false
}

// steers reports whether the router's driver decides what a path sends to a target.
func (a Arrival) steers(path Path, to router.Target) bool {
	for _, route := range a.Routes {
		isPath := func(o router.Object) bool { return o.Kind == path.Kind && o.Name == path.Name }
		if route.Namespace != a.Namespace || !slices.ContainsFunc(a.Router.Objects(route.Name, route.Anchor), isPath) || path.fallback() {
			continue
		}
		if path.Name != route.Name || path.Added {
			return true // Tidegate made it.
		}
		marks := func(t router.Target) bool { return t.Service == route.StableService && a.steersPort(path, t) }
		if slices.ContainsFunc(path.To, marks) && (marks(to) || a.IsEndpoint(to.Service)) {
			return true
		}
	}
	return false
}

// steersPort reports whether the rules for a port of the stable Service are steered. Of several, only the versions' own port's are.
func (a Arrival) steersPort(path Path, stable router.Target) bool {
	otherPort := func(t router.Target) bool {
		return t.Service == stable.Service && t.Port != stable.Port && t.Port*stable.Port != 0
	}
	return a.Router.RewritesStable || a.anyEndpoint(func(_ string, at model.Service) bool { return at.Port == stable.Port }) ||
		!slices.ContainsFunc(a.Paths, func(p Path) bool { return p.sameRoute(path) && slices.ContainsFunc(p.To, otherPort) })
}

// IsStable reports whether a Service is a route's stable one.
func (a Arrival) IsStable(name string) bool {
	return slices.ContainsFunc(a.Routes, func(r model.Route) bool { return r.Namespace == a.Namespace && r.StableService == name })
}

// IsEndpoint reports whether a Service is the one that a route has for a version.
func (a Arrival) IsEndpoint(name string) bool {
	return a.mentions(name) && a.anyEndpoint(func(_ string, at model.Service) bool { return at.Name == name })
}

// IsOldEndpoint is IsEndpoint for the versions other than the new one.
func (a Arrival) IsOldEndpoint(name string) bool {
	return a.mentions(name) && a.anyEndpoint(func(version string, at model.Service) bool { return version != a.Version && at.Name == name })
}

// mentions is a quick test that every endpoint's Service passes.
func (a Arrival) mentions(name string) bool {
	for i := range a.Routes {
		backends := a.Routes[i].Backends
		for j := range backends {
			if slices.ContainsFunc(backends[j].Endpoints, func(endpoint string) bool { return strings.HasPrefix(endpoint, name) }) {
				return true
			}
		}
	}
	return false
}

func (a Arrival) anyEndpoint(test func(version string, at model.Service) bool) bool {
	for _, route := range a.Routes {
		for _, backend := range route.Backends {
			for _, endpoint := range backend.Endpoints {
				if at, err := model.ServiceAt(endpoint); err == nil && at.Namespace == a.Namespace && test(backend.Version, at) {
					return true
				}
			}
		}
	}
	return false
}
