package status

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/internal/routerwatch"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// A watch's rounds that move or repair its route do not probe, and may lie between two that do.
	roundsBetweenProbes = 3
	// roundPatience is how long those rounds may take, beside the waits between them.
	roundPatience = 30 * time.Second
)

// Location returns a stored location with what is known of its router now. routed says whether any app has a route there:
// drift checks end with the last one, and what they found goes with it.
func Location(stored rollout.LocationStatus, routed bool, facts Facts) rollout.LocationStatus {
	location := rollout.LocationStatus{Location: stored.Location, Environment: facts.Homes[stored.Name], Conditions: []rollout.Condition{}}
	for _, found := range stored.Conditions {
		location.Conditions = append(location.Conditions, RouterHealth(stored.Location, found, facts))
	}
	if !routed {
		return location
	}
	survey := facts.Surveys[stored.Name]
	found := rollout.Condition{Type: "RouterReachable", Status: "True", Reason: "RoutesRead", Message: "The last drift check read the router.", ReadAt: survey.At}
	if survey.Fault != nil {
		found.Status, found.Reason, found.Message = "False", survey.Fault.Reason, survey.Fault.Message
	}
	location.Conditions = append(location.Conditions, facts.judge(stored.Name, found, facts.DriftInterval))
	return location
}

// RouterHealth returns what a location's watch last found, or else that this is no longer known.
func RouterHealth(location rollout.Location, found rollout.Condition, facts Facts) rollout.Condition {
	// The watch's own Unknown says more, as long as a leader keeps it up.
	if location.Watch == nil || found.Status == "Unknown" && facts.Queue && facts.Leader {
		return found
	}
	wait := max(routerwatch.Interval(*location.Watch), kinds.Settle(location))
	return facts.judge(location.Name, found, roundsBetweenProbes*wait+roundPatience)
}

func (f Facts) judge(location string, found rollout.Condition, interval time.Duration) rollout.Condition {
	doubt := f.freshness(location, found.ReadAt, interval).Unknown
	if doubt == "" {
		return found
	}
	message := fmt.Sprintf("It is unknown, as %s.", Why(doubt))
	if !found.ReadAt.IsZero() && found.Status != "Unknown" {
		message += fmt.Sprintf(" Its last check %s %s.", cmp.Or(say.If(found.Status == "True", "passed"), "failed"), Ago(found.ReadAt, f.Now))
	}
	return rollout.Condition{Type: found.Type, Status: "Unknown", Reason: string(doubt), Message: message, ReadAt: found.ReadAt}
}

// Freezes says of each stored freeze whether it has begun.
func Freezes(stored []rollout.Freeze, now time.Time) []rollout.FreezeStatus {
	statuses := make([]rollout.FreezeStatus, len(stored))
	for i, freeze := range stored {
		statuses[i] = rollout.FreezeStatus{Freeze: freeze, InForce: !freeze.From.After(now)}
	}
	return statuses
}
