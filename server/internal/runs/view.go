package runs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// A View is a run as clients see it.
type View struct {
	ID           string           `json:"run_id"`
	Thread       string           `json:"thread_id"`
	Assistant    string           `json:"assistant_id"`
	Status       ledger.RunStatus `json:"status"`
	Metadata     wire.Object      `json:"metadata"`
	Strategy     string           `json:"multitask_strategy"`
	CancelReason string           `json:"cancel_reason,omitzero"`
	Request      json.RawMessage  `json:"kwargs"`
	Created      time.Time        `json:"created_at"`
	Updated      time.Time        `json:"updated_at"`
}

// ViewOf describes a run.
func ViewOf(run *ledger.Run) (View, error) {
	var r Request
	err := codec.Unmarshal(run.Request, &r)
	return View{
		ID: run.ID, Thread: run.Thread, Assistant: r.AssistantID, Status: run.Status,
		Metadata: wire.Merge(r.Config.Metadata, r.Metadata, stamps(run.Graph, r.AssistantID)), Strategy: r.MultitaskStrategy,
		CancelReason: OutcomeOf(run).Reason, Request: run.Request, Created: run.Created, Updated: run.Updated,
	}, err
}

// OutcomeOf returns how a run ended.
func OutcomeOf(run *ledger.Run) *wire.Outcome {
	outcome := &wire.Outcome{Status: run.Status}
	if len(run.Outcome) > 0 {
		if err := codec.Unmarshal(run.Outcome, outcome); err != nil {
			outcome.Failure = failure(err)
		}
	}
	return outcome
}

// Run returns an owner's run. Without a thread, it may be on any.
func (s *Service) Run(ctx context.Context, owner, thread, id string) (ledger.Run, error) {
	run, err := s.Ledger.Run(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && (run.Owner != owner || thread != "" && run.Thread != thread) {
		err = wire.NotFound("run", id)
	}
	return run, err
}

// Refresh reads a run again, without its request. One that was rolled back or deleted counts as interrupted.
func (s *Service) Refresh(ctx context.Context, run *ledger.Run) error {
	fresh, err := s.Ledger.RunProgress(ctx, run.ID)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		run.Status, run.Outcome = ledger.RunInterrupted, nil
	case err != nil:
		return err
	default:
		*run = fresh
	}
	return nil
}

// Result returns what a client that waited for a run gets: the state as the run
// left it with any questions, or the error.
func (s *Service) Result(ctx context.Context, run *ledger.Run) (any, error) {
	outcome := OutcomeOf(run)
	if outcome.Failure != nil {
		return map[string]*wire.Failure{"__error__": outcome.Failure}, nil
	}
	thread := ledger.Thread{ID: run.Thread, Graph: run.Graph}
	snapshot, err := s.Snapshot(ctx, &thread, "")
	if err == nil && outcome.Checkpoint != "" && outcome.Checkpoint != snapshot.ID {
		// If it was pruned, the head is the nearest there is.
		if past, pastErr := s.Snapshot(ctx, &thread, outcome.Checkpoint); !wire.IsFault(pastErr) {
			snapshot, err = past, pastErr
		}
	}
	if err != nil || len(outcome.Interrupts) == 0 {
		return wire.Values(&snapshot), err
	}
	var values wire.Object
	_ = codec.Unmarshal(wire.Values(&snapshot), &values) // a paused entrypoint has no result yet
	interrupts, err := codec.Marshal(outcome.Interrupts)
	return wire.Merge(values, wire.Object{"__interrupt__": interrupts}), err
}

// DeleteRun forgets a run that has ended. What it wrote stays.
func (s *Service) DeleteRun(ctx context.Context, run *ledger.Run) error {
	if run.Status.Active() {
		return wire.Conflict("run %s has not ended: cancel it first", run.ID)
	}
	return s.change(ctx, run.Owner, run.Thread, nil, func(_ *ledger.Thread, tx ledger.Tx) error { return tx.Delete(run.ID) })
}
