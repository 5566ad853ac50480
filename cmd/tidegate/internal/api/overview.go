package api

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/status"
)

// maxSearch bounds the work of a search, each of whose words is looked for in every app.
const maxSearch = 1000

// overview gives all callers the same, since whoever may read one app may read all.
func (s *Server) overview(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	limit, ok := count(w, r, "limit", math.MaxInt)
	if !ok {
		return
	}
	offset, ok := count(w, r, "offset", 0)
	if !ok {
		return
	}
	if utf8.RuneCountInString(query.Get("search")) > maxSearch {
		badParameter(w, "search: write at most %d characters.", maxSearch)
		return
	}
	rows, err := s.fleet.Rows(r.Context(), s.Store, s.factsWithHealth)
	if err != nil {
		unavailable(w, err)
		return
	}
	found := status.Search(rows, query.Get("search"), offset, limit)
	w.Header().Set("Vary", "Accept-Encoding")
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		reply(w, http.StatusOK, found)
		return
	}
	// A page polls this, and a fleet's rows are much alike.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Encoding", "gzip")
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	_ = json.NewEncoder(packed).Encode(found)           // These fail only if the client has gone.
	_ = packed.Close()
}

func (s *Server) factsWithHealth(ctx context.Context) (status.Facts, error) {
	locations, facts, err := s.facts(ctx)
	if err == nil {
		facts.NoteHealth(locations)
	}
	return facts, err
}
