package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidegate/tidegate/internal/testenv/cluster"
)

// These take an app and a version.
const (
	onePod = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "%[1]s-%[2]s"}, "spec": {"replicas": 1,
		"selector": {"matchLabels": {"app": "%[1]s", "version": "%[2]s"}}, "template": {"metadata": {"labels": {"app": "%[1]s", "version": "%[2]s"}},
		"spec": {"nodeName": "` + cluster.NodeName + `", "containers": [{"name": "main", "image": "shop:%[2]s", "ports": [{"name": "http", "containerPort": 8080}]}]}}}}`
	versionService = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "%[1]s-%[2]s"}, ` + serviceSpec
	stableService  = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "%[1]s"}, ` + serviceSpec
	serviceSpec    = `"spec": {"selector": {"app": "%[1]s", "version": "%[2]s"}, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]}}`
)

// unservedIngress has a class that no controller serves, so that the machine is left to the control plane and its client.
func unservedIngress(name, annotations, app, service string) string {
	return fmt.Sprintf(`{"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": %q, "annotations": {%s}}, "spec": {"ingressClassName": "unserved",
		"rules": [{"host": "%s.localhost", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": {"service": {"name": %q, "port": {"number": 80}}}}]}}]}}`, name, annotations, app, service)
}

// BenchmarkManifests measures rollouts that each install a one-pod workload and take five steps on a canary Ingress,
// beside a bare client and the first release. Each has a cluster of its own.
func BenchmarkManifests(b *testing.B) {
	b.Run("rollouts=100", func(b *testing.B) {
		medians(b, func(b *testing.B, f figures) {
			for _, who := range []string{"", "bare-", "first-"} {
				measureManifests(b, f, who, who, 100)
			}
			f.ratio("requests/bare", "requests/rollout", "bare-requests/rollout")
			f.ratio("rate/bare", "changes/s", "bare-changes/s")
			f.ratio("cpu/first", "cpu-ms/change", "first-cpu-ms/change")
			f.ratio("weight/bare", "weight-ms", "bare-weight-ms")
		})
	})
	b.Run("rollouts=100,1000", func(b *testing.B) {
		medians(b, func(b *testing.B, f figures) {
			measureManifests(b, f, "", "small-", 100)
			measureManifests(b, f, "", "large-", 1000)
			f.ratio("cpu-ratio", "large-cpu-ms/change", "small-cpu-ms/change")
		})
	})
}

// measureManifests brings v1 of some apps up, and measures their rollouts of v2. Then it times the first weights of rollouts that run alone.
func measureManifests(b *testing.B, f figures, who, name string, n int) {
	source := ".."
	if who == "first-" {
		source = firstSource()
	}
	r, apps := newClusterRig(b, source, "ingress-nginx", "workloads"), numbered("app", n)
	defer r.close()
	allAtOnce(apps, func(app string) {
		r.apply(fmt.Sprintf(stableService, app, "v1"))
		r.apply(unservedIngress(app, "", app, app))
	})
	r.tellOfPods()
	r.watch("v1", "ConfigMap", func(inventory *unstructured.Unstructured) {
		if text, _, _ := unstructured.NestedString(inventory.Object, "data", "inventory.json"); strings.Contains(text, `"steady":true`) {
			r.tell("steady", inventory.GetName())
		}
	})
	r.watch("networking.k8s.io/v1", "Ingress", func(ingress *unstructured.Unstructured) {
		if ingress.GetAnnotations()[canaryWeight] == "20" {
			rules, _, _ := unstructured.NestedSlice(ingress.Object, "spec", "rules")
			paths, _, _ := unstructured.NestedSlice(rules[0].(map[string]any), "http", "paths")
			service, _, _ := unstructured.NestedString(paths[0].(map[string]any), "backend", "service", "name")
			r.tell("weighted", service)
		}
	})
	rollOut := r.rollOutManifests
	switch who {
	case "bare-":
		rollOut = r.rollOutBare
	case "first-":
		r.install(newFirstRig(b), "ingressNginx")
	default:
		r.install(newRig(b), "ingressNginx")
	}
	allAtOnce(apps, func(app string) { rollOut(app, "", "v1") })
	r.measure(f, name, apps, func(app string) { rollOut(app, "v1", "v2") })

	var times []float64
	for _, app := range apps[:15] {
		time.Sleep(rested) // Or the last rollout's tail would share the machine with this one.
		began := time.Now()
		rollOut(app, "v2", "v3")
		times = append(times, millis(r.await("weighted", app+"-v3").Sub(began)))
	}
	f.add(name+"weight-ms", quantile(times, 0.5))
}

func (r *clusterRig) rollOutManifests(app, _, version string) {
	r.publish(app, fmt.Sprintf(`{"kind": "Rollout", "app": %q, "version": %q, "locations": ["eu-1"], "routes": [{"namespace": %q, "service": "%[1]s-${slug}:80"}],
		"strategy": %[4]s, "workload": {"namespace": %[3]q, "manifests": [%[5]s, %[6]s]}}`,
		app, version, r.namespace, fiveSteps, fmt.Sprintf(onePod, app, "${slug}"), fmt.Sprintf(versionService, app, "${slug}")))
	r.await("completed", app, version)
	r.await("steady", "tidegate-"+app+"-"+version)
}

// rollOutBare makes only the writes that such a rollout needs, and reads nothing. A record of the version's objects comes before them, so that
// they can be found after a crash, and so does a dry run of each. The old version is kept for a rollback, as by default.
func (r *clusterRig) rollOutBare(app, old, version string) {
	release := app + "-" + version
	record := func(release, state string) {
		r.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {"state": %q}}`, release, state))
	}
	objects := []string{fmt.Sprintf(versionService, app, version), fmt.Sprintf(onePod, app, version)}
	for _, object := range objects {
		r.apply(object, metav1.DryRunAll)
	}
	record(release, "installing")
	for _, object := range objects {
		r.apply(object)
	}
	record(release, "installed")
	if r.await("serves", release, release); old == "" {
		return
	}
	canary := app + "-canary"
	weigh := func(weight int) {
		r.patch("networking.k8s.io/v1", "Ingress", canary, `{"metadata": {"annotations": {%q: "%d"}}}`, canaryWeight, weight)
	}
	r.apply(unservedIngress(canary, fmt.Sprintf(`%q: "true", %q: "20"`, strings.TrimSuffix(canaryWeight, "-weight"), canaryWeight), app, release))
	for weight := 40; weight <= 100; weight += 20 {
		weigh(weight)
	}
	// The stable Service takes over, and the canary is at 0 before it goes.
	r.patch("v1", "Service", app, `{"spec": {"selector": {"version": %q}}}`, version)
	r.await("serves", app, release)
	weigh(0)
	r.check(r.objects("networking.k8s.io/v1", "Ingress").Delete(r.running, canary, metav1.DeleteOptions{}))
	record(release, "serving")
	record(app+"-"+old, "kept")
}
