package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// holder creates a token, and returns a command line that has it.
func (c cli) holder(name string, flags ...string) (holder cli, secret string) {
	c.t.Helper()
	secret = strings.TrimSpace(c.run(append([]string{"tokens", "create", name}, flags...)...).exits(0).stdout)
	return cli{t: c.t, env: append(slices.Clone(c.env), "TIDEGATE_TOKEN="+secret)}, secret
}

// answers makes a call with headers given as pairs, demands a status, and returns the body unread.
func (s *system) answers(want int, call, body string, headers ...string) io.Reader {
	s.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request := testenv.Must(http.NewRequest(method, s.apiURL+path, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response := testenv.Must((&http.Client{Timeout: testenv.Patience}).Do(request)) //nolint:bodyclose // closed when the test ends
	s.t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != want {
		s.t.Fatalf("%s %v: got %s, want %d: %s", call, headers, response.Status, want, testenv.Must(io.ReadAll(response.Body)))
	}
	return response.Body
}

func (s *system) awaitMention(app, phrase string) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		status, err := fetch[json.RawMessage](s.apiURL + "/v1/apps/" + app)
		return expect(strings.Contains(string(status), phrase), "%q is missing from %s (%v)", phrase, status, err)
	})
}

func TestTokensKeepEachCallerToItsRole(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	router, release := hookedShop(sys)
	sys.answers(403, "GET /v1/apps", "", "Host", "rebound.example")
	sys.answers(403, "POST /v1/tokens", `{"name":"page","role":"admin"}`, "Origin", "http://other.localhost")
	sys.answers(400, "POST /v1/requests", strings.Repeat("[", 100_000))
	sys.answers(431, "GET /v1/apps", "", "Cookie", strings.Repeat("x", 80<<10))
	openStream := sys.answers(200, "GET /v1/events", "")

	admin, adminSecret := sys.holder("ops", "--role", "admin", "--redis", sys.redis.URL)
	sys.run("status").exits(1, "needs a token", "TIDEGATE_TOKEN")
	sys.answers(200, "GET /metrics", "")
	testenv.Must(io.ReadAll(openStream))
	admin.run("tokens", "create", "ci", "--role", "deployer").exits(1, "name at least one")
	admin.run("tokens", "create", "ops", "--role", "viewer").exits(1, "has that name")
	admin.run("tokens", "create", "ci", "--role", "admin", "--env", "staging").exits(1, "for all environments")
	admin.run("tokens", "create", "ci", "--role", "approver", "--env", "a,b c").exits(1, "an environment's name")
	admin.run("tokens", "create", "ci", "--role", "approver", "--app", "").exits(1, "is empty")
	blog, blogSecret := admin.holder("blog-ci", "--role", "deployer", "--app", "blog")

	blog.run("apply", "--wait", "-f", sys.file(release.of("blog", "v1", "eu-1", ""))).exits(0)
	for _, args := range [][]string{
		{"apply", "-f", sys.file(release.of("shop", "v2", "eu-1", ""))}, {"apply", "-f", sys.file(router.location())},
		{"kill", "shop", "--yes"}, {"weight", "shop", "v1=1"}, {"override", "blog", "--reason", "hurry"}, {"freeze", "all"},
		{"jobs", "replay", "--app", "shop"}, {"jobs", "drop", "shop.eu-1.1"}, {"tokens", "create", "more", "--role", "admin"},
		{"profile", "shop", "--type", "heap", "--out", filepath.Join(t.TempDir(), "heap")},
	} {
		blog.run(args...).exits(1, "The token blog-ci", "may not")
	}
	onShopsRoute := strings.Replace(release.of("blog", "v2", "eu-1", ""), "[{", "[{name: shop, ", 1)
	blog.run("apply", "-f", sys.file(onShopsRoute)).exits(1, "belongs to app shop")
	router.has("shop", "v1=100")

	forged := `{"specversion":"1.0","id":"forged","source":"ops","data":{"kind":"Command","app":"blog","action":"pause"}}`
	sys.answers(200, "POST /v1/requests", forged, "Authorization", "Bearer "+blogSecret, "Tidegate-Actor", "ops")
	history := ask[[]rollout.HistoryEntry](admin, "history", "blog")
	if len(history) < 2 || slices.ContainsFunc(history, func(e rollout.HistoryEntry) bool { return e.Actor != "blog-ci" }) {
		t.Errorf("the history is %+v", history)
	}

	backup, spare := filepath.Join(t.TempDir(), "backup"), testenv.Redis(t)
	sys.run("backup", "--redis", sys.redis.URL, "--out", backup).exits(0)
	sys.run("restore", "--redis", spare.URL, "-f", backup).exits(0)
	sys.run("tokens", "list", "--redis", spare.URL).exits(0, "blog-ci", "deployer", "ops")
	if warning := sys.run("tokens", "revoke", "ops", "--redis", spare.URL).exits(0).stderr; warning != "" {
		t.Errorf("a token is left, but revoke says %s", warning)
	}
	sys.run("tokens", "revoke", "blog-ci", "--redis", spare.URL).exits(0, "the last token", "tokens create")
	kept := string(testenv.Must(exec.Command(testenv.Program(t, "redis-cli"), "-u", sys.redis.URL, "HGETALL", "tidegate:{0}:tokens").Output()))
	if shown := kept + admin.run("tokens", "list", "-o", "json").exits(0).stdout + sys.api.Output(); !strings.Contains(kept, "blog-ci") || strings.Contains(shown, blogSecret) {
		t.Errorf("want the token without its secret in:\n%s", shown)
	}

	stream := sys.answers(200, "GET /v1/events", "", "Authorization", "Bearer "+blogSecret)
	admin.run("tokens", "revoke", "blog-ci").exits(0)
	blog.run("status").exits(1, "revoked")
	testenv.Must(io.ReadAll(stream))

	// With Redis away the gate stays shut, and a known token still gets as far as its document.
	sys.redis.Kill()
	sys.answers(401, "POST /v1/requests", "kind: Rolout", "Authorization", "Bearer "+blogSecret)
	sys.answers(400, "POST /v1/requests", "kind: Rolout", "Authorization", "Bearer "+adminSecret)
	queued := sys.answers(202, "POST /v1/requests", "{kind: Command, app: shop, action: rollback}", "Authorization", "Bearer "+adminSecret)
	mentions(t, string(testenv.Must(io.ReadAll(queued))), "did not record your role")
}

func TestTheAPITakesTLSAndNeedsATokenBeyondLoopback(t *testing.T) {
	t.Parallel()
	c, redis, certificate, address := cli{t: t}, testenv.Redis(t), testenv.NewCertificate(t), testenv.FreeAddress(t)
	serve := []string{"serve", "--redis", redis.URL, "--data-dir", t.TempDir()}
	c.run(append(serve, "--listen", ":0")...).exits(1, "beyond loopback", "tidegate tokens create")
	c.run("dev", "--listen", ":0").exits(1, "only on loopback")
	c.run(append(serve, "--listen", address, "--tls-cert", certificate.Cert)...).exits(1, "--tls-key")

	admin, _ := c.holder("ops", "--role", "admin", "--redis", redis.URL)
	awaitOutput(t, c.start(append(serve, "--listen", address, "--tls-cert", certificate.Cert, "--tls-key", certificate.Key)...), `"started"`)
	admin.run("tokens", "list", "--server", "https://"+address, "--server-ca", certificate.Cert).exits(0, "ops")
	admin.run("tokens", "list", "--server", "https://"+address).exits(1, "--server-ca")
	admin.run("tokens", "list", "--server", address).exits(1, "https://")
}

func TestWorkersKeepToTheAddressesThatALocationAllows(t *testing.T) {
	t.Parallel()
	sys, shop := runningSystem(t), newShop(t, "eu-1")
	router, release := newHookRouter(t, "eu-2"), newReleases(t)
	allow := func(addresses string) {
		field := fmt.Sprintf("allow: {addresses: [%s]}", addresses)
		sys.submit(router.location(field), strings.Replace(shop.locations()[0], "router:", field+", router:", 1))
	}
	allow("127.0.0.1/32")
	sys.apply(shop.rollout("v1", ""), release.of("blog", "v1", "eu-2", "")).exits(0)
	outside := strings.Replace(release.of("blog", "v2", "eu-2", ""), "127.0.0.1", "127.0.0.2", 1)
	sys.apply(outside).exits(1, "127.0.0.2 is outside the Location's allow.addresses")

	// Only a worker can tell where a name leads.
	allow("127.0.0.1/32, '::1'")
	admin := strings.Replace(router.url, "127.0.0.1", "localhost", 1)
	sys.submit(release.of("blog", "v3", "eu-2", holdAtForty+"\nchecks: [{name: gate, webhook: {url: '"+admin+"/routes/blog'}}]"))
	sys.awaitMention("blog", "may lead to a Location's admin address")
	sys.run("abort", "blog").exits(0)
	sys.await("blog", "v3", rollout.PhaseRolledBack, "")

	allow("127.0.0.2/32")
	sys.submit(strings.Replace(shop.rollout("v2", holdAtForty), "127.0.0.1", "localhost", 1))
	sys.awaitMention("shop", "is outside the Location's allow.addresses")
	shop.splits(split{"v1": 100})
	sys.run("profile", "blog", "--type", "heap", "--out", filepath.Join(t.TempDir(), "heap")).exits(1, "allow.addresses")

	// The routers are outside the range too, and are reached all the same.
	inside := testenv.Must(testenv.ListenAt("v1", strings.Replace(testenv.FreeAddress(t), "127.0.0.1", "127.0.0.2", 1)))
	t.Cleanup(inside.Stop)
	sys.apply(fmt.Sprintf("{kind: Rollout, app: wiki, version: v1, locations: [eu-2], routes: [{endpoints: [%q]}]}", inside.Address)).exits(0)
	router.has("wiki", "v1=100")
}

func TestAServiceWhosePodsAreOutOfRangeGetsNoTraffic(t *testing.T) {
	t.Parallel()
	site, sys := servingSite(t, gatewayAPI), runningSystem(t)
	site.deploy("v2", 1)
	sys.apply(site.location(""), site.rollout("v1", "")).exits(0)
	sys.submit(strings.Replace(site.location(""), "router:", "allow: {addresses: ['::1']}, router:", 1), site.rollout("v2", holdAtForty))
	sys.awaitMention("shop", "is outside the Location's allow.addresses")
	site.splits(split{"v1": 100})
	site.stopLoad()
}

func TestUsersTextStaysTextInTheTerminalAndTheLog(t *testing.T) {
	t.Parallel()
	sys := newSystem(t)
	server, _ := sys.serve("scheduler,worker", "--log-level", "debug")
	_, release := hookedShop(sys)
	sys.submit(release.of("shop", "v2", "eu-1", holdAtForty))
	const text = `marker\u202e\"}{\"level\":\"forged`
	sys.answers(200, "POST /v1/requests", `{"specversion":"1.0","id":"1","source":"ann\u001b[2J\n",
		"data":{"kind":"Command","app":"shop","action":"abort","reason":"`+text+`"}}`)
	sys.answers(400, "POST /v1/requests", `{"kind":"Command","app":"shop\u001b[2J","action":"abort"}`)
	sys.awaitEvent(rollout.EventRolloutRolledBack, "v2", 1)
	for _, args := range [][]string{{"history", "shop"}, {"status", "shop"}, {"events", "shop"}, {"history", "shop", "-o", "json"}} {
		if shown := sys.run(args...).exits(0, "marker").stdout; strings.ContainsAny(shown, "\x1b\u202e") {
			t.Errorf("%v prints control characters: %q", args, shown)
		}
	}
	awaitOutput(t, server, "marker")
	server.Kill()
	for lines := bufio.NewScanner(strings.NewReader(server.Output())); lines.Scan(); {
		var entry struct{ Level string }
		if err := json.Unmarshal(lines.Bytes(), &entry); err != nil || entry.Level == "forged" {
			t.Errorf("the log has the line %q (%v)", lines.Text(), err)
		}
	}
}
