package workers

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/parallel"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
	"github.com/tidegate/tidegate/workers/internal/clients"
)

func TestAWorkerWithNoResolverTakesTrafficBackOnHAProxy(t *testing.T) {
	names, v1, v2 := testenv.UseNames(t), testenv.StartBackend(t, "v1"), testenv.StartBackend(t, "v2")
	haproxy := testenv.HAProxy(t, testenv.HAProxyConfig("shop", "balance roundrobin", "server web1 "+v1.Address, testenv.HAProxySlots))
	store := testenv.Must(state.Open(state.Config{URL: testenv.Redis(t).URL}))
	defer store.Close()
	term, app := testenv.Must(store.Campaign(t.Context(), "test")), model.NewApp("shop")
	route := model.Route{Name: "shop", Backends: []model.Backend{
		{Version: "v1", Endpoints: []string{names.Set("v1.test", v1.Address)}}, {Version: "v2", Endpoints: []string{names.Set("v2.test", v2.Address)}},
	}}
	// Each job has a worker of its own, which remembers nothing.
	move := func(generation int64, toV2 traffic.Share) error {
		route.Backends[0].Share, route.Backends[1].Share = traffic.All-toV2, toV2
		want := model.Want{App: "shop", Location: "here", Generation: generation, TakeBack: toV2 == 0, Routes: []model.Route{route}}
		app.Sites["here"] = &model.Site{Want: want}
		testenv.Check(t, term.Commit(t.Context(), model.Commit{Changes: []model.Change{{App: app, Wants: []string{"here"}}}}))
		w := &worker{Config: Config{Store: store}, crew: parallel.NewCrew(t.Context())}
		w.clients = clients.New(w.dialer, nil)
		defer w.clients.Close()
		result, err := w.route(t.Context(), t.Context(), model.Assignment{
			Job: model.Job{Ticket: model.Ticket{App: "shop", Location: "here", Attempt: generation}}, Want: want,
			Location: rollout.Location{Name: "here", Router: rollout.Router{HAProxy: &rollout.HAProxyRouter{Addresses: []string{haproxy.Admin}}}},
		}, jobClock{answered: time.Now()}, outbound.Account{})
		for _, state := range result.Routes {
			route.Owned = append(route.Owned, state.Addresses...)
		}
		return err
	}
	testenv.Check(t, move(1, traffic.All/4))
	names.Break()
	if err := move(2, traffic.All/2); err == nil {
		t.Error("v2 was given more, unseen")
	}
	testenv.Check(t, move(3, 0))
	if answers := testenv.Sample(haproxy.URL, 40); answers.Percent("v1") != 100 {
		t.Errorf("clients saw %v", answers.Versions())
	}
}
