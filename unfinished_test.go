package gyre_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// An order charges, and then ships or else releases its stock.
type order struct {
	declined bool
	did      []string
}

func (o *order) step(ctx context.Context, name string) error {
	_, err := gyre.NewTask(name, func(context.Context, int) (int, error) {
		if name == "charge" && o.declined {
			return 0, fmt.Errorf("the bank says: %w", errBoom)
		}
		o.did = append(o.did, name)
		return 0, nil
	}).Call(ctx, 0)
	return err
}

func TestAFailureThatTheFunctionWentPastIsReplayed(t *testing.T) {
	charges := map[string]func(context.Context, *order) error{
		"a task": func(ctx context.Context, o *order) error { return o.step(ctx, "charge") },
		"a graph": func(ctx context.Context, o *order) error {
			node := func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, o.step(ctx, "charge") }
			return second(must(line(node).Compile()).Invoke(ctx, S{}))
		},
	}
	for name, charge := range charges {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, open opener) {
				ctx, o := t.Context(), &order{declined: true}
				thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) {
					if err := charge(ctx, o); !errors.Is(err, errBoom) {
						return nil, errors.Join(err, o.step(ctx, "ship"))
					}
					must(0, o.step(ctx, "release"))
					return asks("tell the customer?")(ctx, s)
				}))
				paused := pause(thread().Invoke(ctx, nothing))
				o.declined = false
				must(thread().Invoke(ctx, nil, answerFirst(paused, "yes")))
				equal(t, o.did, []string{"release"})
			})
		})
	}
}

func TestARetryWithoutAThreadReplaysAFailureToo(t *testing.T) {
	o := &order{declined: true}
	node := func(ctx context.Context, _ *S) (gyre.Update, error) {
		if o.step(ctx, "charge") == nil {
			return nil, o.step(ctx, "ship")
		}
		must(0, o.step(ctx, "release"))
		if o.declined {
			o.declined = false
			return nil, errors.New("the mail server is down")
		}
		return nil, nil
	}
	must(must(single(node, gyre.Retry(gyre.RetryPolicy{Backoff: 1})).Compile()).Invoke(t.Context(), S{}))
	equal(t, o.did, []string{"release"})
}

func TestAFailureThatEndedTheRunIsTriedAgain(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		ctx, o := t.Context(), &order{declined: true}
		thread := open(line(func(ctx context.Context, _ *S) (gyre.Update, error) {
			return nil, errors.Join(o.step(ctx, "charge"), o.step(ctx, "log"))
		}))
		wantError(t, second(thread().Invoke(ctx, nothing)), errBoom)
		o.declined = false
		must(thread().Invoke(ctx, nil))
		equal(t, o.did, []string{"log", "charge"})
	})
}

func TestAHandlerThatWasCutOffGoesOn(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		brief, cancel := context.WithCancel(t.Context())
		o := &order{declined: true}
		charge := func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, o.step(ctx, "charge") }
		thread := open(single(charge, gyre.OnError(func(ctx context.Context, s *S, err error) (gyre.Update, error) {
			must(0, o.step(ctx, "release"))
			cancel()
			return gyre.Set(&s.Text, fmt.Sprint(errors.Is(err, errBoom))), ctx.Err()
		})))
		wantError(t, second(thread().Invoke(brief, nothing)), context.Canceled)
		o.declined = false
		equal(t, must(thread().Invoke(t.Context(), nil)).Text, "true")
		equal(t, o.did, []string{"release"})
	})
}

func TestAnAnswerBelongsToTheQuestionAsShown(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		ctx, question := t.Context(), "Cancel the payout?"
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) { return asks(question+s.Text)(ctx, s) }))
		cancel := pause(thread().Invoke(ctx, nothing))
		question = "Send the payout?"
		send := pause(thread().Invoke(ctx, nil, answerFirst(cancel, "yes")))
		equal(t, string(send.Questions[0].Value), `"Send the payout?"`)
		wantError(t, errors.New(send.Questions[0].Refused), nil, "changed", "task")
		wantError(t, second(thread().Invoke(ctx, nil, answerFirst(cancel, "yes"))), gyre.ErrNoQuestion)

		// An update without an answer makes another question, and one with an answer keeps that.
		amend := func(text string) gyre.RunOption {
			return gyre.Input(func(s *S) gyre.Update { return gyre.Set(&s.Text, text) })
		}
		five := pause(thread().Invoke(ctx, nil, amend(" 5")))
		wantError(t, thread().Answer(ctx, send.Questions[0].ID, "yes"), gyre.ErrNoQuestion)
		equal(t, must(thread().Invoke(ctx, nil, amend(" 6"), answerFirst(five, "no"))).Log, []string{"Send the payout? 6:no"})
	})
}

func TestAnEditLetsNoAnswerReachAnotherQuestion(t *testing.T) {
	ctx, question := t.Context(), "Cancel the payout?"
	thread := restartable(line(func(ctx context.Context, s *S) (gyre.Update, error) {
		if _, err := asks(question)(ctx, s); err != nil {
			return nil, err
		}
		return asksWithin(time.Hour, "Anything else?")(ctx, s)
	}), checkpoint.NewMemory())
	pause(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes"), gyre.Input(say("update"))))
	must(thread().Edit(ctx, say("edit")))
	question = "Send the payout?"
	equal(t, string(pause(thread().Invoke(ctx, nil)).Questions[0].Value), `"Send the payout?"`)
}

func TestAskingAnewLosesNoSignal(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		ctx, question := t.Context(), "Go on?"
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			if _, err := asks(question)(ctx, s); err != nil {
				return nil, err
			}
			return receives("paid")(ctx, s)
		}))
		pause(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes")))
		ok(t, thread().Signal(ctx, "paid", 1))
		question = "Go ahead?"
		again := pause(thread().Invoke(ctx, nil, gyre.Wake()))
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(again, "yes"))).Log, []string{"paid1"})
	})
}

func TestATaskThatWasCancelledOnItsWayBackIsNotWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		thread := restartable(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			if _, err := works(time.Minute, "")(ctx, s); err != nil {
				return nil, err
			}
			return receives("paid")(ctx, s)
		}), checkpoint.NewMemory())
		pause(thread().Invoke(ctx, nothing))
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		wantError(t, second(thread().Invoke(brief, nil)), context.DeadlineExceeded)
		ok(t, thread().Signal(ctx, "paid", 1))
		pause(thread().Invoke(ctx, nil, gyre.Wake()))
		equal(t, must(thread().Invoke(ctx, nil)).Log, []string{"paid1"})
	})
}

func TestAnEditKeepsATimer(t *testing.T) {
	sleeps := func(ctx context.Context, s *S) (gyre.Update, error) {
		return gyre.Append(&s.Log, "woke"), gyre.Sleep(ctx, time.Hour)
	}
	reworded := func(ctx context.Context, s *S) (gyre.Update, error) { return asksWithin(time.Hour, s.Text)(ctx, s) }
	sent := gyre.New[S]().AddNode("a", sleeps).AddFanOut(gyre.Start, func(*S) gyre.Route { return gyre.Send("a", S{}) })
	for name, test := range map[string]struct {
		graph *gyre.Builder[S]
		want  []string
	}{
		"a sleep":              {line(logs("a"), sleeps), []string{"a", "woke"}},
		"a question":           {line(reworded), []string{"edited:late"}},
		"in a subgraph":        {around(must(line(logs("a"), sleeps).Compile())), []string{"a", "woke"}},
		"a send":               {sent, []string{"woke"}},
		"beside finished work": {beside(sleeps, logs("b")).AddNode("c", logs("c")).AddEdge("b", "c"), []string{"b", "woke", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, saver := t.Context(), checkpoint.NewMemory()
				thread := restartable(test.graph, saver)
				due := pause(thread().Invoke(ctx, nothing)).Due
				time.Sleep(time.Minute)
				for range 2 {
					must(thread().Edit(ctx, func(s *S) gyre.Update { return gyre.Set(&s.Text, "edited") }))
				}
				time.Sleep(time.Until(due))
				equal(t, dueThreads(t, saver), 1)
				equal(t, must(thread().Invoke(ctx, nil, gyre.Wake())).Log, test.want)
			})
		})
	}
}

func TestUnfinishedSendsSurviveAnEdit(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*S) gyre.Update
		want []string
	}{
		"of another field": {func(s *S) gyre.Update { return gyre.Set(&s.Text, "x") }, []string{"1", "2", "3", "4", "sum"}},
		"of their field":   {func(s *S) gyre.Update { return gyre.Overwrite(&s.Log, s.Log[1:]) }, []string{"3", "4", "2", "sum"}},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, open opener) {
				var runs atomic.Int32
				worker := gyre.NewWorker("w", func(_ context.Context, s *S, item string) (gyre.Update, error) {
					if runs.Add(1) <= 4 && item == "2" {
						return nil, errBoom
					}
					return gyre.Append(&s.Log, item), nil
				})
				ctx, thread := t.Context(), open(gyre.New[S]().AddWorker(worker).AddNode("sum", logs("sum")).AddEdge("w", "sum").
					AddFanOut(gyre.Start, func(*S) gyre.Route { return worker.Send("1", "2", "3", "4") }, "w"))
				wantError(t, second(thread().Invoke(ctx, nothing)), errBoom)
				must(thread().Edit(ctx, test.edit))
				equal(t, must(thread().Invoke(ctx, nil)).Log, test.want)
				equal(t, runs.Load(), 5)
			})
		})
	}
}

func TestAReleaseAddsASourceToAJoin(t *testing.T) {
	release := func(late bool, sources ...string) *gyre.Builder[S] {
		b := gyre.New[S]().AddNode("ask", asks("q")).AddNode("end", logs("end")).AddJoin(append(sources, "ask"), "end")
		for _, name := range sources {
			b.AddNode(name, logs(name)).AddEdge(gyre.Start, name)
		}
		if late {
			return b.AddNode("first", logs("first")).AddEdge(gyre.Start, "first").AddEdge("first", "ask")
		}
		return b.AddEdge(gyre.Start, "ask")
	}
	for _, late := range []bool{true, false} {
		ctx, saver := t.Context(), checkpoint.NewMemory()
		answer := answerFirst(pause(restartable(release(late, "old"), saver)().Invoke(ctx, nothing)), "yes")
		before, thread := exported(saver, "t"), restartable(release(late, "old", "new"), saver)
		wantError(t, second(thread().Invoke(ctx, nil, answer)), gyre.ErrIncompatible, `AlsoRun("new")`)
		equal(t, exported(saver, "t"), before)
		log := must(thread().Invoke(ctx, nil, answer, gyre.AlsoRun("new"))).Log
		equal(t, log[len(log)-1], "end")
	}
}

func TestReleasesTakeTurnsOnARenamedField(t *testing.T) {
	type renamed struct {
		Entries []string `json:"entries" gyre:"append,was=log"`
	}
	ctx, saver := t.Context(), checkpoint.NewMemory()
	old := restartable(line(does(nothing)), saver)()
	next := restartable(line(func(context.Context, *renamed) (gyre.Update, error) { return nil, nil }), saver)()
	for _, pair := range [][2]string{{"a", "b"}, {"c", "d"}} {
		must(old.Invoke(ctx, say(pair[0])))
		must(next.Invoke(ctx, func(s *renamed) gyre.Update { return gyre.Append(&s.Entries, pair[1]) }))
	}
	equal(t, must(next.State(ctx)).State.Entries, []string{"a", "b", "c", "d"})
	equal(t, must(old.State(ctx)).State.Log, []string{"a", "b", "c", "d"})
}

func TestARefusalUsesUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, saver, b := t.Context(), checkpoint.NewMemory(), beside(asksWithin(time.Hour, "d"), asks("q"))
		old, next := restartable(b, saver), restartable(b, saver, gyre.Upgrade(1, nil))
		ok(t, next().Answer(ctx, pause(next().Invoke(ctx, nothing)).Questions[1].ID, "yes"))
		time.Sleep(time.Hour)
		wantError(t, second(old().Invoke(ctx, nil, gyre.Wake())), gyre.ErrIncompatible, "version 1")
		equal(t, dueThreads(t, saver), 1)
		equal(t, must(next().Invoke(ctx, nil, gyre.Wake())).Log, []string{"d:late", "q:yes"})
	})
}

func TestAReleaseRemovesOneFieldAndAddsAnother(t *testing.T) {
	type before struct {
		Legacy string `json:"legacy"`
	}
	type otherType struct {
		Count int `json:"count"`
	}
	type sameType struct {
		Region string `json:"region"`
	}
	paused := func(sibling string) (checkpoint.Saver, gyre.RunOption) {
		saver := checkpoint.NewMemory()
		b := beside(confirms[before], func(_ context.Context, s *before) (gyre.Update, error) {
			if sibling == "" {
				return nil, nil
			}
			return gyre.Set(&s.Legacy, sibling), nil
		})
		input := func(s *before) gyre.Update { return gyre.Set(&s.Legacy, "kept") }
		return saver, answerFirst(pause(restartable(b, saver)().Invoke(t.Context(), input)), "yes")
	}
	saver, answer := paused("")
	must(restartable(beside(confirms[otherType], confirms[otherType]), saver)().Invoke(t.Context(), nil, answer))

	for _, sibling := range []string{"", "written"} {
		saver, answer = paused(sibling)
		b := beside(confirms[sameType], confirms[sameType])
		wantError(t, second(restartable(b, saver)().Invoke(t.Context(), nil, answer)), gyre.ErrIncompatible, `was=legacy`, `Retired("legacy")`)
		must(restartable(b, saver, gyre.Retired("legacy"))().Invoke(t.Context(), nil, answer))
	}
}

func confirms[T any](ctx context.Context, _ *T) (gyre.Update, error) {
	return nil, second(gyre.Interrupt[string](ctx, "q"))
}

func TestARepeatedWakeFinishesWhatItHadBegun(t *testing.T) {
	branch := gyre.NewTask("branch", func(ctx context.Context, receives bool) (string, error) {
		if receives {
			return gyre.Receive[string](ctx, "paid")
		}
		time.Sleep(time.Second)
		return "packed", nil
	})
	graph := single(func(ctx context.Context, s *S) (gyre.Update, error) {
		if err := gyre.Sleep(ctx, time.Minute); err != nil {
			return nil, err
		}
		done, err := branch.Map(ctx, []bool{true, false})
		return gyre.Append(&s.Log, done...), err
	})
	for survives := range 6 {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			saver := checkpoint.NewMemory()
			thread := restartable(graph, saver)
			pause(thread().Invoke(ctx, nothing))
			ok(t, thread().Signal(ctx, "paid", "paid"))
			time.Sleep(time.Hour)

			dying := &mortalSaver{Memory: saver}
			dying.commits.Store(int32(survives))
			_, _ = restartable(graph, dying)().Invoke(ctx, nil, gyre.Wake(), gyre.RunID("wake"))

			out, err := thread().Invoke(ctx, nil, gyre.Wake(), gyre.RunID("wake"))
			ok(t, err)
			equal(t, out.Log, []string{"paid", "packed"})
		})
	}
}

// A mortalSaver takes a number of commits, and then no more.
type mortalSaver struct {
	*checkpoint.Memory
	commits atomic.Int32
}

func (s *mortalSaver) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	claim, err := s.Memory.Claim(ctx, thread)
	if err != nil {
		return nil, err
	}
	return mortalClaim{claim.(checkpoint.InboxClaim), s}, nil
}

type mortalClaim struct {
	checkpoint.InboxClaim
	saver *mortalSaver
}

func (c mortalClaim) Append(ctx context.Context, rows []checkpoint.Row) error {
	return c.Commit(ctx, rows, checkpoint.Receipt{})
}

func (c mortalClaim) Commit(ctx context.Context, rows []checkpoint.Row, receipt checkpoint.Receipt) error {
	if c.saver.commits.Add(-1) < 0 {
		return errBoom
	}
	return c.InboxClaim.Commit(ctx, rows, receipt)
}
