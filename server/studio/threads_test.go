package studio_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/uid"
)

func TestBrowseAndSearchThreads(t *testing.T) {
	s := serve(t, support(nil), writer(nil))
	parcel := s.seed("support", says("Where is my parcel?"))
	s.seed("support", says(complaint))
	s.seed("writer", object{"topic": "parcel"})
	for i := range 110 {
		s.post("threads", object{"metadata": object{"graph_id": "support", "title": fmt.Sprint("Ticket ", i), "team": fmt.Sprint("desk", i)}})
	}
	p := open(t, s.url)
	p.count(".threads li", 100)
	p.click("Look at older threads")
	p.count(".threads li", 112)

	for query, title := range map[string]string{"PARCEL where": "Where is my parcel?", parcel: "Where is my parcel?", "desk57": "Ticket 57"} {
		p.fill("Search threads", "nothing like it")
		p.see(".threads", "No threads match")
		p.fill("Search threads", query)
		p.list(".threads .title", title)
	}
	p.fill("Search threads", " ")
	p.choose("Thread status", "Paused")
	p.list(".threads .title", complaint)
	p.click(complaint)
	p.see(".question", "Run refund?")
	p.eval(`history.back()`)
	p.see(".empty", "Talk to support")
}

func TestRunsOfOtherClientsShowUp(t *testing.T) {
	s := serve(t, support(nil))
	id := s.seed("support", says("first"))
	p := s.openThread("support", id)
	p.see(".message", "Noted: first")
	s.post("threads/"+id+"/runs", object{"assistant_id": "support", "input": says("second")})
	p.see(".message", "Noted: second")
}

// Otherwise the state from before the run could arrive after it, and be shown as the newest.
func TestARunWaitsForAnEarlierRead(t *testing.T) {
	s := serve(t, support(nil))
	s.seed("support", says("one"))
	p := open(t, s.url)
	p.eval(`const send = fetch;
		window.fetch = async (path, init) => {
			window.started ||= path.endsWith("/runs");
			const response = await send(path, init);
			if (path.includes("/state") && !window.release) await new Promise((resolve) => (window.release = resolve));
			return response;
		}`)
	p.click("one")
	p.until(`release`)
	p.say("two")
	p.until(`all(".composer .primary")[0].disabled && !started`)
	p.eval(`release()`)
	p.steps("Input", "agent", "Input", "agent")
	p.list(".message", "one", "Noted: one", "two", "Noted: two")
}

func TestDeleteThread(t *testing.T) {
	s := serve(t, support(nil))
	id := s.seed("support", says("Forget this"))
	p := s.openThread("support", id)
	p.count(".threads li", 1)
	p.eval(`window.confirm = () => (window.asked = true, false)`)
	p.click("Delete thread")
	p.until(`asked`)
	p.reload()
	p.see(".message", "Noted: Forget this")

	p.eval(`window.confirm = () => true`)
	p.click("Delete thread")
	p.see(".threads", "Your first run starts a thread")
	p.see(".empty", "Talk to support") // the list may learn of it before the page moves on
	p.eval(`history.back()`)
	p.see(".empty", "No such thread")
}

func TestTimeline(t *testing.T) {
	s := serve(t, writer(nil))
	p := s.openThread("writer", s.seed("writer", object{"topic": "tides"}))
	p.steps("Input", "plan", "research", "polish", "publish")
	p.until(`all(".step .time").filter((e) => /\d m?s$/.test(words(e))).length === 4`)
	p.selectStep("research")
	for range 2 {
		p.list(".change", "log rank:tides")
		p.see(".banner", "an earlier step")
		p.see(".values", "log 0 plan:tides 1 rank:tides")
		p.node("polish", "next")
		p.snap("timeline")
		p.reload()
	}
	p.click("Back to latest")
	p.see(".values", "publish:tides")
	p.count(".banner", 0)
}

func TestEditAndFork(t *testing.T) {
	s := serve(t, writer(nil))
	p := s.openThread("writer", s.seed("writer", object{"topic": "tides"}))
	p.selectStep("research")
	p.click("Edit state")
	p.click("Edit topic")
	p.fill("Value of topic", "7")
	p.click("Save as a branch")
	p.see(".state .alert", "topic")
	p.snap("edit-state")
	p.fill("Value of topic", `"winds"`)
	p.click("Save as a branch")
	p.click("Continue")
	p.see(".values", "rank:tides 2 polish:winds 3 publish:winds")

	// An edit replaces a list, although its reducer appends.
	p.click("Edit log")
	p.fill("Value of log", `["by hand"]`)
	p.click("Save")
	p.list(".values > :last-child", "log 0 by hand")
	p.click("Timeline")
	p.steps("Input", "plan", "research", "State edited", "polish", "publish", "State edited")
	p.see(".branches", "Branch 2 of 2")

	p.click("Previous branch")
	p.reload()
	p.see(".branches", "Branch 1 of 2")
	p.see(".values", "publish:tides")
	p.snap("branches")
	p.click("Next branch")
	p.see(".values", "by hand")

	p.selectStep("plan")
	p.click("Fork from here")
	p.see(".inspector .bar", "3 branches")
	p.see(".values", "log 0 plan:tides 1 rank:tides 2 polish:tides 3 publish:tides")
}

func TestConversationForks(t *testing.T) {
	s := serve(t, support(nil))
	p := s.openThread("support", s.seed("support", says("one")))
	p.say("two")
	p.steps("Input", "agent", "Input", "agent")
	p.selectStep("agent")
	p.list(".message", "one", "Noted: one")
	p.say("deux")
	p.list(".message", "one", "Noted: one", "deux", "Noted: deux")
	p.click("Previous branch")
	p.list(".message", "one", "Noted: one", "two", "Noted: two")
	p.say("three")
	p.list(".message", "one", "Noted: one", "two", "Noted: two", "three", "Noted: three")
}

func TestQuestionOnAnOlderBranch(t *testing.T) {
	s := serve(t, support(nil))
	p := s.openThread("support", s.seed("support", says(complaint)))
	p.see(".question", "Run refund?")
	p.selectStep("Input")
	p.say("Forget it")
	p.see(".message", "Noted: Forget it")
	p.click("Previous branch")
	p.click("Run from here")
	p.click("Approve")
	p.see(".call", "Refunded $49")
}

func TestALinkOpensAThreadUnderItsOwnGraph(t *testing.T) {
	s := serve(t, review(), support(nil))
	id := s.seed("support", says(complaint))
	p := open(t, s.url+"#thread="+id)
	p.until(`location.hash.includes("graph=support")`)
	p.eval(`location.hash = %s`, "graph=review&thread="+id)
	p.until(`location.hash.includes("graph=support")`)
	p.click("Approve")
	p.see(".call", "Refunded $49")

	// It is deleted while it is on show.
	s.post("threads/prune", object{"thread_ids": []string{id}})
	p.see(".empty", "No such thread")
	p.count(".composer, [aria-label='Delete thread']", 0)
}

func TestALinkToAnOldStep(t *testing.T) {
	s := serve(t, support(nil))
	id := s.seed("support", says("first"))
	p := s.openThread("support", id)
	p.selectStep("agent")
	at := must(p.evaluate(`new URLSearchParams(location.hash.slice(1)).get("at")`))
	var tip object
	for range 210 {
		tip = s.post("threads/"+id+"/state", object{"values": object{}})
	}
	s.post("threads/"+id+"/runs/wait", object{"assistant_id": "support", "input": says("last")})
	p = s.openThread("support", fmt.Sprint(id, "&at=", at, "&branch=", tip["checkpoint"].(object)["checkpoint_id"]))
	p.see("[aria-current=step]", "Noted: first")

	p = s.openThread("support", id)
	p.click("Load earlier steps")
	p.click("Load earlier steps")
	p.count(".step", 214)
}

func TestTheListIsLive(t *testing.T) {
	g := make(gate)
	s := serve(t, writer(g))
	p := open(t, s.url)
	p.see(".threads", "Your first run starts a thread")
	s.post("threads/"+uid.New()+"/runs", object{"assistant_id": "writer", "input": object{"topic": "held"}, "if_not_exists": "create"})
	p.see(".threads li", "topic: held", "Running")
	s.down.Store(true)
	s.http.CloseClientConnections()
	p.fill("Search threads", "HELD")
	p.see(".threads .alert", "Can't reach the server")
	close(g)
	s.down.Store(false)
	p.count(".threads .alert", 0)
	p.list(".threads .title", "topic: held")
}

func TestWritesAreCreditedToTheirTasks(t *testing.T) {
	ask := func(ctx context.Context, _ *article) (gyre.Update, error) {
		_, err := gyre.Interrupt[bool](ctx, "Go on?")
		return nil, err
	}
	s := serve(t, must(gyre.New[article]().AddNode("left", logs("left")).AddNode("right", logs("right")).AddNode("ask", ask).
		AddEdge(gyre.Start, "left").AddEdge(gyre.Start, "right").AddEdge(gyre.Start, "ask").Compile(gyre.WithName("wide"))))
	id := s.seed("wide", object{"topic": "tides"})
	s.post("threads/"+id+"/state", object{"values": object{"words": 7}, "as_node": "ask"})
	p := s.openThread("wide", id)
	p.selectStep("left, right, then state edited")
	p.list(".changes > .writes", "The edit wrote words 7")
	p.clickOne(".changes .task button", "right")
	p.list(".task .writes", "Wrote log 0 right:tides")
	p.snap("credited")
}
