package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
)

// A thread is due when a deadline or a sleep ends, and whenever something is sent
// to it. Only its checkpoints tell whether that gives it work: a signal may come
// early, and a running task may have used an answer already. They can't be read
// while the ledger's row is locked, so waking takes a lookup between two changes.

// lookupTime is when a lookup is repeated if its process dies.
const lookupTime = 5 * time.Second

// waits is what the ledger must know of the things that a thread waits for.
type waits struct {
	// asked is when its newest question was asked. One whose answer is still in
	// the inbox counts as asked just then, so that turns go on waiting.
	asked time.Time
	// due is when waking it next has work to do.
	due time.Time
}

// waitsOf reads a thread's inbox, and works out the waits from that and its head.
func (s *Service) waitsOf(ctx context.Context, thread string, head *Snapshot) (waits, error) {
	items, err := threadlog.Items(ctx, s.saver, thread)
	if err != nil && !errors.Is(err, checkpoint.ErrDamaged) { // a run reports that
		return waits{}, err
	}
	w := waits{due: head.Due}
	for _, q := range head.Questions {
		w.asked = latest(w.asked, cmp.Or(q.Asked, head.Time)) // format 1 did not store it
	}
	now := ledger.Now()
	for _, item := range items {
		if item.Kind == threadlog.AnswerItem {
			w.asked = latest(w.asked, item.Sent)
		}
		if isAwaited(&item, head) && !isPast(w.due, now) {
			w.due = now
		}
	}
	return w, nil
}

// isAwaited reports whether waking a thread would use an item.
func isAwaited(item *threadlog.Item, head *Snapshot) bool {
	switch item.Kind {
	case threadlog.SignalItem:
		return slices.ContainsFunc(head.Signals, func(w gyre.SignalWait) bool { return w.Name == item.Name })
	case threadlog.PostItem:
		return len(head.Next) == 0
	default:
		return true
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// A lookup is the question of why a thread is due.
type lookup struct {
	was time.Time // the thread's Due before
	// putOff is its Due meanwhile, which whatever is sent moves forward again.
	putOff time.Time
}

func startLookup(t *ledger.Thread, now time.Time) *lookup {
	l := &lookup{was: t.Due, putOff: now.Add(lookupTime)}
	t.Due = l.putOff
	return l
}

// A finding is the answer to a lookup.
type finding struct {
	*lookup
	waits
	request []byte // of the run to make, or nil if there is no work yet
}

// look reads the thread that the attempt has claimed.
func (a *attempt) look(ctx context.Context, l *lookup) (*finding, error) {
	if err := a.loan.acknowledge(ctx); err != nil {
		return nil, err
	}
	head, err := a.service.snapshot(a.loan.into(ctx), &a.thread, "")
	if failure := cmp.Or(a.loan.storageError(), ctx.Err()); failure != nil {
		return nil, failure
	}
	f := &finding{lookup: l, waits: waits{due: l.was, asked: a.thread.Asked}}
	if errors.Is(err, gyre.ErrIncompatible) {
		a.incompatible = err
		return f, nil
	}
	if err == nil { // or else a run is made, which reports the error
		f.waits, err = a.service.waitsOf(ctx, a.thread.ID, &head)
		if err != nil {
			return nil, err
		}
	}
	if !isPast(f.due, ledger.Now()) {
		return f, nil
	}
	// An item may be stored a moment before the claim hears of it, and the run must not miss it.
	a.loan.unread.Store(true)
	f.request, err = a.service.sequelOf(ctx, &a.thread)
	return f, err
}

// apply notes the finding on the locked thread.
func (f *finding) apply(t *ledger.Thread, now time.Time) {
	if t.Due.Equal(f.putOff) {
		t.Due = time.Time{}
	}
	t.Asked = f.asked
	setDue(t, f.due, now)
	dropIfTemporary(t, now)
}

// sequelOf returns a thread's sequel. One on which no run has been gets that of its assistant.
func (s *Service) sequelOf(ctx context.Context, t *ledger.Thread) ([]byte, error) {
	if len(t.Sequel) > 0 {
		return t.Sequel, nil
	}
	owner := s.As(Caller{Identity: t.Owner})
	request := Request{Assistant: t.Assistant}
	graph, err := owner.prepare(ctx, &request, nil)
	if err != nil || graph != t.Graph {
		request = Request{Assistant: t.Graph}
		_, err = owner.prepare(ctx, &request, nil)
	}
	if err != nil {
		return nil, err
	}
	return request.sequel()
}

// enqueueWake adds the run that wakes a locked thread.
func enqueueWake(t *ledger.Thread, tx ledger.Tx, request []byte, now time.Time) (*ledger.Run, error) {
	run := &ledger.Run{
		ID:      uid.Ordered(),
		Thread:  t.ID,
		Owner:   t.Owner,
		Graph:   t.Graph,
		Request: request,
		Status:  ledger.RunPending,
		Created: now,
		Updated: now,
	}
	return run, enqueue(t, tx, run)
}

// setDue gives a locked thread the time at which its checkpoints say that it is
// due. It stays due if something was sent to it since they were read.
func setDue(t *ledger.Thread, due, now time.Time) {
	if !t.Deleted && !isPast(t.Due, now) {
		t.Due = due
	}
}

// isPast reports whether a time is set and has come.
func isPast(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }
