package main

import (
	"context"
	"errors"
	"strings"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/rollout"
)

// subject names a document in a few words.
func subject(d rollout.Document) string {
	switch {
	case d.Location != nil:
		return "Location " + d.Location.Name
	case d.Rollout != nil:
		return "Rollout " + d.Rollout.App + " " + d.Rollout.Version
	case d.Ship != nil:
		return "Ship " + d.Ship.App + " " + d.Ship.Version
	case d.Policy != nil:
		return "Policy " + d.Policy.Name
	case d.Environment != nil:
		return "Environment " + d.Environment.Name
	case d.Freeze != nil:
		return "Freeze " + d.Freeze.Name
	case d.Delete != nil:
		return strings.TrimSpace("Delete " + d.Delete.Location + d.Delete.Freeze + d.Delete.Policy + d.Delete.Environment + d.Delete.App + " " + d.Delete.Ship)
	case d.Command != nil:
		return string(d.Command.Action) + " " + d.Command.App
	}
	return strings.TrimSpace(d.Kind() + " " + d.App())
}

// tell shows a person the verdict on a request that came from no file, and returns exitFailed for a refusal.
func (s *session) tell(subject string, answer rollout.Answer) error {
	if answer.Verdict == rollout.RequestAccepted {
		s.person().Print(view.Answer(subject, answer))
		return s.stdout.Err()
	}
	s.stderr.Print(view.Answer(subject, answer))
	s.printProblems(input{}.describe(answer.Problems))
	return exitFailed
}

// unanswered explains a request that has no verdict, which is not the same as one that was refused.
func unanswered(err error) error {
	switch {
	case errors.Is(err, client.ErrQueued):
		return timeoutError{err}
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted before the answer came; the request may still take effect")
	}
	return err
}
