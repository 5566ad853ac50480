package allow_test

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// Permit connects to nothing.
func TestALoopbackEndpointStandsForTheRoutersMachineAndNoOther(t *testing.T) {
	testenv.UseNames(t)
	deployer := &rollout.Workloads{Webhook: &rollout.Webhook{URL: "http://192.0.2.7:8080"}}
	for name, c := range map[string]struct {
		router  rollout.Router
		refused bool
	}{
		"HAProxy beside the worker":         {rollout.Router{HAProxy: &rollout.HAProxyRouter{Addresses: []string{"/run/haproxy.sock"}}}, false},
		"a router on another machine":       {rollout.Router{Webhook: &rollout.Webhook{URL: "http://192.0.2.1:9000"}}, false},
		"a router that has the port":        {rollout.Router{Webhook: &rollout.Webhook{URL: "http://Unknown.test:8080"}}, true},
		"HAProxy beside the deployer":       {rollout.Router{HAProxy: &rollout.HAProxyRouter{Addresses: []string{"192.0.2.7:9000"}}}, true},
		"a router with a token beside it":   {rollout.Router{Webhook: &rollout.Webhook{URL: "http://192.0.2.7:9000", TokenEnv: "TOKEN"}}, true},
		"a router with a token on the port": {rollout.Router{Webhook: &rollout.Webhook{URL: "http://192.0.2.1:8080", TokenEnv: "TOKEN"}}, false},
	} {
		// The deployer is the location's own, or another's in the pool.
		for _, own := range []*rollout.Workloads{deployer, nil} {
			admins := &outbound.Admins{}
			admins.Set(t.Context(), []string{"192.0.2.7:8080"})
			dialer := outbound.Guarding(admins).Within(allow.Reach(rollout.Location{Router: c.router, Workloads: own}))
			if err := dialer.Permit(t.Context(), netip.MustParseAddrPort("127.0.0.1:8080")); errors.Is(err, outbound.ErrForbidden) != c.refused {
				t.Errorf("%s (own deployer: %v): got %v", name, own != nil, err)
			}
		}
	}
}
