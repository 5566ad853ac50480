package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// planned is a plan with its projection. Times count from the submission, so the same files give the same output.
type planned struct {
	App     string `json:"app"`
	Version string `json:"version"`
	// Verdict is missing if no server gave one.
	Verdict  rollout.RequestVerdict `json:"verdict,omitempty"`
	Reason   string                 `json:"reason,omitempty"`
	Message  string                 `json:"message,omitempty"`
	Problems []rollout.Problem      `json:"problems,omitempty"`
	Effects  []model.Effect         `json:"effects,omitempty"`
	// For a Ship, Plan has the waves of its whole Way.
	rollout.Plan
	Way           []plannedPassage  `json:"way,omitempty"`
	Projection    []plannedChange   `json:"projection"`
	ProjectionCut bool              `json:"projectionCut,omitempty"`
	EndsAfter     *rollout.Duration `json:"endsAfter,omitempty"`
	WaitsFor      string            `json:"waitsFor,omitempty"`
}

// plannedPassage gives its end as a length of time.
type plannedPassage struct {
	model.Passage
	EndsAfter *rollout.Duration `json:"endsAfter,omitempty"`
}

type plannedChange struct {
	After         rollout.Duration `json:"after"`
	Locations     []string         `json:"locations"`
	Traffic       rollout.Percent  `json:"traffic"`
	NeedsApproval bool             `json:"needsApproval,omitempty"`
}

func planCommand() *cobra.Command {
	var files fileFlag
	cmd := apiCommand(&cobra.Command{
		Use:   "plan -f FILE",
		Short: "Check documents and show each rollout's placement, waves and timeline",
		Long: `Show what apply would do: the server's verdict on each document, and each rollout's
placement, waves and timeline; for a Ship, in each environment on its way. It changes nothing,
and exits 1 if a document would be refused.

With no server it checks the files alone, if they hold all that their Rollouts and Ships need.

The timeline counts only holds and bakes, not waits at a gate or for another app.
A projection follows if something changes the end, such as a freeze.

With -o json it prints one value for each Rollout or Ship, with "locations", "waves",
"total" and "projection", and the server's "verdict", "problems" and "effects".
A Ship's "way" has each environment. Times count from the submission.`,
		Args: arguments(0, 0),
	}, func(cmd *cobra.Command, s *session, _ []string) error {
		inputs, known, err := files.load(cmd.Context(), cmd, s)
		if err != nil {
			return err
		}
		inputs = locationsFirst(inputs)
		rehearsed, err := rehearse(cmd.Context(), s, inputs, known, cmd.Flags().Changed("server"))
		if err != nil {
			return err
		}
		return errors.Join(printOutcomes(s, inputs, rehearsed), s.stdout.Err())
	})
	files.register(cmd)
	return cmd
}

// rehearse asks the server what would come of the documents. If no server can tell, it previews the files alone.
func rehearse(ctx context.Context, s *session, inputs []input, known fleet, named bool) (model.Rehearsed, error) {
	rehearsed, err := s.api.Plan(ctx, documentsOf(inputs), false)
	older := errors.Is(err, client.ErrCannotPlan)
	// An error from a server named with --server stands, since apply would get it too. The default address may be another program's.
	if err == nil || ctx.Err() != nil || named && s.api.Reached() && !older {
		return rehearsed, err
	}
	why, _, _ := strings.Cut(err.Error(), "\n")
	s.warn("these documents were not checked by a server, so apply may still refuse them, or take fewer steps: " + why)
	return preview(ctx, s, inputs, known, older && named || known.apps != nil)
}

// printOutcomes returns exitFailed if a document would be refused.
func printOutcomes(s *session, inputs []input, rehearsed model.Rehearsed) error {
	apart, plans := false, 0
	for i, outcome := range rehearsed.Outcomes {
		in, long := inputs[i], outcome.Plan != nil || len(outcome.Projection)+len(outcome.Way) > 0
		if (apart || long && i > 0 && outcome.Answer.Verdict != "") && !s.json {
			s.stdout.Print(nil)
		}
		apart, outcome.Answer.Problems = long, in.Relocate(outcome.Answer.Problems)
		if in.Rollout != nil || in.Ship != nil {
			if plans++; s.json {
				s.stdout.JSON(plannedOf(in, outcome, rehearsed.At))
			}
		}
		if outcome.Answer.Verdict == rollout.RequestRejected {
			return s.wouldStop(inputs, i, outcome.Answer)
		}
		if outcome.Answer.Verdict != "" {
			s.person().Print(view.Verdict(subject(in.Document), outcome.Answer))
		}
		if !s.json {
			s.stdout.Print(view.Rehearsed(outcome, rehearsed.At)...)
		}
	}
	if plans == 0 {
		s.person().Print(term.Line{term.Plain.Text("The documents are valid. There is no Rollout or Ship among them to plan.")})
	}
	return nil
}

// wouldStop shows the refusal that one of some documents would get, and returns exitFailed.
func (s *session) wouldStop(inputs []input, i int, refusal rollout.Answer) error {
	s.stderr.Print(view.Verdict(subject(inputs[i].Document), refusal))
	s.printProblems(inputs[i].describe(refusal.Problems))
	if left := len(inputs) - i - 1; i > 0 || left > 0 {
		s.stderr.Print(term.Line{term.Plain.Textf("apply would stop at document %d of %d: %d accepted, %d not sent.", i+1, len(inputs), i, left)})
	}
	return exitFailed
}

func plannedOf(in input, outcome model.Outcome, now time.Time) planned {
	answer := outcome.Answer
	out := planned{
		App: in.App(), Version: in.version(),
		Verdict: answer.Verdict, Reason: answer.Reason, Message: answer.Message, Problems: answer.Problems, Effects: outcome.Effects,
		Plan:       rollout.Plan{Locations: []string{}, Waves: []rollout.Wave{}},
		Projection: []plannedChange{}, ProjectionCut: outcome.ProjectionCut, WaitsFor: outcome.WaitsFor,
	}
	if outcome.Plan != nil {
		out.Plan = *outcome.Plan
	}
	out.EndsAfter = lengthUntil(outcome.EndsAt, now)
	for _, passage := range outcome.Way {
		out.Locations, out.Waves, out.Total = append(out.Locations, passage.Plan.Locations...), append(out.Waves, passage.Plan.Waves...), out.Total+passage.Plan.Total
		endsAfter := lengthUntil(passage.EndsAt, now)
		passage.EndsAt = time.Time{}
		out.Way = append(out.Way, plannedPassage{passage, endsAfter})
	}
	for _, f := range outcome.Projection {
		out.Projection = append(out.Projection, plannedChange{rollout.Duration(f.At.Sub(now)), f.Locations, f.Traffic, f.NeedsApproval})
	}
	return out
}

// lengthUntil returns nil for an end that cannot be told.
func lengthUntil(end, now time.Time) *rollout.Duration {
	if end.IsZero() {
		return nil
	}
	return new(rollout.Duration(end.Sub(now)))
}
