package integration

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
	"github.com/tidegate/tidegate/internal/testenv/provider"
	"github.com/tidegate/tidegate/rollout"
)

// renderOwnChart renders the release tg, and returns its objects by kind and name.
func renderOwnChart(t *testing.T, namespace, values string) (map[string]*unstructured.Unstructured, error) {
	chart := testenv.Must(loader.Load("../deploy/helm/tidegate"))
	release := common.ReleaseOptions{Name: "tg", Namespace: namespace, IsInstall: true}
	top, err := util.ToRenderValues(chart, testenv.Must(loader.LoadValues(strings.NewReader(values))), release, common.DefaultCapabilities)
	if err != nil {
		return nil, err
	}
	files, err := engine.Engine{}.RenderWithContext(t.Context(), chart, top)
	delete(files, "tidegate/templates/NOTES.txt")
	return objectsByName(t, strings.Join(slices.Collect(maps.Values(files)), "\n---\n")), err
}

func objectsByName(t *testing.T, documents string) map[string]*unstructured.Unstructured {
	objects := map[string]*unstructured.Unstructured{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if testenv.Check(t, err); object.Object != nil {
			objects[object.GetKind()+"/"+object.GetName()] = &object
		}
	}
}

func TestOwnChartIsAcceptedAndItsContainersStart(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t, 0)
	home, shop := c.Namespace(t), c.Namespace(t)
	c.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+home+", labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	ci := provider.Start(t, "")
	objects, err := renderOwnChart(t, home, fmt.Sprintf(`
image: tidegate:test
api:
  tlsSecret: tls
  oidc: {providers: [{name: ci, issuer: %q, audience: tidegate, rules: [{match: {repository_id: 12345678}, role: viewer}]}]}
scheduler: {args: [--drift-interval=10s], env: [{name: TIDEGATE_LOG_LEVEL, value: debug}]}
worker:
  replicas: null
  pool: edge
  concurrency: 8
  notifySecret: notify
  env: [{name: SLACK_URL, valueFrom: {secretKeyRef: {name: notify, key: slack}}}]
namespaces:
  %s:
    grants: [gateway-api, ingress-nginx, service, workloads, deployment, watch]
    extraRules: [{apiGroups: [batch], resources: [jobs], verbs: [get]}]`, ci.Issuer, shop))
	testenv.Check(t, err)
	accept := func(object *unstructured.Unstructured) {
		_, err := c.Objects(object.GetNamespace(), object.GetAPIVersion(), object.GetKind()).
			Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
		if err != nil {
			t.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
	for _, object := range objects {
		accept(object)
	}
	for _, kind := range []string{"Role", "RoleBinding"} {
		c.Apply(t, shop, string(testenv.Must(objects[kind+"/"+home+":tg-worker"].MarshalJSON())))
	}
	testenv.Eventually(t, func() error {
		return expect(mayPatchServices(t, c, home+":tg-worker", shop), "workers have no rights in their namespace")
	})
	if mayPatchServices(t, c, home+":tg-worker", home) || mayPatchServices(t, c, home+":tg-api", shop) {
		t.Error("rights reach past the workers, or past their namespace")
	}

	redis, certificate := testenv.Redis(t), testenv.NewCertificate(t)
	node := chartNode{cli: cli{t: t}, secrets: map[string]map[string]string{
		"tidegate": {"redis": redis.URL, "nats": testenv.NATS(t).URL},
		"tls":      {"tls.crt": string(testenv.Must(os.ReadFile(certificate.Cert))), "tls.key": string(testenv.Must(os.ReadFile(certificate.Key)))},
		"notify":   {"notify.yaml": "destinations: [{name: ops, slack: {urlEnv: SLACK_URL}}]", "slack": "http://" + testenv.FreeAddress(t)},
	}}
	node.configMap, _, _ = unstructured.NestedStringMap(objects["ConfigMap/tg-api"].Object, "data")
	token := ci.Sign(map[string]any{"aud": "tidegate", "sub": "job", "repository_id": "12345678"})
	urls, readiness := map[string]string{}, map[string]string{}
	for _, role := range []string{"scheduler", "worker", "api"} {
		spec, _, err := unstructured.NestedMap(objects["Deployment/tg-"+role].Object, "spec", "template", "spec")
		testenv.Check(t, err)
		// The restricted standard is enforced on pods only.
		accept(&unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": role, "namespace": home}, "spec": spec,
		}})
		var pod corev1.PodSpec
		testenv.Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod))
		urls[role], readiness[role] = node.runPod(pod), pod.Containers[0].ReadinessProbe.HTTPGet.Path
	}
	operator := cli{t: t, env: []string{"TIDEGATE_SERVER=" + urls["api"], "TIDEGATE_TOKEN=" + token, "SSL_CERT_FILE=" + certificate.Cert}}
	testenv.Eventually(t, func() error {
		live := ask[[]rollout.Process](operator, "workers")
		return expect(len(live) == 2 && slices.ContainsFunc(live, func(p rollout.Process) bool { return p.Leader }) &&
			slices.ContainsFunc(live, func(p rollout.Process) bool { return p.Pool == "edge" && p.Slots == 8 }), "the processes are %+v", live)
	})

	// Without Redis a worker is not ready, and the API stays in its Service to say why.
	redis.Kill()
	operator.run("doctor").exits(1, "Start Redis")
	for role, want := range map[string]int{"worker": http.StatusServiceUnavailable, "api": http.StatusOK} {
		if status, body := getPage(t, urls["worker"]+readiness[role]); status != want {
			t.Errorf("the path that the %s is probed at answers %d: %s", role, status, body)
		}
	}
}

func mayPatchServices(t *testing.T, c *cluster.Cluster, account, namespace string) bool {
	review, err := c.Objects("", "authorization.k8s.io/v1", "SubjectAccessReview").Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
		"spec": map[string]any{
			"user":               "system:serviceaccount:" + account,
			"resourceAttributes": map[string]any{"namespace": namespace, "verb": "patch", "resource": "services"},
		},
	}}, metav1.CreateOptions{})
	testenv.Check(t, err)
	allowed, _, err := unstructured.NestedBool(review.Object, "status", "allowed")
	testenv.Check(t, err)
	return allowed
}

// chartNode does a kubelet's part for the chart's pods, with the binary in place of the image.
type chartNode struct {
	cli
	secrets   map[string]map[string]string
	configMap map[string]string
}

// runPod starts a pod's container, waits until its probes pass, and returns its URL.
// It listens on every address, which are all in the cluster's own network namespace.
func (n chartNode) runPod(pod corev1.PodSpec) (url string) {
	container := pod.Containers[0]
	_, port, _ := strings.Cut(testenv.FreeAddress(n.t), ":")
	moved := []string{fmt.Sprint(":", container.Ports[0].ContainerPort), ":" + port}
	for _, mount := range container.VolumeMounts {
		dir := n.t.TempDir()
		moved = append(moved, mount.MountPath, dir)
		var files map[string]string
		if volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]; volume.Secret != nil {
			files = n.secrets[volume.Secret.SecretName]
		} else if volume.ConfigMap != nil && volume.ConfigMap.Name == "tg-api" {
			files = n.configMap
		}
		for key, text := range files {
			testenv.Check(n.t, os.WriteFile(filepath.Join(dir, key), []byte(text), 0o600))
		}
	}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			variable.Value = n.secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		}
		n.env = append(n.env, variable.Name+"="+variable.Value)
	}
	for i, arg := range container.Args {
		container.Args[i] = strings.NewReplacer(moved...).Replace(arg)
	}
	process := n.start(container.Args...)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(n.secrets["tls"]["tls.crt"]))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		url = strings.ToLower(string(probe.HTTPGet.Scheme)) + "://127.0.0.1:" + port
		request := testenv.Must(http.NewRequest(http.MethodGet, url+probe.HTTPGet.Path, nil))
		request.Host = "10.222.0.9:" + port // A kubelet names the pod's address.
		testenv.Eventually(n.t, func() error {
			if process.Exited() {
				n.t.Fatalf("%v exited at its start", container.Args)
			}
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			return expect(response.StatusCode == http.StatusOK, "%s answers %s", request.URL, response.Status)
		})
	}
	return url
}

func TestOwnChartGrantsWhatTheRolesDo(t *testing.T) {
	t.Parallel()
	files := testenv.Must(os.ReadDir("../deploy/rbac"))
	for _, file := range files {
		grant := strings.TrimSuffix(file.Name(), ".yaml")
		objects, err := renderOwnChart(t, "ops", "{image: tidegate, namespaces: {shop: {grants: ["+grant+"]}}}")
		testenv.Check(t, err)
		got, want := objects["Role/ops:tg-worker"], objectsByName(t, repositoryFile("deploy/rbac/"+file.Name()))["Role/tidegate-"+grant]
		if got.GetNamespace() != "shop" || !reflect.DeepEqual(got.Object["rules"], want.Object["rules"]) {
			t.Errorf("for %s the chart has\n%v\nwant in shop\n%v", grant, got, want)
		}
	}
}

func TestOwnChartFollowsItsValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"":                         "scheduler=2 worker=2 api=2",
		"worker: {replicas: null}": "scheduler=2 worker=<nil> api=2",
		"scheduler: {replicas: 0}\napi: {replicas: 0}": "worker=2",
	} {
		objects, err := renderOwnChart(t, "ops", "image: tidegate\n"+values)
		testenv.Check(t, err)
		var counts []string
		for _, role := range []string{"scheduler", "worker", "api"} {
			if deployment := objects["Deployment/tg-"+role]; deployment != nil {
				replicas, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "replicas")
				counts = append(counts, fmt.Sprintf("%s=%v", role, replicas))
			}
		}
		if got := strings.Join(counts, " "); got != want {
			t.Errorf("%q gives %q, want %q", values, got, want)
		}
	}
	objects, err := renderOwnChart(t, "ops", "{image: x, worker: {redis: {secret: narrow, key: url}}}")
	testenv.Check(t, err)
	for role, want := range map[string]int{"scheduler": 0, "worker": 1, "api": 0} {
		if got := strings.Count(fmt.Sprint(objects["Deployment/tg-"+role]), "name:narrow"); got != want {
			t.Errorf("the %s takes %d URLs from the workers' Secret, want %d", role, got, want)
		}
	}
	for values, want := range map[string]string{
		"{}":                                "image is missing",
		"{image: x, worker: {replicsa: 3}}": "replicsa",
		"{image: x, namespaces: {shop: {grants: [gateway]}}}": "gateway-api",
	} {
		_, err := renderOwnChart(t, "ops", values)
		mentions(t, fmt.Sprint(err), want)
	}
}
