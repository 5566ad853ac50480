package outbound

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
)

// Permit and Resolve connect to nothing.
func TestAPoolsAdminAddressesAreRefusedInEverySpelling(t *testing.T) {
	names := testenv.UseNames(t)
	admins := &Admins{}
	admins.Set(t.Context(), []string{"127.0.0.1:9001", "192.0.2.1:09002", names.Set("lb.test", "192.0.2.2:9003"), "192.0.2.9:9004", "/run/haproxy.sock"})
	for _, tried := range admins.Pending() {
		<-tried
	}
	dialer := Guarding(admins).Within(model.Reach{Admin: []string{"192.0.2.9:9000"}, Routers: []string{"192.0.2.9"}})
	refused := []string{
		"127.0.0.1:9001", "[::ffff:127.0.0.1]:9001", "0.0.0.0:9001", "[::]:9001", "[::1]:9001", "127.8.8.8:9001",
		"192.0.2.1:9002", "[::ffff:c000:201]:9002", "[64:ff9b::c000:201]:9002", "192.0.2.2:9003", names.Set("alias.test", "192.0.2.2:9003"),
		// To the location's own router, these are its own machine.
		"127.0.0.1:9000", "127.0.0.1:9004",
	}
	for _, own := range ownAddresses() {
		refused = append(refused, netip.AddrPortFrom(own, 9001).String())
	}
	for _, endpoint := range append([]string{"127.0.0.1:9002", "192.0.2.1:9001", "192.0.2.3:9003", "192.0.2.1:80"}, refused...) {
		want := slices.Contains(refused, endpoint)
		if _, err := dialer.Resolve(t.Context(), endpoint); errors.Is(err, ErrForbidden) != want || (err != nil) != want {
			t.Errorf("%s: %v", endpoint, err)
		}
	}
	if _, err := dialer.ForLocation().Resolve(t.Context(), "127.0.0.1:9001"); err != nil {
		t.Errorf("a Location is kept from its router: %v", err)
	}
	admins.Set(t.Context(), nil)
	if _, err := dialer.Resolve(t.Context(), "127.0.0.1:9001"); err != nil {
		t.Errorf("a deleted Location's address is still guarded: %v", err)
	}
}

func TestNamesThatHangLeaveNoOtherAdminUnguarded(t *testing.T) {
	names := testenv.UseNames(t)
	var addresses []string
	for i := range adminLookupsAtOnce {
		addresses = append(addresses, fmt.Sprintf("hung-%d.test.:9000", i))
	}
	names.Set("lb.test", "192.0.2.2:9000")
	names.Delay(time.Minute)
	admins := &Admins{}
	admins.Set(t.Context(), append(addresses, "lb.test.:9000"))
	time.AfterFunc(adminLookupTime/2, func() { names.Delay(0) }) // Those that were asked still hang.
	for _, tried := range admins.Pending() {
		<-tried
	}
	testenv.Eventually(t, func() error {
		if Guarding(admins).Within(model.Reach{}).Permit(t.Context(), netip.MustParseAddrPort("192.0.2.2:9000")) == nil {
			return errors.New("the address of the last name is permitted")
		}
		return nil
	})
}
