package integration

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

var soakTime = flag.Duration("soak", 30*time.Minute, "how long each part of BenchmarkSoak runs")

const (
	soakTeams = 60
	// soakVersions is more than an app's history keeps.
	soakVersions = 30
	soakStrategy = `{"steps": [{"traffic": 10, "hold": "500ms"}, {"traffic": 50, "hold": "500ms"}], "waves": [["eu-0"], ["eu-1", "eu-2"]], "keep": "0s"}`
)

var (
	soakLocations = numbered("eu-", 3)
	mortalRoles   = []string{"scheduler", "worker", "worker"}
)

type soak struct {
	*rig
	store *redis.Client
	// elders are a scheduler and a worker that are never killed, so that a leak has time to show.
	elders                map[string]*testenv.Process
	mortals               []*testenv.Process
	random                *rand.Rand
	faults                int
	apps                  atomic.Int64
	completed, rolledBack atomic.Int64
	mu                    sync.Mutex
	endings               map[string]chan rollout.Phase
}

// BenchmarkSoak starts, aborts and removes rollouts while processes are killed. It fails if a rollout
// or its last event is lost, a router is left wrong, anything is left behind, or anything keeps growing.
// A leader forgets all that it holds when its term ends, so only the run with one term can show its leaks.
func BenchmarkSoak(b *testing.B) {
	b.Run("one-term", func(b *testing.B) {
		medians(b, func(b *testing.B, f figures) {
			s := newSoak(b)
			s.run(f, s.stopAMortal, s.killAMortal, s.killAMortal)
			if terms := s.metric(s.elders["scheduler"], "tidegate_leader_terms_total"); terms != 1 || s.leader() != s.elders["scheduler"] {
				b.Errorf("the first term has not lasted (the first leader had %v), so a leak would not show", terms)
			}
		})
	})
	b.Run("many-terms", func(b *testing.B) {
		medians(b, func(b *testing.B, f figures) {
			s := newSoak(b)
			restartRedis, restartNATS := func() { s.redis.Restart(b) }, func() { s.nats.Restart(b) }
			s.run(f, restartRedis, restartNATS, s.freezeTheElder, s.freezeTheElder, s.stopAMortal, s.stopAMortal, s.killAMortal, s.killAMortal, s.killAMortal)
		})
	})
}

func newSoak(b *testing.B) *soak {
	s := &soak{rig: newRig(b), endings: map[string]chan rollout.Phase{}, random: rand.New(rand.NewPCG(1, 2))}
	s.store = redis.NewClient(&redis.Options{Addr: s.redis.Address})
	b.Cleanup(func() { s.store.Close() })
	s.redis.URL += "?max_idle_conns=4" // Or the files and heap at rest would depend on the busiest moment since Redis last restarted.
	s.add("api")
	s.elders = map[string]*testenv.Process{"scheduler": s.add("scheduler"), "worker": s.add("worker")}
	s.leader()
	for _, role := range mortalRoles {
		s.mortals = append(s.mortals, s.add(role))
	}
	s.shortenStreams()
	s.locate(0, soakLocations...)
	go s.followEndings(s.connect())
	return s
}

// run warms the processes up for a sixth of its time, and demands that the rest leaves them no larger.
func (s *soak) run(f figures, faults ...func()) {
	s.strain(*soakTime/6, faults)
	early := s.atRest()
	s.strain(*soakTime*5/6, faults)
	s.nothingGrew(f, early, s.atRest())
	f.add("completed", float64(s.completed.Load()))
	f.add("rolled-back", float64(s.rolledBack.Load()))
	f.add("faults", float64(s.faults))
}

// strain has the teams work for a while, and causes one of some faults every 5 seconds.
func (s *soak) strain(length time.Duration, faults []func()) {
	ctx, stop := context.WithTimeout(s.t.Context(), length)
	defer stop()
	var teams sync.WaitGroup
	for team := range soakTeams {
		teams.Go(func() {
			if err := s.work(ctx, team); err != nil {
				s.t.Error(err)
				stop()
			}
		})
	}
	for time.Sleep(5 * time.Second); ctx.Err() == nil; time.Sleep(5 * time.Second) {
		faults[s.random.IntN(len(faults))]()
		s.faults++
	}
	if teams.Wait(); s.t.Failed() {
		s.t.FailNow()
	}
}

// freezeTheElder lasts long enough to lose the lease.
func (s *soak) freezeTheElder() {
	s.elders["scheduler"].Signal(syscall.SIGSTOP)
	time.Sleep(3 * time.Second)
	s.elders["scheduler"].Signal(syscall.SIGCONT)
}

func (s *soak) stopAMortal() { s.replace(s.random.IntN(len(s.mortals)), syscall.SIGTERM) }
func (s *soak) killAMortal() { s.replace(s.random.IntN(len(s.mortals)), syscall.SIGKILL) }

func (s *soak) replace(i int, signal syscall.Signal) {
	s.mortals[i].Signal(signal)
	s.mortals[i].Wait(s.t, testenv.Patience)
	s.mortals[i] = s.add(mortalRoles[i])
}

// shortenStreams makes messages expire within the soak, as they otherwise would after days.
func (s *soak) shortenStreams() {
	for _, name := range []string{"TIDEGATE_REQUESTS", "TIDEGATE_EVENTS"} {
		config := testenv.Must(s.js.Stream(s.t.Context(), name)).CachedInfo().Config
		config.MaxAge = time.Minute
		config.Duplicates = min(config.Duplicates, config.MaxAge)
		testenv.Must(s.js.UpdateStream(s.t.Context(), config))
	}
}

// ending returns where the last event of a rollout goes.
func (s *soak) ending(app, version string) chan rollout.Phase {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := app + " " + version
	if s.endings[key] == nil {
		s.endings[key] = make(chan rollout.Phase, 1)
	}
	return s.endings[key]
}

func (s *soak) followEndings(client *queue.Client) {
	for event, err := range client.Events(s.t.Context(), queue.Filter{Follow: true}) {
		if err == nil && (event.Type == rollout.EventRolloutCompleted || event.Type == rollout.EventRolloutRolledBack) {
			select {
			case s.ending(event.Data.App, event.Data.Version) <- event.Data.Phase:
			default: // A repeat.
			}
		}
	}
}

// work is one team, which takes one app after another through its versions and then releases it.
func (s *soak) work(ctx context.Context, team int) error {
	random := rand.New(rand.NewPCG(uint64(team), 0))
	for ctx.Err() == nil {
		app, serving := fmt.Sprintf("team%d-%d", team, s.apps.Add(1)), ""
		for version, last := 1, 2+random.IntN(soakVersions); version <= last && ctx.Err() == nil; version++ {
			abortAfter := time.Duration(random.IntN(10000)) * time.Millisecond // Most have ended by then.
			if version == 1 {
				abortAfter = time.Hour
			}
			var err error
			if serving, err = s.ship(app, version, serving, abortAfter); err != nil {
				return err
			}
		}
		if err := s.insist(app, "release", fmt.Sprintf(`{"kind": "Command", "app": %q, "action": "release"}`, app)); err != nil {
			return err
		}
	}
	return nil
}

// ship takes one version to its end, and returns the one that then serves.
func (s *soak) ship(app string, number int, serving string, abortAfter time.Duration) (string, error) {
	version := fmt.Sprint("v", number)
	err := s.insist(app, version, s.rolloutOf(app, number, soakStrategy, soakLocations))
	for abort := time.After(abortAfter); err == nil; {
		select {
		case <-abort:
			err = s.insist(app, "abort-"+version, fmt.Sprintf(`{"kind": "Command", "app": %q, "action": "abort", "version": %q}`, app, version))
		case <-time.After(testenv.Patience):
			status, err := fetch[json.RawMessage](s.apiURL + "/v1/apps/" + app + "?version=" + version)
			return "", fmt.Errorf("%s %s has not ended: %s (%w)", app, version, status, err)
		case phase := <-s.ending(app, version):
			count := &s.rolledBack
			if phase == rollout.PhaseCompleted {
				serving, count = version, &s.completed
			}
			count.Add(1)
			return serving, s.serves(app, serving)
		}
	}
	return "", err
}

func (s *soak) serves(app, version string) error {
	for _, location := range soakLocations {
		if route := string(s.router.route(location, app)); !strings.Contains(route, fmt.Sprintf(`"version":%q,"weight":100,`, version)) {
			return fmt.Errorf("%s should have all the traffic in %s", version, route)
		}
	}
	return nil
}

// insist publishes until NATS has the request, as a client should.
func (s *soak) insist(app, id, document string) (err error) {
	for range 30 {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
		_, err = s.js.PublishMsg(ctx, &nats.Msg{Subject: "tidegate.requests." + app, Header: nats.Header{"Tidegate-Id": {id}}, Data: []byte(document)})
		if cancel(); err == nil {
			break
		}
		time.Sleep(200 * time.Millisecond)
	}
	return err
}
