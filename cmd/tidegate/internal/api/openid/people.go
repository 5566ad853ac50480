package openid

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/tidegate/tidegate/internal/access/signin"
	"github.com/tidegate/tidegate/internal/model"
)

// secret is read for each use, so that a rotated file takes effect.
func (p *Provider) secret() (string, error) {
	source, secret := p.ClientSecretEnv+p.ClientSecretFile, os.Getenv(p.ClientSecretEnv)
	if p.ClientSecretFile != "" {
		content, err := os.ReadFile(p.ClientSecretFile)
		if err != nil {
			return "", fmt.Errorf("cannot read the client secret: %w", err)
		}
		secret = string(content)
	}
	if secret = strings.TrimSpace(secret); secret == "" && source != "" {
		return "", fmt.Errorf("%s is empty: put the client secret there", source)
	}
	return secret, nil
}

// client is Tidegate as the provider knows it.
type client struct {
	oauth2.Config
	revocationURL string
}

func (p *Provider) client(ctx context.Context) (*client, *Refusal) {
	read := p.keys.last.Load()
	if read.description == nil {
		if read = p.keys.fresh(ctx); read.description == nil {
			return nil, p.unavailable(read.err)
		}
	}
	secret, err := p.secret()
	if err != nil {
		return nil, p.unavailable(err)
	}
	described := read.description
	// Left to guess, the library would send each refused code or refresh token twice.
	style := oauth2.AuthStyleInHeader
	if secret == "" || len(described.AuthMethods) > 0 && !slices.Contains(described.AuthMethods, "client_secret_basic") {
		style = oauth2.AuthStyleInParams
	}
	scopes := p.Scopes
	if len(scopes) == 0 {
		// Some providers refuse a scope that they do not know.
		scopes = slices.DeleteFunc([]string{"email", "profile", "groups", oidc.ScopeOfflineAccess}, func(scope string) bool {
			return scope != "email" && !slices.Contains(described.Scopes, scope)
		})
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &client{revocationURL: described.RevocationURL, Config: oauth2.Config{
		ClientID: p.ClientID, ClientSecret: secret, RedirectURL: p.URL + "/callback", Scopes: scopes,
		Endpoint: oauth2.Endpoint{AuthURL: described.AuthURL, TokenURL: described.TokenURL, AuthStyle: style},
	}}, nil
}

// LoginPage returns the provider's page for a sign-in, whose PKCE verifier only its starter has.
func (p *Provider) LoginPage(ctx context.Context, state, challenge string) (string, *Refusal) {
	c, refusal := p.client(ctx)
	if refusal != nil {
		return "", refusal
	}
	if err := signin.CheckSecure(c.Endpoint.AuthURL); err != nil {
		return "", p.unavailable(fmt.Errorf("its login page %w", err))
	}
	return c.AuthCodeURL(state, oauth2.SetAuthURLParam("code_challenge", challenge), oauth2.SetAuthURLParam("code_challenge_method", "S256")), nil
}

// Redeem gives a proof to the provider, and returns credentials that the API would accept.
func (p *Provider) Redeem(ctx context.Context, proof model.Proof) (model.Credentials, *Refusal) {
	c, refusal := p.client(ctx)
	if refusal != nil {
		return model.Credentials{}, refusal
	}
	var granted *oauth2.Token
	var err error
	if ctx := oidc.ClientContext(ctx, p.http); proof.Code != "" {
		granted, err = c.Exchange(ctx, proof.Code, oauth2.VerifierOption(proof.Verifier))
	} else {
		granted, err = c.TokenSource(ctx, &oauth2.Token{RefreshToken: proof.RefreshToken}).Token()
	}
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		said := strings.TrimSuffix(refused.ErrorCode+": "+refused.ErrorDescription, ": ")
		switch status := refused.Response.StatusCode; {
		case refused.ErrorCode == "invalid_client":
			err = fmt.Errorf("it does not accept this API's clientID and secret: %s", said)
		case refused.ErrorCode != "" && status < http.StatusInternalServerError && status != http.StatusTooManyRequests:
			return model.Credentials{}, refuse(http.StatusUnauthorized, "The provider %s refused the sign-in (%.300s). Sign in again.", p.Name, said)
		default:
			err = fmt.Errorf("it answered %s", refused.Response.Status)
		}
	}
	if err != nil {
		return model.Credentials{}, p.unavailable(err)
	}
	token, _ := granted.Extra("id_token").(string)
	if token == "" {
		return model.Credentials{}, refuse(http.StatusUnauthorized, "The provider %s sent no ID token. Sign in again.", p.Name)
	}
	// The proof is spent, so what it bought is handed over even if the keys cannot be read just now.
	if _, refusal := p.identify(ctx, token); refusal != nil && refusal.Status != http.StatusServiceUnavailable {
		return model.Credentials{}, refusal
	}
	return model.Credentials{Provider: p.Name, Token: token, RefreshToken: granted.RefreshToken}, nil
}

// Revoke has the provider forget a refresh token, if it has a way to.
func (p *Provider) Revoke(ctx context.Context, refreshToken string) *Refusal {
	c, refusal := p.client(ctx)
	if refusal != nil || c.revocationURL == "" {
		return refusal
	}
	form := url.Values{"token": {refreshToken}, "token_type_hint": {"refresh_token"}, "client_id": {c.ClientID}}
	if c.ClientSecret != "" && c.Endpoint.AuthStyle == oauth2.AuthStyleInParams {
		form.Set("client_secret", c.ClientSecret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.revocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return p.unavailable(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.Endpoint.AuthStyle == oauth2.AuthStyleInHeader {
		request.SetBasicAuth(url.QueryEscape(c.ClientID), url.QueryEscape(c.ClientSecret))
	}
	response, err := p.http.Do(request)
	if err != nil {
		return p.unavailable(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return p.unavailable(fmt.Errorf("it answered %s", response.Status))
	}
	return nil
}
