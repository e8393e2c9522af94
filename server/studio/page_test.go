package studio_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
)

const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>`

// inert waits until the page holds no element that text could have made.
func (p *tab) inert() {
	p.t.Helper()
	p.until(`!document.body.querySelector('script, iframe, img:not([src="assets/icon.svg"]), a[href^="javascript" i], a[href^="data"]')`)
}

func TestMessagesStayText(t *testing.T) {
	s := serve(t, support(nil))
	p := open(t, s.url)
	p.say(markup + "\n\n[a](javascript:alert(3)) [b](data:text/html,x) ![c](" + s.url + "ok)\n\n- **bold** `<i>`\n- [x] done")
	p.see("[data-type=ai]", markup, "[a](javascript:alert(3))", "bold <i>")
	p.list(".markdown a[rel~=noreferrer], .markdown strong", "Image: c", "bold")
	p.see(".threads", markup)
	p.inert()
	p.snap("markup")

	for _, text := range []string{strings.Repeat(">", 10_000), strings.Repeat("[*a_", 7000), strings.Repeat("x", 100_000)} {
		p.say(text + " the end")
		p.until(`all("[data-type=ai]").at(-1).textContent.includes(%s)`, text[:50])
	}
	p.until(`all(".conversation .scroll, body").every((e) => e.scrollWidth <= e.clientWidth)`)
}

func TestNamesQuestionsAndErrorsStayText(t *testing.T) {
	ask := func(ctx context.Context, _ *article) (gyre.Update, error) {
		gyre.Emit(ctx, markup)
		answer, err := gyre.Interrupt[string](ctx, object{markup: markup})
		if err != nil {
			return nil, err
		}
		return nil, errors.New(answer)
	}
	graph := must(gyre.New[article]().
		AddNode("__proto__", logs(markup)).AddNode("开始 & \"x\"", logs("")).AddNode(markup, ask).
		AddEdge(gyre.Start, "__proto__").AddEdge("__proto__", "开始 & \"x\"").AddEdge("开始 & \"x\"", markup).
		Compile(gyre.WithName("odd")))
	p := open(t, serve(t, graph).url)
	p.run(markup)
	p.see(".question", markup+" asks")
	p.node("__proto__", "done")
	p.node(markup, "waiting")
	p.inert()
	p.fill("Answer", markup)
	p.click("Send answer")
	p.see(".conversation .alert", markup)
	p.selectStep("__proto__")
	p.see(".change", markup)
	p.inert()
	p.snap("odd-names")
}

func TestKeyPrompt(t *testing.T) {
	const key = "open-sesame-0123456789"
	p := open(t, serveWith(t, []gyre.Hostable{support(nil)}, server.Key(key)).url)
	p.fill("API key", "guess")
	p.click("Connect")
	p.see(".alert", "refused that key")
	p.snap("key")
	p.fill("API key", key)
	p.click("Connect")
	p.say("hello")
	p.see(".message", "Noted: hello")
	p.reload()
	p.see(".message", "Noted: hello")
	p.until(`!(location.href + JSON.stringify(localStorage) + document.cookie).includes(%s)`, key)
	p.click("Forget the key")
	p.reload()
	p.see(".empty", "needs a key")
}

func TestBrokenLinksAndServers(t *testing.T) {
	s := serve(t, support(nil))
	p := open(t, s.url+"#graph=gone")
	p.see(".empty", "No such graph", "gone")
	p.click("See the graphs that it has")
	p.see(".empty", "Talk to support")
	p.eval(`location.hash = "thread=not-an-id"`)
	p.see(".empty", "No such thread")
	p.snap("no-thread")
	p.click("Start a new thread")
	p.see(".empty", "Talk to support")

	s.down.Store(true)
	p.say("Anyone there?")
	p.see(".composer .alert", "Can't reach the server")
	p.until(`control("textarea", "Message").value === "Anyone there?"`)
}

func TestThemesAndNarrowScreens(t *testing.T) {
	s := serve(t, support(nil))
	p := s.openThread("support", s.seed("support", says(complaint)))
	background := func(colour string) {
		t.Helper()
		p.until(`getComputedStyle(document.body).backgroundColor === %s`, colour)
	}
	p.prefer("dark")
	background("rgb(20, 23, 26)")
	p.click("Light theme")
	p.reload()
	background("rgb(255, 255, 255)")

	p.do(chromedp.EmulateViewport(400, 800))
	p.see(".question", "Run refund?")
	p.snap("narrow")
	p.click("Approve")
	p.see(".call", "Refunded $49")
	p.until(`all("html, .workspace").every((e) => e.scrollWidth <= e.clientWidth)`)
	p.click("Graphs and threads")
	p.click("New thread")
	p.see(".empty", "Talk to support")
}

func TestThousandMessages(t *testing.T) {
	g := make(gate)
	s := serve(t, support(g))
	const body = "Message **%d** has a list and a table.\n\n- one\n- `two`\n\n| a | b |\n|---|---|\n| 1 | 2 |"
	var messages []object
	for i := range 999 {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": fmt.Sprintf(body, i)})
	}
	p := s.openThread("support", s.seed("support", object{"messages": messages}))
	p.count(".message", 100)
	p.until(`all(".message").at(-1).getBoundingClientRect().bottom < innerHeight`)
	p.click("Show earlier (900 messages)")
	p.click("Show earlier (600 messages)")
	p.count(".message", 1000)

	// A turn touches none of the messages before it.
	p.eval(`[window.changes, window.first] = [0, all(".message")[0]];
		const observer = new MutationObserver(() => changes++);
		for (const e of all(".message")) observer.observe(e, { subtree: true, childList: true, characterData: true, attributes: true })`)
	p.say("Go on slowly")
	p.until(`[all(".message").at(-1)].some((e) => words(e) === "Noted: Go on slowly" && e.getBoundingClientRect().bottom < innerHeight)`)
	close(g)
	p.steps("Input", "agent", "Input", "agent")
	p.until(`changes === 0 && first.isConnected`)
}

func TestHundredNodes(t *testing.T) {
	g := make(gate)
	p := open(t, serve(t, chain(g, func(next string) []string { return []string{next, gyre.End} })).url)
	const inView = `((node, box) => node.top >= box.top && node.bottom <= box.bottom)(
		...[%s, ".viewport"].map((s) => document.querySelector(s).getBoundingClientRect()))`
	p.count(".node", 102)
	p.count(".edge", 200)
	p.until(inView, "[data-node=n0]")
	p.run("long")
	p.node("n90", "running")
	p.until(inView, "[data-node=n90]")
	p.snap("chain")
	close(g)
	p.node("n99", "done")
	p.count(".outcome .spin", 0)
	p.reload()
	p.count(".step", 101)
	p.count("[data-status=done]", 100) // also those whose steps are past the history's first page
	p.click("Enlarge the picture")
	p.click("Fit the whole graph")
	p.until(inView, "[data-node=n0]")
	p.until(inView, "[data-node=n99]")
}

func TestHundredNodesThatAllConnect(t *testing.T) {
	p := open(t, serve(t, chain(make(gate), func(string) []string { return nil })).url)
	p.count(".node", 102)
	p.run("long")
	p.node("n90", "running")
	p.see(".graph", "Too many edges")
	p.click("n90, running")
	p.until(`all(".edge").length > 150`)
	p.snap("dense")
}
