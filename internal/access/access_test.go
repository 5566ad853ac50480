package access

import (
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/rollout"
)

func TestWhoMaySendWhatAndWhoseRoleIsRecorded(t *testing.T) {
	tokens := []rollout.Token{
		{Name: "blog-ci", Role: rollout.RoleDeployer, Apps: []string{"blog"}},
		{Name: "shop-ci", Role: rollout.RoleDeployer, Apps: []string{"shop"}},
		{Name: "blog-lead", Role: rollout.RoleApprover, Apps: []string{"blog"}},
		{Name: "shop-lead", Role: rollout.RoleApprover, Apps: []string{"shop"}},
		{Name: "releases", Role: rollout.RoleApprover},
		{Name: "ops", Role: rollout.RoleAdmin},
		{Role: Anyone().Rights[0].Role},
	}
	command := func(action rollout.Action, policy bool) rollout.Document {
		return rollout.Document{Command: &rollout.Command{App: "shop", Action: action, Policy: policy}}
	}
	// want has a letter for each token: refused, sent, or sent with a grant.
	for _, c := range []struct {
		want     string
		document rollout.Document
	}{
		{"-s-ssss", rollout.Document{AppSpec: &rollout.AppSpec{App: "shop"}}},
		{"-s-ssss", rollout.Document{Ship: &rollout.Ship{App: "shop"}}},
		{"-s-ssss", rollout.Document{Delete: &rollout.Delete{App: "shop", Ship: "v1"}}},
		{"-s-gggg", rollout.Document{Weights: &rollout.Weights{App: "shop"}}},
		{"-s-gggg", command(rollout.ActionApprove, false)},
		{"-s-ssss", command(rollout.ActionAbort, false)},
		{"-----gg", command(rollout.ActionOverride, true)},
		{"-----gg", rollout.Document{Policy: &rollout.Policy{}}},
		{"-----gg", rollout.Document{Environment: &rollout.Environment{}}},
		{"-----ss", rollout.Document{Freeze: &rollout.Freeze{}}},
		{"-----gg", rollout.Document{Delete: &rollout.Delete{Environment: "production"}}},
	} {
		var got []byte
		for _, token := range tokens {
			switch {
			case RefuseDocument(Holder(token), c.document) != "":
				got = append(got, '-')
			case NeedsGrant(Holder(token), c.document):
				got = append(got, 'g')
			default:
				got = append(got, 's')
			}
		}
		if string(got) != c.want {
			t.Errorf("%s %+v: got %s, want %s", c.document.Kind(), c.document.Command, got, c.want)
		}
	}
}

func TestRightsAddUpWithoutLendingEachOtherAnything(t *testing.T) {
	ann := rollout.Caller{Name: "corp:ann", Provider: "corp", Rights: []rollout.Right{
		{Role: rollout.RoleViewer},
		{Role: rollout.RoleDeployer, Apps: []string{"shop", "cart"}, Environments: []string{"staging"}},
		{Role: rollout.RoleDeployer, Apps: []string{"blog"}},
		{Role: rollout.RoleApprover, Apps: []string{"blog", "cart"}, Environments: []string{"production"}},
	}}
	for app, want := range map[string]string{
		"shop": "{deployer [staging] []}",
		"blog": "{approver [] [production]}",
		"cart": "{approver [production staging] [production]}",
	} {
		if got := fmt.Sprint(AuthorityOf(ann, app)); got != want {
			t.Errorf("over %s: got %s, want %s", app, got, want)
		}
	}
	const want = `corp:ann may not act on "wiki", only on blog, cart, shop. Ask an admin for a sign-in rule for that app.`
	if got := RefuseApp(ann, "wiki"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
