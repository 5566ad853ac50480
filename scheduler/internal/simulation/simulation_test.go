package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/scheduler/internal/world"
)

var (
	seeds    = flag.Uint64("seeds", quickSeeds, "how many seeds to simulate")
	from     = flag.Uint64("from", 1, "the first seed")
	onlySeed = flag.Uint64("seed", 0, "simulate this seed alone, and log all that happens")
)

// rareSeed has a take-back to less than half, which only one seed in some hundreds does. A change of timing may call for another.
const rareSeed = 254

// maxFailures is how many failing seeds are reported.
const maxFailures = 20

// stormTime is how long requests and faults go on.
const stormTime = 2 * time.Minute

var (
	apps      = []string{"cart", "shop"}
	locations = []string{"ap", "eu", "us"}
)

// situations must each come up in a run of some length, or the simulation has gone soft.
var situations = []string{
	"rollout.completed RolledOut", "rollout.rolled-back Aborted", "rollout.rolled-back CheckFailed", "rollout.rolled-back NeverReady",
	"rollout.rolled-back Inconclusive", "rollout.superseded Replaced", "rollout.paused Inconclusive", "rollout.paused CheckFailed",
	"rollout.blocked OlderVersionNotReady", "rollout.blocked RouterUnreachable", "rollout.blocked StateBehindRouter",
	"drift.repaired DriftRepaired", "request.accepted Replayed", "rise after a hold", "rise after a wave",
	"rise in flight at an abort", "traffic left with an aborted version",
	"three versions with traffic", "weights compared", "rise past a gate", "write under a freeze", "rise within capacity", "shrink",
	"global write", "request.accepted Overridden", "request.accepted GoingToStep", "request.accepted Promoted",
	"rollout.rolled-back RolledBackByRequest", "rollout.killed Killed", "request.accepted Released",
	"take-back past a dead host", "take-back to less than half", "take-back by a blind worker", "step past a dead host", "forced write",
	"blocked take-back ended by its command", "rollout.warning PoorWayBack", "rollout.blocked RepairBlocked", "request.rejected RunReplaced",
	"abort in one location", "rollback in one location", "share compared", "unknown share compared",
}

func TestSimulation(t *testing.T) {
	first, count, logf := *from, *seeds, (func(string, ...any))(nil)
	if *onlySeed != 0 {
		first, count, logf = *onlySeed, 1, t.Logf
	}
	seen, failed := map[string]int{}, 0
	var chosen []uint64
	for seed := first; seed < first+count; seed++ {
		chosen = append(chosen, seed)
	}
	if count >= 100 {
		chosen = append(chosen, rareSeed)
	}
	for _, seed := range chosen {
		if err := simulate(seed, seen, logf); err != nil {
			t.Errorf("seed %d: %v\nReplay it: go test ./scheduler/internal/simulation -run TestSimulation -seed %[1]d", seed, err)
			if failed++; failed == maxFailures {
				t.FailNow()
			}
		}
	}
	t.Logf("%d seeds, %d rollouts, %d router writes", count, seen["request.accepted Submitted"], seen["write"])
	for _, situation := range situations {
		t.Logf("%7d %s", seen[situation], situation)
		if seen[situation] == 0 && count >= 100 {
			t.Errorf("this never came up: %s", situation)
		}
	}
}

func TestSameSeedGivesSameRun(t *testing.T) {
	for seed := range uint64(3) {
		var logs [2][]string
		for i := range logs {
			err := simulate(seed, map[string]int{}, func(format string, args ...any) { logs[i] = append(logs[i], fmt.Sprintf(format, args...)) })
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		if len(logs[0]) == 0 || len(logs[0]) != len(logs[1]) {
			t.Fatalf("seed %d gave runs of %d and %d lines", seed, len(logs[0]), len(logs[1]))
		}
		for i, line := range logs[0] {
			if line != logs[1][i] {
				t.Fatalf("seed %d gave two runs, which part at line %d:\n%s\n%s", seed, i+1, line, logs[1][i])
			}
		}
	}
}

// simulation is one seed's world, with those who use it, break it and watch it.
type simulation struct {
	*world.World
	*oracle
	random  *rand.Rand
	network *network
	workers []*world.Worker
	// sent holds each app's documents, the latest last.
	sent     map[string][]*order
	requests []request
	services []service
	// hosts are the endpoints that have died.
	hosts []string
	// replicas is the size of each app's workloads, and global names its global location, if it has any.
	replicas map[string]int
	global   map[string]string
}

func simulate(seed uint64, seen map[string]int, logf func(string, ...any)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	s := &simulation{World: world.New(), random: rand.New(rand.NewPCG(seed, 0)), sent: map[string][]*order{}}
	defer s.Close()
	s.oracle, s.network = newOracle(s.World, seen, logf), &network{random: s.random}
	s.Network, s.DriftInterval, s.Jitter = s.network, 8*time.Second, s.random.Float64()
	s.Retry = jobs.RetryPolicy{Max: 2 + s.random.IntN(4), Base: 250 * time.Millisecond, Cap: 2 * time.Second}
	s.Audit = seed%16 < 2
	phases := []func() error{s.storm, s.calm, s.takeAllBack, s.mend}
	if seed%2 == 1 {
		s.widen()
		phases = []func() error{s.storm, s.mendFleet, s.killAll}
	}
	s.setUp()
	for _, phase := range phases {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

// storm mixes requests with faults. Some seeds have few faults, so that rollouts get far, and some have many.
func (s *simulation) storm() error {
	s.network.loss = pick(s, 0, 0.02, 0.1, 0.25)
	s.every(pick(s, 2*time.Second, 4*time.Second, 8*time.Second), s.sendRequest)
	if s.fleet != nil {
		s.every(pick(s, 2*time.Second, 5*time.Second), s.sendFleetRequest)
	}
	s.every(pick(s, time.Second, 3*time.Second, 10*time.Second), s.injectFault)
	s.every(time.Second, s.checkStatus)
	return s.Run(stormTime)
}

// every does something at random times until the storm is over.
func (s *simulation) every(mean time.Duration, do func()) {
	wait := time.Duration(s.random.ExpFloat64() * float64(mean)).Round(time.Millisecond)
	if s.Elapsed()+wait < stormTime {
		s.After(wait, func() { do(); s.every(mean, do) })
	}
}

func (s *simulation) chance(p float64) bool { return s.random.Float64() < p }

func (s *simulation) upTo(limit time.Duration) time.Duration { return s.network.upTo(limit) }

func pick[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }
