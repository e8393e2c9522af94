package runs

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// backfill closes the gap that a crash leaves in a run's log. Events are stored
// a moment after the steps that they tell of, and those steps won't run again,
// so their updates, checkpoints and values are made from the thread's history.
func (r *recording) backfill(ctx context.Context, thread *gyre.Thread[json.RawMessage]) error {
	var last string              // the newest checkpoint in the log
	var valued bool              // and whether its values are there too
	updated := map[string]bool{} // the tasks whose updates are
	filter := ledger.BatchFilter{Owner: r.run.Owner, Thread: r.run.Thread, Run: r.run.ID, After: r.run.After}
	reader := r.service.readEvents(ctx, filter)
	_, err := reader.Read(ctx, func(e *events.Entry) error {
		switch {
		case len(e.Namespace) > 0:
		case e.Kind == events.Checkpoint:
			last, valued = e.Position.ID, false
		case e.Kind == events.Values:
			valued = true
		case e.Kind == events.Update:
			updated[e.Task.ID] = true
		}
		return nil
	})
	if err != nil {
		return r.loan.note(err)
	}
	r.earlier = reader.Size()

	var missed []Snapshot // newest first, down to one that needs no telling itself
	for snapshot, err := range thread.History(r.loan.into(ctx)) {
		if err != nil {
			return err
		}
		ours := snapshot.RunID == r.run.ID
		if ours || len(missed) > 0 && missed[len(missed)-1].Source == checkpoint.SourceLoop {
			missed = append(missed, snapshot)
		}
		if !ours || snapshot.ID == last {
			break
		}
	}

	var untold []gyre.Event
	for _, s := range slices.Backward(missed) {
		ours := s.RunID == r.run.ID
		if ours && s.ID != last {
			untold = append(untold, gyre.Event{Data: s})
		}
		if ours && s.Source == checkpoint.SourceLoop && (s.ID != last || !valued) {
			untold = append(untold, gyre.Event{Data: gyre.Values[json.RawMessage]{State: s.State}})
		}
		for _, task := range s.Tasks {
			if task.Done && !updated[task.ID] && task.Node != gyre.Start {
				path := gyre.Path{{Name: task.Node, ID: task.ID, Step: s.Step + 1}}
				untold = append(untold, gyre.Event{Path: path, Data: gyre.NodeUpdate{Node: task.Node, Writes: task.Writes}})
			}
		}
	}
	for i := 0; i < len(untold) && err == nil; i++ {
		err = r.record(untold[i])
	}
	return err
}
