package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/tidegate/tidegate/rollout"
)

// Me returns who the API takes the client for.
func (c *Client) Me(ctx context.Context) (caller rollout.Caller, err error) {
	err = c.get(ctx, &caller, nil, "me")
	return caller, err
}

// Tokens returns every token, without its secret.
func (c *Client) Tokens(ctx context.Context) ([]rollout.Token, error) {
	return list[rollout.Token](ctx, c, nil, "tokens")
}

// CreateToken returns the token with its secret. It tries once, since a second try would find the name taken.
func (c *Client) CreateToken(ctx context.Context, token rollout.Token) (rollout.Token, error) {
	asked := map[string]any{"name": token.Name, "role": token.Role, "apps": token.Apps}
	if len(token.Environments) > 0 { // An older API refuses the field, even if it is empty.
		asked["environments"] = token.Environments
	}
	if !token.ExpiresAt.IsZero() {
		asked["expiresAt"] = token.ExpiresAt
	}
	body, err := json.Marshal(asked)
	if err != nil {
		return rollout.Token{}, err
	}
	return c.changeToken(ctx, http.MethodPost, c.url(nil, "tokens"), body)
}

// RevokeToken returns the token that it removed.
func (c *Client) RevokeToken(ctx context.Context, name string) (rollout.Token, error) {
	return c.changeToken(ctx, http.MethodDelete, c.url(nil, "tokens", url.PathEscape(name)), nil)
}

func (c *Client) changeToken(ctx context.Context, method string, target *url.URL, body []byte) (token rollout.Token, err error) {
	reply, err := c.call(ctx, method, target, http.Header{"Content-Type": {"application/json"}, "Tidegate-Actor": {c.options.Actor}}, body)
	if err == nil && (reply.status != http.StatusOK || json.Unmarshal(reply.body, &token) != nil) {
		err = c.refusal(reply)
	}
	return token, err
}
