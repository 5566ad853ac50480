package integration

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// awaitTrouble waits until processes give a cause in their metrics, and some phrases in /readyz.
func awaitTrouble(t *testing.T, urls []string, server, cause string, phrases ...string) {
	t.Helper()
	for _, url := range urls {
		awaitSamples(t, url, fmt.Sprintf("tidegate_server_up{server=%q} 0", server), fmt.Sprintf("tidegate_server_trouble{cause=%q,server=%q} 1", cause, server))
		status, body := getPage(t, url+"/readyz")
		if mentions(t, body, phrases...); status != http.StatusServiceUnavailable {
			t.Errorf("%s/readyz answers %d with %s", url, status, cause)
		}
	}
}

func awaitNoTrouble(sys *system, urls []string) {
	sys.t.Helper()
	for _, url := range urls {
		testenv.Eventually(sys.t, func() error {
			status, body := getPage(sys.t, url+"/readyz")
			_, page := getPage(sys.t, url+"/metrics")
			for line := range strings.Lines(page) {
				if strings.HasPrefix(line, "tidegate_server_trouble") && !strings.HasSuffix(line, " 0\n") {
					return fmt.Errorf("%s still has %s", url, line)
				}
			}
			return expect(status == http.StatusOK, "%s/readyz answers %s", url, body)
		})
	}
	doctorFinds(sys, 0)
}

func TestHealthNamesWhyRedisRefusesWritesUntilItIsMended(t *testing.T) {
	t.Parallel()
	redis, nats := testenv.Redis(t, redisUsers(t)...), testenv.NATS(t, natsUsers(t)...)
	sys := standalone(t, "serve", "--role", "api,scheduler", "--drift-interval", "200ms", "--redis", asUser("tidegate", redis), "--nats", asUser("tidegate", nats))
	worker := standalone(t, "serve", "--role", "worker", "--redis", asUser("worker", redis), "--nats", asUser("worker", nats), "--nats-inbox", "_INBOX_worker")
	urls := []string{sys.apiURL, worker.apiURL}
	router, release := hookedShop(sys)
	sys.submit(release.of("shop", "v2", "eu-1", "strategy: {steps: [{traffic: 20, hold: 1h}]}"))
	sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")
	admin := func(command string) { redisAdmin(t, redis, strings.Fields(command)...) }
	refuses := func(cause string, phrases ...string) {
		t.Helper()
		awaitTrouble(t, urls, "redis", cause, phrases...)
		doctorFinds(sys, 1, "broken redis")
		sys.run("doctor").exits(1, phrases...)
	}

	host, port, _ := net.SplitHostPort(testenv.FreeAddress(t))
	admin("REPLICAOF " + host + " " + port)
	refuses("replica", "read-only replica", "at the primary")
	admin("REPLICAOF NO ONE")
	awaitNoTrouble(sys, urls)

	admin("CONFIG SET min-replicas-to-write 1")
	refuses("few_replicas", "too few replicas", "min-replicas-to-write")
	admin("CONFIG SET min-replicas-to-write 0")
	awaitNoTrouble(sys, urls)

	// A folder in the place of the snapshot makes each save fail.
	snapshot := filepath.Join(redis.Dir, "dump.rdb")
	testenv.Check(t, os.Mkdir(snapshot, 0o700))
	redisAdmin(t, redis, "CONFIG", "SET", "save", "3600 1")
	admin("BGSAVE")
	refuses("disk", "cannot save to its disk", "Redis's log")
	testenv.Check(t, os.Remove(snapshot))
	admin("SAVE")
	awaitNoTrouble(sys, urls)

	admin("SETRANGE another-program 100000000 x")
	admin("CONFIG SET maxmemory 50mb")
	refuses("full", "Redis is full", "`maxmemory`")
	// The API is not ready, and an abort that it is sent all the same is kept.
	abort := sys.start("abort", "shop")
	testenv.Eventually(t, func() error {
		return expect(strings.Contains(sys.run("doctor").stdout, "TIDEGATE_REQUESTS  Messages: 4,"), "the abort is not queued")
	})
	awaitOutput(t, abort, "The request is stored, and will be handled. Redis is full")
	sys.run("status", "shop").exits(0, "nothing moves, since Redis is full", "`maxmemory`")
	admin("DEL another-program")
	if code := abort.Wait(t, testenv.Patience); code != 0 {
		t.Errorf("abort exits %d: %s", code, abort.Output())
	}
	sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	router.has("shop", "v1=100")
	awaitNoTrouble(sys, urls)
	nothingWasRefused(t, redis)
	if log := nats.Output(); strings.Contains(log, "Violation") {
		t.Errorf("the manual's permissions refused something:\n%s", log)
	}
}

func TestHealthSaysWhenStandingChecksTakeTurns(t *testing.T) {
	t.Parallel()
	sys := newSystem(t)
	_, leader := sys.serve("scheduler,worker", "--concurrency", "1", "--drift-interval", "1s")
	router, release := newHookRouter(t, "eu-1"), newReleases(t)
	documents := []string{router.location()}
	for _, version := range []string{"v1", "v2"} {
		for app := range 96 {
			documents = append(documents, release.of(fmt.Sprint("shop-", app), version, "eu-1", "strategy: {steps: [{traffic: 20, hold: 1h}]}"))
		}
	}
	sys.submit(documents...)
	doctorFinds(sys, 0, "warning checks default")
	sys.run("doctor").exits(0, "take turns", "Raise --concurrency")
	awaitAbove(t, leader, `tidegate_checks_waiting{pool="default"}`, 0)

	sys.serve("worker")
	doctorFinds(sys, 0)
	awaitSamples(t, leader, `tidegate_checks_waiting{pool="default"} 0`)
}

func TestHealthNamesTheLimitsOfANATSAccountUntilTheyAreRaised(t *testing.T) {
	t.Parallel()
	config := func(limits string) string {
		return "accounts {A {jetstream {" + limits + "}, users [{user: a, password: a}]}}\nno_auth_user: a\n"
	}
	file := testenv.TempFile(t, config("max_file: 64MB, max_consumers: 3"))
	sys := &system{cli: cli{t: t}, redis: testenv.Redis(t), nats: testenv.NATS(t, "-c", file)}
	sys.api, sys.apiURL = sys.serve("api,scheduler")
	sys.env = []string{"TIDEGATE_SERVER=" + sys.apiURL}
	worker := testenv.FreeAddress(t)
	sys.start("serve", "--role", "worker", "--redis", sys.redis.URL, "--nats", sys.nats.URL, "--listen", worker)
	testenv.AwaitListener(t, worker)
	urls := []string{"http://" + worker, sys.apiURL}

	awaitTrouble(t, urls[:1], "nats", "few_consumers", "max_consumers is 3, and the lanes need 4")
	doctorFinds(sys, 1, "broken stream TIDEGATE_JOBS")
	sys.run("doctor").exits(1, "the lanes need 4", "Raise max_consumers")
	testenv.Check(t, os.WriteFile(file, []byte(config("max_file: 64MB, max_consumers: 4")), 0o600))
	sys.nats.Signal(syscall.SIGHUP)
	awaitNoTrouble(sys, urls)

	js := testenv.Must(jetstream.New(newPlainClient(t, sys).conn))
	testenv.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER", Subjects: []string{"other"}}))
	for _, size := range []int{512 << 10, 4 << 10, 0} {
		for range 200 {
			_, _ = js.Publish(t.Context(), "other", make([]byte, size)) // The last are refused.
		}
	}
	awaitTrouble(t, urls, "nats", "full", "storage is used up", "`max_file`")
	doctorFinds(sys, 1, "broken nats")
	sys.run("doctor").exits(1, "storage is used up", "`max_file`")
	testenv.Check(t, js.DeleteStream(t.Context(), "OTHER"))
	awaitNoTrouble(sys, urls)

	// The stream of events refuses them, which only the leader finds out.
	events := testenv.Must(js.Stream(t.Context(), "TIDEGATE_EVENTS")).CachedInfo().Config
	narrow := events
	narrow.MaxMsgSize = 1
	testenv.Must(js.UpdateStream(t.Context(), narrow))
	newPlainClient(t, sys).publish("_", "freeze", "{kind: Freeze, name: now, apps: [shop], reason: test}")
	awaitSamples(t, sys.apiURL, "tidegate_events_owed 1")
	_, other := sys.serve("api")
	sys.env = []string{"TIDEGATE_SERVER=" + other}
	doctorFinds(sys, 1, "broken events")
	testenv.Must(js.UpdateStream(t.Context(), events))
	awaitNoTrouble(sys, urls)
}
