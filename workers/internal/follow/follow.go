// Package follow carries out what is wanted of a team's own Deployment.
//
// The Deployment stays paused, and its template is never written. A new template runs as a ReplicaSet that Tidegate owns,
// while the team's Services are narrowed to the pods that serve. Once it has completed, that ReplicaSet is given to the Deployment,
// which takes it for its own, since the templates are equal. So no pod starts twice, and none starts that was not judged.
//
// Each write is chosen from the cluster as it is, so any worker can go on from wherever another stopped.
package follow

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
)

const (
	// maxConflicts is how often one attempt reads and writes again. Each change of status is a conflict too.
	maxConflicts = 8
	// cachedConflicts of those are left to the informers.
	cachedConflicts = 3
	// An informer that may be behind gets shortLag to catch up. One that certainly is gets longLag, since
	// that is a sign of a busy API server, which more requests would only make busier.
	shortLag, longLag = 50 * time.Millisecond, 4 * time.Second
	// quickStart is how long a job waits for pods that it has just asked for. Slower ones are left to the next, so that they hold no slot.
	quickStart = 500 * time.Millisecond
)

// Site is one app's part in a cluster.
type Site struct {
	Cluster *kube.Cluster
	App     string
	// Follower names the app and its location.
	Follower string
	Router   *router.Kind
	// Urgent means that the order takes traffic back, or answers an edit.
	Urgent bool
	// Port returns the port of its stable Service that a route leads to.
	Port func(context.Context, model.Route) (int, error)
}

// job is what the passes for one order share.
type job struct {
	Site
	// cached means that they read from the informers, which have been found to hold all that earlier jobs wrote.
	cached bool
	// narrowing is the job's last write of a Service, and caughtUp means that their informer has shown it.
	narrowing *metav1.ObjectMeta
	caughtUp  bool
	// telling is the job's Events, which nothing but its end waits for.
	telling sync.WaitGroup
}

// pass is one reading of the cluster, kept up to date with its own writes.
type pass struct {
	*job
	order  model.FollowOrder
	report *model.FollowReport

	// deployment is nil if there is none.
	deployment *controller
	// sets are the ReplicaSets that it owns, and those that its revisions do.
	sets      []*controller
	revisions []*revision
	services  []*corev1.Service
	// listed means that those are all of the namespace's, from the API server.
	listed bool
	// stopping holds the ReplicaSets with pods that have yet to end.
	stopping map[types.UID]bool
}

// CarryOut does as much of an order as can be done now.
func (s Site) CarryOut(ctx context.Context, order model.FollowOrder) (model.FollowReport, error) {
	j, alarm := &job{Site: s}, kube.NewAlarm()
	defer alarm.Stop()
	defer j.telling.Wait()
	p, err := j.begin(ctx, order, alarm)
	grown := map[string]bool{}
	for conflicts, deadline := 0, time.Now().Add(quickStart); ; {
		if err == nil {
			err = p.act(ctx)
		}
		for hash, canary := range p.report.Canaries {
			grown[hash] = grown[hash] || canary.Grown
			canary.Grown = grown[hash]
			p.report.Canaries[hash] = canary
		}
		switch raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err); {
		case raced && conflicts < maxConflicts:
			if conflicts++; j.cached {
				alarm.Wait(ctx, j.lag(true))
				j.cached = conflicts <= cachedConflicts
			}
		case err != nil:
			return *p.report, err
		case !p.aboutToStart(ctx, alarm) || !alarm.Wait(ctx, time.Until(deadline)):
			p.report.Mark, p.report.Left = mark(p.deployment, p.sets, p.services), p.revisionsLeft()
			s.Cluster.Concern(s.App, order.Namespace, concerned(order.Name, p.deployment, p.services)...)
			return *p.report, nil
		}
		last := p.report
		p, err = j.read(ctx, order)
		p.report.Leaks, p.report.Undone = last.Leaks, last.Undone
	}
}

// aboutToStart reports whether the job has just asked for pods that cannot be reached yet, and has no other news. It sets the alarm for them.
func (p *pass) aboutToStart(ctx context.Context, alarm *kube.Alarm) bool {
	if !p.cached || len(p.report.Leaks) > 0 || p.report.Undone || p.report.Git.Digest != p.order.Notice.For {
		return false
	}
	return slices.ContainsFunc(p.order.Canaries, func(canary model.Canary) bool {
		report := p.report.Canaries[canary.Hash]
		return report.Grown && (report.Ready < canary.Replicas || !p.reachable(ctx, canary, alarm))
	})
}

// reachable reports whether a canary's Services have a ready pod, which may come after its ReplicaSet's count.
func (p *pass) reachable(ctx context.Context, canary model.Canary, alarm *kube.Alarm) bool {
	return !slices.ContainsFunc(p.order.Routes, func(route model.FollowedRoute) bool {
		service := model.Service{Namespace: p.order.Namespace, Name: model.Suffixed(route.StableService, canary.Hash), Port: route.Port}
		kube.EndpointSlices.In(p.Cluster, service.Namespace).WakeFor(alarm, labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: service.Name}))
		_, err := p.Cluster.ReadyPods(ctx, service)
		return err != nil
	})
}

// putOff leaves a write that got no turn to the next job. After a fault, that one could not read from the informers.
func (p *pass) putOff(err error) error {
	if !errors.Is(err, kube.ErrNoTurn) {
		return err
	}
	p.report.Busy = true
	return nil
}

// hasPods reports whether a ReplicaSet may have some. Its status leaves out those that are shutting down, to which routers still send requests.
func (p *pass) hasPods(set *controller) bool {
	return set.active() || set.Status.Replicas > 0 || set.Status.ObservedGeneration < set.Generation || p.stopping[set.UID]
}

// atHome reports whether the Deployment owns a ReplicaSet, and ours whether one of its revisions owns an object.
func (p *pass) atHome(set *controller) bool { return metav1.IsControlledBy(set, p.deployment) }

func (p *pass) ours(object metav1.Object) bool {
	return slices.ContainsFunc(p.revisions, func(r *revision) bool { return metav1.IsControlledBy(object, r) })
}

// set returns the ReplicaSet with a hash, or nil.
func (p *pass) set(hash string) *controller {
	return find(p.sets, func(set *controller) bool { return set.hash() == hash })
}

func (p *pass) service(name string) *corev1.Service {
	return find(p.services, func(service *corev1.Service) bool { return service.Name == name })
}

func (p *pass) ordered(hash string) bool {
	return slices.ContainsFunc(p.order.Canaries, func(c model.Canary) bool { return c.Hash == hash })
}

func find[T any](all []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(all, test); i >= 0 {
		return all[i]
	}
	return nil
}

func (p *pass) act(ctx context.Context) error {
	if p.deployment == nil {
		return p.withoutDeployment(ctx)
	}
	follower := p.deployment.Annotations[followerKey]
	switch at := kube.GenerationOf(p.deployment); {
	case follower != p.Follower && p.order.Release:
		return p.leave(ctx)
	case follower != p.Follower && follower != "":
		p.refuse(model.ReasonForeignObject, "it is followed by %s: release it there. If that Tidegate is gone, remove the annotation %s", follower, followerKey)
		return nil
	case at > p.order.Generation:
		fault := model.Faultf(model.Wait, model.ReasonStateBehindRouter, "Deployment %s has seen a later order", p.order.Name)
		fault.RouterGeneration = at
		return fault
	}
	p.report.Git, p.report.Replicas = p.deployment.describe(), p.deployment.Spec.Replicas
	if p.lostServing() {
		return p.findRunning(ctx)
	}
	// A sync that has widened a Service is put right first, unless one has unpaused the Deployment.
	steps := []func(context.Context) error{p.narrowAll, p.hold}
	if !p.deployment.Spec.Paused {
		slices.Reverse(steps)
	}
	for _, step := range append(steps, p.keepStandIns, p.gather, p.runCanaries, p.clearAway, p.widen, p.findPorts, p.release) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// withoutDeployment has only Services to put back. All else that Tidegate made has gone with the Deployment.
func (p *pass) withoutDeployment(ctx context.Context) error {
	p.refuse(model.ReasonDeploymentNotFound, "there is no Deployment %s in namespace %s: apply it, or correct the App's workload", p.order.Name, p.order.Namespace)
	if err := p.widen(ctx); err != nil || !p.order.Release {
		return err
	}
	return p.leave(ctx)
}
