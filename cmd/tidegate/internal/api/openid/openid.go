// Package openid speaks to OpenID providers: it checks their tokens, and gets people theirs. It keeps nothing but
// what providers publish, so any process can take any step of a sign-in.
package openid

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/access/signin"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/settingsfile"
	"github.com/tidegate/tidegate/rollout"
)

const providerTimeout = 5 * time.Second

// Refusal says why a caller is not let in, with the HTTP status that stands for it.
type Refusal struct {
	Status  int
	Message string
}

func refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// Providers are those of one file.
type Providers []*Provider

// Provider is one of them, with what it has published.
type Provider struct {
	signin.Provider
	// URL is where a browser begins to sign in.
	URL  string
	http *http.Client
	keys *keys
}

// Read reads the file for --oidc. It asks no provider anything, so that the API starts while one is down.
func Read(file string) (Providers, error) {
	settings, err := settingsfile.Read(file, signin.Parse)
	if err != nil {
		return nil, err
	}
	providers := make(Providers, len(settings.Providers))
	for i, described := range settings.Providers {
		if providers[i], err = newProvider(described, settings.URL); err != nil {
			return nil, fmt.Errorf("%s: provider %s: %w", file, described.Name, err)
		}
	}
	return providers, nil
}

func newProvider(described signin.Provider, api string) (*Provider, error) {
	config, err := outbound.TLSConfig(&rollout.TLS{CA: described.CA})
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	p := &Provider{
		Provider: described, URL: strings.TrimRight(api, "/") + "/v1/sign-in/" + described.Name,
		http: &http.Client{Transport: secureOnly{transport}, Timeout: providerTimeout},
	}
	p.keys = newKeys(p.Issuer, p.http)
	_, err = p.secret()
	return p, err
}

// secureOnly holds what a provider's description or redirects name to the rule for its issuer.
type secureOnly struct{ http.RoundTripper }

func (s secureOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := signin.CheckSecure(r.URL.String()); err != nil {
		return nil, err
	}
	return s.RoundTripper.RoundTrip(r)
}

// Follow keeps every provider's keys fresh, in the background, until ctx ends.
func (ps Providers) Follow(ctx context.Context, log zerolog.Logger) {
	for _, p := range ps {
		go p.keys.follow(ctx, log.With().Str("provider", p.Name).Logger())
	}
}

// Token is an identity token, with what it says of itself. Anyone can write one, so no more is read before its signature.
type Token struct {
	text     string
	issuer   string
	audience jwt.Audience
}

// Parse returns false if a bearer token is no identity token.
func Parse(text string) (Token, bool) {
	parts := strings.SplitN(text, ".", 4)
	if len(parts) != 3 {
		return Token{}, false
	}
	var claimed struct {
		Issuer   string       `json:"iss"`
		Audience jwt.Audience `json:"aud"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	ok := err == nil && json.Unmarshal(payload, &claimed) == nil && claimed.Issuer != ""
	return Token{text, claimed.Issuer, claimed.Audience}, ok
}

// Identity is who a genuine token stands for.
type Identity struct {
	rollout.Caller
	// Vouched ends when the provider withdraws the token's key.
	Vouched context.Context
}

// Identify checks a token, which may have expired. Even with a refusal, the identity has the expiry of a genuine one.
func (ps Providers) Identify(ctx context.Context, token Token) (Identity, *Refusal) {
	var refusal *Refusal
	for _, p := range ps {
		if p.Issuer != token.issuer {
			continue
		}
		audience := p.ClientID + p.Audience
		if token.audience.Contains(audience) {
			return p.identify(ctx, token.text)
		}
		refusal = refuse(http.StatusUnauthorized, "The token is for the audience %.200q. Ask %s for one for %q.", strings.Join(token.audience, ", "), p.Name, audience)
	}
	if refusal == nil {
		refusal = ps.unknownIssuer(token.issuer)
	}
	return Identity{}, refusal
}

// unknownIssuer names only another spelling of the same address. Anyone can ask, and a looser match would tell them the rest.
func (ps Providers) unknownIssuer(issuer string) *Refusal {
	fix := "Use one from a provider in its --oidc file."
	for _, p := range ps {
		if bare(p.Issuer) == bare(issuer) {
			fix = fmt.Sprintf("Its provider %s has %q, and the two must match exactly: have an admin correct the issuer in the --oidc file.", p.Name, p.Issuer)
		}
	}
	return refuse(http.StatusUnauthorized, "The token is from the issuer %.200q, which this API does not know. %s", issuer, fix)
}

// bare is an issuer without its scheme, its default port, its case and any last slash.
func bare(issuer string) string {
	host, path, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(issuer), "https://"), "http://"), "/")
	return strings.TrimRight(strings.TrimSuffix(host, ":443")+"/"+path, "/")
}

func (p *Provider) identify(ctx context.Context, token string) (Identity, *Refusal) {
	config := &oidc.Config{ClientID: p.ClientID + p.Audience, SupportedSigningAlgs: algorithms}
	// The gate looks at the expiry, since it also needs to know whose an expired token was.
	config.SkipExpiryCheck = true
	signatures := &check{keys: p.keys}
	verified, err := oidc.NewVerifier(p.Issuer, signatures, config).Verify(ctx, token)
	var claims signin.Claims
	if err == nil {
		err = verified.Claims(&claims)
	}
	switch {
	case signatures.unreachable != nil:
		return Identity{}, p.unavailable(signatures.unreachable)
	case err != nil:
		return Identity{}, refuse(http.StatusUnauthorized, "The token is not one that %s stands by (%.200v). Get a new one.", p.Name, err)
	case verified.Expiry.IsZero():
		return Identity{}, refuse(http.StatusUnauthorized, "The token has no expiry. Use an ID token.")
	case notYet(claims):
		return Identity{}, refuse(http.StatusUnauthorized, "The token is not valid yet. Check the clocks of %s and of this API.", p.Name)
	case p.ForPeople() && slices.ContainsFunc(claims["azp"], func(client string) bool { return client != p.ClientID }):
		return Identity{}, refuse(http.StatusUnauthorized, "The token was given to another application. Sign in with `tidegate login`.")
	// GitLab gives a job a token for any audience, with the groups of whoever started it.
	case p.ForPeople() && claims["pipeline_id"] != nil && claims["job_id"] != nil:
		return Identity{}, refuse(http.StatusUnauthorized, "The token is a CI job's, and %s is for people. Ask an admin for a provider with an audience for jobs.", p.Name)
	}
	caller, refusal := p.Admit(claims)
	if caller.ExpiresAt = verified.Expiry.UTC(); refusal != "" {
		return Identity{Caller: caller}, &Refusal{http.StatusForbidden, refusal}
	}
	return Identity{caller, signatures.signer.published}, nil
}

// notYet allows for a provider whose clock is a minute ahead.
func notYet(claims signin.Claims) bool {
	return slices.ContainsFunc(claims["nbf"], func(text string) bool {
		seconds, err := json.Number(text).Float64()
		return err != nil || seconds > float64(time.Now().Add(time.Minute).Unix())
	})
}

func (p *Provider) unavailable(err error) *Refusal {
	return refuse(http.StatusServiceUnavailable, "The provider %s cannot be used (%.300v). Try again, or use a token from `tidegate tokens create`.", p.Name, err)
}
