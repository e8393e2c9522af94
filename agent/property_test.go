package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

// A world is a model, a tool and a person who act at random, and a record of
// which calls really finished.
type world struct {
	mu       sync.Mutex
	plan     []int // how many calls each coming reply makes
	fuse     int   // the run is cancelled when so many more things have happened
	cancel   func()
	calls    int
	finished map[string]bool // by call ID; false once an edit has removed the result
	began    map[string]bool // by call ID
	faults   []string
}

func (w *world) tick() {
	if w.fuse--; w.fuse == 0 {
		w.cancel()
	}
}

func (w *world) reply(_ context.Context, req chat.Request) (chat.Message, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tick()
	w.inspect(req.Messages)
	reply := chat.Assistant("some words here")
	if len(w.plan) > 0 && !req.Quiet {
		for range w.plan[0] {
			w.calls++
			id := fmt.Sprint("c", w.calls)
			name := []string{"work", "work", "guarded"}[w.calls%3]
			reply.ToolCalls = append(reply.ToolCalls, chat.ToolCall{ID: id, Name: name, Args: `{"ID":"` + id + `"}`})
		}
		w.plan = w.plan[1:]
	}
	return reply, nil
}

func (w *world) inspect(messages chat.Messages) {
	var waiting []chat.ToolCall
	for _, m := range append(slices.Clip(messages), chat.User("the end")) {
		switch {
		case m.Role != chat.RoleTool && len(waiting) == 0:
			waiting = m.ToolCalls
		case len(waiting) == 0 || waiting[0].ID != m.ToolCallID:
			w.faults = append(w.faults, "calls and results do not pair up: "+agenttest.Trail(messages))
			return
		case w.finished[m.ToolCallID] && m.Text() != "did "+m.ToolCallID:
			w.faults = append(w.faults, "the result of "+m.ToolCallID+" is lost: "+agenttest.Trail(messages))
			return
		case w.began[m.ToolCallID] && strings.Contains(m.Text(), "did not run"):
			w.faults = append(w.faults, m.ToolCallID+" began, but reads as not run: "+agenttest.Trail(messages))
			return
		default:
			waiting = waiting[1:]
		}
	}
}

func (w *world) work(ctx context.Context, args struct{ ID string }) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.began[args.ID] = true
	w.tick()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if w.finished[args.ID] {
		w.faults = append(w.faults, args.ID+" ran twice")
	}
	w.finished[args.ID] = true
	w.tick()
	return "did " + args.ID, nil
}

func (w *world) remove(s *state, gone chat.Messages) gyre.Update {
	var markers chat.Messages
	for _, m := range gone {
		delete(w.finished, m.ToolCallID)
		delete(w.began, m.ToolCallID)
		markers = append(markers, chat.Remove(m.ID))
	}
	return gyre.Append(&s.Messages, markers...)
}

func TestAConversationStaysValid(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		w := &world{finished: map[string]bool{}, began: map[string]bool{}}
		config := agent.Config{Model: chattest.Func(w.reply)}
		for _, name := range []string{"work", "guarded"} {
			options := rapid.SampledFrom([][]tool.Option{nil, nil, {tool.Ordered()}, {tool.Approval("", tool.Always)}})
			config.Tools = append(config.Tools, tool.New(name, "", w.work, options.Draw(rt, "options")...))
		}
		for _, m := range []agent.Middleware{
			middleware.Approve("guarded"),
			middleware.Summarize(middleware.Summary{MaxTokens: rapid.IntRange(10, 200).Draw(rt, "summarize")}),
			middleware.Trim(rapid.IntRange(1, 200).Draw(rt, "trim")),
		} {
			if rapid.Bool().Draw(rt, "use") {
				config.Middleware = append(config.Middleware, m)
			}
		}
		thread := agenttest.Thread[state](t, config)
		run := func(rt *rapid.T, input func(*state) gyre.Update, options ...gyre.RunOption) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			w.plan = rapid.SliceOfN(rapid.IntRange(1, 3), 0, 3).Draw(rt, "plan")
			w.fuse, w.cancel = rapid.IntRange(0, 12).Draw(rt, "fuse"), cancel
			if _, err := thread().Invoke(ctx, input, options...); err != nil && ctx.Err() == nil && !errors.As(err, new(*gyre.Paused)) {
				rt.Fatal(err)
			}
		}
		edit := func(rt *rapid.T, change func(s *state, at int) gyre.Update) {
			node, at := rapid.SampledFrom([]string{"agent", "tools"}).Draw(rt, "as"), rapid.IntRange(0, 99).Draw(rt, "at")
			must(thread().EditAs(t.Context(), node, func(s *state) gyre.Update {
				if len(s.Messages) == 0 {
					return nil
				}
				return change(s, at%len(s.Messages))
			}))
		}
		must(thread().Invoke(t.Context(), say("hello")))
		rt.Repeat(map[string]func(*rapid.T){
			"turn": func(rt *rapid.T) { run(rt, say("go")) },
			"continue": func(rt *rapid.T) {
				var answers []gyre.RunOption
				for _, q := range must(thread().State(t.Context())).Questions {
					answers = append(answers, gyre.Answer(q.ID, middleware.Approval{Decision: middleware.Approved}))
				}
				if len(answers) > 0 && rapid.Bool().Draw(rt, "with a message") {
					answers = append(answers, gyre.Input(say("and")))
				}
				run(rt, nil, answers...)
			},
			"remove": func(rt *rapid.T) {
				edit(rt, func(s *state, at int) gyre.Update { return w.remove(s, s.Messages[at:at+1]) })
			},
			"cut": func(rt *rapid.T) {
				edit(rt, func(s *state, at int) gyre.Update { return w.remove(s, s.Messages[:at]) })
			},
			"interject": func(rt *rapid.T) {
				edit(rt, func(s *state, _ int) gyre.Update { return say("wait")(s) })
			},
			"": func(rt *rapid.T) {
				if len(w.faults) > 0 {
					rt.Fatal(w.faults[0])
				}
			},
		})
	})
}
