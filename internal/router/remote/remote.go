// Package remote is shared by the drivers that dial their routers: time limits, calls in parallel, and DNS lookups of endpoints.
package remote

import (
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/parallel"
)

// Timeout bounds each exchange with a router.
const Timeout = 5 * time.Second

// Peer says how a router's failures are classed.
func Peer(name string) outbound.Peer {
	return outbound.Peer{
		Name: name, Timeout: Timeout,
		ReasonUnreachable: model.ReasonRouterUnreachable, ReasonError: model.ReasonRouterError, ReasonRefused: model.ReasonRouterRefused,
	}
}

// Each calls do for 0 to n-1, with at most limit calls at once, and waits for all of them.
// It returns the error of the lowest index, preferring one that may pass to one that
// stops the job, so that what can still be written is tried again.
func Each(n, limit int, do func(i int) error) error {
	errs := make([]error, n)
	parallel.For(n, limit, func(i int) { errs[i] = do(i) })
	var chosen error
	for _, err := range errs {
		if err != nil && (chosen == nil || stops(chosen) && !stops(err)) {
			chosen = err
		}
	}
	return chosen
}

func stops(err error) bool {
	fault, ok := errors.AsType[*model.Fault](err)
	return ok && fault.Class == model.Stop
}
