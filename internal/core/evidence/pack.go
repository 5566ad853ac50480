package evidence

import (
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// forJob returns one of a run's checks as a job for its own version has it before pack: expanded, unless that is left to the worker.
func forJob(run core.Run, site *model.Site, check rollout.Check) rollout.Check {
	if plan.CanShare(check) && run.Packs(site) {
		return check
	}
	return expand(run, site, run.Name, check)
}

// pack takes out of a probe job what the run's other jobs would repeat, and what its own checks do.
func pack(run core.Run, site *model.Site, job *model.Job) *model.Job {
	if !run.Packs(site) {
		return job
	}
	packed := &model.Packed{Number: run.Number, Checks: make([]model.PackedCheck, len(job.Probe.Checks))}
	if site.Followed != nil {
		packed.Hash = new(site.Followed.Template(run.Name).Hash)
	}
	for i, order := range job.Probe.Checks {
		check := model.PackedCheck{CheckOrder: order}
		if check.List = slices.IndexFunc(packed.Endpoints, func(list []string) bool { return slices.Equal(list, order.Endpoints) }); check.List < 0 {
			check.List, packed.Endpoints = len(packed.Endpoints), append(packed.Endpoints, order.Endpoints)
		}
		if check.Endpoints = nil; plan.CanShare(order.Check) {
			check.Name, check.Check = order.Check.Name, rollout.Check{}
		}
		packed.Checks[i] = check
	}
	job.Packed, job.Probe.Checks = packed, nil
	return job
}
