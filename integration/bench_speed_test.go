package integration

import (
	"testing"
	"time"
)

const allRoles = "scheduler,worker,api"

// BenchmarkSpeed measures steps, throughput and aborts, against the floor and the first release.
func BenchmarkSpeed(b *testing.B) {
	medians(b, func(b *testing.B, f figures) {
		r := newRig(b)
		floorRate, roundTrip := r.measureFloor()
		r.stop()
		f.add("floor-changes/s", floorRate)
		f.add("floor-ms", millis(roundTrip))
		today := f.besideFirstRelease(b, (*rig).measureSpeed)
		f.add("changes-%floor", 100*today["changes/s"]/floorRate)
		f.add("step/floor", today["step-ms"]/millis(roundTrip))
	})
}

func (r *rig) measureSpeed() map[string]float64 {
	r.add(allRoles)
	r.locate(0, "eu-1")
	measured := map[string]float64{"step-ms": quantile(r.stepTimes(), 0.5)}

	const aborts = 200
	apps := numbered("app", 1000)
	for _, group := range [][]string{apps, numbered("full", aborts), numbered("half", aborts), numbered("bursts", aborts)} {
		r.adopt(group, in("eu-1"))
	}
	completed := r.events("rollout.completed")
	r.ramp(apps, in("eu-1"))
	cpu, changes := r.cpuSeconds(), r.router.changes.Load()
	peak := perSecond(r.router.changes.Load)
	measured["changes/s"], measured["cpu-us"] = peak, 1e6*(r.cpuSeconds()-cpu)/float64(r.router.changes.Load()-changes)

	abortUnder := func(name string) {
		times, load := r.abortTimes(numbered(name, aborts))
		measured["abort-"+name+"-load-%"] = 100 * load / peak
		measured["abort-"+name+"-p50-ms"], measured["abort-"+name+"-p99-ms"] = quantile(times, 0.5), quantile(times, 0.99)
	}
	abortUnder("full")
	r.router.meter("app", time.Duration(float64(time.Second)/(peak/2)))
	abortUnder("half")
	r.router.meter("app", 0)
	r.pace(apps, peak/2)
	abortUnder("bursts")
	if r.events("rollout.completed") > completed {
		r.t.Fatal("the load ran out before the measurements were over: give it more rollouts")
	}
	return measured
}

const soloRollouts = 10

// stepTimes returns the ms between the changes of rollouts that have the installation to themselves.
func (r *rig) stepTimes() (times []float64) {
	r.adopt([]string{"solo"}, in("eu-1"))
	for i := range soloRollouts {
		next := r.router.watch(r.t, "solo")
		r.rollOut("solo", 2+i, longRamp, "eu-1")
		last := next()
		for range 199 {
			now := next()
			times, last = append(times, millis(now.Sub(last))), now
		}
		r.awaitEvents("rollout.completed", int64(2+i))
	}
	return times
}

// ramp starts v2 of some apps, and waits until all have begun.
func (r *rig) ramp(apps []string, locationsOf func(i int) []string) {
	before := r.events("wave.started")
	for i, app := range apps {
		r.rollOut(app, 2, longRamp, locationsOf(i)...)
	}
	r.awaitEvents("wave.started", before+int64(len(apps)))
}

// pace slows rollouts to a rate with a settle time. They start evenly spread, and then bunch up.
func (r *rig) pace(apps []string, changesPerSecond float64) {
	for _, app := range apps {
		r.command(app, "pause")
	}
	period := time.Duration(float64(len(apps)) / changesPerSecond * float64(time.Second))
	r.locate(period.Round(time.Millisecond), "eu-1")
	r.awaitEvents("rollout.paused", int64(len(apps)))
	time.Sleep(period)
	began := time.Now()
	for i, app := range apps {
		time.Sleep(time.Until(began.Add(period * time.Duration(i) / time.Duration(len(apps)))))
		r.command(app, "resume")
	}
}

// abortTimes gives a version of each app some traffic, and aborts them one by one. It returns
// the ms from publishing each abort to the router's write, and the changes a second meanwhile.
func (r *rig) abortTimes(apps []string) (times []float64, load float64) {
	var changes []func() time.Time
	for _, app := range apps {
		changes = append(changes, r.router.watch(r.t, app))
		r.rollOut(app, 2, `{"steps": [{"traffic": 40, "hold": "1h"}]}`, "eu-1")
	}
	for _, next := range changes {
		next()
	}
	time.Sleep(2 * time.Second)
	before, began := r.router.changes.Load(), time.Now()
	for i, app := range apps {
		time.Sleep(20 * time.Millisecond)
		published := time.Now()
		r.command(app, "abort")
		times = append(times, millis(changes[i]().Sub(published)))
	}
	return times, float64(r.router.changes.Load()-before) / time.Since(began).Seconds()
}
