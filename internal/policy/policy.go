// Package policy turns an App and a Ship into a Rollout for each environment, and puts a Rollout under its policy. It does no I/O.
package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

// Apply returns a Rollout as it runs in an environment: with its policy's strategy and checks, and its parameters put in. Applying it again changes nothing.
func Apply(r rollout.Rollout, environment rollout.Environment, policies map[string]rollout.Policy) (rollout.Rollout, []rollout.Problem) {
	if r.Policy+r.Environment == "" && len(r.Parameters)+len(environment.Policies) == 0 {
		// In such a rollout, a ${param.NAME} in a manifest or a chart's values is for a program of its own.
		if !bytes.Contains(encode(withoutObjects(r)), []byte("${param.")) {
			return r, nil
		}
	}
	var report problem.Report
	applied, faults := apply(r, environment, policies, false)
	// A value that was put in is no longer seen to be used, and a Ship's may be for another of its environments.
	if used := usedBy(r); r.Environment == "" && (len(used) > 0 || applied.Policy != "" && !plan.HasStrategy(r.Strategy) && !model.SameJSON(applied, r)) {
		used = append(used, usedByPolicies([]string{applied.Policy}, policies)...)
		// There can be many other policies, so they are read only for a value that is left over.
		if slices.ContainsFunc(slices.Collect(maps.Keys(r.Parameters)), func(name string) bool { return !slices.Contains(used, name) }) {
			used = append(used, usedByPolicies(slices.Sorted(maps.Keys(policies)), policies)...)
		}
		reportUnused(&report, "parameters", r.Parameters, used)
	}
	for _, f := range faults {
		switch _, given := r.Parameters[f.parameter]; {
		case given, f.missing && f.inPolicy():
			report.Addf(problem.Key("parameters", f.parameter), "in %s", f)
		case f.inPolicy():
			report.Addf("policy", "%s", f)
		default:
			report.Addf(f.field, "%s", f.message)
		}
	}
	if report.Problems != nil {
		return r, problem.Bound(report.Problems)
	}
	return applied, nil
}

// fault is a problem with a Rollout under its policy. The caller knows which document was sent, and so which field to name.
type fault struct {
	// field is the Rollout's own, or else a policy's after policyField.
	field, message string
	// parameter is the one whose value is to blame, or is missing.
	parameter string
	missing   bool
}

func policyField(policy, field string) string { return "policy " + policy + ", " + field }

func (f fault) inPolicy() bool { return strings.HasPrefix(f.field, "policy ") }

func (f fault) String() string { return strings.TrimPrefix(f.field+": "+f.message, ": ") }

// apply is Apply for any document. If it is early, a parameter may have no value yet.
func apply(r rollout.Rollout, environment rollout.Environment, policies map[string]rollout.Policy, early bool) (rollout.Rollout, []fault) {
	policy, err := choose(r.Policy, environment, policies)
	if err != nil {
		return r, []fault{{field: "policy", message: err.Error()}}
	}
	r, policy = clone(r), clone(policy)
	r.Policy = policy.Name
	f := &filler{values: layered(policy.Parameters, r.Parameters), given: r.Parameters, early: early, blame: map[string]string{}}
	eachText(&r, f.fill)
	eachText(&rollout.Rollout{Checks: policy.Checks}, func(field string, in place, text string) string {
		return f.fill(policyField(policy.Name, field), in, text)
	})
	if f.faults != nil {
		return r, f.faults
	}
	origins, faults := bind(&r, policy)
	if faults != nil {
		return r, faults
	}
	for _, p := range validate.Document(rollout.Document{Rollout: new(plan.WithDefaults(r))}) {
		field := p.Field
		if head, _, _ := strings.Cut(field, "."); origins[head] != "" {
			field = origins[head] + field[len(head):]
		}
		faults = append(faults, fault{field: field, message: p.Message, parameter: f.blame[field]})
	}
	if len(encode(r)) > document.MaxSize {
		faults = append(faults, tooLarge)
	}
	return r, faults
}

// choose returns the policy to run under, which has no name if there is none.
func choose(name string, environment rollout.Environment, policies map[string]rollout.Policy) (rollout.Policy, error) {
	if listed := environment.Policies; len(listed) > 0 {
		if name = cmp.Or(name, listed[0]); !slices.Contains(listed, name) {
			return rollout.Policy{}, fmt.Errorf("%s is not among the policies of %s: %s", problem.Quote(name), environment.Name, problem.Suggest(name, listed))
		}
	}
	policy, known := policies[name]
	if name != "" && !known {
		return policy, errors.New(unknown("Policy", name, policies))
	}
	return policy, nil
}

// bind gives a Rollout its policy's strategy and checks. It may have them already, but nothing else in their place.
// The origins say where the strategy and each check were written.
func bind(r *rollout.Rollout, policy rollout.Policy) (origins map[string]string, faults []fault) {
	if policy.Name == "" {
		return nil, nil
	}
	bound := *r
	bound.Strategy, bound.Checks = strategyFor(*r, policy), policy.Checks
	has, wants := plan.WithDefaults(*r), plan.WithDefaults(bound)
	origins = map[string]string{"strategy": policyField(policy.Name, "strategy")}
	switch {
	case !plan.HasStrategy(r.Strategy):
		r.Strategy = bound.Strategy
	case !model.SameJSON(has.Strategy, wants.Strategy):
		faults = append(faults, fault{field: "strategy", message: "is set by policy " + policy.Name + ": remove it"})
	}
	checks := slices.Clone(policy.Checks)
	for i := range checks {
		origins[problem.Item("checks", i)] = policyField(policy.Name, problem.Item("checks", i))
	}
	for j, own := range r.Checks {
		switch i := slices.IndexFunc(policy.Checks, func(c rollout.Check) bool { return c.Name == own.Name }); {
		case i < 0:
			origins[problem.Item("checks", len(checks))], checks = problem.Item("checks", j), append(checks, own)
		case model.SameJSON(has.Checks[j], wants.Checks[i]):
			checks[i] = own
		default:
			faults = append(faults, fault{field: problem.Item("checks", j) + ".name", message: fmt.Sprintf(
				"policy %s has a check named %s, which cannot be replaced: remove this one, or give it another name", policy.Name, problem.Quote(own.Name))})
		}
	}
	r.Checks = checks
	return origins, faults
}

// strategyFor returns as much of a policy's strategy as is about a Rollout, since many apps and environments share it.
func strategyFor(r rollout.Rollout, policy rollout.Policy) rollout.Strategy {
	s := policy.Strategy
	if r.Placement == nil {
		s = model.Narrow(rollout.Rollout{Strategy: s}, r.Locations).Strategy
	}
	if r.Workload == nil || plan.InPlace(r.Workload) {
		for i := range s.Steps {
			s.Steps[i].Capacity, s.Steps[i].StableCapacity = nil, nil
		}
	}
	return s
}

func withoutObjects(r rollout.Rollout) rollout.Rollout {
	if w := r.Workload; plan.IsClusterWorkload(w) {
		r.Workload = &rollout.Workload{Namespace: w.Namespace}
		if w.Helm != nil {
			r.Workload.Helm = &rollout.HelmWorkload{Chart: w.Helm.Chart, Version: w.Helm.Version}
		}
	}
	return r
}

func unknown[T any](kind, name string, known map[string]T) string {
	return problem.Unknown(strings.ToLower(kind), name, slices.Sorted(maps.Keys(known)), "apply its "+kind+" document first")
}

func encode[T any](value T) []byte {
	encoded, _ := json.Marshal(value) // It was encoded when it was read.
	return encoded
}

func clone[T any](value T) (copied T) {
	_ = json.Unmarshal(encode(value), &copied) // The same type wrote it.
	return copied
}
