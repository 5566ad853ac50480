package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestTheDashboardKeepsThePast(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	sys, site, _ := monitoredShop(t, "v2", "v3")
	p := pastScenes{newBrowser(t, sys.apiURL), sys, site}
	p.failAComparisonOnPrometheus()
	p.sendAFixWhoseProofCannotPass()
	p.lookBackWithoutEvents()
	p.skipWeeksOfRest()
	p.leaveAChangeUndated()
	p.readTheHistory()
	p.openARecordWithNoTrail()
}

type pastScenes struct {
	*browser
	sys  *system
	site *shopSite
}

// draws waits until the line of a version's past has some shares, in that order.
func (p pastScenes) draws(shares string) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		drawn := inBrowser(p.browser, chromedp.Evaluate[string](`[...document.querySelectorAll(".line.past")]
			.flatMap((line) => [...line.getAttribute("d").matchAll(/[ V]([\d.]+)/g)]).map(([, y]) => 100 - y).filter((y, i, all) => y !== all[i - 1]).join(" ")`))
		return expect(drawn == shares, "the chart draws %q, want %q", drawn, shares)
	})
}

func (p pastScenes) failAComparisonOnPrometheus() {
	const checks = `  - {name: p95, interval: 300ms, compare: {histogram: 'http_seconds{version="${version}"}', percentile: 95, ignoreUnder: 20ms}, advisory: true}
  - {name: up, interval: 300ms, prometheus: {query: 'min(up)', min: 1}}
links: {pull: "https://git.example.com/shop/pull/7?a=1&b=2"}
`
	faulty := p.site.backends["v2"]
	p.sys.submit(provedRollout(faulty, p.site.haproxy.URL, "strategy: {steps: [{traffic: 40, hold: 1h}]}\n"+prometheusChecks+checks))
	p.open("/#/apps/shop")
	p.sees("main", "Comparison errors of v2", "Allowed", "Latest: v2", "Comparison p95 of v2", "v2 over its limit", "not the p95 itself", "over the limit for its p95 (last")
	p.screenshot("prometheus-running")
	faulty.Behave(usual, 5)
	p.sees(".standing", "v2", "Rolled back", "Check errors failed")
}

func (p pastScenes) sendAFixWhoseProofCannotPass() {
	// Requests to v1's own address never reach the fix.
	p.sys.submit(provedRollout(p.site.backends["v3"], "http://"+p.site.backends["v1"].Address, longHold))
	p.sys.await("shop", "v3", rollout.PhaseProgressing, "RouterNotFollowing")
	p.sees(".caption", "v3 has 20% of the traffic")
	p.draws("0 20")
	p.screenshot("unproved-step")
	p.sys.submit("{kind: Weights, app: shop, weights: {v1: 65, v3: 35}, reason: 'a <b>load</b> test'}")
	p.draws("0 20 35")
	p.sys.run("abort", "shop", "--reason", "the test is over").exits(0)
	p.draws("0 20 35 0")
}

func (p pastScenes) lookBackWithoutEvents() {
	p.sys.awaitEvent(rollout.EventRolloutRolledBack, "v3", 1)
	connection := testenv.Must(nats.Connect(p.sys.nats.URL))
	defer connection.Close()
	events := testenv.Must(testenv.Must(jetstream.New(connection)).Stream(p.t.Context(), "TIDEGATE_EVENTS"))
	// Clearing up after v3 may cause more.
	testenv.Eventually(p.t, func() error {
		testenv.Check(p.t, events.Purge(p.t.Context()))
		inBrowser(p.browser, chromedp.Reload())
		p.comesToHold(`/Newest first|No events are kept/.test(document.querySelector("main").innerText)`)
		return expect(p.text(".log") == "", "the page has events")
	})
	p.draws("0 20 35 0")
	p.screenshot("expired-events")

	p.press("v2")
	p.sees("main", "Rollout 2", "Rolled back", "git.example.com", "had up to 40%", "Checks of v2", "errors", "Fail", "requests bad", "health", "Pass", "up", "Pass", "Comparison errors of v2")
	p.draws("0 40 0")
	if !p.holds(`["new", "old", "allowed"].every((side) => document.querySelector("[data-key^='Comparison errors'] .line." + side).getTotalLength() > 90)`) {
		p.t.Error("a line of the comparison is not drawn")
	}
	p.screenshot("failed-version")
	p.press("shop")
	p.press("v1")
	p.draws("0 100 60 100 80 65 100")
}

func (p pastScenes) skipWeeksOfRest() {
	const trail = `{"shares": "0:0 60000:5000 60000:10000 %d:8000 60000:10000"}`
	now := time.Now().UnixMilli()
	p.store(func(client *redis.Client, key string) error {
		return client.HSet(p.t.Context(), key, "trail:1", fmt.Sprintf(trail, now-180_000)).Err()
	})
	p.sees(".caption", "The time between the two parts is left out")
	p.lacks(".caption", "It changed from")
	p.draws("0 50 100 80 100")
	p.screenshot("serving-version")
}

// The last share on record is not what the router has, as when hosts have failed since.
func (p pastScenes) leaveAChangeUndated() {
	for _, ago := range []time.Duration{time.Hour, 20 * time.Second} {
		at := time.Now().Add(-ago)
		p.store(func(client *redis.Client, key string) error {
			trail := fmt.Sprintf(`{"shares": "%d:0 20000:3000"}`, at.UnixMilli()-20_000)
			return client.HSet(p.t.Context(), key, "trail:1", trail).Err()
		})
		p.sees(".caption", "v1 has 100%", "It changed from 30% between", at.UTC().Format(time.TimeOnly), "at a time that was not recorded")
		p.draws("0 30 100")
		if !p.holds(`[...document.querySelectorAll(".line.past")].some((line) => /^M[\d.]+ 0H/.test(line.getAttribute("d")))`) {
			p.t.Error("the line steps to a share whose time is not known")
		}
		p.screenshot("undated-" + ago.String())
	}
}

func (p pastScenes) readTheHistory() {
	p.sys.run("apply", "--nats", p.sys.nats.URL, "-f", p.sys.file("{kind: Command, app: shop, action: approve, reason: too late}"))
	// The scheduler's write of that request would undo the change below.
	p.press("History")
	p.sees("tbody", "too late")
	// No document with such a link is accepted, but the page must not rest on that.
	p.store(func(client *redis.Client, key string) error {
		return client.Eval(p.t.Context(), `redis.call('HSET', KEYS[1], 'history', (redis.call('HGET', KEYS[1], 'history'):gsub('"links":{', ARGV[1]))) return 1`,
			[]string{key}, `"links":{"odd":"javascript:void(0)",`).Err()
	})
	p.sees("tbody", "approve", "too late", "Refused", "abort v3", "the test is over", "weights", "a <b>load</b> test", "rollout v2", "odd: javascript:void(0)", "pull", "Rolled back", "rollout v1")
	if got := inBrowser(p.browser, chromedp.Evaluate[string](`[...document.querySelectorAll(".links a")].map((a) => a.href).join()`)); got != "https://git.example.com/shop/pull/7?a=1&b=2" {
		p.t.Errorf("the links lead to %s", got)
	}
	p.screenshot("history")
	p.open("/#/apps/shop/versions/99")
	p.sees("main", "No such rollout is kept")
}

func (p pastScenes) store(change func(client *redis.Client, key string) error) {
	client := redis.NewClient(&redis.Options{Addr: p.sys.redis.Address})
	defer client.Close()
	testenv.Check(p.t, change(client, "tidegate:{0}:app:shop"))
}

// The first release stored no trails.
func (p pastScenes) openARecordWithNoTrail() {
	p.store(func(client *redis.Client, key string) error {
		return client.HDel(p.t.Context(), key, "trail:1", "trail:2").Err()
	})
	for number, share := range []string{"v1 has 100%", "v2 has 0%"} {
		p.open(fmt.Sprint("/#/apps/shop/versions/", number+1))
		p.sees("main", share, "Its earlier shares were not recorded")
		p.draws("")
	}
	p.sees("main", "Checks of v2", "errors", "Fail")
	p.screenshot("no-trail")
}
