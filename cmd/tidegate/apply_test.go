package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

const ownLocation = "kind: Location\nname: eu-1\nrouter: {webhook: {url: 'http://127.0.0.1:9000'}}\n"

func rolloutOf(app, locations string) string {
	return fmt.Sprintf("kind: Rollout\napp: %s\nversion: v2\nlocations: [%s]\nroutes: [{endpoints: ['127.0.0.1:8082']}]\n", app, locations)
}

func joined(documents ...string) string { return strings.Join(documents, "---\n") }

// standIn is an API that knows the location us-1, refuses the app "refused", and
// puts every other app in the phase that its name spells.
type standIn struct {
	mu       sync.Mutex
	received []string
}

func startStandIn(t *testing.T) *standIn {
	api, mux := &standIn{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/requests", api.request)
	mux.HandleFunc("GET /v1/apps/{app}", api.app)
	mux.HandleFunc("GET /v1/apps", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	mux.HandleFunc("GET /v1/locations", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"name":"us-1","router":{"webhook":{"url":"http://127.0.0.1:9000"}}}]`)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("TIDEGATE_SERVER", server.URL)
	return api
}

func (api *standIn) request(w http.ResponseWriter, r *http.Request) {
	var d struct{ Kind, App, Version string }
	_ = json.NewDecoder(r.Body).Decode(&d)
	api.mu.Lock()
	defer api.mu.Unlock()
	api.received = append(api.received, d.Kind+" "+r.Header.Get("Idempotency-Key"))
	answer := rollout.Answer{Verdict: rollout.RequestAccepted, EventData: rollout.EventData{App: d.App, Version: d.Version, Number: 1}}
	if d.App == "refused" {
		answer.Verdict, answer.Problems = rollout.RequestRejected, []rollout.Problem{{Field: "version", Line: 1, Message: "too old; add force: true"}}
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (api *standIn) app(w http.ResponseWriter, r *http.Request) {
	status := rollout.VersionStatus{Version: "v2", Number: 1, Message: "The server's \x1b[2J sentence."}
	for _, phase := range []rollout.Phase{"Completed", "RolledBack", "Superseded", "Killed", "Blocked", "Paused"} {
		if strings.EqualFold(string(phase), r.PathValue("app")) {
			status.Phase = phase
		}
	}
	if status.Phase == rollout.PhaseRolledBack {
		status.Locations = []rollout.VersionLocation{{Name: "us-1", Checks: []rollout.CheckStatus{{Name: "health", Verdict: rollout.VerdictFail, Errors: []string{"status 500"}}}}}
	}
	_ = json.NewEncoder(w).Encode(rollout.AppStatus{App: r.PathValue("app"), Versions: []rollout.VersionStatus{status}})
}

func (api *standIn) expect(t *testing.T, want ...string) {
	t.Helper()
	api.mu.Lock()
	defer api.mu.Unlock()
	if !slices.Equal(api.received, want) {
		t.Errorf("the server received %q, want %q", api.received, want)
	}
}

// invoke runs a command line, and checks its exit status and that its output has the texts given.
func invoke(t *testing.T, args, stdin string, code int, texts ...string) (stdout string) {
	t.Helper()
	var out, errOut strings.Builder
	root := rootCommand()
	root.SetArgs(strings.Fields(args))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	got := run(t.Context(), root)
	all := out.String() + errOut.String()
	if got != code || strings.Contains(all, "\x1b") || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
		t.Errorf("tidegate %s: exit %d, want %d with %q and no escape, in:\n%s", args, got, code, texts, all)
	}
	return out.String()
}

func TestApplyExitStatus(t *testing.T) {
	startStandIn(t)
	for app, code := range map[string]int{"completed": 0, "rolledback": 3, "superseded": 3, "killed": 3, "blocked": 5} {
		invoke(t, "apply -f - --wait", rolloutOf(app, "us-1"), code, `The server's \x1b[2J sentence.`)
	}
	invoke(t, "apply -f -", rolloutOf("paused", "us-1"), 0, "accepted")
	invoke(t, "apply -f - --wait --timeout 300ms", rolloutOf("paused", "us-1"), 4, "timed out after 300ms")
	several := joined(rolloutOf("blocked", "us-1"), rolloutOf("rolledback", "us-1"), rolloutOf("completed", "us-1"))
	invoke(t, "apply -f - --wait", several, 3, "us-1: check health failed: status 500")
}

func TestApplySendsNothingIfAnythingIsWrong(t *testing.T) {
	api := startStandIn(t)
	invoke(t, "apply -f -", joined(ownLocation, rolloutOf("a", "eu-1, us-2"), rolloutOf("b", "mars")), 1,
		"stdin:8: locations[1]", `"us-1"`, "stdin:14: locations[0]", "Nothing was sent")
	invoke(t, "apply -f - -f missing.yaml", ownLocation, 1, "cannot read missing.yaml")
	invoke(t, "apply -f -", joined(ownLocation, strings.Replace(ownLocation, "9000", "9001", 1)), 1, "stdin:6: name", "stdin:1")
	invoke(t, "apply -f - --id é", ownLocation, 1, "--id")
	invoke(t, "apply -f - --timeout -1s", ownLocation, 1, "negative")
	invoke(t, "apply", "", 1, "-f FILE")
	api.expect(t)
}

func TestApplySendsLocationsFirstAndStopsAtARefusal(t *testing.T) {
	api := startStandIn(t)
	file := joined(rolloutOf("a", "eu-1"), rolloutOf("a", "us-1"), rolloutOf("refused", "eu-1"), rolloutOf("b", "eu-1"), ownLocation)
	invoke(t, "apply -f - --id ci-7", file, 1, "stdin:15: version: too old", "3 accepted, 1 not sent")
	api.expect(t, "Location ci-7", "Rollout ci-7", "Rollout ci-7.doc2", "Rollout ci-7")
}

func TestJSONIsAloneOnStandardOutput(t *testing.T) {
	startStandIn(t)
	var outcome result
	out := invoke(t, "apply -f - --wait -o json", rolloutOf("rolledback", "us-1"), 3)
	if err := json.Unmarshal([]byte(out), &outcome); err != nil || outcome.Phase != rollout.PhaseRolledBack || outcome.Status == nil {
		t.Errorf("%v in %s", err, out)
	}
	for args, code := range map[string]int{"status completed": 0, "locations": 0, "abort a": 0, "abort refused": 1, "version": 0} {
		if out := invoke(t, args+" -o json", "", code); !json.Valid([]byte(out)) {
			t.Errorf("%s printed %q", args, out)
		}
	}
	if out := invoke(t, "status -o json", "", 0); out != "[]\n" {
		t.Errorf("no apps are printed as %q", out)
	}
}

func TestPlanNeedsAServerOnlyForLocationsThatTheFileLacks(t *testing.T) {
	t.Setenv("TIDEGATE_SERVER", testenv.FreeAddress(t))
	var plan rollout.Plan
	out := invoke(t, "plan -f - -o json", joined(ownLocation, rolloutOf("shop", "eu-1")), 0)
	if err := json.Unmarshal([]byte(out), &plan); err != nil || !slices.Equal(plan.Locations, []string{"eu-1"}) {
		t.Errorf("%v in %s", err, out)
	}
	invoke(t, "plan -f -", joined(ownLocation, rolloutOf("shop", "eu-2")), 1, "stdin:8: locations[0]", "no server answers")
}

func TestARefusedTokenIsAllThatIsReported(t *testing.T) {
	const cause = "The token is for another audience."
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"reason":"Refused","message":%q}`, cause)
		}))
		defer server.Close()
		for _, file := range []string{rolloutOf("shop", "us-1"), joined(ownLocation, rolloutOf("shop", "us-1"))} {
			var said strings.Builder
			root := rootCommand()
			root.SetArgs([]string{"apply", "-f", "-", "--server", server.URL, "--token", "t"})
			root.SetIn(strings.NewReader(file))
			root.SetErr(&said)
			if code := run(t.Context(), root); code != 1 || said.String() != "tidegate: "+cause+"\n" {
				t.Errorf("after %d: exit %d with:\n%s", status, code, &said)
			}
		}
	}
}
