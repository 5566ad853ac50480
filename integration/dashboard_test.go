package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// One browser serves all the scenes, since starting it costs more than any of them.
func TestTheDashboardShowsAndSteersRollouts(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "/", twoQuickRetries...)
	d.approveByKeyboard()
	d.rollBack()
	d.pauseAndAbortWithHostileText()
	d.replayInANarrowWindow()
	d.steerOneEnvironment()
	d.loseTheServer()
	d.loseTheLeader()
}

type dashboardScenes struct {
	*browser
	sys     *system
	router  *hookRouter
	release releases
}

// openDashboard opens a page of a system in which shop has completed v1.
func openDashboard(t *testing.T, page string, flags ...string) dashboardScenes {
	t.Helper()
	testenv.Program(t, "chromium")
	sys := runningSystem(t, flags...)
	router, release := hookedShop(sys)
	d := dashboardScenes{newBrowser(t, sys.apiURL), sys, router, release}
	d.open(page)
	return d
}

// completes waits for a version's own card, since the card below it may read "Completed" too.
func (d dashboardScenes) completes(version string) {
	d.t.Helper()
	d.sees(".standing h2", version+" Completed")
}

func (d dashboardScenes) approveByKeyboard() {
	d.sys.apply(d.release.of("alpha", "w1", "eu-1", "")).exits(0)
	d.sees("tbody", "alpha", "Completed", "shop", "Completed")
	d.sys.submit(d.release.of("shop", "v2", "eu-1", "strategy: {steps: [{traffic: 10, approval: true}, {traffic: 40, approval: true}, {traffic: 70, approval: true}]}"))
	d.sees("tbody", "shop", "Awaiting approval", "v2 10%", "v1 90%", "alpha")
	d.press("shop")
	d.sees(".tile", "eu-1", "v2 10%", "v1 90%")
	d.sees("main", "Projected, if approved at once", "v2 has 10% of the traffic in eu-1")

	// Someone else opens the gate while the dialog asks about it. The answer must not open the next one.
	d.press("Approve")
	d.sees("dialog[open]", "Approve shop v2?", "wave 1, step 1")
	d.sys.run("approve", "shop").exits(0)
	d.sees(".standing", "Awaiting approval", "step 2 of 4")
	d.types(kb.Enter)
	d.sees("dialog[open]", "not the gate that is waiting")
	d.types(kb.Escape)
	d.router.has("shop", "v1=60 v2=40")

	d.command("Approve", "wave 1, step 2", "")
	d.sees(".standing", "Awaiting approval", "step 3 of 4")
	d.router.has("shop", "v1=30 v2=70")
	d.command("Approve", "wave 1, step 3", "")
	d.completes("v2")
	d.router.has("shop", "v2=100")
}

func (d dashboardScenes) steerOneEnvironment() {
	staging, production := newHookRouter(d.t, "stage-1"), newHookRouter(d.t, "live-1")
	d.sys.submit(staging.location(), production.location(),
		"{kind: Environment, name: staging, locations: [stage-1]}", "{kind: Environment, name: production, locations: [live-1], approval: true}",
		`{kind: App, app: cart, environments: [staging, production], parameters: {at: "127.0.0.1:1"}, routes: [{endpoints: ["${param.at}"]}], strategy: {steps: [{traffic: 50}], bake: 0s}}`)
	d.press("Apps")
	d.sees("tbody", "cart", "No versions", "tidegate ship cart VERSION")
	d.press("cart")
	d.sees("main", "Serving", "tidegate ship cart VERSION")
	for _, version := range []string{"c1", "c2"} {
		d.sys.run("ship", "cart", version, "--set", "at="+d.release.backend(version).Address).exits(0)
		d.sees("main", version+" in staging", "Completed", version+" in production", "Awaiting approval")
		if version == "c2" {
			d.sees(cardOf("Waves of c1 in production"), "live-1", "c1 100%")
		}
		d.command("Approve", "Approve cart "+version+" in production?", version+" looks well")
		production.comesTo("cart", version+"=100")
	}
	d.press("History")
	d.sees("tbody", "c2 looks well", "c1 looks well")
	d.does(`[...document.querySelectorAll("tbody a")].find((a) => a.textContent === "c2 in production").click()`)
	d.sees(cardOf("Requests"), "rollout c2 in production", "dashboard", "approve", "c2 looks well")
	d.lacks(cardOf("Requests"), "c1", "staging")
	d.screenshot("gate-approval")
	d.press("Apps")
	d.press("cart")
	d.sees("main", "c2 in staging", "Roll back to c1", "c2 in production", "Roll back to c1")
	d.command("Roll back to c1", "Roll cart back to c1 in staging?", "")
	staging.comesTo("cart", "c1=100")
	production.has("cart", "c2=100")
}

func (d dashboardScenes) rollBack() {
	d.command("Roll back to v1", "from v2 to v1", "")
	d.completes("v1")
	d.router.has("shop", "v1=100")
	brief, err := fetch[[]rollout.AppStatus](d.sys.apiURL + "/v1/apps?brief=true")
	if err != nil || len(brief) != 2 || len(brief[1].Versions) != 1 || brief[1].Versions[0].Version != "v1" {
		d.t.Errorf("the brief list is %+v (%v), want only v1 of shop", brief, err)
	}
}

func (d dashboardScenes) pauseAndAbortWithHostileText() {
	const hostile = `<img id=planted src=x onerror="document.title=1"><b>&amp;`
	d.sys.submit(d.release.of("shop", "v3", "eu-1", holdAtForty))
	d.sees(".tile", "v3 40%")
	d.press("Abort")
	d.press("Cancel")
	d.command("Pause", "Pause shop v3?", "")
	d.command("Resume", "Resume shop v3?", "")
	d.sees(".standing", "v3", "Progressing")
	d.router.has("shop", "v1=60 v3=40")
	d.command("Abort", "Abort shop v3?", hostile)
	d.sees(".standing", "Rolled back", hostile)
	d.sees(".log", hostile)
	d.router.has("shop", "v1=100")
	if !d.holds(`!document.querySelector("main img")`) {
		d.t.Error("a reason became markup")
	}
	if !d.holds(`(() => { try { document.createElement("p").innerHTML = "<b>" } catch { return true } return false })()`) {
		d.t.Error("the page's policy lets a string become markup")
	}
	history := ask[[]rollout.HistoryEntry](d.sys.cli, "history", "shop")
	if !slices.ContainsFunc(history, func(e rollout.HistoryEntry) bool {
		return e.Note == hostile && e.Actor == "dashboard" && e.Version == "v3"
	}) {
		d.t.Errorf("the abort is missing from %+v", history)
	}
}

func (d dashboardScenes) replayInANarrowWindow() {
	inBrowser(d.browser, chromedp.EmulateViewport(340, 700))
	long := "v4" + strings.Repeat("w", 40)
	d.router.refusal.Store(503)
	d.sys.submit(d.release.of("shop", long, "eu-1", twoSteps))
	d.sees("main", long, "Blocked", "Dead jobs", "out of order")
	d.fits()
	for _, page := range [][]string{
		{"Apps", "shop", "Blocked", "alpha"}, {"Locations", "eu-1", "Webhook"}, {"Workers", "Leader", "Worker"}, {"Dead jobs", "shop", "out of order", "3 attempts"},
	} {
		d.press(page[0])
		d.sees("main", page...)
		d.fits()
	}
	d.router.refusal.Store(0)
	d.command("Replay", "shop in eu-1", "")
	d.sees("main", "There are no dead jobs")
	d.sys.await("shop", long, rollout.PhaseCompleted, "")
	d.router.has("shop", long+"=100")
}

func (d dashboardScenes) loseTheServer() {
	d.press("Apps")
	d.press("alpha")
	d.sees(".log", "rollout.completed")
	d.sys.api.Kill()
	d.sees("#offline", "Disconnected", "as of")
	d.sees(".standing", "w1", "Completed")
	d.sys.run("apply", "--nats", d.sys.nats.URL, "-f", d.sys.file(d.release.of("alpha", "w2", "eu-1", holdAtForty))).exits(0)
	d.sys.start("serve", "--redis", d.sys.redis.URL, "--nats", d.sys.nats.URL, "--role", "api", "--listen", strings.TrimPrefix(d.origin, "http://"))
	d.sees("#connection", "Live")
	d.sees(".log", "w2 has 40% of the traffic", "rollout.completed")
	d.comesToHold(`document.getElementById("offline").innerText === ""`)
}

func (d dashboardScenes) loseTheLeader() {
	d.sees(".tile", "w2 40%", "w1 60%")
	d.sys.leader().Kill()
	d.sees("main", "Serving", "Last read", "Unknown, as no scheduler leads")
	d.sees(".standing", "Standing still", "Cannot go on, as no scheduler leads")
	d.lacks(".standing", "Progressing", "Ends in")
	if !d.holds(`!document.querySelector(".shares b")`) {
		d.t.Error("a share is still drawn")
	}
}
