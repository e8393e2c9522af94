package middleware

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/window"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// AllowTools offers the model only the tools that allow accepts for the current
// state and context. It asks again before a call runs, so a model that names a
// hidden tool gets nowhere. S is the state's type or a struct embedded in it.
func AllowTools[S any](allow func(ctx context.Context, s *S, tool string) bool) agent.Middleware {
	return agent.Middleware{
		Check: embeds[S],
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			s, err := agent.Embedded[S](call.State)
			if err != nil {
				return agent.Reply{}, err
			}
			call.Request.Tools = only(call.Request.Tools, func(name string) bool { return allow(ctx, s, name) })
			return next(ctx, call)
		},
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			s, err := agent.Embedded[S](call.State)
			if err != nil {
				return tool.Result{}, tool.Fatal(err)
			}
			if !allow(ctx, s, call.Name) {
				return tool.Failure(fmt.Sprintf("the tool %q is not available", call.Name)), nil
			}
			return next(ctx, call)
		},
	}
}

// PickTools has a model, best a cheap one, pick at most limit tools for each
// request, besides those named in always. It saves tokens when there are many
// tools, and is no guard: see [AllowTools].
func PickTools(picker chat.Model, limit int, always ...string) agent.Middleware {
	always = slices.Clone(always)
	return agent.Middleware{
		Check: func(state any, tools tool.Set) error {
			if picker == nil || limit <= 0 {
				return errors.New("PickTools needs a model and a positive limit")
			}
			return selection(always).check(state, tools)
		},
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			candidates := call.Request.Tools
			if len(always) > 0 {
				candidates = only(candidates, func(name string) bool { return !slices.Contains(always, name) })
			}
			if len(candidates) <= limit {
				return next(ctx, call)
			}
			picked, _, err := gyre.Once(ctx, "picked tools", func(ctx context.Context) ([]string, gyre.Update, error) {
				picked, err := pick(ctx, picker, limit, candidates, call.Request.Messages)
				return picked, nil, err
			})
			if errors.Is(err, chat.ErrRefusal) {
				return next(ctx, call) // an old message must not end every turn
			}
			if err != nil {
				return agent.Reply{}, fmt.Errorf("picking tools: %w", err)
			}
			offered := slices.Concat(always, picked)
			call.Request.Tools = only(call.Request.Tools, func(name string) bool { return slices.Contains(offered, name) })
			return next(ctx, call)
		},
	}
}

// A choice is the picker's answer.
type choice struct {
	Tools []string `json:"tools"`
}

var choiceFormat = sync.OnceValues(chat.NewFormat[choice])

func pick(ctx context.Context, picker chat.Model, limit int, tools []chat.ToolSpec, messages chat.Messages) ([]string, error) {
	const recentTokens = 2000
	format, err := choiceFormat()
	if err != nil {
		return nil, err
	}
	var menu strings.Builder
	fmt.Fprintf(&menu, "Name up to %d of these tools that the assistant in the conversation needs next, the most useful first.\n", limit)
	size := 0
	for i := range tools {
		size += len(tools[i].Name) + len(tools[i].Description) + len("\n: ")
	}
	menu.Grow(size)
	for i := range tools {
		writeAll(&menu, "\n", tools[i].Name, ": ", tools[i].Description)
	}
	recent := window.Trim(messages, recentTokens)
	answer, err := format.Extract(ctx, picker, chat.Request{
		System:   menu.String(),
		Messages: chat.Messages{chat.User(transcript(recent, 2*recentTokens))},
		Quiet:    true,
	})
	if err != nil {
		return nil, err
	}
	picked := slices.DeleteFunc(answer.Tools, func(name string) bool {
		return !slices.ContainsFunc(tools, func(t chat.ToolSpec) bool { return t.Name == name })
	})
	return picked[:min(len(picked), limit)], nil
}

// only returns the tools whose names keep accepts.
func only(tools []chat.ToolSpec, keep func(name string) bool) []chat.ToolSpec {
	return slices.DeleteFunc(slices.Clone(tools), func(t chat.ToolSpec) bool { return !keep(t.Name) })
}
