package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// agent is a `tidegate agent` that keeps its address across restarts.
type agent struct {
	*testenv.Process
	cli
	address string
	flags   []string
}

func startAgent(t testing.TB, flags ...string) *agent {
	t.Helper()
	a := &agent{cli: cli{t: t, env: []string{"XDG_STATE_HOME=" + t.TempDir()}}, address: testenv.FreeAddress(t), flags: flags}
	a.restart()
	return a
}

// restart kills the agent if it runs, and starts it again.
func (a *agent) restart() {
	a.t.Helper()
	if a.Process != nil {
		a.Kill()
	}
	a.Process = a.start(append([]string{"agent", "--listen", a.address}, a.flags...)...)
	testenv.Eventually(a.t, func() error {
		if a.Exited() {
			a.t.Fatal("the agent exited at its start")
		}
		return expect(strings.Contains(a.Output(), "listening"), "the agent does not listen yet")
	})
}

func (a *agent) url() string { return "http://" + a.address }

// plainNginx has the route shop lead to some backends.
func plainNginx(t testing.TB, backends ...*testenv.Backend) *testenv.NginxServer {
	t.Helper()
	var servers []string
	for _, b := range backends {
		servers = append(servers, b.Address)
	}
	return testenv.Nginx(t, testenv.NginxSite("shop"), map[string]string{"shop": testenv.NginxUpstream("shop", servers...)})
}

func behindAgent(settings string) string {
	return "{kind: Location, name: eu-1, router: {webhook: {" + settings + "}}}"
}

func shopOn(more string, backends ...*testenv.Backend) string {
	var endpoints []string
	for _, b := range backends {
		endpoints = append(endpoints, fmt.Sprintf("%q", b.Address))
	}
	return fmt.Sprintf("kind: Rollout\napp: shop\nversion: %s\nlocations: [eu-1]\nroutes: [{endpoints: [%s]}]\n%s", backends[0].Version, strings.Join(endpoints, ", "), more)
}

const nginxChecks = `checks:
  - {name: errors, compare: {router: {}}, interval: 200ms}
  - {name: latency, compare: {router: {slowerThan: 100ms}}, interval: 200ms}
`

func TestAGoodVersionCompletesOnTwoNginxesThroughRestarts(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	v1 := []*testenv.Backend{testenv.StartBackend(t, "v1"), testenv.StartBackend(t, "v1"), testenv.StartBackend(t, "v1")}
	v2 := []*testenv.Backend{testenv.StartBackend(t, "v2"), testenv.StartBackend(t, "v2")}
	a, b := plainNginx(t, v1...), plainNginx(t, v1...)
	certificate, token := testenv.NewCertificate(t), testenv.TempFile(t, "secret\r\n")
	secured := []string{"--token-file", token, "--tls-cert", certificate.Cert, "--tls-key", certificate.Key}
	agentA, agentB := startAgent(t, append(a.AgentFlags(), secured...)...), startAgent(t, append(b.AgentFlags(), secured...)...)
	load := testenv.StartLoad(t, a.URL, 500)
	sys.apply(behindAgent(fmt.Sprintf(`urls: ["https://%s", "https://%s"], tokenFile: %q, tls: {ca: %q}`,
		agentA.address, agentB.address, token, testenv.Must(os.ReadFile(certificate.Cert)))), shopOn("", v1...)).exits(0)
	both := func(want split) {
		t.Helper()
		clientsSee(t, "a", a.URL, load, want)
		clientsSee(t, "b", b.URL, nil, want)
	}

	sys.submit(shopOn("strategy: {steps: [{traffic: 10, approval: true}, {traffic: 50, approval: true}]}\n"+routerErrors, v2...))
	sys.await("shop", "v2", rollout.PhasePaused, "AwaitingApproval")
	both(split{"v1": 90, "v2": 10})

	// With no agent, nothing but the files can give a new nginx the split.
	agentB.Kill()
	b.Restart(t)
	agentA.restart()
	both(split{"v1": 90, "v2": 10})
	agentB.restart()

	sys.run("approve", "shop").exits(0)
	sys.awaitEvent(rollout.EventStepReached, "v2", 2)
	sys.await("shop", "v2", rollout.PhasePaused, "AwaitingApproval")
	both(split{"v1": 50, "v2": 50})
	sys.run("approve", "shop").exits(0)
	sys.await("shop", "v2", rollout.PhaseCompleted, "")
	both(split{"v2": 100})
	noneFailed(t, "a", load.Stop())
}

func TestNginxsOwnCountsTurnBackAFaultyAndASlowVersion(t *testing.T) {
	t.Parallel()
	sys, v1 := runningSystem(t), testenv.StartBackend(t, "v1")
	faulty, slow := testenv.StartBackend(t, "v2"), testenv.StartBackend(t, "v3")
	faulty.Behave(0, 20)
	slow.Behave(6*usual, 0)
	nginx := plainNginx(t, v1)
	loads := crowd(t, nginx.URL)
	sys.apply(behindAgent(fmt.Sprintf("url: %q", startAgent(t, nginx.AgentFlags()...).url())), shopOn("", v1)).exits(0)

	for check, bad := range map[string]*testenv.Backend{"errors": faulty, "latency": slow} {
		applied := sys.apply(shopOn(longHold+nginxChecks, bad)).exits(3)
		mentions(t, applied.stdout, explainsRollback(sys, bad, check)...)
		onlyServes(t, nginx.URL, "v1")
	}
	var answers testenv.Answers
	for _, load := range loads {
		answers = append(answers, load.Stop()...)
	}
	noneFailed(t, "beside the faulty version's own answers", slices.DeleteFunc(answers, func(a testenv.Answer) bool { return a.Version == "v2" }))
}

func TestWhatNginxRefusesReachesStatus(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	v1, stranger, v2 := testenv.StartBackend(t, "v1"), testenv.StartBackend(t, "v1"), testenv.StartBackend(t, "v2")
	nginx := plainNginx(t, v1, stranger)
	load := testenv.StartLoad(t, nginx.URL, 100)
	shown := func(phrase string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			status := sys.run("status", "shop").stdout
			return expect(strings.Contains(strings.Join(strings.Fields(status), " "), phrase), "no %q in:\n%s", phrase, status)
		})
	}
	before := testenv.Must(os.ReadFile(nginx.RouteFile("shop")))
	sys.submit(behindAgent(fmt.Sprintf("url: %q", startAgent(t, nginx.AgentFlags()...).url())), shopOn("", v1))
	shown(fmt.Sprintf("already sends traffic to %q", stranger.Address))
	if after := testenv.Must(os.ReadFile(nginx.RouteFile("shop"))); !slices.Equal(before, after) {
		t.Errorf("a route that was not adopted is now:\n%s", after)
	}
	sys.apply(shopOn("", v1, stranger)).exits(0)

	broken := filepath.Join(nginx.Dir, "blog.conf")
	testenv.Check(t, os.WriteFile(broken, []byte("gzzip on;\n"), 0o600))
	sys.submit(shopOn("strategy: {steps: [{traffic: 50}]}", v2))
	shown("gzzip")
	onlyServes(t, nginx.URL, "v1")
	testenv.Check(t, os.Remove(broken))
	sys.await("shop", "v2", rollout.PhaseCompleted, "")
	onlyServes(t, nginx.URL, "v2")
	noneFailed(t, "nginx", load.Stop())
}

func TestTheAgentIsClosedToStrangers(t *testing.T) {
	t.Parallel()
	c, nginx := cli{t: t}, plainNginx(t, testenv.StartBackend(t, "v1"))
	for says, args := range map[string][]string{
		"beyond loopback, and there is no token": {"--deploy", "true", "--listen", ":0"},
		"must hold one token":                    {"--deploy", "true", "--token-file", testenv.TempFile(t, "\n")},
		"--token-file is empty":                  {"--deploy", "true", "--token-file", ""},
		"give both --nginx-config and":           {"--nginx-dir", nginx.Dir},
		"--nginx-dir must be a folder":           {"--listen", "127.0.0.1:0", "--nginx-config", nginx.ConfigFile, "--nginx-dir", nginx.Dir + "x"},
		"--nginx-config must name":               {"--listen", "127.0.0.1:0", "--nginx-config", nginx.Dir, "--nginx-dir", nginx.Dir},
	} {
		c.run(append([]string{"agent"}, args...)...).exits(1, says)
	}
	cli{t: t, env: []string{"TIDEGATE_DEPLOY=true"}}.run("agent").exits(1, "nothing to do")

	answers := func(a *agent, path, header, value string, want int) {
		t.Helper()
		request := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, a.url()+path, nil))
		if request.Header.Set(header, value); header == "Host" {
			request.Host = value
		}
		response, err := http.DefaultClient.Do(request)
		testenv.Check(t, err)
		defer response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s with %s: %s gives %s, want %d", path, header, value, response.Status, want)
		}
	}
	const route, deploy = "/routes/shop", "/deploys/shop/127.0.0.1:8080"
	open := startAgent(t, append(nginx.AgentFlags(), "--deploy", "true")...)
	for _, path := range []string{route, deploy} {
		answers(open, path, "Host", "localhost:7071", http.StatusOK)
		answers(open, path, "Host", "rebound.example", http.StatusForbidden)
		answers(open, path, "Origin", "http://localhost:3000", http.StatusForbidden)
	}
	open.Signal(syscall.SIGTERM)
	if code := open.Wait(t, testenv.Patience); code != 0 {
		t.Errorf("the agent stopped with code %d", code)
	}

	guarded := startAgent(t, "--deploy", "true", "--token-file", testenv.TempFile(t, "secret"))
	answers(guarded, deploy, "Authorization", "Bearer secret", http.StatusOK)
	answers(guarded, deploy, "Authorization", "Bearer guess", http.StatusUnauthorized)
	answers(guarded, route, "Authorization", "Bearer secret", http.StatusBadRequest)
}
