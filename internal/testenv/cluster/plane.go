package cluster

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidegate/tidegate/internal/testenv"
)

// Cluster is a control plane with its data plane. The tests of a package share it, each in namespaces of its own.
type Cluster struct {
	// Kubeconfig is an administrator's file, and Client an administrator's client.
	Kubeconfig string
	Client     dynamic.Interface
	// Address is the API server's. Port is where Traefik takes requests, for Ingresses of
	// class nginx and for HTTPRoutes whose parent is the Gateway gateway/main.
	Address string
	Port    int
	// Metrics is where Prometheus can scrape Traefik.
	Metrics string

	dir     string
	kubelet *kubelet
	start   sync.Once
	istio   sync.Once
	// programs are those that have been started.
	programs []*exec.Cmd
	up       bool
}

var clusters [2]Cluster

// Shared returns the first or the second cluster, and starts it if no test has.
func Shared(t testing.TB, index int) *Cluster {
	t.Helper()
	if errUnavailable != nil {
		testenv.Unavailable(t, errUnavailable.Error())
	}
	c := &clusters[index]
	c.start.Do(func() {
		// Nothing else has these ports in the namespace: they are below those that testenv gives out.
		base := 2000 + 100*index
		c.dir, c.Address, c.Port = filepath.Join(Dir(), "cluster"+strconv.Itoa(index)), loopback(base), base+1
		c.Metrics = loopback(base + 4)
		c.startAPIServer(t, loopback(base+2), loopback(base+3), base)
		c.defineGatewayAPI(t)
		c.startControllers(t)
		c.kubelet = startKubelet(c.Client)
		c.startTraefik(t)
		c.up = true
	})
	if !c.up {
		t.Fatal("the cluster did not start; the first test to need it says why")
	}
	return c
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// URL is where clients reach a host, whose name must end in .localhost.
func (c *Cluster) URL(host string) string { return fmt.Sprintf("http://%s:%d", host, c.Port) }

// Log returns what one of the cluster's programs has written.
func (c *Cluster) Log(program string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join(c.dir, program+".log"))))
}

// run starts a program that ends with the namespace.
func (c *Cluster) run(t testing.TB, program string, args ...string) {
	log := testenv.Must(os.Create(filepath.Join(c.dir, program+".log")))
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.dir, []string{"KUBECONFIG=" + c.Kubeconfig}, log, log
	testenv.Check(t, cmd.Start())
	c.programs = append(c.programs, cmd)
	t.Cleanup(func() {
		if output := c.Log(program); !c.up {
			t.Logf("output of %s:\n%s", program, output[max(0, len(output)-3000):])
		}
	})
}

func (c *Cluster) startAPIServer(t testing.TB, etcd, peers string, port int, flags ...string) {
	testenv.Check(t, os.Mkdir(c.dir, 0o700))
	token := rand.Text()
	key := testenv.Must(x509.MarshalECPrivateKey(testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	testenv.Check(t, os.WriteFile(filepath.Join(c.dir, "accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), 0o600))
	testenv.Check(t, os.WriteFile(filepath.Join(c.dir, "tokens.csv"), []byte(token+",admin,1,system:masters\n"), 0o600))
	c.Kubeconfig = c.writeKubeconfig(t, c.dir, token)
	c.run(t, "etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-peer-urls=http://"+peers,
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd)
	testenv.AwaitListener(t, etcd)
	c.run(t, "kube-apiserver", append(flags, "--etcd-servers=http://"+etcd, "--cert-dir=certs", "--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(port),
		"--advertise-address="+nodeIP.String(), "--service-cluster-ip-range=10.223.0.0/16", "--token-auth-file=tokens.csv",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=accounts.key",
		"--service-account-signing-key-file=accounts.key", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount")...)
	testenv.AwaitListener(t, c.Address)
	config := testenv.Must(clientcmd.BuildConfigFromFlags("", c.Kubeconfig))
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c.Client = testenv.Must(dynamic.NewForConfig(config))
	client := testenv.Must(rest.UnversionedRESTClientFor(dynamic.ConfigFor(config)))
	testenv.Eventually(t, func() error { return client.Get().AbsPath("/readyz").Do(context.Background()).Error() })
}

func (c *Cluster) writeKubeconfig(t testing.TB, dir, token string) string {
	path := filepath.Join(dir, "kubeconfig")
	testenv.Check(t, os.WriteFile(path, fmt.Appendf(nil, `
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, c.Address, filepath.Join(c.dir, "certs", "apiserver.crt"), token), 0o600))
	return path
}

func (c *Cluster) defineGatewayAPI(t testing.TB) {
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(os.Getenv(gatewayVariable), "*.yaml"))) {
		c.Apply(t, "", string(testenv.Must(os.ReadFile(file))))
	}
}

func (c *Cluster) startControllers(t testing.TB) {
	c.run(t, "kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=deployment-controller,replicaset-controller,endpointslice-controller,garbage-collector-controller,horizontal-pod-autoscaler-controller,disruption-controller,job-controller,serviceaccount-token-controller",
		"--service-account-private-key-file=accounts.key",
		"--horizontal-pod-autoscaler-sync-period=1s")
	c.Apply(t, "", "{apiVersion: v1, kind: Node, metadata: {name: "+NodeName+"}}")
}

func (c *Cluster) startTraefik(t testing.TB) {
	c.Apply(t, "", fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: gateway}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: traefik}, spec: {controllerName: traefik.io/gateway-controller}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: main, namespace: gateway}
spec:
  gatewayClassName: traefik
  listeners: [{name: web, protocol: HTTP, port: %d, allowedRoutes: {namespaces: {from: All}}}]
`, c.Port))
	c.run(t, "traefik", "--global.checknewversion=false", "--global.sendanonymoususage=false", "--entrypoints.web.address="+loopback(c.Port),
		"--entrypoints.metrics.address="+c.Metrics, "--metrics.prometheus.entrypoint=metrics",
		"--providers.providersthrottleduration=10ms", "--providers.kubernetesgateway", "--providers.kubernetesingressnginx")
	testenv.AwaitListener(t, loopback(c.Port))
}
