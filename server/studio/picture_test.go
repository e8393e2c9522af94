package studio_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gyregraph/gyre"
)

// legible waits until no two names or labels in the picture overlap, none is cut off by
// the picture's edge or under 11 pixels high, and no edge passes behind a name.
func (p *tab) legible() {
	p.t.Helper()
	p.until(`(() => {
		const boxes = all(".node .face, .node.terminal, .edges text").map((e) => e.getBoundingClientRect());
		const canvas = all(".canvas")[0].getBoundingClientRect();
		const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
		const apart = boxes.every((a, i) => a.left >= canvas.left && a.right <= canvas.right && !boxes.slice(0, i).some((b) => meet(a, b)));
		const nodes = all(".node").map(({ offsetLeft: x, offsetTop: y, offsetWidth: w, offsetHeight: h, classList }) =>
			({ left: x + 1, right: x + w - 1, top: y + 1, bottom: y + (classList.contains("group") ? 30 : h - 1) }));
		const clear = all(".edge").every((edge) => {
			for (let along = 0, length = edge.getTotalLength(); along < length; along += 20) {
				const { x, y } = edge.getPointAtLength(along);
				if (nodes.some((node) => meet(node, { left: x, right: x, top: y, bottom: y }))) return false;
			}
			return true;
		});
		return boxes.length > 0 && apart && clear && 12 * all(".canvas")[0].style.zoom >= 11;
	})()`)
}

// edges waits until the edges from one node to another are drawn in these styles.
func (p *tab) edges(source, target string, styles ...string) {
	p.t.Helper()
	p.until(`all(".edge").filter((e) => e.dataset.source === %s && e.dataset.target === %s)
		.map((e) => e.classList.contains("conditional") ? "dotted" : "solid").sort().join() === %s.join()`, source, target, styles)
}

func leadsTo(node string) func(*article) string { return func(*article) string { return node } }

// tangle has subgraphs three deep, a name with a colon, and an edge beside a route.
func tangle() *gyre.Graph[article] {
	leaf := must(gyre.New[article]().AddNode("work", logs("work")).AddEdge(gyre.Start, "work").Compile())
	leave := func(context.Context, *article) (gyre.Update, error) { return gyre.GotoParent("a:b"), nil }
	middle := must(gyre.New[article]().
		AddNode("triage", leave).AddSubgraph("again", leaf).
		AddEdge(gyre.Start, "triage").AddEdge("triage", "again").AddConditionalEdges("again", leadsTo(gyre.End), "again", gyre.End).
		Compile())
	return must(gyre.New[article]().
		AddSubgraph("outer", middle, gyre.To("a:b")).AddNode("a:b", logs("a:b")).AddNode("last", logs("last")).
		AddEdge(gyre.Start, "outer").AddEdge("a:b", "last").AddConditionalEdges("a:b", leadsTo("last"), "last").
		Compile(gyre.WithName("tangle")))
}

func TestThePictureIsTheGraph(t *testing.T) {
	p := open(t, serve(t, tangle()).url+"#open=outer")
	p.list(".node:not(.terminal)", "outer", "triage", "again", "a:b", "last")
	p.edges("outer:again", "outer:again", "dotted")
	p.edges("outer", `a\:b`, "dotted") // which of its nodes leaves it is not declared
	p.edges(`a\:b`, "last", "dotted", "solid")
	p.run("tides")
	p.node(`a\:b`, "done")
	p.node("outer:triage", "done")
	p.click("Enlarge the picture")
	p.click("Open outer:again")
	p.see(".node", "work")
	p.legible()
	p.snap("nested")
}

func TestLargePicturesAreLegible(t *testing.T) {
	pipeline := gyre.New[article]().AddNode("handler", logs("handler")).AddEdge(gyre.Start, "step 0")
	hub := gyre.New[article]().AddNode("hub", logs("hub")).AddEdge(gyre.Start, "hub")
	routes := map[string]string{"finished": gyre.End}
	for i := range 39 {
		name, next := fmt.Sprint("step ", i), fmt.Sprint("step ", i+1)
		if i == 38 {
			next = gyre.End
		}
		pipeline.AddNode(name, logs(name)).AddSwitch(name, leadsTo("ok"), map[string]string{"ok": next, "failed": "handler"})
		hub.AddNode(name, logs(name)).AddEdge(name, "hub")
		routes[fmt.Sprint("topic ", i)] = name
	}
	hub.AddSwitch("hub", leadsTo("finished"), routes)
	long := strings.Repeat("检查客户的订单是否符合退款条件", 2)
	chinese := gyre.New[article]().AddNode(long, logs("")).AddNode("退款", logs("")).AddEdge(gyre.Start, long).
		AddSwitch(long, leadsTo(long), map[string]string{long: "退款", long + "吗": gyre.End, "再试一次": long})

	p := open(t, serve(t, must(pipeline.Compile(gyre.WithName("pipeline"))), must(hub.Compile(gyre.WithName("hub"))),
		must(chinese.Compile(gyre.WithName("chinese")))).url)
	for graph, node := range map[string]string{"pipeline": "handler", "hub": "hub", "chinese": "退款"} {
		p.choose("Graph", graph)
		p.until(`all(".node").some((e) => words(e) === %s)`, node)
		p.legible()
		// Neither a band of edges nor a row of spokes makes it wider than its pane.
		p.until(`all(".viewport").every((e) => e.scrollWidth <= e.clientWidth)`)
		p.snap(graph)
	}
}

func TestCompiledBreakpointsStay(t *testing.T) {
	s := serve(t, must(writer(nil).With(gyre.BreakBefore("publish"))))
	p := open(t, s.url+"#before=renamed&before=polish")
	p.until(`!location.hash.includes("renamed") && all("[data-node=publish] .breakpoint.before").length === 1`)
	p.run("tides")
	p.see(".outcome", "Paused before polish")
	p.click("Continue")
	p.see(".outcome", "Paused before publish")
}

func TestAFailedWorkerShowsItsItem(t *testing.T) {
	check := gyre.NewWorker("check", func(_ context.Context, s *article, tag string) (gyre.Update, error) {
		if tag == "bad" {
			return nil, errors.New("it smells")
		}
		return gyre.Append(&s.Log, tag), nil
	})
	s := serve(t, must(gyre.New[article]().AddWorker(check).
		AddFanOut(gyre.Start, func(s *article) gyre.Route { return check.Send(s.Tags...) }, "check").
		Compile(gyre.WithName("checker"))))
	p := s.openThread("checker", s.seed("checker", object{"tags": []string{"fine", "bad", "good"}}))
	p.node("check", "failed")
	p.list(".task", "check 1 fine", "check 2 bad failed", "check 3 good")
	p.click("check 2")
	p.see(".task", "Was sent bad", "it smells")
	p.snap("worker")
}

func TestEnlargedOnAPhone(t *testing.T) {
	p := open(t, serve(t, writer(nil)).url)
	p.do(chromedp.EmulateViewport(400, 800))
	p.click("Enlarge the picture")
	p.until(`[all(".graph")[0].getBoundingClientRect()].some((box) => box.top === 0 && box.bottom === innerHeight)`)
	p.snap("narrow-picture")
	p.press(kb.Escape)
	p.count("[data-large=true]", 0)
}
