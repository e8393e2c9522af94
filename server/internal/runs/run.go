package runs

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// A Run is a stored request, and how far it had got when it was read.
type Run struct {
	ID, Thread string
	Owner      string
	Graph      string
	Request    Request
	Created    time.Time

	Status  ledger.RunStatus
	Attempt int // how often it has been taken up
	// After is a number below those of all its events.
	After int64
	// Outcome says how it ended, once it has.
	Outcome events.Outcome
	Updated time.Time

	gone bool // it was rolled back or deleted
}

func newRun(stored *ledger.Run, request Request) *Run {
	run := &Run{ID: stored.ID, Thread: stored.Thread, Owner: stored.Owner, Graph: stored.Graph, Request: request, Created: stored.Created}
	run.setProgress(stored)
	return run
}

func (r *Run) setProgress(stored *ledger.Run) {
	r.Status = stored.Status
	r.Attempt = stored.Attempt
	r.After = max(r.After, stored.After)
	r.Outcome = outcomeOf(stored)
	r.Updated = stored.Updated
}

func (c *Client) decodeRun(stored *ledger.Run) (*Run, error) {
	request, err := decodeRequest(stored.Request)
	if err != nil {
		return nil, err
	}
	return c.showRun(newRun(stored, request)), nil
}

func outcomeOf(run *ledger.Run) events.Outcome {
	outcome := events.Outcome{Status: run.Status}
	if len(run.Outcome) == 0 {
		return outcome
	}
	if err := codec.Unmarshal(run.Outcome, &outcome); err != nil {
		outcome.Failure = events.FailureOf(err)
	}
	return outcome
}

// Run reads a run. Without a thread, it may be on any. One that had a temporary
// thread can be read for as long as it is stored, though its thread is gone when it ends.
func (c *Client) Run(ctx context.Context, thread, id string) (*Run, error) {
	stored, err := c.run(ctx, reading, thread, id)
	if err != nil {
		return nil, err
	}
	return c.decodeRun(stored)
}

// A RunQuery selects runs. An empty Thread or Status selects all.
type RunQuery struct {
	Thread string
	Status ledger.RunStatus
	Page   ledger.Page
}

// Runs lists runs, newest first, but a thread's pending ones as they are queued.
func (c *Client) Runs(ctx context.Context, query RunQuery) ([]*Run, error) {
	filter := ledger.RunFilter{Owner: c.owner(), Thread: query.Thread, Status: query.Status}
	if query.Thread != "" {
		t, err := c.thread(ctx, reading, query.Thread)
		if err != nil {
			return nil, err
		}
		filter.Owner = t.Owner
	}
	stored, err := c.service.ledger.SearchRuns(ctx, filter, query.Page)
	if err != nil {
		return nil, err
	}
	return decodeEach(stored, c.decodeRun)
}

// DeleteRun forgets a run that has ended. What it wrote stays.
func (c *Client) DeleteRun(ctx context.Context, thread, id string) error {
	run, err := c.run(ctx, deleting, thread, id)
	if err != nil {
		return err
	}
	if run.Status.Active() {
		return fault.Conflict("run %s has not ended: cancel it first", run.ID)
	}
	return c.change(ctx, deleting, run.Thread, nil, func(_ *ledger.Thread, tx ledger.Tx) error { return tx.Delete(run.ID) })
}

// refresh reads a run's progress again. One that was rolled back or deleted counts as interrupted.
func (s *Service) refresh(ctx context.Context, run *Run) error {
	stored, err := s.ledger.RunProgress(ctx, run.ID)
	if errors.Is(err, ledger.ErrNotFound) {
		run.gone = true
		run.Status = ledger.RunInterrupted
		run.Outcome = events.Outcome{Status: ledger.RunInterrupted}
		return nil
	}
	if err != nil {
		return err
	}
	run.setProgress(&stored)
	return nil
}

// decodeEach converts a list from the ledger.
func decodeEach[S, T any](stored []S, decode func(*S) (T, error)) ([]T, error) {
	all := make([]T, 0, len(stored))
	for i := range stored {
		one, err := decode(&stored[i])
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}
