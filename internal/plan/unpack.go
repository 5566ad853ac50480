package plan

import (
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// CanShare reports whether a worker can expand a check from its text and a location alone. A comparison also rests on the versions that are there.
func CanShare(c rollout.Check) bool {
	return c.Compare == nil && c.Name != Reachable && !IsProof(c.Name)
}

// Unpack makes a packed job whole, for its location. It leaves the shared part as it is.
func Unpack(job *model.Job, shared *model.Shared, at rollout.Location) error {
	packed := job.Packed
	job.Packed = nil
	if order := packed.Workload; order != nil {
		job.Workload = order
		putWorkload(order.Source, shared.Helm, shared.Manifests, ScopeOf(rollout.Rollout{App: job.Ticket.App, Version: order.Version}, at))
		return nil
	}
	for _, check := range packed.Checks {
		order := check.CheckOrder
		order.Endpoints = packed.Endpoints[check.List]
		if check.Name != "" {
			i := slices.IndexFunc(shared.Checks, func(c rollout.Check) bool { return c.Name == check.Name })
			if i < 0 {
				return fmt.Errorf("job %s has a check %q that its rollout lacks", job.Ticket, check.Name)
			}
			order.Check = ExpandCheck(rollout.Rollout{App: job.Ticket.App, Version: job.Probe.Version}, shared.Checks[i], at)
			if packed.Hash != nil {
				PutHash(order.Check, *packed.Hash)
			}
		}
		job.Probe.Checks = append(job.Probe.Checks, order)
	}
	return nil
}
