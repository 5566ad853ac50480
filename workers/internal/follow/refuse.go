package follow

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// refuse keeps the first reason for which something is not done.
func (p *pass) refuse(reason, format string, args ...any) {
	p.report.Refusal = cmp.Or(p.report.Refusal, model.Faultf(model.Stop, reason, format, args...))
}

// checkAdoption refuses a Deployment of which no canary could ever start, before it is paused.
func (p *pass) checkAdoption(ctx context.Context) error {
	if err := p.findPorts(ctx); err != nil {
		return err
	}
	return p.checkStart(ctx, p.deployment.Spec.Template, "its")
}

// checkCanaries drops those from the order that have no pods yet, and would do harm. The way back is never refused.
func (p *pass) checkCanaries(ctx context.Context) error {
	var allowed []model.Canary
	for _, canary := range p.order.Canaries {
		t, found := p.template(canary.Template)
		if set := p.set(canary.Hash); found && !canary.Urgent && (set == nil || !set.active()) {
			if err := p.checkStart(ctx, t, canary.Version+"'s"); err != nil {
				return err
			}
			if p.report.Refusal != nil {
				continue
			}
		}
		allowed = append(allowed, canary)
	}
	p.order.Canaries = allowed
	return nil
}

// checkStart refuses to have a template's pods run beside the Deployment's.
func (p *pass) checkStart(ctx context.Context, t template, whose string) error {
	if p.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		p.refuse(model.ReasonCannotFollow, "its strategy is Recreate, so two versions must not run at once, and a canary is a second one: if they may, use RollingUpdate")
	}
	for _, route := range p.order.Routes {
		switch stable := p.service(route.StableService); {
		case stable == nil:
			p.refuse(model.ReasonCannotFollow, "there is no Service %s for route %s: apply it, or correct the App's route", route.StableService, route.Name)
		case !selects(stable, t):
			p.refuse(model.ReasonCannotFollow, "Service %s selects %q, and %s pods have the labels %q: correct that Service's selector, or the App's route",
				stable.Name, labels.Set(withHash(stable.Spec.Selector, "")), whose, labels.Set(t.hashed("").Metadata.Labels))
		case !p.open(stable) && !p.narrowed(stable) && !steered(stable):
			p.refuse(model.ReasonCannotFollow, "Service %s is the way in for route %s, so it must be Tidegate's to narrow: remove its annotation %s, and any %s from its selector", stable.Name, route.Name, ways.IncludeCanary, hashKey)
		}
	}
	for _, service := range p.services {
		p.refuseStranded(service, t, whose)
		if p.open(service) && selects(service, t) {
			if _, err := p.refuseShared(ctx, service); err != nil {
				return err
			}
		}
	}
	return nil
}

// refuseStranded refuses a template that would leave a Service, or one of its ports, without the pods that it has now.
func (p *pass) refuseStranded(service *corev1.Service, t template, whose string) {
	serving := p.set(p.order.Serving.Hash)
	if serving == nil || p.ours(service) || !selects(service, serving.Spec.Template) || ways.Marked(service, ways.PerVersion) {
		return
	}
	const fix = `mend the template, remove what is no longer meant from the Service, or annotate it ` + ways.PerVersion + `: "true"`
	if !selects(service, t) {
		p.refuse(model.ReasonUnsafeRollout, "Service %s selects the pods that serve and not %s, so it would be left without pods: %s", service.Name, whose, fix)
	}
	for _, port := range service.Spec.Ports {
		if name := port.TargetPort.StrVal; name != "" && serving.Spec.Template.hasPort(name) && !t.hasPort(name) {
			p.refuse(model.ReasonUnsafeRollout, "port %d of Service %s leads to the pods' port %q, which %s pods lack: %s", port.Port, service.Name, name, whose, fix)
		}
	}
}

// refuseShared reports whether narrowing a Service would take another workload's pods out of it.
func (p *pass) refuseShared(ctx context.Context, service *corev1.Service) (bool, error) {
	if p.narrowed(service) {
		return false, nil
	}
	pods, err := list(ctx, p, kube.Pods, labels.SelectorFromValidatedSet(service.Spec.Selector))
	stranger := find(pods, func(pod *corev1.Pod) bool {
		// A Job's pod, such as a hook's, often has the app's labels by accident, and serves nothing.
		owner := cmp.Or(metav1.GetControllerOf(pod), &metav1.OwnerReference{})
		return kube.PodReady(pod) && pod.DeletionTimestamp == nil && owner.Kind != "Job" && !slices.ContainsFunc(p.sets, func(set *controller) bool { return set.UID == owner.UID })
	})
	if stranger != nil {
		p.refuse(model.ReasonCannotFollow, "Service %s also selects pod %s, which is not this Deployment's, and would lose it while a canary runs: give the Service a selector for one workload, or, if canaries may get its requests, the annotation %s: \"true\"",
			service.Name, stranger.Name, ways.IncludeCanary)
	}
	return stranger != nil, err
}
