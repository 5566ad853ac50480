package kube

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Generation is the annotation in which a route's generation is stored. A write that changes it is Tidegate's own.
const Generation = "tidegate.io/generation"

// GenerationOf reads that annotation. One that is missing or malformed counts as 0, so that the next write puts it right.
func GenerationOf(object metav1.Object) int64 {
	generation, err := strconv.ParseInt(object.GetAnnotations()[Generation], 10, 64)
	if err != nil {
		return 0
	}
	return generation
}

type informerKey struct {
	resource         schema.GroupVersionResource
	namespace, label string
}

// informer keeps a copy of one kind of object in one namespace. There is one
// for each namespace so that a Role is enough, with no rights across the cluster.
type informer struct {
	*store
	// connected means that the API server is sending changes, and whole that it is not still sending what there was before.
	connected, whole atomic.Bool
	// resuming holds when the last watch ended, until the next has begun or failed.
	resuming atomic.Pointer[time.Time]
	// refused holds the answer to the last watch, if that was that the cluster lacks the kind, or that the Role does not allow it.
	refused atomic.Pointer[error]
	// steers means that someone has asked for the objects as a Kind that Steers.
	steers atomic.Bool
	// watched holds, by route, the names of the Services whose EndpointSlices steer.
	watched    sync.Map
	authorship *authorship

	stop context.CancelFunc
}

// StartInformer starts the objects' informer, unless it is running.
func (o Objects[T]) StartInformer() { o.informer() }

func (o Objects[T]) informerKey() informerKey {
	return informerKey{o.kind.Resource, o.namespace, o.label}
}

func (o Objects[T]) informer() *informer {
	i, _ := o.cluster.informers.Get(o.informerKey(), func() (*informer, error) { return o.newInformer(), nil })
	if o.kind.Steers {
		i.steers.Store(true)
	}
	return i
}

func (o Objects[T]) newInformer() *informer {
	i := &informer{authorship: newAuthorship(func(object *stored) { o.cluster.concerns.edited(object) })}
	i.store = newStore(keysOf(o.kind.Resource), func(before, after *stored, first bool) {
		if i.steers.Load() && !first && isEdit(before, after) || o.kind.Resource == EndpointSlices.Resource && i.steersBy(before, after) {
			i.authorship.judge(changeBetween(before, after))
		}
	})
	reflector := cache.NewReflector(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			i.connected.Store(false)
			i.whole.Store(false)
			// A listing is of no use without a watch. Each try begins with one that brings the objects as well, or is refused.
			if refused := i.refused.Load(); refused != nil {
				return nil, *refused
			}
			options.LabelSelector = o.label
			text, err := send(ctx, o.request(http.MethodGet).VersionedParams(&options, metav1.ParameterCodec))
			if err != nil {
				return nil, err
			}
			return decode[storedList](text)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			i.connected.Store(false)
			if options.Watch, options.LabelSelector = true, o.label; options.SendInitialEvents != nil {
				i.whole.Store(false)
			}
			body, err := o.request(http.MethodGet).VersionedParams(&options, metav1.ParameterCodec).Stream(ctx)
			defer i.resuming.Store(nil)
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				i.refused.Store(&err)
			} else {
				i.refused.Store(nil)
			}
			if err != nil {
				return nil, err
			}
			i.connected.Store(true)
			events := &eventStream{body, jsontext.NewDecoder(body, lenient), sync.OnceFunc(i.watchEnded)}
			return watch.NewStreamWatcher(events, apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
		},
	}, &stored{}, i, 0)
	running, stop := context.WithCancel(o.cluster.open)
	i.stop = stop
	go func() {
		reflector.RunWithContext(running)
		if o.cluster.open.Err() != nil { // Its connection was not idle yet when the cluster was closed.
			utilnet.CloseIdleConnectionsFor(o.cluster.HTTP.Transport)
		}
	}()
	return i
}

// Replace is for the reflector.
func (i *informer) Replace(objects []any, resourceVersion string) error {
	defer i.whole.Store(true)
	return i.store.Replace(objects, resourceVersion)
}

// Close does not wait: while its API server is away, an informer sleeps for up to a minute without looking at its context.
func (i *informer) Close() { i.stop() }

func (i *informer) watchEnded() {
	i.resuming.Store(new(time.Now()))
	i.connected.Store(false)
}

// usable takes an informer whose watch is being resumed for one that is behind. It is a busy
// API server that ends watches, and to ask it instead would only make it busier.
func (i *informer) usable() bool {
	since := i.resuming.Load()
	return (i.connected.Load() || since != nil && time.Since(*since) < patience) && i.whole.Load()
}

// eventStream is a watch.Decoder for stored objects.
type eventStream struct {
	body  io.Closer
	from  *jsontext.Decoder
	ended func()
}

func (s *eventStream) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object *stored         `json:"object"`
	}
	if err := jsonv2.UnmarshalDecode(s.from, &event); err != nil || event.Object == nil {
		return "", nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	if event.Type == watch.Error {
		status, err := decode[metav1.Status](event.Object.text)
		return event.Type, status, err
	}
	return event.Type, event.Object, nil
}

// Close is called by the reflector before it begins another watch, which may be after a long pause.
func (s *eventStream) Close() {
	s.ended()
	_ = s.body.Close() // It was only read.
}
