package trials

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/conformance/errands"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/tool"
)

// A job is a series of calls on one thread.
type job []call

// A call returns its outcome as text, and is safe to repeat until it has done so.
type call func(ctx context.Context, thread string) (outcome string, err error)

// A work function stands for a side effect whose name is unique in its thread.
type work func(ctx context.Context, name string) (result string)

var jobKinds = []string{"agent", "subgraphs", "tasks", "inbox"}

// newJobs makes a job of each kind. They report each piece of work that
// starts, and whether the thread holds its result already.
func newJobs(saver, records checkpoint.Saver, report func(thread, name, taskID string, recorded bool)) map[string]job {
	do := func(ctx context.Context, name string) string {
		thread, _ := gyre.Setting[string](ctx, "thread")
		report(thread, name, gyre.TaskID(ctx), recorded(records, thread, name))
		return errands.Result(name)
	}
	with := gyre.WithSaver(saver)
	return map[string]job{
		"agent":     agentJob(do, with),
		"subgraphs": subgraphJob(do, with),
		"tasks":     taskJob(do, with),
		"inbox":     inboxJob(do, with),
	}
}

func recorded(saver checkpoint.Saver, thread, name string) bool {
	var export strings.Builder
	err := threadlog.Export(context.Background(), saver, thread, &export)
	return strings.Contains(must(export.String(), err), errands.Result(name))
}

// unbroken returns the outcomes of each kind of job when nothing goes wrong.
func unbroken(t *testing.T) map[string][]string {
	saver, outcomes := checkpoint.NewMemory(), map[string][]string{}
	var started sync.Map
	for kind, calls := range newJobs(saver, saver, func(thread, name, _ string, _ bool) { started.Store(name, thread) }) {
		for _, call := range calls {
			outcomes[kind] = append(outcomes[kind], must(call(t.Context(), kind)))
		}
		if last := outcomes[kind][len(calls)-1]; !strings.HasPrefix(last, "asks [] ") {
			t.Fatalf("%s ends with %s", kind, last)
		}
	}
	for name, thread := range started.Range {
		if !recorded(saver, thread.(string), name.(string)) {
			t.Fatalf("the result of %s is not in the export, so a repeat would go unnoticed", name)
		}
	}
	return outcomes
}

// script makes a job of inputs. A nil one gives the answer to the first question.
func script[S any](threads func(string) *gyre.Thread[S], show func(S) string, answer any, inputs ...func(*S) gyre.Update) (calls job) {
	for i, input := range inputs {
		calls = append(calls, func(ctx context.Context, id string) (string, error) {
			thread, options := threads(id), []gyre.RunOption{gyre.RunID(strconv.Itoa(i)), gyre.WaitIfBusy()}
			if input == nil {
				snapshot, err := thread.State(ctx)
				if err != nil {
					return "", err
				}
				if len(snapshot.Questions) > 0 {
					options = append(options, gyre.Answer(snapshot.Questions[0].ID, answer))
				}
			}
			state, err := thread.Invoke(gyre.WithSettings(ctx, map[string]any{"thread": id}), input, options...)
			var asking []string
			if paused, ok := err.(*gyre.Paused); ok { //nolint:errorlint // a pause joined to a failure is a failure
				for _, q := range paused.Questions {
					asking = append(asking, q.Path)
				}
				err = nil
			}
			return fmt.Sprintf("asks %q with %q", asking, show(state)), err
		})
	}
	return calls
}

// agentJob has two turns, with parallel calls, approvals and an agent as a tool.
func agentJob(do work, with gyre.CompileOption) job {
	type args struct {
		Name string `json:"name"`
	}
	run := func(ctx context.Context, a args) (string, error) { return do(ctx, a.Name), nil }
	model := func(who string, tools ...string) chat.Model {
		return chattest.Func(func(ctx context.Context, req chat.Request) (chat.Message, error) {
			turn := fmt.Sprint(who, "-", req.Messages[0].Text(), "-", len(req.Messages))
			reply := chat.Assistant(do(ctx, turn))
			for i, name := range tools {
				id := fmt.Sprint(turn, "-", name, i)
				if req.Messages.Last().Role == chat.RoleUser {
					member := map[bool]string{true: "task", false: "name"}[name == "helper"]
					reply.ToolCalls = append(reply.ToolCalls, chat.ToolCall{ID: id, Name: name, Args: fmt.Sprintf(`{%q:%q}`, member, id)})
				}
			}
			return reply, nil
		})
	}
	look, pay := tool.New("look", "Looks.", run), tool.New("pay", "Pays.", run)
	approve := []agent.Middleware{middleware.Approve("pay")}
	helper := must(agent.New[agent.State](agent.Config{Model: model("helper", "look", "pay"), Tools: tool.Set{look, pay}, Middleware: approve}))
	lead := must(agent.New[agent.State](agent.Config{
		Model:      model("lead", "look", "pay", "helper"),
		Tools:      tool.Set{look, pay, agent.AsTool("helper", "Helps.", helper)},
		Middleware: approve,
	}, with))
	show := func(s agent.State) (text string) {
		for _, m := range s.Messages {
			text += fmt.Sprintln(m.Role, m.Text(), len(m.ToolCalls), m.ToolCallID, m.IsError, m.Partial)
		}
		return text
	}
	say := agent.Say[agent.State]
	return script(lead.Thread, show, middleware.Approval{Decision: middleware.Approved}, say("one"), nil, nil, say("two"), nil, nil)
}

// subgraphJob fans out over subgraphs, each of which pauses in one of its own.
func subgraphJob(do work, with gyre.CompileOption) job {
	type state struct {
		Topic string   `json:"topic"`
		Log   []string `json:"log" gyre:"append"`
		Steps int      `json:"steps" gyre:"add"`
	}
	step := func(name string) gyre.NodeFunc[state] {
		return func(ctx context.Context, s *state) (gyre.Update, error) {
			if name == "review" {
				if _, err := gyre.Interrupt[bool](ctx, s.Topic); err != nil {
					return nil, err
				}
			}
			return gyre.Updates{gyre.Append(&s.Log, do(ctx, name+"-"+s.Topic)), gyre.Add(&s.Steps, 1)}, nil
		}
	}
	inner := must(gyre.New[state]().AddNode("draft", step("draft")).AddNode("review", step("review")).
		AddEdge(gyre.Start, "draft").AddEdge("draft", "review").Compile())
	outer := must(gyre.New[state]().AddNode("search", step("search")).AddSubgraph("write", inner).AddNode("cite", step("cite")).
		AddEdge(gyre.Start, "search").AddEdge("search", "write").AddEdge("search", "cite").Compile())
	topics := func(*state) gyre.Route {
		return append(gyre.Send("research", state{Topic: "a"}), gyre.Send("research", state{Topic: "b"})...)
	}
	graph := must(gyre.New[state]().AddNode("plan", step("plan")).AddSubgraph("research", outer).AddNode("report", step("report")).
		AddEdge(gyre.Start, "plan").AddFanOut("plan", topics, "research").AddEdge("research", "report").Compile(with))
	return script(graph.Thread, func(s state) string { return fmt.Sprint(s) }, true, must(graph.Input(state{Topic: "all"})), nil, nil)
}

// taskJob has two turns of nested and parallel tasks, and keeps a value between them.
func taskJob(do work, with gyre.CompileOption) job {
	leaf := gyre.NewTask("leaf", func(ctx context.Context, name string) (string, error) { return do(ctx, name), nil })
	branch := gyre.NewTask("branch", func(ctx context.Context, name string) ([]string, error) {
		return leaf.Map(ctx, []string{name + "1", name + "2"})
	})
	batch := must(gyre.NewEntrypoint("batch", func(ctx context.Context, name string) (string, error) {
		results, err := branch.Map(ctx, []string{name + "-a", name + "-b", name + "-c"})
		if err != nil {
			return "", err
		}
		ok, err := gyre.Interrupt[bool](ctx, len(results))
		if err != nil {
			return "", err
		}
		last, err := leaf.Call(ctx, name+"-last")
		earlier, keptErr := gyre.Kept[string](ctx)
		all := fmt.Sprint(earlier, results, ok, last)
		return all, errors.Join(err, keptErr, gyre.Keep(ctx, all))
	}, with))
	return script(batch.Thread, func(s string) string { return s }, true, batch.Input("one"), nil, batch.Input("two"), nil)
}

// inboxJob gets signals, posts and answers before it runs, while it runs and while it is paused.
func inboxJob(do work, with gyre.CompileOption) job {
	type state struct {
		Log []string `json:"log" gyre:"append"`
	}
	var graph *gyre.Graph[state]
	send := func(ctx context.Context, id, name string) error {
		thread := graph.Thread(id)
		if err := thread.Signal(ctx, "coin", name, gyre.IdempotencyKey("signal "+name)); err != nil {
			return err
		}
		return thread.Post(ctx, func(s *state) gyre.Update { return gyre.Append(&s.Log, "post "+name) }, gyre.IdempotencyKey("post "+name))
	}
	receive := func(ctx context.Context, s *state) (gyre.Update, error) {
		coin, err := gyre.ReceiveWithin(ctx, time.Hour, "coin", "none")
		if err != nil {
			return nil, err
		}
		return gyre.Append(&s.Log, do(ctx, coin)), nil
	}
	ask := func(ctx context.Context, s *state) (gyre.Update, error) {
		answer, err := gyre.Interrupt[string](ctx, "Whose?")
		if err != nil {
			return nil, err
		}
		return gyre.Append(&s.Log, do(ctx, answer)), nil
	}
	// A post comes before a step of which nothing is stored. So that this one comes
	// after its own step wherever that is cut off, the step first leaves a record.
	begin := gyre.NewTask("begin", func(context.Context, struct{}) (bool, error) { return true, nil })
	tip := func(ctx context.Context, _ *state) (gyre.Update, error) {
		if _, err := begin.Call(ctx, struct{}{}); err != nil {
			return nil, err
		}
		return nil, send(ctx, gyre.ThreadID(ctx), "running")
	}
	inner := must(gyre.New[state]().AddNode("ask", ask).AddNode("third", receive).
		AddEdge(gyre.Start, "ask").AddEdge(gyre.Start, "third").Compile())
	graph = must(gyre.New[state]().AddNode("first", receive).AddNode("second", receive).AddNode("tip", tip).AddSubgraph("inner", inner).
		AddEdge(gyre.Start, "first").AddEdge("first", "second").AddEdge("first", "tip").AddJoin([]string{"second", "tip"}, "inner").
		Compile(with))

	show := func(s state) string { return fmt.Sprint(s.Log) }
	sending := func(name string) call {
		return func(ctx context.Context, id string) (string, error) { return "sent", send(ctx, id, name) }
	}
	answer := func(ctx context.Context, id string) (string, error) {
		snapshot, err := graph.Thread(id).State(ctx)
		if err == nil && len(snapshot.Questions) > 0 {
			err = graph.Thread(id).Answer(ctx, snapshot.Questions[0].ID, "mine")
		}
		return "answered", err
	}
	wake := func(ctx context.Context, id string) (string, error) {
		ctx = gyre.WithSettings(ctx, map[string]any{"thread": id})
		out, err := graph.Thread(id).Invoke(ctx, nil, gyre.Wake(), gyre.RunID("wake"), gyre.WaitIfBusy())
		return "asks [] with " + show(out), err
	}
	start := script(graph.Thread, show, nil, must(graph.Input(state{Log: []string{"start"}})))[0]
	return job{sending("early"), start, answer, sending("paused"), wake}
}
