package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler"
	"github.com/tidegate/tidegate/state"
)

// offering is an API on a real Redis, whose records the test writes.
type offering struct {
	*Server
	t    testing.TB
	term *state.Term
}

func newOffering(t testing.TB) offering {
	store := testenv.Must(state.Open(state.Config{URL: testenv.Redis(t).URL}))
	t.Cleanup(func() { store.Close() })
	o := offering{Server: &Server{Store: store, Offers: scheduler.Offers, Gate: testenv.Must(NewGate(t.Context(), store, true, nil))}, t: t}
	o.term = testenv.Must(store.Campaign(t.Context(), "test"))
	return o
}

// store gives an app some versions, of which all but the last have completed.
func (o offering) store(name string, locations, endpoints int, versions ...string) (size int) {
	in := model.Rehearsal{
		Now: time.Now(), Actor: "ci", Charge: func(int) error { return nil }, Apps: map[string]model.Loaded{name: {App: model.NewApp(name)}},
		Fleet: model.Snapshot{Locations: map[string]rollout.Location{}, Owners: map[model.RouteKey]string{}},
	}
	commit, app := model.Commit{Locations: map[string]*rollout.Location{}}, in.Apps[name].App
	for i := range locations {
		l := rollout.Location{Name: fmt.Sprint("l", i), Router: rollout.Router{Webhook: &rollout.Webhook{URL: "http://router.test"}}}
		in.Fleet.Locations[l.Name], commit.Locations[l.Name] = l, &l
	}
	for _, version := range versions {
		if v := app.LatestRun(""); v != nil {
			v.Stage, v.Standing.Phase = model.StageEnded, rollout.PhaseCompleted
			for _, site := range app.Sites {
				m := site.Member(v.Number)
				m.Completed, m.Routed, m.Served, m.Target, m.Confirmed = true, true, true, traffic.All, traffic.All
			}
		}
		next := &rollout.Rollout{App: name, Version: version, Locations: slices.Sorted(maps.Keys(commit.Locations)), Routes: []rollout.Route{{}}}
		for i := range endpoints {
			next.Routes[0].Endpoints = append(next.Routes[0].Endpoints, fmt.Sprintf("${slug}-%d.${location}.test:80", i))
		}
		in.Documents = []rollout.Document{{Rollout: next}}
		if answer := testenv.Must(scheduler.Rehearse(o.t.Context(), in)).Outcomes[0].Answer; answer.Reason != "Submitted" {
			o.t.Fatal(answer.Message)
		}
	}
	commit.Changes = []model.Change{{App: app, Header: true, Specs: slices.Collect(maps.Keys(app.Specs)), Sites: slices.Collect(maps.Keys(app.Sites))}}
	testenv.Check(o.t, o.term.Commit(o.t.Context(), commit))
	return len(testenv.Must(json.Marshal(app)))
}

func (o offering) deployer(name string) string {
	return testenv.Must(o.Store.CreateToken(o.t.Context(), rollout.Token{Name: name, Role: rollout.RoleDeployer, Apps: []string{"shop", "blog"}})).Secret
}

// offered returns the actions that a caller is offered.
func (o offering) offered(secret, app string) string {
	answer := callWith(o.Handler(true), secret, "GET", "/v1/apps/"+app+"/offers")
	var found []model.Offer
	if json.Unmarshal(answer.Body.Bytes(), &found) != nil {
		return answer.Body.String()
	}
	var actions []string
	for _, offer := range found {
		actions = append(actions, string(offer.Command.Action)+" "+offer.Version)
	}
	return strings.Join(actions, ", ")
}

func TestACrowdAtOneAppSharesTheWorkAndHoldsUpNoOther(t *testing.T) {
	const crowd = 20
	o := newOffering(t)
	o.store("shop", 2, 1, "v1")
	o.store("blog", 2, 1, "b1")
	secret, release := o.deployer("dev"), make(chan struct{})
	var rounds atomic.Int32
	o.Offers = func(ctx context.Context, in model.Rehearsal, app string, askers []model.Asker) [][]model.Offer {
		if app == "shop" && rounds.Add(1) == 1 {
			<-release
		}
		return scheduler.Offers(ctx, in, app, askers)
	}
	var asking sync.WaitGroup
	asks := func(app, want string) {
		if got := o.offered(secret, app); got != want {
			t.Errorf("%s offers %q, want %q", app, got, want)
		}
	}
	asking.Go(func() { asks("shop", "pause v1, abort v1") })
	testenv.Eventually(t, func() error { return errorUnless(rounds.Load() == 1, "the first round has not begun") })

	// The crowd comes for news that the round under way has missed.
	o.store("shop", 2, 1, "v1", "v2")
	for range crowd {
		asking.Go(func() { asks("shop", "pause v2, abort v2") })
	}
	testenv.Eventually(t, func() error {
		o.offerRounds.mu.Lock()
		defer o.offerRounds.mu.Unlock()
		next := o.offerRounds.next["shop"]
		return errorUnless(next != nil && len(next.askers) == crowd, "the crowd is not waiting")
	})
	if o.planMemory.Load() == 0 {
		t.Error("plans are not told of the memory that offers hold")
	}
	o.planMemory.Add(maxPlanMemory)
	asks("blog", "pause b1, abort b1")
	close(release)
	if asking.Wait(); rounds.Load() != 2 || o.planMemory.Load() != maxPlanMemory {
		t.Errorf("it took %d rounds, and %d bytes are still charged", rounds.Load(), o.planMemory.Load()-maxPlanMemory)
	}
}

func errorUnless(holds bool, otherwise string) error {
	if holds {
		return nil
	}
	return errors.New(otherwise)
}

func TestOffersOutliveACrashAndAViewerHasNone(t *testing.T) {
	o := newOffering(t)
	o.store("shop", 1, 1, "v1")
	o.Offers = func(context.Context, model.Rehearsal, string, []model.Asker) [][]model.Offer { panic("a bug") }
	secret, viewer := o.deployer("dev"), testenv.Must(o.Store.CreateToken(t.Context(), rollout.Token{Name: "eyes", Role: rollout.RoleViewer})).Secret
	for _, c := range []struct{ secret, app, want string }{{secret, "shop", "report this as a bug"}, {secret, "blog", "UnknownApp"}, {viewer, "blog", "UnknownApp"}} {
		if got := o.offered(c.secret, c.app); !strings.Contains(got, c.want) {
			t.Errorf("%s was answered %q, want %q", c.app, got, c.want)
		}
	}
	o.Offers = scheduler.Offers
	if got, none := o.offered(secret, "shop"), o.offered(viewer, "shop"); got != "pause v1, abort v1" || none != "" {
		t.Errorf("a deployer is offered %q, and a viewer %q", got, none)
	}
}

func TestADeadJobListsWhatItsReaderMayDo(t *testing.T) {
	for _, c := range []struct {
		right rollout.Right
		state rollout.JobState
		want  string
	}{
		{rollout.Right{Role: rollout.RoleViewer}, rollout.JobAwaited, "[]"},
		{rollout.Right{Role: rollout.RoleDeployer, Apps: []string{"blog"}}, rollout.JobAwaited, "[]"},
		{rollout.Right{Role: rollout.RoleApprover, Environments: []string{"staging"}}, rollout.JobAwaited, "[]"},
		{rollout.Right{Role: rollout.RoleDeployer, Apps: []string{"shop"}, Environments: []string{"default"}}, rollout.JobRetrying, "[replay drop]"},
		{rollout.Right{Role: rollout.RoleAdmin}, rollout.JobObsolete, "[drop]"},
	} {
		if got := fmt.Sprint(withActions(rollout.DeadJob{App: "shop", State: c.state}, rollout.Caller{Rights: []rollout.Right{c.right}}).Actions); got != c.want {
			t.Errorf("%+v may %s, want %s", c.right, got, c.want)
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkOffers has some people ask at once about an app in 1,000 locations, whose rollouts are near the limit of size.
func BenchmarkOffers(b *testing.B) {
	o := newOffering(b)
	size := o.store("shop", 1000, 16, "v1", "v2", "v3", "v4")
	for _, people := range []int{1, 20} {
		var secrets []string
		for i := range people {
			secrets = append(secrets, o.deployer(fmt.Sprintf("dev-%d-of-%d", i, people)))
		}
		b.Run(fmt.Sprint(people), func(b *testing.B) {
			b.ReportAllocs()
			handler, before := o.Handler(true), cpuTime()
			for b.Loop() {
				var asking sync.WaitGroup
				for _, secret := range secrets {
					asking.Go(func() {
						if answer := callWith(handler, secret, "GET", "/v1/apps/shop/offers"); answer.Code != http.StatusOK {
							b.Error(answer.Body)
						}
					})
				}
				asking.Wait()
			}
			b.ReportMetric(float64(size), "record-B")
			b.ReportMetric((cpuTime()-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}
