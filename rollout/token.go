package rollout

import "time"

// Role says what a token may do.
type Role string

// The roles. Each may do all that the one before it may.
const (
	// RoleViewer reads everything but the tokens.
	RoleViewer Role = "viewer"
	// RoleDeployer rolls out and steers the token's apps.
	RoleDeployer Role = "deployer"
	// RoleApprover also opens gates and gives traffic out of turn in protected environments.
	RoleApprover Role = "approver"
	// RoleAdmin acts on every app, and on locations, policies, environments, freezes and tokens.
	RoleAdmin Role = "admin"
)

// Token describes a key to the API.
type Token struct {
	// Name is the actor of the token's requests.
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Apps are those that a deployer or an approver may act on. An approver with none may act on all.
	Apps []string `json:"apps,omitempty"`
	// Environments, unless it is empty, are the only ones that a deployer or an approver may act in.
	Environments []string  `json:"environments,omitempty"`
	CreatedAt    time.Time `json:"createdAt"`
	CreatedBy    string    `json:"createdBy"`
	// ExpiresAt, if it is set, is when the token stops working. It keeps its name until it is revoked.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Secret is the bearer token. It is given once, when the token is created, and is not stored.
	Secret string `json:"secret,omitempty"`
}

// Caller is who calls the API, and what they may do.
type Caller struct {
	// Name is the actor of the caller's requests: a token's name, or PROVIDER:NAME for a person or a job that a provider vouches for.
	// It is empty if the API is open.
	Name string `json:"name"`
	// Provider is the name of that OpenID provider.
	Provider string `json:"provider,omitempty"`
	// Rights add up: the caller may do what any one of them allows. A token has one.
	Rights []Right `json:"rights"`
	// ExpiresAt is when the bearer token stops working.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Right is a role, with the apps and the environments that it is for.
type Right struct {
	Role Role `json:"role"`
	// Apps, unless it is empty, are the only ones that a deployer or an approver may act on.
	Apps []string `json:"apps,omitempty"`
	// Environments, unless it is empty, are the only ones that a deployer or an approver may act in.
	Environments []string `json:"environments,omitempty"`
}
