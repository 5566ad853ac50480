package state

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func (r rig) backup() []byte {
	var file bytes.Buffer
	testenv.Must(r.Backup(r.t.Context(), &file))
	return file.Bytes()
}

// digest is Redis's own checksum of all keys and values.
func (r rig) digest() string {
	return testenv.Must(r.redis.Do(r.t.Context(), "DEBUG", "DIGEST").Text())
}

func inspectable(t *testing.T) rig {
	return open(t, testenv.Redis(t, "--enable-debug-command", "yes").URL)
}

func TestARestoreBringsBackEveryTypeAndNothingLive(t *testing.T) {
	ctx, from, to := t.Context(), inspectable(t), inspectable(t)
	from.withShop()
	expiry := time.Now().Add(5 * time.Hour).UnixMilli()
	from.do("SET", prefix+"new:bytes", "\xff\x00\r\n", "PXAT", expiry)
	from.do("SET", prefix+"new:empty", "")
	from.do("ZADD", prefix+"new:scores", "0.1", "a", "-inf", "b", "1798217700123456", "c")
	from.do("XADD", prefix+"new:stream", "1-1", "a", "1", "b", "2")
	from.do("XADD", prefix+"new:stream", "2-0", "c", "3")
	long := []any{"RPUSH", prefix + "new:list"}
	for i := range 2*stagingBatch + 1 {
		long = append(long, i)
	}
	from.do(long...)
	from.do("SET", "another program's", "from")
	file := from.backup()

	old := to.lead()
	testenv.Check(t, old.Commit(ctx, firstCommit("cart")))
	to.do("SET", "another program's", "to")
	if _, err := to.Restore(ctx, bytes.NewReader(file), false); !errors.Is(err, ErrOccupied) {
		t.Fatalf("a restore over an app gave %v", err)
	}
	summary := testenv.Must(to.Restore(ctx, bytes.NewReader(file), true))
	same(t, "apps and locations", []int{summary.Apps, summary.Locations}, []int{1, 1})

	fails(t, old.Commit(ctx, firstCommit("late")), "DEPOSED")
	fails(t, errOf(to.Campaign(ctx, "eager")), "restore --confirm")
	same(t, "claim", testenv.Must(to.Claim(ctx, ticket, model.LaneStep)), nil)
	same(t, "want of a job in hand", testenv.Must(to.Lock(ctx, ticket, false)), &model.Want{})
	same(t, "want after its write", testenv.Must(to.Unlock(ctx, ticket)), &model.Want{})
	same(t, "unconfirmed", testenv.Must(to.Unconfirmed(ctx)), true)
	same(t, "confirmed, twice", []bool{testenv.Must(to.Confirm(ctx)), testenv.Must(to.Confirm(ctx))}, []bool{true, false})

	from.do("DEL", keyLease, keyStamps)
	from.do("SET", "another program's", "to")
	same(t, "digest", to.digest(), from.digest())
	same(t, "expiry", to.redis.PExpireTime(ctx, prefix+"new:bytes").Val().Milliseconds(), expiry)
	to.lead()
}

func TestABadBackupChangesNothing(t *testing.T) {
	r := inspectable(t)
	term, _ := r.withShop()
	file := r.backup()
	testenv.Check(t, term.Commit(t.Context(), firstCommit("cart")))
	before := r.digest()
	refused := func(file []byte, phrase string) {
		t.Helper()
		fails(t, errOf(r.Restore(t.Context(), bytes.NewReader(file), true)), phrase)
		same(t, "digest", r.digest(), before)
	}
	text := string(testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(bytes.NewReader(file))))))
	edited := func(from, to string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		testenv.Check(t, errors.Join(errOf(io.WriteString(w, strings.Replace(text, from, to, 1))), w.Close()))
		return packed.Bytes()
	}
	for length := range file {
		refused(file[:length], "cut short")
	}
	// gzip's header is not data, nor are the spare bits before its trailer.
	for i := 10; i < len(file); i++ {
		flipped := slices.Clone(file)
		flipped[i] ^= 0xff
		if a, err := readArchive(bytes.NewReader(flipped)); err == nil {
			same(t, fmt.Sprint("after damage to byte ", i), a, testenv.Must(readArchive(bytes.NewReader(file))))
		}
	}
	refused([]byte(text), "not a backup")
	refused(edited(`"format":1`, `"format":2`), "upgrade")
	refused(edited(`"Zm9ybWF0","MQ=="`, `"Zm9ybWF0","OTk="`), "stored state has format 99")
	refused(edited(`"records":`, `"records":1`), "records")
	refused(edited(`"type":"set"`, `"type":"hash"`), "not a whole")
	refused(edited(`"key":"jobs"`, `"key":"live:lease"`), "out of place")
	refused(edited(`"type":"hash"`, `"type":"zset"`), "state is unchanged")
	r.do("ACL", "SETUSER", "default", "-persist")
	refused(file, "may not run PERSIST")
}

func TestABackupCarriesTheCatalogAndItsFormat(t *testing.T) {
	from, to := open(t, testenv.Redis(t).URL), open(t, testenv.Redis(t).URL)
	commit := firstCommit("shop")
	commit.Policies, commit.Environments = map[string]*rollout.Policy{"careful": {Name: "careful"}}, map[string]*rollout.Environment{"staging": {Name: "staging"}}
	testenv.Check(t, from.lead().Commit(t.Context(), commit))
	var file bytes.Buffer
	testenv.Must(from.Backup(t.Context(), &file))
	testenv.Must(to.Restore(t.Context(), &file, false))
	restored := testenv.Must(to.Catalog(t.Context()))
	same(t, "names", restored.Policies["careful"].Name+" "+restored.Environments["staging"].Name, "careful staging")
	same(t, "format", to.redis.HGet(t.Context(), keyMeta, "format").Val(), "2")
}

func TestAnEmptyRedisIsNotBackedUp(t *testing.T) {
	r := open(t, testenv.Redis(t).URL)
	r.lead()
	fails(t, errOf(r.Backup(t.Context(), io.Discard)), "nothing to back up")
}

func TestABackupIsOfOneMoment(t *testing.T) {
	r := open(t, testenv.Redis(t).URL)
	term, _ := r.withShop()
	written := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 300 && err == nil; i++ {
			err = term.Commit(t.Context(), firstCommit(fmt.Sprint("app-", i)))
		}
		written <- err
	}()
	for done := false; !done; {
		done = len(written) > 0
		a := testenv.Must(readArchive(bytes.NewReader(r.backup())))
		records := slices.DeleteFunc(slices.Clone(a.records), func(r record) bool { return !strings.HasPrefix(r.Key, "app:") })
		apps := a.summary().Apps
		same(t, "records, owners and wants", []int{len(records), len(a.values(keyOwners)) / 2, len(a.values(keyWants("eu-1"))) / 2}, []int{apps, apps, apps})
	}
	testenv.Check(t, <-written)
}

// BenchmarkBackup saves 10,000 apps of about 10 kB and as many answers beside a leader, whose lease must last.
func BenchmarkBackup(b *testing.B) {
	ctx, store := b.Context(), testenv.Must(Open(Config{URL: testenv.Redis(b, "--appendonly", "no").URL}))
	defer store.Close()
	term := testenv.Must(store.Campaign(ctx, "leader"))
	for i := range 10_000 {
		commit := firstCommit(fmt.Sprint("app-", i))
		change := &commit.Changes[0]
		for _, location := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
			change.App.Sites[location] = &model.Site{Drift: model.Flag{On: true, Note: strings.Repeat(fmt.Sprintf("%s%09d", location, i), 100)}}
			change.Sites = append(change.Sites, location)
		}
		commit.Answers = map[model.RequestKey]rollout.Answer{{App: change.App.Name, ID: "1"}: {}}
		testenv.Check(b, errors.Join(term.KeepAlive(ctx), term.Commit(ctx, commit)))
	}
	var leader sync.WaitGroup
	var longest time.Duration
	stop := make(chan struct{})
	leader.Go(func() {
		for {
			select {
			case <-stop:
				return
			case sent := <-time.After(10 * time.Millisecond):
				if _, err := term.Poll(ctx); err != nil {
					b.Error(err)
					return
				}
				longest = max(longest, time.Since(sent))
			}
		}
	})
	var file bytes.Buffer
	for b.Loop() {
		file.Reset()
		testenv.Must(store.Backup(ctx, &file))
	}
	close(stop)
	leader.Wait()
	b.ReportMetric(longest.Seconds(), "longest-renewal-s")
	b.ReportMetric(float64(len(testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(bytes.NewReader(file.Bytes())))))))*3/4e6, "state-MB")
	start := time.Now()
	testenv.Must(store.Restore(ctx, &file, true))
	b.ReportMetric(time.Since(start).Seconds(), "restore-s")
}
