package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/provider"
	"github.com/tidegate/tidegate/rollout"
)

// office has two APIs with --oidc, which take turns behind one address and a prefix. The system's own API stays open, for the test to look through.
type office struct {
	*system
	corp, ci *provider.Provider
	url      string
	router   *hookRouter
	release  releases
	// crowded makes the next call for a token meet the rate limit.
	crowded *atomic.Bool
}

func newOffice(t *testing.T) office {
	front := httptest.NewUnstartedServer(nil)
	c := office{system: runningSystem(t), url: "http://" + front.Listener.Addr().String() + "/tidegate", crowded: &atomic.Bool{}}
	c.router, c.release = hookedShop(c.system)
	c.corp, c.ci = provider.Start(t, c.url+"/v1/sign-in/corp/callback"), provider.Start(t, "")
	c.corp.SetGroups("ann", "shop-devs", "release-managers")
	c.corp.SetGroups("rita", "release-managers")
	file := c.file(fmt.Sprintf(`url: %s
providers:
  - name: corp
    issuer: %s
    clientID: %s
    clientSecretFile: %s
    rules:
      - {match: {groups: shop-devs}, role: deployer, apps: [shop]}
      - {match: {groups: release-managers}, role: approver, environments: [production]}
  - name: ci
    issuer: %s
    audience: tidegate
    rules: [{match: {repository: acme/shop, ref: refs/heads/main}, role: deployer, apps: [shop]}]
`, c.url, c.corp.Issuer, provider.ClientID, c.file(provider.ClientSecret+"\n"), c.ci.Issuer))
	var apis [2]string
	for i := range apis {
		_, apis[i] = c.serve("api", "--oidc", file)
	}
	var turn atomic.Int32
	proxy := http.StripPrefix("/tidegate", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(apis[turn.Add(1)%2], "://")
	}, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }})
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/token") && c.crowded.Swap(false) {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		proxy.ServeHTTP(w, r)
	})
	front.Start()
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	return c
}

// desk is a command line with a home of its own.
func (c office) desk(env ...string) (desk cli, home string) {
	home = c.t.TempDir()
	return cli{t: c.t, env: append([]string{"TIDEGATE_SERVER=" + c.url, "HOME=" + home, "XDG_CONFIG_HOME=" + home, "BROWSER=true"}, env...)}, home
}

// login signs a person in, and returns what the command printed.
func (c office) login(desk cli, person string, code int, flags ...string) string {
	c.t.Helper()
	cmd := exec.Command(binary, append([]string{"login"}, flags...)...)
	cmd.Env = cleanEnvironment(desk.env...)
	keyboard := testenv.Must(cmd.StdinPipe())
	process := testenv.Start(c.t, cmd)
	awaitOutput(c.t, process, "&state=")
	page, _ := c.corp.SignIn(regexp.MustCompile(`http://\S+`).FindString(process.Output()), person)
	if _, line, toPaste := strings.Cut(page, "\n\n"); toPaste {
		testenv.Must(io.WriteString(keyboard, "\n "+line))
	}
	if got := process.Wait(c.t, testenv.Patience); got != code {
		c.t.Fatalf("login exits %d, want %d", got, code)
	}
	return process.Output()
}

func (c office) job(lifetime time.Duration) string {
	return c.ci.Sign(map[string]any{"aud": "tidegate", "sub": "repo:acme/shop", "repository": "acme/shop", "ref": "refs/heads/main", "exp": time.Now().Add(lifetime).Unix()})
}

// outlive waits until a token has expired, by the end of its event stream.
func (c office) outlive(token string) {
	c.t.Helper()
	request := testenv.Must(http.NewRequest(http.MethodGet, c.url+"/v1/events", nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: testenv.Patience}).Do(request)
	testenv.Check(c.t, err)
	defer response.Body.Close()
	testenv.Must(io.ReadAll(response.Body))
	cli{t: c.t}.run("whoami", "--server", c.url, "--token", token).exits(1, "expired at")
}

func keptIn(t *testing.T, home string) (file, token string) {
	t.Helper()
	files := append(testenv.Must(filepath.Glob(home+"/tidegate/credentials/*.json")), testenv.Must(filepath.Glob(home+"/Library/*/tidegate/credentials/*.json"))...)
	if len(files) != 1 || testenv.Must(os.Stat(files[0])).Mode() != 0o600 {
		t.Fatalf("want one file of credentials, with the mode 0600: %v", files)
	}
	return files[0], regexp.MustCompile(`"token":"(.*?)"`).FindStringSubmatch(string(testenv.Must(os.ReadFile(files[0]))))[1]
}

// refusesARelay has another server pass the office's sign-in off as its own, so that the person sees their usual provider.
func (c office) refusesARelay(t *testing.T) {
	var proofs atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/sign-in":
			fmt.Fprintf(w, `[{"name": "corp", "url": "http://%s/v1/sign-in/corp"}]`, r.Host)
		case "/v1/sign-in/corp":
			http.Redirect(w, r, c.url+r.URL.RequestURI(), http.StatusSeeOther)
		default:
			proofs.Add(1)
		}
	}))
	t.Cleanup(other.Close)
	ann, _ := c.desk()
	for _, way := range []string{"--no-browser=false", "--no-browser"} {
		printed := c.login(ann, "ann", 1, "--server", other.URL, way)
		if proofs.Load() > 0 {
			t.Fatal("the other server was sent what signs in to this one")
		}
		mentions(t, printed, "--server "+c.url)
	}
	ann.run("login", "--server", strings.Replace(c.url, "127.0.0.1", "localhost", 1)).exits(1, "--server "+c.url)
}

const gatedAt10 = "strategy: {steps: [{traffic: 10, approval: true}, {traffic: 100}], keep: 0s}"

func TestPeopleSignInOnTheCommandLine(t *testing.T) {
	t.Parallel()
	c := newOffice(t)
	c.submit("{kind: Environment, name: production, locations: [eu-1], protected: true}")
	ann, _ := c.desk()
	rita, ritasHome := c.desk()
	// Her token runs out while the others are busy.
	c.corp.SetLifetime(3 * time.Second)
	c.login(rita, "rita", 0, "--no-browser")
	_, token := keptIn(t, ritasHome)
	c.corp.SetLifetime(time.Hour)
	c.refusesARelay(t)
	ann.run("status").exits(1, "tidegate login")
	mentions(t, c.login(ann, "eve", 1), "No sign-in rule gives corp:eve@example.com a role")
	mentions(t, c.login(ann, "ann", 0), "corp:ann@example.com", "deployer", "approver", "production")
	ann.run("whoami", "--server", c.apiURL).exits(0, "open")
	ann.run("whoami", "--token", "").exits(1, "needs a token")
	ann.run("freeze", "all").exits(1, "corp:ann@example.com has the role approver", "sign-in rule")
	ann.run("apply", "-f", c.file(c.release.of("shop", "v2", "eu-1", gatedAt10))).exits(0)
	c.await("shop", "v2", rollout.PhasePaused, "AwaitingApproval")
	ann.run("approve", "shop").exits(1, "corp:ann@example.com sent v2")

	// Commands that find the token expired at once renew it once, since the provider takes a refresh token only once.
	c.outlive(token)
	c.corp.Down.Store(true)
	rita.run("whoami").exits(1, "The provider corp cannot be used")
	c.corp.Down.Store(false)
	for _, process := range []*testenv.Process{rita.start("whoami"), rita.start("status"), rita.start("approve", "shop")} {
		if process.Wait(t, testenv.Patience) != 0 {
			t.Error("a command failed to renew the token")
		}
	}
	c.await("shop", "v2", rollout.PhaseCompleted, "")
	c.run("history", "shop").exits(0, "corp:ann@example.com", "corp:rita@example.com")

	// A copy of the credentials cannot be renewed after a sign-out.
	file, _ := keptIn(t, ritasHome)
	copied := regexp.MustCompile(`"token":".*?"`).ReplaceAll(testenv.Must(os.ReadFile(file)), []byte(`"token":"`+token+`"`))
	rita.run("logout").exits(0, "Signed out")
	rita.run("status").exits(1, "needs a token")
	testenv.Check(t, os.WriteFile(file, copied, 0o600))
	rita.run("status").exits(1, "your sign-in has ended", "invalid_grant")

	ann.run("apply", "-f", c.file(c.release.of("shop", "v3", "eu-1", gatedAt10))).exits(0)
	c.await("shop", "v3", rollout.PhasePaused, "AwaitingApproval")
	c.corp.Down.Store(true)
	ann.run("abort", "shop").exits(0)
	c.await("shop", "v3", rollout.PhaseRolledBack, "")
}

func TestAJobsWaitOutlivesItsIdentityToken(t *testing.T) {
	t.Parallel()
	c := newOffice(t)
	c.submit(fmt.Sprintf("kind: App\napp: shop\nlocations: [eu-1]\nroutes: [{endpoints: [%q]}]\n%s", c.release.backend("v2").Address, gatedAt10))
	// As in a CI system, each token is made when it is asked for, and this one's last a few seconds.
	var issued, others atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Each command's first renewal fails.
		if asked := map[string]*atomic.Int32{"/ship": &issued, "/events": &others}[r.URL.Path]; asked.Add(1) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, c.job(3*time.Second))
	}))
	t.Cleanup(tokens.Close)
	// As in the manual, a pipe hides curl's exit code.
	fetch := func(path string) string {
		return testenv.Program(t, "curl") + " -sSf --noproxy '*' " + tokens.URL + path + " | cat"
	}
	job, _ := c.desk("TIDEGATE_TOKEN_COMMAND=" + fetch("/events"))
	events := job.start("events", "shop", "--follow")
	ship := job.start("ship", "shop", "v2", "--wait", "--token-command", fetch("/ship"))
	c.await("shop", "v2", rollout.PhasePaused, "AwaitingApproval")
	awaitOutput(t, events, "by ci:repo:acme/shop")
	later := c.job(3 * time.Second)

	// The jobs' tokens run out meanwhile.
	admin, _ := c.holder("ops", "--role", "admin")
	_, brief := admin.holder("brief", "--role", "viewer", "--expires", "3s")
	for text, want := range map[string]string{"": "not a duration", "30": "not a duration", "-1h": "would have expired", "2001-01-01T00:00:00Z": "would have expired"} {
		admin.run("tokens", "create", "guest", "--role", "viewer", "--expires="+text).exits(1, want)
	}
	guest, _ := admin.holder("guest", "--role", "viewer", "--expires", "90d")
	if left := time.Until(ask[rollout.Caller](guest, "whoami", "--server", c.url).ExpiresAt).Round(time.Hour); left != 90*24*time.Hour {
		t.Errorf("a token for 90 days has %v left", left)
	}
	job.run("apply", "-f", c.file(c.release.of("blog", "v1", "eu-1", "")), "--token-command", "echo "+c.job(time.Hour)).exits(1, `may not act on "blog"`)
	job.run("status", "--token-command", "echo no such audience >&2; false").exits(1, "--token-command failed", "no such audience")
	c.outlive(brief)
	admin.run("tokens", "list").exits(0, "never", "(expired)")

	c.outlive(later)
	admin.run("approve", "shop").exits(0)
	if code := ship.Wait(t, testenv.Patience); code != 0 || issued.Load() < 3 {
		t.Errorf("the wait exits %d, after %d tokens", code, issued.Load())
	}
	awaitOutput(t, events, "Approved")
}

func TestPeopleSignInToTheDashboard(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	c := newOffice(t)
	c.submit(c.release.of("shop", "v2", "eu-1", gatedAt10))
	b := newBrowser(t, c.url, c.corp.Issuer, strings.TrimSuffix(c.url, "/tidegate")+"/favicon.ico")
	b.open("/#signed-in?provider=corp&state=somebody-elses&code=stolen")
	b.sees("main", "Sign in with corp", "did not begin in this tab")

	c.corp.SetLifetime(3 * time.Second)
	inBrowser(b, chromedp.Evaluate[string](`location.hash = "#/apps/shop"`))
	inBrowser(b, chromedp.WaitNotPresent("main .note"))
	c.crowded.Store(true)
	b.press("Sign in with corp")
	inBrowser(b, chromedp.SendKeys("#username", "ann"+kb.Tab+provider.Password+kb.Enter))
	inBrowser(b, chromedp.WaitVisible("#caller"))
	b.sees("header", "corp:ann@example.com", "Sign out")
	b.sees(".tile", "eu-1", "v2 10%")

	first := inBrowser(b, chromedp.Evaluate[string](`sessionStorage.getItem("tidegate-token")`))
	c.corp.SetLifetime(time.Hour)
	c.outlive(first)
	b.command("Abort", "Abort shop v2?", "after a renewal")
	c.await("shop", "v2", rollout.PhaseRolledBack, "")
	c.run("history", "shop").exits(0, "corp:ann@example.com", "after a renewal")

	b.press("Sign out")
	b.sees("main", "Sign in with corp")
	if !b.holds(`sessionStorage.length === 0 && !document.body.innerText.includes("ann@")`) {
		t.Error("the tab still knows who was signed in")
	}
}
