package plan

import (
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// IsClusterWorkload reports whether a workload is a chart or manifests.
func IsClusterWorkload(w *rollout.Workload) bool {
	return w != nil && (w.Helm != nil || len(w.Manifests) > 0)
}

// Follows reports whether a workload is a team's own Deployment.
func Follows(w *rollout.Workload) bool { return w != nil && w.Deployment != nil }

// DeploymentName returns the name of that Deployment in a location.
func DeploymentName(r rollout.Rollout, at rollout.Location) string {
	return ScopeOf(r, at).Expand(r.Workload.Deployment.Name)
}

// WorkloadNamespace returns where a rollout's workload goes in a location's cluster, or "" if none goes there.
func WorkloadNamespace(r rollout.Rollout, at rollout.Location) string {
	if !IsClusterWorkload(r.Workload) && !Follows(r.Workload) || at.Kubernetes == nil {
		return ""
	}
	return ScopeOf(r, at).Expand(r.Workload.Namespace)
}

// ReleaseName is the name of a version's Helm release. Two versions may have the same, such as 1.0 and 1-0.
func ReleaseName(app, version string) string { return app + "-" + Slug(version) }

// WorkloadSource returns what a rollout's chart or manifests are in a location.
func WorkloadSource(r rollout.Rollout, at rollout.Location) *model.WorkloadSource {
	source := BareSource(r, at)
	putWorkload(source, r.Workload.Helm, r.Workload.Manifests, ScopeOf(r, at))
	return source
}

// BareSource is WorkloadSource without what all locations share.
func BareSource(r rollout.Rollout, at rollout.Location) *model.WorkloadSource {
	override := r.Workload.At[at.Name]
	return &model.WorkloadSource{Release: ReleaseName(r.App, r.Version), Values: ScopeOf(r, at).ExpandObject(override.Values), Replicas: *orDefault(override.Replicas, 0)}
}

func putWorkload(source *model.WorkloadSource, helm *rollout.HelmWorkload, manifests []rollout.Object, s Scope) {
	if helm != nil {
		source.Helm = &rollout.HelmWorkload{Chart: s.Expand(helm.Chart), Version: s.Expand(helm.Version), Values: s.ExpandObject(helm.Values)}
	}
	for _, manifest := range manifests {
		source.Manifests = append(source.Manifests, s.ExpandObject(manifest))
	}
}

// WorkloadAt returns the full size and the parameters of a rollout's workload in a location, or nothing if it has none.
// In a cluster the size is a guess, until a worker has rendered the workload.
func WorkloadAt(r rollout.Rollout, at rollout.Location) (total int, parameters map[string]string) {
	if WorkloadNamespace(r, at) != "" {
		return *orDefault(r.Workload.At[at.Name].Replicas, 1), nil
	}
	if r.Workload == nil || r.Workload.Webhook == nil {
		return 0, nil
	}
	return *orDefault(r.Workload.At[at.Name].Replicas, r.Workload.Webhook.Replicas), ParametersAt(r, at)
}

// OwnParameters returns those of a workload that a location's webhook runs or deploys, as they are written.
func OwnParameters(w *rollout.Workload) map[string]string {
	switch {
	case w.InPlace != nil:
		return w.InPlace.Parameters
	case w.Webhook != nil:
		return w.Webhook.Parameters
	}
	return nil
}

// ParametersAt returns them as one location's webhook gets them.
func ParametersAt(r rollout.Rollout, at rollout.Location) (parameters map[string]string) {
	own, override := OwnParameters(r.Workload), r.Workload.At[at.Name].Parameters
	if len(own)+len(override) > 0 {
		parameters = map[string]string{}
	}
	for _, layer := range []map[string]string{own, override} {
		for name, value := range layer {
			parameters[name] = ScopeOf(r, at).Expand(value)
		}
	}
	return parameters
}
