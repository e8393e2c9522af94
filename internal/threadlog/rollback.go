package threadlog

import (
	"context"

	"github.com/gyregraph/gyre/checkpoint"
)

// Rollback deletes what a run wrote, leaving the thread as the run found it.
// It does nothing unless that run was the last to write.
func Rollback(ctx context.Context, saver checkpoint.Saver, thread, run string) error {
	return withClaim(ctx, saver, thread, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		if run == "" {
			return nil, nil
		}
		last, err := lastRowBefore(ctx, saver, thread, run)
		if err != nil || last == claim.Thread().Last {
			return nil, err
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

// lastRowBefore returns the number of the newest row that run did not write, or zero.
func lastRowBefore(ctx context.Context, saver checkpoint.Saver, thread, run string) (int64, error) {
	scan := scanner{saver: saver, thread: thread}
	for e, err := range scan.newestFirst(ctx) {
		if err != nil {
			return 0, err
		}
		if e.Run != run {
			return e.Seq, nil
		}
	}
	return 0, nil
}
