package state

import (
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
)

// A late result, or a refused request, is decided for an app that has no record.
func TestAnAppWithNoRecordLeavesNoStamp(t *testing.T) {
	r := open(t, testenv.Redis(t).URL)
	term, _ := r.withShop()
	testenv.Check(t, term.Commit(t.Context(), model.Commit{Changes: []model.Change{{App: model.NewApp("gone")}}}))
	for app, want := range map[string]bool{"shop": true, "gone": false} {
		same(t, "whether "+app+" has a stamp", testenv.Must(r.redis.HExists(t.Context(), keyStamps, app).Result()), want)
	}
}
