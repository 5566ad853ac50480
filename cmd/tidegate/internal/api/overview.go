package api

import (
	"compress/gzip"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

func (s *Server) overview(w http.ResponseWriter, r *http.Request) {
	apps := []rollout.Overview{}
	err := s.eachApp(r.Context(),
		func(app *model.App, facts status.Facts) { apps = append(apps, status.Overview(app, facts)) },
		func(name string, err error) { apps = append(apps, status.UnreadableOverview(name, err)) })
	w.Header().Set("Vary", "Accept-Encoding")
	switch {
	case err != nil:
		unavailable(w, err)
	case strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"):
		// A page polls this, and a large fleet's lines are much alike.
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
		_ = json.NewEncoder(packed).Encode(apps)            // These fail only if the client has gone.
		_ = packed.Close()
	default:
		reply(w, http.StatusOK, apps)
	}
}
