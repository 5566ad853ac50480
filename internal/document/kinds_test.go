package document

import (
	"fmt"
	"strings"
	"testing"
)

func TestPoliciesEnvironmentsAppsAndShipsAreChecked(t *testing.T) {
	const (
		app    = "kind: App, app: shop, routes: [{endpoints: ['a:1']}], "
		placed = app + "environments: [staging, production], "
		routed = "kind: App, app: shop, environments: [staging], routes: "
		ship   = "kind: Ship, app: shop, version: v7, "
	)
	many := func(n int, format string) string {
		var items []string
		for i := range n {
			items = append(items, fmt.Sprintf(format, i))
		}
		return strings.Join(items, ", ")
	}
	for _, c := range []struct{ fields, field, message string }{
		{"kind: AppSpec", "kind", "Policy, Environment, App, Ship"},
		{"kind: Policy, name: p, strategy: {steps: [{traffic: 5, capacity: 10}], waves: [[a], [b]]}, checks: [{name: c, tcp: {}, route: web}]", "", ""},
		{"kind: Policy, name: P", "name", "DNS label"},
		{"kind: Policy, name: p, strategy: {steps: [{traffic: 5}, {traffic: 4}]}", "strategy.steps[1].traffic", "falls"},
		{"kind: Policy, name: p, strategy: {waves: [[a], [a]]}", "strategy.waves[1][0]", "already in wave 1"},
		{"kind: Policy, name: p, checks: [{name: c, tcp: {}, steps: [6]}]", "checks[0].steps[0]", "1 to 5"},
		{"kind: Environment, name: default, locations: [a]", "name", "another name"},
		{"kind: Environment, name: e, locations: []", "locations", "none"},
		{"kind: Environment, name: e, locations: [a], after: e", "after", "after itself"},
		{"kind: Environment, name: e, locations: [a], policies: [" + many(33, "p%d") + "]", "policies", "32"},
		{placed + "checks: [{name: c, tcp: {}, steps: [canary]}], in: {staging: {policy: p}}", "", ""},
		{app + "locations: [a]", "", ""},
		{app, "environments", "none"},
		{placed + "locations: [a]", "environments", "only one"},
		{placed + "in: {prodution: {}}", "in.prodution", `did you mean "production"`},
		{app + "locations: [a], in: {a: {}}", "in", "only with environments"},
		{app + "environments: [" + many(17, "e%d") + "]", "environments", "16"},
		{routed + "[{at: {any: {endpoints: ['${param.host}:${param.port}', '${param.address}', '[${param.ip}]:80', '10.0.0.${param.n}:80']}}}]", "", ""},
		{routed + "[{endpoints: ['a:1'], url: '${param.scheme}://${param.host}/${param.path}', versionHeader: V}]", "", ""},
		{routed + "[{endpoints: ['http://${param.host}:80']}]", "routes[0].endpoints[0]", "no scheme"},
		{routed + "[{endpoints: ['${params.host}:80']}]", "routes[0].endpoints[0]", `did you mean "${param.host}"`},
		{routed + "[{endpoints: ['${param.}:80']}]", "routes[0].endpoints[0]", "unknown variable"},
		{placed + "checks: [{name: c, http: {path: 'ready/${param.x}'}}]", "checks[0].http.path", "begin with /"},
		{ship + "links: {run: 'https://ci.test/7?a=b#c'}, parameters: {image.tag: 1.10}", "", ""},
		{ship + "links: {run: 'javascript:alert(1)'}", "links.run", "http or https"},
		{ship + "links: {run: 'https://me:secret@ci.test/'}", "links.run", "credentials"},
		{ship + "links: {" + many(17, "l%d: 'http://a'") + "}", "links", "16"},
		{ship + "parameters: {a: '${version}'}", "parameters.a", "never expanded"},
		{ship + `parameters: {a: "x\r\nHost: b"}`, "parameters.a", "one line"},
		{ship + "parameters: {a b: x}", `parameters["a b"]`, "that name"},
		{ship + "parameters: {" + many(65, "p%d: x") + "}", "parameters", "64"},
		{ship + "needs: [{app: shop, version: v6}]", "needs[0].app", "itself"},
		{ship + "needs: [{app: api, version: v1}, {app: api, version: v2}]", "needs[1].app", "twice"},
		{ship + "needs: [" + many(17, "{app: a%d, version: v1}") + "]", "needs", "16"},
		{"kind: Command, app: shop, action: override, policy: true, version: v9, environment: default, reason: outage", "", ""},
		{"kind: Command, app: shop, action: abort, policy: true", "policy", "only for override"},
		{"kind: Command, app: shop, action: pause, ship: 1", "ship", "only for approve"},
		{"kind: Command, app: shop, action: abort, ship: 1, number: 2", "ship", "has no run"},
		{"kind: Weights, app: shop, weights: {v1: 1}, environment: '*'", "environment", "DNS label"},
		{"kind: Delete, app: shop, ship: v7", "", ""},
		{"kind: Delete, ship: v7", "ship", "add app"},
		{"kind: Delete, policy: p, environment: e", "environment", "one Delete for each"},
	} {
		body := []byte("{" + c.fields + "}")
		envelope, problems := Request(body)
		switch {
		case c.message == "" && problems == nil:
			if envelope.Digest(body) != envelope.Digest(nil) {
				t.Errorf("%s has the digest of its spelling", body)
			}
		case c.message == "", len(problems) != 1, problems[0].Field != c.field, problems[0].Line != 1, !strings.Contains(problems[0].Message, c.message):
			t.Errorf("%.200s\nwant a problem at %q with %q, got %v", body, c.field, c.message, problems)
		}
	}
}
