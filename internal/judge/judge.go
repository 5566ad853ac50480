package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// Outcome is what came of measuring one endpoint.
type Outcome int

// These outcomes stand by themselves. A later one outweighs an earlier one.
const (
	// Good is the answer that the check asks for.
	Good Outcome = iota
	// Empty means that there is nothing to judge yet.
	Empty
	// Unmeasurable means that the measurement could not be made, or says nothing of the version.
	Unmeasurable
	// Bad is a wrong answer.
	Bad
)

// These may be the network's fault or the worker's. They are Bad with a control, and Unmeasurable without.
const (
	// Nameless means that the resolver does not know the endpoint's host.
	Nameless = Bad + 1 + iota
	// Silent means that no connection was made.
	Silent
	// Stalled means that the connection was accepted, and then hung or broke.
	Stalled
	// Slow is the right answer, later than the finding's Limit.
	Slow
)

// Finding is the outcome at one endpoint, with its error unless it is Good.
type Finding struct {
	Outcome Outcome
	Text    string
	// Excuse says why an error is not held against the version.
	Excuse string
	Limit  time.Duration
	Contact
}

// Measurement is one look at all of a check's endpoints.
type Measurement struct {
	Findings []Finding
	// Routes lists each route's findings, by index. Without it, all are of one route.
	Routes [][]int
	// Controls are the contacts that were made with other servers meanwhile.
	Controls []Contact
	At       time.Time
}

// Rules say how measurements are weighed.
type Rules struct {
	// Failures is how many bad measurements in a row fail the check.
	Failures int
	// Starting means that the version is not expected to accept connections yet.
	Starting bool
	// Tolerance is how many findings of each route are overlooked.
	Tolerance traffic.Tolerance
}

// Passes reports whether a measurement is good.
func (r Rules) Passes(m Measurement) bool { return r.worst(m).Outcome == Good }

// Next returns the evidence after one more measurement, and leaves its argument as it was.
func (r Rules) Next(before model.Evidence, m Measurement) model.Evidence {
	if before.Verdict == rollout.VerdictFail {
		return before
	}
	worst := r.worst(m)
	if worst.Outcome == Good {
		return model.Evidence{Verdict: rollout.VerdictPass, Summary: tolerated(m.Findings)}
	}
	after := model.Evidence{Verdict: rollout.VerdictNoData, Streak: before.Streak}
	switch worst.Outcome {
	case Bad:
		if after.Streak++; after.Streak >= r.Failures {
			after.Verdict = rollout.VerdictFail
		}
	case Unmeasurable:
		after.Verdict = rollout.VerdictError
	}
	if worst.Excuse != "" {
		worst.Text += "; not held against the version, since " + worst.Excuse
	}
	after.Groups = model.RecordError(before.Groups, worst.Text, m.At)
	after.Errors = model.ShowErrors(after.Groups, m.At)
	return after
}

// worst returns what the measurement comes to on the route where that is weightiest.
func (r Rules) worst(m Measurement) Finding {
	if len(m.Findings) == 0 {
		return Finding{Outcome: Unmeasurable, Text: "there is no endpoint to measure"}
	}
	weighed := make([]Finding, len(m.Findings))
	for i, finding := range m.Findings {
		weighed[i] = r.weigh(finding, m)
	}
	if len(m.Routes) == 0 {
		return r.beyondTolerance(weighed)
	}
	var worst Finding
	for _, route := range m.Routes {
		var findings []Finding
		for _, i := range route {
			findings = append(findings, weighed[i])
		}
		if finding := r.beyondTolerance(findings); finding.Outcome > worst.Outcome {
			worst = finding
		}
	}
	return worst
}

// beyondTolerance overlooks as many of a route's weightiest findings as it may. It returns the first that has
// the outcome of the next, and says how many more are as weighty. So only bad findings add up to a bad one.
func (r Rules) beyondTolerance(findings []Finding) Finding {
	if len(findings) == 0 {
		return Finding{}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return int(b.Outcome - a.Outcome) })
	outcome := findings[r.Tolerance.Of(len(findings))].Outcome
	if outcome == Good {
		return Finding{}
	}
	first := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Outcome == outcome })]
	weighty := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Outcome < outcome })
	if others := len(weighty) - 1; others > 0 {
		first.Text += fmt.Sprintf(" (and %d more of %d endpoints)", others, len(findings))
	}
	return first
}

// tolerated says what a good measurement has overlooked.
func tolerated(findings []Finding) string {
	const shown = 3
	var texts []string
	for _, finding := range findings {
		// An urgent measurement leaves empty what it did not wait for.
		if finding.Outcome != Good && finding.Outcome != Empty {
			texts = append(texts, finding.Text)
		}
	}
	if len(texts) == 0 {
		return ""
	}
	summary := fmt.Sprintf("%d of %d endpoints tolerated: %s", len(texts), len(findings), strings.Join(texts[:min(len(texts), shown)], "; "))
	if len(texts) > shown {
		summary += fmt.Sprintf("; and %d more", len(texts)-shown)
	}
	return summary
}
