package leader

import (
	"fmt"
	"maps"
	"time"

	"github.com/tidegate/tidegate/internal/backoff"
)

const (
	// A decision is set aside once so many failed commits are laid to it. One may have been Redis's fault.
	maxOverruns = 2
	// Each try after that costs every app a term, so the wait doubles, up to this many times.
	maxDoublings = 6
)

// Quarantine holds what is set aside for a while, with its routers as they are, so that one app
// cannot stop all others. It outlives a term.
type Quarantine struct {
	period time.Duration
	// apps are those whose record cannot be read or decided on.
	apps map[string]hold
	// overruns are decisions that were in a commit that failed, as a version that was stored before today's limits can cause.
	// The app's other requests are still decided, since an abort is the way out.
	overruns map[decisionKey]hold
}

// hold is why something is set aside, and until when.
type hold struct {
	// cause is nil unless it is set aside now.
	cause error
	until time.Time
	// terms counts those whose end is laid to this decision.
	terms int
}

// NewQuarantine returns an empty one, which lets things out after a period.
func NewQuarantine(period time.Duration) Quarantine {
	return Quarantine{period: period, apps: map[string]hold{}, overruns: map[decisionKey]hold{}}
}

func (q Quarantine) of(key decisionKey) hold {
	if h, found := q.apps[key.app]; found {
		return h
	}
	return q.overruns[key]
}

func (q Quarantine) suspects(key decisionKey) bool {
	_, found := q.overruns[key]
	return found
}

// release lets out what has had its time. It is called only between rounds, so that
// an app that a round did not load stays set aside until that round ends.
func (q Quarantine) release(now time.Time) {
	maps.DeleteFunc(q.apps, func(_ string, h hold) bool { return !now.Before(h.until) })
	for key, h := range q.overruns {
		if !now.Before(h.until) {
			q.overruns[key] = hold{terms: h.terms}
		}
	}
}

// Failed tells the leader that the round could not be stored, which ends the term. Each of its decisions is then tried alone.
// The failure counts against one that was very large, or that failed alone. That may add to Faults.
func (r *Round) Failed(failure error) {
	q, decided := r.Quarantine, r.budget.decided
	if len(decided) == 0 {
		return
	}
	key := decided[len(decided)-1]
	if r.budget.oversized == "" && !q.suspects(key) {
		for _, key := range decided {
			q.overruns[key] = hold{}
		}
		return
	}
	h := hold{terms: q.overruns[key].terms + 1}
	if h.terms >= maxOverruns {
		h.cause = fmt.Errorf("the change could not be stored in %d tries (%w); mend that, and send the request again", h.terms, failure)
		if r.budget.oversized != "" {
			h.cause = fmt.Errorf("the change (%s) could not be stored within the leader's lease in %d tries (%w); abort what is under way, or send a smaller Rollout",
				r.budget.oversized, h.terms, failure)
		}
		h.until = r.now.Add(backoff.Delay(q.period, q.period<<maxDoublings, h.terms-maxOverruns+1))
		r.Faults = append(r.Faults, Fault{Message: "setting a decision aside", App: key.app, Err: h.cause})
	}
	q.overruns[key] = h
}

// forgetOverruns is for decisions that have been committed. After a request, the app's results and timers get another try.
func (q Quarantine) forgetOverruns(committed []decisionKey) {
	for _, key := range committed {
		delete(q.overruns, key)
		inputs := decisionKey{app: key.app}
		if h, found := q.overruns[inputs]; found {
			q.overruns[inputs] = hold{terms: h.terms}
		}
	}
}
