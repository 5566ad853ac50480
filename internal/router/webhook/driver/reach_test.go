package driver_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/proxy"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

func TestTheRouterIsGivenOnlyWhatTheLocationAllows(t *testing.T) {
	r := newRig(t, proxy.New().Admin())
	location := r.location()
	location.Allow = &rollout.Allow{Addresses: []string{"127.0.0.2/32"}, Namespaces: []string{"${app}"}}
	apply := func(endpoint, namespace string) error {
		_, err := r.routers.Apply(t.Context(), location, model.Want{App: "shop", Generation: 1, Routes: []model.Route{{
			Name: "shop", Anchor: model.Anchor{Namespace: namespace},
			Backends: []model.Backend{{Version: "v1", Share: traffic.All, Endpoints: []string{endpoint}}},
		}}})
		return err
	}
	for _, c := range []struct{ endpoint, namespace, says string }{
		{"127.0.0.1:8080", "", "allow.addresses"},
		{"localhost:8080", "", "allow.addresses"},
		{"127.0.0.2:8080", "blog", "allow.namespaces"},
	} {
		if err := apply(c.endpoint, c.namespace); err == nil || !strings.Contains(err.Error(), c.says) || len(r.calls) > 0 {
			t.Errorf("%v: got %v, after the calls %v", c, err, r.calls)
		}
	}
	if err := apply("127.0.0.2:8080", "shop"); err != nil {
		t.Error(err)
	}
}

// rangedRig has a location that allows only 127.0.0.2, to which old.test and new.test lead.
type rangedRig struct {
	*rig
	dns    *testenv.Names
	ranged rollout.Location
}

func newRangedRig(t *testing.T) rangedRig {
	r := rangedRig{rig: newRig(t, proxy.New().Admin()), dns: testenv.UseNames(t)}
	r.ranged = r.location()
	r.ranged.Allow = &rollout.Allow{Addresses: []string{"127.0.0.2/32"}}
	for _, name := range []string{"old.test", "older.test", "new.test"} {
		r.dns.Set(name, "127.0.0.2:80")
	}
	return r
}

func split(percent rollout.Percent, v1, v2 []string) model.Want {
	share := traffic.FromPercent(percent)
	return model.Want{App: "shop", Generation: 1, Routes: []model.Route{{Name: "shop", Backends: []model.Backend{
		{Version: "v1", Share: traffic.All - share, Endpoints: v1}, {Version: "v2", Share: share, Endpoints: v2},
	}}}}
}

// gives applies a want, and checks the endpoints that the router then sends traffic to.
func (r rangedRig) gives(want model.Want, passes bool, endpoints ...string) {
	r.Helper()
	if _, err := r.routers.Apply(r.Context(), r.ranged, want); (err == nil) != passes {
		r.Fatalf("got %v", err)
	}
	response := httptest.NewRecorder()
	r.server.Config.Handler.ServeHTTP(response, httptest.NewRequestWithContext(r.Context(), http.MethodGet, "/routes/shop", nil))
	var route struct {
		Backends []struct {
			Weight    float64
			Endpoints []string
		}
	}
	testenv.Check(r.T, json.NewDecoder(response.Body).Decode(&route))
	var serving []string
	for _, b := range route.Backends {
		if b.Weight > 0 {
			serving = append(serving, b.Endpoints...)
		}
	}
	if !slices.Equal(serving, endpoints) {
		r.Fatalf("the router sends traffic to %v, want %v", serving, endpoints)
	}
	if drifts, err := r.routers.Drifted(r.Context(), r.ranged, []model.Want{want}); passes && (err != nil || len(drifts) > 0) {
		r.Fatalf("drift %v, %v", drifts, err)
	}
}

func TestNamesThatDoNotResolveBlockOnlyWhatTheyMust(t *testing.T) {
	r := newRangedRig(t)
	v1, v2 := []string{"old.test:80", "older.test:80"}, []string{"new.test:80", "absent.test:80"}
	r.gives(split(0, v1, v2), true, v1...)
	r.dns.Remove("older.test")
	step := split(25, v1, v2)
	r.gives(step, false, v1...)
	step.Routes[0].Backends[1].Admission = &model.Admission{OnTrial: true, Tolerance: traffic.Tolerance{Count: 1}}
	r.gives(step, true, "old.test:80", "older.test:80", "new.test:80")

	r.dns.Break()
	step.Repair = true
	r.gives(step, true, "old.test:80", "older.test:80", "new.test:80")
	r.gives(model.Want{App: "shop", Generation: 1, Routes: []model.Route{{Name: "shop", Backends: []model.Backend{
		{Version: "v3", Share: traffic.All, Endpoints: []string{"127.0.0.2:80"}}}}}}, true, "127.0.0.2:80")
	repair := split(0, v1, v2)
	repair.Repair = true
	r.gives(repair, true, v1...)
}

func TestAForcedTakeBackOpensNoForbiddenAddress(t *testing.T) {
	r := newRangedRig(t)
	r.dns.Set("outside.test", "127.0.0.3:80")
	v2 := []string{"new.test:80"}
	forced := func(v1 ...string) model.Want {
		want := split(0, v1, v2)
		want.TakeBack, want.Force = true, true
		return want
	}
	r.gives(split(100, []string{"127.0.0.3:80", "outside.test:80"}, v2), true, v2...)
	r.gives(forced("127.0.0.3:80", "outside.test:80"), false, v2...)
	r.gives(forced("127.0.0.3:80", "old.test:80"), true, "old.test:80")

	// What the router already sends traffic to stays open to a take-back when the location is narrowed.
	r.ranged.Allow = &rollout.Allow{Addresses: []string{"127.0.0.4/32"}}
	r.gives(forced("old.test:80"), true, "old.test:80")
}

func TestTheRouterIsNotGivenANameForItsOwnAdminAddress(t *testing.T) {
	r := newRangedRig(t)
	admin := allow.AddressOf(r.location().Router.Webhook.URL)
	apply := func(endpoint string) error {
		_, err := r.routers.Apply(t.Context(), r.location(), model.Want{App: "shop", Generation: 1, Routes: []model.Route{{
			Name: "shop", Backends: []model.Backend{{Version: "v1", Share: traffic.All, Endpoints: []string{endpoint}}},
		}}})
		return err
	}
	alias := r.dns.Set("alias.test", admin)
	if err := apply(alias); err == nil || !strings.Contains(err.Error(), "admin address") || len(r.calls) > 0 {
		t.Errorf("got %v, after the calls %v", err, r.calls)
	}
	// Without ranges, a name that only the router knows is still good.
	testenv.Check(t, apply(strings.Replace(alias, "alias", "unknown", 1)))
}
