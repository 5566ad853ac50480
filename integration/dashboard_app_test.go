package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// onPageOfShop looks at the app as it stands. It is a subtest, so that without Chromium nothing else is skipped.
func (s *system) onPageOfShop(t *testing.T, name string, look func(*browser)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		b := newBrowser(t, s.apiURL)
		b.open("/#/apps/shop")
		look(b)
		b.screenshot(name)
	})
}

func cardOf(title string) string { return `.card[data-key="` + title + `"]` }

func TestAnAppsPageTellsWhatServesWhatFailedAndWhatWaits(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "/#/apps/shop")
	d.leaveTwoLocationsBehind()
	d.failOneCheckOfTwo()
	d.waitForAFreezeAndAVerdict()
	d.offerARollbackToALongName()
	d.followAShip()
	d.meetOddAnswers()
	d.openInTheBackground()
}

func (d dashboardScenes) leaveTwoLocationsBehind() {
	const everywhere, warning = "strategy: {waves: [[eu-1, eu-2, us-1]], steps: [{traffic: 100}], bake: 0s}", "Locations run different versions"
	d.sys.apply(newHookRouter(d.t, "eu-2").location(), newHookRouter(d.t, "us-1").location(), d.release.of("shop", "v2", "eu-1, eu-2, us-1", everywhere)).exits(0)
	d.completes("v2")
	d.lacks("main", warning, "Not in its plan")
	d.sys.run("rollback", "shop").exits(0)
	d.sees(cardOf("Waves of v1"), "eu-1", "v1 100%", "Not in its plan", "eu-2", "v2 100%", "us-1", "v2 100%")
	d.sees(cardOf("Serving"), warning, "v2 serves 100% in eu-2, us-1", "v1 serves 100% in eu-1")
	d.sys.run("status", "shop").exits(0, warning)
	d.screenshot("left-behind")
}

func (d dashboardScenes) failOneCheckOfTwo() {
	long := "v3-" + strings.Repeat("release-", 5) + "candidate"
	load := testenv.StartLoad(d.t, d.router.front, 100)
	defer load.Stop()
	d.sys.submit(d.release.of("shop", long, "eu-1", longHold+"checks: ["+quickHealth+", {name: errors, compare: {router: {}}, interval: 200ms}]"))
	d.sees(cardOf("Checks of "+long), "errors", long+" had 0 of")
	d.sees(".standing", "Ends in 5", "minutes", "at the earliest")
	d.release.backend(long).FailHealthChecks()
	d.sees(".tile", "eu-1 "+long+" is not here", "v1 100%")
	d.sees(`tr[data-key="health eu-1"]`, "Fail", "status 500")
	d.lacks(`tr[data-key="health eu-1"]`, "request", "Check health failed")
	d.screenshot("failed-check")
}

func (d dashboardScenes) waitForAFreezeAndAVerdict() {
	d.sys.submit("{kind: Freeze, name: night, until: '2199-01-01T00:00:00Z'}")
	d.sys.submit(d.release.of("shop", "v4", "eu-1", routerErrors+"strategy: {steps: [{traffic: 50}, {traffic: 80, hold: 1h}], deadline: 4s}"))
	d.sees(".standing .facts", "Needs freeze night to end", "At least", "to go")
	d.sys.run("status", "shop").exits(0, "It needs freeze night to end.")
	d.screenshot("frozen")
	d.sys.run("unfreeze", "night").exits(0)
	d.sees(".standing .facts", "Needs a verdict from its checks, or a person to abort it")
	d.lacks(".standing", "Ends", "to go")
	d.sys.run("status", "shop").exits(0, "No end can be told: it needs a verdict")
	d.screenshot("no-verdict")
	d.sys.run("abort", "shop").exits(0)
	d.sys.await("shop", "v4", rollout.PhaseRolledBack, "")
}

func (d dashboardScenes) offerARollbackToALongName() {
	long := "v5" + strings.Repeat("w", 50)
	for _, version := range []string{long, "v6"} {
		d.sys.apply(d.release.of("shop", version, "eu-1", "strategy: {steps: [{traffic: 100}], bake: 0s}")).exits(0)
	}
	d.sees(".standing", "v6", "Completed", "Roll back to "+long)
	inBrowser(d.browser, chromedp.EmulateViewport(820, 900))
	if !d.holds(`document.querySelector(".standing > div").offsetWidth > 400`) {
		d.t.Error("the button crushes the words beside it")
	}
	d.screenshot("long-name")
}

func (d dashboardScenes) followAShip() {
	for _, name := range []string{"test", "staging", "production"} {
		gate := map[string]string{"staging": ", approval: true"}[name]
		d.sys.submit(newHookRouter(d.t, name+"-1").location(), "{kind: Environment, name: "+name+", locations: ["+name+"-1]"+gate+"}")
	}
	d.sys.submit(`{kind: App, app: cart, environments: [test, staging, production], parameters: {at: "127.0.0.1:1"}, routes: [{endpoints: ["${param.at}"]}], strategy: {steps: [{traffic: 50}], bake: 0s}}`)
	d.sys.run("ship", "cart", "c1", "--set", "at="+d.release.backend("c1").Address).exits(0)
	d.press("Apps")
	d.press("cart")
	d.sees(cardOf("Ships"), "c1", "test Passed", "staging Awaiting approval", "production To come")
	d.sees(cardOf("Serving in test"), "test-1", "c1 100%")
	d.lacks(cardOf("Serving in staging"), "c1")
	d.screenshot("ship")
	d.sys.run("abort", "cart", "--env", "staging").exits(0)
	d.sees(cardOf("Ships"), "test Passed", "staging Rolled back", "production Not reached")
}

// showTab acts as if the person had turned to the tab, or away from it.
func (b *browser) showTab(shown bool) {
	b.t.Helper()
	b.does(fmt.Sprintf(`Object.defineProperty(document, "hidden", {value: %t, configurable: true}); document.dispatchEvent(new Event("visibilitychange"))`, !shown))
}

// intercept lets a script answer in the server's place, as a proxy might. It has the path, and returns a Response or nothing.
func (b *browser) intercept(answer string) {
	b.t.Helper()
	b.does(`window.realFetch ??= fetch; window.fetch = async (path, init) => (` + answer + `) || realFetch(path, init)`)
	b.showTab(true)
}

func (d dashboardScenes) meetOddAnswers() {
	d.intercept(`new Response("404 page not found", {status: 404})`)
	d.sees("#offline", "status 404", "as of")
	d.sees(cardOf("Ships"), "c1")

	// An older release leaves out what the page needs.
	d.does(`window.reportError = () => {}`)
	d.intercept(`path === "v1/apps/cart" && Response.json({app: "cart", versions: []})`)
	d.sees("#connection", "Out of date")
	d.does(`window.fetch = realFetch`)
	d.sees("#connection", "Live")

	d.intercept(`path.startsWith("v1/events") && new Response("", {status: 502})`)
	d.does(`location.hash = "#/apps/shop"`)
	d.sees(cardOf("Events"), "have not been read")
}

func (d dashboardScenes) openInTheBackground() {
	d.intercept(`void window.asked?.push(path + (init.headers.has("Last-Event-ID") ? " resumed" : ""))`)
	d.showTab(false)
	d.does(`window.asked = []; location.hash = "#/apps/shop/history"`)
	d.sees("main", "Loading")
	if !d.holds(`asked.length === 0`) {
		d.t.Error("a hidden tab takes connections")
	}
	for range 2 {
		d.showTab(true)
		d.sees("#connection", "Live")
	}
	if d.holds(`asked.some((path) => path.includes("events") && !path.endsWith("since=0s"))`) {
		d.t.Errorf("a page that shows no events fetches old ones: %s", inBrowser(d.browser, chromedp.Evaluate[string](`asked.join()`)))
	}
}
