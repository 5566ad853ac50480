package requests

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

const (
	maxPolicies = 1000
	// maxPoliciesSize is for all together, in bytes of JSON. The leader holds them, and every status reads them.
	maxPoliciesSize = 4 << 20
)

func (c FleetChange) putPolicy(facts core.Facts, document *rollout.Policy, role rollout.Role) *answer {
	earlier, known := facts.Policies[document.Name]
	if known && model.SameJSON(earlier, *document) {
		return accept(nil, "Unchanged", "Nothing changed: policy %s is stored as it was sent.", document.Name)
	}
	if refusal := guardPolicy(facts, document.Name, role); refusal != nil {
		return refusal
	}
	if problems := policy.CheckDefaults(*document); problems != nil {
		return rejectInvalid(problems)
	}
	if !known && len(facts.Policies) >= maxPolicies {
		return reject("TooManyPolicies", "There are already %d policies. Delete one that is not in use.", maxPolicies)
	}
	if size := sizeWith(facts.Policies, *document); size > maxPoliciesSize && size > sizeWith(facts.Policies, earlier) {
		return reject("TooLarge", "With this one the policies would take %d KiB, and the limit for all is %d KiB. Shorten it, or delete one that is not in use.", size>>10, maxPoliciesSize>>10)
	}
	c.Policies[document.Name] = document
	if known {
		return accept(nil, "PolicyUpdated", "Updated policy %s. What was accepted before goes on as it was.", document.Name)
	}
	return accept(nil, "PolicyAdded", "Added policy %s.", document.Name)
}

// sizeWith is how many bytes the policies take once one of them is added or replaced.
func sizeWith(policies map[string]rollout.Policy, changed rollout.Policy) int {
	all := map[string]rollout.Policy{}
	maps.Copy(all, policies)
	all[changed.Name] = changed
	encoded, _ := json.Marshal(all) // Each was encoded when it was read.
	return len(encoded)
}

func (c FleetChange) deletePolicy(facts core.Facts, name string, role rollout.Role) *answer {
	if _, known := facts.Policies[name]; !known {
		return rejectDocument("UnknownPolicy", rollout.Problem{Field: "policy", Message: problem.Unknown("policy", name, slices.Sorted(maps.Keys(facts.Policies)), "`tidegate get policy` lists them")})
	}
	if refusal := guardPolicy(facts, name, role); refusal != nil {
		return refusal
	}
	if listing := environmentsWhere(facts, func(e rollout.Environment) bool { return slices.Contains(e.Policies, name) }); len(listing) > 0 {
		return reject("PolicyInUse", "Policy %s is listed by environment %s. First apply each without it.", name, say.ListUpTo(listing, 50))
	}
	if apps := users(facts, "policy", name); len(apps) > 0 {
		return reject("PolicyInUse", "Policy %s is in use by %s. First give each another policy.", name, say.ListUpTo(apps, 50))
	}
	c.Policies[name] = nil
	return accept(nil, "PolicyRemoved", "Removed policy %s.", name)
}

func guardPolicy(facts core.Facts, name string, role rollout.Role) *answer {
	return guardProtected(facts, "policy "+name, role, func(e rollout.Environment) bool { return slices.Contains(e.Policies, name) })
}
