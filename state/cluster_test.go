package state

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
)

func asAdmin(node *testenv.Server) string { return "redis://default:admin@" + node.Address }

func TestAClusterIsReachedFromAnyNodeAndThroughAMove(t *testing.T) {
	t.Parallel()
	c, ctx := testenv.StartRedisCluster(t, nil), t.Context()
	r := open(t, asAdmin(c.Second))
	term, _ := r.withShop()

	// Only the node with the keys has these settings, so INFO must be its.
	c.Do(c.Owner, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	for _, url := range []string{asAdmin(c.Owner), asAdmin(c.Replica), asAdmin(c.Third), "redis://default:admin@" + testenv.FreeAddress(t) + "?addr=" + c.Third.Address} {
		mention(t, open(t, url).Warnings(ctx), "may evict")
		same(t, "apps in a backup", testenv.Must(open(t, url).Backup(ctx, io.Discard)).Apps, 1)
	}
	var backup bytes.Buffer
	testenv.Must(r.Backup(ctx, &backup))

	// Each node now has some of the keys, and SCAN on either would miss the rest.
	finish := c.BeginMove(c.Owner, c.Third, keyApp("shop"))
	fails(t, errOf(r.Backup(ctx, io.Discard)), "is moving")
	fails(t, errOf(r.Restore(ctx, bytes.NewReader(backup.Bytes()), true)), "is moving")
	fails(t, errOf(swapScript.Run(ctx, r.redis, swapKeys, prefix, livePrefix, true).Result()), "TRYAGAIN")

	// A call that the move has turned away waits for its end.
	c.Do(c.Owner, "CONFIG", "RESETSTAT")
	patient, header := r.redis.with(router{shard: r.redis.shard, timeout: callTimeout, patience: testenv.Patience}), make(chan bool, 1)
	go func() { header <- patient.HExists(ctx, keyApp("shop"), fieldHeader).Val() }()
	testenv.Eventually(t, func() error { return lacks(c.Do(c.Owner, "INFO", "errorstats"), "errorstat_ASK") })
	finish()
	same(t, "the header is found", <-header, true)
	testenv.Check(t, term.Commit(ctx, firstCommit("cart")))
	c.Do(c.Third, "SCRIPT", "FLUSH")
	if testenv.Must(r.Claim(ctx, ticket, model.LaneStep)) == nil {
		t.Error("the job was lost in the move")
	}
	testenv.Must(open(t, asAdmin(c.Owner)).Restore(ctx, &backup, true))
	same(t, "restored apps", testenv.Must(r.AppNames(ctx)), []string{"shop"})
	fails(t, term.Commit(ctx, firstCommit("cart")), "DEPOSED")
}

func TestAFailoverOfAFrozenPrimaryRepeatsNoWriteAndFencesTheLeader(t *testing.T) {
	t.Parallel()
	c, ctx := testenv.StartRedisCluster(t, nil), t.Context()
	r := open(t, asAdmin(c.Owner))
	term, _ := r.withShop()
	testenv.Eventually(t, func() error {
		return lacks(c.Do(c.Replica, "CLUSTER", "GETKEYSINSLOT", "13907", "100"), keyApp("shop"))
	})

	// The replica never gets this commit.
	c.Do(c.Replica, "CONFIG", "SET", "masterauth", "wrong")
	c.Do(c.Owner, "CLIENT", "KILL", "TYPE", "replica")
	testenv.Check(t, term.Commit(ctx, firstCommit("cart")))
	c.Owner.Signal(syscall.SIGSTOP)
	if r.redis.Incr(ctx, prefix+"counted").Err() == nil {
		t.Error("a write whose reply never came was sent again")
	}
	c.AwaitFailover()
	testenv.Eventually(t, func() error { return r.Trouble(ctx) })
	same(t, "the repeated write", r.redis.Get(ctx, prefix+"counted").Err(), error(redis.Nil))
	fails(t, term.Commit(ctx, firstCommit("blog")), "forgotten a commit")
	same(t, "apps", testenv.Must(r.AppNames(ctx)), []string{"shop"})

	c.Do(c.Replica, "ACL", "SETUSER", "narrow", "on", ">secret", "~*", "+hexists")
	warnings := open(t, "redis://narrow:secret@"+c.Replica.Address).Warnings(ctx)
	mention(t, warnings, "+cluster|slots")
	mention(t, warnings, "did not tell its settings")

	c.Third.Kill()
	testenv.Eventually(t, func() error { return lacks(fmt.Sprint(r.Trouble(ctx)), "cluster is down") })
}

func TestSeveralAddressesAreOnlyForACluster(t *testing.T) {
	first, second := testenv.Redis(t), testenv.Redis(t)
	r := open(t, first.URL+"?addr="+second.Address)
	for range 2 {
		fails(t, r.Check(t.Context()), "in no cluster")
	}
	fails(t, errOf(Open(Config{URL: first.URL + "?addr=node-2"})), "host:port")
}

func TestANodesCertificateHasItsOwnNameOrTheClusters(t *testing.T) {
	for _, c := range [][3]string{
		{"redis.example", "redis.example:6379", "redis.example"}, {"redis.example", "node-1.redis.example:6379", "node-1.redis.example"},
		{"redis.example", "10.0.0.2:15001", "redis.example"}, {"10.0.0.1", "10.0.0.2:6379", "10.0.0.2"},
	} {
		same(t, c[1], certifiedName(c[0], c[1]), c[2])
	}
}

func mention(t *testing.T, warnings []string, phrase string) {
	t.Helper()
	testenv.Check(t, lacks(strings.Join(warnings, "\n"), phrase))
}

func lacks(text, phrase string) error {
	if strings.Contains(text, phrase) {
		return nil
	}
	return fmt.Errorf("%q is missing from %q", phrase, text)
}
