package engine

import (
	"context"
	"sync"

	"github.com/gyregraph/gyre/internal/journal"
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

// An execution says why a task of a group runs.
type execution uint8

const (
	scheduled execution = iota
	// woken means that it runs only because something was delivered to it, or within it.
	woken
)

// run runs the group's tasks in parallel, and waits for all. While some still
// work, one that has paused runs again as soon as it is woken.
//
// If only is not nil, it marks the tasks that may run. The others count as paused.
func (g *group) run(ctx context.Context, only []bool) {
	w := &waker{group: g, ctx: ctx, working: len(g.outcomes)}
	w.changed.L = &w.mu
	how := scheduled
	if only != nil {
		how = woken
	}
	defer w.end()
	parallelThen(ctx, len(g.outcomes), g.env.pools, func(ctx context.Context, i int) {
		switch {
		case g.outcomes[i].done:
			w.leave()
		case only == nil || only[i]:
			w.execute(ctx, i, how)
		default:
			w.hold(i)
		}
	}, w.finish)
}

// onlyWoken returns which tasks of the group are woken, or nil if none is. When
// something runs again only because of a delivery, the tasks within it that the
// delivery was not for must go on waiting, or stay cancelled.
func (g *group) onlyWoken() (only []bool) {
	if !g.env.session.AnyWoken() {
		return nil
	}
	for i := range g.outcomes {
		if g.env.session.Woken(g.address(i)) {
			if only == nil {
				only = make([]bool, len(g.outcomes))
			}
			only[i] = true
		}
	}
	return only
}

// A waker runs a group's paused tasks again when they are woken.
type waker struct {
	group *group
	ctx   context.Context

	mu      sync.Mutex // guards the fields below
	changed sync.Cond  // a task was woken, or working has reached zero
	working int        // tasks that are running, or have yet to
	woken   []int      // tasks that have yet to run again
	paused  bool       // some task has paused
	unwatch func()     // set while the session delivers for this group
	// ended is closed when the group is over. It is made with the first helper.
	ended   chan struct{}
	over    bool
	helpers sync.WaitGroup
}

func (w *waker) execute(ctx context.Context, i int, how execution) {
	defer w.leave()
	began := w.group.env.session.Mark()
	w.group.execute(ctx, i, how)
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
	session := w.group.env.session
	session.Park(w.group.address(i), began, func() { w.wake(i) })

	w.mu.Lock()
	w.paused = true
	startsWatch := w.unwatch == nil && w.working > 1
	if startsWatch {
		w.unwatch = func() {} // so that only this task starts it
	}
	w.mu.Unlock()
	if startsWatch {
		unwatch := session.Watch()
		w.mu.Lock()
		w.unwatch = unwatch
		w.mu.Unlock()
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
				w.execute(w.ctx, i, woken)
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
			w.execute(w.ctx, i, woken)
		} else if !w.lookOnceMore() {
			return
		}
	}
}

// lookOnceMore ends the watch, and reports whether a task has been woken after all.
// Only the outermost group reads the inbox for that: any other group's task is
// parked in its turn, and so is woken then.
func (w *waker) lookOnceMore() bool {
	w.stopWatch()
	w.mu.Lock()
	paused := w.paused
	w.mu.Unlock()
	if paused && w.group.outermost && w.ctx.Err() == nil {
		_ = w.group.env.session.Deliver() // a failure has stopped the run
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = w.working == 0
	return !w.over
}

func (w *waker) stopWatch() {
	w.mu.Lock()
	unwatch := w.unwatch
	w.unwatch = nil
	w.mu.Unlock()
	if unwatch != nil {
		unwatch()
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
	w := &waker{group: g, ctx: ctx}
	w.changed.L = &w.mu
	defer w.end()
	w.park(0, began)
	w.finish()
}
