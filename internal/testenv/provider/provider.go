// Package provider runs an OpenID provider for tests. The protocol is ZITADEL's implementation, with its example's
// storage and login page. Only the people, the keys and the tokens' lifetime are ours.
package provider

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/crypto"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/tidegate/tidegate/internal/testenv"
)

// The provider knows a client with a secret and one with none, and takes one password from everyone.
const (
	ClientID       = "tidegate"
	ClientSecret   = "s3cret/+&"
	PublicClientID = "tidegate-public"
	Password       = "sesame"
)

// Provider is a running one.
type Provider struct {
	Issuer string
	// Down makes it hang up on every call.
	Down atomic.Bool
	// KeyReads counts the calls for its keys.
	KeyReads atomic.Int32

	t  testing.TB
	mu sync.Mutex
	// keys has the one that signs last.
	keys     []key
	groups   map[string][]string
	lifetime time.Duration
}

// endpoints guards the library's table of paths, which each provider writes at its start and all share.
var endpoints sync.RWMutex

// Start runs a provider that sends people back to one address.
func Start(t testing.TB, callback string) *Provider {
	server := httptest.NewUnstartedServer(nil)
	p := &Provider{Issuer: "http://" + server.Listener.Addr().String(), t: t, groups: map[string][]string{}, lifetime: time.Hour}
	p.Rotate(false)
	clients := map[string]*storage.Client{ClientID: storage.WebClient(ClientID, ClientSecret, callback), PublicClientID: storage.NativeClient(PublicClientID, callback)}
	endpoints.Lock()
	defer endpoints.Unlock()
	handler := exampleop.SetupServer(p.Issuer, backend{storage.NewStorageWithClients(people{}, clients), p}, slog.New(slog.DiscardHandler), false)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Down.Load() {
			panic(http.ErrAbortHandler)
		}
		endpoints.RLock()
		defer endpoints.RUnlock()
		handler.ServeHTTP(w, r)
	})
	server.Start()
	t.Cleanup(server.Close)
	return p
}

// Rotate signs with a new key from now on, and may withdraw the others.
func (p *Provider) Rotate(withdraw bool) {
	fresh := key{rand.Text(), testenv.Must(rsa.GenerateKey(rand.Reader, 2048))}
	p.mu.Lock()
	defer p.mu.Unlock()
	if withdraw {
		p.keys = nil
	}
	p.keys = append(p.keys, fresh)
}

// SetGroups changes what a person's next token says.
func (p *Provider) SetGroups(person string, groups ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups[person] = groups
}

// SetLifetime changes how long people's next tokens last.
func (p *Provider) SetLifetime(lifetime time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lifetime = lifetime
}

// Sign makes a token as a CI system does, with no sign-in. It has this issuer and lasts 5 minutes, unless the claims say otherwise.
func (p *Provider) Sign(claims map[string]any) string {
	all := map[string]any{"iss": p.Issuer, "exp": time.Now().Add(5 * time.Minute).Unix()}
	maps.Copy(all, claims)
	signing, _ := backend{p: p}.SigningKey(context.Background())
	return testenv.Must(crypto.Sign(all, testenv.Must(op.SignerFromKey(signing))))
}

// SignIn follows an address to the login page as a browser would, and fills it in. It returns the last page, and where that was.
func (p *Provider) SignIn(address, person string) (page string, at *url.URL) {
	p.t.Helper()
	form, err := http.Get(address)
	testenv.Check(p.t, err)
	defer form.Body.Close()
	id := form.Request.URL.Query().Get("authRequestID")
	if id == "" {
		p.t.Fatalf("%s is no login page: %s", form.Request.URL, testenv.Must(io.ReadAll(form.Body)))
	}
	last, err := http.PostForm(p.Issuer+"/login/username", url.Values{"id": {id}, "username": {person}, "password": {Password}})
	testenv.Check(p.t, err)
	defer last.Body.Close()
	return string(testenv.Must(io.ReadAll(last.Body))), last.Request.URL
}

// people has everyone.
type people struct{}

func (people) GetUserByID(id string) *storage.User {
	return &storage.User{ID: id, Username: id, Password: Password}
}
func (p people) GetUserByUsername(name string) *storage.User { return p.GetUserByID(name) }
func (people) ExampleClientID() string                       { return "example" }

type backend struct {
	*storage.Storage
	p *Provider
}

func (b backend) SigningKey(context.Context) (op.SigningKey, error) {
	b.p.mu.Lock()
	defer b.p.mu.Unlock()
	return b.p.keys[len(b.p.keys)-1], nil
}

func (b backend) KeySet(context.Context) (set []op.Key, _ error) {
	b.p.KeyReads.Add(1)
	b.p.mu.Lock()
	defer b.p.mu.Unlock()
	for _, k := range b.p.keys {
		set = append(set, publicKey{k})
	}
	return set, nil
}

func (b backend) SetUserinfoFromRequest(_ context.Context, info *oidc.UserInfo, request op.IDTokenRequest, _ []string) error {
	b.p.mu.Lock()
	defer b.p.mu.Unlock()
	info.Subject, info.Email, info.EmailVerified = request.GetSubject(), request.GetSubject()+"@example.com", true
	info.AppendClaims("groups", slices.Clone(b.p.groups[info.Subject]))
	return nil
}

func (b backend) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	found, err := b.Storage.GetClientByClientID(ctx, id)
	b.p.mu.Lock()
	defer b.p.mu.Unlock()
	return client{found, b.p.lifetime}, err
}

type client struct {
	op.Client
	lifetime time.Duration
}

func (c client) IDTokenLifetime() time.Duration { return c.lifetime }

type key struct {
	id      string
	private *rsa.PrivateKey
}

func (k key) ID() string                                { return k.id }
func (k key) Key() any                                  { return k.private }
func (key) SignatureAlgorithm() jose.SignatureAlgorithm { return jose.RS256 }

type publicKey struct{ key }

func (k publicKey) Key() any                         { return &k.private.PublicKey }
func (publicKey) Algorithm() jose.SignatureAlgorithm { return jose.RS256 }
func (publicKey) Use() string                        { return "sig" }
