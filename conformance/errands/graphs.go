package errands

import (
	"context"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/a2a"
	"github.com/gyregraph/gyre/server/agui"
	"github.com/gyregraph/gyre/server/mcp"
	"github.com/gyregraph/gyre/tool"
)

// Work stands for a side effect whose name is unique in its thread. It returns [Result] of the name.
type Work func(ctx context.Context, name string) string

// Result is what a piece of work leaves in its thread.
func Result(name string) string { return "done(" + name + ")" }

// Protocols returns the options that a server needs for the errands.
func Protocols() []server.Option { return []server.Option{mcp.Serve(), a2a.Serve(), agui.Serve()} }

// Graphs returns the graphs that a server needs for the errands.
func Graphs(do Work) ([]gyre.Hostable, error) {
	clerk, err := newClerk(do)
	if err != nil {
		return nil, err
	}
	till, err := newTill(do)
	return []gyre.Hostable{clerk, till}, err
}

// receipt is the clerk's last reply if it has read each message once.
const receipt = "done(reply) to human:Pay. ai:done(plan) tool:done(look) tool:done(pay)"

// newClerk returns an agent that makes two calls, of which one asks a question, and then recites what it has read.
func newClerk(do Work) (gyre.Hostable, error) {
	model := chattest.Func(func(ctx context.Context, req chat.Request) (chat.Message, error) {
		if req.Messages.Last().Role == chat.RoleUser {
			look := chat.ToolCall{ID: "1", Name: "look", Args: "{}"}
			pay := chat.ToolCall{ID: "2", Name: "pay", Args: "{}"}
			return chat.Assistant(do(ctx, "plan"), look, pay), nil
		}
		words := []string{do(ctx, "reply"), "to"}
		for _, m := range req.Messages {
			words = append(words, fmt.Sprint(m.Role, ":", m.Text()))
		}
		return chat.Assistant(strings.Join(words, " ")), nil
	})
	look := tool.New("look", "Looks.", func(ctx context.Context, _ struct{}) (string, error) { return do(ctx, "look"), nil })
	pay := tool.New("pay", "Pays.", func(ctx context.Context, _ struct{}) (string, error) {
		if sure, err := gyre.Interrupt[bool](ctx, "Are you sure?"); err != nil || !sure {
			return "", err
		}
		return do(ctx, "pay"), nil
	})
	return agent.New[agent.State](agent.Config{Name: "clerk", Model: model, Tools: tool.Set{look, pay}})
}

type tillState struct {
	Posts []string `json:"posts" gyre:"append"`
	Log   []string `json:"log" gyre:"append"`
}

// newTill returns a graph that waits for an answer beside a subgraph which receives two signals, and then receives a third.
func newTill(do Work) (gyre.Hostable, error) {
	receive := func(ctx context.Context, s *tillState) (gyre.Update, error) {
		coin, err := gyre.Receive[string](ctx, "coin")
		if err != nil {
			return nil, err
		}
		return gyre.Append(&s.Log, do(ctx, coin)), nil
	}
	ask := func(ctx context.Context, s *tillState) (gyre.Update, error) {
		answer, err := gyre.Interrupt[string](ctx, "Whose?")
		if err != nil {
			return nil, err
		}
		return gyre.Append(&s.Log, do(ctx, answer)), nil
	}
	count, err := gyre.New[tillState]().AddNode("first", receive).AddNode("second", receive).
		AddEdge(gyre.Start, "first").AddEdge("first", "second").Compile()
	if err != nil {
		return nil, err
	}
	return gyre.New[tillState]().AddNode("ask", ask).AddSubgraph("count", count).AddNode("third", receive).
		AddEdge(gyre.Start, "ask").AddEdge(gyre.Start, "count").AddJoin([]string{"ask", "count"}, "third").
		Compile(gyre.WithName("till"))
}
