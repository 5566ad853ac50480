package integration

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

// serverPassword has a character that a URL must encode.
const serverPassword, serverPasswordInURL = "right@horse", "right%40horse"

// manualRedisUser returns a user's line from the files that the manual tells people to copy.
func manualRedisUser(t *testing.T, name string) string {
	t.Helper()
	line := regexp.MustCompile("(?m)^user " + name + " .*").FindString(repositoryFile("deploy/redis-users.conf") + repositoryFile("deploy/sentinel-user.conf"))
	if line == "" {
		t.Fatalf("deploy/ has no Redis user %s", name)
	}
	return strings.ReplaceAll(line, "PASSWORD", serverPassword)
}

// redisUsers returns the flags of a Redis that has the manual's users, and an administrator's password.
func redisUsers(t *testing.T) []string {
	users := "user default on >admin ~* &* +@all\n" + strings.ReplaceAll(repositoryFile("deploy/redis-users.conf"), "PASSWORD", serverPassword)
	return []string{"--include", testenv.TempFile(t, users), "--masterauth", "admin"}
}

func natsUsers(t *testing.T) []string {
	return []string{"-c", testenv.TempFile(t, strings.ReplaceAll(repositoryFile("deploy/nats-users.conf"), "PASSWORD", `"`+serverPassword+`"`))}
}

func asUser(name string, server *testenv.Server) string {
	return strings.Replace(server.URL, "://", "://"+name+":"+serverPasswordInURL+"@", 1)
}

func redisAdmin(t *testing.T, server *testenv.Server, args ...string) string {
	t.Helper()
	command := exec.Command(testenv.Program(t, "redis-cli"), append([]string{"-e", "-u", strings.Replace(server.URL, "://", "://default:admin@", 1)}, args...)...)
	return strings.TrimSpace(string(testenv.Must(command.Output())))
}

func nothingWasRefused(t *testing.T, redis *testenv.Server) {
	t.Helper()
	if log := redisAdmin(t, redis, "ACL", "LOG"); log != "" {
		t.Errorf("the manual's ACL refused something:\n%s", log)
	}
}

// rollsOutAcross takes v2 to 20%, lets something happen, and takes it to the end, under load.
func rollsOutAcross(t *testing.T, sys *system, happen func()) {
	t.Helper()
	shop := newShop(t, "eu-1")
	shop.adopt(sys)
	shop.startLoad(20)
	v2 := holdAt20(sys, shop)
	happen()
	sys.submit("{kind: Command, app: shop, action: resume}")
	sys.apply(v2).exits(0)
	shop.serves("v2", 100)
	shop.stopLoad()
	if output := sys.api.Output(); strings.Contains(output, "horse") {
		t.Errorf("the password is in the log:\n%s", output)
	}
}

// holdAt20 leaves v2 paused at 20%.
func holdAt20(sys *system, shop *shop) (document string) {
	sys.t.Helper()
	document = shop.rollout("v2", "strategy: {steps: [{traffic: 20, hold: 5s}, {traffic: 60, hold: 0s}]}")
	sys.submit(document)
	testenv.Eventually(sys.t, func() error { return shows(testenv.Sample(shop.sites[0].haproxy.URL, 100), "v2", 20) })
	sys.run("pause", "shop").exits(0)
	sys.await("shop", "v2", rollout.PhasePaused, "")
	return document
}

// refusesToServe demands an error with a phrase, and with no password.
func refusesToServe(t *testing.T, phrase string, flags ...string) {
	t.Helper()
	o := cli{t: t}.run(append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--connect-timeout", "1ms"}, flags...)...).exits(1, phrase)
	if strings.Contains(o.stdout+o.stderr, "horse") {
		t.Errorf("the password is shown: %s", o.stderr)
	}
}

func TestRedisKeepsTheStateThroughARestartWithItsDefaultUserOff(t *testing.T) {
	t.Parallel()
	users := strings.NewReplacer("#user default", "user default", "PASSWORD", serverPassword).Replace(repositoryFile("deploy/redis-users.conf"))
	redis := testenv.Redis(t, "--include", testenv.TempFile(t, users))
	sys := standalone(t, "serve", "--redis", asUser("tidegate", redis), "--data-dir", t.TempDir())
	sys.submit(newHookRouter(t, "eu-1").location())
	redis.Restart(t)
	awaitReady(t, sys.api, sys.apiURL)
	sys.run("locations").exits(0, "eu-1")
}

func TestTheManualsUsersAreEnoughAndAPublisherIsKeptToItsApp(t *testing.T) {
	t.Parallel()
	redis, nats := testenv.Redis(t, redisUsers(t)...), testenv.NATS(t, natsUsers(t)...)
	flags := []string{"--redis", asUser("tidegate", redis), "--nats", asUser("tidegate", nats)}
	sys := standalone(t, append([]string{"serve", "--drift-interval", "200ms"}, flags...)...)
	rollsOutAcross(t, sys, func() {})
	sys.api.Signal(syscall.SIGTERM)
	sys.api.Wait(t, testenv.Patience)
	mentions(t, sys.api.Output(), "handed over the lease")
	standalone(t, append([]string{"serve"}, flags...)...)
	publisherIsKeptToShop(t, asUser("shop-ci", nats))
	nothingWasRefused(t, redis)

	wrong := func(url string) string { return strings.Replace(url, "right", "wrong", 1) }
	refusesToServe(t, "WRONGPASS", append(flags, "--redis", wrong(flags[1]))...)
	refusesToServe(t, "NOAUTH", append(flags, "--redis", redis.URL)...)
	refusesToServe(t, "Authorization Violation", append(flags, "--nats", wrong(flags[3]))...)
	refusesToServe(t, "malformed", append(flags, "--nats", "nats://tidegate:right/horse@"+nats.Address)...)
	refusesToServe(t, "needs permission", append(flags, "--nats", asUser("shop-ci", nats))...)
}

func publisherIsKeptToShop(t *testing.T, url string) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	connect := func(inbox string) *queue.Client {
		client := testenv.Must(queue.Connect(queue.Config{URL: url, InboxPrefix: inbox}))
		t.Cleanup(client.Close)
		return client
	}
	// use returns the errors of Publish, Submit and Events.
	use := func(client *queue.Client, app string) []error {
		request := queue.Request{Document: rollout.Document{Command: &rollout.Command{App: app, Action: rollout.ActionPause}}}
		_, published := client.Publish(ctx, request)
		answer, submitted := client.Submit(ctx, request)
		read := errors.New("the answer is not among the events")
		for event, err := range client.Events(ctx, queue.Filter{App: app, Follow: true}) {
			if err != nil || event.ID == answer.ID {
				read = err
				break
			}
		}
		return []error{published, submitted, read}
	}
	refused := func(errs []error, subject string) {
		t.Helper()
		for _, err := range errs {
			mentions(t, fmt.Sprint(err), "needs permission", subject)
		}
	}
	client := connect("_INBOX_shop")
	refused(use(client, "cart"), ".cart")
	testenv.Check(t, errors.Join(use(client, "shop")...))
	refused(use(connect(""), "shop"), "_INBOX.")
	for _, err := range client.Events(ctx, queue.Filter{}) {
		refused([]error{err}, "tidegate.events.>")
	}
	cli{t: t}.run("apply", "--nats", url, "--nats-inbox", "_INBOX_shop", "-f", testenv.TempFile(t, "{kind: Command, app: shop, action: pause}")).exits(0)
}

func TestServeWithTLSAndACredentialsFile(t *testing.T) {
	t.Parallel()
	own, stranger := testenv.NewCertificate(t), testenv.NewCertificate(t)
	config, credentials := testenv.NATSOperator(t)
	redis := testenv.RedisTLS(t, own, redisUsers(t)...)
	nats := testenv.NATS(t, "-c", testenv.TempFile(t, config), "--tlsverify", "--tlscert", own.Cert, "--tlskey", own.Key, "--tlscacert", own.Cert)
	flags := slices.Clip([]string{
		"--redis", asUser("tidegate", redis), "--redis-ca", own.Cert, "--redis-cert", own.Cert, "--redis-key", own.Key,
		"--nats", "tls://" + nats.Address, "--nats-ca", own.Cert, "--nats-cert", own.Cert, "--nats-key", own.Key, "--nats-creds", credentials,
	})
	rollsOutAcross(t, standalone(t, append([]string{"serve"}, flags...)...), func() {})

	_, strangersCredentials := testenv.NATSOperator(t)
	refusesToServe(t, "unknown authority", append(flags, "--redis-ca", stranger.Cert)...)
	refusesToServe(t, "unknown authority", append(flags, "--nats-ca", stranger.Cert)...)
	refusesToServe(t, "--redis-key", append(flags, "--redis-key", stranger.Key)...)
	refusesToServe(t, "no PEM certificate", append(flags, "--nats-ca", own.Key)...)
	refusesToServe(t, "rediss://", "--redis", "redis://"+redis.Address)
	refusesToServe(t, "Authorization Violation", append(flags, "--nats-creds", strangersCredentials)...)
	refusesToServe(t, "no nkey seed found", append(flags, "--nats-creds", testenv.TempFile(t, "horse"))...)
}

func TestARolloutGoesOnThroughASentinelFailover(t *testing.T) {
	t.Parallel()
	options := append(redisUsers(t), "--repl-diskless-sync-delay", "0")
	primary := testenv.Redis(t, options...)
	replica := testenv.Redis(t, append(options, "--replicaof", "127.0.0.1", strings.TrimPrefix(primary.Address, "127.0.0.1:"))...)
	testenv.Eventually(t, func() error {
		return expect(strings.Contains(redisAdmin(t, primary, "INFO", "replication"), "state=online"), "the replica is not in step")
	})
	sentinel := testenv.RedisSentinel(t, primary, "sentinel auth-pass main admin", "user default on >admin ~* &* +@all", manualRedisUser(t, "watcher"))
	// The first Sentinel that the URL names is down.
	url := strings.NewReplacer("PASSWORD", serverPasswordInURL, "sentinel-1:26379", testenv.FreeAddress(t), "sentinel-2:26379", sentinel.Address).
		Replace(regexp.MustCompile("redis://watcher.*").FindString(repositoryFile("docs/reference/servers.md")))
	sys := standalone(t, "serve", "--redis", url, "--data-dir", t.TempDir())
	rollsOutAcross(t, sys, func() {
		primary.Kill()
		testenv.Eventually(t, func() error { return expect(strings.Contains(sentinel.Output(), "+switch-master"), "no failover") })
	})
	nothingWasRefused(t, replica)
	nothingWasRefused(t, sentinel)
	refusesToServe(t, "WRONGPASS", "--redis", strings.Replace(url, "right", "wrong", 1))
	refusesToServe(t, "WRONGPASS", "--redis", strings.Replace(url, "password=right", "password=wrong", 1))
}

func TestStreamsGrowWithTheirClusterAndOutliveANode(t *testing.T) {
	t.Parallel()
	startNode := testenv.NATSCluster(t)
	first := startNode()
	startNode()
	sys := standalone(t, "serve", "--redis", testenv.Redis(t).URL, "--nats", first.URL, "--connect-timeout", "1m")
	logs := func(phrase string) {
		t.Helper()
		testenv.Eventually(t, func() error { return expect(strings.Contains(sys.api.Output(), phrase), "%q is not logged", phrase) })
	}
	logs("has 1 of 3 copies")
	third := startNode()
	logs("the streams have all their copies")

	rollsOutAcross(t, sys, func() {
		first.Kill() // It is the only node that Tidegate was told of.
		client := testenv.Must(queue.Connect(queue.Config{URL: third.URL}))
		defer client.Close()
		testenv.Eventually(t, func() error {
			for event, err := range client.Events(t.Context(), queue.Filter{}) {
				return errors.Join(err, expect(event.Data.Reason == "LocationAdded", "the first event is %+v", event))
			}
			return errors.New("the events are lost")
		})
	})
}
