package integration

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
)

const (
	// onePodTeam takes an app. All apps' selectors have a label in common, as a chart's releases do.
	onePodTeam = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {chart: web, app: %[1]s}}
  template:
    metadata: {labels: {chart: web, app: %[1]s}}
    spec: {nodeName: ` + cluster.NodeName + `, containers: [{name: main, image: "shop:v1", ports: [{name: http, containerPort: 8080}]}]}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {chart: web, app: %[1]s}, ports: [{name: http, port: 80, targetPort: http}]}}
---
`
	narrowedFor = "tidegate.io/narrowed-for"
	// rested is longer than Tidegate leaves between two checks of one app.
	rested = 500 * time.Millisecond
)

// BenchmarkFollow measures changes of one-pod Deployments that each take five steps on a canary Ingress, beside a bare client.
// The first release cannot follow a Deployment, so its CPU is that of rollouts with manifests.
func BenchmarkFollow(b *testing.B) {
	b.Run("rollouts=1", func(b *testing.B) {
		medians(b, func(b *testing.B, f figures) {
			measureOneFollowed(b, f, "")
			measureOneFollowed(b, f, "bare-")
			f.ratio("weight/bare", "weight-ms", "bare-weight-ms")
			f.ratio("repair/round-trip", "repair-ms", "round-trip-ms")
		})
	})
	b.Run("rollouts=100", func(b *testing.B) {
		medians(b, func(b *testing.B, f figures) {
			measureFollowed(b, f, "", "", 100)
			measureFollowed(b, f, "bare-", "bare-", 100)
			measureManifests(b, f, "first-", "first-", 100)
			f.ratio("requests/bare", "requests/rollout", "bare-requests/rollout")
			f.ratio("rate/bare", "changes/s", "bare-changes/s")
			f.ratio("cpu/first", "cpu-ms/change", "first-cpu-ms/change")
		})
	})
	b.Run("rollouts=100,1000", func(b *testing.B) {
		medians(b, func(b *testing.B, f figures) {
			measureFollowed(b, f, "", "small-", 100)
			measureFollowed(b, f, "", "large-", 1000)
			f.ratio("cpu-ratio", "large-cpu-ms/change", "small-cpu-ms/change")
		})
	})
}

func measureFollowed(b *testing.B, f figures, who, name string, n int) {
	apps := numbered("app", n)
	r := newFollowRig(b, who, apps)
	defer r.close()
	r.measure(f, name, apps, func(app string) { r.rollOut(app, 2) })
}

// measureOneFollowed times first weights, from the change of the Deployment, and then Tidegate's repairs of a weight that is set by hand.
func measureOneFollowed(b *testing.B, f figures, who string) {
	const app, versions, edits = "shop", 10, 21
	r := newFollowRig(b, who, []string{app})
	defer r.close()
	var weights, repairs, roundTrips []float64
	for version := 2; version <= versions; version++ {
		time.Sleep(rested)
		began := time.Now()
		r.rollOut(app, version)
		weights = append(weights, millis(r.await("weight 20", app, strconv.Itoa(version-1)).Sub(began)))
	}
	if f.add(who+"weight-ms", quantile(weights, 0.5)); r.rig == nil {
		return
	}
	r.submit(r.app(app, `{"steps": [{"traffic": 20, "approval": true}]}`))
	r.commit(app, versions+1)
	r.await("weight 20", app, strconv.Itoa(versions))
	for edit := 1; edit <= edits; edit++ {
		time.Sleep(rested)
		began := time.Now()
		r.edit("networking.k8s.io/v1", "Ingress", app+"-canary", types.MergePatchType, `{"metadata": {"annotations": {%q: "55"}}}`, canaryWeight)
		roundTrips = append(roundTrips, millis(time.Since(began)))
		// One watch shows both, so this is how long a router would have had the wrong weight.
		repairs = append(repairs, millis(r.await("weight 20", app, strconv.Itoa(versions+edit)).Sub(r.await("weight 55", app, strconv.Itoa(edit)))))
	}
	f.add("repair-ms", quantile(repairs, 0.5))
	f.add("round-trip-ms", quantile(roundTrips, 0.5))
}

// followRig has apps whose Deployments are at v1, and paused.
type followRig struct {
	*clusterRig
	// serving holds, by app, the name of the ReplicaSet that is the Deployment's.
	serving sync.Map
}

func newFollowRig(b *testing.B, who string, apps []string) *followRig {
	r := &followRig{clusterRig: newClusterRig(b, "..", "ingress-nginx", "deployment")}
	r.tellOfChanges("networking.k8s.io/v1", "Ingress", func(o *unstructured.Unstructured) string { return "weight " + o.GetAnnotations()[canaryWeight] })
	r.tellOfChanges("v1", "Service", func(o *unstructured.Unstructured) string {
		return fmt.Sprint("narrowed ", o.GetAnnotations()[narrowedFor] != "")
	})
	r.tellOfChanges("apps/v1", "Deployment", func(o *unstructured.Unstructured) string { return "phase " + o.GetAnnotations()["tidegate.io/phase"] })
	r.watch("apps/v1", "ReplicaSet", func(set *unstructured.Unstructured) {
		if nested(set, "status", "availableReplicas") != nil {
			r.serving.LoadOrStore(set.GetLabels()["app"], set.GetName())
			r.tell("runs", set.GetLabels()["app"])
			r.tell("available", set.GetName())
		} else if nested(set, "spec", "replicas") == int64(0) && nested(set, "status", "replicas") == int64(0) {
			r.tell("stopped", set.GetName())
		}
	})
	r.watch("discovery.k8s.io/v1", "EndpointSlice", func(slice *unstructured.Unstructured) {
		endpoints, _ := slice.Object["endpoints"].([]any)
		for _, endpoint := range endpoints {
			ready, _, _ := unstructured.NestedBool(endpoint.(map[string]any), "conditions", "ready")
			if pod, _, _ := unstructured.NestedString(endpoint.(map[string]any), "targetRef", "name"); ready {
				r.tell("serves", slice.GetLabels()["kubernetes.io/service-name"], pod[:strings.LastIndex(pod, "-")])
			}
		}
	})
	for _, app := range apps {
		r.cluster.Apply(b, r.namespace, fmt.Sprintf(onePodTeam, app)+unservedIngress(app, "", app, app))
	}
	allAtOnce(apps, func(app string) { r.await("runs", app) })
	if who == "bare-" {
		allAtOnce(apps, func(app string) { r.patch("apps/v1", "Deployment", app, `{"spec": {"paused": true}}`) })
		return r
	}
	r.install(newRig(b), "ingressNginx")
	for _, app := range apps {
		r.publish(app, r.app(app, fiveSteps))
	}
	for _, app := range apps {
		r.await("phase Serving", app, "1")
	}
	return r
}

// tellOfChanges tells of each state that an app's object comes into as "STATE APP N", where N counts how often it has.
func (r *followRig) tellOfChanges(apiVersion, kind string, stateOf func(*unstructured.Unstructured) string) {
	last, counts := map[types.UID]string{}, map[string]int{}
	r.watch(apiVersion, kind, func(object *unstructured.Unstructured) {
		if state := stateOf(object) + " " + strings.TrimSuffix(object.GetName(), "-canary"); state != last[object.GetUID()] {
			last[object.GetUID()], counts[state] = state, counts[state]+1
			r.tell(state, strconv.Itoa(counts[state]))
		}
	})
}

func (r *followRig) app(app, strategy string) string {
	return fmt.Sprintf(`{"kind": "App", "app": %q, "locations": ["eu-1"], "routes": [{"name": %[1]q}], "workload": {"namespace": %q, "deployment": {"name": %[1]q}}, "strategy": %[3]s}`,
		app, r.namespace, strategy)
}

// edit is a patch by the team, which is not among the requests that count.
func (r *followRig) edit(apiVersion, kind, name string, as types.PatchType, format string, args ...any) *unstructured.Unstructured {
	return testenv.Must(r.cluster.Objects(r.namespace, apiVersion, kind).Patch(r.running, name, as, fmt.Appendf(nil, format, args...), metav1.PatchOptions{}))
}

func (r *followRig) commit(app string, version int) *unstructured.Unstructured {
	return r.edit("apps/v1", "Deployment", app, types.JSONPatchType, `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "shop:v%d"}]`, version)
}

// rollOut changes an app's image, and returns once the new pod is the Deployment's and the Service is as the team wrote it.
func (r *followRig) rollOut(app string, version int) {
	if deployment := r.commit(app, version); r.rig == nil {
		r.followBare(deployment, "v"+strconv.Itoa(version))
	} else {
		r.await("completed", app, "v"+strconv.Itoa(version))
	}
	r.await("narrowed false", app, strconv.Itoa(version))
}

// followBare makes only the writes that such a rollout needs, and reads nothing. Seven of them keep the Deployment's annotations true:
// at the start, at each weight, and at the end.
func (r *followRig) followBare(deployment *unstructured.Unstructured, hash string) {
	app := deployment.GetName()
	stored, _ := r.serving.Swap(app, app+"-"+hash)
	old, fresh, canary := stored.(string), app+"-"+hash, app+"-canary"
	create := func(format string, args ...any) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		r.check(object.UnmarshalJSON(fmt.Appendf(nil, format, args...)))
		return testenv.Must(r.objects(object.GetAPIVersion(), object.GetKind()).Create(r.running, object, metav1.CreateOptions{FieldManager: "bare"}))
	}
	ownedBy := func(owner *unstructured.Unstructured) string {
		return fmt.Sprintf(`"ownerReferences": [{"apiVersion": "apps/v1", "kind": %q, "name": %q, "uid": %q, "controller": true}]`, owner.GetKind(), owner.GetName(), owner.GetUID())
	}
	say := func(message string) {
		r.patch("apps/v1", "Deployment", app, `{"metadata": {"annotations": {"tidegate.io/message": %q}}}`, hash+" is "+message)
	}
	point := func(set string) {
		r.patch("v1", "Service", app, `{"metadata": {"annotations": {%q: %q}}, "spec": {"selector": {"pod-template-hash": %q}}}`, narrowedFor, app, strings.TrimPrefix(set, app+"-"))
	}
	weigh := func(weight int) {
		r.patch("networking.k8s.io/v1", "Ingress", canary, `{"metadata": {"annotations": {%q: "%d"}}}`, canaryWeight, weight)
	}
	labels := fmt.Sprintf(`{"chart": "web", "app": %q, "pod-template-hash": %q}`, app, hash)
	template := fmt.Sprintf(`{"metadata": {"labels": %s}, "spec": %s}`, labels, testenv.Must(json.Marshal(nested(deployment, "spec", "template", "spec"))))

	point(old)
	say("starting")
	revision := create(`{"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": %q, %s}, "data": %s, "revision": 1}`, fresh, ownedBy(deployment), template)
	create(`{"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": %q, "labels": %s, %s}, "spec": {"selector": {"matchLabels": %[2]s}, "template": %[4]s}}`,
		fresh, labels, ownedBy(revision), template)
	create(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": %q, %s}, "spec": {"selector": %s, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]}}`,
		fresh, ownedBy(revision), labels)
	r.await("available", fresh)
	r.await("serves", fresh, fresh)
	create("%s", unservedIngress(canary, fmt.Sprintf(`%q: "true", %q: "20"`, strings.TrimSuffix(canaryWeight, "-weight"), canaryWeight), app, fresh))
	say("at 20")
	for weight := 40; weight <= 100; weight += 20 {
		weigh(weight)
		say(fmt.Sprint("at ", weight))
	}

	point(fresh)
	r.await("serves", app, fresh)
	weigh(0)
	r.check(r.objects("networking.k8s.io/v1", "Ingress").Delete(r.running, canary, metav1.DeleteOptions{}))
	r.patch("apps/v1", "ReplicaSet", old, `{"metadata": {%s}}`, ownedBy(revision))
	r.patch("apps/v1", "ReplicaSet", fresh, `{"metadata": {%s}}`, ownedBy(deployment))
	r.patch("apps/v1", "ReplicaSet", old, `{"spec": {"replicas": 0}}`)
	r.check(r.objects("v1", "Service").Delete(r.running, fresh, metav1.DeleteOptions{}))
	say("serving")
	r.await("stopped", old)
	r.patch("apps/v1", "ReplicaSet", old, `{"metadata": {%s}}`, ownedBy(deployment))
	// A write that changes the selector claims it, so it takes another to give that up.
	r.patch("v1", "Service", app, `{"spec": {"selector": {"pod-template-hash": null}}}`)
	r.patch("v1", "Service", app, `{"metadata": {"annotations": {%q: null}, "managedFields": [{}]}}`, narrowedFor)
}
