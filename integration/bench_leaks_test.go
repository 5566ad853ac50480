package integration

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

// allowedGrowth is by how much a figure at the soak's end may pass that after its first sixth. Over 20,000 rollouts
// lie between the two, so 25 bytes lost to each would break a limit, as would a goroutine, file or key lost to one in 2,000.
var allowedGrowth = map[string]float64{"heap-KB": 500, "goroutines": 10, "files": 10, "keys": 10, "streams-KB": 500}

// idleConnections is longer than a process keeps one to a router, and than the soak's streams keep a message.
const idleConnections = 70 * time.Second

// atRest measures once every app is gone. Under load the figures swing with each fault, and with who leads, by more than a slow leak adds.
func (s *soak) atRest() map[string]float64 {
	testenv.Eventually(s.t, s.nothingIsLeft)
	testenv.Eventually(s.t, func() error {
		if s.leader() == s.elders["scheduler"] {
			return nil
		}
		s.replace(0, syscall.SIGTERM)
		return errors.New("the scheduler that is never killed does not take the lead")
	})
	time.Sleep(idleConnections)
	measured := map[string]float64{}
	for role, process := range s.elders {
		measured[role+":heap-KB"] = s.liveHeap(process) / 1e3
		measured[role+":goroutines"] = s.metric(process, "go_goroutines")
		measured[role+":files"] = s.metric(process, "process_open_fds")
	}
	var keys, expiring float64 // Answers expire after a day.
	testenv.Must(fmt.Sscanf(testenv.Must(s.store.InfoMap(s.t.Context(), "keyspace").Result())["Keyspace"]["db0"], "keys=%g,expires=%g", &keys, &expiring))
	measured["redis:keys"] = keys - expiring
	streams := s.js.ListStreams(s.t.Context())
	for info := range streams.Info() {
		measured["nats:streams-KB"] += float64(info.State.Bytes) / 1e3
	}
	testenv.Check(s.t, streams.Err())
	return measured
}

// liveHeap is the least of several collections, which the garbage of the scrapes brings about. It takes two to empty a pool.
func (s *soak) liveHeap(process *testenv.Process) float64 {
	collections := func() float64 { return s.metric(process, "go_gc_duration_seconds_count") }
	least, enough := math.Inf(1), collections()+5
	testenv.Eventually(s.t, func() error {
		// The collector sets its goal from what it last found alive.
		least = min(least, s.metric(process, "go_memstats_next_gc_bytes")/(1+s.metric(process, "go_gc_gogc_percent")/100))
		return expect(collections() >= enough, "the collector does not run")
	})
	return least
}

func (s *soak) nothingGrew(f figures, early, last map[string]float64) {
	for unit := range early {
		f.add("early-"+unit, early[unit])
		f.add("last-"+unit, last[unit])
		if _, measure, _ := strings.Cut(unit, ":"); last[unit] > early[unit]+allowedGrowth[measure] {
			s.t.Errorf("%s grew from %.0f to %.0f", unit, early[unit], last[unit])
		}
	}
}

// nothingIsLeft demands that Redis holds nothing of any app but answers, which expire.
func (s *soak) nothingIsLeft() error {
	const prefix = "tidegate:{0}:"
	lasting := []string{"meta", "locations", "live:lease", "live:processes", "live:pulses", "live:surveys", "live:stamps", "live:turns"}
	left, err := s.store.Keys(s.t.Context(), prefix+"*").Result()
	for _, key := range left {
		if name := strings.TrimPrefix(key, prefix); !strings.HasPrefix(name, "answer:") && !slices.Contains(lasting, name) {
			return fmt.Errorf("every app is gone, and %s is left", key)
		}
	}
	stamps, stampsErr := s.store.HKeys(s.t.Context(), prefix+"live:stamps").Result()
	processes, processesErr := s.store.HLen(s.t.Context(), prefix+"live:processes").Result()
	running := int64(len(s.elders) + len(s.mortals))
	return errors.Join(err, stampsErr, processesErr,
		expect(!slices.ContainsFunc(stamps, func(field string) bool { return field[0] != '_' }), "every app is gone, and these stamps are left: %v", stamps),
		expect(processes <= running, "%d processes are listed, and %d run", processes, running))
}
