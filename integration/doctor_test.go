package integration

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/provider"
	"github.com/tidegate/tidegate/rollout"
)

// doctorFinds waits until the findings other than ok are just these, such as "broken pool default".
func doctorFinds(sys *system, code int, want ...string) {
	sys.t.Helper()
	testenv.Eventually(sys.t, func() error {
		result := sys.run("doctor", "-o", "json")
		var findings []rollout.Finding
		testenv.Check(sys.t, json.Unmarshal([]byte(result.stdout), &findings))
		var got []string
		for _, f := range findings {
			if f.Status == rollout.FindingOK {
				continue
			}
			got = append(got, strings.TrimSpace(string(f.Status)+" "+f.Check+" "+f.Subject))
			if f.Fix == "" {
				sys.t.Fatalf("no fix in %+v", f)
			}
		}
		return expect(result.code == code && slices.Equal(got, want), "exit code %d with %q, want %d with %q:\n%s", result.code, got, code, want, result.stdout)
	})
}

func TestDoctorFindsWhatIsMissingUntilItIsMended(t *testing.T) {
	t.Parallel()
	sys := newSystem(t)
	doctorFinds(sys, 1, "broken leader", "broken pool default")
	sys.run("doctor").exits(1, "tidegate serve --role scheduler", "--role worker --pool default")
	sys.serve("scheduler,worker", "--drift-interval", "200ms")
	router, release := hookedShop(sys)
	doctorFinds(sys, 0)

	sys.submit(newHookRouter(t, "us-1").location("pool: us"))
	doctorFinds(sys, 1, "broken pool us", "unchecked router us-1")
	sys.submit(newHookRouter(t, "us-1").location())
	doctorFinds(sys, 0, "unchecked router us-1")
	sys.run("doctor").exits(0, "no routes yet")

	router.refusal.Store(403)
	sys.apply(release.of("shop", "v2", "eu-1", twoSteps)).exits(5)
	sys.submit("{kind: Location, name: eu-1, router: {webhook: {url: 'http://" + testenv.FreeAddress(t) + "'}}}")
	doctorFinds(sys, 1, "broken router eu-1", "unchecked router us-1", "warning rollouts", "broken jobs")

	backup := filepath.Join(t.TempDir(), "backup")
	sys.run("backup", "--redis", sys.redis.URL, "--out", backup).exits(0)
	sys.run("restore", "--redis", sys.redis.URL, "-f", backup, "--force").exits(0)
	doctorFinds(sys, 1, "broken restore", "unchecked router eu-1", "unchecked router us-1", "warning rollouts", "broken jobs")
	if advice := sys.run("workers").exits(0, "no scheduler leads", "--confirm").stdout; strings.Contains(advice, "--role scheduler") {
		t.Errorf("another scheduler would not help:\n%s", advice)
	}
}

func TestADeadJobOfAnEndedRolloutLeavesDoctorUnbroken(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t, "--drift-interval", "200ms")
	router, release := hookedShop(sys)
	router.refusal.Store(403)
	sys.apply(release.of("shop", "v2", "eu-1", twoSteps)).exits(5)
	doctorFinds(sys, 1, "warning rollouts", "broken jobs")

	router.refusal.Store(0)
	sys.run("abort", "shop").exits(0)
	sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	doctorFinds(sys, 0, "warning jobs")
	sys.run("jobs", "replay", "--all").exits(0)
	doctorFinds(sys, 0)
	router.has("shop", "v1=100")
}

func TestDoctorFindsFaultsInTheServersAndTheAPI(t *testing.T) {
	t.Parallel()
	sys := &system{cli: cli{t: t}, redis: testenv.Redis(t, "--appendonly", "no", "--maxmemory-policy", "allkeys-lru"), nats: testenv.NATS(t)}
	sys.api, sys.apiURL = sys.serve("api")
	sys.env = []string{"TIDEGATE_SERVER=" + sys.apiURL}
	conn := testenv.Must(nats.Connect(sys.nats.URL))
	defer conn.Close()
	js := testenv.Must(jetstream.New(conn))
	testenv.Check(t, js.DeleteStream(t.Context(), "TIDEGATE_JOBS"))
	requests := testenv.Must(js.Stream(t.Context(), "TIDEGATE_REQUESTS")).CachedInfo().Config
	requests.MaxAge *= 2
	testenv.Must(js.UpdateStream(t.Context(), requests))
	doctorFinds(sys, 1, "warning redis", "warning redis", "warning stream TIDEGATE_REQUESTS", "broken stream TIDEGATE_JOBS", "broken leader", "broken pool default")
	t.Log("\n" + sys.run("doctor").exits(1, "Set `appendonly yes`", "Set `maxmemory-policy noeviction`", "--max-age 24h").stdout)

	readiness := func() string { _, body := getPage(t, sys.apiURL+"/readyz"); return body }
	sys.nats.Kill()
	doctorFinds(sys, 1, "warning redis", "warning redis", "broken nats", "broken leader", "broken pool default")
	mentions(t, readiness(), "NATS is not connected: start NATS")
	abort := sys.start("abort", "shop")
	awaitOutput(t, abort, "cannot take requests, since NATS is not connected: start NATS")
	if abort.Kill(); strings.Contains(abort.Output(), "buffer") || strings.Contains(abort.Output(), "Idempotency") {
		t.Errorf("abort says: %s", abort.Output())
	}
	sys.redis.Kill()
	doctorFinds(sys, 1, "broken redis", "broken nats")
	mentions(t, readiness(), "start Redis")
	sys.api.Kill()
	doctorFinds(sys, 1, "broken api")
	t.Log("\n" + sys.run("doctor").exits(1, "no server answers", "/readyz").stdout)
}

func TestDoctorChecksEachSignInProvider(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	good, away := provider.Start(t, ""), provider.Start(t, "")
	away.Down.Store(true)
	slashed := provider.Start(t, "")
	file := []string{"providers:"}
	for _, p := range [][2]string{{"good", good.Issuer}, {"slashed", slashed.Issuer + "/"}, {"away", away.Issuer}} {
		file = append(file, fmt.Sprintf("  - {name: %s, issuer: %q, audience: tidegate, rules: [{match: {repository: acme/shop}, role: viewer}]}", p[0], p[1]))
	}
	_, url := sys.serve("api", "--oidc", sys.file(strings.Join(file, "\n")))
	claims := map[string]any{"aud": "tidegate", "sub": "job", "repository": "acme/shop"}
	sys.env = []string{"TIDEGATE_SERVER=" + url, "TIDEGATE_TOKEN=" + good.Sign(claims)}
	doctorFinds(sys, 1, "broken provider slashed", "broken provider away")
	sys.run("doctor").exits(1, "provider good", `It calls itself "`+slashed.Issuer+`"`, "Its keys cannot be read")
	sys.run("status", "--token", slashed.Sign(claims)).exits(1, `Its provider slashed has "`+slashed.Issuer+`/"`)

	// A token with a key that is not known makes the API read the keys again.
	away.Down.Store(false)
	sys.run("status", "--token", away.Sign(claims)).exits(0)
	good.Down.Store(true)
	good.Rotate(false)
	sys.run("doctor", "--token", good.Sign(claims)).exits(1, "The provider good cannot be used")
	doctorFinds(sys, 1, "warning provider good", "broken provider slashed")
}
