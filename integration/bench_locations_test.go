package integration

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

// BenchmarkLocations adopts 20 routes in 100 and in 1,000 locations, and then holds a new version in all of them.
// The routes belong to four apps, since one rollout of that size would be refused.
func BenchmarkLocations(b *testing.B) {
	medians(b, func(b *testing.B, f figures) {
		small, large := adoptAndHold(b, 100), adoptAndHold(b, 1000)
		for unit := range small {
			f.compare(unit, small[unit], large[unit])
		}
	})
}

func (f figures) compare(unit string, small, large float64) {
	f.add("small-"+unit, small)
	f.add("large-"+unit, large)
	f.add(unit+"-ratio", large/small)
}

func adoptAndHold(b *testing.B, n int) map[string]float64 {
	const apps, routesEach, span = 4, 5, 10 * time.Second
	r, locations, servers := newRig(b), numbered("eu-", n), newProbedServers(b)
	defer r.stop()
	r.add(allRoles)
	r.locate(0, locations...)
	r.adopt([]string{"first"}, in(locations[n-1])) // All the Locations have been decided by then.
	rollOut := func(version int, strategy string) {
		for _, app := range numbered("app", apps) {
			var routes []json.RawMessage
			for _, name := range numbered(app+"-", routesEach) {
				routes = append(routes, fmt.Appendf(nil, `{"name": %q, "endpoints": [%q]}`, name, servers.endpoints[version]))
			}
			r.submit(fmt.Sprintf(`{"kind": "Rollout", "app": %q, "version": "v%d", "locations": %s, "routes": %s, "strategy": %s}`,
				app, version, testenv.Must(json.Marshal(locations)), testenv.Must(json.Marshal(routes)), strategy))
		}
		r.awaitChanges(1 + version*apps*routesEach*n)
	}
	before := r.cpuSeconds()
	rollOut(1, "{}")
	r.awaitEvents("rollout.completed", 1+apps)
	measured := map[string]float64{"adopt-cpu-s": r.cpuSeconds() - before}

	rollOut(2, fmt.Sprintf(`{"steps": [{"traffic": 10, "hold": "1h"}], "waves": [%s]}`, testenv.Must(json.Marshal(locations))))
	time.Sleep(span / 2)
	cpu, looks := r.cpuSeconds(), servers.connections.Load()
	time.Sleep(span)
	// A hold that took less CPU by looking less often would show in the second figure.
	measured["hold-%core"], measured["looks/s"] = 100*(r.cpuSeconds()-cpu)/span.Seconds(), float64(servers.connections.Load()-looks)/span.Seconds()
	return measured
}

// awaitChanges asks nothing of Tidegate, whose CPU is being measured. It is patient for as long as the count rises.
func (r *rig) awaitChanges(want int) {
	r.t.Helper()
	for have := int64(0); have < int64(want); have = r.router.changes.Load() {
		time.Sleep(100 * time.Millisecond)
		testenv.Eventually(r.t, func() error {
			return expect(r.router.changes.Load() > have, "the router has had %d changes, want %d", have, want)
		})
	}
}

// BenchmarkStatus times the status of an app in 3 locations, among 30 and among 1,000 locations of other apps.
// The two installations are asked in turn, so that the machine's speed counts alike for both.
func BenchmarkStatus(b *testing.B) {
	medians(b, func(b *testing.B, f figures) {
		var rigs [2]*rig
		for i, n := range []int{30, 1000} {
			r, others := newRig(b), numbered("eu-", n)
			defer r.stop()
			r.add(allRoles)
			r.locate(0, append(others, "a", "b", "c")...)
			r.adopt(numbered("other", n), func(i int) []string { return others[i : i+1] })
			r.adopt([]string{"shop"}, in("a", "b", "c"))
			rigs[i] = r
		}
		var times [2][]float64
		for range 500 {
			for i, r := range rigs {
				began := time.Now()
				testenv.Must(fetch[json.RawMessage](r.apiURL + "/v1/apps/shop"))
				times[i] = append(times[i], millis(time.Since(began)))
			}
		}
		f.compare("status-ms", quantile(times[0], 0.5), quantile(times[1], 0.5))
	})
}
