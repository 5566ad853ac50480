// Package allow says which addresses and namespaces a Location lets rollouts use.
// Validation applies it to what a document says, and workers apply it again to what they find.
package allow

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

// ParseRange reads an entry of allow.addresses. A bare address is a range of one.
func ParseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		text += "/" + strconv.Itoa(address.BitLen())
	}
	switch p, err := netip.ParsePrefix(text); {
	case err != nil || p.Addr().Is4In6():
		return p, fmt.Errorf("%s is not a range of addresses: write it like 10.0.0.0/16 or fd00::/8", problem.Quote(text))
	case p != p.Masked():
		return p, fmt.Errorf("%s has bits set past its length: write %s for the range, or %s for the one address", problem.Quote(text), p.Masked(), p.Addr())
	default:
		return p, nil
	}
}

// Reach returns where a valid location lets rollouts go.
func Reach(at rollout.Location) model.Reach {
	var reach model.Reach
	reach.Admin, reach.Routers = adminAddresses(at)
	if at.Allow != nil {
		for _, text := range at.Allow.Addresses {
			p, _ := ParseRange(text) // It was checked at submission, and an invalid range holds no address.
			reach.Ranges = append(reach.Ranges, p)
		}
	}
	return reach
}

// adminAddresses lists where a location's router and workloads take orders from anyone who connects, and the router's hosts.
// A webhook with a token is left out of the first: no rollout can get the token, and the host and port may serve other things too.
func adminAddresses(at rollout.Location) (addresses, routers []string) {
	var routerHook *rollout.Webhook
	if admin := kinds.Of(at).Admin; admin != nil {
		addresses, routerHook = admin(at.Router)
	}
	hooked := addressesOf(routerHook)
	for _, address := range slices.Concat(addresses, hooked) {
		if u := (url.URL{Host: address}); u.Port() != "" { // A socket's path has none.
			routers = append(routers, u.Hostname())
		}
	}
	if isOpen(routerHook) {
		addresses = append(addresses, hooked...)
	}
	if at.Workloads != nil && isOpen(at.Workloads.Webhook) {
		addresses = append(addresses, addressesOf(at.Workloads.Webhook)...)
	}
	return addresses, routers
}

func isOpen(hook *rollout.Webhook) bool { return hook != nil && hook.TokenEnv+hook.TokenFile == "" }

func addressesOf(hook *rollout.Webhook) (addresses []string) {
	if hook == nil {
		return nil
	}
	for _, text := range append([]string{hook.URL}, hook.URLs...) {
		if text != "" {
			addresses = append(addresses, AddressOf(text))
		}
	}
	return addresses
}

// AddressOf returns the host:port of a URL, or "" if it has none.
func AddressOf(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return ""
	}
	port := cmp.Or(strings.TrimLeft(u.Port(), "0"), map[string]string{"http": "80"}[u.Scheme], "443")
	return strings.ToLower(strings.TrimSuffix(u.Host, ":"+u.Port())) + ":" + port
}

// CheckNamespace refuses a namespace that a location does not give to an app.
func CheckNamespace(at rollout.Location, app, namespace string) error {
	if namespace == "" || at.Allow == nil || len(at.Allow.Namespaces) == 0 {
		return nil
	}
	allowed := make([]string, len(at.Allow.Namespaces))
	for i, pattern := range at.Allow.Namespaces {
		allowed[i] = strings.ReplaceAll(pattern, "${app}", app)
	}
	if slices.Contains(allowed, namespace) {
		return nil
	}
	return fmt.Errorf("%s may not use namespace %s: use %.200s, or have it added to the Location's allow.namespaces",
		app, problem.Quote(namespace), strings.Join(allowed, " or "))
}
