package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

func ExampleApproval() {
	type Refund struct {
		Amount int `json:"amount"`
	}
	pay := func(_ context.Context, r Refund) (string, error) { return fmt.Sprint("Paid ", r.Amount), nil }

	refund := tool.New("refund", "Pays money back.", pay,
		tool.Approval("", func(_ context.Context, r Refund) bool { return r.Amount > 50 }),
		tool.ApprovalDeadline(24*time.Hour),
	)

	model := chattest.New(chat.Assistant("",
		chat.ToolCall{ID: "c1", Name: "refund", Args: `{"amount":5}`},
		chat.ToolCall{ID: "c2", Name: "refund", Args: `{"amount":500}`},
	))
	graph, err := agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{refund}}, gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		log.Fatal(err)
	}
	_, err = graph.Thread("ada").Invoke(context.Background(), agent.Say[agent.State]("Refund both orders."))
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		for _, question := range paused.Questions {
			fmt.Println(string(question.Value))
		}
	}
	// Output: {"tool":"refund","call_id":"c2","args":{"amount":500}}
}

type payment struct {
	Amount int `json:"amount"`
}

func over(limit int) func(context.Context, payment) bool {
	return func(_ context.Context, p payment) bool { return p.Amount > limit }
}

func payTool(options ...tool.Option) *tool.Tool {
	return tool.New("pay", "", func(_ context.Context, p payment) (string, error) { return fmt.Sprint("paid ", p.Amount), nil }, options...)
}

// paying returns an agent that calls pay with these arguments, and answers with the result.
func paying(t *testing.T, pay *tool.Tool, args string, with ...agent.Middleware) *gyre.Graph[agent.State] {
	t.Helper()
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if last := req.Messages.Last(); last.Role == chat.RoleTool {
			return chat.Assistant(last.Text()), nil
		}
		return chat.Assistant("", chat.ToolCall{Name: pay.Name(), Args: args}), nil
	})
	graph, err := agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{pay}, Middleware: with}, gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

// A desk takes a thread through its approvals.
type desk struct {
	t      *testing.T
	thread *gyre.Thread[agent.State]
	out    agent.State
	err    error
}

func openDesk(t *testing.T, graph *gyre.Graph[agent.State]) *desk {
	d := &desk{t: t, thread: graph.Thread("t")}
	d.out, d.err = d.thread.Invoke(t.Context(), agent.Say[agent.State]("go"))
	return d
}

// asks returns the one question that waits, whose value must contain want.
func (d *desk) asks(want string) gyre.Question {
	d.t.Helper()
	paused, ok := errors.AsType[*gyre.Paused](d.err)
	if !ok || len(paused.Questions) != 1 || !strings.Contains(string(paused.Questions[0].Value), want) {
		d.t.Fatalf("want one question about %s, got %+v, %v, %q", want, paused, d.err, d.out.Messages.Last().Text())
	}
	return paused.Questions[0]
}

func (d *desk) answer(decision middleware.Decision, args string) *desk {
	d.t.Helper()
	answer := gyre.Answer(d.asks("").ID, middleware.Approval{Decision: decision, Args: json.RawMessage(args)})
	d.out, d.err = d.thread.Invoke(d.t.Context(), nil, answer)
	return d
}

func (d *desk) ends(want string) {
	d.t.Helper()
	if got := d.out.Messages.Last().Text(); d.err != nil || !strings.Contains(got, want) {
		d.t.Errorf("ended with %q (%v), want %q", got, d.err, want)
	}
}

func TestAnApprovalHasACondition(t *testing.T) {
	pay := payTool(tool.Approval("", over(50)))
	openDesk(t, paying(t, pay, `{"amount":50}`)).ends("paid 50")
	openDesk(t, paying(t, pay, `{"amount":"all"}`)).ends("invalid arguments")
	openDesk(t, paying(t, pay, `{"amount":51.0}`)).answer(middleware.Approved, "").ends("paid 51")
	openDesk(t, paying(t, pay, `{"amount":51}`)).answer(middleware.Rejected, "").ends("did not run")
	edited := openDesk(t, paying(t, pay, `{"amount":51}`)).answer(middleware.Edited, `{"amount":60}`)
	edited.ends("paid 60")
	if extra := string(edited.out.Messages[2].Extra); extra != `{"args":{"amount":60}}` {
		t.Errorf("the result is marked %s", extra)
	}
}

func TestARejectionHoldsThoughTheConditionChanges(t *testing.T) {
	afterHours := true
	pay := payTool(tool.Approval("", func(context.Context, payment) bool { return afterHours }))
	d := openDesk(t, paying(t, pay, `{"amount":1}`))
	afterHours = false
	d.answer(middleware.Rejected, "").ends("did not run")
}

func TestAnApprovalIsAskedForOnce(t *testing.T) {
	tries := 0
	flaky := tool.New("pay", "", func(context.Context, payment) (string, error) {
		tries++
		if tries%3 != 0 {
			return "", errors.New("busy")
		}
		return "paid", nil
	}, tool.Approval("", tool.Always))
	retry := middleware.RetryTools(gyre.RetryPolicy{Attempts: 3})
	for _, with := range []agent.Middleware{{}, middleware.Approve("pay")} {
		synctest.Test(t, func(t *testing.T) {
			openDesk(t, paying(t, flaky, `{"amount":1}`, with, retry)).answer(middleware.Approved, "").ends("paid")
		})
	}
}

func TestAnApprovalExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDesk(t, paying(t, payTool(tool.Approval("", tool.Always), tool.ApprovalDeadline(time.Hour)), `{"amount":1}`))
		time.Sleep(time.Until(d.asks("pay").Deadline))
		d.out, d.err = d.thread.Invoke(t.Context(), nil)
		d.ends("did not run. Nobody approved it in time.")
	})
}

func TestAPreviewIsShown(t *testing.T) {
	preview := tool.Preview(func(_ context.Context, _ any, args string) (string, error) {
		if args == `{"amount":0}` {
			return "", errors.New("nothing to pay")
		}
		return "-1", nil
	})
	pay := payTool(preview)
	openDesk(t, paying(t, pay, `{"amount":1}`, middleware.Approve())).asks(`"preview":"-1"`)
	openDesk(t, paying(t, pay, `{"amount":0}`, middleware.Approve())).ends("nothing to pay")
}

func TestApprovalHoldsInSubAgents(t *testing.T) {
	parent := func(t *testing.T, pay *tool.Tool, inner, outer agent.Middleware) *gyre.Graph[agent.State] {
		helper := agent.AsTool("helper", "", paying(t, pay, `{"amount":7}`, inner))
		outer.Tools = tool.Set{pay}
		return paying(t, helper, `{"task":"pay"}`, outer)
	}
	approve := middleware.Approve("pay")
	for name, graph := range map[string]*gyre.Graph[agent.State]{
		"on the tool":   parent(t, payTool(tool.Approval("", tool.Always)), agent.Middleware{}, agent.Middleware{}),
		"in the parent": parent(t, payTool(), agent.Middleware{}, approve),
		"in both":       parent(t, payTool(), approve, approve),
	} {
		t.Run(name, func(t *testing.T) {
			d := openDesk(t, graph)
			d.asks(`"amount":7`)
			d.answer(middleware.Approved, "").ends("paid 7")
		})
	}
}

func TestApprovalHoldsOutsideAgents(t *testing.T) {
	pay := payTool(tool.Approval("", over(50)))
	if _, err := pay.Call(t.Context(), nil, `{"amount":51}`); !errors.Is(err, gyre.ErrNoThread) {
		t.Errorf("Call: %v", err)
	}
	if _, err := (tool.Set{pay}).Run(t.Context(), chat.ToolCall{Name: "pay", Args: `{"amount":51}`}); !errors.Is(err, gyre.ErrNoThread) {
		t.Errorf("Run: %v", err)
	}
	if result, err := pay.Call(t.Context(), nil, `{"amount":5}`); err != nil || result.Text != "paid 5" {
		t.Errorf("a small amount: %v, %v", result, err)
	}
}

func TestAConditionOnAnotherTypePanics(t *testing.T) {
	defer func() {
		if fault := fmt.Sprint(recover()); !strings.Contains(fault, "not the type of its arguments") {
			t.Error(fault)
		}
	}()
	payTool(tool.Approval("", func(context.Context, struct{ Sum int }) bool { return true }))
}

func TestAnEditCannotGetAroundARole(t *testing.T) {
	pay := payTool(tool.Approval("staff", over(50)), tool.Approval("finance", over(1000)))
	d := openDesk(t, paying(t, pay, `{"amount":5}`, middleware.Approve()))
	for _, step := range []struct {
		role, about string
		edit        string
	}{
		{"", `"amount":5}`, `{"amount":5000}`},
		{"staff", `"amount":5000}`, ""},
		{"finance", `"amount":5000}`, `{"amount":2000}`},
		{"staff", `"amount":2000}`, ""},
	} {
		if role := d.asks(step.about).Role; role != step.role {
			t.Fatalf("%s is for the role %q, want %q", step.about, role, step.role)
		}
		if step.edit == "" {
			d.answer(middleware.Approved, "")
		} else {
			d.answer(middleware.Edited, step.edit)
		}
	}
	d.ends("paid 2000")
}

func TestAChangedPreviewAsksAgain(t *testing.T) {
	balance := "100"
	preview := tool.Preview(func(context.Context, any, string) (string, error) { return balance, nil })
	d := openDesk(t, paying(t, payTool(tool.Approval("", tool.Always), preview), `{"amount":1}`))
	balance = "0"
	d.answer(middleware.Approved, "").asks(`"preview":"0"`)
	d.answer(middleware.Approved, "").ends("paid 1")
}

func TestAPreviewThatTheToolChangedAsksNoMore(t *testing.T) {
	balance := 100
	preview := tool.Preview(func(context.Context, any, string) (string, error) { return fmt.Sprint(balance), nil })
	pay := tool.New("pay", "", func(_ context.Context, p payment) (string, error) {
		balance -= p.Amount
		return fmt.Sprint("left ", balance), nil
	}, tool.Approval("", tool.Always), preview)
	crashed := false
	crashOnce := agent.Middleware{Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		result, err := next(ctx, call)
		if err == nil && !crashed {
			crashed = true
			panic("crash")
		}
		return result, err
	}}
	d := openDesk(t, paying(t, pay, `{"amount":1}`, crashOnce)).answer(middleware.Approved, "")
	d.out, d.err = d.thread.Invoke(t.Context(), nil)
	d.ends("left 99")
}
