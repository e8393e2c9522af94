package agent_test

import (
	"bytes"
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
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

var approved = middleware.Approval{Decision: middleware.Approved}

// effects notes the tools that ran, in order.
type effects struct {
	mu    sync.Mutex
	names []string
}

func (e *effects) tool(name string, options ...tool.Option) *tool.Tool {
	return agenttest.Simple(name, func(context.Context) (string, error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.names = append(e.names, name)
		return name + " done", nil
	}).With(options...)
}

func (e *effects) expect(t *testing.T, want string) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	if got := strings.Join(e.names, " "); got != want {
		t.Errorf("ran %q, want %q", got, want)
	}
}

// forms builds one agent in each of the ways that there are.
var forms = map[string]func(agent.Config, ...gyre.CompileOption) (*gyre.Graph[state], error){
	"prebuilt": agent.New[state],
	"team": func(config agent.Config, options ...gyre.CompileOption) (*gyre.Graph[state], error) {
		config.Name = "lead"
		return agent.Supervisor[state](config, []agent.Config{{Name: "worker", Model: chattest.New()}}, options...)
	},
	"subgraph": func(config agent.Config, options ...gyre.CompileOption) (*gyre.Graph[state], error) {
		return gyre.New[state]().AddSubgraph("inner", must(agent.New[state](config))).AddEdge(gyre.Start, "inner").Compile(options...)
	},
	"by hand": func(config agent.Config, options ...gyre.CompileOption) (*gyre.Graph[state], error) {
		ask := func(ctx context.Context, s *state) (gyre.Update, error) {
			reply, err := chat.Generate(ctx, config.Model, chat.Request{Messages: s.Messages})
			return gyre.Append(&s.Messages, reply), err
		}
		route := func(s *state) string {
			if len(s.PendingCalls()) > 0 {
				return "tools"
			}
			return gyre.End
		}
		return gyre.New[state]().
			AddNode("agent", ask).
			AddNode("tools", must(agent.ToolNode[state](config.Tools, config.Middleware...))).
			AddEdge(gyre.Start, "agent").
			AddConditionalEdges("agent", route, "tools", gyre.End).
			AddEdge("tools", "agent").
			Compile(options...)
	},
}

// inEveryForm runs a test with a function that opens a thread of the agent, each
// time with a new graph, as after a restart.
func inEveryForm(t *testing.T, test func(t *testing.T, open func(agent.Config) *gyre.Thread[state])) {
	for name, build := range forms {
		t.Run(name, func(t *testing.T) {
			saver := gyre.WithSaver(checkpoint.NewMemory())
			test(t, func(config agent.Config) *gyre.Thread[state] { return must(build(config, saver)).Thread("t") })
		})
	}
}

// refunding returns an agent that sends an email and waits for leave to refund.
func refunding(ran *effects) (agent.Config, *chattest.Script) {
	model := chattest.New(agenttest.Calls("email", "", "refund", ""), chat.Assistant("ok"))
	return agent.Config{
		Model:      model,
		Tools:      tool.Set{ran.tool("email"), ran.tool("refund")},
		Middleware: []agent.Middleware{middleware.Approve("refund")},
	}, model
}

func TestAMessageThatComesWithAnApproval(t *testing.T) {
	inEveryForm(t, func(t *testing.T, open func(agent.Config) *gyre.Thread[state]) {
		var ran effects
		config, model := refunding(&ran)
		_, err := open(config).Invoke(t.Context(), say("go"))
		question := agenttest.Questions(t, err, 1)[0]
		out, err := open(config).Invoke(t.Context(), nil, gyre.Answer(question.ID, approved), gyre.Input(say("be brief")))

		const want = "go | email()refund() | =email done | =refund done | be brief"
		agenttest.Expect(t, model.Requests()[1].Messages, err, want)
		agenttest.Expect(t, out.Messages, err, want+" | ok")
		ran.expect(t, "email refund")
	})
}

func TestACallDroppedBeforeItsApprovalDidNotRun(t *testing.T) {
	inEveryForm(t, func(t *testing.T, open func(agent.Config) *gyre.Thread[state]) {
		var ran effects
		config, model := refunding(&ran)
		_, err := open(config).Invoke(t.Context(), say("go"))
		agenttest.Questions(t, err, 1)
		// Asking again must not lose what is known of the call.
		_, err = open(config).Invoke(t.Context(), nil)
		agenttest.Questions(t, err, 1)
		_, err = open(config).Invoke(t.Context(), say("never mind"))

		agenttest.Expect(t, model.Requests()[1].Messages, err, "go | email()refund() | =email done | !*did not run* | never mind")
		ran.expect(t, "email")
	})
}

func TestACallDroppedAtAReviewNodeDidNotRun(t *testing.T) {
	var ran effects
	config, _ := refunding(&ran)
	ask := func(ctx context.Context, s *state) (gyre.Update, error) {
		reply, err := chat.Generate(ctx, config.Model, chat.Request{Messages: s.Messages})
		return gyre.Append(&s.Messages, reply), err
	}
	review := func(ctx context.Context, s *state) (gyre.Update, error) {
		if len(s.PendingCalls()) == 0 {
			return nil, nil
		}
		if err := gyre.Provisional(ctx, s.NotRun()); err != nil {
			return nil, err
		}
		_, err := gyre.Interrupt[bool](ctx, "run these?")
		return nil, err
	}
	thread := must(gyre.New[state]().
		AddNode("agent", ask).
		AddNode("review", review).
		AddEdge(gyre.Start, "agent").
		AddEdge("agent", "review").
		Compile(gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
	_, err := thread.Invoke(t.Context(), say("go"))
	agenttest.Questions(t, err, 1)
	out, err := thread.Invoke(t.Context(), say("never mind"))
	agenttest.Expect(t, out.Messages, err, "go | email()refund() | !*did not run* | !*did not run* | never mind | ok")
}

func TestACallDroppedAtABreakpointDidNotRun(t *testing.T) {
	for _, breakpoint := range []gyre.CompileOption{gyre.BreakBefore("tools"), gyre.BreakAfter("agent")} {
		var ran effects
		config, _ := refunding(&ran)
		thread := must(agent.New[state](config, gyre.WithSaver(checkpoint.NewMemory()), breakpoint)).Thread("t")
		for range 2 { // repeating a call does not pass the breakpoint
			out, err := thread.Invoke(t.Context(), say("go"), gyre.RunID("first"))
			if !errors.As(err, new(*gyre.Paused)) || len(out.Messages) != 2 {
				t.Fatal(out.Messages, err)
			}
			thread.Evict()
		}
		out, err := thread.Invoke(t.Context(), say("never mind"))
		agenttest.Expect(t, out.Messages, err, "go | email()refund() | !*did not run* | !*did not run* | never mind | ok")
		ran.expect(t, "")
	}
}

func TestACallDroppedAtABreakpointInASubgraphDidNotRun(t *testing.T) {
	model := chattest.New(agenttest.Calls("add", `{"a":1,"b":2}`), agenttest.Calls("add", `{"a":2,"b":2}`), chat.Assistant("ok"))
	inner := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{new(agenttest.Adder).Tool()}}, gyre.BreakBefore("tools")))
	outer := gyre.New[state]().AddSubgraph("in", inner).AddEdge(gyre.Start, "in")
	thread := must(outer.Compile(gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
	for _, input := range []func(*state) gyre.Update{say("go"), nil} {
		if _, err := thread.Invoke(t.Context(), input); !errors.As(err, new(*gyre.Paused)) {
			t.Fatal(err)
		}
		thread.Evict()
	}
	out, err := thread.Invoke(t.Context(), say("never mind"))
	agenttest.Expect(t, out.Messages, err, "go | add() | =3 | add() | !*did not run* | never mind | ok")
}

func TestACallThatPassedItsBreakpointMayHaveRun(t *testing.T) {
	saver := checkpoint.NewMemory()
	var atCrash bytes.Buffer
	var graph *gyre.Graph[state]
	pay := agenttest.Simple("pay", func(ctx context.Context) (string, error) {
		return "paid", graph.Thread("t").Export(gyre.Detach(ctx), &atCrash)
	})
	model := chattest.New(agenttest.Calls("pay", ""), chat.Assistant("ok"), chat.Assistant("ok"))
	graph = must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{pay}}, gyre.WithSaver(saver), gyre.BreakBefore("tools")))
	if _, err := graph.Thread("t").Invoke(t.Context(), say("go")); !errors.As(err, new(*gyre.Paused)) {
		t.Fatal(err)
	}
	must(graph.Thread("t").Invoke(t.Context(), nil))

	crashed := graph.Thread("crashed")
	if err := crashed.Import(t.Context(), &atCrash); err != nil {
		t.Fatal(err)
	}
	must(crashed.Invoke(t.Context(), say("never mind")))
	if told := model.Requests()[2].Messages[2].Text(); !strings.Contains(told, "may or may not") {
		t.Errorf("the model was told: %s", told)
	}
}

func TestAnApprovedCallThatWasCutOffMayHaveRun(t *testing.T) {
	touch := func(s *state) gyre.Update { return gyre.Append(&s.Messages) }
	for _, edits := range []string{"", "before", "after", "before and after"} {
		model := chattest.New(agenttest.Calls("refund", ""), chat.Assistant("ok"))
		refund := agenttest.Simple("refund", func(context.Context) (string, error) { panic("crash") })
		thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{refund.With(tool.Approval("", tool.Always))}})
		_, err := thread().Invoke(t.Context(), say("go"))
		if strings.Contains(edits, "before") {
			must(thread().EditAs(t.Context(), "agent", touch))
			_, err = thread().Invoke(t.Context(), nil)
		}
		_, err = thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, approved))
		if !errors.As(err, new(*gyre.PanicError)) {
			t.Fatal(err)
		}
		if strings.Contains(edits, "after") {
			must(thread().EditAs(t.Context(), "agent", touch))
			_, err = thread().Invoke(t.Context(), nil)
			agenttest.Questions(t, err, 1)
		}
		out, err := thread().Invoke(t.Context(), say("well?"))
		agenttest.Expect(t, out.Messages, err, "go | refund() | !*may or may not have taken effect. | well? | ok")
	}
}

func TestAnEditLeavesNoPlaceholderBehind(t *testing.T) {
	t.Run("the call runs", func(t *testing.T) {
		var ran effects
		config, _ := refunding(&ran)
		thread := agenttest.Thread[state](t, config)
		_, err := thread().Invoke(t.Context(), say("go"))
		agenttest.Questions(t, err, 1)
		must(thread().Edit(t.Context(), say("be brief")))
		_, err = thread().Invoke(t.Context(), nil)
		out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, approved))
		agenttest.Expect(t, out.Messages, err, "go | email()refund() | =email done | =refund done | be brief | ok")
		ran.expect(t, "email refund")
	})
	t.Run("a person supplies the result", func(t *testing.T) {
		var ran effects
		config, _ := refunding(&ran)
		thread := agenttest.Thread[state](t, config)
		_, err := thread().Invoke(t.Context(), say("go"))
		agenttest.Questions(t, err, 1)
		must(thread().Edit(t.Context(), func(s *state) gyre.Update {
			return gyre.Append(&s.Messages, s.PendingCalls()[0].Result("paid in cash"))
		}))
		out, err := thread().Invoke(t.Context(), nil)
		agenttest.Expect(t, out.Messages, err, "go | email()refund() | =email done | =paid in cash | ok")
	})
}

func TestAToolEndsNoLoopWhileAMessageIsUnread(t *testing.T) {
	finish := tool.New("finish", "", func(context.Context, struct{}) (tool.Result, error) {
		return tool.Result{Text: "finished", EndLoop: true}, nil
	}, tool.Approval("", tool.Always))
	model := chattest.New(agenttest.Calls("finish", ""), chat.Assistant("ok"))
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{finish}})
	_, err := thread().Invoke(t.Context(), say("go"))
	out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, approved), gyre.Input(say("and?")))
	agenttest.Expect(t, out.Messages, err, "go | finish() | =finished | and? | ok")
}

func TestLoopEndedReadsTheMemberAndNotTheBytes(t *testing.T) {
	for extra, want := range map[string]bool{
		`{"ends_loop":true}`:               true,
		`{ "a": 1, "ends_loop": true }`:    true,
		`{"artifact":{"ends_loop":true}}`:  false,
		`{"artifact":[],"ends_loop":true}`: true,
	} {
		s := state{Messages: chat.Messages{chat.Assistant(""), {Role: chat.RoleTool, Extra: []byte(extra)}}}
		if s.LoopEnded() != want {
			t.Errorf("%s ends the loop: %v", extra, !want)
		}
	}
}

func TestAHandoffWithAMessageBetween(t *testing.T) {
	billing := chattest.New(chat.Assistant("ok"))
	swarm := must(agent.Swarm[agent.SwarmState]([]agent.Config{
		{Name: "triage", Model: chattest.New(agenttest.Calls("transfer_to_billing", "")), Middleware: []agent.Middleware{middleware.Approve()}},
		{Name: "billing", Model: billing},
	}, gyre.WithSaver(checkpoint.NewMemory())))
	say := agent.Say[agent.SwarmState]
	_, err := swarm.Thread("t").Invoke(t.Context(), say("go"))
	_, err = swarm.Thread("t").Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, approved), gyre.Input(say("quick")))
	agenttest.Expect(t, billing.Requests()[0].Messages, err, "go | transfer_to_billing() | =*billing. | quick")
}

func TestAPauseHoldsTheCallsAfterAnOrderedOne(t *testing.T) {
	for _, answered := range []bool{true, false} {
		inEveryForm(t, func(t *testing.T, open func(agent.Config) *gyre.Thread[state]) {
			var ran effects
			model := chattest.New(agenttest.Calls("look", "", "write", "", "edit", "", "test", ""), chat.Assistant("ok"))
			config := agent.Config{Model: model, Tools: tool.Set{
				ran.tool("look"),
				ran.tool("write", tool.Ordered(), tool.Approval("", tool.Always)),
				ran.tool("edit", tool.Ordered()),
				ran.tool("test"),
			}}
			_, err := open(config).Invoke(t.Context(), say("go"))
			question := agenttest.Questions(t, err, 1)[0]
			ran.expect(t, "look")
			if answered {
				out, err := open(config).Invoke(t.Context(), nil, gyre.Answer(question.ID, approved))
				agenttest.Expect(t, out.Messages, err, "go | * | =look done | =write done | =edit done | =test done | ok")
				ran.expect(t, "look write edit test")
				return
			}
			_, err = open(config).Invoke(t.Context(), say("stop"))
			agenttest.Expect(t, model.Requests()[1].Messages, err, "go | * | =look done | !*did not run* | !*did not run* | !*did not run* | stop")
		})
	}
}

func TestTheCallsAfterOneThatCrashedDidNotRun(t *testing.T) {
	var ran effects
	crash := agenttest.Simple("crash", func(context.Context) (string, error) { panic("crash") }).With(tool.Ordered())
	model := chattest.New(agenttest.Calls("write", "", "crash", "", "write", ""), chat.Assistant("ok"))
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{ran.tool("write", tool.Ordered()), crash}})
	if _, err := thread().Invoke(t.Context(), say("go")); err == nil {
		t.Fatal("no crash")
	}
	out, err := thread().Invoke(t.Context(), say("well?"))
	agenttest.Expect(t, out.Messages, err, "go | * | =write done | !*may or may not* | !*did not run* | well? | ok")
}

type notebook struct {
	agent.State
	Text string `json:"text"`
}

func TestAnOrderedCallSeesWhatTheEarlierOnesWrote(t *testing.T) {
	type letter struct{ L string }
	write := tool.WithState("write", "", func(_ context.Context, s *notebook, args letter) (string, gyre.Update, error) {
		return s.Text + args.L, gyre.Set(&s.Text, s.Text+args.L), nil
	}, tool.Ordered(), tool.Approval("", func(_ context.Context, args letter) bool { return args.L == "c" }))
	var calls []string
	for _, l := range "abcd" {
		calls = append(calls, "write", fmt.Sprintf(`{"L":"%c"}`, l))
	}
	model := chattest.New(agenttest.Calls(calls...), chat.Assistant("ok"))
	thread := agenttest.Thread[notebook](t, agent.Config{Model: model, Tools: tool.Set{write}})
	_, err := thread().Invoke(t.Context(), agent.Say[notebook]("go"))
	out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, approved))
	agenttest.Expect(t, out.Messages, err, "go | * | =a | =ab | =abc | =abcd | ok")
	if out.Text != "abcd" {
		t.Errorf("wrote %q", out.Text)
	}
}

func TestASubAgentKeepsItsRoundsThroughAnOutage(t *testing.T) {
	var ran effects
	down := true
	inner := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		switch {
		case len(req.Messages) < 7:
			return agenttest.Calls("work", ""), nil
		case down:
			return chat.Message{}, chat.ErrRateLimit
		}
		return chat.Assistant("found it"), nil
	})
	helper := agent.AsTool("helper", "", must(agent.New[state](agent.Config{Model: inner, Tools: tool.Set{ran.tool("work")}})))
	model := chattest.New(agenttest.Calls("helper", `{"task":"a"}`), chat.Assistant("ok"))
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{helper}})
	if _, err := thread().Invoke(t.Context(), say("go")); !errors.Is(err, chat.ErrRateLimit) {
		t.Fatal(err)
	}
	down = false
	out, err := thread().Invoke(t.Context(), nil)
	agenttest.Expect(t, out.Messages, err, "go | helper() | =found it | ok")
	ran.expect(t, "work work work")
}

func TestMoreToolsAreLookedUpEachTime(t *testing.T) {
	var ran effects
	unlock := ran.tool("unlock")
	model := chattest.New(agenttest.Calls("secret", ""), agenttest.Calls("unlock", ""), agenttest.Calls("secret", ""), chat.Assistant("ok"))
	graph := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{unlock}, MoreTools: func(context.Context) (tool.Set, error) {
		if slices.Contains(ran.names, "unlock") {
			return tool.Set{ran.tool("secret"), unlock}, nil
		}
		return nil, nil
	}}))
	out, err := graph.Invoke(t.Context(), agent.Ask[state]("go"))
	agenttest.Expect(t, out.Messages, err, "go | secret() | !*no tool* | unlock() | =unlock done | secret() | =secret done | ok")
	if requests := model.Requests(); len(requests[1].Tools) != 1 || len(requests[2].Tools) != 2 {
		t.Errorf("offered %v, then %v", requests[1].Tools, requests[2].Tools)
	}
}

func TestCallsWithOneIDEachKeepTheirResult(t *testing.T) {
	var ran effects
	sameIDs := agent.Middleware{Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
		reply, err := next(ctx, call)
		for i := range reply.Message.ToolCalls {
			reply.Message.ToolCalls[i].ID = "same"
		}
		return reply, err
	}}
	thread := agenttest.Thread[state](t, agent.Config{
		Model:      chattest.New(agenttest.Calls("a", "", "b", ""), chat.Assistant("ok")),
		Tools:      tool.Set{ran.tool("a", tool.Ordered()), ran.tool("b")},
		Middleware: []agent.Middleware{sameIDs},
	})
	out, err := thread().Invoke(t.Context(), say("go"))
	agenttest.Expect(t, out.Messages, err, "go | a()b() | =a done | =b done | ok")
}
