package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
)

type step = func(context.Context, *notes) (string, error)

// fan makes a graph of nodes named "1", "2"... that run side by side, and each add a line to the log.
func fan(name string, steps ...step) []gyre.Hostable {
	b := gyre.New[notes]()
	for i, step := range steps {
		node := fmt.Sprint(i + 1)
		b.AddEdge(gyre.Start, node).AddNode(node, func(ctx context.Context, s *notes) (gyre.Update, error) {
			line, err := step(ctx, s)
			return gyre.Append(&s.Log, line), err
		})
	}
	return []gyre.Hostable{must(b.Compile(gyre.WithName(name)))}
}

func ask(ctx context.Context, _ *notes) (string, error) { return gyre.Interrupt[string](ctx, "?") }

func askWithin(d time.Duration) step {
	return func(ctx context.Context, _ *notes) (string, error) {
		return gyre.InterruptWithin(ctx, d, "?", "fallback")
	}
}

// A barrier is a step that blocks until the test opens it.
type barrier struct{ entered, open chan struct{} }

func newBarrier() *barrier { return &barrier{make(chan struct{}, 100), make(chan struct{})} }

func (b *barrier) step(ctx context.Context, _ *notes) (string, error) {
	b.entered <- struct{}{}
	select {
	case <-b.open:
		return "passed", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// question waits until a thread shows a question, and returns it.
func (c client) question(thread string) (id string, deadline time.Time) {
	c.t.Helper()
	var state doc
	eventually(c.t, func() string {
		state = c.ok("GET "+thread+"/state", "")
		return unless(state.get("interrupts.0.id") != nil, "no question in "+string(state))
	})
	deadline, _ = time.Parse(time.RFC3339, state.text("interrupts.0.deadline"))
	return state.text("interrupts.0.id"), deadline
}

// settled waits until the server has no work left for a thread.
func (s *site) settled(thread string) {
	s.t.Helper()
	eventually(s.t, func() string {
		t := must(ledger.Of(s.db).Thread(s.t.Context(), idOf(thread)))
		return unless(t.Next.At.IsZero(), "the thread still has work")
	})
}

func TestADeadlineIsJudgedWhenTheAnswerIsAccepted(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		slot := newBarrier()
		graphs := slices.Concat(chain("ask", askWithin(3*time.Second)), chain("hog", slot.step))
		s := start(t, location, graphs, server.WithLimits(server.Limits{Running: 1}))
		plain, updated := s.thread(), s.thread()
		s.ok("POST "+plain+"/runs/wait", `{"assistant_id": "ask", "input": {}}`)
		s.ok("POST "+updated+"/runs/wait", `{"assistant_id": "ask", "input": {}}`)
		_, deadline := s.question(updated)
		s.run(s.thread(), `{"assistant_id": "hog", "input": {}}`)
		<-slot.entered

		first := s.run(plain, `{"command": {"resume": "in time"}}`)
		second := s.run(updated, `{"command": {"resume": "in time", "update": {"label": "x"}}}`)
		s.refused(409, "no pending interrupt", "POST "+plain+"/runs", `{"command": {"resume": "twice"}}`)
		time.Sleep(time.Until(deadline))
		close(slot.open)
		s.ok("GET "+first+"/join", "").is(t, "", `{"log": ["in time"]}`)
		s.ok("GET "+second+"/join", "").is(t, "", `{"label": "x", "log": ["in time"]}`)
		s.settled(plain)
		s.ok("GET "+plain+"/runs", "").is(t, "*.status", `["success", "success"]`)
	})
}

func TestAQuestionIsAnsweredWhileItsSiblingWorks(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		sibling, answers := newBarrier(), make(chan string, 2)
		twice := func(ctx context.Context, s *notes) (string, error) {
			first, err := ask(ctx, s)
			if err != nil {
				return "", err
			}
			second, err := gyre.Interrupt[string](ctx, "and?")
			if err == nil {
				answers <- first + second
			}
			return first + second, err
		}
		graphs := fan("both", twice, sibling.step)
		s := start(t, location, graphs)
		other := start(t, location, graphs, server.APIOnly())
		thread := s.thread()
		s.run(thread, `{"assistant_id": "both", "input": {}}`)

		id, _ := s.question(thread)
		other.refused(422, "response", "POST "+thread+"/answers", `{"interrupt_id": "`+id+`", "response": 7}`)
		other.ok("POST "+thread+"/answers", `{"interrupt_id": "`+id+`", "response": "a"}`)
		other.refused(409, "not pending", "POST "+thread+"/answers", `{"interrupt_id": "`+id+`", "response": "again"}`)
		s.question(thread)
		resumed := s.run(thread, `{"assistant_id": "both", "command": {"resume": "b"}}`)
		same(t, <-answers, "ab")
		close(sibling.open)
		s.ok("GET "+resumed+"/join", "").is(t, "log", `["ab", "passed"]`)
		s.settled(thread)
		s.ok("GET "+thread+"/runs", "").is(t, "*.status", `["success", "success"]`)
	})
}

func TestATurnWaitsForAQuestionThatWasAskedAfterItWasSent(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		slow := newBarrier()
		s := start(t, location, chain("desk", slow.step, func(ctx context.Context, s *notes) (string, error) {
			if s.Label != "refund" {
				return s.Label, nil
			}
			return ask(ctx, s)
		}))
		turn := func(label, strategy string) string {
			return `{"assistant_id": "desk", "input": {"label": "` + label + `"}, "multitask_strategy": "` + strategy + `"}`
		}
		answered, dropped := s.thread(), s.thread()
		var held []string
		for _, thread := range []string{answered, dropped} {
			s.run(thread, turn("refund", "enqueue"))
			held = append(held, s.run(thread, turn("thanks", "enqueue")))
		}
		close(slow.open)

		s.until(answered, "status", `"interrupted"`)
		last := s.run(answered, turn("bye", "enqueue"))
		cancelled := s.run(answered, turn("never mind", "enqueue"))
		s.refused(409, "busy", "POST "+answered+"/runs", turn("now", "reject"))
		s.ok("POST "+cancelled+"/cancel", "")
		s.ok("GET "+answered, "").is(t, "status", `"interrupted"`)
		s.ok("GET "+held[0], "").is(t, "status", `"pending"`)
		s.ok("POST "+answered+"/runs/wait", `{"command": {"resume": "approved"}, "multitask_strategy": "reject"}`).is(t, "log", `["passed", "approved"]`)
		s.ok("GET "+last+"/join", "").is(t, "log", `["passed", "approved", "passed", "thanks", "passed", "bye"]`)

		s.until(dropped, "status", `"interrupted"`)
		s.ok("POST "+dropped+"/runs/wait", turn("stop", "interrupt")).is(t, "log", `["passed", "passed", "stop"]`)
		s.ok("GET "+held[1]+"/join", "").is(t, "__error__.error", `"RunWithdrawnError"`)
	})
}

func TestAnAcceptedAnswerTakesEffectBeforeATurnThatDisplacesItsRun(t *testing.T) {
	t.Parallel()
	location := newFile(t)
	graphs := chain("desk", func(ctx context.Context, s *notes) (string, error) {
		if s.Label != "" {
			return s.Label, nil
		}
		return ask(ctx, s)
	})
	s := start(t, location, graphs)
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "desk", "input": {}}`)
	s.stop()

	front := start(t, location, graphs, server.APIOnly())
	front.run(thread, `{"command": {"resume": "approved"}}`)
	next := front.run(thread, `{"assistant_id": "desk", "input": {"label": "next"}, "multitask_strategy": "interrupt"}`)
	start(t, location, graphs).ok("GET "+next+"/join", "").is(t, "log", `["approved", "next"]`)
}

func TestADeadlineOvertakesAHeldTurn(t *testing.T) {
	t.Parallel()
	slow := newBarrier()
	s := start(t, newFile(t), chain("desk", slow.step, askWithin(50*time.Millisecond)))
	thread := s.thread()
	s.run(thread, `{"assistant_id": "desk", "input": {}}`)
	s.run(thread, `{"assistant_id": "desk", "input": {}}`)
	close(slow.open)
	s.until(thread, "values.log", `["passed", "fallback", "passed", "fallback"]`)
}

func TestATurnKeepsItsSettingsAndItsAssistant(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	settings := func(ctx context.Context, _ *notes) (string, error) {
		if broken.Swap(false) {
			return "", errors.New("down")
		}
		region, _ := gyre.Setting[string](ctx, "region")
		tier, _ := gyre.Setting[string](ctx, "tier")
		return region + "/" + tier, nil
	}
	s := start(t, newFile(t), chain("desk", settings, ask, settings))
	gold := s.ok("POST /assistants", `{"graph_id": "desk", "context": {"tier": "gold"}}`).text("assistant_id")
	thread := s.thread()
	wait := func(body string) doc { return s.ok("POST "+thread+"/runs/wait", body) }

	broken.Store(true)
	wait(`{"assistant_id": "`+gold+`", "input": {}, "context": {"region": "eu"}}`).is(t, "__error__.error", `"Error"`)
	wait(`{"assistant_id": "desk"}`).is(t, "log", `["eu/gold"]`)
	wait(`{"command": {"resume": "yes"}}`).is(t, "log", `["eu/gold", "yes", "eu/gold"]`)
	s.ok("GET "+thread+"/runs", "").is(t, "*.assistant_id", fmt.Sprintf(`[%[1]q, %[1]q, %[1]q]`, gold))
	beforeLast := s.ok("POST "+thread+"/history", `{"limit": 2}`).text("1.checkpoint.checkpoint_id")

	wait(`{"assistant_id": "desk", "input": {}, "context": {"region": "asia"}}`).is(t, "log.3", `"asia/"`)
	wait(`{"command": {"resume": "yes"}, "config": {"configurable": {"region": "us"}}}`).is(t, "log.5", `"us/"`)
	wait(`{"assistant_id": "desk", "checkpoint_id": "`+beforeLast+`"}`).is(t, "log", `["eu/gold", "yes", "eu/gold"]`)
}

func TestCancelledWorkIsNotRunAtASiblingsDeadline(t *testing.T) {
	t.Parallel()
	work := newBarrier()
	s := start(t, newFile(t), fan("both", askWithin(2*time.Second), work.step))
	thread := s.thread()
	run := s.run(thread, `{"assistant_id": "both", "input": {}}`)
	s.question(thread)
	<-work.entered
	s.ok("POST "+run+"/cancel?wait=1", "")
	s.until(thread, "values.log", `["fallback"]`)
	s.settled(thread)
	same(t, len(work.entered), 0)

	close(work.open)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "both"}`).is(t, "log", `["fallback", "passed"]`)
}

func TestSignalsAreKeptAndWakeOnlyAThreadThatWaits(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		receive := func(ctx context.Context, _ *notes) (string, error) { return gyre.Receive[string](ctx, "paid") }
		s := start(t, location, chain("order", receive, receive))
		const thread = "/threads/0192b1c0-0000-7000-8000-000000000001"
		for range 2 {
			s.ok("POST "+thread+"/signals", `{"name": "paid", "value": "early", "idempotency_key": "k"}`)
		}
		s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "order", "input": {}, "if_not_exists": "create"}`).is(t, "log", `["early"]`)
		s.ok("GET "+thread+"/state", "").is(t, "signals.*.name", `["paid"]`)
		s.ok("POST "+thread+"/signals", `{"name": "shipped"}`)
		s.settled(thread)
		s.ok("GET "+thread+"/runs", "").is(t, "*.status", `["success"]`)

		s.refused(422, "value", "POST "+thread+"/signals", `{"name": "paid", "value": 7}`)
		s.refused(422, "name", "POST "+thread+"/signals", `{}`)
		s.ok("POST "+thread+"/signals", `{"name": "paid", "value": "late"}`)
		s.until(thread, "values.log", `["early", "late"]`)
		s.settled(thread)
		s.ok("GET "+thread+"/runs", "").is(t, "*.kwargs.timer", `[true, null]`)
	})
}

func TestAMessageSteersARunningAgentAndWakesAnIdleOne(t *testing.T) {
	t.Parallel()
	thinking := newBarrier()
	model := chattest.Func(func(ctx context.Context, req chat.Request) (chat.Message, error) {
		_, err := thinking.step(ctx, nil)
		return chat.Assistant("read " + req.Messages.Last().Text()), err
	})
	s := start(t, newFile(t), []gyre.Hostable{must(agent.New[agent.State](agent.Config{Name: "helper", Model: model}))})
	thread := s.thread()
	inject := `{"id": 1, "method": "input.inject", "params": {"namespace": [], "message": {"role": "user", "content": "two"}}}`
	s.ok("POST "+thread+"/commands", inject).is(t, "error", `"no_such_run"`)
	run := s.run(thread, `{"assistant_id": "helper", "input": {"messages": "one"}}`)
	<-thinking.entered
	s.ok("POST "+thread+"/commands", inject).is(t, "type", `"success"`)
	close(thinking.open)
	s.ok("GET "+run+"/join", "").is(t, "messages.*.content", `["one", "read one", "two", "read two"]`)

	s.refused(422, "values", "POST "+thread+"/posts", `{"values": {"nothing": 1}}`)
	s.ok("POST "+thread+"/posts", `{"values": {"messages": "three"}}`)
	s.until(thread, "values.messages.5.content", `"read three"`)
	s.settled(thread)
	s.ok("GET "+thread+"/runs", "").is(t, "*.status", `["success", "success"]`)
}

func TestAProcessLeavesAThreadThatItsGraphDoesNotFit(t *testing.T) {
	t.Parallel()
	release := func(options ...gyre.CompileOption) []gyre.Hostable {
		return []gyre.Hostable{must(gyre.New[notes]().AddEdge(gyre.Start, "nap").AddNode("nap", func(ctx context.Context, s *notes) (gyre.Update, error) {
			return gyre.Append(&s.Log, "woke"), gyre.Sleep(ctx, 2*time.Second)
		}).Compile(append(options, gyre.WithName("nap"))...))}
	}
	upgraded := release(gyre.Upgrade(1, func(int, map[string]json.RawMessage) error { return nil }))
	location := newFile(t)
	s := start(t, location, upgraded)
	sleeping, queued := s.thread(), s.thread()
	s.ok("POST "+queued+"/runs/wait", `{"assistant_id": "nap", "input": {}, "interrupt_before": "nap"}`)
	s.ok("POST "+sleeping+"/runs/wait", `{"assistant_id": "nap", "input": {}}`)
	s.stop()

	old := start(t, location, release())
	run := old.run(queued, `{"assistant_id": "nap", "input": {}, "interrupt_before": "nap"}`)
	old.ok("GET "+run+"/join", "").is(t, "__error__.error", `"IncompatibleGraphError"`)
	listOf(dataOf(old.replay(run, "-1"), "error")).is(t, "*.error", `["IncompatibleGraphError"]`)
	old.refused(503, "version", "GET "+queued+"/state", "")
	old.ok("GET "+run, "").is(t, "status", `"pending"`)
	old.ok("GET "+sleeping+"/runs", "").is(t, "*.status", `["success"]`)
	same(t, must(ledger.Of(old.db).Run(t.Context(), idOf(run))).Attempt, 1)

	s = start(t, location, upgraded)
	s.until(run, "status", `"success"`)
	s.until(sleeping, "values.log", `["woke"]`)
}

func TestWaitingForARunThatIsRolledBackIsAnError(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow", "input": {"label": "before"}}`)
	header, body := s.open("POST "+thread+"/runs/wait", endless)
	defer body.Close()
	s.ok("POST "+header.Get("Content-Location")+"/cancel?action=rollback", "")
	if result := doc(must(io.ReadAll(body))); !strings.Contains(result.text("__error__.message"), "rolled back") {
		t.Errorf("got %s", result)
	}
}

func TestAThreadInUseOutlastsItsLifetime(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, nil)
		asking, scheduled, unused := s.thread(), s.thread(), s.thread()
		s.ok("POST "+asking+"/runs/wait", `{"assistant_id": "approval", "input": {}}`)
		s.ok("POST "+scheduled+"/runs/wait", hello)
		cron := s.ok("POST "+scheduled+"/runs/crons", `{"assistant_id": "echo", "input": {}, "schedule": "0 0 29 2 *"}`).text("cron_id")
		same(t, must(gyre.Expire(t.Context(), struct{ checkpoint.Saver }{s.db}, time.Now().Add(time.Hour))), 0)

		for _, thread := range []string{asking, scheduled, unused} {
			_, _, _ = s.try("PATCH "+thread, `{"ttl": {"ttl": 0.0001}}`)
		}
		s.untilGone(unused)
		s.ok("GET "+asking, "")
		s.ok("GET "+scheduled, "")
		s.ok("DELETE /runs/crons/"+cron, "")
		s.untilGone(scheduled)
	})
}

func (c client) untilGone(path string) {
	c.t.Helper()
	eventually(c.t, func() string {
		status, _, _ := c.try("GET "+path, "")
		return unless(status == 404, path+" is still there")
	})
}

func TestEqualRequestsShareANodesCache(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	s := start(t, newFile(t), []gyre.Hostable{must(gyre.New[notes]().AddEdge(gyre.Start, "costly").
		AddNode("costly", func(_ context.Context, s *notes) (gyre.Update, error) {
			return gyre.Append(&s.Log, fmt.Sprint(calls.Add(1))), nil
		}, gyre.Cache(time.Hour)).Compile(gyre.WithName("cached")))})
	for range 10 {
		s.ok("POST /runs/wait", `{"assistant_id": "cached", "input": {"label": "x"}}`).is(t, "log", `["1"]`)
	}
	s.ok("POST /runs/wait", `{"assistant_id": "cached", "input": {"label": "x"}, "context": {"region": "eu"}}`).is(t, "log", `["2"]`)
}

func TestAnAnswersStreamShowsWhatTheRunningRunMakesOfIt(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		sibling := newBarrier()
		s := start(t, location, fan("both", ask, sibling.step, say("early")))
		thread := s.thread()
		s.run(thread, `{"assistant_id": "both", "input": {}}`)
		s.question(thread)
		s.until(thread, "values.log", `["early"]`)

		var live []event
		for e := range s.events("POST "+thread+"/runs/stream", `{"command": {"resume": "yes"}, "stream_mode": ["updates"]}`) {
			live = append(live, e)
			if e.Data.get("1") != nil { // while the other run is still under way
				close(sibling.open)
			}
		}
		// The event of the task that finished first may have come just after the answer.
		updates := slices.DeleteFunc(dataOf(live, "updates"), func(data string) bool { return strings.Contains(data, "early") })
		listOf(updates).is(t, "", `[{"1": {"log": ["yes"]}}, {"2": {"log": ["passed"]}}]`)
		same(t, len(dataOf(live, "metadata")), 1)
		run := thread + "/runs/" + live[0].Data.text("run_id")
		same(t, s.replay(run, "-1"), live)
		same(t, s.replay(run, live[1].ID), live[2:])
	})
}
