package api

import (
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/openid"
	"github.com/tidegate/tidegate/internal/model"
)

// admitIdentity is admit for a provider's token. It needs neither Redis nor, with its key at hand, the provider.
// Refusals use up no allowance, so that a stranger's flood cannot hide from a client that it must renew its token.
func (g *Gate) admitIdentity(w http.ResponseWriter, r *http.Request, token openid.Token) *caller {
	who, refusal := g.providers.Identify(r.Context(), token)
	switch {
	case expired(who.Caller): // This comes first, since a new token may have other groups.
		unauthorized(w, "The identity token expired at "+who.ExpiresAt.Format(time.RFC3339)+
			". Sign in again, or give a job --token-command so that it gets new ones. What was sent before goes on.")
		return nil
	case refusal != nil:
		turnAway(w, refusal)
		return nil
	}
	c := &caller{Caller: who.Caller, allowance: g.identities.of(who.Name), valid: who.Vouched}
	if !c.withinRate(w, r) {
		return nil
	}
	return c
}

// admitToProvider bounds the calls that the API passes on to a provider. So that strangers cannot keep others from signing in,
// each address has an allowance of its own, and so has someone who shows a genuine token, however old.
// Refresh tokens are counted apart, since a program sends a stale one again and again, and a person's sign-in must not wait for it.
func (g *Gate) admitToProvider(w http.ResponseWriter, r *http.Request, proof model.Proof) bool {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	name := "from " + address // No identity's name has a space.
	if token, ok := openid.Parse(bearer(r)); ok {
		if who, refusal := g.providers.Identify(r.Context(), token); refusal == nil {
			name = who.Name
		}
	}
	if proof.RefreshToken != "" {
		return within(w, g.identities.of(name).renewals, "renewals and sign-outs")
	}
	return within(w, g.identities.of(name).signIns, "sign-ins")
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func turnAway(w http.ResponseWriter, refusal *openid.Refusal) {
	switch refusal.Status {
	case http.StatusUnauthorized:
		unauthorized(w, refusal.Message)
	case http.StatusForbidden:
		forbidden(w, refusal.Message)
	default:
		fail(w, refusal.Status, "ProviderUnavailable", "%s", refusal.Message)
	}
}

// allowances go by name, so that a new token brings no new allowance.
type allowances struct {
	mu     sync.Mutex
	byName map[string]*allowance
}

func (a *allowances) of(name string) *allowance {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byName[name] == nil {
		a.byName[name] = newAllowance()
	}
	return a.byName[name]
}

// forgetIdle drops those that are as good as new.
func (a *allowances) forgetIdle() {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.byName, func(_ string, of *allowance) bool {
		return of.reads.Tokens() >= callBurst && of.changes.Tokens() >= callBurst && of.signIns.Tokens() >= signInBurst && of.renewals.Tokens() >= signInBurst
	})
}
