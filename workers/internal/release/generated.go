package release

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/workers/internal/chart"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// lookup answers a template. It finds only what was installed for the app, so a chart cannot read others' Secrets with the worker's rights.
func (p *pass) lookup(ctx context.Context, api *kube.Served, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	resource := api.Kinds[kind]
	if !resource.Namespaced || namespace != p.order.Namespace || name == "" {
		return map[string]any{}, nil
	}
	found, err := p.earlier(ctx, ref{kind.Group, kind.Version, resource.Name, kind.Kind, name})
	if found == nil {
		return map[string]any{}, err
	}
	return found.Object, nil
}

// earlier returns the app's object of a name or, for a Secret that is named for its version, that of the version which served last.
func (p *pass) earlier(ctx context.Context, r ref) (*unstructured.Unstructured, error) {
	candidates := []ref{r}
	for _, other := range slices.SortedFunc(slices.Values(p.others), func(a, b *inventory) int { return lastServed(b, a) }) {
		for _, name := range []string{
			strings.Replace(r.Name, p.release, plan.ReleaseName(p.app, other.Version), 1),
			strings.Replace(r.Name, plan.Slug(p.order.Version), plan.Slug(other.Version), 1),
		} {
			if r.isSecret() && other.Location == p.location.Name && other.has(r.named(name)) {
				candidates = append(candidates, r.named(name))
			}
		}
	}
	for _, candidate := range slices.Compact(candidates) {
		live, err := p.get(ctx, candidate)
		switch {
		case err != nil && !apierrors.IsForbidden(err):
			return nil, err
		case live == nil || live.GetLabels()[appLabel] != p.app:
		// A certificate is made out to the names of its own version's Services.
		case candidate == r || live.Object["type"] != string(corev1.SecretTypeTLS) && !ways.Marked(live, ways.PerVersion):
			return live, nil
		}
	}
	return nil, nil
}

// madeFrom is the annotation of a Secret that has, for each generated value, a digest of the inputs that went into it.
const madeFrom = "tidegate.io/made-from"

// keepGenerated gives Secrets the values that they had before, where a chart makes them up with no lookup.
func (p *pass) keepGenerated(ctx context.Context, objects []object, render func(chart.Chance) ([]object, error)) error {
	lasts := func(o object) bool { return o.isSecret() && !ways.Marked(&o.meta, ways.PerVersion) }
	if !slices.ContainsFunc(objects, lasts) {
		return nil
	}
	a, errA := render(chart.StandInA)
	b, errB := render(chart.StandInB)
	switch err := cmp.Or(errA, errB); {
	case err == nil:
	case !isFinal(err):
		return err
	case p.mayRefuse():
		return ways.Unsafef("Tidegate cannot tell which values of %s are generated, since the chart needs real random ones (%s): give those in its values",
			objects[slices.IndexFunc(objects, lasts)], model.AsFault(err).Message)
	default:
		return nil
	}
	for i, o := range objects {
		if lasts(o) {
			if err := p.keepValues(ctx, &objects[i], secretValues(a, o.ref), secretValues(b, o.ref)); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepValues is for one Secret, whose values come out as a and b with the two stand-ins for chance.
func (p *pass) keepValues(ctx context.Context, o *object, a, b map[string]string) error {
	before, err := p.earlier(ctx, o.ref)
	if err != nil {
		return err
	}
	if before == nil {
		before = &unstructured.Unstructured{}
	}
	whole, err := decode[map[string]any](*o)
	if err != nil {
		return err
	}
	had, _, _ := unstructured.NestedStringMap(before.Object, "data")
	fresh, inputs := secretValues([]object{*o}, o.ref), url.Values{}
	earlierInputs, _ := url.ParseQuery(before.GetAnnotations()[madeFrom]) // What cannot be read counts as not noted.
	for _, key := range slices.Sorted(maps.Keys(fresh)) {
		if a[key] == b[key] {
			continue
		}
		inputs.Set(key, fmt.Sprintf("%.4x", sha256.Sum256([]byte(a[key]))))
		value, found := had[key]
		if !found {
			continue
		}
		changed := inputs.Get(key) != earlierInputs.Get(key)
		if !earlierInputs.Has(key) {
			changed = lacksGivenWords(value, fresh[key], a[key], b[key])
		}
		if changed && p.mayRefuse() {
			return ways.Unsafef("%s of %s joins a generated value with given ones that have changed, so making it again would lose the generated part: "+
				"give all of it in the chart's values; or, to have it made anew, delete the generated keys from Secret %s, or annotate it %s=true in the workload",
				key, o, before.GetName(), ways.PerVersion)
		}
		if changed {
			inputs[key] = earlierInputs[key] // The way back keeps the value that works, and so what that was made from.
		}
		unstructured.RemoveNestedField(whole, "stringData", key)
		if whole["data"] == nil {
			whole["data"] = map[string]any{}
		}
		if err := unstructured.SetNestedField(whole, value, "data", key); err != nil {
			return broken("%s is not valid: %v", o, err)
		}
	}
	if len(inputs) > 0 {
		o.meta.Annotations = with(o.meta.Annotations, madeFrom, inputs.Encode())
		o.text, err = json.Marshal(whole)
	}
	return err
}

// secretValues returns nothing for a Secret that is missing or not valid. The API server says what is wrong with that.
func secretValues(objects []object, r ref) map[string]string {
	values := map[string]string{}
	if at := slices.IndexFunc(objects, func(o object) bool { return o.is(r) }); at >= 0 {
		secret, _ := decode[corev1.Secret](objects[at])
		for key, value := range secret.Data {
			values[key] = string(value)
		}
		maps.Copy(values, secret.StringData)
	}
	return values
}

// lacksGivenWords judges a stored value whose inputs were not noted. A word that is in every rendering was given.
func lacksGivenWords(stored, fresh, a, b string) bool {
	plain, _ := base64.StdEncoding.DecodeString(stored) // The API server has encoded it.
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	had, inA, inB := words(string(plain)), words(a), words(b)
	return slices.ContainsFunc(words(fresh), func(word string) bool {
		return slices.Contains(inA, word) && slices.Contains(inB, word) && !slices.Contains(had, word)
	})
}
