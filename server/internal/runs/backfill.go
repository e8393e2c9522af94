package runs

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// backfill closes the gap that a crash leaves in a run's log. Events are stored
// a moment after the steps that they tell of, and those steps won't run again,
// so their updates, checkpoints and values are made from the thread's history.
func (r *recording) backfill(ctx context.Context, thread *gyre.Thread[*State]) error {
	told, err := r.readTold(ctx)
	if err != nil {
		return r.loan.note(err)
	}
	missed, err := r.missedCheckpoints(ctx, thread, told.checkpoint)
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(missed) {
		for _, event := range told.missing(s, s.RunID == r.run.ID) {
			if err := r.record(event); err != nil {
				return err
			}
		}
	}
	return nil
}

// A told is what a run's log says of the root graph.
type told struct {
	checkpoint string          // the newest
	values     bool            // whether its values are there too
	updated    map[string]bool // the tasks whose updates are
}

func (r *recording) readTold(ctx context.Context) (*told, error) {
	t := &told{updated: map[string]bool{}}
	filter := ledger.BatchFilter{Owner: r.run.Owner, Thread: r.run.Thread, Run: r.run.ID, After: r.run.After}
	size, err := r.service.events.Skim(ctx, filter, func(e *events.Entry) {
		switch {
		case len(e.Namespace) > 0:
		case e.Kind == events.Checkpoint:
			t.checkpoint = e.Position.ID
			t.values = false
		case e.Kind == events.Values:
			t.values = true
		case e.Kind == events.Update:
			t.updated[e.Task.ID] = true
		}
	})
	r.earlier = size
	return t, err
}

// missedCheckpoints lists the run's checkpoints, newest first, down to one that needs no telling itself.
func (r *recording) missedCheckpoints(ctx context.Context, thread *gyre.Thread[*State], told string) ([]Snapshot, error) {
	var missed []Snapshot
	for snapshot, err := range thread.History(ctx) {
		if err != nil {
			return nil, err
		}
		ours := snapshot.RunID == r.run.ID
		ranItsTasks := len(missed) > 0 && missed[len(missed)-1].Source == checkpoint.SourceLoop
		if ours || ranItsTasks {
			missed = append(missed, snapshot)
		}
		if !ours || snapshot.ID == told {
			break
		}
	}
	return missed, nil
}

// missing returns the events of a checkpoint and its tasks that the log lacks. Ours says that the run saved it.
func (t *told) missing(s Snapshot, ours bool) []gyre.Event {
	var untold []gyre.Event
	known := s.ID == t.checkpoint
	if ours && !known {
		untold = append(untold, gyre.Event{Data: s})
	}
	if ours && s.Source == checkpoint.SourceLoop && (!known || !t.values) {
		untold = append(untold, gyre.Event{Data: gyre.Values[*State]{State: s.State}})
	}
	for _, task := range s.Tasks {
		if task.Done && !t.updated[task.ID] && task.Node != gyre.Start {
			path := gyre.Path{{Name: task.Node, ID: task.ID, Step: s.Step + 1}}
			untold = append(untold, gyre.Event{Path: path, Data: gyre.NodeUpdate{Node: task.Node, Writes: task.Writes}})
		}
	}
	return untold
}
