package runs

import (
	"cmp"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// This file keeps a locked thread's counts and its next work in step with its runs.

// keepTemporary is how long the result of a run without a thread can be fetched.
const keepTemporary = 5 * time.Minute

// enqueue adds a run at the end of a thread's queue.
func enqueue(t *ledger.Thread, tx ledger.Tx, run *ledger.Run) error {
	if t.Active == 0 {
		t.Graph = run.Graph
	}
	t.Runs++
	t.Active++
	t.Updated = run.Created
	run.Number = t.Runs
	consider(t, run)
	return tx.Insert(*run)
}

// consider makes a run the thread's next work, unless something comes before it.
func consider(t *ledger.Thread, run *ledger.Run) {
	at := cmp.Or(run.StartAt, run.Created)
	if t.Next.At.IsZero() || at.Before(t.Next.At) {
		t.Next = ledger.Work{Thread: t.ID, Graph: run.Graph, At: at}
	}
}

// replan works out a thread's next work afresh.
func replan(t *ledger.Thread, tx ledger.Tx, now time.Time) error {
	t.Next = ledger.Work{Thread: t.ID, Graph: t.Graph, At: t.Due}
	if t.Active == 0 {
		return nil
	}
	run, err := tx.Next(now, t.Active)
	if err != nil {
		return err
	}
	consider(t, &run)
	return nil
}

// retire takes a run that has ended off its thread.
func retire(t *ledger.Thread, now time.Time) {
	t.Active--
	touch(t, now)
	if t.Temporary && !t.Deleted && t.Active == 0 && t.Due.IsZero() {
		t.Deleted = true
		t.Expires = now.Add(keepTemporary)
	}
}

// touch starts a thread's lifetime anew. One that waits for a deadline or the
// end of a sleep is in use until then.
func touch(t *ledger.Thread, now time.Time) {
	t.Updated = now
	if t.TTL > 0 && !t.Deleted {
		inUse := max(t.Due.Sub(now), 0)
		t.Expires = now.Add(inUse).Add(t.TTL)
	}
}
