package threadlog

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/checkpoint"
)

// Prune deletes all but a thread's newest keep checkpoints and frees their
// space. What the thread holds and waits for stays the same, so a checkpoint
// whose step is still under way is kept too.
func Prune(ctx context.Context, saver checkpoint.Saver, thread string, keep int) error {
	return withClaim(ctx, saver, thread, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		return nil, prune(ctx, saver, claim, keep)
	})
}

func prune(ctx context.Context, saver checkpoint.Saver, claim checkpoint.Claim, keep int) error {
	if keep < 1 {
		return errors.New("pruning must keep at least one checkpoint")
	}
	kept, err := loadKept(ctx, saver, claim.Thread().ID, keep)
	if err != nil || kept == nil {
		return err
	}
	oldest := kept[len(kept)-1].record
	oldest.Notes = nil // they tell of the step before it

	changed := map[int64]*Record{oldest.Seq: oldest}
	for _, loaded := range kept {
		parent := loaded.Graph.Checkpoint.Parent
		if !parent.IsZero() && parent.Seq() < oldest.Seq {
			loaded.rebase()
			changed[loaded.record.Seq] = loaded.record
		}
	}
	scan := &scanner{saver: saver, thread: claim.Thread().ID}
	if err := detachCalls(ctx, scan, oldest.Seq, changed); err != nil {
		return err
	}
	last := claim.Thread().Last
	replaced, err := rewriteRows(ctx, scan, oldest.Seq, last, changed)
	if err != nil {
		return err
	}
	return claim.Rewrite(ctx, oldest.Seq, last, replaced)
}

// rewriteRows returns new data for the rows from first to last that need it:
// those whose records have changed, and those with blobs, since the rows that
// hold their blobs may be about to go.
func rewriteRows(ctx context.Context, scan *scanner, first, last int64, changed map[int64]*Record) ([]checkpoint.Row, error) {
	var rows []checkpoint.Row
	out := newWriter()
	for e, err := range entries(scan.rowsBetween(ctx, first, last)) {
		if err != nil {
			return nil, err
		}
		record := changed[e.Seq]
		if record == nil && len(e.blobs) == 0 {
			continue
		}
		if record == nil {
			expanded, err := scan.expand(ctx, e)
			if err != nil {
				return nil, err
			}
			record = expanded.Record
		}
		data, _, err := out.Append(nil, record)
		if err != nil {
			return nil, err
		}
		rows = append(rows, checkpoint.Row{Seq: e.Seq, Data: data})
	}
	return rows, nil
}

// loadKept returns the newest keep checkpoints, and as many more as hold the
// journals of tasks that were carried over. It returns nil if there are not so many.
func loadKept(ctx context.Context, saver checkpoint.Saver, thread string, keep int) ([]*Loaded, error) {
	for ; ; keep++ {
		kept, err := loadPage(ctx, saver, thread, "", keep)
		if err != nil || len(kept) < keep {
			return nil, err
		}
		if !kept[keep-1].Graph.Checkpoint.carries() {
			return kept, nil
		}
	}
}

// rebase gives the checkpoint the whole state, so that it needs no parent.
func (l *Loaded) rebase() {
	g := l.Graph
	g.Checkpoint.Parent = ID{}
	g.Checkpoint.Effects = nil
	g.Checkpoint.Base = &Base{Values: g.Values(), Private: g.Private, Version: g.Version, Shape: g.Shape}
}
