package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// difference is one stored document that an apply would add, change or remove.
type difference struct {
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	Environment string `json:"environment,omitempty"`
	Diff        string `json:"diff"`
}

func diffCommand() *cobra.Command {
	var files fileFlag
	cmd := apiCommand(&cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show what apply would change in the stored documents",
		Long: `Show what apply would change, as a unified diff of each stored document against the new
one. A Rollout or a Ship is resolved, and compared with what runs in each environment.
Spelling and defaults that are written out make no difference. It changes nothing.

It needs a server. A Command that would do something shows as new. With -o json it
prints "kind", "name", "environment" and "diff" for each difference.

Exit status: 0 nothing would change, 6 something would, 1 refused or error.`,
		Args: arguments(0, 0),
	}, func(cmd *cobra.Command, s *session, _ []string) error {
		inputs, _, err := files.load(cmd.Context(), cmd, s)
		if err != nil {
			return err
		}
		err = printDifferences(cmd.Context(), s, locationsFirst(inputs))
		return cmp.Or(s.stdout.Err(), err)
	})
	files.register(cmd)
	return cmd
}

func printDifferences(ctx context.Context, s *session, inputs []input) error {
	rehearsed, err := s.api.Plan(ctx, documentsOf(inputs), true)
	if err != nil {
		return err
	}
	stored, differs := newShelf(s.api), false
	for i, outcome := range rehearsed.Outcomes {
		if outcome.Answer.Verdict != rollout.RequestAccepted {
			return s.wouldStop(inputs, i, outcome.Answer)
		}
		for _, d := range storedBy(inputs[i].Document, outcome) {
			found, err := compare(ctx, stored, d)
			switch {
			case err != nil:
				return err
			case found.Diff == "":
				continue
			case s.json:
				s.stdout.JSON(found)
			default:
				s.stdout.PrintWhole(view.Diff(found.Diff)...)
			}
			differs = true
		}
	}
	if differs {
		return exitDiffers
	}
	s.stderr.Print(term.Line{term.Plain.Text("Nothing would change.")})
	return nil
}

// storedBy returns the documents that stand for what an accepted one does.
func storedBy(d rollout.Document, outcome model.Outcome) (documents []rollout.Document) {
	switch {
	case outcome.Answer.Reason == "NothingToDo":
	case d.Rollout != nil || d.Ship != nil:
		for _, r := range outcome.Rollouts {
			documents = append(documents, rollout.Document{Rollout: &r})
		}
	case d.Weights != nil:
		weights := *d.Weights
		weights.Environment = outcome.Answer.Environment
		documents = append(documents, rollout.Document{Weights: &weights})
	default:
		documents = append(documents, d)
	}
	return documents
}

// compare applies a document to the shelf, and returns what that changed. A Command or Endpoints is never stored, so all of it is new.
func compare(ctx context.Context, stored shelf, d rollout.Document) (found difference, err error) {
	before, after := rollout.Document{}, d
	if d.Command == nil && d.Endpoints == nil {
		if before, after, err = stored.apply(ctx, d); err != nil {
			return found, err
		}
	}
	// A freeze that is sent again without a start keeps the one that has passed.
	if before.Freeze != nil && after.Freeze != nil && after.Freeze.From.IsZero() && before.Freeze.From.Before(time.Now()) {
		after.Freeze.From = before.Freeze.From
	}
	either := cmp.Or(after, before)
	found = difference{Kind: either.Kind(), Name: document.Name(either), Environment: environmentOf(either)}
	label := found.Kind + "/" + found.Name
	if found.Environment == rollout.DefaultEnvironment {
		found.Environment = ""
	} else if found.Environment != "" {
		label += "@" + found.Environment
	}
	unified := difflib.UnifiedDiff{FromFile: "stored/" + label, ToFile: "new/" + label, Context: 3}
	if unified.A, err = canonicalLines(before); err != nil {
		return found, err
	}
	if unified.B, err = canonicalLines(after); err != nil {
		return found, err
	}
	found.Diff, err = difflib.GetUnifiedDiffString(unified)
	return found, err
}

func canonicalLines(d rollout.Document) ([]string, error) {
	if d.Kind() == "" {
		return nil, nil
	}
	text, err := document.YAML(document.Canonical(d))
	return slices.Collect(strings.Lines(text)), err
}
