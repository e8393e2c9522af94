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
	if err := tx.Insert(*run); err != nil {
		return err
	}
	if t.Held > 0 { // it may belong behind those
		return replan(t, tx, run.Created)
	}
	consider(t, run)
	return nil
}

// consider makes a run the thread's next work, unless something comes before it.
func consider(t *ledger.Thread, run *ledger.Run) {
	at := cmp.Or(run.StartAt, run.Created)
	if t.Next.At.IsZero() || at.Before(t.Next.At) {
		t.Next = t.WorkAt(run.Graph, at)
	}
}

// replan works out a thread's next work afresh.
func replan(t *ledger.Thread, tx ledger.Tx, now time.Time) error {
	t.Next = t.WorkAt(t.Graph, t.Due)
	run, err := nextRun(t, tx, now)
	if run != nil {
		consider(t, run)
	}
	return err
}

// nextRun returns the run whose turn it is, which may be delayed, or nil. On the
// way it holds the turns that must wait for an answer, or frees them if none is owed.
func nextRun(t *ledger.Thread, tx ledger.Tx, now time.Time) (*ledger.Run, error) {
	if t.Held > 0 && t.Asked.IsZero() {
		if err := tx.Unhold(); err != nil {
			return nil, err
		}
		t.Active += t.Held
		t.Held = 0
	}
	for t.Active > 0 {
		run, err := tx.Next(now, t.Active)
		if err != nil {
			return nil, err
		}
		if !mustWait(t, &run, now) {
			return &run, nil
		}
		hold(t, &run)
		if err := tx.Update(run); err != nil {
			return nil, err
		}
	}
	return nil, nil //nolint:nilnil // as documented
}

// mustWait reports whether a run that could begin would drop a question that
// its sender can't have seen, or would pass a turn that is held for that reason.
func mustWait(t *ledger.Thread, run *ledger.Run, now time.Time) bool {
	if t.Asked.IsZero() || run.Attempt > 0 || run.StartAt.After(now) {
		return false
	}
	request, _ := decodeRequest(run.Request) // a damaged one is left to fail
	unseen := request.Scheduled || run.Created.Before(t.Asked)
	return request.isQueuedTurn() && (unseen || t.Held > 0)
}

// hold sets a run aside until no question waits. Meanwhile its thread is not busy.
func hold(t *ledger.Thread, run *ledger.Run) {
	run.Held = true
	t.Active--
	t.Held++
}

// unhold undoes hold, if the run is held.
func unhold(t *ledger.Thread, run *ledger.Run) {
	if run.Held {
		run.Held = false
		t.Active++
		t.Held--
	}
}

// retire takes a run that has ended off its thread.
func retire(t *ledger.Thread, now time.Time) {
	t.Active--
	touch(t, now)
	dropIfTemporary(t, now)
}

// dropIfTemporary deletes a thread that was made for one run, once it has no more work.
func dropIfTemporary(t *ledger.Thread, now time.Time) {
	if t.Temporary && !t.Deleted && t.Active+t.Held == 0 && t.Due.IsZero() {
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
