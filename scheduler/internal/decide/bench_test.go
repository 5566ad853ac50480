package decide_test

import (
	"context"
	"fmt"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
	"github.com/tidegate/tidegate/state"
)

// BenchmarkLargest takes the largest rollouts through their lives, on a real Redis. For each part of that life it reports
// the most CPU time that one decision and its commit took, in the leader and in Redis together. Run it with -cpu 1.
func BenchmarkLargest(b *testing.B) {
	for _, c := range largest() {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				l := newLeaderRig(b)
				l.request("adopt", c.at("v1"))
				l.work("adopt")
				l.request("accept", c.at("v2"))
				l.work("run")
				if phase := l.app.LatestRun("v2").Standing; phase.Reason != "Holding" {
					b.Fatalf("v2 is %+v", phase)
				}
				l.load()
				l.request("weights", "{kind: Weights, app: shop, weights: {v1: 1, v2: 1}}")
				l.work("weights")
				l.request("abort", "{kind: Command, app: shop, action: abort}")
				l.work("back")
				if phase := l.app.LatestRun("v2").Standing; phase.Phase != rollout.PhaseRolledBack {
					b.Fatalf("v2 is %+v", phase)
				}
				l.down = true
				l.request("accept", c.at("v3"))
				l.work("down")
				l.request("down", "{kind: Command, app: shop, action: abort}")
				l.work("down")
				l.down = false
				l.request("accept", c.at("v4"))
				l.work("run")
				l.request("promote", "{kind: Command, app: shop, action: promote, reason: a benchmark}")
				l.work("promote")
				l.request("rollback", "{kind: Command, app: shop, action: rollback}")
				l.work("rollback")
				l.report(b)
			}
		})
	}
}

// leaderRig decides and commits as a leader does.
type leaderRig struct {
	bigFleet
	store  *state.Store
	term   *state.Term
	redis  *redis.Client
	now    time.Time
	last   model.Change
	most   map[string]time.Duration
	loaded int
	// down makes every endpoint refuse connections.
	down bool
}

func newLeaderRig(b *testing.B) *leaderRig {
	server := testenv.Redis(b)
	l := &leaderRig{bigFleet: newBigFleet(b), now: time.Unix(1e9, 0), most: map[string]time.Duration{}}
	l.store, l.redis = testenv.Must(state.Open(state.Config{URL: server.URL})), redis.NewClient(&redis.Options{Addr: server.Address})
	b.Cleanup(func() { l.store.Close(); l.redis.Close() })
	l.facts.Slots = map[string]int{"default": 1}
	return l
}

func (l *leaderRig) report(b *testing.B) {
	for part, most := range l.most {
		b.ReportMetric(most.Seconds()*1000, part+"-ms")
	}
	b.ReportMetric(float64(l.loaded)/1e6, "record-MB")
	b.ReportMetric(0, "ns/op")
}

func (l *leaderRig) load() {
	l.measure("load", func() {
		l.app = testenv.Must(l.store.Apps(l.t.Context(), []string{"shop"}))[0].App
		l.app.Track()
	})
	l.loaded = sizeOf(l.app)
}

var redisCPU = regexp.MustCompile(`used_cpu_(?:sys|user):([\d.]+)`)

func (l *leaderRig) cpu() time.Duration {
	var usage syscall.Rusage
	testenv.Check(l.t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	used := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	for _, found := range redisCPU.FindAllStringSubmatch(l.redis.Info(l.t.Context(), "cpu").Val(), -1) {
		used += time.Duration(testenv.Must(strconv.ParseFloat(found[1], 64)) * float64(time.Second))
	}
	return used
}

func (l *leaderRig) measure(part string, do func()) {
	// A new term each time, since the workers' part may outlast a lease.
	testenv.Check(l.t, l.redis.Del(l.t.Context(), "tidegate:{0}:live:lease").Err())
	l.term = testenv.Must(l.store.Campaign(l.t.Context(), "bench"))
	before := l.cpu()
	pprof.Do(l.t.Context(), pprof.Labels("part", part), func(context.Context) { do() })
	l.most[part] = max(l.most[part], l.cpu()-before)
}

func (l *leaderRig) decide(inputs decide.Inputs) {
	l.now = l.now.Add(time.Millisecond)
	l.last = testenv.Must(decide.Decide(l.app, l.facts, inputs, l.now))
	l.last.Weight()
	testenv.Check(l.t, l.term.Commit(l.t.Context(), model.Commit{Changes: []model.Change{l.last}, Events: l.last.Events, ResultsUsed: len(inputs.Results)}))
}

func (l *leaderRig) request(part, text string) {
	inputs := decide.Inputs{Requests: []requests.Request{{Document: l.parse(text)}}}
	l.measure(part, func() { l.decide(inputs) })
	if answer := l.last.Events[0]; answer.Type != rollout.EventRequestAccepted {
		l.t.Fatal(answer.Data.Message)
	}
}

// work goes on until the app has nothing to do for a while.
func (l *leaderRig) work(part string) {
	for more := false; more || len(l.last.Issued) > 0 || !l.last.WakeAt.IsZero() && l.last.WakeAt.Sub(l.now) < 100*time.Millisecond; {
		for _, job := range l.last.Issued {
			if a := testenv.Must(l.store.Claim(l.t.Context(), job.Ticket, job.Lane)); a != nil {
				testenv.Must(l.store.Report(l.t.Context(), l.perform(a)))
			}
		}
		l.measure(part, func() {
			poll := testenv.Must(l.term.Poll(l.t.Context()))
			more = poll.More
			l.decide(decide.Inputs{Results: poll.Results})
		})
	}
}

func (l *leaderRig) perform(a *model.Assignment) model.Result {
	result := model.Result{Ticket: a.Job.Ticket, Generation: a.Want.Generation}
	switch {
	case a.Job.Probe != nil:
		for _, order := range a.Job.Probe.Checks {
			found := model.Evidence{Verdict: rollout.VerdictPass}
			if l.down {
				refused := "dial tcp " + order.Endpoints[0] + ": connect: connection refused"
				found = model.Evidence{Verdict: rollout.VerdictNoData, Errors: []string{refused}, Groups: []model.ErrorGroup{{Text: refused, Count: 1, First: l.now}}}
			}
			result.Checks = append(result.Checks, model.CheckReport{Name: order.Check.Name, Evidence: found, DueIn: time.Minute})
		}
	case a.Job.Workload != nil:
		result.Workload = &model.WorkloadReport{Ready: a.Job.Workload.Replicas, Gone: a.Job.Workload.Remove}
	default:
		for _, route := range a.Want.Routes {
			read := model.RouteState{Name: route.Name, Shares: map[string]traffic.Share{}}
			for _, backend := range route.Backends {
				read.Shares[backend.Key()], read.Addresses = backend.Share, append(read.Addresses, backend.Endpoints...)
			}
			result.Routes = append(result.Routes, read)
		}
	}
	return result
}

// large is a rollout that is large in some way.
type large struct {
	name      string
	locations int
	rest      string
}

// at returns a version of it that goes to all its locations in one wave.
func (l large) at(version string) string {
	return rolloutIn(l.locations, version, fmt.Sprintf("strategy: {steps: [{traffic: 40, hold: 1h}], waves: [[%s]]}, %s", many(l.locations, "l#"), l.rest))
}

func endpointsOf(n int) string {
	return "routes: [{endpoints: [" + many(n, "'${slug}-#.${location}.test:80'") + "]}]"
}

func checksOf(n int, check string) string {
	return "checks: [" + many(n, "{name: c#, "+check+"}") + "]"
}

func largest() []large {
	short, long := "http: {path: '/healthz?from=${location}'}", "http: {headers: {"+many(4, "H#: "+strings.Repeat("x", 2000))+"}}"
	comparison := "compare: {preset: istio, labels: {version: '${version}'}}"
	return []large{
		{"ordinary", 1000, endpointsOf(3) + ", " + checksOf(3, short)},
		{"checks", 1000, endpointsOf(1) + ", " + checksOf(13, long)},
		{"endpoints", 1000, endpointsOf(16) + ", " + checksOf(3, short)},
		{"dense", 80, endpointsOf(256) + ", " + checksOf(50, long)},
		{"comparisons", 1000, endpointsOf(1) + ", " + checksOf(3, comparison)},
		{"routes", 300, "routes: [" + many(20, "{name: r#, endpoints: ['${slug}:1', '${slug}:2']}") + "]"},
		{"manifests", 1000, endpointsOf(1) + ", " + manifestsOf(480)},
	}
}

// BenchmarkRefusal is the leader's time to refuse a Rollout of a few KB.
func BenchmarkRefusal(b *testing.B) {
	f, dense := newBigFleet(b), endpointsOf(240)+", "+checksOf(50, "http: {port: 9000}")
	for _, c := range []struct{ name, text, reason string }{
		{"mistyped", strings.Replace(rolloutIn(80, "v1", dense), "l79", "l7x9", 1), "InvalidDocument"},
		{"large", strings.Replace(rolloutIn(200, "v1", dense), "l199", "l1x99", 1), "TooLarge"},
	} {
		inputs := decide.Inputs{Requests: []requests.Request{{Document: f.parse(c.text)}}}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if answer := testenv.Must(decide.Decide(f.app, f.facts, inputs, time.Now())).Events[0].Data; answer.Reason != c.reason {
					b.Fatal(answer.Message)
				}
			}
		})
	}
}

// BenchmarkLargestShips accepts an App and a Ship with the most environments.
func BenchmarkLargestShips(b *testing.B) {
	for _, c := range []large{
		{"locations", 125, endpointsOf(3) + ", " + checksOf(3, "http: {}")},
		{"manifests", 1, endpointsOf(1) + ", " + manifestsOf(30)},
		{"checks", 1, endpointsOf(1) + ", " + checksOf(3, "http: {headers: {"+many(4, "H#: "+strings.Repeat("x", 2000))+"}}")},
		{"words", 1, endpointsOf(1) + ", " + checksOf(45, "http: {headers: {"+many(32, "H#: '${location}'")+"}}")},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				l := newLeaderRig(b)
				l.divide(16, c.locations)
				l.request("declare", fmt.Sprintf("{kind: App, app: shop, environments: [%s], %s}", many(16, "e#"), c.rest))
				l.request("adopt", "{kind: Ship, app: shop, version: v1}")
				l.work("adopt")
				l.request("accept", "{kind: Ship, app: shop, version: v2}")
				l.work("run")
				l.load()
				l.request("abort", "{kind: Command, app: shop, action: abort}")
				l.report(b)
			}
		})
	}
}
