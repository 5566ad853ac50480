package model

import "strings"

// These are bodies of the API's sign-in routes, so their fields are promised.

// SignInProvider is one that people can sign in with.
type SignInProvider struct {
	Name string `json:"name"`
	// URL is where a browser begins.
	URL string `json:"url"`
}

// Server returns the address of the API that the provider signs people in to.
func (p SignInProvider) Server() string { return strings.TrimSuffix(p.URL, "/v1/sign-in/"+p.Name) }

// Proof is what a provider takes for a token: a code with its PKCE verifier, or a refresh token.
type Proof struct {
	Code         string `json:"code,omitempty"`
	Verifier     string `json:"verifier,omitempty"`
	RefreshToken string `json:"refreshToken,omitempty"`
}

// Credentials are what a person keeps once signed in.
type Credentials struct {
	Provider string `json:"provider"`
	// Token is the provider's ID token, which is the bearer token.
	Token        string `json:"token"`
	RefreshToken string `json:"refreshToken,omitempty"`
}

// The state of a sign-in begins with one of these if the command line waits for it: at a port on loopback, or for a person to paste it.
const (
	StateLoopback = "port."
	StatePaste    = "paste."
)
