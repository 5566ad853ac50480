package access

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/rollout"
)

func TestOnlyThoseWhoMayDeployADocumentReadItsFreeFormValues(t *testing.T) {
	tokens := []rollout.Token{
		{Name: "viewer", Role: rollout.RoleViewer},
		{Name: "blog", Role: rollout.RoleDeployer, Apps: []string{"blog"}},
		{Name: "staging", Role: rollout.RoleDeployer, Apps: []string{"shop"}, Environments: []string{"staging"}},
		{Name: "shop", Role: rollout.RoleDeployer, Apps: []string{"shop"}},
	}
	values, keyed := map[string]string{"key": "sesame"}, []rollout.Route{{At: map[string]rollout.RouteOverride{"eu-1": {URL: "http://shop/?key=sesame"}}}}
	for i, c := range []struct {
		document rollout.Document
		readers  string
	}{
		{rollout.Document{Rollout: &rollout.Rollout{App: "shop", Checks: []rollout.Check{{HTTP: &rollout.HTTPCheck{Path: "/"}}}}}, "viewer blog staging shop"},
		{rollout.Document{Policy: &rollout.Policy{Checks: []rollout.Check{{Webhook: &rollout.WebhookCheck{}}}}}, "blog staging shop"},
		{rollout.Document{Rollout: &rollout.Rollout{App: "shop", Environment: "staging", Routes: keyed}}, "staging shop"},
		{rollout.Document{Rollout: &rollout.Rollout{App: "shop", Environment: "production", Parameters: values}}, "shop"},
		{rollout.Document{Ship: &rollout.Ship{App: "shop", Parameters: values}}, "shop"},
		{rollout.Document{AppSpec: &rollout.AppSpec{App: "shop", Environments: []string{"staging", "production"}, In: map[string]rollout.AppOverride{"production": {Parameters: values}}}}, "shop"},
	} {
		var readers []string
		for _, token := range tokens {
			if RefuseRead(Holder(token), c.document) == "" {
				readers = append(readers, token.Name)
			}
		}
		if got := strings.Join(readers, " "); got != c.readers {
			t.Errorf("document %d is read by %q, want %q", i, got, c.readers)
		}
	}
}
