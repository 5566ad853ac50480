package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidegate/tidegate/internal/testenv"
)

// browser is a tab in a real Chromium, used as a person would use it.
type browser struct {
	t      testing.TB
	tab    context.Context
	origin string
}

// newBrowser fails the test if a page throws an exception, or asks for anything that is not under the origin or the others.
func newBrowser(t testing.TB, origin string, others ...string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 900))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	tab, closeTab := chromedp.NewContext(allocator)
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stop()
		watchers.Wait()
	})
	if err := chromedp.Do(tab); err != nil {
		t.Fatal(err)
	}
	requests, exceptions := chromedp.Events(tab, network.RequestWillBeSent), chromedp.Events(tab, runtime.ExceptionThrown)
	watchers.Go(func() {
		seen := 0
		for sent, err := range requests {
			if err != nil {
				break
			}
			if seen++; !slices.ContainsFunc(append(others, origin), func(root string) bool { return strings.HasPrefix(sent.Request.URL+"/", root+"/") }) {
				t.Errorf("the page asked for %s", sent.Request.URL)
			}
		}
		if seen == 0 {
			t.Error("none of the page's requests was seen")
		}
	})
	watchers.Go(func() {
		for thrown, err := range exceptions {
			if err != nil {
				break
			}
			t.Errorf("the page threw %v", thrown.ExceptionDetails.Exception.Description)
		}
	})
	return &browser{t: t, tab: tab, origin: origin}
}

func inBrowser[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, testenv.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *browser) open(page string) {
	b.t.Helper()
	inBrowser(b, chromedp.Navigate(b.origin+page))
}

func (b *browser) holds(expression string) bool {
	b.t.Helper()
	return inBrowser(b, chromedp.Evaluate[bool](expression))
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return inBrowser(b, chromedp.Evaluate[string](fmt.Sprintf(
		`[...document.querySelectorAll(%q)].map(e => e.innerText).join(" ").replace(/\s+/g, " ")`, selector)))
}

// sees waits until what a selector finds shows some phrases, in that order.
func (b *browser) sees(selector string, phrases ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		shown := b.text(selector)
		rest := shown
		for _, phrase := range phrases {
			var found bool
			if _, rest, found = strings.Cut(rest, phrase); !found {
				return fmt.Errorf("%s shows %q, want %q", selector, shown, phrases)
			}
		}
		return nil
	})
}

func (b *browser) types(keys string) {
	b.t.Helper()
	inBrowser(b, chromedp.KeyEvent(keys))
}

// press reaches a link or button with the Tab key, and presses Enter.
func (b *browser) press(label string) {
	b.t.Helper()
	// The page before may still be shown, and the next one takes the focus when it comes.
	testenv.Eventually(b.t, func() error {
		if !b.holds(fmt.Sprintf(`[...document.querySelectorAll("a, button")].some(e => e.textContent === %q && e.checkVisibility())`, label)) {
			return fmt.Errorf("there is no %q among %q", label, b.text("a, button"))
		}
		for range 40 {
			if b.holds(fmt.Sprintf("document.activeElement.textContent === %q", label)) {
				return nil
			}
			b.types(kb.Tab)
		}
		return fmt.Errorf("the Tab key does not reach %q", label)
	})
	b.types(kb.Enter)
}

// command presses a button, and confirms with a reason.
func (b *browser) command(label, question, reason string) {
	b.t.Helper()
	b.press(label)
	b.sees("dialog[open]", question)
	b.types(reason + kb.Enter)
	testenv.Eventually(b.t, func() error {
		return expect(b.holds(`!document.querySelector("dialog").open`), "%s was not accepted", label)
	})
}

func (b *browser) fits() {
	b.t.Helper()
	if !b.holds("document.documentElement.scrollWidth <= document.documentElement.clientWidth") {
		b.t.Errorf("%s scrolls sideways", inBrowser(b, chromedp.Location()))
	}
}

// screenshotsVariable names a folder in which to keep pictures of the pages.
const screenshotsVariable = "TIDEGATE_TEST_SCREENSHOTS"

// screenshot demands that the page fits a wide and a narrow window, and keeps a picture of each if there is a folder for them.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	before := inBrowser(b, chromedp.Evaluate[[2]int64]("[innerWidth, innerHeight]"))
	for _, width := range []int64{1280, 820} {
		inBrowser(b, chromedp.EmulateViewport(width, 900))
		b.fits()
		if dir := os.Getenv(screenshotsVariable); dir != "" {
			testenv.Check(b.t, os.MkdirAll(dir, 0o700))
			testenv.Check(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)), inBrowser(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
	inBrowser(b, chromedp.EmulateViewport(before[0], before[1]))
}

// lacks demands that what a selector finds shows none of some phrases. It does not wait, so call sees first.
func (b *browser) lacks(selector string, phrases ...string) {
	b.t.Helper()
	shown := b.text(selector)
	for _, phrase := range phrases {
		if strings.Contains(shown, phrase) {
			b.t.Errorf("%s shows %q in %q", selector, phrase, shown)
		}
	}
}
