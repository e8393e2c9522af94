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

	var rebased []checkpoint.Row
	for _, loaded := range kept {
		parent := loaded.Graph.Checkpoint.Parent
		if parent.IsZero() || parent.seq() >= oldest.Seq {
			continue
		}
		loaded.rebase()
		data, err := loaded.record.Append(nil)
		if err != nil {
			return err
		}
		rebased = append(rebased, checkpoint.Row{Seq: loaded.record.Seq, Data: data})
	}
	return claim.Rewrite(ctx, oldest.Seq, claim.Thread().Last, rebased)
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
	g.Checkpoint.Base = &Base{Values: g.Values(), Private: g.Private, Version: g.Version}
}
