package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

func newKinds(db database, w *workLog) []kind {
	with := gyre.WithSaver(db)
	return []kind{orders(w, with), quotes(w, with), guarded(w, with), plain(w, with), team(w, with)}
}

type order struct {
	Item   string         `json:"item"`
	Log    []string       `json:"log" gyre:"append"`
	Seen   map[string]int `json:"seen" gyre:"merge"`
	Margin int            `json:"margin" gyre:"private,add"`
}

// orders has sends to nested subgraphs, a worker, a called graph, a join, a breakpoint and a sleep.
func orders(w *workLog, with gyre.CompileOption) kind {
	step := func(name string) gyre.NodeFunc[order] {
		return func(ctx context.Context, o *order) (gyre.Update, error) {
			result, err := w.do(ctx, name+"-"+o.Item)
			gyre.Emit(ctx, result)
			return gyre.Updates{gyre.Append(&o.Log, result), gyre.Add(&o.Seen, map[string]int{name: 1}), gyre.Add(&o.Margin, 1)}, err
		}
	}
	sign := func(ctx context.Context, o *order) (gyre.Update, error) {
		first, err := gyre.Interrupt[string](ctx, map[string]any{"sign": o.Item, "note": "<é & ü>", "sum": 1.5})
		if err != nil {
			return nil, err
		}
		second, err := gyre.InterruptWithin(ctx, 24*time.Hour, *o, "nobody")
		return gyre.Append(&o.Log, first+second), err
	}
	type slip struct {
		Item string   `json:"item"`
		Log  []string `json:"log" gyre:"append"`
	}
	stamp := must(gyre.New[slip]().AddNode("stamp", func(ctx context.Context, s *slip) (gyre.Update, error) {
		answer, err := gyre.Interrupt[string](ctx, "stamp "+s.Item)
		if err != nil {
			return nil, err
		}
		result, err := w.do(ctx, "stamp-"+s.Item)
		return gyre.Append(&s.Log, result+answer), err
	}).AddEdge(gyre.Start, "stamp").Compile())
	review := must(gyre.New[order]().AddNode("check", step("check")).AddNode("sign", sign).
		AddEdge(gyre.Start, "check").AddEdge("check", "sign").Compile())
	branch := must(gyre.New[slip]().AddSubgraph("stamp", stamp).AddEdge(gyre.Start, "stamp").Compile())
	call := func(ctx context.Context, o *order) (gyre.Update, error) {
		out, err := stamp.Invoke(ctx, slip{Item: o.Item + "-called", Log: o.Log})
		return gyre.Append(&o.Log, fmt.Sprint(len(out.Log))), err
	}
	weigh := gyre.NewWorker("weigh", func(ctx context.Context, o *order, part string) (gyre.Update, error) {
		result, err := w.do(ctx, "weigh-"+o.Item+part)
		return gyre.Append(&o.Log, result), err
	})
	parts := func(o *order) gyre.Route {
		route := append(weigh.Send("1", "2"), gyre.Send("branch", slip{Item: o.Item + "-a"})...)
		return append(route, gyre.Send("branch", slip{Item: o.Item + "-b"})...)
	}
	graph := must(gyre.New[order]().
		AddNode("take", step("take")).AddSubgraph("review", review).AddNode("pack", step("pack")).AddNode("label", step("label")).
		AddNode("call", call).AddWorker(weigh).AddSubgraph("branch", branch).AddNode("ship", step("ship"), gyre.Defer()).
		AddEdge(gyre.Start, "take").AddEdge("take", "pack").AddEdge("take", "label").AddEdge("pack", "review").
		AddJoin([]string{"review", "label"}, "call").AddFanOut("call", parts, "weigh", "branch").AddEdge("weigh", "ship").
		Compile(with, gyre.WithName("orders"), gyre.BreakBefore("ship")))
	input := func(item string) func(*order) gyre.Update {
		return func(o *order) gyre.Update { return gyre.Set(&o.Item, item) }
	}
	return newKind("orders", graph, graph.Thread, input, "+ada", 10)
}

// quotes has nested tasks, and keeps a value between turns.
func quotes(w *workLog, with gyre.CompileOption) kind {
	leaf := gyre.NewTask("leaf", w.do)
	branch := gyre.NewTask("branch", func(ctx context.Context, name string) ([]string, error) {
		if _, err := gyre.Interrupt[bool](ctx, name); err != nil {
			return nil, err
		}
		return leaf.Map(ctx, []string{name + "1", name + "2"})
	})
	graph := must(gyre.NewEntrypoint("quotes", func(ctx context.Context, name string) (string, error) {
		if _, err := leaf.Call(ctx, name); err != nil {
			return "", err
		}
		results, err := branch.Map(ctx, []string{name + "-a", name + "-b"})
		if err != nil {
			return "", err
		}
		if _, err := gyre.Interrupt[bool](ctx, results); err != nil {
			return "", err
		}
		earlier, err := gyre.Kept[string](ctx)
		all := fmt.Sprint(earlier, results)
		return all, errors.Join(err, gyre.Keep(ctx, all))
	}, with))
	return newKind("quotes", graph, graph.Thread, graph.Input, true, 5)
}

type deskState struct {
	agent.State
	middleware.Spending
	middleware.TodoList
}

// model calls the tools when it is spoken to, and answers when it has their results.
func model(w *workLog, who string, tools ...string) chat.Model {
	return chattest.Func(func(ctx context.Context, req chat.Request) (chat.Message, error) {
		var topic string
		called := false
		for _, m := range req.Messages {
			switch {
			case m.Role == chat.RoleUser && !strings.Contains(m.Text(), " "): // not a handover
				topic = m.Text()
				called = false
			case strings.HasPrefix(m.ToolCallID, who):
				called = true
			}
		}
		text, err := w.do(ctx, fmt.Sprint(who, "-", topic, "-", called))
		reply := chat.Assistant(text)
		for _, name := range tools {
			id := who + "-" + topic + "-" + name
			args := fmt.Sprintf(`{"task": %q}`, id)
			if name == "write_todos" {
				args = `{"todos": [{"content": "pay", "status": "pending"}]}`
			} else if strings.HasPrefix(name, "transfer") {
				args = `{}`
			}
			if !called {
				reply.ToolCalls = append(reply.ToolCalls, chat.ToolCall{ID: id, Name: name, Args: args})
			}
		}
		return reply, err
	})
}

func tools(w *workLog) tool.Set {
	type args struct {
		Task string `json:"task"`
	}
	run := func(ctx context.Context, a args) (string, error) {
		result, err := w.do(ctx, a.Task)
		if err != nil {
			return "", tool.Fatal(err)
		}
		return result, nil
	}
	return tool.Set{tool.New("look", "Looks.", run), tool.New("pay", "Pays.", run)}
}

var approved = middleware.Approval{Decision: middleware.Approved}

func say[S any, P agent.StatePointer[S]](text string) func(*S) gyre.Update {
	return agent.Say[S, P](text)
}

// guarded is an agent with the library's middleware, some of its own that pauses
// after a call, and an agent as a tool.
func guarded(w *workLog, with gyre.CompileOption) kind {
	helper := must(agent.New[agent.State](agent.Config{
		Model: model(w, "helper", "look", "pay"), Tools: tools(w), Middleware: []agent.Middleware{middleware.Approve("pay")},
	}))
	confirm := agent.Middleware{
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			reply, err := next(ctx, call)
			if err == nil {
				_, err = gyre.Interrupt[middleware.Approval](ctx, reply.Message.Text())
			}
			return reply, err
		},
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			result, err := next(ctx, call)
			if err == nil && call.Name == "look" {
				_, err = gyre.Interrupt[middleware.Approval](ctx, call.ID)
			}
			return result, err
		},
	}
	graph := must(agent.New[deskState](agent.Config{
		Name:  "guarded",
		Model: model(w, "lead", "look", "pay", "write_todos", "helper"),
		Tools: append(tools(w), agent.AsTool("helper", "Helps.", helper)),
		Middleware: []agent.Middleware{
			middleware.Redact(),
			middleware.Limit(middleware.Limits{Turn: middleware.Counts{ToolCalls: 20}, Thread: middleware.Counts{ModelCalls: 100}}),
			middleware.Summarize(middleware.Summary{MaxTokens: 80_000}),
			middleware.ClearToolResults(80_000, 3),
			middleware.Todos(),
			confirm,
			middleware.Approve("pay"),
			middleware.RetryTools(gyre.RetryPolicy{}),
			middleware.RetryModel(gyre.RetryPolicy{}),
		},
	}, with))
	return newKind("guarded", graph, graph.Thread, say[deskState], approved, 8)
}

// plain is an agent without middleware, whose calls are journaled in another way.
func plain(w *workLog, with gyre.CompileOption) kind {
	graph := must(agent.New[agent.State](agent.Config{Name: "plain", Model: model(w, "lead", "look", "pay"), Tools: tools(w)}, with))
	return newKind("plain", graph, graph.Thread, say[agent.State], nil, 4)
}

func team(w *workLog, with gyre.CompileOption) kind {
	billing := agent.Config{
		Name: "billing", Description: "Pays.", Model: model(w, "billing", "look", "pay"), Tools: tools(w),
		Middleware: []agent.Middleware{middleware.Approve("pay")},
	}
	lead := agent.Config{Name: "lead", Model: model(w, "lead", "transfer_to_billing")}
	graph := must(agent.Supervisor[agent.State](lead, []agent.Config{billing}, with, gyre.WithName("team")))
	return newKind("team", graph, graph.Thread, say[agent.State], approved, 6)
}

// timer waits for a deadline and then sleeps, each for as many seconds as it is given.
func timer(w *workLog) gyre.Hostable {
	return must(gyre.NewEntrypoint("timer", func(ctx context.Context, seconds int) (string, error) {
		wait := time.Duration(seconds) * time.Second
		answer, err := gyre.InterruptWithin(ctx, wait, "Anyone?", "nobody")
		if err != nil {
			return "", err
		}
		if err := gyre.Sleep(ctx, wait); err != nil {
			return "", err
		}
		word, _ := gyre.Setting[string](ctx, "word")
		return w.do(ctx, answer+word)
	}))
}
