package integration

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

const (
	bystanders = 200
	// abortGap spreads the aborts over the time for which a load is on.
	abortGap = 40 * time.Millisecond
	// abortPatience is what an abort counts as if it never lands.
	abortPatience = 10 * time.Second
)

// BenchmarkNeighbours measures other apps' aborts while one team misuses the installation.
func BenchmarkNeighbours(b *testing.B) {
	cases := []struct {
		name string
		load nuisance
	}{
		{"long-checks", nuisance{during: (*street).longChecks}},
		{"mistyped", nuisance{during: (*street).mistyped}},
		{"tiny-requests", nuisance{during: (*street).tinyRequests}},
		{"many-probes", nuisance{during: (*street).manyProbes}},
		{"full-stream", nuisance{leaderless: (*street).fillStream}},
		{"event-streams", nuisance{during: (*street).eventStreams}},
		{"stuck-events", nuisance{before: (*street).blockEvents, leaderless: func(*street) {}, during: (*street).makeEvents}},
		{"largest", nuisance{before: (*street).adoptLargest, during: (*street).runLargest}},
	}
	b.Run("none", func(b *testing.B) { benchBeside(b) })
	var all []nuisance
	for _, c := range cases {
		b.Run(c.name, func(b *testing.B) { benchBeside(b, c.load) })
		all = append(all, c.load)
	}
	b.Run("together", func(b *testing.B) { benchBeside(b, all...) })
}

// nuisance is a load, in up to three parts.
type nuisance struct {
	before func(*street)
	// leaderless runs between the terms of two schedulers.
	leaderless func(*street)
	// during starts with the aborts. If it outlasts them, it ends with the street's context.
	during func(*street)
}

func benchBeside(b *testing.B, loads ...nuisance) {
	medians(b, func(b *testing.B, f figures) {
		s := newStreet(b, f)
		defer s.stop()
		var leaderless []func(*street)
		for _, load := range loads {
			if load.before != nil {
				load.before(s)
			}
			if load.leaderless != nil {
				leaderless = append(leaderless, load.leaderless)
			}
		}
		var running sync.WaitGroup
		if len(leaderless) > 0 {
			queued := s.changeLeader(leaderless)
			running.Go(queued)
		}
		for _, load := range loads {
			if load.during != nil {
				running.Go(func() { load.during(s) })
			}
		}
		s.abortBystanders()
		s.endLoads()
		running.Wait()
		s.noteScheduler()
		s.note("terms-lost", s.termsLost)
		s.note("scheduler-MB", s.schedulerMB)
		s.note("worker-MB", peakMB(b, s.worker))
		s.note("api-MB", peakMB(b, s.api))
	})
}

// changeLeader stops the scheduler, queues an abort, runs some loads, and starts another scheduler.
// It returns a function that waits for that abort.
func (s *street) changeLeader(loads []func(*street)) func() {
	s.noteScheduler()
	s.scheduler.Signal(syscall.SIGTERM)
	s.scheduler.Wait(s.t, testenv.Patience)
	written := s.router.changesOf("queued")
	s.command("queued", "abort")
	for _, load := range loads {
		load(s)
	}
	started := time.Now()
	s.scheduler = s.add("scheduler")
	testenv.Eventually(s.t, func() error {
		return expect(s.metric(s.scheduler, "tidegate_leader_terms_total") > 0, "the new scheduler does not lead")
	})
	return func() { s.note("queued-abort-ms", millis(landing(written, started))) }
}

// abortBystanders does not wait for one abort before it sends the next, so that a stall counts for all that it holds up.
func (s *street) abortBystanders() {
	times := make([]float64, bystanders)
	var aborts sync.WaitGroup
	began := time.Now()
	for i, app := range numbered("bystander", bystanders) {
		time.Sleep(time.Until(began.Add(time.Duration(i+1) * abortGap)))
		aborts.Go(func() {
			written, sent := s.router.changesOf(app), time.Now()
			_, _ = s.js.Publish(s.t.Context(), "tidegate.requests."+app, []byte(abortOf(app))) // One that is refused never lands.
			times[i] = millis(landing(written, sent))
		})
	}
	aborts.Wait()
	var lost float64
	for _, ms := range times {
		if ms >= millis(abortPatience) {
			lost++
		}
	}
	s.note("abort-p50-ms", quantile(times, 0.5))
	s.note("abort-p99-ms", quantile(times, 0.99))
	s.note("aborts-lost", lost)
}

func abortOf(app string) string {
	return fmt.Sprintf(`{"kind": "Command", "app": %q, "action": "abort"}`, app)
}

func landing(written <-chan time.Time, since time.Time) time.Duration {
	select {
	case at := <-written:
		return at.Sub(since)
	case <-time.After(abortPatience):
		return abortPatience
	}
}

// noteScheduler adds up what would be lost with the scheduler's process.
func (s *street) noteScheduler() {
	s.termsLost += s.metric(s.scheduler, "tidegate_leader_terms_total") - s.metric(s.scheduler, "tidegate_leader ")
	s.schedulerMB = max(s.schedulerMB, peakMB(s.t, s.scheduler))
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func peakMB(t testing.TB, process *testenv.Process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	found := highWaterMark.FindSubmatch(status)
	if found == nil {
		t.Fatalf("a process has ended, or there is no /proc of its namespace, which takes root on Linux: %v", err)
	}
	return testenv.Must(strconv.ParseFloat(string(found[1]), 64)) * 1024 / 1e6
}
