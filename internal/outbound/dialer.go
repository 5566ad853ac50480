// Package outbound is the one way out of a worker: every driver and probe
// connects, speaks HTTP and reads secrets through it.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

const connectTimeout = 2 * time.Second

// ErrForbidden marks a connection that the guard refused before any packet was sent.
var ErrForbidden = errors.New("Tidegate does not connect to this address") //nolint:staticcheck // begins with a name

// Dialer opens connections. The zero value is for what a Location names, and refuses only link-local addresses.
type Dialer struct {
	reach model.Reach
	// admins are known to it, and pool is the same while it is for what a rollout names.
	admins, pool *Admins
}

// Guarding returns a dialer for what a Location names, which keeps rollouts from a pool's admin addresses too.
func Guarding(admins *Admins) Dialer { return Dialer{admins: admins} }

// Within returns a dialer for what a rollout names.
func (d Dialer) Within(reach model.Reach) Dialer { return Dialer{reach, d.admins, d.admins} }

// ForLocation returns a dialer for what the Location itself names.
func (d Dialer) ForLocation() Dialer { return Guarding(d.admins) }

// HasRanges reports whether the dialer keeps to listed ranges.
func (d Dialer) HasRanges() bool { return len(d.reach.Ranges) > 0 }

// DialContext connects over "tcp" or "unix". The guard sees each address after
// it is resolved, so a host name cannot lead round it.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d.guarded().DialContext(ctx, network, address)
}

// brief is for connections that end with their one exchange.
func (d Dialer) brief() *net.Dialer {
	dialer := d.guarded()
	dialer.KeepAlive = -1
	return dialer
}

func (d Dialer) guarded() *net.Dialer {
	return &net.Dialer{Timeout: connectTimeout, ControlContext: func(ctx context.Context, network, address string, _ syscall.RawConn) error {
		if network == "unix" {
			return nil
		}
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return d.Permit(ctx, resolved)
	}}
}

// Resolve returns the addresses of a host:port endpoint, for a router that takes only addresses.
func (d Dialer) Resolve(ctx context.Context, endpoint string) ([]netip.AddrPort, error) {
	addresses, err := addressesOf(ctx, endpoint)
	for i := 0; i < len(addresses) && err == nil; i++ {
		addresses[i] = netip.AddrPortFrom(addresses[i].Addr().Unmap(), addresses[i].Port())
		err = d.Permit(ctx, addresses[i])
	}
	if err != nil {
		return nil, err
	}
	return addresses, nil
}

func addressesOf(ctx context.Context, endpoint string) ([]netip.AddrPort, error) {
	if address, err := netip.ParseAddrPort(endpoint); err == nil && address.Addr().Zone() == "" {
		return []netip.AddrPort{address}, nil
	}
	host, service, err := net.SplitHostPort(endpoint)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	if err != nil {
		return nil, err
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	addresses := make([]netip.AddrPort, len(found))
	for i, address := range found {
		addresses[i] = netip.AddrPortFrom(address, uint16(port))
	}
	return addresses, err
}

// Permit is the guard. Its error holds ErrForbidden.
func (d Dialer) Permit(ctx context.Context, address netip.AddrPort) error {
	if err := d.reach.Permit(address.Addr()); err != nil {
		return fmt.Errorf("%w: %w", ErrForbidden, err)
	}
	if d.isAdmin(ctx, address) {
		return fmt.Errorf("%w: %s may lead to a Location's admin address", ErrForbidden, address)
	}
	return nil
}
