package workers

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/workers/internal/release"
	"github.com/tidegate/tidegate/workers/internal/workload"
)

// podsPatience is as long as the scheduler takes to ask again.
const podsPatience = 500 * time.Millisecond

// workload passes an order on once. The scheduler repeats it until the report is what it waits for.
func (w *worker) workload(ctx context.Context, a model.Assignment) (*model.WorkloadReport, error) {
	// Waiting holds a slot, and most pods take long. So most slots never wait.
	var patience time.Duration
	if w.awaiting.Add(1) <= int64(w.Process.Slots/4) {
		patience = podsPatience
	}
	defer w.awaiting.Add(-1)
	driver, err := w.workloadDriver(a, patience)
	if err != nil {
		return nil, err
	}
	defer driver.Close()
	act := driver.Ensure
	if a.Job.Workload.Remove {
		act = driver.Remove
	}
	report, err := act(ctx, a.Job.Ticket.App, *a.Job.Workload)
	if err != nil {
		return nil, err
	}
	return &report, nil
}

func (w *worker) workloadDriver(a model.Assignment, patience time.Duration) (workload.Driver, error) {
	if a.Job.Workload.Namespace == "" {
		return workload.Open(w.dialer, a.Location)
	}
	stands := func(ctx context.Context) (bool, error) { return w.Store.Extend(ctx, a.Job.Ticket) }
	driver, err := release.Open(w.clients.Clusters, w.dialer, w.ChartDirs, a.Location, stands)
	if err != nil {
		return nil, err
	}
	driver.Patience = patience
	return driver, nil
}
