package api

import (
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
)

// handover says what an app's routers need to go on serving once it is released. It is for those who may release it.
func (s *Server) handover(w http.ResponseWriter, r *http.Request) {
	if forbidden(w, access.RefuseApp(callerOf(r), r.PathValue("app"))) {
		return
	}
	app, facts := s.loadWithFacts(w, r)
	if app == nil {
		return
	}
	location := r.URL.Query().Get("location")
	reply(w, http.StatusOK, slices.DeleteFunc(status.Handovers(app, facts), func(h model.Handover) bool { return location != "" && h.Location != location }))
}
