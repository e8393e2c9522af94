package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

// history has two turns, each with a round of two calls and a round of one.
func history() chat.Messages {
	messages := chat.Messages{chat.System("rules")}
	for turn := range 2 {
		messages = append(messages, chat.User(fmt.Sprint("question ", turn)))
		for round, n := range []int{2, 1} {
			reply := chat.Assistant("")
			var results chat.Messages
			for i := range n {
				call := chat.ToolCall{ID: fmt.Sprint(turn, round, i), Name: "t", Args: "{}"}
				reply.ToolCalls = append(reply.ToolCalls, call)
				results = append(results, call.Result(strings.Repeat("x", 60)))
			}
			messages = append(append(messages, reply), results...)
		}
		if turn == 0 {
			messages = append(messages, chat.Assistant("answer"))
		}
	}
	return messages
}

// send runs an agent on messages. It returns the conversation as m passed it
// on, before any model could repair it, and as it ended up in the state.
func send(t *testing.T, m agent.Middleware, messages chat.Messages) (sent, stored chat.Messages) {
	t.Helper()
	spy := agent.Middleware{Model: func(_ context.Context, call agent.ModelCall, _ agent.ModelFunc) (agent.Reply, error) {
		sent = call.Request.Messages
		return agent.Reply{Message: ok}, nil
	}}
	thread := agenttest.Thread[state](t, agent.Config{Model: chattest.New(chat.Assistant("in short")), Middleware: use(m, spy)})
	out, err := thread().Invoke(t.Context(), func(s *state) gyre.Update { return gyre.Append(&s.Messages, messages...) })
	if err != nil {
		t.Fatal(err)
	}
	return sent, out.Messages
}

func TestEveryCutIsValid(t *testing.T) {
	lengths := map[string]map[int]bool{"trim": {}, "summarize": {}}
	for budget := 1; budget < 240; budget++ {
		for name, m := range map[string]agent.Middleware{
			"trim":      middleware.Trim(budget),
			"summarize": middleware.Summarize(middleware.Summary{MaxTokens: budget + 1, KeepTokens: budget}),
		} {
			sent, stored := send(t, m, history())
			lengths[name][len(sent)] = true
			agenttest.Expect(t, sent.Repair(), nil, agenttest.Trail(sent))
			agenttest.Expect(t, sent, nil, "rules | *t() | =x*")
			if sent[1].Role != chat.RoleUser {
				t.Fatalf("%s(%d) starts with %s", name, budget, sent[1].Role)
			}
			if name == "trim" {
				sent = history()
			}
			agenttest.Expect(t, stored, nil, agenttest.Trail(sent)+" | ok")
		}
	}
	if len(lengths["trim"]) < 3 || len(lengths["summarize"]) < 6 {
		t.Errorf("cut only to %v", lengths)
	}
}

func TestTrimKeepsTheQuestion(t *testing.T) {
	for budget, want := range map[int]string{1: "rules | question 1 | t() | =X", 120: "rules | question 1 | t()t() | =X | =X | t() | =X"} {
		sent, _ := send(t, middleware.Trim(budget), history())
		agenttest.Expect(t, sent, nil, strings.ReplaceAll(want, "X", strings.Repeat("x", 60)))
	}
}

func TestClearToolResults(t *testing.T) {
	for _, c := range []struct{ maxTokens, keep, cleared int }{{1000, 0, 0}, {10, 2, 4}, {10, 0, 5}} {
		sent, stored := send(t, middleware.ClearToolResults(c.maxTokens, c.keep), history())
		if got := strings.Count(agenttest.Trail(sent), "cleared"); got != c.cleared {
			t.Errorf("%+v: cleared %d", c, got)
		}
		agenttest.Expect(t, sent, nil, "* | =x*x")
		agenttest.Expect(t, stored, nil, agenttest.Trail(history())+" | ok")
	}
}

// Runs share the middleware, and a model may keep its requests.
func TestClearToolResultsRoundAfterRound(t *testing.T) {
	const rounds, keep = 40, 3
	echo := tool.New("echo", "", func(_ context.Context, args struct{ Text string }) (string, error) { return args.Text, nil })
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		sent := agenttest.Trail(req.Messages)
		t.Cleanup(func() {
			if kept := agenttest.Trail(req.Messages); kept != sent {
				t.Errorf("a request changed from %s to %s", sent, kept)
			}
		})
		text, results := req.Messages[0].Text(), (len(req.Messages)-1)/3*2
		want := slices.Repeat([]string{text}, results)
		for i := range results - keep {
			want[i] = "[This result was cleared to save space.]"
		}
		var got []string
		for _, m := range req.Messages {
			if m.Role == chat.RoleTool {
				got = append(got, m.Text())
			}
		}
		if !slices.Equal(got, want) {
			return chat.Message{}, fmt.Errorf("got the results %q, want %q", got, want)
		}
		if args := `{"Text":"` + text + `"}`; results < 2*rounds {
			return agenttest.Calls("echo", args, "echo", args), nil
		}
		return ok, nil
	})
	graph, err := agent.New[state](agent.Config{Model: model, Tools: tool.Set{echo}, Middleware: use(middleware.ClearToolResults(1, keep))})
	if err != nil {
		t.Fatal(err)
	}
	var runs sync.WaitGroup
	for _, letter := range []string{"a", "b", "c", "d"} {
		runs.Go(func() {
			out, err := graph.Invoke(t.Context(), agent.Ask[state](strings.Repeat(letter, 60)))
			if err != nil || strings.Contains(agenttest.Trail(out.Messages), "cleared") {
				t.Errorf("%v; the state is %s", err, agenttest.Trail(out.Messages))
			}
		})
	}
	runs.Wait()
}

func TestASummaryIsQuietAndWrittenOnce(t *testing.T) {
	writer := chattest.New(chat.Assistant("in short"))
	first := chat.Assistant("hello")
	first.Response = &chat.Response{Usage: chat.Usage{Input: 5000, Output: 1}} // far more than it looks
	replies := 0
	model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		if replies++; replies == 2 {
			return chat.Message{}, chat.ErrUnavailable
		} else if replies == 1 {
			return first, nil
		}
		return ok, nil
	})
	summarize := middleware.Summarize(middleware.Summary{MaxTokens: 1000, KeepTokens: 1, Model: writer})
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Middleware: use(summarize)})
	shown := ""
	for _, input := range []func(*state) gyre.Update{say("I am Ada"), say("who am I?"), nil} {
		for event := range thread().Stream(t.Context(), input) {
			if delta, isDelta := event.Data.(chat.Delta); isDelta {
				shown += delta.Text
			}
		}
	}
	snapshot, err := thread().State(t.Context())
	agenttest.Expect(t, snapshot.State.Messages, err, "A summary*in short | who am I? | ok")
	if requests := writer.Requests(); shown != "hellook" || len(requests) != 1 || requests[0].Messages[0].Text() != "human: I am Ada\nai: hello\n" {
		t.Errorf("showed %q after %+v", shown, requests)
	}
}

func TestARefusedSummaryOrChoiceOfToolsEndsNoTurn(t *testing.T) {
	refuses, _ := failing(false, slices.Repeat([]error{chat.ErrRefusal}, 4)...)
	thread := agenttest.Thread[agent.State](t, agent.Config{
		Model: chattest.New(ok, ok),
		Tools: tool.Set{new(agenttest.Adder).Tool(), agenttest.Simple("other", nil)},
		Middleware: use(
			middleware.Summarize(middleware.Summary{MaxTokens: 8, KeepTokens: 1, Model: refuses}),
			middleware.PickTools(refuses, 1)),
	})
	_, first := thread().Invoke(t.Context(), agent.Say[agent.State]("one"))
	out, err := thread().Invoke(t.Context(), agent.Say[agent.State]("two"))
	agenttest.Expect(t, out.Messages, errors.Join(first, err), "one | ok | two | ok")
}
