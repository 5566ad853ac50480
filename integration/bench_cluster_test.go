package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/build"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
)

const (
	fiveSteps       = `{"steps": [{"traffic": 20}, {"traffic": 40}, {"traffic": 60}, {"traffic": 80}, {"traffic": 100}]}`
	changesARollout = 5
)

// clusterRig is one namespace of a cluster that nothing else uses, with Tidegate or a bare client at work in it.
type clusterRig struct {
	// rig is nil beside a bare client.
	*rig
	b                     *testing.B
	cluster               *cluster.Cluster
	namespace, kubeconfig string
	// client has Tidegate's rights, and its requests count as Tidegate's do.
	client dynamic.Interface
	// running ends at close.
	running context.Context
	close   func()
	// happened holds a channel for each thing that is awaited, or has been told of.
	happened sync.Map
}

// newClusterRig starts a cluster, and grants the Roles of some files in a source tree's deploy/rbac.
func newClusterRig(b *testing.B, source string, roles ...string) *clusterRig {
	c, stop := cluster.Bare(b)
	running, cancel := context.WithCancel(b.Context())
	r := &clusterRig{b: b, cluster: c, namespace: c.Namespace(b), running: running}
	r.close = func() {
		if cancel(); r.rig != nil {
			r.stop()
		}
		stop()
	}
	for _, role := range roles {
		c.Apply(b, r.namespace, string(testenv.Must(os.ReadFile(filepath.Join(source, "deploy", "rbac", role+".yaml")))))
	}
	r.kubeconfig = c.Account(b, r.namespace, "tidegate")
	config := testenv.Must(clientcmd.BuildConfigFromFlags("", r.kubeconfig))
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	r.client = testenv.Must(dynamic.NewForConfig(config))
	return r
}

func firstSource() string { return build.Source(build.FirstRelease) }

// install starts Tidegate, with the cluster as its location eu-1. Each completed rollout is told of as "completed APP VERSION".
func (r *clusterRig) install(installation *rig, router string) {
	r.rig = installation
	r.add(allRoles)
	testenv.Must(r.js.Conn().Subscribe("tidegate.events.*.rollout.completed", func(m *nats.Msg) {
		var event struct{ Data struct{ App, Version string } }
		if json.Unmarshal(m.Data, &event) == nil {
			r.tell("completed", event.Data.App, event.Data.Version)
		}
	}))
	r.submit(fmt.Sprintf("{kind: Location, name: eu-1, router: {%s: {}, settle: 0s}, kubernetes: {kubeconfig: %q, direct: true}}", router, r.kubeconfig))
}

type happening struct {
	once sync.Once
	done chan struct{}
	at   time.Time
}

func (r *clusterRig) happening(words []string) *happening {
	h, _ := r.happened.LoadOrStore(strings.Join(words, " "), &happening{done: make(chan struct{})})
	return h.(*happening)
}

// tell notes that something has happened.
func (r *clusterRig) tell(what ...string) {
	h := r.happening(what)
	h.once.Do(func() { h.at = time.Now(); close(h.done) })
}

// await returns when something first happened. Any goroutine may call it.
func (r *clusterRig) await(what ...string) time.Time {
	h := r.happening(what)
	select {
	case <-h.done:
		return h.at
	case <-time.After(10 * testenv.Patience):
		panic(fmt.Sprint("this has not happened: ", what))
	}
}

// watch is an administrator's, so it is not among the requests that count.
func (r *clusterRig) watch(apiVersion, kind string, seen func(*unstructured.Unstructured)) {
	r.cluster.Watch(r.running, r.namespace, apiVersion, kind, seen)
}

// tellOfPods tells of each pod that is ready behind a Service, as "serves SERVICE POD", with the pod's name up to its hashes.
func (r *clusterRig) tellOfPods() {
	r.watch("discovery.k8s.io/v1", "EndpointSlice", func(slice *unstructured.Unstructured) {
		endpoints, _ := slice.Object["endpoints"].([]any)
		for _, endpoint := range endpoints {
			ready, _, _ := unstructured.NestedBool(endpoint.(map[string]any), "conditions", "ready")
			pod, _, _ := unstructured.NestedString(endpoint.(map[string]any), "targetRef", "name")
			if parts := strings.Split(pod, "-"); ready && len(parts) > 2 {
				r.tell("serves", slice.GetLabels()["kubernetes.io/service-name"], strings.Join(parts[:len(parts)-2], "-"))
			}
		}
	})
}

// objects is the bare client's way to one kind.
func (r *clusterRig) objects(apiVersion, kind string) dynamic.ResourceInterface {
	return (&cluster.Cluster{Client: r.client}).Objects(r.namespace, apiVersion, kind)
}

// apply and patch are the bare client's writes.
func (r *clusterRig) apply(object string, dryRun ...string) {
	whole := &unstructured.Unstructured{}
	r.check(whole.UnmarshalJSON([]byte(object)))
	_, err := r.objects(whole.GetAPIVersion(), whole.GetKind()).Apply(r.running, whole.GetName(), whole, metav1.ApplyOptions{FieldManager: "bare", Force: true, DryRun: dryRun})
	r.check(err)
}

func (r *clusterRig) patch(apiVersion, kind, name, format string, args ...any) {
	_, err := r.objects(apiVersion, kind).Patch(r.running, name, types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	r.check(err)
}

// check is for any goroutine.
func (r *clusterRig) check(err error) {
	if err != nil {
		r.b.Error(err)
	}
}

// allAtOnce runs a function for each app, and waits for all.
func allAtOnce(apps []string, do func(app string)) {
	var all sync.WaitGroup
	for _, app := range apps {
		all.Go(func() { do(app) })
	}
	all.Wait()
}

// measure runs a rollout of five steps for each app at once, adds the figures under a name, and logs the requests.
// The function returns when its rollout has made its last write.
func (r *clusterRig) measure(f figures, name string, apps []string, rollOut func(app string)) {
	var cpu float64
	if r.rig != nil {
		cpu = r.cpuSeconds()
	}
	earlier, began := len(r.cluster.Requests()), time.Now()
	allAtOnce(apps, rollOut)
	rollouts := float64(len(apps))
	f.add(name+"changes/s", changesARollout*rollouts/time.Since(began).Seconds())
	if r.rig != nil {
		f.add(name+"cpu-ms/change", 1000*(r.cpuSeconds()-cpu)/changesARollout/rollouts)
		f.add(name+"MB", r.largestMB())
	}
	byVerb, byKind := map[string]float64{}, map[string]float64{}
	for _, request := range r.cluster.Requests()[earlier:] {
		if request.Resource != "events" {
			byVerb["all"]++
			byVerb[request.Verb]++
		}
		byKind[request.Verb+" "+request.Resource+map[bool]string{true: " (dry run)"}[request.DryRun]]++
	}
	f.add(name+"requests/rollout", byVerb["all"]/rollouts)
	f.add(name+"lists/rollout", byVerb["list"]/rollouts)
	f.add(name+"gets/rollout", byVerb["get"]/rollouts)
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		counts = append(counts, fmt.Sprintf("%s %.2f", kind, byKind[kind]/rollouts))
	}
	r.b.Logf("%srequests a rollout: %s", name, strings.Join(counts, ", "))
}

// ratio adds the latest value of one figure over that of another, if the run has both.
func (f figures) ratio(unit, of, to string) {
	if a, b := f[of], f[to]; len(a) > 0 && len(b) > 0 {
		f.add(unit, a[len(a)-1]/b[len(b)-1])
	}
}
