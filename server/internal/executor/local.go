package executor

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// sweepEvery is how often Local looks in the database for work that it was not
// told about: after a restart, from another process, or due in the future.
const sweepEvery = time.Second

// Local returns an Executor that runs up to slots runs at once, on goroutines
// of this process. Several processes may share a database, each with its own,
// and one with no slots only accepts runs for the others.
func Local(slots int) Executor {
	return &local{slots: slots, free: slots, threads: map[string]*turn{}}
}

type local struct {
	slots   int
	host    Host
	log     *slog.Logger
	ctx     context.Context // of all calls to host
	cancel  context.CancelFunc
	stopped chan struct{}
	workers sync.WaitGroup

	mu      sync.Mutex       // guards the fields below, and every turn
	free    int              // slots
	threads map[string]*turn // those that are timed, queued or running
	queue   *fairQueue
}

// A turn is a thread's place in the executor.
type turn struct {
	timer *time.Timer // set while it waits for its time
	again bool        // it was woken while it was queued or running
}

func (l *local) Start(host Host, log *slog.Logger) error {
	l.host = host
	l.log = log
	l.queue = newFairQueue(host.UserSlots(l.slots))
	l.stopped = make(chan struct{})
	l.ctx, l.cancel = context.WithCancel(context.Background())
	if l.slots == 0 {
		return nil
	}
	l.workers.Go(func() { l.repeat(l.sweep) })
	l.workers.Go(func() { l.repeat(l.fireCrons) })
	return nil
}

func (l *local) repeat(chore func()) {
	for {
		began := time.Now()
		chore()
		// A long backlog is slow to list, so it is listed less often.
		pause := min(max(sweepEvery, 10*time.Since(began)), 5*sweepEvery)
		select {
		case <-time.After(pause):
		case <-l.stopped:
			return
		}
	}
}

func (l *local) Wake(_ context.Context, work Work) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.threads[work.Thread]; t != nil && t.timer == nil {
		t.again = true
	} else {
		l.plan(work)
	}
	return nil
}

// Reschedule leaves crons to the sweep, since they count in minutes.
func (l *local) Reschedule(context.Context, Cron) error { return nil }

func (l *local) Stop(ctx context.Context) error {
	l.mu.Lock()
	close(l.stopped)
	l.mu.Unlock()
	defer l.cancel()
	defer context.AfterFunc(ctx, l.cancel)()
	l.workers.Wait()
	return nil
}

func (l *local) stopping() bool {
	select {
	case <-l.stopped:
		return true
	default:
		return false
	}
}

func (l *local) fireCrons() {
	crons, err := l.host.Crons(l.ctx, time.Now())
	l.report("listing crons", err)
	for _, cron := range crons {
		_, err := l.host.Fire(l.ctx, cron.ID, time.Now())
		l.report("firing a cron", err, "cron", cron.ID)
	}
}

func (l *local) sweep() {
	due, err := l.host.Overdue(l.ctx, time.Now().Add(sweepEvery))
	l.report("listing work", err)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, work := range due {
		if l.threads[work.Thread] == nil {
			l.plan(work)
		}
	}
}

// plan replaces the turn of a thread that is neither queued nor running.
func (l *local) plan(work Work) {
	if old := l.threads[work.Thread]; old != nil && old.timer != nil {
		old.timer.Stop()
	}
	delete(l.threads, work.Thread)
	wait := time.Until(work.At)
	if work.At.IsZero() || wait > 2*sweepEvery || l.slots == 0 || l.stopping() {
		return
	}
	t := &turn{}
	l.threads[work.Thread] = t
	if wait > 0 {
		t.timer = time.AfterFunc(wait, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.threads[work.Thread] == t {
				l.plan(work)
			}
		})
		return
	}
	canStart := l.queue.push(work.Owner, work.Thread)
	if canStart && l.free > 0 {
		l.free--
		l.workers.Go(l.work)
	}
}

// work fills one slot for as long as threads are queued.
func (l *local) work() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.stopping() {
		thread, owner, ok := l.queue.pop()
		if !ok {
			break
		}
		t := l.threads[thread]
		t.again = false

		l.mu.Unlock()
		next, err := l.host.Advance(l.ctx, thread)
		l.report("advancing a thread", err, "thread", thread)
		l.mu.Lock()

		l.queue.done(owner)
		switch {
		case err != nil:
			next.At = time.Now().Add(sweepEvery)
		case t.again:
			next.At = time.Now()
		}
		l.plan(Work{Thread: thread, Owner: owner.name, At: next.At})
	}
	l.free++
}

func (l *local) report(doing string, err error, attrs ...any) {
	if err != nil && l.ctx.Err() == nil {
		l.log.Error(doing, append(attrs, "error", err)...)
	}
}
