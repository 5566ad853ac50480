package status

import (
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// Given returns, for each run that is in some location, the share of its first route that routers
// last read back. Every location of its plan has the same weight.
func Given(app *model.App) map[int]traffic.Share {
	given := map[int]traffic.Share{}
	for _, site := range app.Sites {
		for _, m := range site.Members {
			var share traffic.Share
			if len(m.Routes) > 0 && ownsTraffic(site, m, m.Routes[0].Name) {
				share = ofWhole(site.ReportedRoute(m.Routes[0].Name))[m.Version]
			}
			given[m.Number] += share
		}
	}
	for number, sum := range given {
		// Rounded up, so that a small step in one of many locations is not drawn as none.
		locations := traffic.Share(max(1, len(app.Specs[number].Plan.Locations)))
		given[number] = (sum + locations - 1) / locations
	}
	return given
}

// addTrail adds what a run has been through, and the last findings of the locations that it has left.
func (p snapshot) addTrail(status *rollout.VersionStatus, v *model.Version) {
	trail := p.app.TrailOf(v)
	if v.Within == nil {
		for _, mark := range trail.Marks {
			status.Shares = append(status.Shares, rollout.ShareSince{At: time.UnixMilli(mark.At).UTC(), Traffic: mark.Share.Percent()})
		}
	}
	for _, check := range p.app.Specs[v.Number].Rollout.Checks {
		if i := slices.IndexFunc(trail.Rates, func(rates model.Rates) bool { return rates.Check == check.Name }); i >= 0 && check.Compare != nil {
			status.Rates = append(status.Rates, ratesOf(*check.Compare, trail.Rates[i]))
		}
	}
	if v.Advancing() {
		return
	}
	for i, location := range status.Locations {
		if site := p.app.Sites[location.Name]; site != nil && site.Has(func(m *model.Member) bool { return m.Number == v.Number && m.Checks != nil }) {
			continue
		}
		status.ChecksCut = trail.Cut
		for _, found := range trail.Findings {
			if found.Location == location.Name {
				status.Locations[i].Checks = append(status.Locations[i].Checks, found.Check)
			}
		}
	}
}

func ratesOf(check rollout.CompareCheck, kept model.Rates) rollout.Rates {
	rates := rollout.Rates{
		Check: kept.Check, Old: kept.Old, Percentile: check.Percentile, SlowerThan: check.SlowerThan, OldSlowerThan: check.SlowerThan, Windows: []rollout.RateWindow{},
	}
	if check.Percentile != 0 {
		rates.SlowerThan, rates.OldSlowerThan = rollout.Duration(kept.Limit), rollout.Duration(kept.To)
	} else if check.Router != nil {
		rates.SlowerThan, rates.OldSlowerThan = check.Router.SlowerThan, check.Router.SlowerThan
	}
	windows := kept.Windows
	if last := len(windows) - 1; last > 0 && windows[last].New < model.FullWindow {
		windows = append(slices.Clone(windows[:last-1]), windows[last-1].Plus(windows[last]))
	}
	for _, w := range windows {
		window := rollout.RateWindow{From: time.UnixMilli(w.From).UTC(), Until: time.UnixMilli(w.Until).UTC(), Requests: w.New}
		if w.New > 0 {
			window.New = percentOf(float64(w.NewBad) / float64(w.New))
		}
		if w.Old > 0 {
			old := float64(w.OldBad) / float64(w.Old)
			window.Old, window.Allowed = percentOf(old), percentOf(judge.Allowed(check, old))
		}
		rates.Windows = append(rates.Windows, window)
	}
	return rates
}

func percentOf(part float64) *rollout.Percent {
	return new(rollout.Percent(math.Round(1e6*min(1, part)) / 1e4))
}
