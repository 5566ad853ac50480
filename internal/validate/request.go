package validate

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

const (
	maxRequestID = 200
	maxActor     = 100
	// maxTokenEnvironments bounds the header in which they travel with each request.
	maxTokenEnvironments = 100
)

// CheckRequestID refuses an id that could not travel unchanged in a header.
func CheckRequestID(id string) error {
	if len(id) > maxRequestID || id != strings.TrimSpace(id) || strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("the request id %.40q is not usable: use up to %d printable ASCII characters, with no space at either end", id, maxRequestID)
	}
	return nil
}

// CleanActor makes a sender's name for itself fit to be stored and shown.
func CleanActor(actor string) string {
	return fmt.Sprintf("%.*s", maxActor, strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, actor)))
}

const maxTokenApps = 1000

// CheckToken finds the first thing that is wrong with a token that is to be created.
func CheckToken(t rollout.Token, now time.Time) error {
	if err := problem.CheckLabel(t.Name); err != nil {
		return fmt.Errorf("the token's name: %w", err)
	}
	if !t.ExpiresAt.IsZero() && !t.ExpiresAt.After(now) {
		return fmt.Errorf("it would have expired at %s: give a time that is still to come", t.ExpiresAt.UTC().Format(time.RFC3339))
	}
	return CheckRight(rollout.Right{Role: t.Role, Apps: t.Apps, Environments: t.Environments})
}

// CheckRight finds the first thing that is wrong with what a token or a sign-in rule gives.
func CheckRight(t rollout.Right) error {
	switch limitable := t.Role == rollout.RoleDeployer || t.Role == rollout.RoleApprover; {
	case !limitable && t.Role != rollout.RoleViewer && t.Role != rollout.RoleAdmin:
		return fmt.Errorf("%s is not a role: use viewer, deployer, approver or admin", problem.Quote(string(t.Role)))
	case t.Role == rollout.RoleDeployer && len(t.Apps) == 0:
		return errors.New("a deployer acts only on the apps that it is given: name at least one")
	case !limitable && len(t.Apps) > 0:
		return fmt.Errorf("the role %s is for all apps: name none, or use deployer", t.Role)
	case !limitable && len(t.Environments) > 0:
		return fmt.Errorf("the role %s is for all environments: name none, or use deployer or approver", t.Role)
	case len(t.Environments) > maxTokenEnvironments:
		return fmt.Errorf("it is over the limit of %d environments: split it", maxTokenEnvironments)
	case len(t.Apps) > maxTokenApps:
		return fmt.Errorf("it is over the limit of %d apps: split it", maxTokenApps)
	}
	for _, app := range t.Apps {
		if err := problem.CheckLabel(app); err != nil {
			return fmt.Errorf("an app's name: %w", err)
		}
	}
	for _, environment := range t.Environments {
		if err := problem.CheckLabel(environment); err != nil {
			return fmt.Errorf("an environment's name: %w", err)
		}
	}
	return nil
}
