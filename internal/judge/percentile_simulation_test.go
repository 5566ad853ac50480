package judge

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

var latencyRuns = flag.Int("latency-runs", 40, "seeded runs in each row of TestSimulatedPercentiles")

func milliseconds(bounds ...float64) (all []time.Duration) {
	for _, bound := range bounds {
		all = append(all, time.Duration(bound*float64(time.Millisecond)))
	}
	return all
}

var (
	// fineBounds are the proxy's, as far as the simulated requests reach, and usualBounds the default of Prometheus's Go client.
	fineBounds = milliseconds(10, 12, 15, 20, 25, 30, 35, 40, 45, 50, 60, 70, 75, 80, 90, 100, 120, 150, 200, 250, 300, 350, 400, 450,
		500, 600, 700, 750, 800, 900, 1000, 1200, 1500, 2000, 2500, 3000, 3500, 4000, 4500, 5000, 6000, 7000, 7500, 8000, 9000, 10000)
	usualBounds = milliseconds(5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000)
)

func percentileComparer(p float64) Comparer {
	check := plan.CheckWithDefaults(rollout.Check{Compare: &rollout.CompareCheck{Percentile: p}})
	return Comparer{Check: *check.Compare, Order: model.CompareOrder{Old: "v1", Among: 1}, Version: "v2"}
}

// latencies is how long a simulated version takes: log-normal, but for some stalled requests that take 20 times as long.
type latencies struct{ p95, sigma, stalled float64 }

// chances returns for each bucket the chance that a request is in it, if it is in no lower one.
func (l latencies) chances(bounds []time.Duration) []float64 {
	over := func(ms float64) float64 { return math.Erfc((math.Log(ms/l.p95)/l.sigma+1.645)/math.Sqrt2) / 2 }
	chances, left := make([]float64, len(bounds)), 1.0
	for i, bound := range bounds {
		ms := float64(bound) / float64(time.Millisecond)
		beyond := (1-l.stalled)*over(ms) + l.stalled*over(ms/20)
		chances[i], left = min(1-beyond/max(left, 1e-300), 1-1e-9), beyond
	}
	return chances
}

// timer records one version's requests. Those of a burst take the same time, and it runs on from one look into the next.
type timer struct {
	random       *rand.Rand
	burst        int
	owed, bucket int
	model.Histogram
}

func newTimer(random *rand.Rand, bounds []time.Duration, burst int) *timer {
	return &timer{random: random, burst: burst, Histogram: model.Histogram{Bounds: bounds, Within: make([]float64, len(bounds))}}
}

func (t *timer) serve(n int, chances []float64) {
	t.Requests += float64(n)
	first := min(n, t.owed)
	whole, last := (n-first)/t.burst, (n-first)%t.burst
	within, before := 0, t.bucket
	if t.owed -= first; last > 0 {
		for t.owed, t.bucket = t.burst-last, 0; t.bucket < len(chances) && t.random.Float64() >= chances[t.bucket]; {
			t.bucket++
		}
	}
	for i, chance := range chances {
		if whole > 0 && chance > 1e-12 {
			hits := quickBinomial(t.random, whole, chance)
			whole, within = whole-hits, within+hits*t.burst
		}
		if i == before {
			within += first
		}
		if i == t.bucket {
			within += last
		}
		t.Within[i] += float64(within)
	}
}

// quickBinomial draws by inversion, which holds for up to a thousand trials.
func quickBinomial(random *rand.Rand, n int, chance float64) (hits int) {
	if chance > 0.5 {
		return n - quickBinomial(random, n, 1-chance)
	}
	left, exactly, odds := random.Float64(), math.Pow(1-chance, float64(n)), chance/(1-chance)
	for ; hits < n && left > exactly; hits++ {
		left, exactly = left-exactly, exactly*(odds*float64(n-hits)/float64(hits+1))
	}
	return hits
}

type latencyScenario struct {
	name           string
	sigma, stalled float64
	// slower multiplies the new version's times, and shared those of both for a tenth of the run.
	slower, shared float64
	burst          int
	coarse, small  bool
	// The bounds on the percentage of runs that are rolled back, and on the median of requests until then.
	least, most, median float64
}

// run takes the old p95 at random from 50ms to 500ms, so that no row depends on where the bounds happen to lie.
func (sc latencyScenario) run(seed int) (last rollout.Verdict, requests float64) {
	random, bounds, size, looks := rand.New(rand.NewPCG(95, uint64(seed))), fineBounds, 1000, 100
	if sc.coarse {
		bounds = usualBounds
	}
	if sc.small {
		size, looks = 20, 250
	}
	p95, from := 50*math.Pow(10, random.Float64()), random.IntN(looks*9/10)
	chances := func(times float64) []float64 { return latencies{p95 * times, sc.sigma, sc.stalled}.chances(bounds) }
	usual := [2][]float64{chances(max(1, sc.slower)), chances(1)}
	slowed := [2][]float64{chances(max(1, sc.slower) * max(1, sc.shared)), chances(max(1, sc.shared))}
	newer, older := newTimer(random, bounds, max(1, sc.burst)), newTimer(random, bounds, max(1, sc.burst))
	older.serve(1000, usual[1])
	comparer := percentileComparer(95)
	evidence := comparer.NextTimed(model.Evidence{}, newer.Histogram, older.Histogram)
	for look := 0; look < looks && evidence.Verdict != rollout.VerdictFail; look++ {
		now, n := usual, size/10
		if look >= from && look < from+looks/10 {
			now = slowed
		}
		if sc.small {
			n = quickBinomial(random, size, 0.1)
		}
		newer.serve(n, now[0])
		older.serve(size-n, now[1])
		evidence = comparer.NextTimed(evidence, newer.Histogram, older.Histogram)
	}
	return evidence.Verdict, newer.Requests
}

// With -v and -latency-runs 10000 this prints the table that docs/latency.md quotes from. Its columns are the case, the part
// of the runs that was rolled back, the median of the new version's requests until then, and the part that was still held at the end.
func TestSimulatedPercentiles(t *testing.T) {
	t.Parallel()
	for _, sc := range []latencyScenario{
		{name: "Identical", sigma: .5},
		{name: "Identical, long tail", sigma: 1},
		{name: "Identical, 5% stall", sigma: .5, stalled: .05},
		{name: "Identical, long tail, in bursts of five", sigma: 1, burst: 5},
		{name: "Identical, 5% stall, in bursts of five", sigma: .5, stalled: .05, burst: 5, most: .5},
		{name: "Identical, long tail, both slow down 5 times", sigma: 1, shared: 5},
		{name: "1.2 times as slow, which is allowed", sigma: .5, slower: 1.2},
		{name: "1.5 times as slow", sigma: .5, slower: 1.5, least: 25, most: 100},
		{name: "Twice as slow", sigma: .5, slower: 2, least: 100, most: 100, median: 300},
		{name: "Twice as slow, long tail", sigma: 1, slower: 2, least: 80, most: 100, median: 3000},
		{name: "Twice as slow, in bursts of five", sigma: .5, slower: 2, burst: 5, least: 95, most: 100, median: 1000},
		{name: "Looks of 20: identical, long tail, in bursts of five", sigma: 1, burst: 5, small: true, most: .5},
		{name: "Looks of 20: twice as slow", sigma: .5, slower: 2, small: true, least: 85, most: 100, median: 300},
		{name: "Coarse: identical, long tail, in bursts of five", sigma: 1, burst: 5, coarse: true},
		{name: "Coarse: twice as slow", sigma: .5, slower: 2, coarse: true, most: 100},
		{name: "Coarse: five times as slow", sigma: .5, slower: 5, coarse: true, least: 70, most: 100},
	} {
		t.Run(sc.name, sc.check)
	}
}

func (sc latencyScenario) check(t *testing.T) {
	var stopped []float64
	held, runs := 0, *latencyRuns
	if sc.slower > 0 {
		runs = min(runs, 1000)
	}
	for seed := range runs {
		switch verdict, requests := sc.run(seed); verdict {
		case rollout.VerdictFail:
			stopped = append(stopped, requests)
		case rollout.VerdictPass:
		default:
			held++
		}
	}
	slices.Sort(stopped)
	rate, median, cell := 100*float64(len(stopped))/float64(runs), 0.0, ""
	if len(stopped) > 0 && sc.slower > 1.2 {
		median = stopped[len(stopped)/2]
		cell = fmt.Sprint(median)
	}
	t.Logf("| %s | %.2f%% | %s | %.1f%% |", sc.name, rate, cell, 100*float64(held)/float64(runs))
	if rate < sc.least || float64(len(stopped)) > math.Ceil(max(0.1, sc.most)*float64(runs)/100) || sc.median > 0 && median > sc.median {
		t.Errorf("%s: %.2f%% rolled back, at a median of %v requests; want %v%% to %v%%, and at most %v", sc.name, rate, median, sc.least, max(0.1, sc.most), sc.median)
	}
	if sc.slower == 0 && held > runs/5 {
		t.Errorf("%s: %d of %d runs ended without a pass", sc.name, held, runs)
	}
}
