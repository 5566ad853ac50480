package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

func (s *Server) tokens(ctx context.Context) ([]rollout.Token, error) {
	tokens, err := s.Store.Tokens(ctx)
	return tokens.List(), err
}

func (s *Server) createToken(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Name         string       `json:"name"`
		Role         rollout.Role `json:"role"`
		Apps         []string     `json:"apps"`
		Environments []string     `json:"environments"`
		ExpiresAt    time.Time    `json:"expiresAt"`
	}
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, document.MaxSize))
	body.DisallowUnknownFields()
	if err := body.Decode(&asked); err != nil {
		status := http.StatusBadRequest
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			status = http.StatusRequestEntityTooLarge
		}
		fail(w, status, "InvalidToken", "Cannot read the body (%.120v). Send JSON with name, role, apps, environments and expiresAt, in up to %d KiB.", err, document.MaxSize>>10)
		return
	}
	token := rollout.Token{Name: asked.Name, Role: asked.Role, Apps: asked.Apps, Environments: asked.Environments, ExpiresAt: asked.ExpiresAt.UTC()}
	token.CreatedBy = cmp.Or(callerOf(r).Name, validate.CleanActor(r.Header.Get("Tidegate-Actor")), "api")
	if err := validate.CheckToken(token, time.Now()); err != nil {
		fail(w, http.StatusBadRequest, "InvalidToken", "Cannot create that token: %v.", err)
		return
	}
	switch created, err := s.Store.CreateToken(r.Context(), token); {
	case errors.Is(err, state.ErrTokenExists):
		fail(w, http.StatusConflict, "TokenExists", "Cannot create %s: %v.", token.Name, err)
	case err != nil:
		unavailable(w, err)
	default:
		w.Header().Set("Cache-Control", "no-store")
		reply(w, http.StatusOK, created)
	}
}

func (s *Server) revokeToken(w http.ResponseWriter, r *http.Request) {
	switch token, err := s.Store.RevokeToken(r.Context(), r.PathValue("name")); {
	case errors.Is(err, state.ErrUnknownToken):
		fail(w, http.StatusNotFound, "UnknownToken", "Cannot revoke it: %v.", err) // The name is not repeated, since it may be a secret.
	case err != nil:
		unavailable(w, err)
	default:
		reply(w, http.StatusOK, token)
	}
}
