package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/router"
)

// The limits on an answer. A global route lists every version's endpoints in every location.
const (
	maxRouteMiB   = 16
	maxListingMiB = 64
)

// instance is one of a location's routers.
type instance struct {
	*outbound.Webhook
	// listed is the last listing that came with an ETag.
	listed atomic.Pointer[listing]
	// written lets a repeat look before it writes.
	written lastWrites
}

// write takes the route down if the document has no backends.
func (i *instance) write(ctx context.Context, d document) error {
	change := onRoute(http.MethodDelete, d.Route)
	if len(d.Backends) > 0 {
		body, err := json.Marshal(d)
		if err != nil {
			return err
		}
		change.Method, change.Body = http.MethodPut, body
	} else {
		change.Query = fmt.Sprintf("generation=%d", d.Generation)
	}
	a, err := i.Do(ctx, change)
	switch {
	case err != nil:
		return err
	case a.OK(), a.Status == http.StatusNotFound && change.Method == http.MethodDelete:
		return nil
	case a.Status == http.StatusConflict:
		// The refusal stands even if its generation cannot be learnt. Only the refusal can tell that of a route that was taken down.
		found, _ := i.get(ctx, d.Route)
		if named := generationIn(a.Text()); found == nil && named > d.Generation {
			found = &document{Generation: named}
		}
		return i.behind(d, found)
	default:
		return fault(a)
	}
}

var namedGeneration = regexp.MustCompile(`(?i)generation\W{1,4}(\d+)`)

// generationIn returns the highest generation that a text names, or 0.
func generationIn(text string) (highest int64) {
	for _, match := range namedGeneration.FindAllStringSubmatch(text, -1) {
		generation, _ := strconv.ParseInt(match[1], 10, 64) // Too many digits give the highest there is.
		highest = max(highest, generation)
	}
	return highest
}

// get returns nil for a route that is absent.
func (i *instance) get(ctx context.Context, name string) (*document, error) {
	a, err := i.Do(ctx, onRoute(http.MethodGet, name))
	switch {
	case err != nil || a.Status == http.StatusNotFound:
		return nil, err
	case !a.OK():
		return nil, fault(a)
	default:
		return outbound.Decode[document](a)
	}
}

func onRoute(method, name string) outbound.Call {
	return outbound.Call{Method: method, Path: []string{"routes", name}, MaxMiB: maxRouteMiB}
}

// fault classes an answer that is not a success.
func fault(a outbound.Answer) *model.Fault {
	if a.Status != http.StatusNotFound {
		return a.Fault("correct the route or the router, then replay the job")
	}
	missing := a.Fault("check the route's name and the Location's url")
	missing.Reason = model.ReasonRouteNotFound
	return missing
}

func (i *instance) behind(written document, found *document) error {
	var generation int64
	if found != nil {
		generation = found.Generation
	}
	return router.Behind(generation, "%s has seen a newer generation of route %s than %d", i, written.Route, written.Generation)
}
