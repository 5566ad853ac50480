package outbound

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// nat64 is where a gateway offers IPv4 addresses to an IPv6 network.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// machineOf gives one value for all the addresses that are known to lead to one machine.
// A listener on one of the worker's own addresses may be on all of them.
func machineOf(address netip.Addr) netip.Addr {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	if isRelative(address) || slices.Contains(ownAddresses(), address) {
		return netip.IPv6Loopback()
	}
	return address
}

// machinesOf returns none for a name that leads nowhere.
func machinesOf(ctx context.Context, host string) []netip.Addr {
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i, address := range found {
		found[i] = machineOf(address)
	}
	return found
}

// isRelative reports whether an address stands for the machine of whoever dials it.
func isRelative(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return address.IsLoopback() || address.IsUnspecified()
}

var interfaces struct {
	sync.Mutex
	addresses []netip.Addr
	readAt    time.Time
}

// ownAddresses returns those of the worker's interfaces, as they were up to a second ago.
func ownAddresses() []netip.Addr {
	interfaces.Lock()
	defer interfaces.Unlock()
	if time.Since(interfaces.readAt) < time.Second {
		return interfaces.addresses
	}
	if found, err := net.InterfaceAddrs(); err == nil {
		interfaces.addresses, interfaces.readAt = nil, time.Now()
		for _, address := range found {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				interfaces.addresses = append(interfaces.addresses, prefix.Addr().Unmap())
			}
		}
	}
	return interfaces.addresses
}
