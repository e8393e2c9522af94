package gyre_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
)

// A hookedInbox is a saver with an inbox whose claims call hooks, which may be nil.
type hookedInbox struct {
	*checkpoint.Memory
	// beforeAppend may fail a write that uses no item.
	beforeAppend func() error
	afterWatch   func()
}

func (h hookedInbox) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	claim, err := h.Memory.Claim(ctx, thread)
	if err != nil {
		return nil, err
	}
	return hookedClaim{claim.(checkpoint.InboxClaim), h}, nil
}

type hookedClaim struct {
	checkpoint.InboxClaim
	hooks hookedInbox
}

func (c hookedClaim) Append(ctx context.Context, rows []checkpoint.Row) error {
	if c.hooks.beforeAppend != nil {
		if err := c.hooks.beforeAppend(); err != nil {
			return err
		}
	}
	return c.InboxClaim.Append(ctx, rows)
}

func (c hookedClaim) Watch(news func()) func() {
	stop := c.InboxClaim.Watch(news)
	return func() {
		stop()
		if c.hooks.afterWatch != nil {
			c.hooks.afterWatch()
		}
	}
}

// then runs two nodes as one, and returns the update of the second.
func then(first, second gyre.NodeFunc[S]) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		if _, err := first(ctx, s); err != nil {
			return nil, err
		}
		return second(ctx, s)
	}
}

func TestGoexitStopsTheTasksBesideAWokenOne(t *testing.T) {
	exits := func(context.Context, *S) (gyre.Update, error) {
		runtime.Goexit()
		return nil, nil
	}
	sleeps := func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, gyre.Sleep(ctx, time.Second) }
	for name, b := range map[string]*gyre.Builder[S]{
		"in the woken task": beside(then(sleeps, exits), works(time.Hour, "slow")),
		"in its sibling":    beside(then(sleeps, works(time.Hour, "slow")), then(works(time.Minute, ""), exits)),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				thread := restartable(b, checkpoint.NewMemory())()
				_, _ = inBackground(func() (S, error) { return thread.Invoke(t.Context(), nothing) })()
				if took := time.Since(start); took > time.Minute {
					t.Errorf("the run went on for %v", took)
				}
			})
		})
	}
}

func TestDeadlinesEndOnTimeBesideATaskThatWasWokenAtTheLastMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, start := t.Context(), time.Now()
		var ended time.Duration
		notes := func(context.Context, *S) (gyre.Update, error) {
			ended = time.Since(start)
			return nil, nil
		}
		b := beside(then(receives("go"), works(time.Hour, "slow")), then(asksWithin(time.Minute, "q"), notes), works(time.Second, "c"))
		saver := hookedInbox{Memory: checkpoint.NewMemory()}
		sender := restartable(b, saver.Memory)()
		saver.afterWatch = func() { ok(t, sender.Signal(ctx, "go", 1, gyre.IdempotencyKey("once"))) }
		must(restartable(b, saver)().Invoke(ctx, nothing))
		equal(t, ended, time.Minute)
	})
}

func TestAnotherThreadsRefusalIsOnlyANodesError(t *testing.T) {
	t.Run("busy", func(t *testing.T) {
		ctx, saver := t.Context(), checkpoint.NewMemory()
		claim := must(saver.Claim(ctx, "t"))
		defer func() { ok(t, claim.Release(ctx, nil)) }()
		other := restartable(line(logs("a")), saver)()
		calls := func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, second(other.Invoke(ctx, nothing)) }
		thread := restartable(line(then(asks("q"), calls)), checkpoint.NewMemory())()
		paused := pause(thread.Invoke(ctx, nothing))
		wantError(t, second(thread.Invoke(ctx, nil, answerFirst(paused, "yes"))), gyre.ErrBusy)
	})
	t.Run("answered", func(t *testing.T) {
		ctx := t.Context()
		other := restartable(line(asks("q")), checkpoint.NewMemory())()
		ok(t, other.Answer(ctx, pause(other.Invoke(ctx, nothing)).Questions[0].ID, "yes"))
		edits := func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, second(other.Edit(ctx, say("edit"))) }
		err := second(restartable(line(edits), checkpoint.NewMemory())().Invoke(ctx, nothing))
		wantError(t, err, gyre.ErrBusy)
		_, located := errors.AsType[*gyre.NodeError](err)
		equal(t, located, true)
	})
}

func TestACacheKeepsNoPost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		sub := line(works(time.Minute, "a")).AddNode("reader", logs("read"), gyre.ReadsPosts()).AddEdge("a", "reader")
		graph := must(around(must(sub.Compile()), gyre.Cache(time.Hour)).Compile(memory()))
		run := inBackground(func() (S, error) { return graph.Thread("ann").Invoke(ctx, nothing) })
		ok(t, graph.Thread("ann").Post(ctx, say("secret")))
		equal(t, must(run()).Log, []string{"a", "secret", "read"})
		equal(t, must(graph.Thread("bob").Invoke(ctx, nothing)).Log, []string{"a", "read"})
	})
}

func TestThePostsAfterADroppedOneAreStillDue(t *testing.T) {
	once := gyre.Reducer(func(s *S) *int { return &s.N }, func(n, more int) (int, error) {
		if n > 0 {
			return 0, errBoom
		}
		return more, nil
	})
	ctx, saver := t.Context(), checkpoint.NewMemory()
	thread := restartable(line(logs("a")), saver, once)
	must(thread().Invoke(ctx, nothing))
	for range 2 {
		ok(t, thread().Post(ctx, func(s *S) gyre.Update { return gyre.Add(&s.N, 1) }))
	}
	ok(t, thread().Post(ctx, say("last")))
	wantError(t, second(thread().Invoke(ctx, nil, gyre.Wake())), errBoom, "dropped")
	equal(t, dueThreads(t, saver), 1)
	equal(t, must(thread().Invoke(ctx, nil, gyre.Wake())).Log, []string{"a", "last"})
	equal(t, dueThreads(t, saver), 0)
}

type topicalChat struct {
	Topic    string        `json:"topic"`
	Messages chat.Messages `json:"messages"`
}

func TestAMessageStartsTheFirstTurnBehindAnotherPost(t *testing.T) {
	reply := func(_ context.Context, s *topicalChat) (gyre.Update, error) {
		return gyre.Append(&s.Messages, chat.Assistant(s.Topic)), nil
	}
	ctx, thread := t.Context(), restartable(line(reply), checkpoint.NewMemory())()
	ok(t, thread.Post(ctx, func(s *topicalChat) gyre.Update { return gyre.Set(&s.Topic, "tea") }))
	ok(t, thread.Post(ctx, func(s *topicalChat) gyre.Update { return gyre.Append(&s.Messages, chat.User("hi")) }))
	equal(t, len(must(thread.Invoke(ctx, nil, gyre.Wake())).Messages), 2)
}

func TestAPostIsReadEvenIfStorageFailsRightAfterIt(t *testing.T) {
	ctx, saver := t.Context(), checkpoint.NewMemory()
	b := single(logs("read"), gyre.ReadsPosts())
	thread := restartable(b, saver)
	must(thread().Invoke(ctx, nothing))
	ok(t, thread().Post(ctx, say("post")))
	failing := restartable(b, hookedInbox{Memory: saver, beforeAppend: func() error { return errBoom }})()
	wantError(t, second(collect(failing.Stream(ctx, nil, gyre.Wake(), gyre.RunID("wake")))), errBoom)
	equal(t, must(thread().Invoke(ctx, nil, gyre.Wake(), gyre.RunID("wake"))).Log, []string{"read", "post", "read"})
}

func TestWakingWithARunIDSurvivesAFailureOfStorage(t *testing.T) {
	ctx, saver := t.Context(), checkpoint.NewMemory()
	b := line(asks("q"), logs("b"))
	thread := restartable(b, saver)
	ok(t, thread().Answer(ctx, pause(thread().Invoke(ctx, nothing)).Questions[0].ID, "yes"))
	wake := func(thread *gyre.Thread[S]) (S, error) {
		due := must(saver.List(ctx, checkpoint.Query{DueBy: time.Now()}))[0].Due
		return thread.Invoke(ctx, nil, gyre.Wake(), gyre.RunID(due.Format(time.RFC3339Nano)))
	}
	failing := restartable(b, hookedInbox{Memory: saver, beforeAppend: func() error { return errBoom }})()
	wantError(t, second(wake(failing)), errBoom)
	equal(t, must(wake(thread())).Log, []string{"q:yes", "b"})
}

func TestASubgraphLooksForPostsWhileItsAnswerIsDelivered(t *testing.T) {
	for range 20 {
		ctx := t.Context()
		sub := must(line(asks("q")).Compile())
		var thread *gyre.Thread[S]
		var id string
		answers := func(context.Context, *S) (gyre.Update, error) {
			return nil, thread.Answer(ctx, id, "yes")
		}
		b := around(sub).AddNode("z", then(asks("go"), answers)).AddNode("p", asks("p")).AddEdge(gyre.Start, "z").AddEdge(gyre.Start, "p")
		thread = restartable(b, checkpoint.NewMemory())()
		questions := pause(thread.Invoke(ctx, nothing)).Questions
		id = questions[1].ID
		ok(t, thread.Post(ctx, say("post")))
		equal(t, pause(thread.Invoke(ctx, nil, gyre.Answer(questions[2].ID, "yes"))).Next, []string{"p"})
	}
}

func TestAnAnswerThatTheHolderNeverTookContinuesTheThread(t *testing.T) {
	for name, b := range askerPlaces(asks("q")) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, saver := t.Context(), checkpoint.NewMemory()
				thread := restartable(b, saver)()
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				wantError(t, second(thread.Invoke(brief, nothing)), context.DeadlineExceeded)
				id := must(thread.State(ctx)).Questions[0].ID

				deadProcess := must(saver.Claim(ctx, "t"))
				answer := inBackground(func() (S, error) { return thread.Invoke(ctx, nil, gyre.Answer(id, "yes")) })
				ok(t, deadProcess.Release(ctx, nil))
				equal(t, must(answer()).Log[:2], []string{"q:yes", "slow"})
			})
		})
	}
}

func TestAnAnswerThatTheHolderTookPassesNoBreakpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		b := beside(asks("q"), works(time.Hour, "slow")).AddNode("ship", logs("shipped")).AddEdge("a", "ship")
		thread := must(b.Compile(gyre.WithSaver(checkpoint.NewMemory()), gyre.BreakBefore("ship"))).Thread("t")
		run := inBackground(func() (S, error) { return thread.Invoke(ctx, nothing) })
		id := must(thread.State(ctx)).Questions[0].ID
		pause(thread.Invoke(ctx, nil, gyre.Answer(id, "yes")))
		pause(run())
		equal(t, must(thread.State(ctx)).State.Log, []string{"q:yes", "slow"})
	})
}
