package requests

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func estate() core.Facts {
	facts := core.Facts{
		Locations: map[string]rollout.Location{"a": {}, "b": {}, "c": {}, "d": {}, "e": {}},
		Policies:  map[string]rollout.Policy{"careful": {Name: "careful"}, "quick": {Name: "quick"}},
		Environments: map[string]rollout.Environment{
			"dev":        {Name: "dev", Locations: []string{"a"}},
			"staging":    {Name: "staging", Locations: []string{"b"}, After: "dev"},
			"production": {Name: "production", Locations: []string{"c"}, After: "staging", Policies: []string{"careful"}, Protected: true},
			"lab":        {Name: "lab", Locations: []string{"d"}},
		},
		Owners: map[model.RouteKey]string{model.Use("policy", "quick", "shop"): "shop", model.Use("environment", "lab", "shop"): "shop"},
	}
	facts.Homes = model.HomesOf(facts.Environments)
	return facts
}

func expectReason(t *testing.T, facts core.Facts, text string, role rollout.Role, want string) {
	t.Helper()
	envelope, problems := document.Request([]byte(text))
	change := Fleet(facts, Request{Document: envelope.Document, Problems: problems, Role: role}, time.Now())
	stores := change.Answer.Type == rollout.EventRequestAccepted && want != "Unchanged"
	if got := change.Answer.Data; got.Reason != want || stores != (len(change.Policies)+len(change.Environments) > 0) {
		t.Errorf("%s as %q: want %s, got %s (%s), storing %v %v", text, role, want, got.Reason, got.Message, change.Policies, change.Environments)
	}
}

func TestWhatAProtectedEnvironmentRestsOnIsAnAdmins(t *testing.T) {
	for _, c := range []struct{ document, others, admin string }{
		{"{kind: Environment, name: production, locations: [c]}", "Forbidden", "EnvironmentUpdated"},
		{"{kind: Environment, name: staging, locations: [e]}", "Forbidden", "EnvironmentUpdated"},
		{"{kind: Environment, name: dev, locations: [e]}", "Forbidden", "EnvironmentUpdated"},
		{"{kind: Policy, name: careful, strategy: {duration: 1s}}", "Forbidden", "PolicyUpdated"},
		{"{kind: Delete, environment: production}", "Forbidden", "EnvironmentRemoved"},
		{"{kind: Delete, policy: careful}", "Forbidden", "PolicyInUse"},
		{"{kind: Environment, name: production, locations: [c], after: staging, policies: [careful], protected: true}", "Unchanged", "Unchanged"},
		{"{kind: Policy, name: careful}", "Unchanged", "Unchanged"},
		{"{kind: Environment, name: lab, locations: [e]}", "EnvironmentUpdated", "EnvironmentUpdated"},
		{"{kind: Policy, name: quick, strategy: {duration: 1s}}", "PolicyUpdated", "PolicyUpdated"},
	} {
		expectReason(t, estate(), c.document, "", c.others)
		expectReason(t, estate(), c.document, rollout.RoleApprover, c.others)
		expectReason(t, estate(), c.document, rollout.RoleAdmin, c.admin)
	}
}

func TestWhatAnAppUsesIsNotDeleted(t *testing.T) {
	expectReason(t, estate(), "{kind: Delete, policy: quick}", rollout.RoleAdmin, "PolicyInUse")
	expectReason(t, estate(), "{kind: Delete, environment: lab}", rollout.RoleAdmin, "EnvironmentInUse")
}

func TestAFullCatalogTakesOnlyChanges(t *testing.T) {
	facts := estate()
	for i := 0; len(facts.Policies) < maxPolicies; i++ {
		facts.Policies[strconv.Itoa(i)] = rollout.Policy{}
	}
	for i := 0; len(facts.Environments) < maxEnvironments; i++ {
		facts.Environments[strconv.Itoa(i)] = rollout.Environment{}
	}
	expectReason(t, facts, "{kind: Policy, name: more}", "", "TooManyPolicies")
	expectReason(t, facts, "{kind: Environment, name: more, locations: [e]}", "", "TooManyEnvironments")
	expectReason(t, facts, "{kind: Policy, name: quick, strategy: {duration: 1s}}", "", "PolicyUpdated")
	expectReason(t, facts, "{kind: Environment, name: lab, locations: [e]}", "", "EnvironmentUpdated")
}

func TestPoliciesAreLimitedInSizeTogether(t *testing.T) {
	facts := estate()
	for i := range 9 {
		facts.Policies[strconv.Itoa(i)] = rollout.Policy{Parameters: map[string]string{"long": strings.Repeat("x", 500<<10)}}
	}
	facts.Policies["large"] = rollout.Policy{Name: "large", Parameters: map[string]string{"long": strings.Repeat("x", 1<<10)}}
	expectReason(t, facts, "{kind: Policy, name: more}", "", "TooLarge")
	expectReason(t, facts, "{kind: Policy, name: large}", "", "PolicyUpdated")
}
