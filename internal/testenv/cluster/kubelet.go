package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/tidegate/tidegate/internal/echo"
	"github.com/tidegate/tidegate/internal/testenv"
)

const (
	// NodeName is that of the only node.
	NodeName = "node"
	// Unpullable marks an image that cannot be pulled, wherever it stands in the name.
	Unpullable = "unpullable"
	// lastOrders is how long a deleted pod goes on serving, as one with a preStop hook does.
	lastOrders = 3 * time.Second
	// afterHours keeps it serving once it is gone, since on a busy machine Traefik hears of that late.
	afterHours = 30 * time.Second
)

var podAddresses atomic.Uint32

func nextPodAddress() netip.Addr {
	n := podAddresses.Add(1)
	return netip.AddrFrom4([4]byte{10, 222, byte(1 + n/250%250), byte(1 + n%250)})
}

// kubelet runs each pod as a testenv.Backend on each port of its first container. The image's tag is its version.
// A container whose args begin with echo is `tidegate echo` instead. A pod that is never to be restarted succeeds at once.
type kubelet struct {
	client dynamic.NamespaceableResourceInterface

	mu   sync.Mutex
	pods map[types.UID]*pod
	// gates holds, by namespace, what a new pod waits for.
	gates map[string]chan struct{}
}

type pod struct {
	namespace string
	backend   *testenv.Backend
	ready     bool
	deleted   chan struct{}
}

func startKubelet(client dynamic.Interface) *kubelet {
	k := &kubelet{client: client.Resource(corev1.SchemeGroupVersion.WithResource("pods")), pods: map[types.UID]*pod{}, gates: map[string]chan struct{}{}}
	inform(context.Background(), k.client, cache.ResourceEventHandlerFuncs{AddFunc: k.notice, UpdateFunc: func(_, object any) { k.notice(object) }})
	return k
}

// inform keeps a copy of some objects, and tells a handler of their changes, until the context ends.
func inform(ctx context.Context, objects dynamic.ResourceInterface, handler cache.ResourceEventHandlerFuncs) cache.Store {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return objects.List(ctx, o) },
			WatchFuncWithContext: objects.Watch,
		},
		Handler: handler,
	})
	go informer.RunWithContext(ctx)
	return store
}

func (k *kubelet) notice(object any) {
	var spec corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &spec) != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	p := k.pods[spec.UID]
	if p == nil {
		p = &pod{namespace: spec.Namespace, deleted: make(chan struct{})}
		k.pods[spec.UID] = p
		go k.run(p, spec, k.gates[spec.Namespace], p.deleted)
	}
	if spec.DeletionTimestamp != nil && p.deleted != nil {
		close(p.deleted)
		p.deleted, p.ready = nil, false
	}
}

// run takes a pod through its life. An error means that the pod is gone, or shows as a pod that is never ready.
func (k *kubelet) run(p *pod, spec corev1.Pod, gate, deleted <-chan struct{}) {
	ctx, pods := context.Background(), k.client.Namespace(spec.Namespace)
	_, _ = pods.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Binding", "metadata": map[string]any{"name": spec.Name}, "target": map[string]any{"kind": "Node", "name": NodeName},
	}}, metav1.CreateOptions{}, "binding")
	defer func() { _ = pods.Delete(ctx, spec.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}) }()
	if gate != nil {
		select {
		case <-gate:
		case <-deleted:
			return
		}
	}
	status, backends := start(spec.Spec)
	if len(backends) > 0 {
		k.mu.Lock()
		p.backend, p.ready = backends[0], p.deleted != nil
		k.mu.Unlock()
	}
	_, _ = pods.Patch(ctx, spec.Name, types.MergePatchType, testenv.Must(json.Marshal(map[string]corev1.PodStatus{"status": status})), metav1.PatchOptions{}, "status")
	<-deleted
	if len(backends) > 0 {
		time.Sleep(lastOrders)
	}
	for _, backend := range backends {
		time.AfterFunc(afterHours, backend.Stop)
	}
}

func start(spec corev1.PodSpec) (_ corev1.PodStatus, backends []*testenv.Backend) {
	container := spec.Containers[0]
	state := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	if strings.Contains(container.Image, Unpullable) {
		state.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: fmt.Sprintf("Back-off pulling image %q", container.Image)}
		return corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{state}}, nil
	}
	if spec.RestartPolicy == corev1.RestartPolicyNever {
		state.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}
		return corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{state}}, nil
	}
	ip, ports := nextPodAddress(), container.Ports
	if len(ports) == 0 {
		ports = []corev1.ContainerPort{{ContainerPort: 8080}}
	}
	if len(container.Args) > 0 && container.Args[0] == "echo" {
		serveEcho(ip, container.Ports)
	} else {
		version := container.Image[strings.LastIndex(container.Image, ":")+1:]
		for _, port := range ports {
			backends = append(backends, testenv.Must(testenv.ListenAt(version, netip.AddrPortFrom(ip, uint16(port.ContainerPort)).String())))
		}
	}
	state.Ready, state.State.Running = true, &corev1.ContainerStateRunning{StartedAt: metav1.Now()}
	return corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: ip.String(), PodIPs: []corev1.PodIP{{IP: ip.String()}}, ContainerStatuses: []corev1.ContainerStatus{state},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}},
	}, backends
}

// serveEcho serves until the tests end, at an address that no other pod gets.
func serveEcho(ip netip.Addr, ports []corev1.ContainerPort) {
	for _, port := range ports {
		listener := testenv.Must(net.Listen("tcp", netip.AddrPortFrom(ip, uint16(port.ContainerPort)).String()))
		server := &http.Server{Handler: http.HandlerFunc(echo.Answer), ReadHeaderTimeout: testenv.Patience}
		go func() { _ = server.Serve(listener) }()
	}
}

// Pods returns the servers on the first port of a version's ready pods in a namespace.
func (c *Cluster) Pods(namespace, version string) []*testenv.Backend {
	c.kubelet.mu.Lock()
	defer c.kubelet.mu.Unlock()
	var backends []*testenv.Backend
	for _, p := range c.kubelet.pods {
		if p.ready && p.namespace == namespace && p.backend.Version == version {
			backends = append(backends, p.backend)
		}
	}
	slices.SortFunc(backends, func(a, b *testenv.Backend) int { return strings.Compare(a.Address, b.Address) })
	return backends
}

// HoldPods keeps new pods in a namespace from starting, until the function that it returns is called.
func (c *Cluster) HoldPods(namespace string) (release func()) {
	c.kubelet.mu.Lock()
	defer c.kubelet.mu.Unlock()
	gate := make(chan struct{})
	c.kubelet.gates[namespace] = gate
	return sync.OnceFunc(func() { close(gate) })
}
