package judge

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

const simulatedRuns = 1000

var allRuns = flag.Bool("all-runs", false, "simulate 10,000 runs of each comparison, as for docs/evidence.md")

func defaultComparer() Comparer {
	check := plan.CheckWithDefaults(rollout.Check{Compare: &rollout.CompareCheck{}})
	return Comparer{Check: *check.Compare, Order: model.CompareOrder{Old: "v1", Among: 1}, Version: "v2"}
}

// source makes one version's requests. Bursts run on from one look into the next.
type source struct {
	random *rand.Rand
	burst  int
	owed   int
	total  model.Counts
}

func (s *source) serve(n int, rate float64) model.Counts {
	window := model.Counts{Requests: float64(n)}
	begins := rate / (float64(s.burst)*(1-rate) + rate) // The chance that a request outside a burst begins one.
	for n > 0 {
		if s.owed == 0 {
			if n -= gap(s.random, begins); n <= 0 {
				break
			}
			s.owed = s.burst
		}
		bad := min(n, s.owed)
		window.Bad, s.owed, n = window.Bad+float64(bad), s.owed-bad, n-bad
	}
	s.total = sum(s.total, window)
	return window
}

// gap draws how many trials fail before one succeeds.
func gap(random *rand.Rand, chance float64) int {
	if chance == 0 {
		return math.MaxInt32
	}
	return int(random.ExpFloat64() / -math.Log1p(-chance))
}

func binomial(random *rand.Rand, n int, chance float64) (hits int) {
	for n -= gap(random, chance); n > 0; n -= 1 + gap(random, chance) {
		hits++
	}
	return hits
}

type scenario struct {
	name             string
	oldRate, newRate float64
	burst            int
	// outage is both versions' bad rate for a tenth of the run, from a random look. With waves, each side's is up to that far off in each look.
	outage, waves float64
	// client is the part of all requests that come from one client and fail. The new version gets them, and the old one had them before.
	client float64
	// pastRate is the old version's bad rate before the rollout, if that was another.
	pastRate float64
	// dispersion is the check's, if it is set.
	dispersion float64
	// size is the requests of both in a look, of which the new version gets a tenth.
	size, looks, runs int
	// The bounds on the percentage of runs that are rolled back, on the median of requests until then, and on the percentage that pass.
	least, most, median, passing float64
}

// stops holds the requests that the new version had been given in each run in which something happened.
type stops []float64

func (s stops) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (sc scenario) percent(s stops) float64 { return 100 * float64(len(s)) / float64(sc.runs) }

func (sc scenario) cell(s stops, withMedian bool) string {
	text := fmt.Sprintf("%.2f%%", sc.percent(s))
	if withMedian && len(s) > 0 {
		text += fmt.Sprintf(" (%.0f)", s.median())
	}
	return text
}

// results holds each method's rollbacks, and the shipped test's first passes.
type results struct{ shipped, threshold, zTest, passed stops }

// run gives the same traffic to the shipped test, to a threshold of 5% on three looks in a row, and to a one-sided
// z-test at 0.05 on the totals. It is Comparer.Next without the wording, which would take most of the time.
func (sc scenario) run(c Comparer, random *rand.Rand, into *results) {
	const history = 100_000
	newer, older := source{random: random, burst: max(1, sc.burst)}, source{random: random, burst: max(1, sc.burst)}
	// The old version's counters begin with its past, in which chance is drawn from the normal approximation.
	usual := cmp.Or(sc.pastRate, sc.oldRate*(1-sc.client)+sc.client)
	before := counts(math.Round(history*usual+random.NormFloat64()*math.Sqrt(history*usual*(1-usual)*float64(older.burst))), history)
	var s model.Comparison
	c.count(&s, newer.total, before)
	outageFrom, streak := random.IntN(sc.looks*9/10), 0
	records := [...]*stops{&into.shipped, &into.threshold, &into.zTest, &into.passed}
	var stopped [len(records)]bool
	for look := 0; look < sc.looks && (!stopped[0] || !stopped[1] || !stopped[2]); look++ {
		newRate, oldRate := sc.newRate, sc.oldRate
		if sc.outage > 0 && look >= outageFrom && look < outageFrom+sc.looks/10 {
			newRate, oldRate = sc.outage+sc.waves*(2*random.Float64()-1), sc.outage+sc.waves*(2*random.Float64()-1)
		}
		failing := binomial(random, sc.size, sc.client)
		n := (sc.size - failing) / 10
		if sc.size < 1000 {
			n = binomial(random, sc.size-failing, 0.1)
		}
		pinned := counts(float64(failing), float64(failing))
		window := sum(newer.serve(n, newRate), pinned)
		newer.total = sum(newer.total, pinned)
		older.serve(sc.size-failing-n, oldRate)
		if streak++; window.Bad <= 0.05*window.Requests {
			streak = 0
		}
		found := notReady
		if !stopped[0] {
			c.count(&s, newer.total, sum(before, older.total))
			c.bet(&s)
			found = c.standing(&s)
		}
		for i, stop := range [...]bool{found == worse || found == worseInOutage, streak >= 3, zScore(newer.total, older.total) > 1.645, found == asGood} {
			if stop && !stopped[i] {
				stopped[i], *records[i] = true, append(*records[i], newer.total.Requests)
			}
		}
	}
}

func zScore(a, b model.Counts) float64 {
	pooled := (a.Bad + b.Bad) / (a.Requests + b.Requests)
	return (a.Bad/a.Requests - b.Bad/b.Requests) / math.Sqrt(pooled*(1-pooled)*(1/a.Requests+1/b.Requests))
}

var scenarios = []scenario{
	{name: "Identical, 1% bad", oldRate: .01, newRate: .01, most: .1},
	{name: "Identical, in bursts of five", oldRate: .01, newRate: .01, burst: 5, most: .5},
	{name: "Identical, an outage takes both to 15%", oldRate: .01, newRate: .01, outage: .15, most: .1},
	{name: "Identical, an outage takes both to 50%", oldRate: .01, newRate: .01, outage: .5, most: .1},
	{name: "Identical, an outage takes each to 40-100%, look by look", oldRate: .01, newRate: .01, outage: .7, waves: .3, most: .1},
	{name: "Identical, 30% bad", oldRate: .3, newRate: .3, looks: 20, most: .1},
	{name: "5% against 1%", oldRate: .01, newRate: .05, least: 100, median: 400, passing: 5},
	{name: "5% against none", newRate: .05, least: 100, median: 400, passing: 5},
	{name: "5% against 1%, in bursts of five", oldRate: .01, newRate: .05, burst: 5, least: 99, median: 1500, passing: 5},
	{name: "2% against 1%", oldRate: .01, newRate: .02, least: 25, median: 10_000},
	{name: "100% against 30%", oldRate: .3, newRate: 1, least: 100, median: 500, passing: .01},
	{name: "100% against 80%", oldRate: .8, newRate: 1, least: 100, median: 1500, passing: .01},
	{name: "A failing client with 2% of requests moves over", oldRate: .01, newRate: .01, client: .02, most: 2, passing: .01},
	{name: "A failing client with 0.5% moves over", oldRate: .01, newRate: .01, client: .005, most: 20, passing: 5},
	{name: "A failing client with 2% begins on the new version", oldRate: .01, newRate: .01, client: .02, pastRate: .01, least: 100, passing: .01},
	{name: "5% against 1%, where the old version had 1.4% before", oldRate: .01, newRate: .05, pastRate: .014, passing: 5},

	{name: "Identical, 1% bad", size: 100, looks: 500, oldRate: .01, newRate: .01, most: .1},
	{name: "Identical, in bursts of five", size: 100, looks: 500, oldRate: .01, newRate: .01, burst: 5, most: .5},
	{name: "5% against 1%", size: 100, looks: 500, oldRate: .01, newRate: .05, least: 100, median: 250, passing: 5},
	{name: "5% against 1%, in bursts of five", size: 100, looks: 500, oldRate: .01, newRate: .05, burst: 5, least: 95, median: 1500, passing: 5},
	{name: "100% against 30%", size: 100, looks: 500, oldRate: .3, newRate: 1, least: 100, median: 200, passing: .01},
	{name: "A failing client with 2% of requests moves over", size: 100, oldRate: .01, newRate: .01, client: .02, most: 10, passing: .01},

	{name: "Identical, 1% bad", size: 10, looks: 1000, oldRate: .01, newRate: .01, most: .1},
	{name: "Identical, in bursts of five", size: 10, looks: 1000, oldRate: .01, newRate: .01, burst: 5, most: .5},
	{name: "Identical, an outage takes both to 50%", size: 10, looks: 1000, oldRate: .01, newRate: .01, outage: .5, most: .1},
	{name: "5% against 1%", size: 10, looks: 1000, oldRate: .01, newRate: .05, least: 95, median: 250, passing: 5},

	{name: "Identical, in bursts of five", size: 20_000, oldRate: .01, newRate: .01, burst: 5, most: .5},
	{name: "5% against 1%", size: 20_000, oldRate: .01, newRate: .05, least: 100, median: 8000, passing: 5},

	{name: "dispersion 1: identical, in bursts of five", dispersion: 1, oldRate: .01, newRate: .01, burst: 5, least: 5},
	{name: "dispersion 1: 5% against 1%", dispersion: 1, oldRate: .01, newRate: .05, least: 100, median: 300},
	{name: "dispersion 2: identical, in bursts of five", dispersion: 2, oldRate: .01, newRate: .01, burst: 5, most: 6},
	{name: "dispersion 2: 5% against 1%", dispersion: 2, oldRate: .01, newRate: .05, least: 100, median: 500},
	{name: "dispersion 5: identical, in bursts of five", dispersion: 5, oldRate: .01, newRate: .01, burst: 5, most: .5},
	{name: "dispersion 5: 5% against 1%", dispersion: 5, oldRate: .01, newRate: .05, least: 100, median: 1200},
}

// With -v and -all-runs this prints the table that docs/evidence.md quotes from. The test's constants were chosen on other seeds.
// Its columns are the new version's requests in a look, the case, and the part of the runs that the shipped test rolled back, that it
// passed at some time, and that the threshold and the z-test rolled back. In brackets is the median of those requests until then.
func TestSimulatedComparisons(t *testing.T) {
	t.Parallel()
	for _, sc := range scenarios {
		sc.size, sc.looks = cmp.Or(sc.size, 1000), cmp.Or(sc.looks, 100)
		// A sample of the runs may miss a bound by chance: by three standard deviations, or a median by a quarter.
		slack := func(percent float64) float64 { return 3 * math.Sqrt(percent*(100-percent)/float64(sc.runs)) }
		sc.runs, sc.median = 30_000/max(sc.looks, sc.size/40), sc.median*1.25
		if *allRuns {
			sc.runs, sc.median, slack = 10_000, sc.median/1.25, func(float64) float64 { return 0 }
		}
		c := defaultComparer()
		if sc.dispersion > 0 {
			c.Check.Dispersion = &sc.dispersion
		}
		var got results
		for run := range sc.runs {
			sc.run(c, rand.New(rand.NewPCG(18, uint64(run))), &got)
		}
		bad, name := sc.newRate > sc.oldRate, fmt.Sprintf("%d | %s", sc.size/10, sc.name)
		t.Logf("| %s | %s | %s | %s | %s |", name, sc.cell(got.shipped, bad), sc.cell(got.passed, !bad && sc.client == 0), sc.cell(got.threshold, bad), sc.cell(got.zTest, bad))

		most, passing := cmp.Or(sc.most, 100), cmp.Or(sc.passing, 100)
		switch rate := sc.percent(got.shipped); {
		case rate < sc.least-slack(sc.least) || rate > most+slack(most):
			t.Errorf("%s: %.2f%% rolled back, want %v%% to %v%%", name, rate, sc.least, most)
		case sc.median > 0 && got.shipped.median() > sc.median:
			t.Errorf("%s: a median of %v requests, want at most %v", name, got.shipped.median(), sc.median)
		case sc.percent(got.passed) > passing+slack(passing):
			t.Errorf("%s: %.2f%% could have passed a short step, want at most %v%%", name, sc.percent(got.passed), passing)
		}
	}
}
