package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/oauth2"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/openid"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/provider"
	"github.com/tidegate/tidegate/rollout"
)

// believing is an API on loopback with no tokens, and one issuer for both people and jobs.
type believing struct {
	*provider.Provider
	t      *testing.T
	server *Server
	api    http.Handler
	url    string
}

func newBelieving(t *testing.T, down bool) believing {
	t.Parallel()
	listener := httptest.NewUnstartedServer(nil)
	b := believing{t: t, url: "http://" + listener.Listener.Addr().String()}
	b.Provider = provider.Start(t, b.url+"/v1/sign-in/corp/callback")
	b.Down.Store(down)
	file := filepath.Join(t.TempDir(), "oidc.yaml")
	testenv.Check(t, os.WriteFile(file, fmt.Appendf(nil, `url: %s/
providers:
  - {name: corp, issuer: %q, clientID: %s, rules: [{match: {groups: staff}, role: viewer}]}
  - {name: ci, issuer: %[2]q, audience: deploys, rules: [{match: {repository: "acme/*", ref: refs/heads/main}, role: deployer, apps: [shop]}]}
`, b.url, b.Issuer, provider.PublicClientID), 0o600))
	providers := testenv.Must(openid.Read(file))
	providers.Follow(t.Context(), zerolog.Nop())
	store, _ := gated(t, true)
	b.server = &Server{Store: store, Gate: testenv.Must(NewGate(t.Context(), store, true, providers))}
	b.api = b.server.Handler(true)
	listener.Config.Handler = b.api
	listener.Start()
	t.Cleanup(listener.Close)
	return b
}

type claims = map[string]any

func (b believing) job(changes claims) string {
	all := claims{"aud": "deploys", "sub": "repo:acme/shop", "repository": "acme/shop", "ref": "refs/heads/main"}
	maps.Copy(all, changes)
	return b.Sign(all)
}

func (b believing) answers(token string, status int, phrase string) {
	b.t.Helper()
	if got := callWith(b.api, token, "GET", "/v1/me"); got.Code != status || !strings.Contains(got.Body.String(), phrase) {
		b.t.Errorf("got %d %s, want %d with %q", got.Code, got.Body, status, phrase)
	}
}

func TestOnlyAGenuineTokenForThisAPIGetsIn(t *testing.T) {
	b := newBelieving(t, false)
	b.answers(b.job(nil), 200, `{"name":"ci:repo:acme/shop","provider":"ci","rights":[{"role":"deployer","apps":["shop"]}],"expiresAt":`)
	b.answers(b.job(claims{"aud": []string{"other", "deploys"}, "nbf": time.Now().Unix() + 20}), 200, "")
	b.answers("", 401, "tidegate login")
	b.answers("tg_wrong", 401, "unknown")
	b.answers(b.job(claims{"aud": "sts.example.com"}), 401, `for the audience \"sts.example.com\"`)
	b.answers(b.job(claims{"iss": b.Issuer + "/other"}), 401, "which this API does not know. Use one from")
	for _, near := range []string{b.Issuer + "/", strings.ToUpper(b.Issuer), strings.TrimPrefix(b.Issuer, "http://")} {
		b.answers(b.job(claims{"iss": near}), 401, `has \"`+b.Issuer+`\", and the two must match exactly`)
	}
	b.answers(b.job(claims{"exp": time.Now().Unix() - 1}), 401, "expired at")
	b.answers(b.job(claims{"exp": nil}), 401, "")
	b.answers(b.job(claims{"exp": 0}), 401, "")
	b.answers(b.job(claims{"nbf": time.Now().Unix() + 120}), 401, "not valid yet")
	b.answers(b.job(claims{"ref": "refs/heads/try"}), 403, `ref \"refs/heads/try\"`)
	b.answers(b.job(claims{"ref": "refs/heads/try", "exp": 1}), 401, "expired at")
	person := claims{"aud": provider.PublicClientID, "email": "ann@example.com", "groups": "staff"}
	b.answers(b.job(person), 200, `"rights":[{"role":"viewer"}]`)
	person["azp"] = "wiki"
	b.answers(b.job(person), 401, "another application")
	// GitLab gives a job a token for any audience, with the groups of whoever started it.
	delete(person, "azp")
	person["pipeline_id"], person["job_id"] = "574", "302"
	b.answers(b.job(person), 401, "a CI job's")

	good, other := strings.Split(b.job(nil), "."), strings.Split(b.job(claims{"sub": "other"}), ".")
	for _, algorithm := range []string{"none", "HS256"} {
		b.answers(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"`+algorithm+`"}`))+"."+good[1]+".", 401, "")
	}
	b.answers(good[0]+"."+other[1]+"."+good[2], 401, "none of its present keys")
}

func TestKeysRotateAndUnknownOnesDoNotFloodTheProvider(t *testing.T) {
	b := newBelieving(t, false)
	old := b.job(nil)
	b.answers(old, 200, "")
	b.Rotate(true)
	b.answers(b.job(nil), 200, "")

	began, before := time.Now(), b.KeyReads.Load()
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() { b.answers(old, 401, "none of its present keys") })
	}
	b.answers(b.job(nil), 200, "")
	callers.Wait()
	if reads, most := b.KeyReads.Load()-before, 1+int32(time.Since(began)/(2*time.Second)); reads > most {
		t.Errorf("the keys were read %d times, want at most %d", reads, most)
	}
}

func TestAStreamEndsWhenItsKeyIsWithdrawn(t *testing.T) {
	b := newBelieving(t, false)
	streams := make(chan context.Context)
	events := b.server.guarded(route{"GET", "/v1/events", rollout.RoleViewer, func(_ http.ResponseWriter, r *http.Request) {
		streams <- r.Context()
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}, nil})
	go callWith(events, b.job(nil), "GET", "/v1/events")
	stream := <-streams
	b.Rotate(false)
	if b.answers(b.job(nil), 200, ""); stream.Err() != nil {
		t.Fatal("the stream ended while its key stood")
	}
	b.Rotate(true)
	b.answers(b.job(nil), 200, "")
	select {
	case <-stream.Done():
	case <-time.After(testenv.Patience):
		t.Error("the stream goes on")
	}
}

func TestAnUnsignedTokenTakesLittleMemory(t *testing.T) {
	_, s := gated(t, false)
	// Written out with dots, each inner claim's name would repeat the long outer one.
	inner := claims{}
	for i := range 2500 {
		inner[fmt.Sprint(i)] = 0
	}
	token := "e30." + base64.RawURLEncoding.EncodeToString(testenv.Must(json.Marshal(claims{"iss": "x", strings.Repeat("a", 22_000): inner}))) + "."
	b := believing{t: t, api: s.Handler(true)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.answers(token, 401, "")
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 5<<20 {
		t.Errorf("a token of %d bytes took %d", len(token), taken)
	}
}

func TestKnownKeysOutlastTheProvider(t *testing.T) {
	b := newBelieving(t, true)
	known := b.job(nil)
	b.answers(known, 503, "ProviderUnavailable")
	b.answers("", 401, "needs a token")
	b.Down.Store(false)
	b.answers(known, 200, "")
	b.Down.Store(true)
	b.Rotate(false)
	b.answers(b.job(nil), 503, "The provider ci cannot be used")
	b.answers(known, 200, "")
}

func TestAnIdentityHasOneAllowanceWhateverItsTokens(t *testing.T) {
	b := newBelieving(t, false)
	// Without a refill, the count does not depend on the machine's speed.
	b.server.Gate.identities.of("ci:repo:acme/shop").reads.SetLimit(1e-9)
	tokens := []string{b.job(claims{"jti": "1"}), b.job(claims{"jti": "2"})}
	for i := range callBurst {
		b.answers(tokens[i%2], 200, "")
	}
	b.server.Gate.identities.forgetIdle()
	b.answers(b.job(claims{"jti": "3"}), 429, "")
	b.answers(b.job(claims{"sub": "repo:acme/blog"}), 200, "")
}

func (b believing) redeems(token string, proof model.Proof, status int) (credentials model.Credentials) {
	b.t.Helper()
	request, response := httptest.NewRequest(http.MethodPost, "/v1/sign-in/corp/token", strings.NewReader(string(testenv.Must(json.Marshal(proof))))), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	if b.api.ServeHTTP(response, request); response.Code != status {
		b.t.Fatalf("got %d %s, want %d", response.Code, response.Body, status)
	}
	testenv.Check(b.t, json.Unmarshal(response.Body.Bytes(), &credentials))
	return credentials
}

func TestACodeNeedsItsVerifierAndStrangersCannotStopASignIn(t *testing.T) {
	b := newBelieving(t, false)
	b.SetGroups("ann", "staff")
	verifier := oauth2.GenerateVerifier()
	codeOf := func(person string) string {
		_, at := b.SignIn(b.url+"/v1/sign-in/corp?state=0123456789abcdef&challenge="+oauth2.S256ChallengeFromVerifier(verifier), person)
		return testenv.Must(url.ParseQuery(strings.TrimPrefix(at.EscapedFragment(), "signed-in?"))).Get("code")
	}
	b.redeems("", model.Proof{Code: codeOf("bob"), Verifier: verifier}, 403)
	code := codeOf("ann")
	b.redeems("", model.Proof{Code: code}, 400)
	b.redeems("", model.Proof{Code: code, Verifier: oauth2.GenerateVerifier()}, 401)
	ann := b.redeems("", model.Proof{Code: code, Verifier: verifier}, 200)
	b.redeems("", model.Proof{Code: code, Verifier: verifier}, 401)
	b.answers(ann.Token, 200, "corp:ann@example.com")

	strangers := b.server.Gate.identities.of("from 192.0.2.1") // Where httptest's requests say that they are from.
	strangers.signIns.SetLimit(1e-9)
	strangers.renewals.SetLimit(1e-9)
	for range signInBurst {
		b.redeems("", model.Proof{RefreshToken: "stale"}, 401)
	}
	b.redeems("", model.Proof{RefreshToken: "stale"}, 429)
	b.redeems("", model.Proof{Code: codeOf("ann"), Verifier: verifier}, 200)
	for range int(strangers.signIns.Tokens()) {
		b.redeems("", model.Proof{Code: "guess", Verifier: verifier}, 401)
	}
	b.redeems("", model.Proof{Code: "guess", Verifier: verifier}, 429)
	b.answers(b.redeems(ann.Token, model.Proof{RefreshToken: ann.RefreshToken}, 200).Token, 200, "corp:ann@example.com")
	elsewhere, err := http.Post(b.url+"/v1/sign-in/corp/token", "application/json", strings.NewReader(fmt.Sprintf(`{"code": %q, "verifier": %q}`, codeOf("ann"), verifier)))
	testenv.Check(t, err)
	defer elsewhere.Body.Close()
	if elsewhere.StatusCode != http.StatusOK {
		t.Errorf("a sign-in from another address got %s", elsewhere.Status)
	}
}

func TestAnExpiredTokenIsRefusedAndKeepsTheAPIShut(t *testing.T) {
	store, s := gated(t, true)
	b := believing{t: t, api: s.Handler(true)}
	token := rollout.Token{Name: "old", Role: rollout.RoleApprover, Environments: []string{"staging"}, ExpiresAt: time.Now().Add(-time.Second)}
	b.answers(testenv.Must(store.CreateToken(t.Context(), token)).Secret, 401, "The token old expired at")
	b.answers("", 401, "needs a token")
	token.Name, token.ExpiresAt = "new", time.Now().Add(time.Hour)
	b.answers(testenv.Must(store.CreateToken(t.Context(), token)).Secret, 200, `"name":"new"`)
}
