package release

import (
	"context"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// fixData advises one name for a claim alone. A StatefulSet's selector mostly holds the release's name as well, and cannot change.
func fixData(r ref) string {
	fix := "install it apart, and turn it off in the workload (externalDatabase in many charts)"
	if r.isClaim() {
		fix = "give it one name for all versions, or make it apart and name it in the workload (existingClaim in most charts)"
	}
	return fix + "; or annotate it " + ways.PerVersion + "=true to have it made empty for each version, and deleted with it"
}

func (r ref) isClaim() bool { return r.isA("", "PersistentVolumeClaim") }

// holdsData reports whether an object is or makes volume claims, whose data nobody has said may go.
func holdsData(r ref, whole *unstructured.Unstructured) bool {
	templates, _, _ := unstructured.NestedSlice(whole.Object, "spec", "volumeClaimTemplates")
	return (r.isClaim() || len(templates) > 0) && !ways.Marked(whole, ways.PerVersion)
}

// checkData refuses a release that would start on an empty volume in place of the app's data, or share one that it must have alone.
func (p *pass) checkData(ctx context.Context, objects []object, running []*appsv1.Deployment) error {
	for _, o := range objects {
		whole, err := decode[map[string]any](o)
		switch {
		case err != nil:
		case o.isDeployment():
			err = p.checkAlone(o, running)
		case holdsData(o.ref, &unstructured.Unstructured{Object: whole}):
			err = p.checkLasts(ctx, o, objects)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkLasts refuses a holder of data that is named for the version, or that is new where another version's is dropped.
func (p *pass) checkLasts(ctx context.Context, o object, objects []object) error {
	if live, err := p.get(ctx, o.ref); err != nil || live != nil {
		return err
	}
	if regexp.MustCompile(`(^|[-.])` + regexp.QuoteMeta(plan.Slug(p.order.Version)) + `($|[-.])`).MatchString(o.Name) {
		return ways.Unsafef("%s holds data and is named for this version, so each version would start with an empty one: %s", o, fixData(o.ref))
	}
	for _, other := range p.others {
		for _, r := range other.Objects {
			if !r.isA(o.Group, o.Kind) || slices.ContainsFunc(objects, func(kept object) bool { return kept.is(r) }) {
				continue
			}
			live, err := p.get(ctx, r)
			if err != nil {
				return err
			}
			if live != nil && holdsData(r, live) {
				return ways.Unsafef("%s would start empty, and leave the data of version %s behind in %s: %s", o, other.Version, r, fixData(o.ref))
			}
		}
	}
	return nil
}

// checkAlone takes the strategy Recreate at its word: that two versions must not have the volume at once.
func (p *pass) checkAlone(o object, running []*appsv1.Deployment) error {
	fresh, err := decode[appsv1.Deployment](o)
	if err != nil || fresh.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		return err
	}
	for _, claim := range writtenClaims(fresh.Spec.Template.Spec) {
		if p.from == kube.Cache { // The informers were not asked for every Deployment.
			return errUnsure
		}
		for _, other := range running {
			if other.Name != o.Name && orOne(other.Spec.Replicas) > 0 && slices.Contains(writtenClaims(other.Spec.Template.Spec), claim) {
				// Following the Deployment would run two at once as well.
				return model.Faultf(model.Stop, model.ReasonUnsafeRollout, "%s has the strategy Recreate, and would write to PersistentVolumeClaim %s while Deployment %s does: "+
					"if two versions can share the volume, set the strategy RollingUpdate; if not, it cannot be rolled out in steps", o, claim, other.Name)
			}
		}
	}
	return nil
}

func writtenClaims(pod corev1.PodSpec) (names []string) {
	for _, volume := range pod.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && !claim.ReadOnly {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}
