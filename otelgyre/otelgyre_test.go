package otelgyre_test

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/atexit"
	"github.com/gyregraph/gyre/otelgyre"
	"github.com/gyregraph/gyre/tool"
)

type described struct{ chat.Model }

func (described) Describe() chat.Info {
	return chat.Info{Provider: "gemini", Model: "flash", Address: "models.test:443"}
}

// runAgent takes one turn, in which every text has the word "secret".
func runAgent(t *testing.T, toolErr error, options ...otelgyre.Option) *receiver {
	r := newReceiver(t)
	answer := chat.Assistant("secret sun")
	answer.Response = &chat.Response{ID: "resp-1", Model: "flash-001", Finish: chat.FinishStop, Usage: chat.Usage{Input: 30, Output: 4, CacheRead: 20}}
	model := chattest.New(chat.Assistant("", chat.ToolCall{ID: "c1", Name: "weather", Args: `{"City":"secret city"}`}), answer)
	weather := tool.New("weather", "Tells the weather.", func(context.Context, struct{ City string }) (string, error) {
		return "secret result", toolErr
	})
	graph := must(agent.New[agent.State](agent.Config{Name: "helper", System: "secret rules", Model: described{model}, Tools: tool.Set{weather}},
		gyre.WithSaver(checkpoint.NewMemory()), gyre.WithObserver(otelgyre.New(append(options, r.options...)...))))
	must(graph.Thread("t1").Invoke(t.Context(), agent.Say[agent.State]("secret question", chat.ImageURL("https://example.com/?key=1")), gyre.RunID("r1")))
	r.flush()
	return r
}

func TestTheCommandLineCanFlushBeforeItExits(t *testing.T) {
	_ = atexit.Run(t.Context()) // those of other tests
	r := newReceiver(t)
	defer r.flush()
	graph := must(agent.New[agent.State](agent.Config{Model: chattest.New(chat.Assistant("Hello."))}, gyre.WithObserver(otelgyre.New(r.options...))))
	must(graph.Invoke(t.Context(), agent.State{Messages: chat.Messages{chat.User("Hi.")}}))
	err := atexit.Run(t.Context())
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || len(r.spans) != 4 || len(r.metrics) == 0 {
		t.Errorf("%d spans and %d metrics were sent: %v", len(r.spans), len(r.metrics), err)
	}
}

func wantTree(t *testing.T, r *receiver, want string) {
	t.Helper()
	if got := r.tree(nil, ""); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func wantAttributes(t *testing.T, r *receiver, span string, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if got := r.last(span)[key]; got != value {
			t.Errorf("%s has %s = %s, want %s", span, key, got, value)
		}
	}
}

func wantPoints(t *testing.T, r *receiver, metric string, want ...string) {
	t.Helper()
	if got := r.points(metric); !slices.Equal(got, want) {
		t.Errorf("%s:\ngot  %q\nwant %q", metric, got, want)
	}
}

func TestAgent(t *testing.T) {
	r := runAgent(t, nil)
	wantTree(t, r, `
invoke_workflow helper: done
  invoke_agent helper: done
    node agent: done
      chat flash: done
    node tools: done
      task weather: done
        execute_tool weather: done
    node agent: done
      chat flash: done`)
	wantAttributes(t, r, "invoke_agent helper", map[string]string{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"})
	wantAttributes(t, r, "chat flash", map[string]string{"gen_ai.response.id": "resp-1", "server.address": "models.test", "server.port": "443"})
	if _, timed := r.last("chat flash")["gen_ai.response.time_to_first_chunk"]; !timed {
		t.Error("the first chunk was not timed")
	}
	wantAttributes(t, r, "invoke_workflow helper", map[string]string{
		"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": "helper", "gen_ai.conversation.id": "t1", "gyre.run.id": "r1"})
	wantAttributes(t, r, "node agent", map[string]string{"gyre.path": "agent", "gyre.step": "3", "gyre.attempt": "1"})
	wantAttributes(t, r, "execute_tool weather", map[string]string{
		"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather", "gen_ai.tool.call.id": "c1"})
	wantAttributes(t, r, "chat flash", map[string]string{
		"gen_ai.provider.name": "gcp.gemini", "gen_ai.request.model": "flash", "gen_ai.response.model": "flash-001",
		"gen_ai.response.finish_reasons": "stop", "gen_ai.conversation.id": "t1",
		"gen_ai.usage.input_tokens": "30", "gen_ai.usage.output_tokens": "4", "gen_ai.usage.cache_read.input_tokens": "20"})

	const model = "[gen_ai.operation.name:chat gen_ai.provider.name:gcp.gemini gen_ai.request.model:flash"
	const answered = model + " gen_ai.response.model:flash-001"
	const server = " server.address:models.test server.port:443]"
	wantPoints(t, r, "gen_ai.client.token.usage", answered+" gen_ai.token.type:input"+server+" 30", answered+" gen_ai.token.type:output"+server+" 4")
	wantPoints(t, r, "gen_ai.client.operation.duration", answered+server+" 1", model+server+" 1")
	wantPoints(t, r, "gen_ai.client.operation.time_to_first_chunk", answered+server+" 1", model+server+" 1")
	wantPoints(t, r, "gyre.runs", "[gen_ai.workflow.name:helper gyre.outcome:done] 1")
	wantPoints(t, r, "gyre.runs.active", "[gen_ai.workflow.name:helper] 0")
	wantPoints(t, r, "gyre.run.duration", "[gen_ai.workflow.name:helper] 1")
	wantPoints(t, r, "gyre.node.duration", "[gen_ai.workflow.name:helper gyre.node:agent] 2", "[gen_ai.workflow.name:helper gyre.node:tools] 1")
	wantPoints(t, r, "gyre.tool.duration", "[gen_ai.tool.name:weather] 1")
}

func TestEachAgentsTurnHasASpan(t *testing.T) {
	r := newReceiver(t)
	inner := must(agent.New[agent.State](agent.Config{Name: "scout", Model: chattest.New(chat.Assistant("Found."))}))
	first := agent.Config{Name: "a", Model: chattest.New(chattest.Call("transfer_to_b", "{}"))}
	second := agent.Config{
		Name:  "b",
		Model: chattest.New(chattest.Call("scout", `{"task":"Look."}`), chat.Assistant("Done.")),
		Tools: tool.Set{agent.AsTool("scout", "Looks.", inner)},
	}
	swarm := must(agent.Swarm[agent.SwarmState]([]agent.Config{first, second}, gyre.WithObserver(otelgyre.New(r.options...))))
	must(swarm.Invoke(t.Context(), agent.Ask[agent.SwarmState]("Go.")))
	r.flush()
	turns := regexp.MustCompile(` *invoke_agent.*`).FindAllString(r.tree(nil, ""), -1)
	if len(turns) != 3 || turns[0] != "  invoke_agent a: done" || turns[1] != "  invoke_agent b: done" || !strings.HasSuffix(turns[2], "      invoke_agent scout: done") {
		t.Error(r.tree(nil, ""))
	}
}

func TestNoTextIsRecordedByDefault(t *testing.T) {
	for _, err := range []error{nil, errors.New("secret failure")} {
		if r := runAgent(t, err); bytes.Contains(r.raw, []byte("secret")) || len(r.spans) == 0 {
			t.Errorf("the receiver got %q", r.raw)
		}
	}
}

func TestRecordContent(t *testing.T) {
	r := runAgent(t, nil, otelgyre.RecordContent())
	wantAttributes(t, r, "execute_tool weather", map[string]string{
		"gen_ai.tool.call.arguments": `{"City":"secret city"}`, "gen_ai.tool.call.result": "secret result"})
	wantAttributes(t, r, "chat flash", map[string]string{
		"gen_ai.system_instructions": `[{"type":"text","content":"secret rules"}]`,
		"gen_ai.output.messages":     `[{"role":"assistant","parts":[{"type":"text","content":"secret sun"}],"finish_reason":"stop"}]`,
		"gen_ai.input.messages": `[{"role":"user","parts":[{"type":"text","content":"secret question"},{"type":"attachment"}]},` +
			`{"role":"assistant","parts":[{"type":"tool_call","id":"c1","name":"weather","arguments":{"City":"secret city"}}]},` +
			`{"role":"tool","parts":[{"type":"tool_call_response","id":"c1","response":"secret result"}]}]`})

	r = runAgent(t, errors.New("secret \xff failure"), otelgyre.RecordContent())
	if tree := r.tree(nil, ""); !bytes.Contains([]byte(tree), []byte("execute_tool weather: failed (secret \uFFFD failure)")) {
		t.Error(tree)
	}
}

func TestRetriesPausesAndFailures(t *testing.T) {
	type state struct{ N int }
	r, tries := newReceiver(t), 0
	fetch := gyre.NewTask("fetch", func(context.Context, int) (int, error) {
		if tries++; tries == 1 {
			return 0, chat.ErrRateLimit
		}
		return 1, nil
	}, gyre.Retry(gyre.RetryPolicy{Backoff: time.Microsecond}))
	inner := must(gyre.New[state]().AddEdge(gyre.Start, "ask").AddNode("ask", func(ctx context.Context, _ *state) (gyre.Update, error) {
		must(fetch.Call(ctx, 0))
		if _, err := gyre.Interrupt[bool](ctx, "go on?"); err != nil {
			return nil, err
		}
		panic("secret")
	}).Compile())
	thread := must(gyre.New[state]().AddSubgraph("sub", inner).AddEdge(gyre.Start, "sub").
		Compile(gyre.WithSaver(checkpoint.NewMemory()), gyre.WithObserver(otelgyre.New(r.options...)))).Thread("t")

	_, err := thread.Invoke(t.Context(), func(*state) gyre.Update { return nil })
	paused, ok := errors.AsType[*gyre.Paused](err)
	if !ok {
		t.Fatal(err)
	}
	if _, err := thread.Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, true)); err == nil {
		t.Fatal("the panic was lost")
	}
	r.flush()
	wantTree(t, r, `
invoke_workflow graph: paused
  node sub: paused
    node ask: paused
      task fetch: failed (rate_limit)
      task fetch: done
invoke_workflow graph: failed (panic)
  node sub: failed (panic)
    node ask: failed (panic)`)
	wantAttributes(t, r, "task fetch", map[string]string{"gyre.path": "sub/ask/fetch", "gyre.attempt": "2"})
	wantPoints(t, r, "gyre.runs", "[gen_ai.workflow.name:graph gyre.outcome:failed] 1", "[gen_ai.workflow.name:graph gyre.outcome:paused] 1")
}

type queue struct{}

func (queue) QueueDepth(context.Context) (int, int, error) { return 7, 2, nil }

func TestObserveQueue(t *testing.T) {
	r := newReceiver(t)
	must(otelgyre.ObserveQueue(queue{}, r.options...))
	r.flush()
	wantPoints(t, r, "gyre.queue.depth", "[gyre.run.state:pending] 7", "[gyre.run.state:running] 2")
}
