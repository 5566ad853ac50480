package api

import (
	"context"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/rollout"
)

// reasonForbidden is also the scheduler's, for what only it can tell that a sender may not do.
const reasonForbidden = "Forbidden"

// callerKey holds the caller in a request's context.
type callerKey struct{}

func callerOf(r *http.Request) rollout.Caller {
	caller, _ := r.Context().Value(callerKey{}).(rollout.Caller)
	return caller
}

func me(w http.ResponseWriter, r *http.Request) { reply(w, http.StatusOK, callerOf(r)) }

// guarded puts a route behind the gate.
func (s *Server) guarded(route route) http.Handler {
	if s.Gate == nil {
		return route
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := s.Gate.admit(w, r)
		if c == nil || forbidden(w, access.RefuseRole(c.Caller, route.role, "call "+route.method+" "+route.path)) {
			return
		}
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), callerKey{}, c.Caller))
		defer cancel()
		if isRead(r.Method) {
			defer context.AfterFunc(c.valid, cancel)()
		}
		// Any other call ends by itself, and one that began in time may finish.
		if route.path == "/v1/events" && !c.ExpiresAt.IsZero() {
			defer time.AfterFunc(time.Until(c.ExpiresAt), cancel).Stop()
		}
		route.ServeHTTP(w, r.WithContext(ctx))
	})
}

// forbidden answers the request itself, and returns true, if there is a refusal.
func forbidden(w http.ResponseWriter, refusal string) bool {
	if refusal != "" {
		fail(w, http.StatusForbidden, reasonForbidden, "%s", refusal)
	}
	return refusal != ""
}
