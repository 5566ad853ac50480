package state

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestATermThatIsOverCanWriteNothing(t *testing.T) {
	for name, end := range map[string]func(rig){
		"deposed":        func(r rig) { r.do("HSET", keyLease, "renewed", 1); r.lead() },
		"clock set back": func(r rig) { r.do("HSET", keyLease, "renewed", time.Now().Add(time.Hour).UnixMilli()); r.lead() },
		"rewound":        func(r rig) { r.do("HINCRBY", keyMeta, "revision", -1) },
		"emptied":        func(r rig) { r.do("FLUSHALL") },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, r rig) {
				term, _ := r.withShop()
				end(r)
				fails(t, term.Commit(t.Context(), firstCommit("late")), "DEPOSED")
				fails(t, errOf(term.Poll(t.Context())), "DEPOSED")
				same(t, "late record", r.redis.Exists(t.Context(), keyApp("late")).Val(), 0)
			})
		})
	}
}

func TestTheLeaseHasOneHolderUntilItResigns(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		first := r.lead()
		same(t, "freed by its holder", testenv.Must(first.Resign(t.Context())), true)
		before := time.Now()
		r.lead()
		same(t, "freed by the one before", testenv.Must(first.Resign(t.Context())), false)
		if rival := testenv.Must(r.Campaign(t.Context(), "rival")); rival != nil && time.Since(before) < leaseTTL {
			t.Error("a rival took a live lease")
		}
	})
}

func TestATermStepsDownOnItsOwnClockUnlessKeptAlive(t *testing.T) {
	r := open(t, testenv.Redis(t).URL)
	term := r.lead()
	soon := time.Now().Add(leaseTTL * 3 / 4)
	term.trustedUntil = soon
	testenv.Check(t, term.KeepAlive(t.Context()))
	same(t, "renewed", term.trustedUntil.After(soon), true)

	term.trustedUntil = time.Now()
	if err := term.Commit(t.Context(), firstCommit("late")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a commit past the deadline gave %v", err)
	}
	same(t, "apps", len(testenv.Must(r.AppNames(t.Context()))), 0)
}

func TestACommitComesBackAsItWasAndIsUndoneByTheNext(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx, term, commit := t.Context(), r.lead(), firstCommit("shop")
		change, request := &commit.Changes[0], model.RequestKey{App: "shop", ID: "a:b c"}
		change.WakeAt, change.Died = time.UnixMilli(1), []rollout.DeadJob{{ID: "d1"}}
		commit.Cursor = &model.Cursor{Sequence: 1 << 60, Time: time.Unix(1798217700, 123456789).UTC()}
		commit.Events = []rollout.Event{{ID: "1"}, {ID: "2"}}
		commit.Answers = map[model.RequestKey]rollout.Answer{request: {Verdict: rollout.RequestAccepted}}
		testenv.Check(t, term.Commit(ctx, commit))

		app := change.App
		same(t, "app", testenv.Must(r.Apps(ctx, []string{"shop", "none"})), []model.Loaded{{App: app}, {App: model.NewApp("none")}})
		same(t, "wants", testenv.Must(r.Wants(ctx, "eu-1")), []model.Want{app.Sites["eu-1"].Want})
		same(t, "dead", testenv.Must(r.DeadJobs(ctx)), change.Died)
		same(t, "answers", testenv.Must(term.Answers(ctx, []model.RequestKey{request, {App: "cart", ID: request.ID}})), commit.Answers)
		same(t, "due", r.poll(term).Due, []string{"shop"})
		snapshot := model.Snapshot{
			Locations: map[string]rollout.Location{"eu-1": eu1}, Freezes: map[string]rollout.Freeze{}, Owners: map[model.RouteKey]string{change.Claimed[0]: "shop"},
			Jobs: []model.Job{job}, Outbox: len(commit.Events), Cursor: commit.Cursor, Watches: map[string]model.Watch{},
			Policies: map[string]rollout.Policy{}, Environments: map[string]rollout.Environment{},
		}
		same(t, "snapshot", testenv.Must(term.Snapshot(ctx)), snapshot)

		delete(app.Sites, "eu-1")
		later := time.Now().Add(time.Hour).Truncate(time.Millisecond)
		testenv.Check(t, term.Commit(ctx, model.Commit{EventsSent: 1, Changes: []model.Change{{
			App: app, Sites: change.Sites, Wants: change.Wants, Released: change.Claimed, Cleared: []string{"d1"},
			Withdrawn: []model.Ticket{ticket}, WakeAt: later.Add(-time.Microsecond),
		}}}))
		snapshot.Owners, snapshot.Jobs, snapshot.Outbox = map[model.RouteKey]string{}, []model.Job{}, len(commit.Events)-1
		same(t, "outbox", testenv.Must(term.Outbox(ctx, 0, snapshot.Outbox)), commit.Events[1:])
		same(t, "snapshot", testenv.Must(term.Snapshot(ctx)), snapshot)
		same(t, "app", testenv.Must(r.Apps(ctx, []string{"shop"}))[0].App, app)
		poll := r.poll(term)
		same(t, "next wake", poll.NextWake.UnixMilli(), later.UnixMilli())
		same(t, "left over", len(poll.Due)+len(testenv.Must(r.Wants(ctx, "eu-1")))+len(testenv.Must(r.DeadJobs(ctx))), 0)
	})
}

func TestACommitThatTheACLWouldCutShortWritesNothing(t *testing.T) {
	r := open(t, testenv.Redis(t).URL)
	r.do("ACL", "SETUSER", "default", "-sadd")
	fails(t, r.lead().Commit(t.Context(), firstCommit("shop")), "may not run SADD")
	same(t, "record", r.redis.Exists(t.Context(), keyApp("shop")).Val(), 0)
}

func TestANewerFormatIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		testenv.Check(t, r.Check(t.Context()))
		r.do("HSET", keyMeta, "format", model.Format+1)
		fails(t, r.Check(t.Context()), "upgrade")
		fails(t, errOf(r.Campaign(t.Context(), "old")), "upgrade")
	})
}

func TestTheCatalogIsStoredAndRaisesTheFormatForGood(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		format := func() string { return r.redis.HGet(t.Context(), keyMeta, "format").Val() }
		term, _ := r.withShop()
		same(t, "format without a catalog", format(), "1")
		careful, staging := rollout.Policy{Name: "careful"}, rollout.Environment{Name: "staging", Locations: []string{"eu-1"}}
		testenv.Check(t, term.Commit(t.Context(), model.Commit{
			Policies: map[string]*rollout.Policy{"careful": &careful}, Environments: map[string]*rollout.Environment{"staging": &staging},
		}))
		want := model.Catalog{Policies: map[string]rollout.Policy{"careful": careful}, Environments: map[string]rollout.Environment{"staging": staging}}
		same(t, "catalog", testenv.Must(r.Catalog(t.Context())), want)
		for _, fleet := range []model.Snapshot{testenv.Must(term.Snapshot(t.Context())), testenv.Must(r.Rehearsal(t.Context(), nil)).Fleet} {
			same(t, "fleet", model.Catalog{Policies: fleet.Policies, Environments: fleet.Environments}, want)
		}

		testenv.Check(t, term.Commit(t.Context(), model.Commit{Policies: map[string]*rollout.Policy{"careful": nil}, Environments: map[string]*rollout.Environment{"staging": nil}}))
		left := testenv.Must(r.Catalog(t.Context()))
		same(t, "documents left", len(left.Policies)+len(left.Environments), 0)
		testenv.Must(term.Resign(t.Context()))
		r.lead()
		same(t, "format under the next leader", format(), "2")
	})
}

func TestOneUnreadableRecordSpoilsNoOther(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		_, shop := r.withShop()
		r.do("HSET", keyApp("shop"), "later", `{"name":"other","lastNumber":9}`)
		r.do("SET", keyApp("text"), "x")
		r.do("HSET", keyApp("torn"), fieldHeader, "{")
		r.do("HSET", keyApp("newer"), fieldHeader, `{"format":99,"versions":"other"}`)
		loaded := testenv.Must(r.Apps(t.Context(), []string{"text", "torn", "newer", "shop"}))
		fails(t, loaded[0].Err, "unreadable")
		fails(t, loaded[1].Err, "unreadable")
		fails(t, loaded[2].Err, "upgrade")
		same(t, "shop", loaded[3], model.Loaded{App: shop})
	})
}

func TestAMalformedURLIsNotRepeated(t *testing.T) {
	for _, url := range []string{
		"redis://:a%zz@host", "redis://:1/secret@host", "redis://u:a@b/secret@host", "redis://:?secret@host", "redis://:1#secret@host", "secret:a@host",
	} {
		fails(t, errOf(Open(Config{URL: url})), "the Redis URL is malformed")
	}
}

func TestARenewalLeavesResultsAndTimersToTheNextPoll(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		term, app := r.withShop()
		testenv.Check(t, term.Commit(t.Context(), model.Commit{Changes: []model.Change{{App: app, WakeAt: time.Unix(1, 0)}}}))
		testenv.Must(r.Report(t.Context(), model.Result{Ticket: ticket}))
		if got := testenv.Must(term.Renew(t.Context())); len(got.Results)+len(got.Due) > 0 || !got.More || got.Now.IsZero() {
			t.Errorf("the renewal gave %+v", got)
		}
		poll := r.poll(term)
		same(t, "results", poll.Results, []model.Result{{Ticket: ticket}})
		same(t, "due", poll.Due, []string{"shop"})
	})
}
