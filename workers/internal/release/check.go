package release

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

const (
	fixName     = "put ${slug} in its name, or {{ .Release.Name }} in a chart, or " + ways.Follow
	fixSelector = "give the selector and the pods a label with ${slug} in it, or {{ .Release.Name }} in a chart, or " + ways.Follow
)

// describe finds the Deployment among a workload's objects, and what goes with it.
func (p *pass) describe(objects []object) (contents, error) {
	var c contents
	var found []object
	for _, o := range objects {
		if err := p.checkNotRoute(o.ref); err != nil {
			return c, err
		}
		if c.Objects = append(c.Objects, o.ref); o.isDeployment() {
			found = append(found, o)
		}
	}
	if len(found) != 1 {
		return c, model.Faultf(model.Stop, model.ReasonWrongChartDeployments, "the workload has %d Deployments %v, and Tidegate scales exactly one: give it one, or %s", len(found), found, ways.Follow)
	}
	if err := c.readDeployment(found[0], p.order.Source.Replicas); err != nil {
		return c, err
	}
	for _, o := range objects {
		var err error
		if o.isAutoscaler() {
			err = c.readAutoscaler(o)
		} else if o.isService() && p.isRoutedTo(o.Name) {
			err = c.readService(o)
		}
		if err != nil {
			return c, err
		}
	}
	if c.Replicas < 1 {
		return c, broken("Deployment %s has %d replicas, so it could take no traffic: give it its full size", c.Deployment, c.Replicas)
	}
	return c, nil
}

func decode[T any](o object) (typed T, err error) {
	if err := json.Unmarshal(o.text, &typed); err != nil {
		return typed, broken("%s is not valid: %v", o, err)
	}
	return typed, nil
}

func orOne(number *int32) int {
	if number == nil {
		return 1
	}
	return int(*number)
}

func (c *contents) readDeployment(o object, replicas int) error {
	deployment, err := decode[appsv1.Deployment](o)
	if err != nil {
		return err
	}
	picks, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil || picks.String() == "" {
		return broken("%s has no valid spec.selector: %s", o, fixSelector)
	}
	c.Deployment, c.Replicas, c.PodLabels = o.Name, cmp.Or(replicas, orOne(deployment.Spec.Replicas)), deployment.Spec.Template.Labels
	c.Selectors = []selector{{o.ref, picks.String()}}
	return nil
}

func (c *contents) readAutoscaler(o object) error {
	autoscaler, err := decode[autoscalingv2.HorizontalPodAutoscaler](o)
	if err != nil || !targets(&autoscaler, c.Deployment) {
		return err
	}
	if c.Autoscaler != "" {
		return broken("%s and %s both scale Deployment %s: remove one", o, c.Autoscaler, c.Deployment)
	}
	c.Autoscaler, c.Replicas = o.Name, max(c.Replicas, orOne(autoscaler.Spec.MinReplicas))
	return nil
}

func targets(autoscaler *autoscalingv2.HorizontalPodAutoscaler, deployment string) bool {
	return autoscaler.Spec.ScaleTargetRef.Kind == deployments.Name && autoscaler.Spec.ScaleTargetRef.Name == deployment
}

func (c *contents) readService(o object) error {
	service, err := decode[corev1.Service](o)
	if err == nil && len(service.Spec.Selector) > 0 {
		c.Selectors = append(c.Selectors, selector{o.ref, labels.Set(service.Spec.Selector).String()})
	}
	return err
}

func (p *pass) isRoutedTo(name string) bool {
	for _, route := range p.order.Source.Routes {
		for _, endpoint := range route.Endpoints {
			if service, err := model.ServiceAt(endpoint); err == nil && service.Namespace == p.order.Namespace && service.Name == name {
				return true
			}
		}
	}
	return false
}

func (p *pass) checkNotRoute(r ref) error {
	objects := kinds.Of(p.location).Objects
	is := func(o router.Object) bool { return r.isA(o.Group, o.Kind) && r.Name == o.Name }
	for _, route := range p.order.Source.Routes {
		if objects != nil && route.Namespace == p.order.Namespace && slices.ContainsFunc(objects(route.Name, route.Anchor), is) {
			return broken("%s is part of route %s, and installing it would undo the route's weights: take it out of the workload, and apply it apart, or %s", r, route.Name, ways.Follow)
		}
	}
	return nil
}

// isSingle reports whether an object can serve one version only.
func (c contents) isSingle(r ref) bool {
	return r.isAutoscaler() && r.Name == c.Autoscaler || slices.ContainsFunc(c.Selectors, func(s selector) bool { return s.Of.is(r) })
}

// parsedSelectors has one for each of the Selectors.
func (c contents) parsedSelectors() []labels.Selector {
	parsed := make([]labels.Selector, len(c.Selectors))
	for i, s := range c.Selectors {
		var invalid error
		if parsed[i], invalid = labels.Parse(s.Picks); invalid != nil {
			parsed[i] = labels.Nothing()
		}
	}
	return parsed
}

// picking returns a function that finds the object whose selector picks pods with some labels.
func (c contents) picking() func(podLabels map[string]string) (ref, bool) {
	parsed := c.parsedSelectors()
	return func(podLabels map[string]string) (ref, bool) {
		for i, picks := range parsed {
			if picks.Matches(labels.Set(podLabels)) {
				return c.Selectors[i].Of, true
			}
		}
		return ref{}, false
	}
}

// checkBeside refuses a release that cannot run beside one of the app's others.
func (c contents) checkBeside(other *inventory) error {
	if other.Deployment == "" {
		return nil
	}
	for _, r := range c.Objects {
		if other.has(r) && (c.isSingle(r) || other.isSingle(r)) {
			return broken("%s is also that of version %s, and each version needs its own: %s", r, other.Version, fixName)
		}
	}
	if r, picks := c.picking()(other.PodLabels); picks {
		return broken("%s would also pick the pods of version %s: %s", r, other.Version, fixSelector)
	}
	if r, picks := other.picking()(c.PodLabels); picks {
		return broken("%s of version %s would also pick this version's pods: change a label that it selects by", r, other.Version)
	}
	return nil
}

// checkNeighbours holds a release against what else is in the namespace, whoever installed it.
func (p *pass) checkNeighbours(ctx context.Context, c contents, running []*appsv1.Deployment) error {
	for _, other := range p.others {
		if err := c.checkBeside(other); err != nil {
			return err
		}
	}
	picking := c.picking()
	for _, other := range running {
		if r, picks := picking(other.Spec.Template.Labels); picks && other.Name != c.Deployment {
			return broken("%s would also pick the pods of Deployment %s: %s", r, other.Name, fixSelector)
		}
	}
	_, outside, err := p.autoscalersOf(ctx, c)
	if outside != nil {
		return model.Faultf(model.Stop, model.ReasonForeignObject,
			"HorizontalPodAutoscaler %s/%s scales Deployment %s from outside the workload, and could shrink it under its traffic: delete it, and put it in the workload",
			outside.Namespace, outside.Name, c.Deployment)
	}
	return err
}
