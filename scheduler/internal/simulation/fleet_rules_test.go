package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/world"
)

// fleetBooks is what the oracle keeps besides in a wide run.
type fleetBooks struct {
	// sentFreezes and goals are by request; freezes holds those that were accepted.
	sentFreezes, freezes map[string]*freeze
	goals                map[string]map[string]float64
	apps                 map[string]*appBooks
	// located holds the take-backs that name a location.
	located map[string]bool
}

// appBooks holds the last moments at which certain things happened to an app.
type appBooks struct {
	weighted, overridden, tookBack, removed, released world.Moment
	// partial names the locations in which the last weights were said not to apply in full.
	partial string
}

// freeze covers one app or all, in one location or all.
type freeze struct {
	name, app, location string
	until               time.Time
	accepted            world.Moment
	// wanted is what had been decided before it, by app and location.
	wanted map[[2]string]model.Want
}

func (o *oracle) fleetEvent(event rollout.Event, r *run) {
	data, now := event.Data, o.world.Moment()
	books := o.fleet.apps[data.App]
	switch event.Type {
	case rollout.EventRequestAccepted:
		o.accepted(data, r)
	case rollout.EventWaveStarted:
		r.wave = data.Wave
	case rollout.EventWeightsReached:
		o.checkWeights(data)
	case rollout.EventRolloutCompleted:
		r.ended, r.completed = now, true
		if r.restores {
			books.tookBack = now
		}
	case rollout.EventRolloutRollingBack:
		r.turned, r.ended, r.completed, books.tookBack = now, 0, false, now
	case rollout.EventRolloutBlocked:
		// A take-back that is refused from its start is first told of in this way.
		if data.Reason == "OlderVersionNotReady" && r.turned == 0 && !r.restores {
			r.turned, r.ended, r.completed, books.tookBack = now, 0, false, now
		}
	case rollout.EventRolloutRolledBack, rollout.EventRolloutSuperseded, rollout.EventRolloutKilled:
		r.ended, r.completed, books.tookBack = now, false, now
	}
}

func (o *oracle) accepted(data rollout.EventData, r *run) {
	books, now := o.fleet.apps[data.App], o.world.Moment()
	switch data.Reason {
	case "Frozen":
		f := o.fleet.sentFreezes[data.RequestID]
		f.accepted, f.wanted, o.fleet.freezes[f.name] = now, map[[2]string]model.Want{}, f
		for _, app := range apps {
			for _, location := range locations {
				f.wanted[[2]string{app, location}] = o.world.Store.Want(location, app)
			}
		}
	case "Overridden":
		books.overridden = now
	case "Approved":
		r.approved = r.wave
	case "GoingToStep", "Promoted":
		r.steered = true
	case "Aborted":
		if r.turned = now; o.fleet.located[data.RequestID] {
			o.seen["abort in one location"]++
			books.tookBack = now
		}
	case "RollingBack":
		if o.fleet.located[data.RequestID] {
			o.seen["rollback in one location"]++
		}
	case "Killed":
		books.removed = now
	case "Released":
		books.removed, books.released = now, now
		if len(o.world.Store.App(data.App).Versions) == 0 {
			o.runs[data.App] = nil
		}
	case "Submitted":
		if data.Request == "weights" {
			books.weighted = now
			_, books.partial, _ = strings.Cut(data.Message, "Not all of them are live in")
		}
	}
}

func (o *oracle) checkFleetWrite(write world.Write, at place) {
	books := o.fleet.apps[write.App]
	var sum traffic.Share
	serving := 0
	for _, backend := range write.Sent {
		if sum += backend.Share; backend.Share > 0 {
			serving++
		}
	}
	if sum != traffic.All && (len(write.Sent) > 0 || books.removed == 0) {
		o.world.Failf("the weights of %v sum to %v: %s", at, sum, world.Describe(write.Sent))
	}
	if at.location == edge {
		o.seen["global write"]++
		return
	}
	if serving > 2 {
		o.seen["three versions with traffic"]++
	}
	for _, backend := range write.Sent {
		o.checkListening(write, at, backend)
		o.checkCapacity(write, at, backend)
	}
	// An older version also rises when a newer one falls, so only the newest can be held to its plan.
	if len(write.Sent) < 2 {
		return
	}
	newest := write.Sent[len(write.Sent)-1]
	r := o.latest(write.App, func(r *run) bool { return r.version == newest.Version && r.accepted < write.Read && r.names(at) })
	if r == nil || r.restores || newest.Share == 0 || books.released != 0 {
		return
	}
	o.checkFreezes(r, write, at, newest.Share)
	if !o.rerun(r) && !o.hasTwin(r, write.Read) {
		o.checkPassed(r, at.location)
		o.checkGate(r, at, newest.Share)
	}
}

// checkCapacity: traffic never rises above what the ready replicas can carry.
func (o *oracle) checkCapacity(write world.Write, at place, backend model.Backend) {
	platform := o.world.Platform(at.location)
	total := platform.Order(backend.Version).Total
	if total == 0 || write.Late || write.Forced || backend.Share <= shareOf(write.Before, backend.Version) {
		return
	}
	o.seen["rise within capacity"]++
	ready, ordered := platform.Report(backend.Version).Ready, platform.Order(backend.Version).Replicas
	// Replicas that fail to come, as opposed to those that are starting, are done without if half are there.
	failed := platform.Report(backend.Version).Reason == "out of quota" && 2*ready >= ordered && ordered >= traffic.Replicas(total, backend.Share)
	if ready+o.spared(write.App, backend) < traffic.Replicas(total, backend.Share) && !failed && o.fleet.apps[write.App].released == 0 {
		o.world.Failf("%s rose to %v of %v with %d of %d replicas ready", backend.Version, backend.Share, at, ready, total)
	}
}

// resize: a workload never shrinks below the traffic that a router gives it.
func (o *oracle) resize(resize world.Resize) {
	o.log("SCALE %s in %s to %d of %d (remove: %v)", resize.Version, resize.Location, resize.Replicas, resize.Total, resize.Remove)
	if resize.Replicas == 0 || resize.Before == 0 {
		o.downSince[world.Endpoint(resize.Version, resize.Location)] = o.world.Now()
	}
	if resize.Replicas >= resize.Before || o.fleet.apps[resize.App].released != 0 {
		return
	}
	o.seen["shrink"]++
	at := place{resize.Location, resize.App}
	share := shareOf(o.world.Router(at.location).Backends(at.route), resize.Version)
	// A kill does not wait for a route that was never confirmed.
	killed := resize.Remove && o.fleet.apps[resize.App].removed != 0
	if resize.Replicas < traffic.Replicas(resize.Total, share) && o.undisturbed(at) && !killed {
		o.world.Failf("%s was shrunk to %d of %d while it had %v of %v", resize.Version, resize.Replicas, resize.Total, share, at)
	}
}

func (o *oracle) undisturbed(at place) bool { return o.route(at).disturbed < o.route(at).sound }

// checkFreezes: under a freeze a version gets no more than was decided before it, unless
// someone overrides it or the traffic is being taken back from another.
func (o *oracle) checkFreezes(r *run, write world.Write, at place, share traffic.Share) {
	books := o.fleet.apps[r.app]
	if o.latest(r.app, func(other *run) bool { return other.ended == 0 && (other.turned != 0 || other.restores) }) != nil {
		return
	}
	for _, f := range o.fleet.freezes {
		covers := (f.app == "" || f.app == r.app) && (f.location == "" || f.location == at.location)
		inForce := f.accepted < write.Read && (f.until.IsZero() || f.until.After(o.world.Now()))
		if !covers || !inForce || max(books.overridden, books.tookBack, books.removed) >= f.accepted {
			continue
		}
		o.seen["write under a freeze"]++
		if share > max(r.highest[at], f.wanted[[2]string{r.app, at.location}].Share(at.route, r.version)) {
			o.world.Failf("%s rose to %v of %v under a freeze", r.version, share, at)
		}
	}
}

// checkGate: where it has a version to be compared with, a rollout gets past its gate only when it is approved.
func (o *oracle) checkGate(r *run, at place, share traffic.Share) {
	books := o.fleet.apps[r.app]
	if !r.steps[0].approval || share <= r.steps[0].share || r.steered || books.weighted >= r.accepted || books.removed != 0 ||
		o.incumbent(r.app, at, r.accepted) == nil {
		return
	}
	o.seen["rise past a gate"]++
	if wave := slices.IndexFunc(r.waves, func(wave []string) bool { return slices.Contains(wave, at.location) }); r.approved <= wave {
		o.world.Failf("%s has %v of %v, and no one has approved that", r.version, share, at)
	}
}

// checkWeights: weights are called reached only when the routers have them, wherever all their versions are.
func (o *oracle) checkWeights(data rollout.EventData) {
	books, goals := o.fleet.apps[data.App], o.fleet.goals[data.RequestID]
	if max(books.tookBack, books.removed) >= books.weighted ||
		o.latest(data.App, func(r *run) bool { return r.accepted >= books.weighted || r.turned != 0 && r.ended == 0 }) != nil {
		return
	}
	for _, location := range locations {
		at, held := place{location, data.App}, o.world.Router(location).Backends(data.App)
		var total float64
		found := 0
		for _, backend := range held {
			if goal := goals[backend.Version]; goal > 0 && !o.isRerun(data.App, backend.Version) {
				total, found = total+goal, found+1
			}
		}
		if found < len(goals) || strings.Contains(books.partial, " "+location+",") || !o.undisturbed(at) {
			continue
		}
		o.seen["weights compared"]++
		for _, backend := range held {
			if off := float64(backend.Share) - goals[backend.Version]/total*float64(traffic.All); off < -1 || off > 1 {
				o.world.Failf("%v has %s, and weights %v are said to be reached", at, world.Describe(held), goals)
			}
		}
	}
}

func (o *oracle) isRerun(app, version string) bool {
	r := o.latest(app, func(r *run) bool { return r.version == version })
	return r == nil || o.rerun(r)
}
