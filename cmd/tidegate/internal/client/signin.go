package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidegate/tidegate/internal/model"
)

// Server returns the API's address in one spelling.
func (c *Client) Server() string { return spelling(c.base) }

// IsAt reports whether an address is the API's.
func (c *Client) IsAt(address string) bool {
	other, err := url.Parse(address)
	return err == nil && spelling(other) == c.Server()
}

func spelling(u *url.URL) string {
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.Scheme + "://" + host + strings.TrimRight(u.EscapedPath(), "/")
}

// With returns a client of the same server that has another token. renew may be nil.
func (c *Client) With(token string, renew Renew) *Client {
	return &Client{options: c.options, base: c.base, http: c.http, timing: c.timing, polls: c.polls, bearer: bearer{token: token, renew: renew}}
}

// SignInProviders returns those that people can sign in with. An older API has none.
func (c *Client) SignInProviders(ctx context.Context) (providers []model.SignInProvider, err error) {
	err = c.inTurn(ctx, func() (err error) {
		providers, err = list[model.SignInProvider](ctx, c, nil, "sign-in")
		return err
	})
	if f, ok := errors.AsType[*failure](err); ok && f.status == http.StatusNotFound {
		return nil, nil
	}
	return providers, err
}

// Redeem gets credentials for a sign-in. It waits for its turn but tries no more after that, since a proof may be good only once.
func (c *Client) Redeem(ctx context.Context, provider string, proof model.Proof) (credentials model.Credentials, err error) {
	err = c.inTurn(ctx, func() error { return c.prove(ctx, provider, "token", proof, &credentials) })
	return credentials, err
}

// Refresh gets new credentials. It tries once, and leaves any waiting to the call that needs them.
func (c *Client) Refresh(ctx context.Context, provider, refreshToken string) (credentials model.Credentials, err error) {
	err = c.prove(ctx, provider, "token", model.Proof{RefreshToken: refreshToken}, &credentials)
	return credentials, err
}

// Revoke has a provider forget a refresh token.
func (c *Client) Revoke(ctx context.Context, provider, refreshToken string) error {
	return c.inTurn(ctx, func() error {
		return c.prove(ctx, provider, "revoke", model.Proof{RefreshToken: refreshToken}, &model.Credentials{})
	})
}

func (c *Client) prove(ctx context.Context, provider, step string, proof model.Proof, into *model.Credentials) error {
	body, err := json.Marshal(proof)
	if err != nil {
		return err
	}
	c.connected.Store(true) // A sign-in never begins with this call.
	reply, err := c.call(ctx, http.MethodPost, c.url(nil, "sign-in", url.PathEscape(provider), step), http.Header{"Content-Type": {"application/json"}}, body)
	if err == nil && (reply.status != http.StatusOK || json.Unmarshal(reply.body, into) != nil) {
		err = c.refusal(reply)
	}
	return err
}

// Transient reports whether another try may mend an error.
func Transient(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.transient
}

// AsTransient marks an error as one that another try may mend.
func AsTransient(err error) error { return &failure{message: err.Error(), transient: true} }
