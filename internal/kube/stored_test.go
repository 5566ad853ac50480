package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAReaderThatChangesItsObjectChangesNoOthers(t *testing.T) {
	object := &stored{text: []byte(`{"metadata": {"name": "shop"}, "spec": {"selector": {"app": "shop"}}}`)}
	for range 2 {
		service, err := private[corev1.Service](object)
		if err != nil || service.Spec.Selector["app"] != "shop" {
			t.Fatalf("got %v (%v)", service, err)
		}
		service.Spec.Selector["app"] = "cart"
	}
}
