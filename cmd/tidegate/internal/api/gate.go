package api

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/openid"
	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

// Each token and each identity has its own rates. Reads and changes are limited separately, so that polling cannot hold up an abort.
const (
	readsPerSecond   = 500
	changesPerSecond = 200
	callBurst        = 2000
	signInsPerSecond = 5
	signInBurst      = 50
	tokenRefresh     = time.Second
)

// Gate authenticates callers. It asks Redis at each call. While Redis is down it uses the tokens
// that it last saw, since a request can still be stored in the queue then.
type Gate struct {
	store    *state.Store
	loopback bool
	keys     atomic.Pointer[keyring]
	loading  sync.Mutex
	// With any providers, the API is never open.
	providers  openid.Providers
	identities allowances
}

// keyring is never changed once it is in use.
type keyring struct {
	stamp    string
	byDigest map[string]*caller
	// anonymous is shared by all callers without a valid token.
	anonymous *caller
}

type caller struct {
	rollout.Caller
	*allowance
	// valid ends when the caller loses its access, and with it the caller's event streams.
	valid  context.Context
	revoke context.CancelFunc
}

type allowance struct{ reads, changes, signIns, renewals *rate.Limiter }

func newAllowance() *allowance {
	return &allowance{
		reads: rate.NewLimiter(readsPerSecond, callBurst), changes: rate.NewLimiter(changesPerSecond, callBurst),
		signIns: rate.NewLimiter(signInsPerSecond, signInBurst), renewals: rate.NewLimiter(signInsPerSecond, signInBurst),
	}
}

func newCaller(who rollout.Caller) *caller {
	c := &caller{Caller: who, allowance: newAllowance()}
	c.valid, c.revoke = context.WithCancel(context.Background())
	return c
}

// NewGate reads the tokens. Only a listener on loopback is open while there are none, and no providers.
func NewGate(ctx context.Context, store *state.Store, loopback bool, providers openid.Providers) (*Gate, error) {
	g := &Gate{store: store, loopback: loopback, providers: providers, identities: allowances{byName: map[string]*allowance{}}}
	g.keys.Store(&keyring{anonymous: newCaller(access.Anyone())})
	return g, g.load(ctx)
}

// HasTokens reports whether there was any token when Redis was last asked.
func (g *Gate) HasTokens() bool { return len(g.keys.Load().byDigest) > 0 }

// Follow keeps the tokens fresh between calls, until ctx ends.
func (g *Gate) Follow(ctx context.Context) {
	for sleep.For(ctx, tokenRefresh) {
		_ = g.refresh(ctx) // /readyz reports a Redis that is down.
		g.identities.forgetIdle()
	}
}

// refresh fails only if the tokens are known to have changed, and cannot be read.
func (g *Gate) refresh(ctx context.Context) error {
	if stamp, err := g.store.TokenStamp(ctx); err == nil && stamp != g.keys.Load().stamp {
		return g.load(ctx)
	}
	return nil
}

func (g *Gate) load(ctx context.Context) error {
	g.loading.Lock()
	defer g.loading.Unlock()
	tokens, err := g.store.Tokens(ctx)
	if err != nil {
		return err
	}
	old := g.keys.Load()
	fresh := &keyring{stamp: tokens.Stamp, byDigest: map[string]*caller{}, anonymous: old.anonymous}
	for digest, token := range tokens.ByDigest {
		if fresh.byDigest[digest] = old.byDigest[digest]; old.byDigest[digest] == nil {
			fresh.byDigest[digest] = newCaller(access.Holder(token))
		}
	}
	if len(old.byDigest) == 0 && len(fresh.byDigest) > 0 {
		fresh.anonymous = newCaller(access.Anyone())
		old.anonymous.revoke()
	}
	g.keys.Store(fresh)
	for digest, c := range old.byDigest {
		if fresh.byDigest[digest] == nil {
			c.revoke()
		}
	}
	return nil
}

func (k *keyring) find(digest string) *caller {
	if c := k.byDigest[digest]; c != nil {
		return c
	}
	return k.anonymous
}

// admit returns the caller, or else answers the request itself and returns nil.
func (g *Gate) admit(w http.ResponseWriter, r *http.Request) *caller {
	secret := bearer(r)
	token, isIdentity := openid.Parse(secret)
	if isIdentity && len(g.providers) > 0 {
		return g.admitIdentity(w, r, token)
	}
	digest := state.TokenDigest(secret)
	// The rate comes first, so that a flood does not reach Redis.
	if !g.keys.Load().find(digest).withinRate(w, r) {
		return nil
	}
	// If a hang-up cancelled the read, it would look like Redis being down, and a revoked token would get in.
	if err := g.refresh(context.WithoutCancel(r.Context())); err != nil {
		unavailable(w, err)
		return nil
	}
	keys := g.keys.Load()
	switch c, none := keys.find(digest), len(keys.byDigest) == 0 && len(g.providers) == 0; {
	case expired(c.Caller):
		unauthorized(w, "The token "+c.Name+" expired at "+c.ExpiresAt.Format(time.RFC3339)+". Ask an admin for a new one.")
	case c != keys.anonymous, none && g.loopback && isLoopbackName(r.Host):
		return c
	case none && g.loopback:
		// This stops DNS rebinding: a browser treats a page whose name resolves to loopback as the API's own origin.
		fail(w, http.StatusForbidden, "UnknownHost", "Without tokens, this API answers only to localhost or a loopback address, not to %.80q. Use one of those, or create a token.", r.Host)
	case none:
		unauthorized(w, "There are no tokens, and this API listens beyond loopback. Create one with `tidegate tokens create NAME --role admin --redis URL`.")
	case isIdentity:
		unauthorized(w, "The token is from an OpenID provider, and this API has none. Start it with --oidc, or use a token from `tidegate tokens create`.")
	case secret == "" && slices.ContainsFunc(g.providers, (*openid.Provider).ForPeople):
		unauthorized(w, "This API needs a token. Sign in with `tidegate login`, or give one with --token or TIDEGATE_TOKEN.")
	case secret == "":
		unauthorized(w, "This API needs a token. Give one with --token or TIDEGATE_TOKEN, or as the header Authorization: Bearer TOKEN.")
	default:
		unauthorized(w, "The token is unknown, or has been revoked. Ask an admin for a new one.")
	}
	return nil
}

func expired(c rollout.Caller) bool { return !c.ExpiresAt.IsZero() && !time.Now().Before(c.ExpiresAt) }

func (a *allowance) withinRate(w http.ResponseWriter, r *http.Request) bool {
	if isRead(r.Method) {
		return within(w, a.reads, "reads")
	}
	return within(w, a.changes, "changes")
}

func within(w http.ResponseWriter, limiter *rate.Limiter, kind string) bool {
	if limiter.Allow() {
		return true
	}
	w.Header().Set("Retry-After", "1")
	fail(w, http.StatusTooManyRequests, "TooManyRequests", "This caller is over the limit of %v %s a second. Slow down, and try again.", limiter.Limit(), kind)
	return false
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func isLoopbackName(hostPort string) bool {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

func unauthorized(w http.ResponseWriter, message string) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="tidegate"`)
	fail(w, http.StatusUnauthorized, "Unauthorized", "%s", message)
}
