package server_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/executor"
)

// manual is an executor that leaves everything to the test.
type manual struct{ executor.Host }

func (m *manual) Start(host executor.Host, _ *slog.Logger) error { m.Host = host; return nil }
func (*manual) Wake(context.Context, executor.Work) error        { return nil }
func (*manual) Reschedule(context.Context, executor.Cron) error  { return nil }
func (*manual) Stop(context.Context) error                       { return nil }

func (m *manual) option() server.Option { return server.WithExecutor(executor.Seal(m)) }

func idOf(path string) string { return path[strings.LastIndex(path, "/")+1:] }

func TestTimersFireOnceAfterARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		var fired atomic.Int32
		timed := chain("timed",
			func(ctx context.Context, _ *notes) (string, error) {
				return gyre.InterruptWithin(ctx, 300*time.Millisecond, "ok?", "no answer")
			},
			func(ctx context.Context, _ *notes) (string, error) {
				return "slept", gyre.Sleep(ctx, 100*time.Millisecond)
			},
			func(ctx context.Context, _ *notes) (string, error) {
				fired.Add(1)
				tone, _ := gyre.Setting[string](ctx, "tone")
				return gyre.Identity(ctx) + " " + tone, nil
			})
		host := &manual{}
		first := start(t, location, timed, server.Authenticate(byHeader), host.option())
		ada := first.with("User", "ada")
		thread, delayed := ada.thread(), ada.thread()
		ada.run(thread, `{"assistant_id": "timed", "input": {}, "context": {"tone": "dry"}}`)
		next := must(host.Advance(t.Context(), idOf(thread)))
		question := ada.ok("GET "+thread+"/state", "")
		question.is(t, "tasks.0.interrupts.0.schema.type", `"string"`)
		same(t, next.At, must(time.Parse(time.RFC3339, question.text("tasks.0.interrupts.0.deadline"))))
		ada.run(thread, `{"assistant_id": "timed", "input": {}, "after_seconds": 3600}`) // is not in the deadline's way
		ada.run(delayed, `{"assistant_id": "slow", "input": {"label": "d"}, "after_seconds": 0.3}`)
		first.stop()

		start(t, location, timed, server.Authenticate(byHeader))
		ada = start(t, location, timed, server.Authenticate(byHeader)).with("User", "ada")
		ada.until(thread+"/runs", "*.status", `["success", "success", "pending", "success"]`)
		ada.ok("GET "+thread, "").is(t, "values.log", `["no answer", "slept", "ada dry"]`)
		ada.until(delayed, "values.log", `["begin:d", "work:d", "finish:d"]`)
		same(t, fired.Load(), int32(1))
	})
}

func TestAReplyThatLosesToTheDeadlineChangesNothing(t *testing.T) {
	t.Parallel()
	host := &manual{}
	s := start(t, newFile(t), chain("timed", func(ctx context.Context, _ *notes) (string, error) {
		return gyre.InterruptWithin(ctx, time.Second, "ok?", "default")
	}), host.option())
	thread := s.thread()
	s.run(thread, `{"assistant_id": "timed", "input": {}}`)
	deadline := must(host.Advance(t.Context(), idOf(thread))).At
	s.refused(422, "schema", "POST "+thread+"/runs", `{"assistant_id": "timed", "command": {"resume": 7}}`)
	time.Sleep(time.Until(deadline))
	s.refused(409, "past its deadline", "POST "+thread+"/runs", `{"assistant_id": "timed", "command": {"resume": "reply"}}`)
	for !must(host.Advance(t.Context(), idOf(thread))).At.IsZero() {
	}
	s.ok("GET "+thread, "").is(t, "values.log", `["default"]`)
	s.ok("GET "+thread+"/runs", "").is(t, "*.status", `["success", "success"]`)
}

func TestAnApprovalSentTwiceAnswersOneQuestion(t *testing.T) {
	t.Parallel()
	host := &manual{}
	s := start(t, newFile(t), chain("pay", ask, ask), host.option())
	thread := s.thread()
	s.run(thread, `{"assistant_id": "pay", "input": {}}`)
	must(host.Advance(t.Context(), idOf(thread)))
	s.run(thread, `{"assistant_id": "pay", "command": {"resume": "yes"}}`)
	s.refused(409, "no pending interrupt", "POST "+thread+"/runs", `{"assistant_id": "pay", "command": {"resume": "yes"}}`)
	for !must(host.Advance(t.Context(), idOf(thread))).At.IsZero() {
	}
	s.ok("GET "+thread, "").is(t, "status", `"interrupted"`)
	s.ok("GET "+thread, "").is(t, "values.log", `["yes"]`)
}

func TestACronFiresOncePerTick(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		host := &manual{}
		s := start(t, location, nil, host.option())
		thread := s.thread()
		plan := `"assistant_id": "slow", "input": {"label": "t"}, "schedule": "30 9 1 1 *", "timezone": "Asia/Tokyo"`
		s.ok("POST "+thread+"/runs/crons", "{"+plan+"}")
		s.ok("POST /runs/crons", "{"+plan+`, "on_run_completed": "keep"}`)
		s.ok("POST /runs/crons", "{"+plan+`, "enabled": false}`)
		s.ok("POST /runs/crons", "{"+plan+`, "end_time": "2001-01-01T00:00:00Z"}`)
		same(t, len(must(host.Crons(t.Context(), time.Now()))), 0)

		late := time.Now().AddDate(3, 0, 0)
		crons := must(host.Crons(t.Context(), late))
		same(t, len(crons), 2)
		var racers sync.WaitGroup
		for _, cron := range slices.Repeat(crons, 4) {
			same(t, cron.Next.Format("01-02 15:04"), "01-01 00:30")
			racers.Go(func() { same(t, must(host.Fire(t.Context(), cron.ID, late)).Next.After(late), true) })
		}
		racers.Wait()
		work := must(host.Overdue(t.Context(), time.Now()))
		same(t, len(work), 2)
		for _, w := range work {
			same(t, must(host.Advance(t.Context(), w.Thread)).At.IsZero(), true)
		}
		s.ok("POST /threads/search", "").is(t, "*.values.log", `[["begin:t", "work:t", "finish:t"], ["begin:t", "work:t", "finish:t"]]`)
		s.ok("DELETE "+thread, "")
		s.ok("POST /runs/crons/count", "").is(t, "", "3")
	})
}

func TestACronThatWasMissedFiresAtStartUp(t *testing.T) {
	t.Parallel()
	location := newFile(t)
	s := start(t, location, nil, server.APIOnly())
	thread := s.thread()
	id := s.ok("POST "+thread+"/runs/crons", `{"assistant_id": "slow", "input": {}, "schedule": "0 0 1 1 *"}`).text("cron_id")
	cron := must(ledger.Of(s.db).Cron(t.Context(), id))
	cron.Revision, cron.Next = cron.Revision+1, cron.Next.AddDate(-2, 0, 0)
	same(t, ledger.Of(s.db).PutCron(t.Context(), cron), nil)
	s.stop()
	start(t, location, nil).until(thread+"/runs", "*.status", `["success"]`)
}

func TestShutdownDrainsAndTheNextServerGoesOn(t *testing.T) {
	t.Parallel()
	var steps atomic.Int32
	var hurry atomic.Bool
	step := func(ctx context.Context, _ *notes) (string, error) {
		if !hurry.Load() {
			time.Sleep(300 * time.Millisecond)
		}
		return fmt.Sprint(steps.Add(1)), ctx.Err()
	}
	graph, location := chain("long", slices.Repeat([]func(context.Context, *notes) (string, error){step}, 60)...), newFile(t)
	first := start(t, location, graph)
	thread := first.thread()
	run := first.run(thread, `{"assistant_id": "long", "input": {}, "stream_mode": "updates"}`)
	first.until(run, "status", `"running"`)
	var seen []event
	var client sync.WaitGroup
	client.Go(func() { seen = first.replay(run, "-1") })
	client.Go(func() { first.ok("GET "+run+"/join", "").is(t, "__error__.error", `"Disconnected"`) })
	same(t, first.Shutdown(t.Context()), nil)
	client.Wait()
	first.refused(503, "shutting down", "GET /ready", "")
	first.refused(503, "shutting down", "POST /runs", hello)
	first.ok("GET "+run, "").is(t, "status", `"pending"`)
	same(t, len(dataOf(seen, "updates")), int(steps.Load()))

	hurry.Store(true)
	seen = append(seen, start(t, location, graph).replay(run, seen[len(seen)-1].ID)...)
	for i, update := range dataOf(seen, "updates") {
		same(t, update, fmt.Sprintf(`{"%d":{"log":["%[1]d"]}}`, i+1))
	}
	same(t, []int{len(dataOf(seen, "updates")), int(steps.Load())}, []int{60, 60})
}

func TestOneProcessAcceptsStreamsAndCancelsWhatAnotherRuns(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		front := start(t, location, nil, server.APIOnly())
		start(t, location, nil)
		thread := front.thread()
		var run string
		var names []string
		for e := range front.events("POST "+thread+"/runs/stream", strings.Replace(endless, "{", `{"stream_mode": "custom",`, 1)) {
			switch names = append(names, e.Name); e.Name {
			case "metadata":
				run = thread + "/runs/" + e.Data.text("run_id")
			case "custom":
				front.ok("POST "+run+"/cancel?action=rollback", "")
			}
		}
		same(t, names, []string{"metadata", "custom", "end"})
		front.refused(404, "run", "GET "+run, "")
		front.ok("GET "+thread+"/history", "").is(t, "", "[]")
	})
}

func TestACronWaitsForRoomInTheQueue(t *testing.T) {
	t.Parallel()
	host := &manual{}
	s := start(t, newFile(t), nil, host.option(), server.WithLimits(server.Limits{ThreadQueue: 1}))
	thread := s.thread()
	id := s.ok("POST "+thread+"/runs/crons", `{"assistant_id": "slow", "input": {}, "schedule": "0 0 1 1 *"}`).text("cron_id")
	s.run(thread, `{"assistant_id": "slow", "input": {}}`)
	late := time.Now().AddDate(2, 0, 0)
	if _, err := host.Fire(t.Context(), id, late); err == nil {
		t.Error("a tick that found no room was given up")
	}
	must(host.Advance(t.Context(), idOf(thread)))
	must(host.Fire(t.Context(), id, late))
	s.ok("GET "+thread+"/runs", "").is(t, "*.status", `["pending", "success"]`)
}
