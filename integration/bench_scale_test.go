package integration

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

// BenchmarkFleet stores 10,000 apps, each in 3 of 30 locations, and measures rest and the loss of a leader, beside the first release.
func BenchmarkFleet(b *testing.B) {
	medians(b, func(b *testing.B, f figures) { f.besideFirstRelease(b, (*rig).measureFleet) })
}

func (r *rig) measureFleet() map[string]float64 {
	locations := r.startFleet(30)
	r.adopt(numbered("app", 10000), func(i int) []string { return []string{locations[i%10], locations[10+i/10%10], locations[20+i/100%10]} })
	f := figures{}
	r.rest(f)

	r.locate(10*time.Millisecond, "slow")
	for i := range 5 {
		f.add("kill-ms", millis(r.failOver(fmt.Sprint("killed", i), syscall.SIGKILL)))
		f.add("sigterm-ms", millis(r.failOver(fmt.Sprint("stopped", i), syscall.SIGTERM)))
	}
	return f.medians()
}

// BenchmarkEnvironments stores 10,000 Apps, each shipped through three environments of one location, and measures rest, `status` and the overview.
func BenchmarkEnvironments(b *testing.B) {
	medians(b, func(b *testing.B, f figures) {
		r := newRig(b)
		locations := r.startFleet(3)
		defer r.stop()
		after := ""
		for i, name := range []string{"test", "staging", "production"} {
			r.publish("_", fmt.Sprintf(`{"kind": "Environment", "name": %q, "after": %q, "locations": [%q]}`, name, after, locations[i]))
			after = name
		}
		apps := numbered("app", 10000)
		for _, app := range apps {
			r.publish(app, fmt.Sprintf(`{"kind": "App", "app": %q, "environments": ["test", "staging", "production"], "routes": [{"endpoints": [%q]}]}`, app, r.endpoints[1]))
			r.publish(app, fmt.Sprintf(`{"kind": "Ship", "app": %q, "version": "v1", "links": {"commit": "https://git.example.com/%[1]s/commit/1"}}`, app))
		}
		r.awaitEvents("ship.completed", int64(len(apps)))
		r.rest(f)

		began := time.Now()
		r.run("status").exits(0, "production", "app9999")
		f.add("status-s", time.Since(began).Seconds())
		r.run("status", "-o", "json").exits(0)
		f.add("after-status-MB", r.largestMB())

		f.add("first-overview-cpu-ms", r.overviewCPU(1))
		f.add("overview-cpu-ms", r.overviewCPU(20))
		f.add("after-overview-MB", r.largestMB())
	})
}

// overviewCPU reads as the dashboard's first page does, and returns the API's CPU for a read, in ms.
func (r *rig) overviewCPU(reads int) float64 {
	before := r.metric(r.api, "process_cpu_seconds_total")
	for range reads {
		testenv.Must(fetch[json.RawMessage](r.apiURL + "/v1/overview?limit=200"))
		time.Sleep(2 * time.Second)
	}
	return 1000 * (r.metric(r.api, "process_cpu_seconds_total") - before) / float64(reads)
}

// startFleet starts five processes, and gives them some locations.
func (r *rig) startFleet(n int) []string {
	locations := numbered("eu-", n)
	for _, role := range []string{"api", "scheduler", "scheduler", "worker", "worker"} {
		r.add(role)
	}
	r.locate(0, locations...)
	return locations
}

// rest lasts for two rounds of drift checks at the default interval.
func (r *rig) rest(f figures) {
	const rest = 45 * time.Second
	before := r.cpuSeconds()
	time.Sleep(rest)
	f.add("rest-%core", 100*(r.cpuSeconds()-before)/rest.Seconds())
	f.add("rest-MB", r.largestMB())
}

func (r *rig) largestMB() (largest float64) {
	for _, process := range r.processes {
		largest = max(largest, r.metric(process, "process_resident_memory_bytes")/1e6)
	}
	return largest
}

// failOver signals the leader in mid-rollout, and returns the time to a change that only its successor can have decided.
func (r *rig) failOver(app string, signal syscall.Signal) time.Duration {
	r.adopt([]string{app}, in("slow"))
	leader, next := r.leader(), r.router.watch(r.t, app)
	r.rollOut(app, 2, longRamp, "slow")
	for range 10 {
		next()
	}
	signalled := time.Now()
	leader.Signal(signal)
	leader.Wait(r.t, testenv.Patience)
	next = r.router.watch(r.t, app)
	next() // The old leader may have issued this one.
	took := next().Sub(signalled)
	r.command(app, "abort")
	r.add("scheduler")
	return took
}

// BenchmarkGrowth compares a change's cost in small and large installations, and the time of one app's status.
func BenchmarkGrowth(b *testing.B) {
	compare := func(small, large load) func(*testing.B) {
		return func(b *testing.B) {
			medians(b, func(b *testing.B, f figures) {
				was, is := small.measure(b), large.measure(b)
				for unit := range was {
					f.add("small-"+unit, was[unit])
					f.add("large-"+unit, is[unit])
					f.add(unit+"-ratio", is[unit]/was[unit])
				}
			})
		}
	}
	b.Run("rollouts=1000,10000", compare(load{1000, 1}, load{10000, 1}))
	b.Run("locations=20,200", compare(load{1, 20}, load{1, 200}))
}

// load is some rollouts that run at once with no holds, each in one wave.
type load struct{ rollouts, locations int }

func (l load) measure(b *testing.B) map[string]float64 {
	r := newRig(b)
	defer r.stop()
	r.add(allRoles)
	apps, locations := numbered("app", l.rollouts), numbered("eu-", l.locations)
	r.locate(0, locations...)
	r.adopt(apps, in(locations...))
	strategy := fmt.Sprintf(`{"ramp": {"increment": 0.5, "interval": "0s"}, "waves": [%s]}`, testenv.Must(json.Marshal(locations)))
	var firstChanges []func() time.Time
	for _, app := range apps[max(0, len(apps)-10):] {
		firstChanges = append(firstChanges, r.router.watch(b, app))
	}
	for _, app := range apps {
		r.rollOut(app, 2, strategy, locations...)
	}
	for _, next := range firstChanges {
		next()
	}
	// At most three quarters of the ramp, so that the load lasts for the status calls.
	wanted := int64(min(150*l.locations*l.rollouts, 30000))
	cpu, changes, began := r.cpuSeconds(), r.router.changes.Load(), time.Now()
	testenv.Eventually(b, func() error { return expect(r.router.changes.Load()-changes >= wanted, "the rollouts have stalled") })
	made := float64(r.router.changes.Load() - changes)
	measured := map[string]float64{"changes/s": made / time.Since(began).Seconds(), "cpu-us": 1e6 * (r.cpuSeconds() - cpu) / made}

	var times []float64
	for i := range 25 {
		began := time.Now()
		testenv.Must(fetch[json.RawMessage](r.apiURL + "/v1/apps/" + apps[i%len(apps)]))
		times = append(times, millis(time.Since(began)))
	}
	measured["status-ms"] = quantile(times, 0.5)
	return measured
}
