package follow

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// The informers serve only the ordinary course of a rollout. Adoption, release, a Deployment that someone
// has unpaused, and whatever follows a job that failed or was lost are decided from the API server's answers.

// begin makes a job's first reading, and chooses where it reads from.
func (j *job) begin(ctx context.Context, order model.FollowOrder, alarm *kube.Alarm) (*pass, error) {
	// So that the next edit is noticed at once, and the next job can do without lists.
	kube.Pods.In(j.Cluster, order.Namespace).StartInformer()
	autoscalers.In(j.Cluster, order.Namespace).StartInformer()
	j.cached = revisions.In(j.Cluster, order.Namespace).Watched()
	j.cached = watched(j.Cluster, order.Namespace) && j.cached && len(order.Left) > 0 && !order.Release
	p, err := j.read(ctx, order)
	if err != nil || !j.cached {
		return p, err
	}
	deployments.In(j.Cluster, order.Namespace).Wake(alarm, order.Name)
	replicaSets.In(j.Cluster, order.Namespace).WakeFor(alarm, p.deployment.selector())
	revisions.In(j.Cluster, order.Namespace).WakeFor(alarm, p.keptSelector())
	for _, name := range p.serviceNames() {
		kube.Services.In(j.Cluster, order.Namespace).Wake(alarm, name)
	}
	if !p.reaches(order.Left) { // It may have come before the alarms were set.
		p, err = j.read(ctx, order)
	}
	for began := time.Now(); err == nil && j.cached && !p.reaches(order.Left); {
		j.cached = alarm.Wait(ctx, j.lag(p.trails(order.Left))-time.Since(began))
		p, err = j.read(ctx, order)
	}
	return p, err
}

// lag is how long the job waits for the informers, which may be known to be behind.
func (j *job) lag(behind bool) time.Duration {
	if behind && !j.Urgent {
		return longLag
	}
	return shortLag
}

// watched reports whether the informers have all that a mark stands for. It starts them, if need be.
func watched(cluster *kube.Cluster, namespace string) bool {
	return !slices.Contains([]bool{deployments.In(cluster, namespace).Watched(), replicaSets.In(cluster, namespace).Watched(), kube.Services.In(cluster, namespace).Watched()}, false)
}

// read returns a pass even with an error.
func (j *job) read(ctx context.Context, order model.FollowOrder) (*pass, error) {
	p := &pass{job: j, order: order, stopping: map[types.UID]bool{}}
	p.report = &model.FollowReport{StandIns: j.Router.ByPods, Canaries: map[string]model.WorkloadReport{}, Ports: map[string]int{}}
	err := p.readDeployment(ctx)
	if j.cached && (err != nil || p.deployment == nil || !p.deployment.Spec.Paused || p.lostServing()) {
		j.cached = false
		return j.read(ctx, order)
	}
	if err == nil {
		err = p.readServices(ctx)
	}
	return p, err
}

func (p *pass) readDeployment(ctx context.Context) (err error) {
	get := deployments.In(p.Cluster, p.order.Namespace).Get
	if p.cached {
		get = deployments.In(p.Cluster, p.order.Namespace).Cached
	}
	if p.deployment, err = get(ctx, p.order.Name); err != nil || p.deployment == nil {
		return err
	}
	if p.revisions, err = list(ctx, p, revisions, p.keptSelector()); err != nil {
		return err
	}
	p.sets, err = list(ctx, p, replicaSets, p.deployment.selector())
	p.sets = slices.DeleteFunc(p.sets, func(set *controller) bool { return set.DeletionTimestamp != nil || !p.atHome(set) && !p.ours(set) })
	if err != nil || !slices.ContainsFunc(p.sets, func(set *controller) bool { return p.ours(set) && !set.active() }) {
		return err
	}
	pods, err := list(ctx, p, kube.Pods, p.deployment.selector())
	for _, pod := range pods {
		// One may not be seen to shut down yet. One that has outlasted its grace period is on a dead node.
		alive := pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
		if pod.DeletionTimestamp != nil {
			alive = pod.DeletionTimestamp.After(time.Now())
		}
		if owner := metav1.GetControllerOf(pod); owner != nil && alive {
			p.stopping[owner.UID] = true
		}
	}
	return err
}

func (p *pass) keptSelector() labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{keptKey: string(p.deployment.UID)})
}

func list[T any](ctx context.Context, p *pass, kind kube.Kind[T], selector labels.Selector) ([]*T, error) {
	if p.cached {
		return kind.In(p.Cluster, p.order.Namespace).CachedList(ctx, selector)
	}
	return kind.In(p.Cluster, p.order.Namespace).List(ctx, selector.String())
}

// readServices finds at least those that a pass may look at. A list of the namespace is dear, so even a pass
// that asks the API server takes their names from the informer, unless one that it hides could come to harm.
func (p *pass) readServices(ctx context.Context) (err error) {
	services := kube.Services.In(p.Cluster, p.order.Namespace)
	if p.deployment == nil || p.order.Release || !services.Watched() || !p.cached && p.stopsPods() {
		return p.listServices(ctx)
	}
	if p.services, err = p.search().Cached(ctx, p.Cluster, p.order.Namespace); err != nil || p.cached {
		return err
	}
	names := p.serviceNames()
	p.services = nil
	for _, name := range names {
		service, err := services.Get(ctx, name)
		if err != nil {
			return err
		}
		if service != nil {
			p.services = append(p.services, service)
		}
	}
	if p.lacks(p.order.Left) {
		return p.listServices(ctx)
	}
	return nil
}

func (p *pass) listServices(ctx context.Context) (err error) {
	p.services, err = kube.Services.In(p.Cluster, p.order.Namespace).List(ctx, "")
	p.listed = err == nil
	return err
}

// stopsPods reports whether the order has no use for some that run. A Service may still be narrowed to them.
func (p *pass) stopsPods() bool {
	serving := p.order.Serving.Hash
	return serving != "" && slices.ContainsFunc(p.sets, func(set *controller) bool { return set.active() && set.hash() != serving && !p.ordered(set.hash()) })
}

func (p *pass) search() ways.Search {
	search := ways.Search{NarrowedFor: p.order.Name}
	for _, route := range p.order.Routes {
		search.Names = append(search.Names, route.StableService, model.StandIn(route.StableService))
		for _, canary := range p.order.Canaries {
			search.Names = append(search.Names, model.Suffixed(route.StableService, canary.Hash))
		}
		for _, kept := range p.revisions {
			search.Names = append(search.Names, model.Suffixed(route.StableService, kept.Data.Metadata.Labels[hashKey]))
		}
	}
	for _, kept := range p.revisions {
		search.Owners = append(search.Owners, kept.UID)
	}
	for _, t := range p.templates() {
		search.Pods = append(search.Pods, t.Metadata.Labels)
	}
	return search
}

// serviceNames returns those of the Services that have been read, and of those that the order may bring about.
func (p *pass) serviceNames() []string {
	names := p.search().Names
	for _, service := range p.services {
		names = append(names, service.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// revisionsLeft covers all that Tidegate has made or changed, and all that has pods.
func (p *pass) revisionsLeft() model.Revisions {
	if p.deployment == nil {
		return nil
	}
	left := model.Revisions{}
	note := func(object metav1.ObjectMeta, matters bool) {
		if matters {
			left[string(object.UID[:min(len(object.UID), 8)])] = object.ResourceVersion
		}
	}
	note(p.deployment.ObjectMeta, true)
	for _, kept := range p.revisions {
		note(kept.ObjectMeta, true)
	}
	for _, set := range p.sets {
		note(set.ObjectMeta, p.ours(set) || set.active())
	}
	for _, service := range p.services {
		standIn := metav1.IsControlledBy(service, p.deployment) && selects(service, p.deployment.Spec.Template)
		note(service.ObjectMeta, p.ours(service) || p.narrowed(service) || standIn)
	}
	return left
}

// reaches reports whether the reading has the objects that an earlier job left, none of them older, and no others.
func (p *pass) reaches(left model.Revisions) bool {
	return maps.EqualFunc(p.revisionsLeft(), left, atLeast)
}

// trails reports whether the reading has an older state of one of those objects. One that it lacks may just have been deleted.
func (p *pass) trails(left model.Revisions) bool {
	for uid, have := range p.revisionsLeft() {
		if least, known := left[uid]; known && !atLeast(have, least) {
			return true
		}
	}
	return false
}

// lacks reports whether one of them is not in the reading.
func (p *pass) lacks(left model.Revisions) bool {
	have := p.revisionsLeft()
	return slices.ContainsFunc(slices.Collect(maps.Keys(left)), func(uid string) bool { return have[uid] == "" })
}

func atLeast(have, least string) bool {
	order, err := resourceversion.CompareResourceVersion(have, least)
	return err == nil && order >= 0
}
