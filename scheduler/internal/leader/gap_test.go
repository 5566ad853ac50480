package leader

import (
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
)

func TestTheGapFollowsTheSitesThatWereLookedAtForNothing(t *testing.T) {
	for name, c := range map[string]struct {
		apps, sites, changed int
		waiting              bool
		want                 time.Duration
	}{
		"one small app":               {apps: 1, sites: 30, changed: 1},
		"many small apps":             {apps: 1000, sites: 1, changed: 1, want: busyGap},
		"a large app":                 {apps: 1, sites: 1000, changed: 100, want: 18 * time.Millisecond},
		"a large app that all moves":  {apps: 1, sites: 1000, changed: 1000},
		"many large apps":             {apps: 50, sites: 1000, changed: 1, want: maxGap},
		"large apps ahead of another": {apps: 2, sites: 1000, changed: 1, waiting: true, want: busyGap},
	} {
		r, app := &Round{Leader: New(Config{}, model.Snapshot{})}, model.NewApp("shop")
		for i := range c.sites {
			app.SiteIn(strconv.Itoa(i))
		}
		for range c.apps {
			r.Commit.Changes = append(r.Commit.Changes, model.Change{App: app, Sites: make([]string, c.changed)})
		}
		if c.waiting {
			r.inputs["cart"] = &decide.Inputs{}
		}
		if got := r.gapAfter(c.apps); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
