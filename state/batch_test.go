package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestJobsThatShareARoundTripEachGetTheirOwnReply(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		term, _ := r.withShop()
		jobs := make([]model.Job, 1200) // More than one command of a commit takes.
		for i := range jobs {
			jobs[i] = job
			jobs[i].Ticket.Attempt += int64(1 + i)
		}
		testenv.Check(t, term.Commit(ctx, model.Commit{Issued: jobs}))
		r.do("SCRIPT", "FLUSH")
		var workers sync.WaitGroup
		// Some will do, from the last down: the embedded stand-in is too slow for all in one round trip.
		for i := len(jobs) - 1; i >= 0; i -= 7 {
			job, lane := jobs[i], model.Lanes[i%len(model.Lanes)]
			workers.Go(func() {
				if got, err := r.Claim(ctx, job.Ticket, lane); err != nil || got == nil || got.Job.Ticket != job.Ticket {
					t.Errorf("claiming %v gave %+v, %v", job.Ticket, got, err)
				}
				if again, err := r.Claim(ctx, job.Ticket, lane); err != nil || again != nil {
					t.Errorf("claiming %v again gave %+v, %v", job.Ticket, again, err)
				}
			})
		}
		workers.Wait()
	})
}

func TestEveryJobOfARoundTripLearnsThatRedisIsAway(t *testing.T) {
	server := testenv.Redis(t)
	r := open(t, server.URL)
	r.withShop()
	server.Kill()
	var workers sync.WaitGroup
	for range 20 {
		workers.Go(func() {
			fails(t, errOf(r.Report(t.Context(), model.Result{Ticket: ticket})), "connect")
		})
	}
	workers.Wait()
}

// together makes a call for each ticket, all in one batch, and returns their answers.
func together[T any](r rig, tickets []model.Ticket, call func(model.Ticket) (T, error)) []T {
	b, answers := &r.batches, make([]T, len(tickets))
	holds := func(wanted func() bool) {
		testenv.Eventually(r.t, func() error {
			b.mu.Lock()
			defer b.mu.Unlock()
			if !wanted() {
				return errors.New("the batch is not as awaited")
			}
			return nil
		})
	}
	holds(func() bool { return !b.sending })
	b.sending = true
	var calls sync.WaitGroup
	for i, ticket := range tickets {
		calls.Go(func() {
			var err error
			if answers[i], err = call(ticket); err != nil {
				r.t.Error(err)
			}
		})
	}
	holds(func() bool {
		rows := 0
		for _, run := range cmp.Or(b.next, &batch{}).runs {
			rows += run.rows
		}
		return rows == len(tickets)
	})
	b.send(r.redis)
	calls.Wait()
	return answers
}

func TestTheJobsOfOneScriptFareEachAsItWouldAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx, term := t.Context(), r.lead()
		for _, script := range []*redis.Script{claimScript, reportScript, lockScript, unlockScript} {
			testenv.Check(t, script.Load(ctx, r.redis).Err())
		}
		// Every third job has been withdrawn, and another attempt has its lock.
		tickets, owed := make([]model.Ticket, rowsAtOnce+10), func(i int) bool { return i%3 > 0 }
		var stored model.Commit
		for i := range tickets {
			change := firstCommit(fmt.Sprint("app", i)).Changes[0]
			change.Issued[0].Ticket.App = change.App.Name
			if tickets[i] = change.Issued[0].Ticket; !owed(i) {
				change.Issued = nil
				r.do("HSET", keyLocks, change.App.Name+"/eu-1", "99999999999999 5")
			}
			stored.Changes = append(stored.Changes, change)
		}
		testenv.Check(t, term.Commit(ctx, stored))

		claims := together(r, tickets, func(ticket model.Ticket) (*model.Assignment, error) { return r.Claim(ctx, ticket, model.LaneStep) })
		locks := together(r, tickets, func(ticket model.Ticket) (*model.Want, error) { return r.Lock(ctx, ticket, false) })
		unlocks := together(r, tickets, func(ticket model.Ticket) (*model.Want, error) { return r.Unlock(ctx, ticket) })
		reports := together(r, tickets, func(ticket model.Ticket) (bool, error) { return r.Report(ctx, model.Result{Ticket: ticket}) })
		results := r.poll(term).Results
		for i, ticket := range tickets {
			same(t, "claimed", claims[i] != nil && claims[i].Job.Ticket == ticket && claims[i].Want.App == ticket.App, owed(i))
			same(t, "locked", locks[i] != nil && locks[i].App == ticket.App, owed(i))
			same(t, "wanted afterwards", unlocks[i].App, ticket.App)
			same(t, "still locked", r.redis.HExists(ctx, keyLocks, ticket.App+"/eu-1").Val(), !owed(i))
			same(t, "reported", reports[i], owed(i))
			same(t, "has a result", slices.ContainsFunc(results, func(result model.Result) bool { return result.Ticket == ticket }), owed(i))
		}
		same(t, "claims left", len(testenv.Must(term.Claimed(ctx))), 0)
	})
}

func TestAClaimHasTheLocationAsItIsNow(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		term, _ := r.withShop()
		for i, region := range []string{"eu", "us", "eu"} {
			next, at := job, rollout.Location{Name: "eu-1", Region: region}
			next.Ticket.Attempt += int64(1 + i)
			testenv.Check(t, term.Commit(t.Context(), model.Commit{Issued: []model.Job{next}, Locations: map[string]*rollout.Location{"eu-1": &at}}))
			same(t, "location", testenv.Must(r.Claim(t.Context(), next.Ticket, model.LaneStep)).Location, at)
		}
	})
}

// A worker sends no follow-up for a report that the count does not tell from an earlier one.
func TestAReportThatIsRepeatedForALostScriptCountsAsARoundTrip(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		r.do("SCRIPT", "FLUSH")
		testenv.Must(r.Report(t.Context(), model.Result{Ticket: ticket}))
		same(t, "round trips", r.RoundTrips(), 2)
	})
}
