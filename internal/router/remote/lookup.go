package remote

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
)

// Haste bounds the wait for a resolver, or for a router's slowest instance, when there is a way to do without it.
const Haste = 500 * time.Millisecond

const lookupsAtOnce = 32

// Lookup is what the worker finds out about an endpoint. An address needs no resolver, but still passes the dialer's guard.
type Lookup struct {
	Endpoint string
	// Hasty gives the resolver no longer than Haste.
	Hasty     bool
	Addresses []netip.AddrPort
	// Fault is of class Stop if the endpoint must not be used, and of class Retry if its name did not resolve.
	Fault *model.Fault
	// Unanswered means that the fault is the resolver's or the worker's, and says nothing of the name.
	Unanswered bool
}

// Refused reports whether the endpoint must not be used.
func (l *Lookup) Refused() bool { return l.Fault != nil && l.Fault.Class == model.Stop }

// LookUp fills in the lookups that have no fault yet. The time limits are for all of them together.
func LookUp(ctx context.Context, dialer outbound.Dialer, lookups []*Lookup) {
	if !slices.ContainsFunc(lookups, func(l *Lookup) bool { return l.mayWait(dialer) }) {
		for _, l := range lookups {
			l.run(ctx, dialer)
		}
		return
	}
	patient, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	hasty, cancel := context.WithTimeout(ctx, Haste)
	defer cancel()
	_ = Each(len(lookups), lookupsAtOnce, func(i int) error { // Each keeps its own fault.
		if l := lookups[i]; l.Hasty {
			l.run(hasty, dialer)
		} else {
			l.run(patient, dialer)
		}
		return nil
	})
}

// mayWait reports whether the lookup may need a resolver: for the endpoint's name, or for that of an admin address with its port.
func (l *Lookup) mayWait(dialer outbound.Dialer) bool {
	_, err := netip.ParseAddrPort(l.Endpoint)
	return err != nil || dialer.GuardsPort(l.Endpoint)
}

func (l *Lookup) run(ctx context.Context, dialer outbound.Dialer) {
	if l.Fault != nil {
		return
	}
	var err error
	switch l.Addresses, err = dialer.Resolve(ctx, l.Endpoint); {
	case errors.Is(err, outbound.ErrForbidden):
		l.Fault = model.Faultf(model.Stop, model.ReasonBadEndpoint, "endpoint %q: %v; give another address", l.Endpoint, err)
	case err != nil:
		l.Unanswered = outbound.Local(err)
		l.Fault = model.Faultf(model.Retry, model.ReasonBadEndpoint,
			"the worker cannot resolve endpoint %q: %v; correct the name, or add it to DNS", l.Endpoint, err)
	}
}

// Spare returns how many of a backend's servers may be missing in a change. A version that is on trial, which means
// that it is rolling out, has its rollout's tolerance. Any other version, and any in a take-back, needs only one server.
func Spare(want model.Want, route model.Route, b model.Backend, servers int) (spare int, onTrial bool) {
	// The first release's scheduler does not say which version is on trial. It can only be the newest.
	last := len(route.Backends) - 1
	admission := model.Admission{OnTrial: b.Location == "" && last > 0 && route.Backends[last].Version == b.Version}
	if b.Admission != nil {
		admission = *b.Admission
	}
	if want.Returning() || !admission.OnTrial && !route.Adopt {
		return servers - 1, false
	}
	return admission.Tolerance.Of(servers), true
}
