// Package agenttest holds what the tests of agents and middleware share.
package agenttest

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

// Calls returns a reply with a call for each pair of a name and arguments.
func Calls(pairs ...string) chat.Message {
	reply := chat.Assistant("")
	for i := 0; i < len(pairs); i += 2 {
		reply.ToolCalls = append(reply.ToolCalls, chat.ToolCall{Name: pairs[i], Args: pairs[i+1]})
	}
	return reply
}

// Trail renders a conversation on one line: "go | add() | =3 | !Error: no | ~part".
func Trail(messages chat.Messages) string {
	var parts []string
	for _, m := range messages {
		text := m.Text()
		for _, call := range m.ToolCalls {
			text += call.Name + "()"
		}
		switch {
		case m.IsError:
			text = "!" + text
		case m.Role == chat.RoleTool:
			text = "=" + text
		case m.Partial:
			text = "~" + text
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " | ")
}

// Expect fails the test unless err is nil and the messages have this [Trail],
// in which * stands for any text.
func Expect(t testing.TB, messages chat.Messages, err error, want string) {
	t.Helper()
	pattern := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\*`, ".*") + "$"
	if got := Trail(messages); err != nil || !regexp.MustCompile(pattern).MatchString(got) {
		t.Fatalf("error: %v\n got: %s\nwant: %s", err, got, want)
	}
}

// Questions returns the n questions of the pause that err must be.
func Questions(t testing.TB, err error, n int) []gyre.Question {
	t.Helper()
	paused, ok := errors.AsType[*gyre.Paused](err)
	if !ok || len(paused.Questions) != n {
		t.Fatalf("want a pause with %d questions, got %v", n, err)
	}
	return paused.Questions
}

// Thread returns a function that opens one thread of an agent, each time with a
// new graph, as after a restart.
func Thread[S any, P agent.StatePointer[S]](t testing.TB, config agent.Config) func() *gyre.Thread[S] {
	saver := checkpoint.NewMemory()
	return func() *gyre.Thread[S] {
		t.Helper()
		graph, err := agent.New[S, P](config, gyre.WithSaver(saver))
		if err != nil {
			t.Fatal(err)
		}
		return graph.Thread("thread")
	}
}

// An Adder has the tool add, and counts how often that ran.
type Adder struct{ Runs atomic.Int32 }

// Tool returns the tool add, which takes a and b.
func (a *Adder) Tool() *tool.Tool {
	return tool.New("add", "Adds two integers.", func(_ context.Context, args struct {
		A int `json:"a"`
		B int `json:"b"`
	}) (int, error) {
		a.Runs.Add(1)
		return args.A + args.B, nil
	})
}

// Simple makes a tool without arguments.
func Simple(name string, fn func(context.Context) (string, error)) *tool.Tool {
	return tool.New(name, "", func(ctx context.Context, _ struct{}) (string, error) { return fn(ctx) })
}
