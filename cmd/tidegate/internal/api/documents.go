package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// shelf is the answer to a call for stored documents.
type shelf struct {
	Documents []rollout.Document `json:"documents"`
	// Withheld says why each of the others that were asked for is missing.
	Withheld []string `json:"withheld,omitempty"`
}

// documents lists the stored documents of one kind, as a request would take them again.
func (s *Server) documents(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	kind, err := document.StoredKind(r.PathValue("kind"))
	if err != nil {
		badParameter(w, "%v.", err)
		return
	}
	choice, objection := choiceOf(kind, query)
	if objection != "" {
		badParameter(w, "%s", objection)
		return
	}
	stored, err := s.stored(r.Context(), kind, query.Get("name"), choice)
	if err != nil {
		unavailable(w, err)
		return
	}
	shown := shelf{Documents: []rollout.Document{}, Withheld: stored.Withheld}
	for _, d := range stored.Documents {
		switch refusal := access.RefuseRead(callerOf(r), d); {
		case query.Has("name") && query.Get("name") != document.Name(d):
		case refusal != "":
			shown.Withheld = append(shown.Withheld, refusal)
		default:
			shown.Documents = append(shown.Documents, d)
		}
	}
	reply(w, http.StatusOK, shown)
}

// narrowedBy lists the parameters that pick among one app's documents of a kind.
var narrowedBy = map[string][]string{
	"Rollout": {"environment", "version", "number", "running"}, "Ship": {"environment", "version", "number"}, "Weights": {"environment"},
}

func choiceOf(kind string, query url.Values) (choice status.Choice, objection string) {
	for _, name := range narrowedBy["Rollout"] {
		if query.Has(name) && !slices.Contains(narrowedBy[kind], name) {
			return choice, "A document of the kind " + kind + " is not picked by " + name + ". Leave that out."
		}
	}
	choice.Environment, choice.Version = query.Get("environment"), query.Get("version")
	var err error
	if choice.Number, err = strconv.Atoi(cmp.Or(query.Get("number"), "0")); err != nil || query.Has("number") && choice.Number < 1 {
		return choice, "number: write a whole number from 1."
	}
	if choice.Running, err = strconv.ParseBool(cmp.Or(query.Get("running"), "false")); err != nil {
		return choice, "running: write true or false."
	}
	return choice, ""
}

// stored reads the documents of a kind, sorted by name. It may leave out those that do not have the name given.
func (s *Server) stored(ctx context.Context, kind, name string, choice status.Choice) (found shelf, err error) {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return found, err
	}
	add := func(d rollout.Document) { found.Documents = append(found.Documents, d) }
	switch kind {
	case "Location":
		var locations []rollout.LocationStatus
		locations, err = s.Store.Locations(ctx)
		for _, l := range locations {
			add(rollout.Document{Location: &l.Location})
		}
	case "Freeze":
		var freezes []rollout.Freeze
		freezes, err = s.Store.Freezes(ctx)
		for _, freeze := range freezes {
			add(rollout.Document{Freeze: &freeze})
		}
	case "Policy":
		for _, name := range slices.Sorted(maps.Keys(catalog.Policies)) {
			add(rollout.Document{Policy: new(catalog.Policies[name])})
		}
	case "Environment":
		// Each comes after the one that it is after, so that they can be applied in this order.
		depth := func(name string) int { return len(policy.Before(catalog.Environments[name], catalog.Environments)) }
		for _, name := range slices.SortedFunc(maps.Keys(catalog.Environments), func(a, b string) int { return cmp.Or(depth(a)-depth(b), cmp.Compare(a, b)) }) {
			add(rollout.Document{Environment: new(catalog.Environments[name])})
		}
	default:
		return s.storedWithApps(ctx, kind, name, choice, model.HomesOf(catalog.Environments))
	}
	return found, err
}

func (s *Server) storedWithApps(ctx context.Context, kind, app string, choice status.Choice, homes model.Homes) (found shelf, err error) {
	apps := []string{app}
	if app == "" {
		if apps, err = s.Store.AppNames(ctx); err != nil {
			return found, err
		}
	}
	batches, err := s.Store.Batches(ctx, apps)
	if err != nil {
		return found, err
	}
	for _, chunk := range batches {
		records, err := s.records(ctx, chunk, homes)
		if err != nil {
			return found, err
		}
		for _, record := range records {
			if record.Err != nil {
				found.Withheld = append(found.Withheld, record.Err.Error())
				continue
			}
			found.Documents = append(found.Documents, status.Documents(record.App, kind, choice)...)
		}
	}
	return found, nil
}
