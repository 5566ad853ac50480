package workers

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

func TestAJobThatIsWithdrawnWhileItWritesHasItsAppChecked(t *testing.T) {
	store := testenv.Must(state.Open(state.Config{URL: testenv.Redis(t).URL}))
	defer store.Close()
	client := testenv.Must(queue.Connect(queue.Config{URL: testenv.NATS(t).URL}))
	defer client.Close()
	broker, term := testenv.Must(queue.NewBroker(t.Context(), client, 0)), testenv.Must(store.Campaign(t.Context(), "test"))

	app, job := model.NewApp("shop"), model.Job{Ticket: model.Ticket{App: "shop", Location: "here", Kind: model.KindRoute}, Lane: model.LaneStep}
	writing, withdrawn := make(chan struct{}), make(chan struct{})
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(writing)
		<-withdrawn
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer router.Close()
	location, _ := document.Request(fmt.Appendf(nil, "{kind: Location, name: here, router: {webhook: {url: %q}}}", router.URL))
	location.Location.Kubernetes = &rollout.Kubernetes{Kubeconfig: t.TempDir()}
	backend := model.Backend{Version: "v1", Share: traffic.All, Endpoints: []string{router.Listener.Addr().String()}}
	app.Sites["here"] = &model.Site{Want: model.Want{Generation: 1, Routes: []model.Route{{Name: "shop", Backends: []model.Backend{backend}}}}}
	testenv.Check(t, term.Commit(t.Context(), model.Commit{
		Locations: map[string]*rollout.Location{"here": location.Location}, Changes: []model.Change{{App: app, Wants: []string{"here"}}}, Issued: []model.Job{job},
	}))

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	checked := make(chan struct{})
	testenv.Check(t, broker.OnEdit(ctx, func(edited string) {
		if edited == "here/shop" {
			close(checked)
		}
	}))
	testenv.Check(t, broker.SendJob(model.Queue{Pool: "default", Lane: job.Lane}, job.Ticket))
	running.Go(func() {
		Run(ctx, Config{Store: store, Broker: broker, Log: zerolog.Nop(), Process: rollout.Process{ID: "w", Pool: "default", Slots: 1}})
	})
	testenv.Eventually(t, func() error { // The lease must last until the withdrawal.
		select {
		case <-writing:
			return nil
		default:
			return fmt.Errorf("the job has not begun (%w)", term.KeepAlive(ctx))
		}
	})
	err := term.Commit(ctx, model.Commit{Changes: []model.Change{{App: app, Withdrawn: []model.Ticket{job.Ticket}}}})
	close(withdrawn)
	testenv.Check(t, err)
	select {
	case <-checked:
	case <-time.After(testenv.Patience):
		t.Error("nothing has asked for a check")
	}
}

// Nothing else wakes the leader here, so each lot's last result is found only if a follow-up comes after it.
func TestAFollowUpComesAfterEachResult(t *testing.T) {
	store := testenv.Must(state.Open(state.Config{URL: testenv.Redis(t).URL}))
	defer store.Close()
	client := testenv.Must(queue.Connect(queue.Config{URL: testenv.NATS(t).URL}))
	defer client.Close()
	broker := testenv.Must(queue.NewBroker(t.Context(), client, 0))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	followUps := make(chan struct{}, 100)
	testenv.Check(t, broker.OnFollowUp(ctx, func() { followUps <- struct{}{} }))
	running.Go(func() {
		Run(ctx, Config{Store: store, Broker: broker, Log: zerolog.Nop(), Process: rollout.Process{ID: "w", Pool: "default", Slots: 64}})
	})
	asLeader := func(do func(*state.Term)) {
		term := testenv.Must(store.Campaign(ctx, "test"))
		do(term)
		testenv.Must(term.Resign(ctx))
	}

	issued, found := 0, 0
	for _, lot := range []int{1, 1, 40, 1, 40} {
		var jobs []model.Job
		for range lot {
			issued++
			jobs = append(jobs, model.Job{Ticket: model.Ticket{App: fmt.Sprint("app", issued), Location: "here", Kind: model.KindRoute}, Lane: model.LaneStep})
		}
		asLeader(func(term *state.Term) { testenv.Check(t, term.Commit(ctx, model.Commit{Issued: jobs})) })
		for _, job := range jobs {
			testenv.Check(t, broker.SendJob(model.Queue{Pool: "default", Lane: job.Lane}, job.Ticket))
		}
		for found < issued {
			select {
			case <-followUps:
				asLeader(func(term *state.Term) { found = len(testenv.Must(term.Poll(ctx)).Results) })
			case <-time.After(testenv.Patience):
				t.Fatalf("follow-ups have led to %d results of %d", found, issued)
			}
		}
	}
}
