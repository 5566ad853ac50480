package outbound

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// AdminsTTL is how long the answer for an admin's name is used before it is asked for again.
	AdminsTTL = 30 * time.Second
	// adminLookupTime bounds each lookup, and the wait for all those of one Set.
	adminLookupTime    = 5 * time.Second
	adminLookupsAtOnce = 32
)

// Admins holds the admin addresses of all of a pool's locations. Their names are looked up
// beforehand, since a thousand may share an endpoint's port. It is safe for concurrent use.
type Admins struct {
	mu     sync.RWMutex
	hosts  map[string]*adminHost
	byPort map[uint16][]*adminHost
}

type adminHost struct {
	// machines is the last answer. It outlasts a resolver's trouble.
	machines atomic.Pointer[[]netip.Addr]
	askedAt  time.Time
	// tried is closed once its first lookup has ended, or has been waited for long enough.
	tried   <-chan struct{}
	endWait context.CancelFunc
}

// Set replaces the addresses, which are host:port. It looks names up in the background, until ctx ends.
func (a *Admins) Set(ctx context.Context, addresses []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	hosts, byPort := map[string]*adminHost{}, map[uint16][]*adminHost{}
	var lookups []func(context.Context)
	for _, address := range addresses {
		name, port, isTCP := splitAdmin(address)
		if !isTCP {
			continue
		}
		h, known := hosts[name]
		if !known {
			h, known = a.hosts[name]
		}
		if !known {
			wait, endWait := context.WithTimeout(ctx, adminLookupTime)
			h = &adminHost{tried: wait.Done(), endWait: endWait}
		}
		hosts[name], byPort[port] = h, append(byPort[port], h)
		if time.Since(h.askedAt) < AdminsTTL {
			continue
		}
		h.askedAt = time.Now()
		lookUp := func(ctx context.Context) {
			if found := machinesOf(ctx, name); len(found) > 0 {
				h.machines.Store(&found)
			}
			h.endWait()
		}
		if _, err := netip.ParseAddr(name); err == nil {
			lookUp(ctx)
		} else {
			lookups = append(lookups, lookUp)
		}
	}
	a.hosts, a.byPort = hosts, byPort
	go runLookups(ctx, lookups)
}

// runLookups gives each its own time, so that names which hang cannot leave those behind them unguarded.
func runLookups(ctx context.Context, lookups []func(context.Context)) {
	var group errgroup.Group
	group.SetLimit(adminLookupsAtOnce)
	for _, lookUp := range lookups {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, adminLookupTime)
			defer cancel()
			lookUp(ctx)
			return nil
		})
	}
	_ = group.Wait() // Nothing above returns an error.
}

// Pending returns a channel for each name whose first lookup is still worth waiting for, which is closed when it no longer is.
func (a *Admins) Pending() (pending []<-chan struct{}) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	for _, h := range a.hosts {
		select {
		case <-h.tried:
		default:
			pending = append(pending, h.tried)
		}
	}
	return pending
}

func (a *Admins) onPort(port uint16) []*adminHost {
	if a == nil {
		return nil
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.byPort[port]
}

// splitAdmin reports false for a Unix socket, which no rollout can name.
func splitAdmin(address string) (host string, port uint16, isTCP bool) {
	host, service, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(service, 10, 16)
	return host, uint16(number), err == nil
}

// GuardsPort reports whether some admin address has the port of a host:port.
func (d Dialer) GuardsPort(endpoint string) bool {
	_, port, _ := splitAdmin(endpoint)
	return len(d.pool.onPort(port)) > 0 || slices.ContainsFunc(d.reach.Admin, func(admin string) bool {
		_, own, _ := splitAdmin(admin)
		return own == port
	})
}

// isAdmin reports whether an address may lead to an admin's listener, from the worker or from the location's router.
func (d Dialer) isAdmin(ctx context.Context, address netip.AddrPort) bool {
	var own []string
	for _, admin := range d.reach.Admin {
		if host, port, isTCP := splitAdmin(admin); isTCP && port == address.Port() {
			own = append(own, host)
		}
	}
	pooled := d.pool.onPort(address.Port())
	if len(own)+len(pooled) == 0 {
		return false
	}
	meant := []netip.Addr{machineOf(address.Addr())}
	if isRelative(address.Addr()) { // To a router, that is its own machine.
		for _, router := range d.reach.Routers {
			if slices.Contains(own, router) {
				return true
			}
			meant = append(meant, machinesOf(ctx, router)...)
		}
	}
	isMeant := func(machine netip.Addr) bool { return slices.Contains(meant, machine) }
	return slices.ContainsFunc(pooled, func(h *adminHost) bool {
		machines := h.machines.Load()
		return machines != nil && slices.ContainsFunc(*machines, isMeant)
	}) || slices.ContainsFunc(own, func(host string) bool { return slices.ContainsFunc(machinesOf(ctx, host), isMeant) })
}
