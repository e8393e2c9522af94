package studio_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

const complaint = "The kettle from order 1042 arrived cracked. Can I get my money back?"

func TestReplyArrivesPieceByPiece(t *testing.T) {
	g := make(gate)
	s := serve(t, support(g))
	p := open(t, s.url)
	p.see(".empty", "Talk to support")
	p.snap("welcome")
	p.say("Look for 1042, slowly")
	p.see(".reasoning", "I should check the order first.")
	p.node("agent", "running")
	g <- struct{}{}
	p.list(".message > .markdown", "Sorry to hear that.")

	// Neither a reload nor a lost connection loses or repeats a piece.
	p.reload()
	p.list(".message > .markdown", "Sorry to hear that.")
	s.http.CloseClientConnections()
	g <- struct{}{}
	p.list(".message > .markdown", "Sorry to hear that. Let me look it up.")
	g <- struct{}{}
	p.list(".call .summary", `find_order {"order":`)
	p.snap("streaming")
	close(g)
	p.see(".call", `find_order {"order":1042}`, "Kettle, $49")
	p.see(".message table", "Gooseneck kettle")
	p.count(".message", 3)
	p.see(".step", "agent", "166 → 38 tokens")
}

func TestCancelKeepsWhatWasSaid(t *testing.T) {
	p := open(t, serve(t, support(make(gate))).url)
	p.say("Answer slowly")
	p.see(".markdown", "Noted: Answer slowly")
	p.see(".threads", "Running")
	p.click("Cancel")
	p.see(".outcome", "Cancelled")
	p.list(".message .markdown", "Noted: Answer slowly")
	p.count(".alert", 0)
	p.snap("cancelled")
	p.say("Never mind")
	p.list(".message", "Answer slowly", "Noted: Answer slowly Cut short", "Never mind", "Noted: Never mind")
}

func TestToolApproval(t *testing.T) {
	s := serve(t, support(nil), writer(nil), review())
	for _, opening := range []string{"Where is my parcel?", "Change my delivery address", "Do you ship to Norway?"} {
		s.seed("support", says(opening))
	}
	p := open(t, s.url+"#graph=support")
	ask := func() {
		p.click("New thread")
		p.see(".empty", "Talk to support")
		p.say(complaint)
		p.see(".question", "Run refund?", "amount 49")
		p.node("tools", "waiting")
	}

	ask()
	p.see(".threads", "Paused")
	p.snap("studio")
	p.reload()
	p.click("Approve")
	p.see(".call", "Refunded $49")

	ask()
	p.click("Edit")
	p.fill("Arguments", `{"order": 1042,`)
	p.click("Run with these arguments")
	p.see(".question .alert", "Arguments must be JSON")
	p.snap("edit-call")
	p.fill("Arguments", `{"order": 1042, "amount": "half"}`)
	p.click("Run with these arguments")
	p.see(".question .alert", "The tool refused the edit")
	p.holdsText("Arguments", `{"order": 1042, "amount": "half"}`)
	p.fill("Arguments", `{"order": 1042, "amount": 20}`)
	p.click("Run with these arguments")
	p.see(".call", `refund {"order":1042,"amount":20} edited`, "Refunded $20")

	ask()
	p.click("Reject")
	p.fill("Reason", "It was used.")
	p.press(kb.Enter)
	p.see(".call .failed", "rejected", "It was used.")
	p.count(".question", 0)
}

func TestByKeyboardAlone(t *testing.T) {
	p := open(t, serve(t, support(nil)).url)
	focus := func(text string) {
		t.Helper()
		p.until(`names(document.activeElement).includes(%s)`, text)
	}
	tabTo := func(text string, modifiers ...chromedp.KeyOption) {
		t.Helper()
		for range 40 {
			p.do(chromedp.KeyEvent(kb.Tab, modifiers...))
			if p.holds(`names(document.activeElement).includes(%s)`, text) {
				return
			}
		}
		t.Fatalf("Tab never reaches %q", text)
	}

	shift := chromedp.KeyModifiers(chromedp.ModifierShift)
	focus("Message")
	p.press("one")
	p.do(chromedp.KeyEvent(kb.Enter, shift))
	p.press("two" + kb.Enter)
	p.list(".message", "one two", "Noted: one two")
	p.steps("Input", "agent")
	p.until(`document.activeElement.value === ""`)

	tabTo("tools")
	p.press(kb.Enter)
	focus("Pause before")
	p.press(" " + kb.Escape)
	focus("tools, pauses before")

	tabTo("Timeline")
	tabTo("agent")
	p.press(kb.ArrowUp)
	p.list(".message", "one two")
	tabTo("Timeline", shift) // forwards, the focus would leave the page and come back in its own time
	p.press(kb.ArrowRight)
	p.see(".state", "messages")
}

func TestRetriedReplyIsShownOnce(t *testing.T) {
	g, attempts := make(gate), 0
	model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		if attempts++; attempts == 1 {
			return chat.Assistant("A false start"), errors.New("overloaded")
		}
		return chat.Assistant("A poem"), nil
	})
	// The graph keeps no messages, so the page has only the stream to go by.
	write := func(ctx context.Context, _ *article) (gyre.Update, error) {
		_, err := chat.Generate(ctx, model, chat.Request{Messages: chat.Messages{chat.User("Write")}})
		return nil, errors.Join(err, g.wait(ctx))
	}
	p := open(t, serve(t, must(gyre.New[article]().
		AddNode("write", write, gyre.Retry(gyre.RetryPolicy{Backoff: time.Millisecond})).AddEdge(gyre.Start, "write").
		Compile(gyre.WithName("poet")))).url)
	p.run("tides")
	p.list(".message .markdown", "A false start")
	close(g)
	p.see(".step", "write", "1 retry")
	p.list(".message .markdown", "A poem")
}

func TestProgressSourcesAndResultsBesideMessages(t *testing.T) {
	type state struct {
		agent.State
		Verdict string `json:"verdict"`
	}
	g := make(gate)
	scan := tool.New("scan", "Scans.", func(ctx context.Context, _ struct{}) (string, error) {
		tool.Progress(ctx, "page 3 of 9")
		return "clean", g.wait(ctx)
	})
	cited := chat.Text("It is clean.")
	cited.Extra = []byte(`{"annotations": [{"type": "citation", "url": "https://example.com/a", "title": "The manual"},
		{"type": "citation", "url": "https://example.com/a"}, {"type": "citation", "url": "javascript:alert(1)", "title": "A note"}]}`)
	model := chattest.New(chattest.Call("scan", "{}"), chat.Assistant("Scanned."))
	judge := func(_ context.Context, s *state) (gyre.Update, error) {
		reply := chat.Message{Role: chat.RoleAssistant, Blocks: []chat.Block{cited}}
		return gyre.Updates{gyre.Set(&s.Verdict, "passed"), gyre.Append(&s.Messages, reply)}, nil
	}
	p := open(t, serve(t, must(gyre.New[state]().
		AddSubgraph("scanner", must(agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{scan}}))).AddNode("judge", judge).
		AddEdge(gyre.Start, "scanner").AddEdge("scanner", "judge").Compile())).url)
	p.say("Scan it")
	p.see(".call", "page 3 of 9")
	close(g)
	p.list(".values", "verdict passed")
	p.list(".sources li", "The manual", "A note")
	p.list(".sources a", "The manual")
	p.snap("sources")
}

func TestSteeringARunningAgent(t *testing.T) {
	g := make(gate)
	p := open(t, serve(t, support(g)).url)
	p.say("Answer slowly")
	p.see(".markdown", "Noted: Answer slowly")
	p.fill("Message", "Use staging")
	p.click("Steer")
	p.see(".posted", "Use staging")
	p.do(chromedp.EmulateViewport(400, 800))
	p.snap("narrow-steering")
	close(g)
	p.list(".message", "Answer slowly", "Noted: Answer slowly", "Use staging", "Noted: Use staging")
	p.count(".posted", 0)
}
