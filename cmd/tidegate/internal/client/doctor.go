package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidegate/tidegate/rollout"
)

// Doctor returns what the API finds of the installation. An API that does not answer is a finding too.
func (c *Client) Doctor(ctx context.Context) []rollout.Finding {
	var findings []rollout.Finding
	err := c.get(ctx, &findings, nil, "doctor")
	api := rollout.Finding{Check: "api", Status: rollout.FindingOK, Message: c.base.Redacted() + " answers."}
	if err == nil {
		return append([]rollout.Finding{api}, findings...)
	}
	api.Status, api.Message = rollout.FindingBroken, err.Error()
	api.Fix = "All else is unchecked. See that --server names a process with the api role. If it is down, its log says why.\n" +
		"It does not start without Redis and NATS: /readyz on any other Tidegate process says whether those answer."
	if f, ok := errors.AsType[*failure](err); ok {
		switch {
		case f.reason == "ProviderUnavailable":
			api.Fix = "All else is unchecked. With a token from `tidegate tokens create`, this also checks the provider."
		case f.status == http.StatusUnauthorized, f.status == http.StatusForbidden:
			api.Fix = "All else is unchecked. Give a token that the API accepts, with --token or TIDEGATE_TOKEN."
		case f.status == http.StatusServiceUnavailable:
			api.Fix = "All else is unchecked. See that Redis runs and that the API can reach it: its /readyz and its log say more."
		}
	}
	return []rollout.Finding{api}
}
