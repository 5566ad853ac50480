package conformance

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/routing"
)

func TestALateJobBringsNoCanaryIngressBackWhileItsWatchesAreBehind(t *testing.T) {
	t.Parallel()
	r := newRig(t, ingressNginx)
	c := testenv.Must(r.clusters.Open(r.location))
	var held atomic.Bool
	c.HTTP.Transport = testenv.Watches{Next: c.HTTP.Transport, Pass: func(watch *http.Request) error {
		if held.Load() {
			<-watch.Context().Done()
		}
		return nil
	}}
	v1, v2 := r.serveFromStable(), r.start("v2")
	ingresses := kube.Ingresses.In(c, r.namespace)
	r.soon(func() error {
		if !ingresses.Watched() || !kube.Services.In(c, r.namespace).Watched() {
			return errors.New("the informers have not started")
		}
		return nil
	})
	late := r.followed(at(80, v1), at(20, v2))
	r.apply(late)
	held.Store(true)

	clusters, behind := kube.New(outbound.Dialer{}, func(string) {}), r.routers
	defer clusters.Close()
	r.routers = routing.New(outbound.Dialer{}, clusters)
	defer r.routers.Close()
	r.apply(takeBack(r.followed(at(100, v1), at(0, v2))))

	r.routers = behind
	r.refused(late, model.Stop, model.ReasonStateBehindRouter)
	if testenv.Must(ingresses.Get(t.Context(), "shop-canary")) != nil {
		t.Error("the canary Ingress is back")
	}
}
