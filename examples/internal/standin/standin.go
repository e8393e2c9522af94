// Package standin lets the examples run with no key and no network. Each model
// here is a few rules that read the question, ask for a tool and answer from its
// result, through the same interface as a real model.
package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

// Announce says on standard error that a stand-in takes the place of something.
func Announce(what, variables string) {
	fmt.Fprintf(os.Stderr, "Using a small rule-based stand-in for %s. For the real thing, set %s in .env.\n", what, variables)
}

// A turn is a request, split at the person's latest message.
type turn struct {
	chat.Request
	question string
	since    chat.Messages
}

func model(rules func(turn) chat.Message) chat.Model {
	return chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		t := turn{Request: req}
		for i, m := range slices.Backward(req.Messages) {
			if m.Role == chat.RoleUser {
				t.question, t.since = m.Text(), req.Messages[i+1:]
				break
			}
		}
		return rules(t), nil
	})
}

// results returns what the tools with these names have said in this turn.
func (t turn) results(tools ...string) chat.Messages {
	return slices.DeleteFunc(slices.Clone(t.since), func(m chat.Message) bool {
		return m.Role != chat.RoleTool || !slices.Contains(tools, m.Name)
	})
}

func (t turn) offers(tool string) bool {
	return slices.ContainsFunc(t.Tools, func(spec chat.ToolSpec) bool { return spec.Name == tool })
}

type object = map[string]any

func call(tool string, args object) chat.ToolCall {
	data, _ := json.Marshal(args) // they are strings and numbers
	return chat.ToolCall{Name: tool, Args: string(data)}
}

func ask(tool string, args object) chat.Message { return chat.Assistant("", call(tool, args)) }

func say(format string, args ...any) chat.Message {
	return chat.Assistant(fmt.Sprintf(format, args...))
}

// decode reads a tool's JSON result, and reports whether it is one.
func decode[T any](result chat.Message) (value T, ok bool) {
	ok = !result.IsError && json.Unmarshal([]byte(result.Text()), &value) == nil
	return value, ok
}

// reason returns why a tool failed, to go inside a sentence.
func reason(result chat.Message) string {
	return cmp.Or(strings.TrimSuffix(strings.TrimPrefix(result.Text(), "Error: "), "."), "it failed")
}
