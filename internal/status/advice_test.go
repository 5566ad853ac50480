package status

import (
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func TestStoredAdviceToRetryIsPinnedOrGone(t *testing.T) {
	const pinned = "Failed. Roll out a fix, or run `tidegate retry shop --env staging --version v3`."
	for name, c := range map[string]struct {
		later model.Version
		want  string
	}{
		"a later version":            {model.Version{Number: 4, Environment: "staging"}, "Failed."},
		"a later rollback":           {model.Version{Number: 4, Environment: "staging", Restores: 2}, pinned},
		"a later version, elsewhere": {model.Version{Number: 4, Environment: "production"}, pinned},
	} {
		app, failed := model.NewApp("shop"), &model.Version{Name: "v3", Number: 3, Environment: "staging"}
		failed.Standing = model.Standing{Phase: rollout.PhaseRolledBack, Message: "Failed. Roll out a fix, or run `tidegate retry shop --env staging`."}
		app.Versions = []*model.Version{failed, &c.later}
		if got := storedMessage(app, failed); got != c.want {
			t.Errorf("after %s: %q, want %q", name, got, c.want)
		}
	}
}
