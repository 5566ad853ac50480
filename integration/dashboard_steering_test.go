package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestTheDashboardOffersOnlyWhatAppliesAndSaysWhatCameOfIt(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "/#/apps/shop", "--drift-interval", "500ms")
	d.confirmWhatHasBeenReplaced()
	d.abortARollback()
	d.rollBackInPart()
	d.goBack()
	d.dropWeightsOverABadLine()
	d.replayOverARouter()
	d.freezeTheAPI()
	d.abortWithNoLeader()
	d.signInAndOut()
}

func (b *browser) does(script string) {
	b.t.Helper()
	b.holds(script + "; true")
}

func (b *browser) comesToHold(expression string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error { return expect(b.holds(expression), "%s does not hold", expression) })
}

// offers waits until the buttons under a selector are just these.
func (b *browser) offers(selector string, labels ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		shown := b.text(selector + " button:not([hidden])")
		return expect(shown == strings.Join(labels, " "), "%s offers %q, want %q", selector, shown, labels)
	})
}

// refused confirms the open dialog, demands an answer that is no success, and closes it.
func (b *browser) refused(phrases ...string) {
	b.t.Helper()
	b.types(kb.Enter)
	b.sees("dialog[open] .note.bad", phrases...)
	b.offers("dialog[open]", "Close")
	b.lacks("dialog", "tidegate status")
	b.types(kb.Escape)
}

func (d dashboardScenes) confirmWhatHasBeenReplaced() {
	d.sees("#caller", "No sign-in")
	d.sys.submit(d.release.of("shop", "v2", "eu-1", gatedAt10+"\nforce: true"))
	d.offers(".standing", "Approve", "Pause", "Abort")
	d.press("Approve")
	d.sys.run("abort", "shop").exits(0)
	d.sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	d.sys.run("retry", "shop").exits(0)
	d.sys.await("shop", "v2", rollout.PhasePaused, "AwaitingApproval")
	d.refused("run 2 of v2", "run 3 of v2 has replaced")
	d.router.has("shop", "v1=90 v2=10")

	testenv.Eventually(d.t, func() error {
		return expect(d.holds(`JSON.parse(document.querySelector(".standing button")?.dataset.offer ?? "{}").command?.number === 3`), "run 3 is not offered")
	})
	d.press("Abort")
	held := input.DispatchKeyEventParams{Type: kb.Encode('\r')[0].Type, Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: new(true)}
	testenv.Must(chromedp.Call(d.tab, input.DispatchKeyEvent, held))
	d.offers("dialog[open]", "Cancel", "Abort")
	d.does(`document.getElementById("confirm-reason").select(); document.execCommand("insertText", false, "why ".repeat(300))`)
	d.types(kb.Enter)
	d.sees("dialog[open]", "The reason cannot be used. 1199 characters are too many", "1000")
	d.does(`document.getElementById("confirm-reason").value = ""`)
	d.sys.run("approve", "shop").exits(0)
	d.sys.await("shop", "v2", rollout.PhaseCompleted, "")
	d.refused("Nothing changed", "v2 is Completed")

	d.press("Roll back to v1")
	d.sys.apply(d.release.of("shop", "v3", "eu-1", atOnce)).exits(0)
	d.refused("run 4 of v3 has replaced")
	d.router.has("shop", "v3=100")
}

func (d dashboardScenes) abortARollback() {
	d.release.backend("v2").Stop()
	d.command("Roll back to v2", "from v3 to v2", "")
	d.command("Abort", "Abort the rollback of shop to v2? This cancels the rollback: v3 stays.", "")
	d.sees("#toast", "shop", "v3 stays")
	d.sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	d.offers(".standing", "Roll back to v2")
	d.sees(".standing:has(button) h2", "v3", "Completed")
	d.sees(".standing", "v2 Rollback aborted")
	d.screenshot("steering-aborted-rollback")
	d.does(`location.hash = "#/apps/shop/history"`)
	d.sees("tbody", "rollback v2", "Rollback aborted")
	d.does(`location.hash = "#/"`)
	d.sees(rowOf("shop"), "Rollback aborted v3", "v3 stays in eu-1")
	d.does(`location.hash = "#/apps/shop"`)
	d.release.backend("v2").Start(d.t)
}

func (d dashboardScenes) rollBackInPart() {
	us, ap := newHookRouter(d.t, "us-1"), newHookRouter(d.t, "ap-1")
	d.sys.apply(us.location(), ap.location(), d.release.of("shop", "v4", "eu-1, us-1, ap-1", "strategy: {steps: [{traffic: 100}], bake: 0s}")).exits(0)
	d.completes("v4")
	d.press("Roll back to v3")
	d.sees("dialog[open] .note.warn", "goes on serving in 2 locations")
	d.sees("dialog[open]", "v4 stays in us-1, ap-1", "from v4 to v3 in eu-1")
	d.screenshot("steering-partial-rollback")
	d.types(kb.Enter)
	d.completes("v3")
	d.router.has("shop", "v3=100")
	us.has("shop", "v4=100")
}

func (d dashboardScenes) goBack() {
	d.sys.submit(d.release.of("shop", "v5", "eu-1", holdAtForty))
	inBrowser(d.browser, chromedp.EmulateViewport(1280, 200))
	d.press("Apps")
	d.sees("tbody", "shop")
	d.does(`document.querySelector("input[type=search]").focus()`)
	d.types("sho")
	d.does(`scrollTo(0, 90); document.querySelector("tbody a").click()`)
	d.press("Abort")
	d.sees("dialog[open]", "Abort shop v5?")
	d.does("history.back()")
	d.comesToHold(`!document.querySelector("dialog").open && document.querySelector("input[type=search]")?.value === "sho" && scrollY === 90`)
	inBrowser(d.browser, chromedp.EmulateViewport(1280, 900))
}

func (d dashboardScenes) dropWeightsOverABadLine() {
	d.does(`location.hash = "#/apps/shop"`)
	d.sees(".standing:has(button.danger)", "v5")
	d.sys.run("pause", "shop").exits(0)
	d.press("Resume")
	d.sys.submit("{kind: Weights, app: shop, weights: {v3: 80, v5: 20}}")
	d.sees("dialog[open] .note.bad", "has changed while the dialog was open", "drops the weights")
	d.offers("dialog[open]", "Close")
	d.types(kb.Escape)
	d.sys.run("resume", "shop").exits(0)
	d.offers(".standing", "Pause", "Abort")
	// While window.failing names a route, its calls are answered with the status that is given there.
	d.does(`const real = fetch; window.failing = {offers: 503};
		window.fetch = async (url, init) => { const status = failing[url.split("/").at(-1)]; return status ? new Response("", {status}) : real(url, init) }`)
	d.sys.submit("{kind: Weights, app: shop, weights: {v3: 70, v5: 30}}")
	d.sees("main", "Some buttons may be missing")
	d.offers(".standing", "Pause", "Abort")
	d.screenshot("steering-no-offers")

	d.does(`failing = {requests: 502}`)
	d.press("Resume")
	d.sees("dialog[open] .note.warn", "drops the weights")
	d.screenshot("steering-weights")
	d.types(kb.Enter)
	d.sees("dialog[open]", "may or may not have been stored")
	d.does(`failing = {requests: 429}`)
	d.types(kb.Enter)
	d.sees("dialog[open]", "status 429")
	d.sees("#outcomes .warn", "may or may not have been stored")
	d.comesToHold(`document.getElementById("confirm-reason").readOnly`)
	d.does(`failing = {}`)
	d.types(kb.Enter)
	d.sees("#toast", "The weights are dropped")
	d.router.comesTo("shop", "v3=60 v5=40")
}

func (d dashboardScenes) replayOverARouter() {
	d.sys.apply(d.release.of("blog", "b1", "eu-1", "")).exits(0)
	ahead := time.Now().AddDate(1, 0, 0).UnixMilli()
	d.router.proxy.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, fmt.Sprint("/routes/blog?generation=", ahead), nil))
	d.press("Dead jobs")
	d.press("Replay")
	d.sees("dialog[open] .note.warn", "overwrites the router")
	d.screenshot("steering-overwrite")
	d.types(kb.Escape)
	d.command("Drop", "its work stays undone", "")
	d.sees("main", "There are no dead jobs")
	d.sys.run("jobs", "replay", "--app", "blog").exits(0, "Replaying")
}

// whileFrozen runs a scene while the API takes connections and answers none.
func (d dashboardScenes) whileFrozen(scene func()) {
	d.sys.api.Signal(syscall.SIGSTOP)
	defer d.sys.api.Signal(syscall.SIGCONT)
	scene()
}

func (d dashboardScenes) freezeTheAPI() {
	d.does(`location.hash = "#/apps/shop"`)
	d.sees(".standing", "v5")
	d.whileFrozen(func() {
		// No read may fail, so the notice can only come from one that is overdue.
		d.does(`AbortSignal.timeout = () => new AbortController().signal`)
		d.sees("#offline", "does not answer", "as of")
		d.showTab(false)
		d.showTab(true)
		d.sees(".standing", "v5")
		d.screenshot("steering-frozen")
	})
	d.sees("#connection", "Live")
}

func (d dashboardScenes) abortWithNoLeader() {
	d.sys.leader().Kill()
	d.command("Abort", "Abort shop v5?", "")
	inBrowser(d.browser, chromedp.Reload())
	d.sees("#outcomes .warn", "Abort shop v5", "Waiting for a scheduler")
	d.sees(".standing", "v5")
	d.screenshot("steering-waiting")
	d.sys.serve("scheduler,worker")
	d.sees("#outcomes .good", "Abort shop v5", "Taking all traffic back from v5")
	d.router.comesTo("shop", "v3=100")
}

func (d dashboardScenes) signInAndOut() {
	live := newHookRouter(d.t, "live-1")
	d.sys.submit(live.location(), "{kind: Environment, name: production, locations: [live-1], protected: true}")
	admin, _ := d.sys.holder("ops", "--role", "admin", "--redis", d.sys.redis.URL)
	_, viewer := admin.holder("eyes", "--role", "viewer")
	_, deployer := admin.holder("dev", "--role", "deployer", "--app", "cart")
	_, elsewhere := admin.holder("stager", "--role", "approver", "--env", "staging")
	_, approver := admin.holder("lead", "--role", "approver")
	admin.run("apply", "-f", d.sys.file(d.release.of("cart", "c1", "live-1", ""))).exits(0)
	signIn := func(pasted, name string) {
		d.sees("main", "Sign in")
		d.does(`document.getElementById("token").focus()`)
		d.types(pasted + kb.Enter)
		d.sees("#caller", name)
	}
	isEmpty := func() {
		d.sees("#connection", "Signed out")
		if !d.holds(`sessionStorage.length === 0 && !/cart|shop|c1/.test(document.body.textContent + document.title) && !location.hash.includes("q=") && !document.querySelector("dialog").open`) {
			d.t.Errorf("after a sign-out the page has %q", d.text("body"))
		}
	}
	isEmpty()
	for _, c := range []struct {
		pasted, name string
		offered      []string
	}{
		{"Bearer " + viewer, "eyes · viewer", nil},
		{elsewhere, "stager · approver", nil},
		{` "Authorization: bearer ` + deployer + `" `, "dev · deployer", []string{"Abort"}},
		{approver, "lead · approver", []string{"Approve", "Abort"}},
	} {
		signIn(c.pasted, c.name)
		d.does(`location.hash = "#/apps/cart"`)
		d.sees(".standing", "c1 in production", "Awaiting approval")
		d.offers(".standing", c.offered...)
		d.whileFrozen(func() {
			d.does(`document.getElementById("sign-out").click()`)
			isEmpty()
		})
	}

	// The abort was asked for a Ship with no traffic, which has started since.
	signIn(approver, "lead")
	d.press("Abort")
	d.sees("dialog[open]", "It does not start there")
	d.screenshot("steering-signed-in")
	cli{t: d.t, env: append(d.sys.env, "TIDEGATE_TOKEN="+approver)}.run("approve", "cart").exits(0)
	d.refused("not waiting there any more")
	live.comesTo("cart", "c1=100")

	d.does(`location.hash = "#/apps/shop"`)
	d.press("Roll back to v2")
	d.sys.nats.Kill()
	d.sees("main", "Last read", "NATS is not connected")
	d.types(kb.Enter)
	d.sees("dialog[open]", "cannot reach its queue", "safe to try again")
	d.sees("#outcomes .warn", "UTC, Tidegate could not reach its queue")
	d.screenshot("steering-no-queue")
	d.types(kb.Escape)
	d.comesToHold(`!document.querySelector("dialog[open]")`)
	d.sees("#outages", "Nothing moves without NATS")
	d.sys.nats.Restart(d.t)
	testenv.Eventually(d.t, func() error {
		answer := admin.run("pause", "nothing")
		return expect(strings.Contains(answer.stdout+answer.stderr, "There is no app"), "no scheduler answers yet")
	})
	d.sees("#connection", "Live")
	d.press("Roll back to v2")
	d.sees("dialog[open]", "back to v2")
	d.types(kb.Enter)
	d.sees("#toast", "back to v2")
	d.comesToHold(`!document.querySelector("#outcomes .warn")`)

	d.does(`location.hash = "#/?q=cart"`)
	d.sees("tbody", "cart")
	admin.run("tokens", "revoke", "lead").exits(0)
	d.sees("main", "Sign in", "revoked")
	isEmpty()
}
