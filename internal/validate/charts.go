package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

func (r *report) clusterWorkload(spec rollout.Rollout) {
	w, s := spec.Workload, firstScope(spec)
	if w.Namespace == "" {
		r.Addf("workload.namespace", "is missing: name the namespace that the version is installed in")
	}
	r.sharedName("workload.namespace", w.Namespace, s)
	if release := plan.ReleaseName(spec.App, spec.Version); len(release) > maxReleaseName {
		r.Addf("version", "makes the release's name %s, which is over the limit of %d characters: shorten it", problem.Quote(release), maxReleaseName)
	}
	if w.Helm != nil {
		r.helm(*w.Helm, s)
	} else if r.Count("workload.manifests", len(w.Manifests), maxManifests, "manifests") {
		r.manifests(w.Manifests)
	}
}

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?$`)

func (r *report) helm(helm rollout.HelmWorkload, s scope) {
	r.Add("workload.helm.chart", s.check(helm.Chart, func(chart string) error {
		if strings.HasPrefix(chart, "/") {
			return problem.CheckLine(chart, problem.MaxText)
		}
		return checkChartURL(chart)
	}))
	if helm.Version == "" && (strings.HasPrefix(helm.Chart, "/") || strings.HasSuffix(helm.Chart, ".tgz") || plan.ParameterPattern.MatchString(helm.Chart)) {
		return
	}
	// A range could give each wave, and a later rollback, another chart.
	r.Add("workload.helm.version", s.check(helm.Version, func(version string) error {
		if !exactVersion.MatchString(version) {
			return fmt.Errorf("%s is not an exact version of a chart: write one such as 1.4.0", problem.Quote(version))
		}
		return nil
	}))
}

func checkChartURL(text string) error {
	if rest, oci := strings.CutPrefix(text, "oci://"); oci {
		text = "https://" + rest
	}
	if problem.CheckURL(text) != nil {
		return errors.New("is not where charts are found: write oci://REGISTRY/NAME or https://REPOSITORY/NAME, with no credentials or query; a folder's path begins with /")
	}
	if problem.HasDotSegment(text) {
		return errors.New("has . or .. in its path: write the path out")
	}
	return nil
}

func (r *report) manifests(manifests []rollout.Object) {
	deployments := 0
	for i, manifest := range manifests {
		var head struct {
			APIVersion, Kind string
			Metadata         struct{ Name string }
		}
		if json.Unmarshal(manifest, &head) != nil || head.APIVersion == "" || head.Kind == "" || head.Metadata.Name == "" {
			r.Addf(problem.Item("workload.manifests", i), "is not a Kubernetes object: give it an apiVersion, a kind and a metadata.name")
			return
		}
		if head.APIVersion == "apps/v1" && head.Kind == "Deployment" {
			deployments++
		}
	}
	if deployments != 1 {
		r.Addf("workload.manifests", "%s: has %d Deployments of apps/v1, and Tidegate scales exactly one: give it one", model.ReasonWrongChartDeployments, deployments)
	}
}

// clusterWorkloadAt checks a chart or manifests with one location's variables.
func (r *report) clusterWorkloadAt(spec rollout.Rollout, at rollout.Location) {
	w, s := spec.Workload, scopeOf(spec, at)
	r.sharedName("workload.namespace", w.Namespace, s)
	texts := append([]rollout.Object{w.At[at.Name].Values}, w.Manifests...)
	if w.Helm != nil {
		r.helm(*w.Helm, s)
		texts = append(texts, w.Helm.Values)
	}
	if at.Region == "" && slices.ContainsFunc(texts, func(text rollout.Object) bool { return bytes.Contains(text, []byte("${region}")) }) {
		r.Addf("workload", "${region} has no value: give the Location %s a region", at.Name)
	}
}

// someCluster refuses a chart or manifests that would go nowhere. In a location with no cluster, something else starts the version.
func (r *report) someCluster(spec rollout.Rollout, locations map[string]rollout.Location) {
	if plan.IsClusterWorkload(spec.Workload) && !slices.ContainsFunc(spec.Locations, func(name string) bool {
		at, known := locations[name]
		return !known || at.Kubernetes != nil
	}) {
		r.Addf("workload", "none of the locations has a cluster to install it in: add kubernetes to their Locations, or remove workload")
	}
}

func (r *report) chartSources(sources []rollout.ChartSource) {
	if !r.Count("workloads.charts", len(sources), maxChartSources, "sources") {
		return
	}
	for i, source := range sources {
		field := problem.Item("workloads.charts", i)
		r.Add(field+".url", checkChartURL(source.URL))
		r.Add(field+".username", problem.CheckLine(source.Username, problem.MaxText))
		r.Secret(field, "password", source.PasswordEnv, source.PasswordFile)
		if source.PlainHTTP && !strings.HasPrefix(source.URL, "oci://") {
			r.Addf(field+".plainHTTP", "goes only with oci://: write a repository's URL with http://")
		}
		r.TLS(field+".tls", source.TLS)
	}
}
