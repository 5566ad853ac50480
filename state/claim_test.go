package state

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestAnAttemptIsClaimedOnceAndReportedOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		term, app := r.withShop()
		before, claim, after := r.poll(term).Now, testenv.Must(r.Claim(ctx, ticket, model.LaneStep)), r.poll(term).Now
		same(t, "claim", claim, &model.Assignment{Job: job, Location: eu1, Want: app.Sites["eu-1"].Want, ClaimedAt: claim.ClaimedAt, LocationsMark: claim.LocationsMark})
		same(t, "locations are marked", claim.LocationsMark != "", true)
		same(t, "dated by Redis", !claim.ClaimedAt.Before(before) && !claim.ClaimedAt.After(after), true)
		same(t, "second claim", testenv.Must(r.Claim(ctx, ticket, model.LaneStep)), nil)
		same(t, "claimed", testenv.Must(term.Claimed(ctx)), map[model.Ticket]bool{ticket: true})
		r.do("ZADD", keyClaims, 1, ticket.String())
		same(t, "extended", testenv.Must(r.Extend(ctx, ticket)), true)
		same(t, "expiry moved", r.redis.ZScore(ctx, keyClaims, ticket.String()).Val() > 1, true)

		result := model.Result{Ticket: ticket, Generation: 7}
		same(t, "report", testenv.Must(r.Report(ctx, result)), true)
		same(t, "second report", testenv.Must(r.Report(ctx, result)), false)
		same(t, "claim after the end", testenv.Must(r.Claim(ctx, ticket, model.LaneStep)), nil)
		for range 2 {
			same(t, "results", r.poll(term).Results, []model.Result{result})
		}
		testenv.Check(t, term.Commit(ctx, model.Commit{ResultsUsed: 1}))
		same(t, "results after use", r.poll(term).Results, nil)
	})
}

func TestAnExpiredOrWithdrawnClaimIsOver(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		term, app := r.withShop()
		isOver := func() {
			t.Helper()
			same(t, "results", r.poll(term).Results, []model.Result{model.LostResult(ticket)})
			same(t, "extended", testenv.Must(r.Extend(ctx, ticket)), false)
			same(t, "late report", testenv.Must(r.Report(ctx, model.Result{Ticket: ticket})), false)
			same(t, "late claim", testenv.Must(r.Claim(ctx, ticket, model.LaneStep)), nil)
		}
		testenv.Must(r.Claim(ctx, ticket, model.LaneStep))
		r.do("ZADD", keyClaims, 1, ticket.String())
		isOver()

		testenv.Check(t, term.Commit(ctx, model.Commit{Issued: []model.Job{job}}))
		testenv.Must(r.Claim(ctx, ticket, model.LaneStep))
		testenv.Check(t, term.Commit(ctx, model.Commit{Changes: []model.Change{{App: app, Withdrawn: []model.Ticket{ticket}}}}))
		isOver()
	})
}

func TestAPostponedResultComesBackAsLostAtItsTime(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		term, results := r.lead(), []model.Result{{Ticket: ticket}}
		testenv.Check(t, term.Postpone(t.Context(), results, time.Now().Add(time.Hour)))
		same(t, "early", r.poll(term).Results, nil)
		testenv.Check(t, term.Postpone(t.Context(), results, time.UnixMilli(1)))
		for range 2 {
			same(t, "due", r.poll(term).Results, []model.Result{model.LostResult(ticket)})
		}
	})
}

func TestAttemptsTakeTurnsAtARouter(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx, other := t.Context(), ticket
		other.Attempt++
		_, app := r.withShop()
		want, start := &app.Sites["eu-1"].Want, time.Now()
		isHeldAgainst := func(ticket model.Ticket) {
			t.Helper()
			if testenv.Must(r.Lock(ctx, ticket, false)) != nil && time.Since(start) < model.ClaimTTL {
				t.Error("two attempts hold the lock")
			}
		}
		same(t, "lock", testenv.Must(r.Lock(ctx, ticket, false)), want)
		isHeldAgainst(other)
		same(t, "seized", testenv.Must(r.Lock(ctx, other, true)), want)
		same(t, "unlock by the loser", testenv.Must(r.Unlock(ctx, ticket)), want)
		isHeldAgainst(ticket)
		testenv.Must(r.Unlock(ctx, other))
		same(t, "freed", testenv.Must(r.Lock(ctx, ticket, false)), want)
		r.do("HSET", keyLocks, "shop/eu-1", "1 5")
		same(t, "expired", testenv.Must(r.Lock(ctx, other, false)), want)
	})
}

func TestAProcessIsListedWhileItAttends(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx, leave := context.WithCancel(t.Context())
		term, left := r.lead(), make(chan struct{})
		go func() { r.Attend(ctx, rollout.Process{ID: "me"}); close(left) }()
		testenv.Eventually(t, func() error {
			r.poll(term)
			if live := testenv.Must(r.Processes(ctx)); len(live) != 1 || !live[0].Leader {
				return fmt.Errorf("listed: %v", live)
			}
			return nil
		})
		leave()
		<-left
		same(t, "listed", len(testenv.Must(r.Processes(t.Context()))), 0)
	})
}

func TestManyClaimsAreRenewedTogetherAndNoLostOneComesBack(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		var all, gone []model.Ticket
		for i := range 2*extendedAtOnce + 10 {
			next := ticket
			next.Attempt = int64(i)
			if all = append(all, next); i%50 == 0 {
				gone = append(gone, next)
			} else {
				r.do("ZADD", keyClaims, 1, next.String())
			}
		}
		same(t, "lost", testenv.Must(r.ExtendAll(t.Context(), all)), gone)
		same(t, "renewed", r.redis.ZCount(t.Context(), keyClaims, "2", "+inf").Val(), int64(len(all)-len(gone)))
	})
}
