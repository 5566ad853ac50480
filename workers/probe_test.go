package workers

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestWaitingForAWorkerOrForTheLeaderPutsOffNoCheck(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	// Only Redis's clock may count, so it is far from this one.
	issued := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	dueIn := func(name string, wait time.Duration) model.CheckOrder {
		check := rollout.Check{Name: name, TCP: &rollout.TCPCheck{}, Interval: new(rollout.Duration(10 * time.Hour))}
		return model.CheckOrder{Check: check, Endpoints: []string{server.Listener.Addr().String()}, DueIn: wait}
	}
	job := model.Job{
		Ticket: model.Ticket{App: "shop", Location: "here", Kind: model.KindProbe, Attempt: issued.UnixMilli()},
		Probe:  &model.ProbeOrder{Checks: []model.CheckOrder{dueIn("due", time.Hour), dueIn("later", 3*time.Hour)}},
	}
	// It is claimed after one hour, and begun after another.
	claim := model.Assignment{Job: job, ClaimedAt: issued.Add(time.Hour)}
	result := testenv.Must((&worker{}).probe(t.Context(), claim, jobClock{claim.ClaimedAt, time.Now().Add(-time.Hour), time.Now()}, outbound.Account{}))
	if len(result.Checks) != 1 || result.Checks[0].Name != "due" {
		t.Fatalf("the job measured %+v", result.Checks)
	}
	for heard, want := range map[time.Duration]time.Duration{2 * time.Hour: 10 * time.Hour, 5 * time.Hour: 7 * time.Hour, 20 * time.Hour: 0} {
		if got := result.AsOf(issued.Add(heard)).Checks[0].DueIn.Round(time.Hour); got != want {
			t.Errorf("heard of %v after the issue, the check is due in %v, want %v", heard, got, want)
		}
	}
}
