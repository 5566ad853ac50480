package follow

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// front returns the hash of the pods that the team's Services are to lead to. They never leave ready pods for none.
func (p *pass) front() string {
	if serving := p.set(p.order.Serving.Hash); serving == nil || serving.Status.ReadyReplicas == 0 {
		for _, service := range p.services {
			if set := p.set(service.Spec.Selector[hashKey]); p.narrowed(service) && !steered(service) && set != nil && set.Status.ReadyReplicas > 0 {
				return set.hash()
			}
		}
	}
	return p.order.Serving.Hash
}

func (p *pass) narrowed(service *corev1.Service) bool {
	return service.Annotations[narrowedKey] == p.order.Name
}

// open reports whether a Service is one of the team's that would take any pod which it selects.
func (p *pass) open(service *corev1.Service) bool {
	return service.Spec.Selector[hashKey] == "" && !steered(service) && !ways.Marked(service, ways.IncludeCanary) && !p.ours(service)
}

// rivals returns the ReplicaSets, apart from the front's, that may have pods.
func (p *pass) rivals() []*controller {
	return slices.DeleteFunc(slices.Clone(p.sets), func(set *controller) bool { return set.hash() == p.report.Front || !p.hasPods(set) })
}

// narrowAll is narrow, and makes sure before a canary starts that the informer has missed no Service which would select it.
// Once that shows the job's own write, it holds all that came before.
func (p *pass) narrowAll(ctx context.Context) (err error) {
	starts := func(canary model.Canary) bool { return p.set(canary.Hash) == nil || !p.set(canary.Hash).active() }
	if err := p.narrow(ctx); err != nil || p.listed || p.caughtUp || !slices.ContainsFunc(p.order.Canaries, starts) {
		return err
	}
	hurried := p.Urgent && !p.cached // The informers have been slow already.
	if p.narrowing != nil && !hurried && kube.Services.In(p.Cluster, p.order.Namespace).CatchUp(ctx, *p.narrowing) {
		p.caughtUp, err = true, p.readServices(ctx)
	} else {
		err = p.listServices(ctx)
	}
	if err != nil {
		return err
	}
	return p.narrow(ctx)
}

// narrow keeps the team's Services to the front's pods, wherever others run or are about to. It drops the canaries that may not start.
func (p *pass) narrow(ctx context.Context) error {
	p.report.Front = p.front()
	if err := p.checkCanaries(ctx); err != nil {
		return err
	}
	var others []template
	for _, set := range p.rivals() {
		others = append(others, set.Spec.Template)
	}
	for _, canary := range p.order.Canaries {
		if t, found := p.template(canary.Template); found && canary.Hash != p.report.Front {
			others = append(others, t)
		}
	}
	for _, service := range p.services {
		exposed := p.open(service) && slices.ContainsFunc(others, func(t template) bool { return selects(service, t) })
		if hash := service.Spec.Selector[hashKey]; steered(service) || !exposed && (!p.narrowed(service) || hash == "" || hash == p.report.Front) {
			continue
		}
		if shared, err := p.refuseShared(ctx, service); err != nil {
			return err
		} else if shared {
			continue
		}
		if err := p.narrowOne(ctx, service); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) narrowOne(ctx context.Context, service *corev1.Service) error {
	leaked, since := p.open(service) && slices.ContainsFunc(p.rivals(), func(set *controller) bool {
		return set.Status.ReadyReplicas > 0 && selects(service, set.Spec.Template) && (p.ours(set) || p.narrowed(service))
	}), lastSync(service)
	if leaked && p.cached { // An informer keeps no managedFields. The repair does not depend on them.
		if live, _ := kube.Services.In(p.Cluster, service.Namespace).Get(ctx, service.Name); live != nil {
			since = lastSync(live)
		}
	}
	err := p.point(ctx, service, &p.report.Front, &p.order.Name)
	if err == nil {
		p.narrowing = &service.ObjectMeta
	}
	if leaked && err == nil {
		p.report.Leaks = append(p.report.Leaks, model.Leak{Service: service.Name, For: max(0, time.Since(since))})
	}
	return err
}

// lastSync returns when someone else last wrote a Service. The cluster rounds that down to a second.
func lastSync(service *corev1.Service) time.Time {
	at := service.CreationTimestamp.Time
	for _, entry := range service.ManagedFields {
		if entry.Manager != kube.Manager && entry.Subresource == "" && entry.Time != nil && entry.Time.After(at) {
			at = entry.Time.Time
		}
	}
	return at
}

// point sets the hash in a Service's selector, and the annotation that says whose that is. With nils it removes both.
func (p *pass) point(ctx context.Context, service *corev1.Service, hash, deployment *string) error {
	c := changeOf(service.ObjectMeta)
	c.Spec.Selector, c.Metadata.Annotations[narrowedKey] = map[string]*string{hashKey: hash}, deployment
	// Whatever a router had made of it goes too.
	c.Spec.Selector[kube.PodLabel+service.Name], c.Metadata.Annotations[kube.Shares] = nil, nil
	stored, err := kube.Services.In(p.Cluster, service.Namespace).PatchWithClaims(ctx, service.Name, encode(c))
	if err == nil {
		*service = *stored
	}
	return err
}

// widen puts the Services back as Git has them, once the front's are the only pods.
func (p *pass) widen(ctx context.Context) error {
	if len(p.rivals())+len(p.order.Canaries) > 0 && p.deployment != nil {
		return nil
	}
	return p.widenAll(ctx)
}

func (p *pass) widenAll(ctx context.Context) error {
	for _, service := range p.services {
		if !p.narrowed(service) {
			continue
		}
		// The annotation goes last, with the claim on the selector, so that the next worker knows of one that is left.
		if err := p.point(ctx, service, nil, &p.order.Name); err != nil {
			return err
		}
		c := changeOf(service.ObjectMeta)
		c.Metadata.Annotations[narrowedKey], c.Metadata.ManagedFields = nil, kube.OthersClaims(service)
		stored, err := kube.Services.In(p.Cluster, service.Namespace).Patch(ctx, service.Name, encode(c))
		if err != nil {
			return err
		}
		*service = *stored
	}
	return nil
}

// findPorts leaves out a route that no longer leads to its Service, of which its own job tells.
func (p *pass) findPorts(ctx context.Context) error {
	for _, route := range p.order.Routes {
		port, err := p.Port(ctx, model.Route{Name: route.Name, Anchor: route.Anchor})
		switch {
		case err == nil:
			p.report.Ports[route.Name] = port
		case p.order.Serving.Hash != "":
		case model.AsFault(err).Class != model.Stop:
			return err
		default:
			p.refuse(model.AsFault(err).Reason, "%v", err)
		}
	}
	return nil
}
