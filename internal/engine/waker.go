package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A group is tasks that run together on a thread: those of a step, or the calls
// of a Map or a Split.
type group struct {
	env *env
	// outermost is set for a step of the thread's own graph.
	outermost bool
	// outcomes has one for each task, and those that are done do not run.
	outcomes []outcome
	// address returns the address of the i-th task.
	address func(i int) []string
	// execute runs the i-th task, and fills in its outcome.
	execute func(ctx context.Context, i int, how execution)
}

// An execution says whether a task of a group runs, and why.
type execution uint8

const (
	scheduled execution = iota
	// woken means that it runs only because something was delivered to it, or within it.
	woken
	// repeated means that an earlier try of this run had set it going. It runs
	// whole, since that try may have been cut off anywhere within it.
	repeated
	// held means that it does not run, and counts as paused.
	held
)

// run runs the group's tasks in parallel, and waits for all. While some still
// work, one that has paused runs again as soon as it is woken.
//
// Unless it is nil, how says how each task runs at first.
func (g *group) run(ctx context.Context, how []execution) {
	w := &waker{group: g, working: len(g.outcomes)}
	w.changed.L = &w.mu
	q := newQueue(ctx, len(g.outcomes), g.env.pools, func(_ context.Context, i int) {
		switch {
		case g.outcomes[i].done:
			w.leave()
		case how == nil:
			w.execute(i, scheduled)
		case how[i] == held:
			w.hold(i)
		default:
			w.execute(i, how[i])
		}
	})
	// Tasks that queue for the session's lock look blocked, and each goroutine added for
	// that makes the queue longer. So a new one goes through it first.
	q.admit = func() { g.env.session.View(func(*threadlog.Progress) {}) }
	w.ctx = q.ctx
	w.cancel = q.cancel
	defer w.end()
	defer q.close()
	q.work()
	w.finish()
}

// onlyWoken holds all but the woken tasks of the group, or returns nil if none is. When
// something runs again only because of a delivery, the tasks within it that the
// delivery was not for must go on waiting, or stay cancelled.
func (g *group) onlyWoken() (how []execution) {
	if !g.env.session.AnyWoken() {
		return nil
	}
	for i := range g.outcomes {
		if g.env.session.Woken(g.address(i)) {
			if how == nil {
				how = slices.Repeat([]execution{held}, len(g.outcomes))
			}
			how[i] = woken
		}
	}
	return how
}

// A waker runs a group's paused tasks again when they are woken.
type waker struct {
	group *group
	// ctx is that of all the tasks. One that ends its goroutine cancels it.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// watching guards unwatch, which is set while the session delivers for this
	// group. A delivery takes mu, so watching is never taken with that held.
	watching sync.Mutex
	unwatch  func()

	mu      sync.Mutex // guards the fields below
	changed sync.Cond  // a task was woken, or working has reached zero
	working int        // tasks that are running, or have yet to
	woken   []int      // tasks that have yet to run again
	paused  bool       // some task has paused
	// ended is closed when the group is over. It is made with the first helper.
	ended   chan struct{}
	over    bool
	helpers sync.WaitGroup
}

func (w *waker) execute(i int, how execution) {
	exited := true
	defer func() {
		if exited {
			w.cancel(ErrGoexit)
		}
		w.leave()
	}()
	began := w.group.env.session.Mark()
	w.group.execute(w.ctx, i, how)
	exited = false
	if IsPause(w.group.outcomes[i].err) {
		w.park(i, began)
	}
}

// hold lets a task count as paused without running it.
func (w *waker) hold(i int) {
	defer w.leave()
	w.group.outcomes[i].finish(errPause)
	w.group.env.session.Keep(w.group.address(i))
	w.park(i, 0)
}

func (w *waker) park(i int, began journal.Mark) {
	w.group.env.session.Park(w.group.address(i), began, func() { w.wake(i) })
	w.mu.Lock()
	w.paused = true
	othersWork := w.working > 1
	w.mu.Unlock()
	if othersWork {
		w.startWatch()
	}
}

// leave notes that a task has stopped working.
func (w *waker) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.working--
	if w.working == 0 {
		w.changed.Signal()
	}
}

// wake queues a task to run again, and starts a helper for it. The group's own
// goroutine may get to it first.
func (w *waker) wake(i int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over {
		return
	}
	if w.ended == nil {
		w.ended = make(chan struct{})
	}
	w.working++
	w.woken = append(w.woken, i)
	w.changed.Signal()
	w.helpers.Go(func() {
		withSlots(w.group.env.pools, w.ended, func() {
			if i, ok := w.next(false); ok {
				w.execute(i, woken)
			}
		})
	})
}

// next takes a woken task off the queue. With wait, it waits for one as long as any task works.
func (w *waker) next(wait bool) (i int, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wait && len(w.woken) == 0 && w.working > 0 {
		w.changed.Wait()
	}
	if len(w.woken) == 0 {
		return 0, false
	}
	i = w.woken[0]
	w.woken = w.woken[1:]
	return i, true
}

// finish runs woken tasks until no task works, and nothing more has come for those that wait.
func (w *waker) finish() {
	for {
		if i, ok := w.next(true); ok {
			w.execute(i, woken)
		} else if !w.lookOnceMore() {
			return
		}
	}
}

// lookOnceMore ends the group and its watch, unless a task has been woken after
// all, which it reports. Only the outermost group reads the inbox for that: any
// other group's task is parked in its turn, and so is woken then.
func (w *waker) lookOnceMore() bool {
	w.stopWatch()
	w.mu.Lock()
	paused := w.paused
	w.mu.Unlock()
	if paused && w.group.outermost && w.ctx.Err() == nil {
		_ = w.group.env.session.Deliver() // a failure has stopped the run
	}
	w.mu.Lock()
	goesOn := w.working > 0
	w.over = !goesOn
	w.mu.Unlock()
	if goesOn && len(w.group.outcomes) > 1 { // others may wait while that task works
		w.startWatch()
	}
	return goesOn
}

func (w *waker) startWatch() {
	w.watching.Lock()
	defer w.watching.Unlock()
	if w.unwatch == nil {
		w.unwatch = w.group.env.session.Watch()
	}
}

func (w *waker) stopWatch() {
	w.watching.Lock()
	defer w.watching.Unlock()
	if w.unwatch != nil {
		w.unwatch()
		w.unwatch = nil
	}
}

// end waits for the helpers. It is deferred, since a task may end the group's goroutine.
func (w *waker) end() {
	w.mu.Lock()
	w.over = true
	if w.ended != nil {
		close(w.ended)
	}
	w.mu.Unlock()
	w.helpers.Wait()
	w.stopWatch()
}

// awaitAlone takes over the only task of a group, which began at the mark and has paused.
func (g *group) awaitAlone(ctx context.Context, began journal.Mark) {
	w := &waker{group: g}
	w.changed.L = &w.mu
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	defer w.cancel(nil)
	defer w.end()
	w.park(0, began)
	w.finish()
}
