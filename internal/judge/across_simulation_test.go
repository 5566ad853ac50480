package judge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const reportPeriod = 5 * time.Second

// place is one simulated location.
type place struct {
	// size is the requests between two reports, and share the new version's part of them at its first step.
	size  int
	share float64
	// The bad rates of the old version, of the new one beside it, and of the new one alone.
	old, beside, alone float64
	unreached          bool
	// outage is its bad rate during one, which reaches its counters late by so many reports.
	outage float64
	late   int
}

func ten(p place) []place { return slices.Repeat([]place{p}, 10) }

// fleet is one wave, with so many reports from each location at its first step and then at 100%.
type fleet struct {
	name          string
	places        []place
	burst         int
	beside, alone int
	// flaps makes an outage come and go at random. Otherwise it begins at a random report of the last step, and lasts for up to 20.
	flaps bool
	// The bounds are on the percentages of runs, and on the median of the new version's requests until a step passes or it is stopped.
	failed, paused, passed [2]float64
	median                 float64
}

// spot is a place in one run.
type spot struct {
	place
	newer, older source
	part         model.Part
	evidence     model.Evidence
}

// read is what a worker does, without the words.
func (s *spot) read(c Comparer, newer, older model.Counts) {
	var next model.Comparison
	if s.evidence.Comparison != nil {
		next = *s.evidence.Comparison
	}
	c.count(&next, newer, older)
	c.bet(&next)
	s.evidence = model.Evidence{Verdict: rollout.VerdictNoData, Comparison: &next}
	if next.Against == "" {
		s.evidence.Verdict, _ = c.verdict(&next)
	} else if standing := c.standing(&next); standing == asGood {
		s.evidence.Verdict = rollout.VerdictPass
	} else if standing == worse || standing == worseInOutage {
		s.evidence.Verdict = rollout.VerdictFail
	}
}

// ending is how one run went. Requests are the new version's at its last step, until it was stopped or that step first passed.
// With an outage at 100%, only a pass during it counts.
type ending struct {
	failed, paused, passed bool
	stoppedAt, passedAt    float64
}

// outages says for each report whether there is one.
func (f fleet) outages(random *rand.Rand) []bool {
	out := make([]bool, f.beside+f.alone+1)
	from, lasts := random.IntN(f.beside/2), 1+random.IntN(20)
	if f.alone > 0 {
		from = f.beside + 1 + random.IntN(f.alone/2)
	}
	for look := from; look < len(out); look++ {
		out[look] = look < from+lasts && !f.flaps || f.flaps && random.IntN(2) == 0
	}
	return out
}

// report serves a location's requests up to a look, and has them judged there and across locations.
func (f fleet) report(s *spot, a Across, worker Comparer, look int, out []bool) (given float64, failed bool) {
	rate := func(usual float64) float64 {
		if look >= s.late && out[look-s.late] {
			return max(usual, s.outage)
		}
		return usual
	}
	before, since, n := s.evidence, a.Now.Add(-2*reportPeriod), s.size*min(1, look)
	switch {
	case s.unreached:
		s.older.serve(n, rate(s.old))
		worker.Version, worker.Order.Old, worker.Check.Ceiling = "v1", "", new(rollout.Percent(100))
		s.read(worker, s.older.total, model.Counts{})
		a.TakeReading(before, s.evidence, since)
		return 0, false
	case look > f.beside:
		if look == f.beside+1 {
			before.Comparison.Step = model.ComparedStep{Begun: true}
		}
		given = s.newer.serve(n, rate(s.alone)).Requests
		worker.Order.Old, worker.Check.Ceiling = "", new(CeilingAlone(a.Check, &s.part))
	default:
		ours := binomial(s.newer.random, n, s.share)
		given = s.newer.serve(ours, rate(s.beside)).Requests
		s.older.serve(n-ours, rate(s.old))
	}
	s.read(worker, s.newer.total, s.older.total)
	return given, s.evidence.Verdict == rollout.VerdictFail || a.Take(before, s.evidence, since) != ""
}

func (f fleet) run(seed uint64, c Comparer) (e ending) {
	random := rand.New(rand.NewPCG(18, seed))
	all, spots := &model.Gathered{}, make([]spot, len(f.places))
	for i, p := range f.places {
		spots[i] = spot{place: p, newer: source{random: random, burst: f.burst}, older: source{random: random, burst: f.burst}, part: model.Part{Counted: true}}
		if !p.unreached {
			all.Peers++
		}
	}
	layout := Layout{Checks: 1, Locations: len(spots), Pools: min(1, all.Peers-1)}
	c.Order.Among = layout.Among()
	out := f.outages(random)
	var given float64
	for look := range out {
		if look == f.beside+1 {
			given, e.passedAt = 0, 0
			BeginStep(all)
		}
		for i := range spots {
			s := &spots[i]
			a := Across{Check: c.Check, Version: c.Version, Layout: layout, Location: strconv.Itoa(i), Now: time.Unix(1e9, 0).Add(time.Duration(look) * reportPeriod), All: all, Part: &s.part}
			requests, failed := f.report(s, a, c, look, out)
			if given += requests; failed {
				return ending{failed: true, passed: e.passedAt > 0, stoppedAt: given, passedAt: e.passedAt}
			}
			if all.Doubt != nil && !e.paused {
				e.paused, e.stoppedAt = true, given
			}
		}
		passes := all.Doubt == nil && !slices.ContainsFunc(spots, func(s spot) bool {
			return !s.unreached && !Across{Check: c.Check, All: all, Part: &s.part}.Passes(s.evidence)
		})
		if counts := f.alone == 0 || f.places[0].outage == 0 || out[look]; passes && counts && e.passedAt == 0 {
			e.passedAt = given
		}
	}
	e.passed = e.passedAt > 0
	return e
}

func fleets() []fleet {
	quiet, busy := place{size: 50, share: .1, old: .01, beside: .01, alone: .01}, place{size: 500, share: .1, old: .01, beside: .01, alone: .01}
	with := func(p place, change func(*place)) place { change(&p); return p }
	worse := func(p *place) { p.beside = .05 }
	good := place{size: 500, share: .1, old: .005, beside: .005, alone: .005}
	turning, control := with(good, func(p *place) { p.alone = .2 }), with(good, func(p *place) { p.unreached = true })
	hit := func(p place, rate float64, late int) place { p.outage, p.late = rate, late; return p }
	always := func(p place, rate float64) place { p.old, p.beside, p.alone = rate, rate, rate; return p }
	quietly := func(p place) []place { return ten(with(p, func(p *place) { p.size = 50 })) }
	var (
		never, rarely, withBursts = [2]float64{}, [2]float64{0, .1}, [2]float64{0, .5}
		seldom, mostly, surely    = [2]float64{0, 5}, [2]float64{90, 100}, [2]float64{97, 100}
		whatever                  = [2]float64{0, 100}
	)
	return []fleet{
		{name: "One busy: identical", places: []place{busy}, burst: 1, beside: 40, failed: rarely, passed: mostly, median: 650},
		{name: "Ten quiet: identical", places: ten(quiet), burst: 1, beside: 40, failed: rarely, passed: mostly, median: 650},
		{name: "Ten quiet: identical, in bursts of five", places: ten(quiet), burst: 5, beside: 40, failed: withBursts, passed: whatever},
		{name: "Ten quiet: identical, an outage takes all to 50%", places: ten(hit(quiet, .5, 0)), burst: 1, beside: 40, failed: rarely, passed: whatever},
		{name: "Identical, 10% bad at a share of 50% and 0.1% at 5%", burst: 1, beside: 40, failed: rarely, passed: mostly,
			places: []place{with(always(busy, .1), func(p *place) { p.share = .5 }), with(always(busy, .001), func(p *place) { p.share = .05 })}},
		{name: "One busy: 5% against 1%", places: []place{with(busy, worse)}, burst: 1, beside: 40, failed: surely, passed: seldom, median: 400},
		{name: "Ten quiet: 5% against 1%", places: ten(with(quiet, worse)), burst: 1, beside: 40, failed: surely, passed: seldom, median: 400},

		{name: "At 100%: identical", places: []place{good, control}, burst: 1, beside: 20, alone: 40, failed: rarely, paused: seldom, passed: surely},
		{name: "At 100%: identical, in bursts of five", places: []place{good, control}, burst: 5, beside: 20, alone: 40, failed: withBursts, paused: seldom, passed: mostly},
		{name: "At 100%: identical, always 8% here and 0.5% there", places: []place{always(good, .08), control}, burst: 1, beside: 20, alone: 40, failed: rarely, paused: seldom, passed: surely},
		{name: "At 100%: identical, a client takes both to 35%", places: []place{always(good, .35), control}, burst: 1, beside: 20, alone: 40, failed: rarely, paused: surely, passed: rarely},
		{name: "At 100%: identical, an outage takes all to 20%", places: []place{hit(good, .2, 0), hit(control, .2, 1)}, burst: 1, beside: 20, alone: 40, failed: rarely, paused: mostly, passed: seldom},
		{name: "At 100%: identical, 20% here and 4% there", places: []place{hit(good, .2, 0), hit(control, .04, 0)}, burst: 1, beside: 20, alone: 40, failed: rarely, paused: mostly, passed: seldom},
		{name: "At 100%: identical, an outage comes and goes", places: []place{hit(good, .2, 0), hit(control, .2, 0)}, flaps: true, burst: 1, beside: 20, alone: 40, failed: rarely, paused: mostly, passed: seldom},
		{name: "At 100%: ten quiet, identical", places: append(quietly(good), control), burst: 1, beside: 20, alone: 10, failed: rarely, paused: seldom, passed: surely, median: 500},
		{name: "At 100% after 8 reports of one quiet: identical, in bursts of five", places: []place{with(always(quiet, .02), func(p *place) { p.share = .25 })}, burst: 5, beside: 8, alone: 40, failed: withBursts, paused: seldom, passed: mostly},
		{name: "12% at 100% after 8 reports of one quiet without errors", places: []place{{size: 50, share: .25, alone: .12}}, burst: 1, beside: 8, alone: 40, failed: whatever, paused: whatever, passed: seldom},
		{name: "The same in three", places: slices.Repeat([]place{{size: 50, share: .25, alone: .12}}, 3), burst: 1, beside: 8, alone: 40, failed: whatever, paused: whatever, passed: seldom},
		{name: "20% at 100%, with a control", places: []place{turning, control}, burst: 1, beside: 20, alone: 40, failed: surely, paused: seldom, passed: never},
		{name: "20% at 100%, with a control, in bursts of five", places: []place{turning, control}, burst: 5, beside: 20, alone: 40, failed: mostly, paused: whatever, passed: never},
		{name: "20% at 100%, with none", places: []place{turning}, burst: 1, beside: 20, alone: 40, failed: rarely, paused: surely, passed: never},
		{name: "20% at 100% in ten quiet, with a control", places: append(quietly(turning), control), burst: 1, beside: 20, alone: 40, failed: mostly, paused: whatever, passed: rarely},
	}
}

// With -v and -all-runs this prints the table that docs/evidence.md quotes from. Its columns are the case, and the part of
// the runs that was rolled back, that paused, and that could have passed. In brackets is the median of the new version's requests until then.
func TestSimulatedFleets(t *testing.T) {
	t.Parallel()
	runs, comparer := 100, defaultComparer()
	if *allRuns {
		runs = 10_000
	}
	for _, f := range fleets() {
		var failed, paused, passed stops
		for seed := range runs {
			e := f.run(uint64(seed), comparer)
			if e.failed {
				failed = append(failed, e.stoppedAt)
			} else if e.paused {
				paused = append(paused, e.stoppedAt)
			}
			if e.passed {
				passed = append(passed, e.passedAt)
			}
		}
		row, commonest := "| "+f.name, failed
		for i, s := range []stops{failed, paused, passed} {
			rate, bounds := 100*float64(len(s))/float64(runs), [][2]float64{f.failed, f.paused, f.passed}[i]
			if row += fmt.Sprintf(" | %.2f%%", rate); rate > 50 {
				row, commonest = row+fmt.Sprintf(" (%.0f)", s.median()), s
			}
			if rate < bounds[0] || rate > bounds[1] {
				t.Errorf("%s: %.2f%% %s, want %v%% to %v%%", f.name, rate, []string{"failed", "paused", "passed"}[i], bounds[0], bounds[1])
			}
		}
		t.Log(row + " |")
		if f.median > 0 && len(commonest) > 0 && commonest.median() > f.median {
			t.Errorf("%s: a median of %v requests, want at most %v", f.name, commonest.median(), f.median)
		}
	}
}
