package api

import (
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/openid"
	"github.com/tidegate/tidegate/internal/access/signin"
)

// admitIdentity is admit for a provider's token. It needs neither Redis nor, with its key at hand, the provider.
// Refusals use up no allowance, so that a stranger's flood cannot hide from a client that it must renew its token.
func (g *Gate) admitIdentity(w http.ResponseWriter, r *http.Request, token string, claimed signin.Claims) *caller {
	who, refusal := g.providers.Identify(r.Context(), token, claimed)
	switch {
	case expired(who): // This comes first, since a new token may have other groups.
		unauthorized(w, "The identity token expired at "+who.ExpiresAt.Format(time.RFC3339)+
			". Sign in again, or give a job --token-command so that it gets new ones. What was sent before goes on.")
		return nil
	case refusal != nil:
		turnAway(w, refusal)
		return nil
	}
	c := &caller{Caller: who, allowance: g.identities.of(who.Name), valid: r.Context()}
	if !c.withinRate(w, r) {
		return nil
	}
	return c
}

// admitToProvider bounds the calls that the API passes on to a provider. Someone who shows a genuine token, however old,
// has an allowance of their own, so strangers cannot keep them from renewing it.
func (g *Gate) admitToProvider(w http.ResponseWriter, r *http.Request) bool {
	allowed := g.keys.Load().anonymous.allowance
	if claimed, ok := openid.Claimed(bearer(r)); ok {
		if who, refusal := g.providers.Identify(r.Context(), bearer(r), claimed); refusal == nil {
			allowed = g.identities.of(who.Name)
		}
	}
	return within(w, allowed.signIns, "sign-ins")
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
		return of.reads.Tokens() >= callBurst && of.changes.Tokens() >= callBurst && of.signIns.Tokens() >= signInBurst
	})
}
