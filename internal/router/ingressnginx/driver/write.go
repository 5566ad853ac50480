package driver

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
)

// patch is a JSON merge patch that applies only to the object as it was read.
type patch[Spec any] struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec Spec `json:"spec"`
}

type (
	// ingressSpec leaves nothing out, since null is how a merge patch removes a field.
	ingressSpec struct {
		IngressClassName *string                      `json:"ingressClassName"`
		DefaultBackend   *networkingv1.IngressBackend `json:"defaultBackend"`
		TLS              []networkingv1.IngressTLS    `json:"tls"`
		Rules            []networkingv1.IngressRule   `json:"rules"`
	}
	serviceSpec struct {
		Selector map[string]*string `json:"selector,omitempty"`
	}
)

func newPatch[Spec any](read metav1.ObjectMeta, annotations map[string]*string, spec Spec) json.RawMessage {
	p := patch[Spec]{Spec: spec}
	p.Metadata.ResourceVersion, p.Metadata.Annotations = read.ResourceVersion, annotations
	encoded, _ := json.Marshal(p) // It holds only text and numbers.
	return encoded
}

func (s *snapshot) stamped(annotations map[string]string) map[string]string {
	all := map[string]string{kube.Generation: strconv.FormatInt(s.want.Generation, 10)}
	maps.Copy(all, annotations)
	return all
}

func (d *driver) writeCanary(ctx context.Context, s *snapshot, c canary) (err error) {
	ctx, cancel := s.bounded(ctx)
	defer cancel()
	ingresses := kube.Ingresses.In(d.cluster, s.route.Namespace)
	var stored *networkingv1.Ingress
	if s.canary == nil {
		stored, err = ingresses.Create(ctx, &networkingv1.Ingress{Spec: c.spec, ObjectMeta: metav1.ObjectMeta{
			Name: s.canaryName(), Annotations: s.stamped(c.annotations),
			Labels:          map[string]string{ownerLabel: s.want.App, "app.kubernetes.io/managed-by": kube.Manager},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: kube.Ingresses.Name, Name: s.ingress.Name, UID: s.ingress.UID}},
		}})
	} else {
		stored, err = ingresses.Patch(ctx, s.canary.Name,
			newPatch(s.canary.ObjectMeta, kube.Replacing(canaryOf(s.canary).annotations, s.stamped(c.annotations)), ingressSpec(c.spec)))
	}
	if err == nil {
		s.canary = stored
	}
	return err
}

func (d *driver) writeStable(ctx context.Context, s *snapshot, selector map[string]string) error {
	var spec serviceSpec
	if !maps.Equal(s.stable.Spec.Selector, selector) {
		spec.Selector = kube.Replacing(s.stable.Spec.Selector, selector)
	}
	stored, err := kube.Services.In(d.cluster, s.route.Namespace).Patch(ctx, s.stable.Name, newPatch(s.stable.ObjectMeta, kube.Replacing(nil, s.stamped(nil)), spec))
	if err == nil {
		s.stable, s.moved = stored, s.moved || spec.Selector != nil
	}
	return err
}

func (d *driver) deleteCanary(ctx context.Context, s *snapshot) error {
	err := kube.Ingresses.In(d.cluster, s.route.Namespace).Delete(ctx, s.canary.ObjectMeta)
	if err == nil {
		s.canary = nil
	}
	return err
}
