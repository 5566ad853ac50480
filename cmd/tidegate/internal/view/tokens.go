package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/rollout"
)

// Tokens lists every token on a line.
func Tokens(tokens []rollout.Token, now time.Time) []term.Line {
	if len(tokens) == 0 {
		return []term.Line{{term.Plain.Text("No tokens. Create one with: tidegate tokens create NAME --role admin")}}
	}
	rows := [][]term.Line{term.Header("TOKEN", "ROLE", "APPS", "CREATED", "BY")}
	for _, t := range tokens {
		rows = append(rows, []term.Line{
			{term.Bold.Text(t.Name)}, {term.Plain.Text(string(t.Role))}, namesOrAll(t.Apps), {moment(t.CreatedAt)}, {term.Plain.Text(t.CreatedBy)},
		})
	}
	if slices.ContainsFunc(tokens, func(t rollout.Token) bool { return len(t.Environments) > 0 }) {
		const column = 3
		rows[0] = slices.Insert(rows[0], column, term.Header("ENVIRONMENTS")...)
		for i, t := range tokens {
			rows[i+1] = slices.Insert(rows[i+1], column, namesOrAll(t.Environments))
		}
	}
	if slices.ContainsFunc(tokens, func(t rollout.Token) bool { return !t.ExpiresAt.IsZero() }) {
		rows[0] = append(rows[0], term.Header("EXPIRES")...)
		for i, t := range tokens {
			rows[i+1] = append(rows[i+1], expiry(t.ExpiresAt, now))
		}
	}
	return term.Table(rows)
}

func expiry(at, now time.Time) term.Line {
	switch {
	case at.IsZero():
		return term.Line{term.Plain.Text("never")}
	case at.After(now):
		return term.Line{moment(at)}
	}
	return term.Line{moment(at), term.Yellow.Text(" (expired)")}
}

// Caller says who a caller is, and lists their rights in full.
func Caller(caller rollout.Caller) []term.Line {
	if caller.Name == "" {
		return []term.Line{{term.Plain.Text("This API is open: every caller is an admin.")}}
	}
	who := term.Line{term.Bold.Text(caller.Name)}
	if !caller.ExpiresAt.IsZero() {
		who = append(who, term.Plain.Text(", with a token that expires at "), moment(caller.ExpiresAt))
	}
	listed := func(limit []string) term.Line {
		return term.Line{term.Plain.Text(cmp.Or(strings.Join(limit, ", "), "all"))}
	}
	rows := [][]term.Line{term.Header("ROLE", "ENVIRONMENTS", "APPS")}
	for _, right := range caller.Rights {
		rows = append(rows, []term.Line{{term.Plain.Text(string(right.Role))}, listed(right.Environments), listed(right.Apps)})
	}
	return append([]term.Line{who}, term.Table(rows)...)
}

func namesOrAll(limit []string) term.Line {
	if len(limit) == 0 {
		return term.Line{term.Plain.Text("all")}
	}
	return term.Line{term.Plain.Text(names(limit, nameColumns))}
}
