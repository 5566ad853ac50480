package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestPlanGivesTheVerdictsThatApplyThenGets(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	router, release := hookedShop(sys)
	v1, v2, v3 := release.of("shop", "v1", "eu-1", ""), release.of("shop", "v2", "eu-1", atOnce), release.of("shop", "v3", "eu-1", holdAtForty)
	sys.apply(v2).exits(0)
	spare := newHookRouter(t, "eu-2").location()
	// A first version has no steps, and would otherwise complete before it could be paused.
	neverReady := "{kind: Rollout, app: cart, version: v1, locations: [eu-1], routes: [{endpoints: ['" + testenv.FreeAddress(t) + "']}]}"
	for _, c := range []struct {
		documents []string
		reason    string
		code      int
	}{
		{[]string{v1}, "OlderVersion", 1},
		{[]string{router.location(), v1}, "OlderVersion", 1},
		{[]string{v2}, "Unchanged", 0},
		{[]string{v2 + "workload: {webhook: {replicas: 1}}", router.location("workloads: {webhook: {url: 'http://127.0.0.1:1'}}")}, "WorkloadChanged", 1},
		{[]string{strings.Replace(release.of("blog", "v1", "eu-1", ""), "[{", "[{name: shop, ", 1)}, "RouteTaken", 1},
		{[]string{"{kind: Command, app: cart, action: pause}", v3}, "UnknownApp", 1},
		{[]string{"{kind: Weights, app: shop, weights: {v9: 1}}"}, "", 1},
		{[]string{"{kind: Delete, location: eu-1}"}, "LocationInUse", 1},
		// Each of these is refused, or accepted, only because of a document before it.
		{[]string{spare, "{kind: Delete, location: eu-2}", release.of("blog", "v1", "eu-2", "")}, "InvalidDocument", 1},
		{[]string{release.of("blog", "v1", "eu-2", ""), "{kind: Delete, location: eu-2}", spare}, "LocationInUse", 1},
		{[]string{neverReady, "{kind: Command, app: cart, action: pause}"}, "Paused", 0},
		{[]string{v3, v2}, "OlderVersion", 1},
	} {
		file := sys.file(c.documents...)
		history := sys.run("history", "shop", "-o", "json").stdout
		planned := sys.run("plan", "-f", file).exits(c.code)
		if sys.run("history", "shop", "-o", "json").stdout != history {
			t.Fatalf("plan has changed the history")
		}
		applied := sys.run("apply", "-f", file, "-o", "json").exits(c.code, c.reason)
		for line := range strings.Lines(applied.stderr) {
			if line = strings.TrimSpace(line); !strings.HasPrefix(line, "Stopped at") {
				mentions(t, planned.stdout+planned.stderr, line)
			}
		}
	}
}

// timeline sums up what plan -o json prints for the last Rollout of a file.
func timeline(c cli, documents ...string) string {
	c.t.Helper()
	var last struct {
		Verdict, Reason, EndsAfter, WaitsFor string
		rollout.Plan
		Effects []struct{ Version, Phase string }
	}
	for decoder := json.NewDecoder(strings.NewReader(c.run("plan", "-o", "json", "-f", c.file(documents...)).exits(0).stdout)); decoder.More(); {
		last.Effects, last.Waves, last.EndsAfter = nil, nil, ""
		testenv.Check(c.t, decoder.Decode(&last))
	}
	words := []any{last.Verdict, last.Reason}
	for _, wave := range last.Waves {
		words = append(words, wave.Locations)
		for _, step := range wave.Steps {
			words = append(words, step.Traffic)
		}
	}
	return strings.TrimSpace(fmt.Sprintln(append(words, "total", last.Total, "ends", last.EndsAfter, last.Effects, last.WaitsFor)...))
}

func TestPlanShowsOnlyTheStepsThatWillBeTakenAndChangesNothing(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	router, release := hookedShop(sys)
	const steps = "strategy: {steps: [{traffic: 40, hold: 1h}]}"
	of := func(app, version, locations string) string { return release.of(app, version, locations, steps) }
	expect := func(want string, documents ...string) {
		t.Helper()
		if got := timeline(sys.cli, documents...); got != want {
			t.Errorf("the plan is %q, want %q", got, want)
		}
	}
	expect("accepted Submitted [eu-1] 40% 100% total 1h0m0s ends 1h0m0s []", of("shop", "v2", "eu-1"))
	expect("accepted Unchanged total 0s ends  []", release.of("shop", "v1", "eu-1", ""))
	expect("accepted Submitted [eu-1] 100% total 0s ends 0s []", of("shop", "v1", "eu-1"))
	expect("accepted Submitted [eu-1] 100% total 0s ends 0s []", of("blog", "v1", "eu-1"))
	expect("accepted Submitted [eu-1] 40% 100% [eu-2] 100% total 1h0m0s ends 1h0m0s []", of("shop", "v2", "eu-1, eu-2"), newHookRouter(t, "eu-2").location())
	expect("accepted Submitted [eu-1] 40% 100% total 1h0m0s ends 1h0m0s [{v2 Pending}]", of("blog", "v1", "eu-1"), of("blog", "v2", "eu-1"))
	expect("accepted Submitted [eu-1] 100% total 0s ends  [{v1 Paused}] a person to lift freeze all", "{kind: Freeze, name: all}", of("blog", "v1", "eu-1"))
	sys.run("status", "blog").exits(1, "no app")

	sys.submit(of("shop", "v2", "eu-1"))
	sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")
	expect("accepted Submitted [eu-1] 40% 100% total 1h0m0s ends 1h0m0s [{v2 RollingBack} {v3 Pending}]", of("shop", "v3", "eu-1"))
	sys.run("plan", "-f", sys.file(of("shop", "v3", "eu-1"))).exits(0, "would be accepted", "v2 would be RollingBack", "Waiting for the rollout of v2")
	router.has("shop", "v1=60 v2=40")
	sys.awaitEvent(rollout.EventStepReached, "v2", 1)
	if answers := sys.seen(rollout.EventRequestAccepted, ""); len(answers) != 3 {
		t.Errorf("three documents were applied, and these were answered: %+v", answers)
	}
}

func TestPlanAsAViewerAndWithAServerThatCannotPlanOrIsAway(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	router, release := hookedShop(sys)
	const unchecked = "not checked by a server"
	whole, bare := sys.file(router.location(), release.of("shop", "v2", "eu-1", holdAtForty)), sys.file(release.of("shop", "v2", "eu-1", holdAtForty))

	api := httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(sys.apiURL)))
	older := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.Replace(r.URL.Path, "/v1/plan", "/v1/unknown", 1)
		api.ServeHTTP(w, r)
	}))
	defer older.Close()
	for _, file := range []string{whole, bare} {
		sys.run("plan", "-f", file, "--server", older.URL).exits(0, unchecked, "upgrade", "40%")
	}
	away := testenv.FreeAddress(t)
	sys.run("plan", "-f", whole, "--server", away).exits(0, unchecked, "no server answers", "40%")
	far := strings.Split(strings.ReplaceAll(listOf(500, "{kind: Location, name: far-#, router: {webhook: {url: 'http://127.0.0.1:1'}}}"), "}, {", "}\n{"), "\n")
	huge := strings.Replace(farRollout("huge", 50), listOf(1000, "far-#"), listOf(500, "far-#"), 1)
	sys.run("plan", "-f", sys.file(append(far, huge)...), "--server", away).exits(1, "limit is 4 MiB")

	body := sys.answers(200, "POST /v1/plan", "\n\n"+release.of("shop", "v2", "mars", ""))
	mentions(t, string(testenv.Must(io.ReadAll(body))), `"verdict":"rejected"`, `"line":6`)
	sys.answers(413, "POST /v1/plan", strings.Repeat("#", 8<<20+1))
	body = sys.answers(413, "POST /v1/plan", strings.Repeat("["+strings.Repeat("a,", 200_000)+"]\n---\n", 4))
	mentions(t, string(testenv.Must(io.ReadAll(body))), "TooMuchToPlan", "128 MiB")

	viewer, _ := sys.holder("ann", "--role", "viewer", "--redis", sys.redis.URL)
	if warning := viewer.run("plan", "-f", whole).exits(0, "would be accepted").stderr; warning != "" {
		t.Errorf("the server was asked, and yet: %s", warning)
	}
	sys.run("plan", "-f", whole).exits(1, "needs a token")
}
