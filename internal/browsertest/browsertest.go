// Package browsertest opens pages in headless Chromium for tests, and fails a
// test whose page logs an error or asks for anything beyond itself.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rankbook/rankbook/internal/testenv"
)

// patience bounds a whole test. It is there to end a hang, not to judge speed.
const patience = 5 * time.Minute

// Browser is one tab.
type Browser struct {
	tb  testing.TB
	ctx context.Context

	mu       sync.Mutex
	allowed  []string
	problems []string
}

// Start starts a browser that lasts until the test ends. It skips the test if there is none.
func Start(tb testing.TB) *Browser {
	tb.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(tb, "chromium", "chromium-browser", "google-chrome")),
		chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &Browser{tb: tb, ctx: ctx}
	tb.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, problem := range b.problems {
			tb.Error(problem)
		}
	})
	b.Run()
	b.check(chromedp.Listen(ctx, b.watch))
	return b
}

func (b *Browser) watch(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		for _, prefix := range append(b.allowed, "data:") {
			if strings.HasPrefix(e.Request.URL, prefix) {
				return
			}
		}
		b.problems = append(b.problems, "the page asked for "+e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.problems = append(b.problems, "the page threw "+fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		var parts []string
		for _, arg := range e.Args {
			parts = append(parts, string(arg.Value)+arg.Description)
		}
		b.problems = append(b.problems, fmt.Sprintf("console.%s: %s", e.Type, strings.Join(parts, " ")))
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError {
			b.problems = append(b.problems, "the browser logged "+e.Entry.Text)
		}
	case *page.EventJavascriptDialogOpening:
		b.problems = append(b.problems, "the page opened a dialog: "+e.Message)
	}
}

// Open loads a page, which may then ask for nothing but addresses that begin with its own.
func (b *Browser) Open(url string) {
	b.tb.Helper()
	base, _, _ := strings.Cut(url, "#")
	b.mu.Lock()
	b.allowed = append(b.allowed, base)
	b.mu.Unlock()
	b.Run(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Run runs actions, and ends the test if one fails.
func (b *Browser) Run(actions ...chromedp.Action[chromedp.Void]) {
	b.tb.Helper()
	b.check(chromedp.Do(b.ctx, actions...))
}

// Context returns the tab's context, for commands that give a result.
func (b *Browser) Context() context.Context { return b.ctx }

func (b *Browser) check(err error) {
	b.tb.Helper()
	if err != nil {
		b.tb.Fatal(err)
	}
}

// Text returns the value of a JavaScript expression as a string.
func (b *Browser) Text(expression string) string {
	b.tb.Helper()
	s, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return s
}

// Want waits until a JavaScript expression has the given value as a string, and ends the test if it never does.
func (b *Browser) Want(expression, want string) {
	b.tb.Helper()
	for deadline := time.Now().Add(patience / 10); ; time.Sleep(25 * time.Millisecond) {
		got := b.Text(expression)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			b.tb.Fatalf("%s\nis   %.600q\nwant %.600q", expression, got, want)
		}
	}
}

// Point scrolls an element into view, and moves the mouse to a place in it, given in shares of its width and height.
func (b *Browser) Point(selector string, across, down float64) (x, y float64) {
	b.tb.Helper()
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(`(() => {
		const e = document.querySelector(%q);
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		return new Promise((done) => requestAnimationFrame(() => done([box.x + box.width * %g, box.y + box.height * %g])));
	})()`, selector, across, down), chromedp.EvalAwaitPromise))
	b.check(err)
	b.Run(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
	return at[0], at[1]
}

// Click clicks the middle of an element with the mouse.
func (b *Browser) Click(selector string) {
	b.tb.Helper()
	b.ClickAt(selector, 0.5, 0.5)
}

// ClickAt clicks a place in an element, given as for Point.
func (b *Browser) ClickAt(selector string, across, down float64) {
	b.tb.Helper()
	b.Run(chromedp.MouseClickXY(b.Point(selector, across, down)))
}

// Focus gives an element the keyboard.
func (b *Browser) Focus(selector string) {
	b.tb.Helper()
	b.Text(fmt.Sprintf("document.querySelector(%q).focus()", selector))
}

// Press types characters, or the keys of package kb.
func (b *Browser) Press(keys string) {
	b.tb.Helper()
	b.Run(chromedp.KeyEvent(keys))
}

// PressWithShift is Press with Shift held.
func (b *Browser) PressWithShift(keys string) {
	b.tb.Helper()
	b.Run(chromedp.KeyEvent(keys, chromedp.KeyModifiers(kb.ModifierShift)))
}
