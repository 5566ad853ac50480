package api

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/openid"
	"github.com/tidegate/tidegate/internal/model"
)

// A sign-in's state and PKCE verifier stay with the page or the command that began it. The API only stands between
// that and the provider, so that the client secret stays here and the provider needs to know just one address.

const maxProof = 32 << 10

var (
	statePattern     = regexp.MustCompile(`^[\w.-]{16,128}$`)
	challengePattern = regexp.MustCompile(`^[\w-]{43}$`)
	loopbackState    = regexp.MustCompile(`^` + regexp.QuoteMeta(model.StateLoopback) + `(\d{4,5})\.`)
)

// signInRoutes need no token.
func (s *Server) signInRoutes() []route {
	return []route{
		{"GET", "/v1/sign-in", "", s.signInProviders, nil},
		{"GET", "/v1/sign-in/{provider}", "", s.withProvider(beginSignIn), []string{"state", "challenge"}},
		{"GET", "/v1/sign-in/{provider}/callback", "", s.withProvider(handBack), nil},
		{"POST", "/v1/sign-in/{provider}/token", "", s.withProvider(s.redeem), nil},
		{"POST", "/v1/sign-in/{provider}/revoke", "", s.withProvider(s.signOut), nil},
	}
}

func (s *Server) signInProviders(w http.ResponseWriter, _ *http.Request) {
	listed := []model.SignInProvider{}
	for _, p := range s.Gate.providers {
		if p.ForPeople() {
			listed = append(listed, model.SignInProvider{Name: p.Name, URL: p.URL})
		}
	}
	reply(w, http.StatusOK, listed)
}

func (s *Server) withProvider(handle func(http.ResponseWriter, *http.Request, *openid.Provider)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		for _, p := range s.Gate.providers {
			if p.ForPeople() && p.Name == r.PathValue("provider") {
				handle(w, r, p)
				return
			}
		}
		fail(w, http.StatusNotFound, "UnknownProvider", "People do not sign in with %.80q here. Sign in again.", r.PathValue("provider"))
	}
}

func beginSignIn(w http.ResponseWriter, r *http.Request, p *openid.Provider) {
	state, challenge := r.URL.Query().Get("state"), r.URL.Query().Get("challenge")
	if !statePattern.MatchString(state) || !challengePattern.MatchString(challenge) {
		badParameter(w, "The state or the challenge is missing or cut short. Open the whole address that `tidegate login` prints.")
		return
	}
	page, refusal := p.LoginPage(r.Context(), state, challenge)
	if refusal != nil {
		turnAway(w, refusal)
		return
	}
	redirect(w, page)
}

// handBack passes the provider's answer to whoever began the sign-in. It names the provider and this server, so that
// neither can have another's code sent to it.
func handBack(w http.ResponseWriter, r *http.Request, p *openid.Provider) {
	query := r.URL.Query()
	state := query.Get("state")
	answer := url.Values{"at": {p.URL}, "provider": {p.Name}, "state": {state}, "code": {query.Get("code")}}
	if query.Has("error") {
		answer.Set("error", fmt.Sprintf("%.300s", strings.TrimSuffix(query.Get("error")+": "+query.Get("error_description"), ": ")))
	}
	switch port := loopbackState.FindStringSubmatch(state); {
	case port != nil:
		redirect(w, "http://127.0.0.1:"+port[1]+"/signed-in?"+answer.Encode())
	case strings.HasPrefix(state, model.StatePaste):
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		fmt.Fprintf(w, "Paste this line into the `tidegate login` that you started. Give it to nobody else: it signs them in as you.\n\n%s\n",
			base64.RawURLEncoding.EncodeToString([]byte(answer.Encode())))
	default:
		redirect(w, "../../../#signed-in?"+answer.Encode())
	}
}

// redirect leaves a relative address as it is, since a proxy may serve the API under a prefix.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

func (s *Server) redeem(w http.ResponseWriter, r *http.Request, p *openid.Provider) {
	proof, ok := s.readProof(w, r)
	if !ok {
		return
	}
	credentials, refusal := p.Redeem(r.Context(), proof)
	if refusal != nil {
		turnAway(w, refusal)
		return
	}
	reply(w, http.StatusOK, credentials)
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request, p *openid.Provider) {
	proof, ok := s.readProof(w, r)
	if !ok {
		return
	}
	// Someone who signs out may well close the tab at once.
	ctx, cancel := s.untilStopping(context.WithoutCancel(r.Context()))
	defer cancel()
	if refusal := p.Revoke(ctx, proof.RefreshToken); refusal != nil {
		turnAway(w, refusal)
		return
	}
	reply(w, http.StatusOK, struct{}{})
}

// readProof answers the request itself if it is not to reach the provider.
func (s *Server) readProof(w http.ResponseWriter, r *http.Request) (proof model.Proof, ok bool) {
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxProof))
	body.DisallowUnknownFields()
	if err := body.Decode(&proof); err != nil || (proof.Code == "") != (proof.Verifier == "") || (proof.Code == "") == (proof.RefreshToken == "") {
		fail(w, http.StatusBadRequest, "InvalidProof", "Send JSON with code and verifier, or else with refreshToken, in up to %d KiB.", maxProof>>10)
		return proof, false
	}
	return proof, s.Gate.admitToProvider(w, r, proof)
}
