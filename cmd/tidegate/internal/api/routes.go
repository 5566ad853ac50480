package api

import (
	"cmp"
	_ "embed" // For the description.
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/dashboard"
	"github.com/tidegate/tidegate/rollout"
)

// description is made from paths.yaml and the types by `go test ./internal/schema -update`.
//
//go:embed openapi.json
var description []byte

// route is one operation. Each is also described in paths.yaml.
type route struct {
	method, path string
	// role is the least that may call it. The handler of a deployer's route must also check the app, with package access.
	role    rollout.Role
	handler http.HandlerFunc
	// query names the parameters that it takes.
	query []string
}

func (s *Server) healthRoutes() []route {
	return []route{{"GET", "/healthz", "", alive, nil}, {"GET", "/readyz", "", s.ready, nil}, {"GET", "/metrics", "", s.metrics, nil}}
}

func (s *Server) apiRoutes() []route {
	const viewer, deployer, admin = rollout.RoleViewer, rollout.RoleDeployer, rollout.RoleAdmin
	return []route{
		{"POST", "/v1/requests", deployer, s.submit, nil},
		{"POST", "/v1/plan", viewer, s.plan, []string{"rollouts"}},
		{"GET", "/v1/documents/{kind}", viewer, s.inEnvironment(s.documents), []string{"name", "environment", "version", "number", "running"}},
		{"GET", "/v1/apps", viewer, s.inEnvironment(s.apps), []string{"after", "limit", "brief", "environment"}},
		{"GET", "/v1/overview", viewer, s.overview, []string{"search", "limit", "offset"}},
		{"GET", "/v1/apps/{app}", viewer, s.inEnvironment(s.app), []string{"version", "number", "environment"}},
		{"GET", "/v1/apps/{app}/history", viewer, s.inEnvironment(s.history), []string{"environment"}},
		{"GET", "/v1/apps/{app}/offers", viewer, s.offers, nil},
		{"GET", "/v1/apps/{app}/handover", deployer, s.handover, []string{"location"}},
		{"POST", "/v1/apps/{app}/profile", deployer, s.inEnvironment(s.profile), []string{"version", "type", "seconds", "route", "port", "path", "environment"}},
		{"GET", "/v1/locations", viewer, listing(s.locations), nil},
		{"GET", "/v1/freezes", viewer, listing(s.freezes), nil},
		{"GET", "/v1/workers", viewer, listing(s.Store.Processes), nil},
		{"GET", "/v1/doctor", viewer, s.doctor, nil},
		{"GET", "/v1/outages", viewer, s.outages, nil},
		{"GET", "/v1/events", viewer, s.inEnvironment(s.events), []string{"app", "since", "follow", "environment"}},
		{"GET", "/v1/jobs", viewer, s.inEnvironment(s.jobs), []string{"app", "location", "environment"}},
		{"GET", "/v1/jobs/{id}", viewer, s.job, nil},
		{"POST", "/v1/jobs/replay", deployer, s.inEnvironment(s.replay), []string{"app", "location", "environment", "all", "reason"}},
		{"POST", "/v1/jobs/{id}/replay", deployer, s.actOnJob(rollout.ActionReplay), []string{"reason"}},
		{"POST", "/v1/jobs/{id}/drop", deployer, s.actOnJob(rollout.ActionDrop), []string{"reason"}},
		{"GET", "/v1/me", viewer, me, nil},
		{"GET", "/v1/tokens", admin, listing(s.tokens), nil},
		{"POST", "/v1/tokens", admin, s.createToken, nil},
		{"DELETE", "/v1/tokens/{name}", admin, s.revokeToken, nil},
		{"GET", "/v1/openapi.json", viewer, describe, nil},
	}
}

// Handler serves the health routes, which every role has, and if full is set also the API.
func (s *Server) Handler(full bool) http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.healthRoutes() {
		mux.Handle(route.method+" "+route.path, route.handler)
	}
	mux.HandleFunc("/", unrouted(mux))
	if !full {
		mux.HandleFunc("/v1/", func(w http.ResponseWriter, _ *http.Request) {
			fail(w, http.StatusNotFound, "NotAnAPI", "This process does not have the api role. Ask one that has.")
		})
		return mux
	}
	dashboard.Register(mux)
	for _, route := range s.signInRoutes() {
		mux.Handle(route.method+" "+route.path, route.handler) // Providers add parameters of their own.
	}
	for _, route := range s.apiRoutes() {
		mux.Handle(route.method+" "+route.path, s.guarded(route))
	}
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fail(w, http.StatusForbidden, "CrossOrigin", "A page from another origin may not send requests to this API.")
	}))
	return protection.Handler(mux)
}

// ServeHTTP refuses a query that is not understood in full, since ignoring a filter would widen what a call does.
func (route route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		badParameter(w, "The query is malformed (%.80v). Percent-encode its values.", err)
		return
	}
	for name, values := range query {
		if !slices.Contains(route.query, name) {
			badParameter(w, "There is no parameter %.80q. %s takes %s.", name, route.path, cmp.Or(strings.Join(route.query, ", "), "none"))
			return
		}
		if len(values) > 1 {
			badParameter(w, "The parameter %s is given %d times. Give it once.", name, len(values))
			return
		}
	}
	route.handler(w, r)
}

// unrouted answers in JSON where the mux would answer in text.
func unrouted(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			fail(w, http.StatusNotFound, "UnknownPath", "There is nothing at %.80q. GET /v1/openapi.json describes the API.", r.URL.Path)
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		fail(w, http.StatusMethodNotAllowed, "MethodNotAllowed", "%.80q does not take %.20s. Use %s.", r.URL.Path, r.Method, allowed[0])
	}
}

func describe(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(description) // It fails only if the client has gone.
}
