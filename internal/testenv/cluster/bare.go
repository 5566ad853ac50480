package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/tidegate/tidegate/internal/testenv"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`

// Bare starts a cluster for one run of a benchmark, which must stop it before it starts another. It has no data plane,
// and its pods are ready at once and serve nothing. They must name their node. It notes the requests of ServiceAccounts.
func Bare(t testing.TB) (_ *Cluster, stop func()) {
	t.Helper()
	if errUnavailable != nil {
		testenv.Unavailable(t, errUnavailable.Error())
	}
	const base = 2900
	dir := t.TempDir()
	c, policy := &Cluster{dir: filepath.Join(dir, "cluster"), Address: loopback(base)}, filepath.Join(dir, "policy.yaml")
	running, cancel := context.WithCancel(t.Context())
	stop = func() {
		cancel()
		for _, program := range c.programs {
			_, _ = program.Process.Kill(), program.Wait() // It may have been stopped before.
		}
	}
	t.Cleanup(stop)
	testenv.Check(t, os.WriteFile(policy, []byte(auditPolicy), 0o600))
	c.startAPIServer(t, loopback(base+2), loopback(base+3), base, "--audit-policy-file="+policy, "--audit-log-path=audit.log", "--audit-log-maxsize=10000")
	c.defineGatewayAPI(t)
	c.startControllers(t)
	notice := func(pod any) { go c.passForRunning(running, pod.(*unstructured.Unstructured)) }
	inform(running, c.Objects("", "v1", "Pod"), cache.ResourceEventHandlerFuncs{AddFunc: notice, UpdateFunc: func(_, pod any) { notice(pod) }})
	c.up = true
	return c, stop
}

// passForRunning makes a new pod ready, and ends a deleted one. An error means that it is gone, or shows as a pod that is never ready.
func (c *Cluster) passForRunning(ctx context.Context, pod *unstructured.Unstructured) {
	pods := c.Objects(pod.GetNamespace(), "v1", "Pod")
	switch phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase"); {
	case pod.GetDeletionTimestamp() != nil && *pod.GetDeletionGracePeriodSeconds() > 0:
		_ = pods.Delete(ctx, pod.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	case phase == "Pending":
		_, _ = pods.Patch(ctx, pod.GetName(), types.MergePatchType, fmt.Appendf(nil,
			`{"status": {"phase": "Running", "podIP": %q, "podIPs": [{"ip": %[1]q}], "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": %s}]}}`,
			nextPodAddress(), testenv.Must(json.Marshal(metav1.Now()))), metav1.PatchOptions{}, "status")
	}
}

// Watch calls a function with each object of a kind as it is made or changed, until the context ends.
func (c *Cluster) Watch(ctx context.Context, namespace, apiVersion, kind string, seen func(*unstructured.Unstructured)) {
	notice := func(object any) { seen(object.(*unstructured.Unstructured)) }
	inform(ctx, c.Objects(namespace, apiVersion, kind), cache.ResourceEventHandlerFuncs{AddFunc: notice, UpdateFunc: func(_, object any) { notice(object) }})
}

// Request is one that a ServiceAccount made of a Bare cluster. One about no resource has its path in that place.
type Request struct {
	Verb, Resource, Name string
	DryRun               bool
}

// Requests returns all that have come so far, in order.
func (c *Cluster) Requests() (all []Request) {
	for line := range bytes.Lines(testenv.Must(os.ReadFile(filepath.Join(c.dir, "audit.log")))) {
		var entry struct {
			Verb, RequestURI string
			ObjectRef        struct{ Resource, Name string }
		}
		if json.Unmarshal(line, &entry) != nil {
			break // It is being written.
		}
		path, query, _ := strings.Cut(entry.RequestURI, "?")
		if entry.ObjectRef.Resource != "" {
			path = entry.ObjectRef.Resource
		}
		all = append(all, Request{entry.Verb, path, entry.ObjectRef.Name, strings.Contains(query, "dryRun=")})
	}
	return all
}
