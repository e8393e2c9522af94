package studio_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/tool"
)

// cashier asks to pay 53, 7 and 9 at once, whatever it is told first.
func cashier() *gyre.Graph[agent.State] {
	type payment struct {
		Amount int `json:"amount"`
	}
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if len(req.Messages) > 1 {
			return chat.Assistant("All done."), nil
		}
		reply := chat.Assistant(strings.Repeat("Let me think.\n\n", 30))
		for i, amount := range []int{53, 7, 9} {
			reply.ToolCalls = append(reply.ToolCalls, chat.ToolCall{ID: fmt.Sprint("call-", i), Name: "pay", Args: fmt.Sprintf(`{"amount":%d}`, amount)})
		}
		return reply, nil
	})
	pay := tool.New("pay", "Pays.", func(_ context.Context, p payment) (string, error) { return fmt.Sprint("Paid ", p.Amount), nil })
	return must(agent.New[agent.State](agent.Config{
		Name: "cashier", Model: model, Tools: tool.Set{pay}, Middleware: []agent.Middleware{middleware.Approve()},
	}))
}

// under puts a button where doubleClick clicks, wherever the layout has left it, so
// that the second click surely meets the button.
func (p *tab) under(name string) {
	p.t.Helper()
	p.until(`[all("button").find((e) => words(e) === %s)].some((button) => {
		const { x, y, width, height } = button.getBoundingClientRect();
		button.style.zIndex = 9;
		button.style.translate ||= (spot[0] - x - width / 2) + "px " + (spot[1] - y - height / 2) + "px";
		return button.contains(document.elementFromPoint(...spot));
	})`, name)
}

func TestTheSecondHalfOfADoubleClickDoesNothing(t *testing.T) {
	g := make(gate)
	s := serve(t, cashier(), support(g))
	p := s.openThread("cashier", s.seed("cashier", says("Pay them")))
	// Every request that changes something is counted.
	p.eval(`const send = fetch;
		window.sent = 0;
		window.fetch = (path, init) => ((sent += init.method === "POST" && /(runs|cancel)$/.test(path)), send(path, init))`)
	p.count(".call", 3)
	p.doubleClick("Edit", 120*time.Millisecond, func() { p.under("Run with these arguments") })
	p.eval(`for (const button of all("button")) button.style.translate = ""`)
	p.click("Back")
	p.until(`sent === 0`)

	p.doubleClick("Approve", 450*time.Millisecond, func() {
		p.see(".call", "Paid 53")
		p.count(".outcome .spin", 0)
		p.under("Approve")
	})
	p.count(".question", 2)
	p.until(`sent === 1`)

	p.choose("Graph", "support")
	p.fill("Message", "Answer slowly")
	p.doubleClick("Send", 300*time.Millisecond, func() { p.under("Cancel") })
	close(g)
	p.steps("Input", "agent")
	p.until(`sent === 2`)
}

func TestEachCallShowsWhatItRanWith(t *testing.T) {
	s := serve(t, cashier())
	p := s.openThread("cashier", s.seed("cashier", says("Pay them")))
	p.click("Edit")
	p.fill("Arguments", `{"amount": 5}`)
	p.click("Run with these arguments")
	p.count(".question", 2)
	p.until(`document.activeElement.matches(".questions")`)
	p.count(".outcome .spin", 0)
	p.reload()
	p.see(".call", `pay {"amount":5} edited`, "Paid 5")
	p.count(".call .result", 1)
	p.snap("round")

	// A message would drop the other two.
	p.say("Never mind")
	p.see(".composer .banner", "the 2 questions")
	p.do(chromedp.EmulateViewport(400, 800))
	p.snap("narrow-drop")
	p.click("Keep waiting")
	p.click("Send")
	p.click("Send anyway")
	p.see(".message", "All done.")
	p.list(".call .dropped", "Not run", "Not run")
	p.see(".call", "Paid 5")
	p.snap("narrow-dropped")
}

func TestADecisionThatComesTooLate(t *testing.T) {
	s := serve(t, support(nil))
	approve := func(id string) {
		s.post("threads/"+id+"/runs/wait", object{"assistant_id": "support", "command": object{"resume": object{"decision": "approve"}}})
	}
	id := s.seed("support", says(complaint))
	p := s.openThread("support", id)
	p.click("Reject")
	approve(id)
	p.see(".call", "Refunded $49")
	p.see(".notice", "too late")
	p.snap("too-late")

	// This time the page has not heard of it when the decision is sent.
	id = s.seed("support", says(complaint))
	p = s.openThread("support", id)
	p.see(".call", "refund")
	p.eval(`Object.defineProperty(document, "hidden", { value: true })`)
	approve(id)
	p.click("Approve")
	p.see(".notice", "too late")
}

func TestAQuestionStaysWhileOthersWork(t *testing.T) {
	g := make(gate)
	quick := func(ctx context.Context, _ *article) (gyre.Update, error) {
		if _, err := gyre.Interrupt[bool](ctx, "Start?"); err != nil {
			return nil, err
		}
		return nil, g.wait(ctx)
	}
	title := func(ctx context.Context, s *article) (gyre.Update, error) {
		answer, err := gyre.InterruptWithin(ctx, time.Hour, "Which title?", "none")
		return gyre.Set(&s.Topic, answer), err
	}
	p := open(t, serve(t, must(gyre.New[article]().AddNode("quick", quick).AddNode("title", title).
		AddEdge(gyre.Start, "quick").AddEdge(gyre.Start, "title").Compile())).url)
	p.run("tides")
	p.fill("Answer", "Spring tides")
	p.click("Yes")
	p.see(".outcome", "Running quick")
	p.list(".question h3", "title asks")
	p.see("[role=timer]", "in 59 min")
	p.reload()
	p.holdsText("Answer", "Spring tides")
	p.snap("question-while-running")
	p.click("Send answer")
	p.count(".question", 0)
	p.node("title", "done")
	close(g)
	p.see(".values", "topic Spring tides")
	p.count(".notice, .alert", 0)
}

// A weekday's schema takes any string, and its decoder only one.
type weekday string

func (w *weekday) UnmarshalText(text []byte) error {
	if string(text) != "Monday" {
		return errors.New("we open on Mondays only")
	}
	*w = weekday(text)
	return nil
}

func TestUnusualQuestions(t *testing.T) {
	var mended atomic.Bool
	broken := func(context.Context, *article) (gyre.Update, error) {
		if !mended.Swap(true) {
			return nil, errors.New("the disk is full")
		}
		return nil, nil
	}
	day := func(ctx context.Context, _ *article) (gyre.Update, error) {
		_, err := gyre.Interrupt[weekday](ctx, "Which day?")
		return nil, err
	}
	lookalike := func(ctx context.Context, _ *article) (gyre.Update, error) {
		_, err := gyre.Interrupt[bool](ctx, object{"tool": "drill", "call_id": "7"})
		return nil, err
	}
	s := serve(t, must(gyre.New[article]().AddNode("broken", broken).AddNode("day", day).AddNode("lookalike", lookalike).
		AddEdge(gyre.Start, "broken").AddEdge(gyre.Start, "day").AddEdge(gyre.Start, "lookalike").Compile(gyre.WithName("odd"))))
	p := s.openThread("odd", s.seed("odd", object{}))
	p.count(".question", 2)
	p.click("Retry")
	p.node("broken", "done")
	p.fill("Answer", "Sunday")
	p.click("Send answer")
	p.see(".question .alert", "Mondays only")
	p.click("Yes")
	p.list(".question h3", "day asks")
}

func TestATurnThatIsHeldBehindAQuestion(t *testing.T) {
	g := make(gate)
	s := serve(t, support(g))
	id := uid.New()
	for _, text := range []string{"Refund 1042 slowly", "Thank you"} {
		s.post("threads/"+id+"/runs", object{"assistant_id": "support", "input": says(text), "if_not_exists": "create"})
	}
	p := s.openThread("support", id)
	p.see(".outcome", "Running")
	close(g)
	p.see(".question", "Run refund?")
	p.count(".outcome .spin", 0)
	p.click("Approve")
	p.see(".call", "Refunded $49")
	p.see(".message", "Noted: Thank you")
}
