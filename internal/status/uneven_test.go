package status

import (
	"testing"

	"github.com/tidegate/tidegate/internal/model"
)

func TestLocationsThatAreLeftOnDifferentVersionsAreWarnedOf(t *testing.T) {
	for name, c := range map[string]struct {
		change func(app *model.App, b *model.Site, facts *Facts)
		want   string
	}{
		"left behind": {func(*model.App, *model.Site, *Facts) {}, "Locations run different versions, with no rollout under way there: v1 serves 100% in a; v2 serves 100% in b."},
		"only a stranger differs": {func(_ *model.App, b *model.Site, _ *Facts) {
			b.Reported[0].Shares, b.Reported[0].Foreign = shares{"v1": 10000}, 5000
		}, ""},
		"under way": {func(app *model.App, b *model.Site, _ *Facts) {
			app.Versions, b.Members = []*model.Version{{Number: 2, Stage: model.StageHold}}, []*model.Member{{Number: 2}}
		}, ""},
		"on another route": {func(app *model.App, _ *model.Site, _ *Facts) { place(app, "b", state("api", 1, shares{"v2": 10000})) }, ""},
		"unknown":          {func(_ *model.App, _ *model.Site, f *Facts) { f.Workers["far"] = 0 }, ""},
	} {
		app, facts := model.NewApp("shop"), attended()
		place(app, "a", state("shop", 1, shares{"v1": 10000}))
		c.change(app, place(app, "b", state("shop", 1, shares{"v2": 10000})), &facts)
		if got := (snapshot{app: app}).uneven(Serving(app, facts).Readings); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
