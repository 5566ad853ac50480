package leader

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

// A round decides no more once it has this much to commit, or has taken this long, since a take-back may be waiting for the next.
const (
	maxRoundWeight = 2 << 20
	maxRoundTime   = 25 * time.Millisecond
	// leastInputs is how many apps get their results before a round gives way to a take-back, so that a stream of those starves none.
	leastInputs = 8
	// slowDecision is how long one takes that may by itself be why a lease ran out.
	slowDecision = 250 * time.Millisecond
)

// budget is what a round's decisions have used.
type budget struct {
	clock   func() time.Time
	began   time.Time
	weight  int
	decided []decisionKey
	// free is how many decisions the round may make whatever they cost.
	free int
	// oversized describes the last decision, if that used up the budget by itself.
	oversized string
}

// decisionKey names a decision for an app: on the request at a place in the stream or, with no place, on its results and timers.
type decisionKey struct {
	app     string
	request model.Cursor
}

func (b *budget) spent() bool {
	return len(b.decided) >= b.free && (b.weight >= maxRoundWeight || b.clock().Sub(b.began) >= maxRoundTime)
}

// hasRoomFor gives a round to itself to a decision whose commit has failed before, so that another failure can be laid to it.
func (r *Round) hasRoomFor(key decisionKey) bool {
	decided := r.budget.decided
	return len(decided) == 0 || !r.budget.spent() && !r.Quarantine.suspects(key) && !r.Quarantine.suspects(decided[0])
}

// givesWay reports whether a round that has decided for some apps should end for a take-back.
func (r *Round) givesWay(decided int) bool { return decided >= leastInputs && r.takeBackWaits() }

// Overtaken reports whether a poll should be dropped for a take-back that has come meanwhile.
// That never happens right after a take-back's round, so that a stream of them starves no result.
func (l *Leader) Overtaken() bool { return l.last != endedForTakeBack && l.takeBackWaits() }

// takeBackWaits leaves out one that would wait behind other requests, and so gain nothing.
func (l *Leader) takeBackWaits() bool {
	return len(l.Requests) == 0 && l.TakeBackCame != nil && l.TakeBackCame()
}

// NeedsResults reports whether the next round has a use for a poll's results and timers: not if it is a take-back's, or has some left over.
func (l *Leader) NeedsResults() bool {
	return len(l.inputs) == 0 && (l.last == endedForTakeBack || l.leadingTakeBacks() == 0)
}

func (b *budget) covers(app string) bool {
	return slices.ContainsFunc(b.decided, func(key decisionKey) bool { return key.app == app })
}

func (b *budget) charge(key decisionKey, weight int, began time.Time) {
	b.weight, b.decided = b.weight+weight, append(b.decided, key)
	if took := b.clock().Sub(began); weight >= maxRoundWeight || took >= slowDecision {
		b.oversized = fmt.Sprintf("%d MiB, decided in %v", weight>>20, took.Round(time.Millisecond))
	}
}

// Weight is roughly how many bytes the round's decisions for apps take.
func (r *Round) Weight() int { return r.budget.weight }
