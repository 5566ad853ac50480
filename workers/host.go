package workers

import (
	"cmp"
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/readiness"
	"github.com/tidegate/tidegate/probes"
	"github.com/tidegate/tidegate/workers/internal/headcount"
	"github.com/tidegate/tidegate/workers/internal/workload"
)

// stragglerWait is how long a take-back's roll call waits for slow hosts, if half are well.
const stragglerWait = 250 * time.Millisecond

// host passes a deploy order on once, or calls the roll. The scheduler repeats an order until the deploy has ended.
func (w *worker) host(ctx, interruptible context.Context, a model.Assignment, connections outbound.Account) (*model.HostReport, error) {
	order := a.Job.Host
	if order.Deploy != nil || order.Ask != "" {
		deployer, err := workload.OpenDeployer(w.dialer, a.Location)
		if err != nil {
			return nil, err
		}
		defer deployer.Close()
		if order.Deploy != nil {
			outcome, err := deployer.Deploy(ctx, *order.Deploy)
			return &model.HostReport{Deploy: &outcome}, err
		}
		if _, err := deployer.LastDeploy(ctx, a.Job.Ticket.App, order.Ask); err != nil {
			return nil, err
		}
	}
	network, err := w.network(a.Location, connections)
	if err != nil {
		return nil, err
	}
	var hosts []model.CountOrder
	for _, version := range order.Call {
		for _, address := range version.Endpoints {
			hosts = append(hosts, model.CountOrder{Endpoints: []string{address}, Questions: version.Questions})
		}
	}
	turn, err := connections.Take(interruptible, len(hosts))
	if err != nil {
		return nil, errInterrupted
	}
	ctx, stopLooking := context.WithCancel(ctx)
	defer stopLooking()
	return callRoll(ctx, hosts, headcount.Begin(ctx, w.crew, network, turn, hosts), order.Urgent), nil
}

func everyAnswer(readiness.Count) bool { return false }

func callRoll(ctx context.Context, hosts []model.CountOrder, looks []*headcount.Headcount, urgent bool) *model.HostReport {
	gather := func(ctx context.Context) *model.HostReport {
		report := &model.HostReport{}
		for i, look := range looks {
			count := look.Until(ctx, everyAnswer)
			if report.Cause = cmp.Or(report.Cause, count.Cause); count.Ready > 0 {
				report.Well = append(report.Well, hosts[i].Endpoints...)
			} else if count.Outstanding+count.Unknown == 0 {
				report.Down = append(report.Down, hosts[i].Endpoints...)
			}
		}
		return report
	}
	if urgent {
		quick, cancel := context.WithTimeout(ctx, stragglerWait)
		defer cancel()
		if report := gather(quick); 2*len(report.Well) >= len(hosts) {
			return report
		}
	}
	return gather(ctx)
}

// findImpostor describes one of some endpoints that answers as another version, or returns "".
func findImpostor(ctx context.Context, network probes.Network, routes []model.CountOrder) string {
	headcounts, _ := headcount.Await(ctx, network, routes) // The caller sees that ctx has ended.
	for _, route := range headcounts {
		if count := route.Until(ctx, everyAnswer); count.Impostor != "" {
			return count.Impostor
		}
	}
	return ""
}
