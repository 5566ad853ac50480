package follow

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/rollout"
)

// hold keeps the Deployment paused, and has it say how it stands.
func (p *pass) hold(ctx context.Context) error {
	d, notice := p.deployment, p.order.Notice
	current := notice.For == p.report.Git.Digest
	if !current {
		notice = model.Notice{Phase: rollout.DeploymentProgressing, Message: "Tidegate is about to act on this template."}
	}
	wanted := map[string]string{
		kube.Generation: strconv.FormatInt(p.order.Generation, 10), followerKey: p.Follower, servingKey: p.order.Serving.Hash,
		phaseKey: string(notice.Phase), messageKey: notice.Message, observedKey: strconv.FormatInt(d.Generation, 10),
	}
	// The order about a new template is on its way. Until then, the observed generation tells that the phase is an earlier one's.
	awaited := !current && d.Annotations[kube.Generation] == wanted[kube.Generation] && d.Annotations[followerKey] == p.Follower && d.Annotations[servingKey] == p.order.Serving.Hash
	if d.Spec.Paused && (awaited || maps.Equal(labels.Merge(d.Annotations, wanted), d.Annotations)) {
		return nil
	}
	wanted[observedKey] = strconv.FormatInt(d.Generation+1, 10) // This write raises it.
	stored, err := p.annotate(ctx, wanted)
	if err != nil {
		return err
	}
	if p.deployment = stored; current && d.Annotations[messageKey] != notice.Message {
		p.tell(ctx, notice)
	}
	return nil
}

// annotate also pauses the Deployment, if that is still as it was read. Its controller answers each write with a new status,
// so the first try depends only on its generation, which every change of its spec or annotations raises.
func (p *pass) annotate(ctx context.Context, wanted map[string]string) (*controller, error) {
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"`
	}
	d, objects := p.deployment, deployments.In(p.Cluster, p.order.Namespace)
	operations := []operation{{"test", "/metadata/uid", encode(d.UID)}, {"test", "/metadata/generation", encode(d.Generation)}}
	c := changeOf(d.ObjectMeta)
	c.Spec.Paused = json.RawMessage("true")
	for key, value := range wanted {
		c.Metadata.Annotations[key] = &value
		operations = append(operations, operation{"add", "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1"), encode(value)})
	}
	if d.Spec.Paused && len(d.Annotations) > 0 {
		// A test that fails cannot be told from other refusals, but a conflict can.
		if stored, err := objects.Edit(ctx, d.Name, encode(operations)); !apierrors.IsInvalid(err) {
			return stored, err
		}
	}
	return objects.Patch(ctx, d.Name, encode(c))
}

// tell makes an Event on the Deployment. As with any Event, one that is refused holds nothing up.
func (p *pass) tell(ctx context.Context, notice model.Notice) {
	d, kind, now := p.deployment, corev1.EventTypeNormal, metav1.Now()
	if notice.Phase == rollout.DeploymentBlocked || notice.Phase == rollout.DeploymentRejected {
		kind = corev1.EventTypeWarning
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: d.Name + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "apps/v1", Kind: deployments.Name, Namespace: d.Namespace, Name: d.Name, UID: d.UID},
		Type:           kind, Reason: notice.Reason, Message: notice.Message,
		Source: corev1.EventSource{Component: kube.Manager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	p.telling.Go(func() { _, _ = events.In(p.Cluster, d.Namespace).Create(ctx, event) })
}

// release unpauses the Deployment once it has the only pods, and only if that starts no others.
func (p *pass) release(ctx context.Context) error {
	if !p.order.Release || p.report.Busy || p.report.Git.Digest != p.order.Serving.Digest {
		return nil
	}
	c := withoutAnnotations(p.deployment.ObjectMeta)
	c.Spec.Paused = json.RawMessage("null")
	stored, err := deployments.In(p.Cluster, p.order.Namespace).Patch(ctx, p.order.Name, encode(c))
	if err != nil {
		return err
	}
	p.deployment = stored
	return p.leave(ctx)
}

// leave removes the last traces of Tidegate, none of which moves traffic. The Deployment's controller has copied some to its ReplicaSets.
func (p *pass) leave(ctx context.Context) error {
	p.report.Released = true
	if p.deployment != nil && p.deployment.Annotations[followerKey] != "" { // All that is there is another's.
		return nil
	}
	if err := p.deleteStandIns(ctx); err != nil {
		return err
	}
	var objects []router.Object
	for _, route := range p.order.Routes {
		objects = append(objects, p.Router.Objects(route.Name, route.Anchor)...)
	}
	for _, set := range p.sets {
		objects = append(objects, router.Object{Type: replicaSet, Name: set.Name})
	}
	for _, object := range objects {
		if err := p.stripAnnotations(ctx, object); err != nil {
			return err
		}
	}
	for _, kept := range p.revisions {
		if err := revisions.In(p.Cluster, p.order.Namespace).Delete(ctx, kept.ObjectMeta); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) stripAnnotations(ctx context.Context, object router.Object) error {
	objects := kube.Kind[metav1.PartialObjectMetadata]{Name: object.Kind, Resource: kube.ResourceOf(object.Type)}.In(p.Cluster, p.order.Namespace)
	found, err := objects.Get(ctx, object.Name)
	if err != nil || found == nil {
		return err
	}
	if c := withoutAnnotations(found.ObjectMeta); len(c.Metadata.Annotations) > 0 {
		_, err = objects.Patch(ctx, object.Name, encode(c))
	}
	return err
}

// withoutAnnotations removes those that Tidegate wrote, and leaves those that a team writes for it.
func withoutAnnotations(read metav1.ObjectMeta) change {
	c := changeOf(read)
	for _, key := range []string{kube.Generation, followerKey, servingKey, phaseKey, messageKey, observedKey} {
		if _, has := read.Annotations[key]; has {
			c.Metadata.Annotations[key] = nil
		}
	}
	return c
}
