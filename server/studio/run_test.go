package studio_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
)

func TestPicture(t *testing.T) {
	g := make(gate)
	p := open(t, serve(t, support(nil), writer(g)).url)
	p.choose("Graph", "writer")
	p.list(".node", "start", "plan", "research", "polish", "publish", "end")
	p.until(`all(".edge").filter((e) => getComputedStyle(e).strokeDasharray !== "none").length === 2`)
	p.see(".edges", "urgent", "in time")

	p.run("held")
	p.node("plan", "done")
	p.node("research", "running")
	p.see(".notes", "searching the archive")
	p.click("Open research")
	p.node("research:search", "running")
	p.snap("subgraph")
	p.reload()
	p.node("research:search", "running")
	close(g)
	p.node("research:rank", "done")
	p.node("publish", "done")
	p.click("Close research")
	p.count(".node", 6)
}

func TestInputForm(t *testing.T) {
	p := open(t, serve(t, writer(nil)).url)
	p.see(".composer", "What to write about")
	p.fill("topic", "tides")
	p.fill("words", "9007199254740993") // no JavaScript number holds it
	p.choose("urgent", "true")
	p.fill("tags", "sea\n\nmoon\n")
	p.fill("name", "Ada")
	p.fill("scores", `{"style": `)
	p.click("Run")
	p.see(".composer .alert", "scores must be JSON")
	p.fill("scores", `{"style": "high"}`)
	p.click("Run")
	p.see(".composer .alert", `field "scores": "style" must be a number`)
	p.snap("form")
	p.fill("scores", `{"style": 0.5}`)
	p.click("Run settings")
	p.fill("Settings", `{"tone": "dry"}`)
	p.click("Run")
	p.steps("Input", "plan", "research", "publish")
	p.see(".values", "words 9007199254740993", "urgent true", "tags 0 sea 1 moon author name Ada", "style 0.5", "publish:tides dry")
	p.count(".threads li", 1) // the refused input left no thread behind
}

func TestEntrypoint(t *testing.T) {
	shout := must(gyre.NewEntrypoint("shout", func(_ context.Context, text string) (string, error) {
		return strings.ToUpper(text), nil
	}))
	p := open(t, serve(t, shout).url)
	p.fill("Input", "ahoy")
	p.click("Run")
	p.see(".values", "AHOY")
	p.selectStep("Input")
	p.list(".writes", "Input input ahoy")
	p.snap("entrypoint")
}

func TestQuestions(t *testing.T) {
	p := open(t, serve(t, review()).url)
	p.run("tides")
	p.see(".question", "editor asks", "How good is it?", "From 1 to 5")
	p.see(".question", "legal asks", "default answer at")
	p.node("legal", "waiting")
	p.snap("questions")
	p.click("Send answer")
	p.see(".question .alert", "stars needs a value")

	// What is typed into one form outlasts the answer to the other.
	p.fill("stars", "4")
	p.fill("comment", "Tight")
	p.click("feature")
	p.click("No")
	p.list(".question h3", "editor asks")
	p.click("Send answer")
	p.see(".values", "editor:{4 Tight true}", "legal:false")
	p.steps("Input", "editor, legal")
}

func TestBreakpoints(t *testing.T) {
	p := open(t, serve(t, writer(nil)).url)
	p.click("plan")
	p.click("Pause after")
	p.click("publish")
	p.click("Pause before")
	p.reload()
	p.run("tides")
	p.see(".outcome", "Paused after plan")
	p.snap("breakpoint")
	p.click("Continue")
	p.see(".outcome", "Paused before publish")
	p.node("publish", "next")
	p.click("Continue")
	p.steps("Input", "plan", "research", "polish", "publish")
}

func TestRetriesAndErrors(t *testing.T) {
	p := open(t, serve(t, flaky()).url)
	p.run("tides")
	for range 2 {
		p.see(".conversation .alert", "the disk is full")
		p.see(".step", "fetch", "2 retries", "save failed", "the disk is full")
		p.see(".threads", "Failed")
		p.node("save", "failed")
		p.snap("failure")
		p.reload()
	}
	p.click("Retry")
	p.steps("Input", "fetch", "save")
	p.count(".alert", 0)

	// The errors that the run got past stay with their tasks.
	p.selectStep("fetch")
	p.click("fetch after 2 errors")
	p.list(".task .alert", "Attempt 1: no route to host", "Attempt 2: no route to host")
	p.snap("attempts")
}

func TestFailureOfNoNode(t *testing.T) {
	loop := must(gyre.New[article]().
		AddNode("again", logs("again")).AddEdge(gyre.Start, "again").AddEdge("again", "again").
		Compile(gyre.WithName("loop"), gyre.StepLimit(3)))
	s := serve(t, loop)
	p := s.openThread("loop", s.seed("loop", object{"topic": "tides"}))
	p.see(".conversation .alert", "step limit")
	p.until(`all(".edge").at(-1).getBBox().height > 10`) // the loop is drawn as one
	p.snap("loop")
}

func TestDeadlineAndSleep(t *testing.T) {
	ask := func(ctx context.Context, s *article) (gyre.Update, error) {
		answer, err := gyre.InterruptWithin(ctx, 300*time.Millisecond, "Which topic?", "the default")
		return gyre.Set(&s.Topic, answer), err
	}
	rest := func(ctx context.Context, _ *article) (gyre.Update, error) { return nil, gyre.Sleep(ctx, time.Hour) }
	p := open(t, serve(t, must(gyre.New[article]().
		AddNode("ask", ask).AddNode("rest", rest).AddEdge(gyre.Start, "ask").AddEdge("ask", "rest").
		Compile(gyre.WithName("patient")))).url)
	p.run("tides")
	p.see(".values", "the default")
	p.see(".outcome", "Asleep in rest until")
	p.snap("asleep")
}
