package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/embedded"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

func gated(t *testing.T, loopback bool) (*state.Store, *Server) {
	redis := testenv.Must(embedded.StartRedis())
	t.Cleanup(redis.Stop)
	store := testenv.Must(state.Open(state.Config{URL: redis.URL}))
	t.Cleanup(func() { store.Close() })
	return store, &Server{Store: store, Gate: testenv.Must(NewGate(t.Context(), store, loopback, nil))}
}

func callWith(handler http.Handler, secret, method, path string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "http://localhost"+path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+secret)
	handler.ServeHTTP(response, request)
	return response
}

func TestEveryRouteNeedsATokenAndNoViewerChangesAnything(t *testing.T) {
	store, s := gated(t, true)
	viewer, handler := testenv.Must(store.CreateToken(t.Context(), rollout.Token{Name: "ann", Role: rollout.RoleViewer})), s.Handler(true)
	for _, route := range s.apiRoutes() {
		path := strings.NewReplacer("{", "", "}", "").Replace(route.path)
		for _, secret := range []string{"", "tg_wrong", state.TokenDigest(viewer.Secret)} {
			if got := callWith(handler, secret, route.method, path); got.Code != http.StatusUnauthorized {
				t.Errorf("%s %s with %q: %d", route.method, path, secret, got.Code)
			}
		}
		if route.method != http.MethodGet && path != "/v1/plan" || path == "/v1/tokens" {
			if got := callWith(handler, viewer.Secret, route.method, path); got.Code != http.StatusForbidden {
				t.Errorf("%s %s as a viewer: %d", route.method, path, got.Code)
			}
		}
	}
}

func TestRevokingTheLastTokenOpensOnlyLoopback(t *testing.T) {
	for loopback, want := range map[bool]int{true: http.StatusOK, false: http.StatusUnauthorized} {
		store, s := gated(t, loopback)
		token, handler := testenv.Must(store.CreateToken(t.Context(), rollout.Token{Name: "ann", Role: rollout.RoleAdmin})), s.Handler(true)
		if got := callWith(handler, token.Secret, "DELETE", "/v1/tokens/ann"); got.Code != http.StatusOK {
			t.Fatalf("revoking: %d %s", got.Code, got.Body)
		}
		for _, secret := range []string{"", token.Secret} {
			if got := callWith(handler, secret, "GET", "/v1/tokens"); got.Code != want {
				t.Errorf("on loopback %v: got %d, want %d", loopback, got.Code, want)
			}
		}
	}
}

func TestAFloodUsesUpOnlyItsOwnAllowance(t *testing.T) {
	store, s := gated(t, true)
	create := func(name string) string {
		return testenv.Must(store.CreateToken(t.Context(), rollout.Token{Name: name, Role: rollout.RoleAdmin})).Secret
	}
	ann, bob, handler := create("ann"), create("bob"), s.Handler(true)
	testenv.Check(t, s.Gate.refresh(t.Context()))
	flood := func(secret, method, path string) {
		// Without a refill, the count does not depend on the machine's speed.
		c := s.Gate.keys.Load().find(state.TokenDigest(secret))
		c.reads.SetLimit(1e-9)
		c.changes.SetLimit(1e-9)
		for i := range callBurst + 1 {
			got := callWith(handler, secret, method, path)
			if limited := got.Code == http.StatusTooManyRequests && got.Header().Get("Retry-After") == "1"; limited != (i == callBurst) {
				t.Fatalf("%s number %d: %d %s", method, i+1, got.Code, got.Body)
			}
		}
	}
	flood("tg_wrong", "POST", "/v1/requests")
	flood(ann, "GET", "/v1/jobs?app=")
	flood(ann, "POST", "/v1/requests")
	if got := callWith(handler, bob, "POST", "/v1/requests"); got.Code != http.StatusBadRequest {
		t.Errorf("another token's request was not read: %d %s", got.Code, got.Body)
	}
}
