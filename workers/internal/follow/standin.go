package follow

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// Where a route's Service is itself what is steered, its driver takes the selector for as long as a canary has traffic. A stand-in
// then leads checks and the driver to the pods that serve. It is narrowed and widened like any Service of the team's.

// steered reports whether a Service's selector is the router's. A sync that has widened it has ended that, until the router's repair.
func steered(service *corev1.Service) bool {
	return service.Annotations[kube.Shares] != "" && len(service.Spec.Selector) > len(ways.TeamsSelector(service))
}

// keepStandIns gives each route's Service a stand-in with its selector and ports.
func (p *pass) keepStandIns(ctx context.Context) error {
	for _, route := range p.order.Routes {
		if stable := p.service(route.StableService); p.Router.ByPods && stable != nil && len(ways.TeamsSelector(stable)) > 0 {
			if err := p.keepStandIn(ctx, stable); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) keepStandIn(ctx context.Context, stable *corev1.Service) error {
	services, name := kube.Services.In(p.Cluster, p.order.Namespace), model.StandIn(stable.Name)
	selector, ports := ways.TeamsSelector(stable), portsOf(stable)
	switch found := p.service(name); {
	case found == nil:
		fresh := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: ownedBy(deployments.Name, p.deployment.ObjectMeta)},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: selector, Ports: ports},
		}
		if p.narrowed(stable) { // Someone has deleted it in mid-rollout.
			fresh.Annotations, fresh.Spec.Selector = map[string]string{narrowedKey: p.order.Name}, withHash(selector, p.front())
		}
		stored, err := services.Create(ctx, fresh)
		if err == nil {
			p.services = append(p.services, stored)
		}
		return err
	case !metav1.IsControlledBy(found, p.deployment):
		return model.Faultf(model.Stop, model.ReasonForeignObject, "Service %s was not made by Tidegate for Deployment %s, which needs that name: delete or rename it", name, p.order.Name)
	case !maps.Equal(ways.TeamsSelector(found), selector) || !model.SameJSON(found.Spec.Ports, ports):
		c := changeOf(found.ObjectMeta)
		c.Spec.Ports, c.Spec.Selector = ports, kube.Replacing(ways.TeamsSelector(found), selector)
		stored, err := services.Patch(ctx, name, encode(c))
		if err == nil {
			*found = *stored
		}
		return err
	}
	return nil
}

func (p *pass) deleteStandIns(ctx context.Context) error {
	for _, route := range p.order.Routes {
		if found := p.service(model.StandIn(route.StableService)); found != nil && p.deployment != nil && metav1.IsControlledBy(found, p.deployment) {
			if err := kube.Services.In(p.Cluster, found.Namespace).Delete(ctx, found.ObjectMeta); err != nil {
				return err
			}
		}
	}
	return nil
}
