package threadlog

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/gyregraph/gyre/checkpoint"
)

// CheckThreadID says why id cannot name a thread, or returns nil.
func CheckThreadID(id string) error {
	if id == "" || len(id) > checkpoint.MaxThreadID || !utf8.ValidString(id) {
		return fmt.Errorf("a thread id is 1 to %d bytes of UTF-8", checkpoint.MaxThreadID)
	}
	return nil
}

// withClaim calls work while it holds a thread. It stores the summary that
// work returns, if any.
func withClaim(ctx context.Context, saver checkpoint.Saver, thread string, work func(checkpoint.Claim) (*checkpoint.Summary, error)) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("thread %.80q: %w", thread, err)
		}
	}()
	if err := CheckThreadID(thread); err != nil {
		return err
	}
	claim, err := saver.Claim(ctx, thread)
	if err != nil {
		return err
	}
	summary, err := work(claim)
	return errors.Join(err, claim.Release(context.WithoutCancel(ctx), summary))
}

// Prune deletes all but a thread's newest keep checkpoints and frees their
// space. What the thread holds and waits for stays the same, so a checkpoint
// whose step is still under way is kept too.
func Prune(ctx context.Context, saver checkpoint.Saver, thread string, keep int) error {
	return withClaim(ctx, saver, thread, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		if keep < 1 {
			return nil, errors.New("pruning must keep at least one checkpoint")
		}
		kept, err := loadPage(ctx, saver, thread, "", keep)
		for err == nil && len(kept) == keep && kept[keep-1].Graph.Checkpoint.carries() {
			keep++
			kept, err = loadPage(ctx, saver, thread, "", keep)
		}
		if err != nil || len(kept) < keep {
			return nil, err
		}
		first := kept[keep-1].record.Seq
		var rebased []checkpoint.Row
		for _, loaded := range kept {
			record, c, g := loaded.record, loaded.record.Checkpoint, loaded.Graph
			if c.Parent.IsZero() || c.Parent.seq() >= first {
				continue
			}
			if record.Seq == first {
				record.Notes = nil
			}
			c.Parent, c.Effects, c.Base = ID{}, nil, &Base{Values: g.Values(), Private: g.Private, Version: g.Version}
			data, err := record.Append(nil)
			if err != nil {
				return nil, err
			}
			rebased = append(rebased, checkpoint.Row{Seq: record.Seq, Data: data})
		}
		return nil, claim.Rewrite(ctx, first, claim.Thread().Last, rebased)
	})
}

// Rollback deletes what a run wrote, leaving the thread as the run found it.
// It does nothing unless that run was the last to write.
func Rollback(ctx context.Context, saver checkpoint.Saver, thread, run string) error {
	return withClaim(ctx, saver, thread, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		rows := scanner{saver: saver, thread: thread}
		rows.seek(newest)
		last := claim.Thread().Last
		for run != "" {
			row, err := rows.next(ctx)
			if err != nil {
				return nil, err
			}
			if last = row.Seq; last == 0 {
				break
			}
			record, err := decodeRow(row)
			if err != nil {
				return nil, err
			}
			if record.Run != run {
				break
			}
		}
		if last == claim.Thread().Last {
			return nil, nil
		}
		if err := claim.Rewrite(ctx, 1, last, nil); err != nil {
			return nil, err
		}
		head, err := Load(ctx, saver, thread, "")
		if err != nil {
			return nil, err
		}
		return new(head.Summary()), nil
	})
}
