package driver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
)

const (
	endpointsPoll = 25 * time.Millisecond
	// endpointsPatience is how long an Apply with no settle time waits for endpoints itself.
	endpointsPatience = 2 * time.Second
)

// settleClock times each route's wait from when this worker first saw the object as it is.
// A worker that takes over starts again, which can only make the wait longer.
type settleClock struct {
	settle time.Duration

	mu   sync.Mutex
	seen map[string]firstSeen
}

type firstSeen struct {
	revision string
	at       time.Time
}

// await returns a fault that says what is settling, until the object has stood for the settle time.
func (c *settleClock) await(s *snapshot, object metav1.ObjectMeta, what string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	route, revision := s.route.Claim(s.route.Name), string(object.UID)+"/"+object.ResourceVersion
	if c.seen[route].revision != revision {
		c.seen[route] = firstSeen{revision, time.Now()}
	}
	if time.Since(c.seen[route].at) < c.settle {
		return model.Faultf(model.Wait, model.ReasonRouterSettling, "%s; giving the ingress controller %v to follow", what, c.settle)
	}
	return nil
}

func (c *settleClock) forget(s *snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.seen, s.route.Claim(s.route.Name))
}

// awaitStable returns a fault until the stable side can take over a version's traffic from the canary.
func (d *driver) awaitStable(ctx context.Context, s *snapshot, primary *version) error {
	if err := d.awaitEndpoints(ctx, s, primary); err != nil {
		return err
	}
	return d.clock.await(s, s.stable.ObjectMeta, fmt.Sprintf("Service %s leads to %s", s.stable.Name, primary.Version))
}

// awaitEndpoints returns a fault until the stable Service has the same ready pods as the version's, if there is one.
func (d *driver) awaitEndpoints(ctx context.Context, s *snapshot, primary *version) error {
	if primary == nil || s.route.Followed {
		return nil
	}
	if d.sawEndpoints(ctx, s, primary) {
		return nil
	}
	for began := time.Now(); ; time.Sleep(endpointsPoll) {
		have, err := d.readyPods(ctx, s.stable)
		if err != nil {
			return err
		}
		wanted, err := d.readyPods(ctx, primary.service)
		if err != nil || slices.Equal(have, wanted) {
			return err
		}
		if d.clock.settle > 0 || time.Since(began) > endpointsPatience {
			return model.Faultf(model.Wait, model.ReasonRouterSettling, "the endpoints of Service %s are not yet the pods of %s", s.stable.Name, primary.Version)
		}
	}
}

// sawEndpoints reports whether the informer shows the version's pods behind the stable Service, in a slice that
// is newer than that Service's selector. With no settle time, it waits for those of a selector that has just moved.
func (d *driver) sawEndpoints(ctx context.Context, s *snapshot, primary *version) bool {
	all, alarm := kube.EndpointSlices.In(d.cluster, s.route.Namespace), kube.NewAlarm()
	defer alarm.Stop()
	for _, service := range []string{s.stable.Name, primary.service.Name} {
		all.WakeFor(alarm, labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: service}))
	}
	for deadline := time.Now().Add(endpointsPatience); s.moved && all.Watched(); {
		have, err := d.cluster.SlicesOf(ctx, s.route.Namespace, s.stable.Name)
		wanted, wantedErr := d.cluster.SlicesOf(ctx, s.route.Namespace, primary.service.Name)
		fresh := slices.ContainsFunc(have, func(slice *discoveryv1.EndpointSlice) bool { return kube.WrittenAfter(slice, s.stable) })
		if pods := readyIn(have); err == nil && wantedErr == nil && fresh && len(pods) > 0 && slices.Equal(pods, readyIn(wanted)) {
			return true
		}
		if d.clock.settle > 0 || len(readyIn(wanted)) == 0 || !alarm.Wait(ctx, time.Until(deadline)) {
			break
		}
	}
	return false
}

// readyPods returns the sorted names of a Service's ready pods, or the addresses of endpoints that are no pods.
// It asks the API server, since an informer may still show the pods of an earlier selector.
func (d *driver) readyPods(ctx context.Context, service *corev1.Service) ([]string, error) {
	found, err := kube.EndpointSlices.In(d.cluster, service.Namespace).List(ctx, discoveryv1.LabelServiceName+"="+service.Name)
	return readyIn(found), err
}

func readyIn(found []*discoveryv1.EndpointSlice) (pods []string) {
	for _, slice := range found {
		for _, endpoint := range slice.Endpoints {
			switch ready := endpoint.Conditions.Ready; {
			case ready != nil && !*ready, len(slice.Ports) == 0: // A pod that lacks a named target port is listed with none.
			case endpoint.TargetRef != nil:
				pods = append(pods, endpoint.TargetRef.Name)
			default:
				pods = append(pods, endpoint.Addresses...)
			}
		}
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}
