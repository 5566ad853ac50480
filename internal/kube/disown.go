package kube

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

func isOurs(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == Manager }

// Claimed reports whether Tidegate is the manager of any of an object's fields.
// Only Get and List can tell: informers and writes drop managedFields.
func Claimed(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), isOurs)
}

// CachedClaimed is Claimed for an object as the informer has it.
func (o Objects[T]) CachedClaimed(name string) bool {
	object := o.informer().get(name)
	return object != nil && object.claimed
}

// OthersClaims returns the managedFields by which a patch gives up Tidegate's claims.
func OthersClaims(object metav1.Object) []metav1.ManagedFieldsEntry {
	if others := slices.DeleteFunc(slices.Clone(object.GetManagedFields()), isOurs); len(others) > 0 {
		return others
	}
	return []metav1.ManagedFieldsEntry{{}} // The API server takes an empty list for no change.
}

// PatchWithClaims is Patch, but its answer keeps the managedFields.
func (o Objects[T]) PatchWithClaims(ctx context.Context, name string, patch json.RawMessage) (*T, error) {
	text, _, err := o.amend(ctx, name, o.patch(types.MergePatchType, name, patch))
	if err != nil {
		return nil, err
	}
	return decode[T](text)
}

// Disown gives up Tidegate's claims on an object's fields and changes no value, so that its owner's next server-side
// apply does not conflict. It writes nothing if there are none, or if there is no object. A T must hold a metav1.ObjectMeta.
func (o Objects[T]) Disown(ctx context.Context, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		found, err := o.Get(ctx, name)
		if err != nil || found == nil {
			return err
		}
		object := any(found).(metav1.Object)
		if !Claimed(object) {
			return nil
		}
		patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {ResourceVersion: object.GetResourceVersion(), ManagedFields: OthersClaims(object)}})
		if err != nil {
			return err
		}
		if _, err = o.Patch(ctx, name, patch); apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}
