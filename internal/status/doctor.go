package status

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// Installation is what Redis knows of Tidegate's health.
type Installation struct {
	Facts       Facts
	Unconfirmed bool
	Processes   []rollout.Process
	// Locations are as Location returns them.
	Locations []rollout.LocationStatus
	// DeadJobs have their State.
	DeadJobs []rollout.DeadJob
	// Blocked counts the rollouts in that phase.
	Blocked int
	// OwedEvents counts the events that are not published yet, and OwedSince dates the first.
	OwedEvents int
	OwedSince  time.Time
	// Turns has the pools whose standing checks take turns.
	Turns map[string]model.Turns
}

// Findings examines the leader and its events, the pools, the routers, the rollouts and the dead jobs.
func (in Installation) Findings() []rollout.Finding {
	findings := []rollout.Finding{in.leader()}
	// Without a leader or NATS they are bound to wait, and that is the finding.
	if in.Facts.Leader && in.Facts.Queue && in.eventsAreLate() {
		findings = append(findings, rollout.Finding{
			Check: "events", Status: rollout.FindingBroken,
			Message: fmt.Sprintf("Events that are not published: %d, the first from %s. Rollouts go on, but answers and notifications wait.",
				in.OwedEvents, Ago(in.OwedSince, in.Facts.Now)),
			Fix: "The leader's /readyz says why. Mend that soon, since only so many are kept.",
		})
	}
	for _, pool := range in.pools() {
		findings = append(findings, poolFinding(pool.name, in.Facts.Workers[pool.name], pool.locations))
		if turns, found := in.Turns[pool.name]; found {
			findings = append(findings, turnsFinding(pool.name, turns))
		}
	}
	for _, location := range in.Locations {
		findings = append(findings, in.router(location))
	}
	if in.Blocked > 0 {
		findings = append(findings, rollout.Finding{
			Check: "rollouts", Status: rollout.FindingWarning, Message: fmt.Sprintf("Blocked rollouts: %d.", in.Blocked),
			Fix: "`tidegate status` says which, why, and what to do.",
		})
	}
	return append(findings, in.jobs())
}

func (in Installation) eventsAreLate() bool {
	return in.OwedEvents > 0 && in.Facts.Now.Sub(in.OwedSince) > grace
}

func (in Installation) leader() rollout.Finding {
	f := rollout.Finding{Check: "leader", Status: rollout.FindingBroken}
	leader := slices.IndexFunc(in.Processes, func(p rollout.Process) bool { return p.Leader })
	switch {
	case in.Unconfirmed:
		f.Check, f.Message = "restore", "The state was restored from a backup, and no scheduler leads until that is confirmed."
		f.Fix = "Check it with `tidegate status`, then run `tidegate restore --redis URL --confirm`."
	case leader >= 0:
		f.Status, f.Message = rollout.FindingOK, fmt.Sprintf("%s on %s leads.", in.Processes[leader].ID, in.Processes[leader].Host)
	case in.hasScheduler() && !in.Facts.Queue:
		f.Message, f.Fix = "A scheduler runs, but none can lead without NATS.", "Mend that first."
	case in.hasScheduler():
		f.Message = "A scheduler runs but has not taken the lease, so requests wait."
		f.Fix = "An election takes up to 2 seconds. After that, the line `not leading` in a scheduler's log says why."
	default:
		f.Message, f.Fix = "No scheduler runs, so requests wait.", "Start one with `tidegate serve --role scheduler`."
	}
	return f
}

func (in Installation) hasScheduler() bool {
	return slices.ContainsFunc(in.Processes, func(p rollout.Process) bool { return p.Role == "scheduler" })
}

type pool struct {
	name      string
	locations int
}

// pools lists those that have workers or locations, or else the default one.
func (in Installation) pools() (all []pool) {
	locations := map[string]int{}
	for name := range in.Facts.Workers {
		locations[name] = 0
	}
	for _, location := range in.Locations {
		locations[plan.Pool(location.Location)]++
	}
	if len(locations) == 0 {
		locations[plan.Pool(rollout.Location{})] = 0
	}
	for _, name := range slices.Sorted(maps.Keys(locations)) {
		all = append(all, pool{name, locations[name]})
	}
	return all
}

func poolFinding(pool string, workers, locations int) rollout.Finding {
	f := rollout.Finding{Check: "pool", Subject: pool, Status: rollout.FindingOK, Message: fmt.Sprintf("Workers: %d, locations: %d.", workers, locations)}
	if workers == 0 {
		f.Status, f.Message = rollout.FindingBroken, "It has no worker, so its jobs wait, rollbacks too."
		f.Fix = "Start one with `tidegate serve --role worker --pool " + pool + "`."
	}
	return f
}

func turnsFinding(pool string, turns model.Turns) rollout.Finding {
	return rollout.Finding{
		Check: "checks", Subject: pool, Status: rollout.FindingWarning,
		Message: fmt.Sprintf("Standing checks take turns, so each runs less often than its interval and a fault is noticed later. Jobs running: %d, waiting: %d.",
			turns.Running, turns.Waiting),
		Fix: "Raise --concurrency, or start another worker with `tidegate serve --role worker --pool " + pool + "`.",
	}
}

// router goes by the last drift check and watch, since only a pool's workers may be able to reach a router.
func (in Installation) router(location rollout.LocationStatus) rollout.Finding {
	with := func(status string) int {
		return slices.IndexFunc(location.Conditions, func(c rollout.Condition) bool { return c.Status == status })
	}
	dated := func(i int) string {
		return fmt.Sprintf("As of %s: %s", Ago(location.Conditions[i].ReadAt, in.Facts.Now), location.Conditions[i].Message)
	}
	f := rollout.Finding{Check: "router", Subject: location.Name, Status: rollout.FindingUnchecked}
	switch absent, bad, good := in.Facts.outage(location.Name), with("False"), with("True"); {
	case absent != "":
		f.Message, f.Fix = "Nothing looks at it, as "+Why(absent)+".", "Mend that first."
	case bad >= 0:
		f.Status, f.Message = rollout.FindingBroken, dated(bad)
		f.Fix = "Mend the router, or correct the Location and apply it again. The next drift check or watch clears this."
	case good >= 0:
		f.Status, f.Message = rollout.FindingOK, dated(good)
	case len(location.Conditions) > 0:
		f.Message, f.Fix = location.Conditions[0].Message, "Ask again after --drift-interval, or the watch's interval."
	default:
		f.Message, f.Fix = "It has no routes yet, so nothing looks at it.", "Roll an app out there, or give the Location a watch."
	}
	return f
}

func (in Installation) jobs() rollout.Finding {
	f := rollout.Finding{Check: "jobs", Status: rollout.FindingOK, Message: "No job is dead."}
	awaited := 0
	for _, job := range in.DeadJobs {
		if holdsUp(job.State) {
			awaited++
		}
	}
	switch {
	case awaited > 0:
		f.Status, f.Message = rollout.FindingBroken, fmt.Sprintf("Dead jobs: %d, of which a rollout or a router waits for %d.", len(in.DeadJobs), awaited)
		f.Fix = "`tidegate jobs list` gives each cause. Mend it, then run `tidegate jobs replay ID`, or `tidegate jobs drop ID`."
	case len(in.DeadJobs) > 0:
		f.Status, f.Message = rollout.FindingWarning, fmt.Sprintf("Dead jobs: %d, left by rollouts that have ended or moved on.", len(in.DeadJobs))
		f.Fix = "`tidegate jobs replay --all` takes them off the list, and tries again any clearing up that is still wanted."
	}
	return f
}
