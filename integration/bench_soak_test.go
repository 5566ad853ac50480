package integration

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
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

var soakTime = flag.Duration("soak", 30*time.Minute, "how long BenchmarkSoak runs")

const (
	soakTeams = 60
	// soakVersions is more than an app's history keeps.
	soakVersions = 30
	soakStrategy = `{"steps": [{"traffic": 10, "hold": "500ms"}, {"traffic": 50, "hold": "500ms"}], "waves": [["eu-0"], ["eu-1", "eu-2"]], "keep": "0s"}`
	// soakGrowth is how much more of anything the last third may use than the middle one.
	soakGrowth = 1.2
)

var soakLocations = numbered("eu-", 3)

type soak struct {
	*rig
	store *redis.Client
	// elders are a scheduler and a worker that are never killed, so that a leak has time to show.
	elders                map[string]*testenv.Process
	completed, rolledBack atomic.Int64
	mu                    sync.Mutex
	endings               map[string]chan rollout.Phase
}

// BenchmarkSoak starts, aborts and removes rollouts while processes are killed. It fails if a rollout
// or its last event is lost, a router is left wrong, anything is left behind, or anything keeps growing.
func BenchmarkSoak(b *testing.B) {
	medians(b, func(b *testing.B, f figures) {
		s := &soak{rig: newRig(b), endings: map[string]chan rollout.Phase{}}
		s.store = redis.NewClient(&redis.Options{Addr: s.redis.Address})
		defer s.store.Close()
		s.add("api")
		s.elders = map[string]*testenv.Process{"scheduler": s.add("scheduler"), "worker": s.add("worker")}
		s.shortenStreams()
		s.locate(0, soakLocations...)
		go s.followEndings(s.connect())

		ctx, stop := context.WithTimeout(b.Context(), *soakTime)
		defer stop()
		var teams sync.WaitGroup
		for team := range soakTeams {
			teams.Go(func() {
				if err := s.work(ctx, team); err != nil {
					b.Error(err)
					stop()
				}
			})
		}
		faults, samples := s.disturb(ctx)
		teams.Wait()
		testenv.Eventually(b, func() error {
			left := s.store.Keys(b.Context(), "tidegate:{0}:*").Val()
			for _, key := range left {
				if kind := strings.Split(key, ":")[2]; !slices.Contains([]string{"meta", "locations", "conditions", "live", "answer"}, kind) {
					return fmt.Errorf("every app is gone, and %s is left", key)
				}
			}
			return nil
		})
		f.add("completed", float64(s.completed.Load()))
		f.add("rolled-back", float64(s.rolledBack.Load()))
		f.add("faults", float64(faults))
		for unit, values := range samples {
			third := len(values) / 3
			// Not the peak: a worker keeps the connections of a burst for a minute. The scheduler's
			// median, though, would depend on how long it happened to lead.
			level := 0.5
			if strings.HasPrefix(unit, "scheduler") {
				level = 0.9
			}
			middle, last := quantile(values[third:2*third], level), quantile(values[2*third:], level)
			f.add("middle-"+unit, middle)
			f.add("last-"+unit, last)
			if last > soakGrowth*middle && unit != "answer-keys" { // Those expire after a day.
				b.Errorf("%s grew from %.1f to %.1f: %.0f", unit, middle, last, values)
			}
		}
	})
}

// shortenStreams makes messages expire within the soak, as they otherwise would after days.
func (s *soak) shortenStreams() {
	for _, name := range []string{"TIDEGATE_REQUESTS", "TIDEGATE_EVENTS"} {
		config := testenv.Must(s.js.Stream(s.t.Context(), name)).CachedInfo().Config
		config.MaxAge = *soakTime / 6
		config.Duplicates = min(config.Duplicates, config.MaxAge)
		testenv.Must(s.js.UpdateStream(s.t.Context(), config))
	}
}

// disturb causes a fault every 5 seconds, and measures before each.
func (s *soak) disturb(ctx context.Context) (faults int, samples figures) {
	samples, random := figures{}, rand.New(rand.NewPCG(1, 2))
	roles := []string{"scheduler", "worker", "worker"}
	var mortals []*testenv.Process
	for _, role := range roles {
		mortals = append(mortals, s.add(role))
	}
	for ; ; faults++ {
		select {
		case <-ctx.Done():
			return faults, samples
		case <-time.After(5 * time.Second):
		}
		s.measure(samples)
		switch n, i := random.IntN(20), random.IntN(len(mortals)); {
		case n == 0:
			s.redis.Restart(s.t)
		case n == 1:
			s.nats.Restart(s.t)
		case n < 5: // Long enough to lose the lease.
			s.elders["scheduler"].Signal(syscall.SIGSTOP)
			time.Sleep(3 * time.Second)
			s.elders["scheduler"].Signal(syscall.SIGCONT)
		case n < 9:
			mortals[i].Signal(syscall.SIGTERM)
			mortals[i].Wait(s.t, testenv.Patience)
			mortals[i] = s.add(roles[i])
		default:
			mortals[i].Kill()
			mortals[i] = s.add(roles[i])
		}
	}
}

func (s *soak) measure(samples figures) {
	for role, process := range s.elders {
		samples.add(role+"-MB", s.metric(process, "process_resident_memory_bytes")/1e6)
		samples.add(role+"-goroutines", s.metric(process, "go_goroutines"))
		samples.add(role+"-files", s.metric(process, "process_open_fds"))
	}
	var keys, expiring float64
	testenv.Must(fmt.Sscanf(s.store.InfoMap(s.t.Context(), "keyspace").Item("Keyspace", "db0"), "keys=%g,expires=%g", &keys, &expiring))
	samples.add("keys", keys-expiring)
	samples.add("answer-keys", expiring)
	stored := 0.0
	for info := range s.js.ListStreams(s.t.Context()).Info() {
		stored += float64(info.State.Bytes)
	}
	samples.add("streams-MB", stored/1e6)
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
	for n := 0; ctx.Err() == nil; n++ {
		app, serving := fmt.Sprintf("team%d-%d", team, n), ""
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
