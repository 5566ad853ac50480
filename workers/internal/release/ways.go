package release

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// checkWays holds a release against all that leads to the app's pods, as that will be once the release is installed.
// It returns the stable Services that are for moveStable to move.
func (p *pass) checkWays(c contents, objects []object, around surroundings) (stable []string, err error) {
	a := p.arrival(c, around)
	for _, service := range a.Services {
		if a.Moved(service) && !a.Router.RewritesStable {
			stable = append(stable, service.Name)
		}
	}
	if !p.mayRefuse() {
		return stable, nil
	}
	for _, o := range objects {
		switch {
		case o.isDeployment():
			err = checkPorts(a, o, around.running)
		case o.isService():
			err = bringService(&a, o)
		default:
			err = cmp.Or(checkRoute(a, o), p.checkPolicy(c, o))
		}
		if err != nil {
			return nil, err
		}
	}
	return stable, a.Check()
}

func (p *pass) arrival(c contents, around surroundings) ways.Arrival {
	a, other := ways.Arrival{Ways: around.Ways, Version: p.order.Version, Router: kinds.Of(p.location), Routes: p.routes()}, around.otherPods(c)
	var installed, old []map[string]string
	for _, release := range p.others {
		if release.Installed && release.Location == p.location.Name {
			installed = append(installed, release.PodLabels)
		}
	}
	// An old version that Tidegate did not install is known by its Service.
	for _, service := range a.Services {
		if a.IsOldEndpoint(service.Name) {
			for _, pod := range other {
				if ways.Selects(service, pod) {
					old = append(old, pod)
				}
			}
		}
	}
	old, other = append(old, installed...), append(other, installed...)
	goes := func(kind, name string) bool {
		is := func(r ref) bool { return r.Kind == kind && r.Name == name }
		return slices.ContainsFunc(p.others, func(release *inventory) bool { return slices.ContainsFunc(release.Objects, is) }) && !slices.ContainsFunc(c.Objects, is)
	}
	a.New = func(s *corev1.Service) bool { return ways.Selects(s, c.PodLabels) }
	a.Old = func(s *corev1.Service) bool { return ways.Selects(s, old...) }
	a.Other = func(s *corev1.Service) bool { return ways.Selects(s, other...) }
	a.Doomed = func(s *corev1.Service) bool { return ways.Selects(s, installed...) && !goes("Service", s.Name) }
	a.Goes = func(path ways.Path) bool { return goes(path.Kind, path.Name) }
	a.Moved = func(s *corev1.Service) bool {
		// One that is a version's own must stay so, for a rollback to find it.
		return a.IsStable(s.Name) && (a.Router.RewritesStable || isMovable(s) && !a.IsEndpoint(s.Name) && (a.Old(s) || a.New(s)))
	}
	return a
}

// bringService puts a Service of the workload among the namespace's.
func bringService(a *ways.Arrival, o object) error {
	service, err := decode[corev1.Service](o)
	if err != nil {
		return err
	}
	switch live := a.Service(o.Name); {
	case live == nil:
		a.Services = append(a.Services, &service)
	case a.Moved(live): // It keeps its selector.
	case a.Old(live) && !a.Old(&service) && !maps.Equal(live.Spec.Selector, service.Spec.Selector):
		return ways.Unsafef("%s is also the running version's, and its new selector would move all of its clients to %s at once: "+
			"put ${slug} in its name, or {{ .Release.Name }} in a chart; or make it the stableService of a route", o, a.Version)
	default:
		// An annotation that a person has put on it stays.
		marks := map[string]string{}
		maps.Copy(marks, live.Annotations)
		maps.Copy(marks, service.Annotations)
		a.Services[slices.Index(a.Services, live)], service.Annotations = &service, marks
	}
	return nil
}

func checkRoute(a ways.Arrival, o object) error {
	paths, err := ways.PathsOf(schema.GroupKind{Group: o.Group, Kind: o.Kind}, a.Namespace, o.text)
	if err != nil {
		return broken("%s is not valid: %v", o, err)
	}
	for _, path := range paths {
		if err := a.CheckBrought(path); err != nil {
			return err
		}
	}
	return nil
}

// checkPolicy refuses a shared NetworkPolicy that would turn from the old pods to the new. Where all else is denied, that cuts the old ones off.
func (p *pass) checkPolicy(c contents, o object) error {
	if !o.isA(networkingv1.GroupName, "NetworkPolicy") {
		return nil
	}
	policy, err := decode[networkingv1.NetworkPolicy](o)
	if err != nil {
		return err
	}
	picks, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
	if err != nil {
		return broken("%s is not valid: %v", o, err)
	}
	for _, other := range p.sharing(o.ref, p.own) {
		if picks.Matches(labels.Set(c.PodLabels)) && !picks.Matches(labels.Set(other.PodLabels)) {
			return ways.Unsafef("%s is also that of version %s, and would cease to cover its pods: put ${slug} in its name, or {{ .Release.Name }} in a chart", o, other.Version)
		}
	}
	return nil
}

// checkPorts refuses pods that lack a port which a Service has in the old ones, if that Service is to end up with the new.
func checkPorts(a ways.Arrival, o object, running []*appsv1.Deployment) error {
	fresh, err := decode[appsv1.Deployment](o)
	if err != nil {
		return err
	}
	for _, service := range a.Services {
		if !a.Moved(service) && (!a.New(service) || !a.Old(service)) {
			continue
		}
		for _, port := range service.Spec.Ports {
			had := func(old *appsv1.Deployment) bool {
				return old.Name != o.Name && ways.Selects(service, old.Spec.Template.Labels) && slices.Contains(portsOf(old), port.TargetPort)
			}
			// A pod may listen on numbers that it does not declare, so one that declares none is believed to.
			has := portsOf(&fresh)
			if slices.ContainsFunc(running, had) && !slices.Contains(has, port.TargetPort) && (len(has) > 0 || port.TargetPort.Type == intstr.String) {
				return ways.Unsafef("port %d of Service %s leads to the pods' port %s, which those of %s lack, so it would lead nowhere once the old version is gone: "+
					"give the pods that port, or take it out of the Service", port.Port, service.Name, &port.TargetPort, a.Version)
			}
		}
	}
	return nil
}

// portsOf returns each way in which a Service can name a port of a Deployment's pods.
func portsOf(deployment *appsv1.Deployment) (ports []intstr.IntOrString) {
	for _, container := range slices.Concat(deployment.Spec.Template.Spec.Containers, deployment.Spec.Template.Spec.InitContainers) {
		for _, port := range container.Ports {
			ports = append(ports, intstr.FromInt32(port.ContainerPort), intstr.FromString(port.Name))
		}
	}
	return ports
}
