package client

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/tidegate/tidegate/rollout"
)

// JobFilter picks dead jobs. The zero filter picks them all.
type JobFilter struct{ App, Location, Environment string }

func (f JobFilter) query() url.Values {
	return given(map[string]string{"app": f.App, "location": f.Location, "environment": f.Environment})
}

// given makes a query of the parameters that are not "".
func given(parameters map[string]string) url.Values {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

// Jobs returns dead jobs, oldest first.
func (c *Client) Jobs(ctx context.Context, filter JobFilter) ([]rollout.DeadJob, error) {
	return list[rollout.DeadJob](ctx, c, filter.query(), "jobs")
}

// Job returns one dead job.
func (c *Client) Job(ctx context.Context, job string) (rollout.DeadJob, error) {
	var found rollout.DeadJob
	err := c.get(ctx, &found, nil, "jobs", url.PathEscape(job))
	return found, err
}

// ActOnJob replays or drops one job, and returns the verdict as Submit does.
func (c *Client) ActOnJob(ctx context.Context, id string, action rollout.Action, job, reason string) (rollout.Answer, error) {
	return c.ask(ctx, id, c.url(given(map[string]string{"reason": reason}), "jobs", url.PathEscape(job), string(action)), nil)
}

// Replay replays the jobs that a filter picks, and returns one verdict for each app. Beside them it returns
// ErrQueued if one is still owed. It does not ask again for that, since jobs leave the list as they are replayed.
func (c *Client) Replay(ctx context.Context, id string, filter JobFilter, reason string) ([]rollout.Answer, error) {
	query := filter.query()
	if len(query) == 0 {
		query.Set("all", "true")
	}
	query.Set("reason", reason)
	var answers []rollout.Answer
	err := c.Retry(ctx, func() error {
		reply, err := c.post(ctx, id, c.url(query, "jobs", "replay"), nil)
		if err == nil && (json.Unmarshal(reply.body, &answers) != nil || answers == nil) {
			return c.refusal(reply)
		}
		return err
	})
	if i := slices.IndexFunc(answers, func(a rollout.Answer) bool { return a.Verdict == rollout.RequestQueued }); i >= 0 {
		return answers, queuedError(answers[i].Message)
	}
	return answers, err
}
