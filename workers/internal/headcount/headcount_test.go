package headcount

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/readiness"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/probes"
)

func all(readiness.Count) bool { return false }

func begin(t *testing.T, endpoints []string, questions model.Questions) *Headcount {
	return testenv.Must(Await(t.Context(), probes.Network{}, []model.CountOrder{{Endpoints: endpoints, Questions: questions}}))[0]
}

func TestASilentEndpointIsNotWaitedFor(t *testing.T) {
	endpoints := []string{testenv.BlackHole(t, testenv.FreeAddress(t)), testenv.StartBackend(t, "v1").Address}
	count := begin(t, endpoints, model.Questions{}).Until(t.Context(), func(c readiness.Count) bool { return c.Ready > 0 })
	if want := (readiness.Count{Total: 2, Ready: 1, Outstanding: 1}); count != want {
		t.Errorf("got %+v, want %+v", count, want)
	}
}

func TestOnlyAnAnswerFromTheResolverCountsAgainstAName(t *testing.T) {
	names := testenv.UseNames(t)
	endpoints := []string{names.Set("up.test", testenv.StartBackend(t, "v1").Address), names.Set("down.test", testenv.FreeAddress(t)), "gone.test:80"}
	if count := begin(t, endpoints, model.Questions{}).Until(t.Context(), all); count.Ready != 1 || count.Unknown != 0 {
		t.Errorf("with a resolver, got %+v", count)
	}
	names.Break()
	if count := begin(t, endpoints, model.Questions{}).Until(t.Context(), all); count.Ready != 0 || count.Unknown != 3 {
		t.Errorf("with none, got %+v", count)
	}
}

func TestOnlyAnotherVersionsNameMakesAnImpostor(t *testing.T) {
	identity := &model.Identity{Get: model.Get{Target: "/cart?id=1", Host: "shop.test"}, Header: "X-Version", Names: []string{"v1.0", "v1-0"}}
	for name, impostor := range map[string]bool{"v1.0": false, "v1-0": false, "": false, "v3": true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Host+r.RequestURI == "shop.test/cart?id=1" {
				w.Header().Set("X-Version", name)
			}
		}))
		t.Cleanup(server.Close)
		count := begin(t, []string{server.Listener.Addr().(*net.TCPAddr).String()}, model.Questions{Identity: identity}).Until(t.Context(), all)
		if count.Ready != 1 || strings.Contains(count.Impostor, "another version") != impostor {
			t.Errorf("with the header %q, got %+v", name, count)
		}
	}
}

func TestAHostThatOnlyTakesConnectionsIsNotReady(t *testing.T) {
	well, sick, other := testenv.StartBackend(t, "v1"), testenv.StartBackend(t, "v1"), testenv.StartBackend(t, "v2")
	sick.SetStatus(http.StatusServiceUnavailable)
	hung := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer hung.Close()
	for control, unknown := range map[string]int{other.Address: 0, hung.Addr().String(): 1} {
		questions := model.Questions{Health: &model.Health{Get: model.Get{Target: "/healthz"}, Timeout: time.Second, Control: control}}
		count := begin(t, []string{well.Address, sick.Address, hung.Addr().String()}, questions).Until(t.Context(), all)
		if count.Ready != 1 || count.Unknown != unknown {
			t.Errorf("with %s as the control, got %+v", control, count)
		}
	}
}
