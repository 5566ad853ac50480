package plan

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// A projection stops after so many forecasts, or so many names of locations in all of them.
const (
	maxForecasts = 1000
	maxMentions  = 20_000
)

// move is a change of targets in some locations. One with nothing to apply stands for later ones that were left out.
type move struct {
	at            time.Time
	locations     []string
	apply         func(*seat)
	needsApproval bool
}

// seat is a member as it will be.
type seat struct {
	*model.Member
	target           traffic.Share
	serving, leaving bool
}

func (s *seat) aim(target traffic.Share) { s.target, s.serving = target, s.serving || target > 0 }

// replay turns moves, in order of time, into the changes of share that they cause.
func replay(app *model.App, moves []move) (forecasts []rollout.Forecast, cut bool) {
	forecasts, mentions := []rollout.Forecast{}, 0
	seated, shares := map[string][]seat{}, map[string][]traffic.Share{}
	for _, m := range moves {
		if m.apply == nil || len(forecasts) >= maxForecasts || mentions >= maxMentions {
			return forecasts, true
		}
		first := len(forecasts)
		for _, location := range m.locations {
			seats, before := seated[location], shares[location]
			if seats == nil {
				seats = seatsIn(app.Sites[location])
				seated[location], before = seats, sharesOf(seats)
			}
			for i := range seats {
				m.apply(&seats[i])
			}
			shares[location] = sharesOf(seats)
			for _, change := range m.changes(seats, before, shares[location]) {
				i := slices.IndexFunc(forecasts[first:], func(f rollout.Forecast) bool { return f.Version == change.Version && f.Traffic == change.Traffic })
				if i < 0 {
					i, forecasts = len(forecasts)-first, append(forecasts, change)
				}
				forecasts[first+i].Locations = append(forecasts[first+i].Locations, location)
				mentions++
			}
		}
	}
	return forecasts, false
}

func seatsIn(site *model.Site) (seats []seat) {
	if site == nil {
		return nil
	}
	for _, m := range site.Members {
		if m.Killed || !m.Removing {
			seats = append(seats, seat{Member: m, target: m.Proved, serving: m.Served && (!m.Killed || m.Pending()), leaving: m.Leaving})
		}
	}
	return seats
}

// changes returns the shares of one location's seats that a move has changed, newest version first.
func (m move) changes(seats []seat, before, after []traffic.Share) (changes []rollout.Forecast) {
	for i, s := range slices.Backward(seats) {
		told := slices.ContainsFunc(changes, func(f rollout.Forecast) bool { return f.Version == s.Version })
		if !told && (after[i] < before[i] || after[i] > before[i] && !s.leaving) {
			changes = append(changes, rollout.Forecast{At: m.at, Version: s.Version, Traffic: after[i].Percent(), NeedsApproval: m.needsApproval})
		}
	}
	return changes
}

// sharesOf returns what each seat's version gets of that seat's first route, which is the share that status shows.
func sharesOf(seats []seat) []traffic.Share {
	shares := make([]traffic.Share, len(seats))
	var on []int
	var cascade []traffic.Share
	for i, s := range seats {
		if route := s.Routes[0].Name; i == 0 || route != seats[i-1].Routes[0].Name {
			var targets []traffic.Share
			on = on[:0]
			for j, other := range seats {
				if other.serving && other.Endpoints(route) != nil {
					on, targets = append(on, j), append(targets, other.target)
				}
			}
			cascade, _ = traffic.Cascade(targets) // Targets are never negative.
		}
		for k, j := range on {
			if seats[j].Version == s.Version {
				shares[i] += cascade[k]
			}
		}
	}
	return shares
}
