package studio_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/gyregraph/gyre/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save pictures of each screen, light and dark, wide and narrow, in this `folder`")

var patience = flag.Duration("patience", time.Minute, "how long to wait for the page; only a failing test uses it up")

// The tests share one browser, which starts on first use.
var (
	browser     context.Context
	stopBrowser = func() {}
)

func TestMain(m *testing.M) {
	m.Run()
	stopBrowser()
}

func startBrowser(t *testing.T) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Chromium(t)),
		chromedp.StartTimeout(2*time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	if err := chromedp.Do(ctx); err != nil {
		stop()
		t.Fatal(err)
	}
	browser, stopBrowser = ctx, func() {
		_ = chromedp.Cancel(ctx)
		stop()
	}
}

// A tab is a page in the browser. Its methods wait for the page to be ready
// for them, and end the test if it never is.
type tab struct {
	t   *testing.T
	ctx context.Context // of chromedp; nil in Firefox
	// evaluate returns the value of a script that gives a string.
	evaluate func(script string) (string, error)
}

// open visits an address. An exception or a breach of the content security
// policy on the page fails the test.
func open(t *testing.T, address string) *tab {
	t.Helper()
	if browser == nil {
		startBrowser(t)
	}
	ctx, cancel := chromedp.NewContext(browser)
	console, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range console {
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("in the page: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		cancel()
		<-drained
	})
	p := &tab{t: t, ctx: ctx}
	p.evaluate = func(script string) (string, error) { return chromedp.Run(ctx, chromedp.Evaluate[string](script)) }
	p.do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(address))
	return p
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	p.check(chromedp.Do(p.ctx, actions...))
}

func (p *tab) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// finders are the functions that conditions may use. They find controls as a
// user does, by name, and only those that could be clicked.
const finders = `
	const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
	const words = (e) => (e.innerText ?? e.textContent).replace(/\s+/g, " ").trim();
	const reachable = (e) => {
		e.scrollIntoView({ block: "nearest", inline: "nearest" });
		const { x, y, width, height } = e.getBoundingClientRect();
		return !e.disabled && e.contains(document.elementFromPoint(x + width / 2, y + height / 2));
	};
	const names = (e) => [e.ariaLabel, ...[e, ...(e.labels ?? []), ...e.querySelectorAll(".title")].map(words)];
	const control = (selector, name) => all(selector).find((e) => names(e).includes(name) && reachable(e));
	const focused = (e) => (e?.focus(), e);`

// holds tests a JavaScript condition, whose %s verbs take the arguments as JSON.
func (p *tab) holds(condition string, args ...any) bool {
	// A condition throws while the page lacks what it names.
	holds, _ := p.evaluate("{" + finders + "String(Boolean(" + script(condition, args) + "))}")
	return holds == "true"
}

func script(template string, args []any) string {
	encoded := make([]any, len(args))
	for i, arg := range args {
		encoded[i] = must(json.Marshal(arg))
	}
	return fmt.Sprintf(template, encoded...)
}

// eval runs a script once, for its effect.
func (p *tab) eval(code string, args ...any) {
	p.t.Helper()
	_, err := p.evaluate("{" + finders + script(code, args) + `; ""}`)
	p.check(err)
}

// until waits for a condition to hold. One that acts must do so only as it comes true.
func (p *tab) until(condition string, args ...any) {
	p.t.Helper()
	for deadline := time.Now().Add(*patience); !p.holds(condition, args...); time.Sleep(15 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.snap("failed-" + p.t.Name())
			text, _ := p.evaluate(`document.body.innerText.replace(/\s+/g, " ").slice(-1500)`)
			p.t.Fatalf("never true: %s\nThe page ends: %s", script(condition, args), text)
		}
	}
}

// see waits for an element whose text holds all the phrases.
func (p *tab) see(selector string, phrases ...string) {
	p.t.Helper()
	p.until(`all(%s).some((e) => (%s ?? []).every((phrase) => words(e).includes(phrase)))`, selector, phrases)
}

// list waits until the elements have exactly these texts.
func (p *tab) list(selector string, texts ...string) {
	p.t.Helper()
	p.until(`JSON.stringify(all(%s).map(words)) === JSON.stringify(%s ?? [])`, selector, texts)
}

func (p *tab) count(selector string, n int) {
	p.t.Helper()
	p.until(`all(%s).length === %s`, selector, n)
}

func (p *tab) click(name string) {
	p.t.Helper()
	p.clickOne("button, a, input", name)
}

func (p *tab) clickOne(selector, name string) {
	p.t.Helper()
	p.until(`[focused(control(%s, %s))].some((e) => e && !e.click())`, selector, name)
}

// fill replaces the text in a box.
func (p *tab) fill(name, text string) {
	p.t.Helper()
	p.until(`[focused(control("input, textarea", %s))].some((e) => e && !e.select())`, name)
	if p.ctx == nil {
		p.eval(`document.execCommand("insertText", false, %s)`, text)
		return
	}
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	p.check(err)
}

func (p *tab) choose(name, option string) {
	p.t.Helper()
	p.until(`[...(control("select", %s)?.options ?? [])].some((o) =>
		o.text === %s && (o.selected = true) && o.parentElement.dispatchEvent(new Event("change")))`, name, option)
}

func (p *tab) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

func (p *tab) reload() {
	p.t.Helper()
	p.eval(`window.stale = true; setTimeout(() => location.reload())`)
	p.until(`!window.stale && document.readyState === "complete"`)
}

// doubleClick clicks a button with the mouse, waits for what that changes, and clicks the same
// place again. To the page, the second click comes gap after the first however long the wait was.
func (p *tab) doubleClick(name string, gap time.Duration, between func()) {
	p.t.Helper()
	p.until(`control("button", %s)`, name)
	place, err := p.evaluate("{" + finders + script(`const box = control("button", %s).getBoundingClientRect();
		(box.x + box.width / 2) + " " + (box.y + box.height / 2)}`, []any{name}))
	p.check(err)
	var x, y float64
	_, err = fmt.Sscan(place, &x, &y)
	p.check(err)
	mouse := func(kind input.DispatchMouseEventType, at time.Time, clicks int64) {
		event := input.DispatchMouseEventParams{Type: kind, X: x, Y: y, ClickCount: clicks}
		event.Timestamp = input.TimeSinceEpoch(float64(at.UnixMicro()) / 1e6)
		if clicks > 0 {
			event.Button = "left"
		}
		_, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, event)
		p.check(err)
	}
	start := time.Now()
	p.eval(`window.spot = [%s, %s]`, x, y)
	mouse("mouseMoved", start, 0)
	mouse("mousePressed", start, 1)
	mouse("mouseReleased", start, 1)
	between()
	mouse("mousePressed", start.Add(gap), 1) // not every system counts it as a second click
	mouse("mouseReleased", start.Add(gap), 1)
}

// prefer sets the system's colour scheme.
func (p *tab) prefer(scheme string) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	p.check(err)
}

// snap saves pictures of the page if -screenshots asks for them.
func (p *tab) snap(name string) {
	p.t.Helper()
	if *screenshots == "" || p.ctx == nil {
		return
	}
	size := strings.Fields(must(p.evaluate(`innerWidth + " " + innerHeight`)))
	defer p.do(chromedp.EmulateViewport(must(strconv.ParseInt(size[0], 10, 64)), must(strconv.ParseInt(size[1], 10, 64))))
	p.do(chromedp.EmulateViewport(1440, 900))
	p.snapThemes(name)

	// The page is made as tall as all its panes, which now stand one under another.
	p.eval(`document.querySelector(".workspace")?.style.setProperty("grid-template-rows", "700px auto")`)
	defer p.eval(`document.querySelector(".workspace")?.style.removeProperty("grid-template-rows")`)
	p.do(chromedp.EmulateViewport(400, 1600))
	p.snapThemes(name + "-narrow")
}

func (p *tab) snapThemes(name string) {
	p.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		p.prefer(scheme)
		time.Sleep(200 * time.Millisecond)
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		p.check(err)
		p.check(os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o644))
	}
}
