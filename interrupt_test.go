package gyre_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

func TestFalsyAnswersArrive(t *testing.T) {
	for _, answer := range []string{`false`, `0`, `""`, `null`} {
		thread := restartable(line(
			func(ctx context.Context, s *S) (gyre.Update, error) {
				first, err := gyre.Interrupt[any](ctx, nil)
				if err == nil {
					_, err = gyre.Interrupt[bool](ctx, "again")
				}
				return gyre.Set(&s.Text, string(must(json.Marshal(first)))), err
			}), checkpoint.NewMemory())
		first := pause(thread().Invoke(t.Context(), nothing)).Questions[0]
		next := pause(thread().Invoke(t.Context(), nil, gyre.Answer(first.ID, json.RawMessage(answer)))).Questions[0]
		equal(t, must(thread().Invoke(t.Context(), nil, gyre.Answer(next.ID, false))).Text, answer)
	}
}

func TestBadAnswersChangeNothing(t *testing.T) {
	type verdict struct {
		OK    bool           `json:"ok"`
		Notes map[string]int `json:"notes"`
	}
	saver := checkpoint.NewMemory()
	thread := restartable(beside(asks("q"), func(ctx context.Context, _ *S) (gyre.Update, error) {
		return nil, second(gyre.Interrupt[verdict](ctx, "sure?"))
	}), saver)()
	questions := pause(thread.Invoke(t.Context(), nothing)).Questions
	good, typed, before := gyre.Answer(questions[0].ID, "fine"), questions[1], exported(saver, "t")
	if !regexp.MustCompile(`^[0-9a-f]{32}$`).MatchString(typed.ID) || typed.Check(verdict{}) != nil || typed.Check("yes") == nil {
		t.Errorf("the question is %s, with the schema %s", typed.ID, typed.Schema)
	}
	wantError(t, second(thread.Invoke(t.Context(), nil, good, gyre.Answer("stale", 1), gyre.Input(say("lost")))), gyre.ErrNoQuestion, `thread "t"`, "stale")
	wantError(t, second(thread.Invoke(t.Context(), nil, good, good)), gyre.ErrNoQuestion)
	wantError(t, second(thread.Invoke(t.Context(), nil, good, gyre.Answer(typed.ID, map[string]any{"ok": "yes", "notes": nil}))), gyre.ErrInput, "ok")
	wantError(t, second(thread.Invoke(t.Context(), nothing, good)), gyre.ErrInput)
	equal(t, exported(saver, "t"), before)
	equal(t, pause(thread.Invoke(t.Context(), nil)).Questions, questions)
	equal(t, must(thread.Invoke(t.Context(), nil, good, gyre.Answer(typed.ID, verdict{}))).Log, []string{"q:fine"})
}

func TestAnswerThatOnlyDecodingRefusesIsAskedAgain(t *testing.T) {
	thread := restartable(line(func(ctx context.Context, s *S) (gyre.Update, error) {
		when, err := gyre.Interrupt[time.Time](ctx, "when?")
		return gyre.Set(&s.N, when.Year()), err
	}), checkpoint.NewMemory())
	id := pause(thread().Invoke(t.Context(), nothing)).Questions[0].ID
	equal(t, pause(thread().Invoke(t.Context(), nil)).Questions[0].ID, id)
	if again := pause(thread().Invoke(t.Context(), nil, gyre.Answer(id, "soon"))).Questions[0]; again.ID != id || !strings.Contains(again.Refused, "soon") {
		t.Errorf("got %+v", again)
	}
	equal(t, must(thread().Invoke(t.Context(), nil, gyre.Answer(id, "2030-01-01T00:00:00Z"))).N, 2030)
}

func TestApprovalSentTwicePaysOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		var payments atomic.Int32
		b := line(asks("pay?"), does(func(*S) gyre.Update { payments.Add(1); return nil }))
		approve := gyre.Answer(pause(restartable(b, connectFor(t, address))().Invoke(t.Context(), nothing)).Questions[0].ID, "yes")
		var senders sync.WaitGroup
		for i := range 4 {
			thread, options := restartable(b, connectFor(t, address))(), []gyre.RunOption{approve, gyre.WaitIfBusy()}[:1+i%2]
			senders.Go(func() {
				if _, err := thread.Invoke(t.Context(), nil, options...); err != nil && !errors.Is(err, gyre.ErrBusy) && !errors.Is(err, gyre.ErrNoQuestion) {
					t.Error(err)
				}
			})
		}
		senders.Wait()
		wantError(t, second(restartable(b, connectFor(t, address))().Invoke(t.Context(), nil, approve)), gyre.ErrNoQuestion)
		equal(t, payments.Load(), 1)
	})
}

func TestSwallowedInterruptStillPauses(t *testing.T) {
	for _, result := range []error{nil, errBoom} {
		thread := must(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			_, _ = gyre.Interrupt[bool](ctx, "first")
			_, _ = gyre.Interrupt[bool](ctx, "second")
			return gyre.Set(&s.N, 1), result
		}).Compile(memory())).Thread("t")
		out, err := thread.Invoke(t.Context(), nothing)
		equal(t, []int{out.N, len(pause(out, err).Questions)}, []int{0, 1})
	}
}

func TestDeadline(t *testing.T) {
	b := line(func(ctx context.Context, s *S) (gyre.Update, error) {
		answer, err := gyre.InterruptWithin(ctx, time.Hour, "approve?", "expired")
		return gyre.Append(&s.Log, answer), err
	})
	for wait, want := range map[time.Duration]string{time.Hour - time.Microsecond: "in time", time.Hour: "expired"} {
		synctest.Test(t, func(t *testing.T) {
			saver, due := checkpoint.NewMemory(), time.Now().Add(time.Hour)
			thread := restartable(b, saver)
			pause(thread().Invoke(t.Context(), nothing))
			time.Sleep(time.Minute)
			paused := pause(thread().Invoke(t.Context(), nil))
			listed := must(saver.List(t.Context(), checkpoint.Query{DueBy: due}))
			equal(t, []time.Time{paused.Due, paused.Questions[0].Deadline, listed[0].Due}, []time.Time{due, due, due})

			time.Sleep(wait - time.Minute)
			var racers sync.WaitGroup
			racers.Go(func() { _, _ = thread().Invoke(t.Context(), nil, gyre.WaitIfBusy()) })
			_, err := thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, "in time"), gyre.WaitIfBusy())
			racers.Wait()
			equal(t, errors.Is(err, gyre.ErrNoQuestion), want == "expired")
			equal(t, must(thread().State(t.Context())).State.Log, []string{want})
			equal(t, len(must(saver.List(t.Context(), checkpoint.Query{DueBy: due}))), 0)
		})
	}
}

func TestDurableSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := line(func(ctx context.Context, s *S) (gyre.Update, error) {
			return gyre.Set(&s.N, 1), errors.Join(gyre.Sleep(ctx, 0), gyre.Sleep(ctx, time.Hour))
		})
		thread, start := restartable(b, checkpoint.NewMemory()), time.Now()
		for range 2 {
			paused := pause(thread().Invoke(t.Context(), map[bool]func(*S) gyre.Update{true: nothing[S]}[time.Since(start) == 0]))
			equal(t, *paused, gyre.Paused{Next: []string{"a"}, Due: start.Add(time.Hour)})
			time.Sleep(30 * time.Minute)
		}
		equal(t, must(thread().Invoke(t.Context(), nil)).N, 1)
		must(must(b.Compile()).Invoke(t.Context(), S{}))
		equal(t, time.Since(start), 2*time.Hour)
	})
}

func TestBreakpointsOfARun(t *testing.T) {
	graph := must(line(logs("a"), logs("b"), logs("c")).Compile(memory(), gyre.BreakBefore("a")))
	thread := graph.Thread("t")
	equal(t, pause(thread.Invoke(t.Context(), nothing, gyre.BreakBefore("b"))).Next, []string{"b"})
	equal(t, pause(thread.Invoke(t.Context(), nil, gyre.BreakAfter("b"))).Next, []string{"c"})
	wantError(t, second(thread.Invoke(t.Context(), nil, gyre.BreakAfter("d"))), gyre.ErrUnknownNode)
	wantError(t, second(graph.Invoke(t.Context(), S{})), gyre.ErrNoThread)
}

func TestRepeatingARunIsInvisible(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		thread := open(line(logs("a"), logs("b"), asks("c")), gyre.BreakAfter("a"), gyre.BreakBefore("c"))
		twice := func(id string, input func(*S) gyre.Update, options ...gyre.RunOption) (S, error) {
			first, firstErr := thread().Invoke(t.Context(), input, append(options, gyre.RunID(id))...)
			again, err := thread().Invoke(t.Context(), input, append(options, gyre.RunID(id))...)
			equal(t, fmt.Sprint(again, err), fmt.Sprint(first, firstErr))
			return again, err
		}
		equal(t, pause(twice("1", say("in"))).Next, []string{"b"})
		equal(t, pause(twice("2", nil, gyre.Input(say("note")))).Next, []string{"c"})
		question := pause(twice("3", nil)).Questions[0]
		equal(t, must(twice("4", nil, gyre.Answer(question.ID, "yes"))).Log, []string{"in", "a", "note", "b", "c:yes"})
	})
}
