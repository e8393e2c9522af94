package runs

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/hosting"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// A State is a graph's state, which costs nothing until it is encoded: whole with
// MarshalJSON, or in parts by [rawjson.Encode]. A nil State shows as {}.
type State = engine.Frozen

// A Snapshot is a thread at one checkpoint.
type Snapshot = gyre.Snapshot[*State]

// frozen returns a thread as one whose states are not encoded at once.
func frozen(thread *gyre.Thread[json.RawMessage]) *gyre.Thread[*State] {
	return hosting.Frozen(thread).(*gyre.Thread[*State])
}

// frozenUpdate returns an update as one for such a thread. It reads no state.
func frozenUpdate(write update) func(**State) gyre.Update {
	if write == nil {
		return nil
	}
	return func(**State) gyre.Update { return write(nil) }
}

// Subgraph returns the snapshot inside a task, or nil.
func Subgraph(task gyre.TaskState) *Snapshot {
	inner, _ := task.Subgraph.(*Snapshot)
	return inner
}

// State reads a thread at a checkpoint, or with none at its head.
func (c *Client) State(ctx context.Context, thread, checkpoint string) (Snapshot, error) {
	t, err := c.thread(ctx, reading, thread)
	if err != nil {
		return Snapshot{}, err
	}
	return c.snapshot(ctx, t, checkpoint)
}

// snapshot reads a thread on which the caller is authorized, as they may see it.
func (c *Client) snapshot(ctx context.Context, t *ledger.Thread, at string) (Snapshot, error) {
	snapshot, err := c.service.snapshot(ctx, t, at)
	if err != nil {
		return Snapshot{}, err
	}
	if err := c.checkOwner(ctx, t); err != nil {
		return Snapshot{}, err
	}
	return c.concealer(t.ID).snapshot(snapshot), nil
}

// History lists a thread's checkpoints, newest first, from one of them or its head.
func (c *Client) History(ctx context.Context, thread, from string) iter.Seq2[Snapshot, error] {
	return func(yield func(Snapshot, error) bool) {
		t, err := c.thread(ctx, reading, thread)
		if err != nil {
			yield(Snapshot{}, err)
			return
		}
		if c.service.isBlank(t) {
			return
		}
		opened, err := c.service.open(t, from)
		if err != nil {
			yield(Snapshot{}, err)
			return
		}
		// A thread that takes over the id has only checkpoints that are newer than those read so far.
		var checked time.Time
		for snapshot, err := range frozen(opened).History(ctx) {
			if err == nil && snapshot.Time.After(checked) {
				checked = snapshot.Time
				if err := c.checkOwner(ctx, t); err != nil {
					yield(Snapshot{}, err)
					return
				}
			}
			if !yield(c.concealer(t.ID).snapshot(snapshot), blame(err, from)) {
				return
			}
		}
	}
}

// Result returns the state as a run that has ended left it.
func (c *Client) Result(ctx context.Context, run *Run) (*State, error) {
	if err := c.authorize(reading, run.Owner); err != nil {
		return nil, orNotFound(err, "run", run.ID)
	}
	thread := &ledger.Thread{ID: run.Thread, Owner: run.Owner, Graph: run.Graph}
	head, err := c.snapshot(ctx, thread, "")
	if fault.KindOf(err) == fault.KindNotFound && c.service.catalog.Graph(run.Graph) != nil {
		return nil, nil //nolint:nilnil // the thread is gone, and has left no state
	}
	if err != nil {
		return nil, err
	}
	left := run.Outcome.Checkpoint
	if left == "" || left == head.ID {
		return head.State, nil
	}
	past, err := c.snapshot(ctx, thread, left)
	if fault.Is(err) {
		return head.State, nil // it was pruned, and the head is the nearest there is
	}
	return past.State, err
}

func (s *Service) snapshot(ctx context.Context, t *ledger.Thread, at string) (Snapshot, error) {
	if s.isBlank(t) && at == "" {
		return Snapshot{}, nil
	}
	thread, err := s.open(t, at)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot, err := frozen(thread).State(ctx)
	return snapshot, blame(err, at)
}

// open returns the engine's side of a thread at a checkpoint, or at its head.
func (s *Service) open(t *ledger.Thread, at string) (*gyre.Thread[json.RawMessage], error) {
	if t.Graph == "" {
		return nil, noGraph()
	}
	graph := s.catalog.Graph(t.Graph)
	if graph == nil {
		return nil, fault.NotFound("graph", t.Graph)
	}
	if at == "" {
		return graph.Thread(t.ID), nil
	}
	return graph.Thread(t.ID).At(at), nil
}

// isBlank reports whether a thread can have no state to show: no graph has run on
// it, and none is named that could have been given an edit.
func (s *Service) isBlank(t *ledger.Thread) bool {
	return t.Runs == 0 && s.catalog.Graph(t.Graph) == nil
}
