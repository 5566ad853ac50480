package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/testenv"
)

// allowedGrowth is by how much the least of a figure in the soak's last sixth may pass the least in its second.
// Load makes a figure swing, but only a leak lifts its floor. Over 20,000 rollouts lie between the two,
// so 25 bytes lost to each would break a limit, as would a goroutine, file or key lost to one in 2,000.
var allowedGrowth = map[string]float64{"heap-KB": 500, "goroutines": 10, "files": 10, "keys": 10}

func (s *soak) measure(samples figures) {
	for role, process := range s.elders {
		// The collector sets its goal from what it last found alive.
		alive := s.metric(process, "go_memstats_next_gc_bytes") / (1 + s.metric(process, "go_gc_gogc_percent")/100)
		samples.add(role+":heap-KB", alive/1e3)
		samples.add(role+":goroutines", s.metric(process, "go_goroutines"))
		samples.add(role+":files", s.metric(process, "process_open_fds"))
		samples.add(role+":resident-MB", s.metric(process, "process_resident_memory_bytes")/1e6)
	}
	var keys, expiring float64
	var keyspace string
	testenv.Eventually(s.t, func() error { // Redis may still be loading after a restart.
		info := s.store.InfoMap(s.t.Context(), "keyspace")
		keyspace = info.Item("Keyspace", "db0")
		return errors.Join(info.Err(), expect(keyspace != "", "Redis has no keys"))
	})
	testenv.Must(fmt.Sscanf(keyspace, "keys=%g,expires=%g", &keys, &expiring))
	samples.add("redis:keys", keys-expiring)
	samples.add("redis:expiring-keys", expiring)
	stored, streams := 0.0, s.js.ListStreams(s.t.Context())
	for info := range streams.Info() {
		stored += float64(info.State.Bytes)
	}
	testenv.Check(s.t, streams.Err())
	samples.add("nats:streams-MB", stored/1e6)
}

func (s *soak) nothingGrew(f, samples figures) {
	for unit, values := range samples {
		sixth := len(values) / 6
		early, last := slices.Min(values[sixth:2*sixth]), slices.Min(values[len(values)-sixth:])
		f.add("early-"+unit, early)
		f.add("last-"+unit, last)
		_, measure, _ := strings.Cut(unit, ":")
		allowed, limited := allowedGrowth[measure]
		if !limited {
			allowed = early / 5 // These follow the load of the minutes before.
		}
		if last > early+allowed && measure != "expiring-keys" { // Answers expire after a day.
			s.t.Errorf("%s grew from %.1f to %.1f: %.0f", unit, early, last, values)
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
