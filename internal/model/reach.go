package model

import (
	"fmt"
	"net/netip"
	"slices"
)

// Reach is where a location lets rollouts send its workers and its router.
type Reach struct {
	// Ranges holds every address that may be used. With none, any may that is not link-local.
	Ranges []netip.Prefix `json:"ranges,omitempty"`
	// Admin holds the host:port of servers that take orders from whoever can connect.
	Admin []string `json:"admin,omitempty"`
	// Routers holds the hosts of the location's router, to which a loopback address means themselves.
	Routers []string `json:"routers,omitempty"`
}

// Permit says why an address is out of range, or returns nil. Clouds serve a machine's credentials
// on a link-local address, so only a range that is itself link-local opens one: 0.0.0.0/0 does not.
func (r Reach) Permit(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	linkLocal := address.IsLinkLocalUnicast()
	listed := slices.ContainsFunc(r.Ranges, func(p netip.Prefix) bool { return p.Contains(address) && (!linkLocal || isLinkLocal(p)) })
	switch {
	case listed:
		return nil
	case linkLocal:
		return fmt.Errorf("%s is link-local", address)
	case len(r.Ranges) > 0:
		return fmt.Errorf("%s is outside the Location's allow.addresses", address)
	}
	return nil
}

func isLinkLocal(p netip.Prefix) bool {
	return p.Addr().IsLinkLocalUnicast() && (p.Bits() >= 16 || p.Addr().Is6() && p.Bits() >= 10)
}
