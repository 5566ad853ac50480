package release

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
)

// Before one release changes a shared object, each other release that has it gets a copy, unless it has one already.
// So a release with no copy is one whose content the object has. A copy is owned by its release's inventory, and goes with that.

const copyKey = "object.json.gz"

// copyOf returns where a release's copy of an object is, and the field that holds it. That of a Secret is a Secret.
func (i *inventory) copyOf(r ref) (at ref, field string) {
	name := fmt.Sprintf("%s-%.6x", i.stored.Name, sha256.Sum256([]byte(r.Group+"/"+r.String())))
	if r.isSecret() {
		return secretRef.named(name), "data"
	}
	return configMapRef.named(name), "binaryData"
}

// arrived is the generation at which a release was last known to be the latest.
func (i *inventory) arrived() int64 { return max(i.First, i.Latest) }

func (p *pass) releases() []*inventory { return append([]*inventory{p.own}, p.others...) }

// sharing returns the installed releases, other than one, that have an object. A claim is left out: it cannot shrink again.
func (p *pass) sharing(r ref, but *inventory) []*inventory {
	return slices.DeleteFunc(p.releases(), func(i *inventory) bool { return i == but || !i.Installed || !i.has(r) || r.isClaim() })
}

// overwrite applies an object as this release has it.
func (p *pass) overwrite(ctx context.Context, w write) (*applied, error) {
	if err := p.saveCopies(ctx, p.own, w); err != nil {
		return nil, err
	}
	return p.apply(ctx, w, false)
}

// saveCopies gives the other releases what one's write is about to change.
func (p *pass) saveCopies(ctx context.Context, as *inventory, w write) error {
	others := p.sharing(w.ref, as)
	if len(others) == 0 {
		return nil
	}
	before, err := p.changedBy(ctx, w)
	if before != nil {
		for _, other := range others {
			err = cmp.Or(err, p.saveCopy(ctx, other, w.ref, before))
		}
	}
	if forward := p.order.Source != nil && p.mayRefuse(); err != nil && (forward || !isFinal(err)) {
		return err
	}
	return nil
}

// changedBy returns the content that a write would change, or nil. A copy of what it leaves alone would only undo what others write later.
func (p *pass) changedBy(ctx context.Context, w write) (*unstructured.Unstructured, error) {
	live, err := p.get(ctx, w.ref)
	if live == nil {
		return nil, err
	}
	tried, err := p.apply(ctx, w, true)
	if err != nil {
		return nil, err
	}
	after := &unstructured.Unstructured{}
	err = after.UnmarshalJSON(tried.Rest)
	after.SetName(tried.Name)
	after.SetLabels(tried.Labels)
	after.SetAnnotations(tried.Annotations)
	if err != nil || reflect.DeepEqual(content(live, releaseAnnotation, madeFrom), content(after, releaseAnnotation, madeFrom)) {
		return nil, err
	}
	return content(live), nil
}

// content returns an object without what the cluster adds to it, and without some annotations.
func content(live *unstructured.Unstructured, without ...string) *unstructured.Unstructured {
	bare, annotations := &unstructured.Unstructured{Object: maps.Clone(live.Object)}, live.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return slices.Contains(without, key) })
	delete(bare.Object, "status")
	bare.Object["metadata"] = map[string]any{"name": live.GetName()}
	bare.SetLabels(live.GetLabels())
	bare.SetAnnotations(annotations)
	return bare
}

func (p *pass) saveCopy(ctx context.Context, of *inventory, r ref, before *unstructured.Unstructured) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(before.Object), packer.Close()); err != nil {
		return err
	}
	at, field := of.copyOf(r)
	saved := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": at.Version, "kind": at.Kind, field: map[string]any{copyKey: base64.StdEncoding.EncodeToString(packed.Bytes())},
	}}
	saved.SetName(at.Name)
	saved.SetAnnotations(map[string]string{"tidegate.io/copy-of": r.String()})
	saved.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: configMapRef.Version, Kind: configMapRef.Kind, Name: of.stored.Name, UID: of.stored.UID}})
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	_, err := p.client(at).Create(ctx, saved, metav1.CreateOptions{FieldManager: kube.Manager})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return p.fault("making", at, err)
}

// putBack gives an object the content that a release had, if it has a copy.
func (p *pass) putBack(ctx context.Context, of *inventory, r ref) error {
	at, field := of.copyOf(r)
	saved, err := p.get(ctx, at)
	if saved == nil {
		return err
	}
	text, _, _ := unstructured.NestedString(saved.Object, field, copyKey)
	whole := &unstructured.Unstructured{}
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		err = json.NewDecoder(unpacker).Decode(whole)
	}
	if err != nil {
		return model.Faultf(model.Stop, model.ReasonWorkloadError, "%s no longer holds a copy of %s: put that back by hand, and delete the copy", at, r)
	}
	live, err := p.get(ctx, r)
	if err != nil {
		return err
	}
	if live != nil {
		if live.GetLabels()[appLabel] != p.app {
			return p.foreign(r.Kind, r.Name)
		}
		whole.SetResourceVersion(live.GetResourceVersion())
		whole.SetAnnotations(with(whole.GetAnnotations(), releaseAnnotation, live.GetAnnotations()[releaseAnnotation]))
		if r.isService() {
			keepSelector(whole, live) // The release may have no pods yet.
		}
	}
	if err := p.saveCopies(ctx, of, write{r, whole}); err != nil {
		return err
	}
	// One that has come meanwhile may have applied what the object held already, which leaves its resourceVersion.
	if err := p.checkNoneArrived(ctx); err != nil {
		return err
	}
	if _, err := p.apply(ctx, write{r, whole}, false); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	if err = p.client(at).Delete(ctx, at.Name, metav1.DeleteOptions{}); apierrors.IsNotFound(err) {
		return nil
	}
	return p.fault("deleting", at, err)
}

// checkNoneArrived has the pass start over if a release has come since it began. That one's job runs beside this, and writes the same objects.
func (p *pass) checkNoneArrived(ctx context.Context) error {
	now := p.again(kube.Live)
	if err := now.load(ctx); err != nil {
		return err
	}
	for _, other := range now.others {
		if !slices.ContainsFunc(p.others, func(known *inventory) bool { return known.stored.UID == other.stored.UID }) {
			return p.cluster.Fault("putting shared objects back", apierrors.NewConflict(configMaps.Resource.GroupResource(), other.stored.Name, errors.New("it has just been made")))
		}
	}
	return nil
}

// reclaimShared puts back what later releases have changed, once an abort or a rollback has made this one the latest again.
func (p *pass) reclaimShared(ctx context.Context) (err error) {
	overtaken := slices.ContainsFunc(p.others, func(other *inventory) bool { return other.arrived() > p.order.Generation })
	if !p.order.Latest || p.own.Latest == p.order.Generation || overtaken {
		return nil
	}
	sharable := slices.DeleteFunc(slices.Clone(p.own.Objects), p.own.isSingle)
	switch {
	case len(sharable) == 0:
		p.own.Latest = p.order.Generation // It is saved with the size.
		return nil
	case p.from == kube.Cache:
		return errUnsure
	}
	for _, r := range sharable {
		err = cmp.Or(err, p.putBack(ctx, p.own, r))
	}
	if err != nil {
		return err
	}
	p.own.Latest = p.order.Generation
	return p.save(ctx)
}

// leaveShared puts back each object that would otherwise be left with the content of no release.
func (p *pass) leaveShared(ctx context.Context) (err error) {
	for _, r := range p.own.Objects {
		err = cmp.Or(err, p.leave(ctx, r))
	}
	return err
}

func (p *pass) leave(ctx context.Context, r ref) error {
	staying := p.sharing(r, p.own)
	// A later release that is still being installed may have written it already.
	arriving := func(other *inventory) bool {
		return !other.Installed && other.has(r) && other.arrived() > p.own.arrived()
	}
	if len(staying) == 0 || slices.ContainsFunc(p.others, arriving) {
		return nil
	}
	for _, other := range staying {
		at, _ := other.copyOf(r)
		if saved, err := p.get(ctx, at); saved == nil {
			return err
		}
	}
	return p.putBack(ctx, slices.MaxFunc(staying, func(a, b *inventory) int { return cmp.Compare(a.arrived(), b.arrived()) }), r)
}
