package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/parallel"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// trialsAtOnce bounds one installation's dry runs.
const trialsAtOnce = 4

// write is an object that is ready to be applied.
type write struct {
	ref
	whole *unstructured.Unstructured
}

// applied is the answer to a write. All but its metadata stays JSON, since that is seldom looked at.
type applied struct {
	metav1.ObjectMeta `json:"metadata"`
	Rest              jsontext.Value `json:",inline"`
}

// install applies the workload with no replicas, since an apply is no compare-and-set: one that came after a removal would
// start pods that no inventory lists. Scaling it is the same step as on any later order, and saves that it is installed.
func (p *pass) install(ctx context.Context) error {
	if p.order.Source == nil {
		return model.Faultf(model.Stop, model.ReasonWorkloadRefused, "release %s is not installed, and its rollout is no longer kept: roll the version out again", p.release)
	}
	if err := allow.CheckNamespace(p.location, p.app, p.order.Namespace); err != nil {
		return model.Faultf(model.Stop, model.ReasonWorkloadRefused, "%v", err)
	}
	if p.from == kube.Cache && p.own != nil {
		return errUnsure
	}
	if p.own == nil {
		if err := p.draftInventory(); err != nil {
			return err
		}
	}
	c, writes, err := p.prepare(ctx)
	if err != nil {
		return err
	}
	for _, earlier := range p.own.Objects {
		if !c.has(earlier) {
			c.Objects = append(c.Objects, earlier)
		}
	}
	p.own.contents = c
	if err := p.save(ctx); err != nil {
		return err
	}
	p.applied = c.Objects
	if err := p.applyAll(ctx, writes); err != nil {
		return err
	}
	if !p.own.Installed {
		p.own.Installed, p.own.Latest = true, p.order.Generation
	}
	return nil
}

// applyAll keeps the order of some writes. But a new Deployment has no pods yet, and so
// goes beside the write before it, if it has passed its dry run without that object.
func (p *pass) applyAll(ctx context.Context, writes []write) error {
	for len(writes) > 0 {
		errs := make([]error, 1, 2)
		if len(writes) > 1 && writes[1].isDeployment() && writes[1].whole.GetUID() == "" && p.from == kube.Cache {
			errs = errs[:2]
		}
		parallel.For(len(errs), len(errs), func(i int) {
			var answer *applied
			if answer, errs[i] = p.overwrite(ctx, writes[i]); errs[i] == nil && writes[i].isDeployment() {
				p.own.Sized = revision{answer.GetUID(), answer.GetGeneration()}
			}
		})
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		writes = writes[len(errs):]
	}
	return nil
}

// prepare makes every check, the API server's own among them, and changes nothing.
func (p *pass) prepare(ctx context.Context) (contents, []write, error) {
	objects, err := p.render(ctx)
	if err != nil {
		return contents{}, nil, err
	}
	c, err := p.describe(objects)
	if err != nil {
		return c, nil, err
	}
	around, err := p.lookAround(ctx, c, objects)
	if err == nil {
		err = p.checkNeighbours(ctx, c, around.running)
	}
	if err == nil && p.mayRefuse() {
		err = p.checkData(ctx, objects, around.running)
	}
	if err == nil {
		c.Stable, err = p.checkWays(c, objects, around)
	}
	if err != nil {
		return c, nil, err
	}
	slices.SortStableFunc(objects, func(a, b object) int { return cmp.Compare(turn(a.ref), turn(b.ref)) })
	writes, err := p.tryAll(ctx, c, objects)
	return c, writes, err
}

// tryAll returns the writes that some objects need, or the first one's error. Dry runs change nothing, so they need no order.
func (p *pass) tryAll(ctx context.Context, c contents, objects []object) ([]write, error) {
	writes, errs := make([]write, len(objects)), make([]error, len(objects))
	// Those that have begun go on, since the end of one could hide why an earlier one fails.
	var last atomic.Int64
	last.Store(int64(len(objects)))
	parallel.For(len(objects), trialsAtOnce, func(i int) {
		if writes[i].ref = objects[i].ref; int64(i) > last.Load() {
			return
		}
		if writes[i].whole, errs[i] = p.try(ctx, c, objects[i]); errs[i] != nil {
			last.Store(int64(i))
		}
	})
	return slices.DeleteFunc(writes, func(w write) bool { return w.whole == nil }), cmp.Or(errs...)
}

// try returns what toApply does, once that has passed a dry run.
func (p *pass) try(ctx context.Context, c contents, o object) (*unstructured.Unstructured, error) {
	// Most objects are new, and then the dry run says so too: its answer has no resourceVersion.
	if p.from == kube.Cache && !p.othersHave(o.ref) {
		whole, err := p.toApply(c, o, nil)
		if err != nil {
			return nil, err
		}
		tried, err := p.apply(ctx, write{o.ref, whole}, true)
		if err == nil && tried.GetResourceVersion() == "" {
			return whole, nil
		}
	}
	live, err := p.get(ctx, o.ref)
	if err != nil {
		return nil, err
	}
	whole, err := p.toApply(c, o, live)
	if err != nil || whole == nil {
		return nil, err
	}
	// What a trial does not find may be another of these objects, as a RoleBinding's Role is. Or its kind has gone since it was discovered.
	if _, err = p.apply(ctx, write{o.ref, whole}, true); apierrors.IsNotFound(err) && p.from == kube.Live {
		return whole, nil
	}
	return whole, err
}

// mayRefuse reports whether the harm that a release might do counts against it. The way back is open whatever it might.
func (p *pass) mayRefuse() bool { return p.order.Source.OnTrial && !p.own.Installed }

// turn puts an object after those that it refers to.
func turn(r ref) int {
	return slices.Index([]string{"RoleBinding", "Pod", deployments.Name, autoscalers.Name}, r.Kind)
}

// toApply returns an object as it is to be applied over what the cluster has, or nil if that is to be left as it is.
func (p *pass) toApply(c contents, o object, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch {
	case live == nil:
	case live.GetLabels()[appLabel] != p.app, o.isDeployment() && !p.owns(live):
		return nil, p.foreign(o.Kind, o.Name)
	case live.GetDeletionTimestamp() != nil:
		return nil, model.Faultf(model.Wait, model.ReasonNotReady, "%s is still being deleted", o)
	case p.own.Installed:
		return nil, nil // Only what was deleted by hand is put back. A newer version may have changed what is shared.
	}
	release := p.release
	if !c.isSingle(o.ref) && (p.othersHave(o.ref) || live != nil && !p.owns(live) || o.meta.Annotations["helm.sh/resource-policy"] == "keep") {
		release = shared
	}
	whole, err := o.marked(p.order.Namespace, p.app, release)
	if err != nil {
		return nil, err
	}
	var replicas int64
	if live != nil {
		whole.SetUID(live.GetUID())
		if o.isService() && slices.Contains(c.Stable, o.Name) {
			keepSelector(whole, live)
		}
		replicas, _, _ = unstructured.NestedInt64(live.Object, "spec", "replicas")
	}
	if o.isDeployment() {
		// One that runs already has lost its inventory. If it is autoscaled, its size is the best guess at its total.
		p.own.Steady = p.own.Steady || replicas > 0
		err = unstructured.SetNestedField(whole.Object, replicas, "spec", "replicas")
	}
	return whole, err
}

func (p *pass) client(r ref) dynamic.ResourceInterface {
	return p.cluster.Dynamic.Resource(r.resource()).Namespace(p.order.Namespace)
}

func (p *pass) fault(doing string, r ref, err error) error {
	return p.cluster.Fault(fmt.Sprintf("%s %s %s/%s", doing, r.Kind, p.order.Namespace, r.Name), err)
}

// get returns nil if there is no such object.
func (p *pass) get(ctx context.Context, r ref) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	live, err := p.client(r).Get(ctx, r.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, p.fault("reading", r, err)
}

func (p *pass) apply(ctx context.Context, w write, dryRun bool) (*applied, error) {
	text, err := w.whole.MarshalJSON()
	if err != nil {
		return nil, err
	}
	answer, fault := kube.Kind[applied]{Name: w.Kind, Resource: w.resource()}.In(p.cluster, p.order.Namespace).Apply(ctx, w.Name, text, dryRun)
	if status, answered := errors.AsType[*apierrors.StatusError](fault); answered {
		err = status
	}
	if apierrors.IsInvalid(err) && w.whole.GetAnnotations()[releaseAnnotation] == shared && p.isValidAsNew(ctx, w) {
		fix := "keep that part the same in all versions, if the workload allows"
		if !holdsData(w.ref, w.whole) {
			fix += "; or put ${slug} in its name, or {{ .Release.Name }} in a chart"
		}
		return nil, ways.Unsafef("%s is shared by all versions, and the cluster does not let this one change it (%v): %s", w.ref, err, fix)
	}
	// The API server answers an unknown field with status 500.
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || err != nil && strings.Contains(err.Error(), "failed to create typed patch object") {
		return nil, broken("the cluster does not accept %s: %v", w.ref, err)
	}
	return answer, fault
}

// isValidAsNew tells a change that is not allowed from an object that is wrong. The API server validates before it finds the name taken.
func (p *pass) isValidAsNew(ctx context.Context, w write) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	_, err := p.client(w.ref).Create(ctx, w.whole, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return apierrors.IsAlreadyExists(err)
}
