package threadlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// Copy makes a new thread with all the history of another.
func Copy(ctx context.Context, saver checkpoint.Saver, from, to string) error {
	rows, err := readAll(ctx, saver, from)
	if err != nil {
		return err
	}
	return create(ctx, saver, to, rows)
}

// readAll returns a thread's rows, oldest first.
func readAll(ctx context.Context, saver checkpoint.Saver, thread string) ([]checkpoint.Row, error) {
	var rows []checkpoint.Row
	scan := scanner{saver: saver, thread: thread}
	for scan.seek(newest); ; {
		row, err := scan.next(ctx)
		switch {
		case errors.Is(err, errRewritten):
			return readAll(ctx, saver, thread)
		case err != nil:
			return nil, fmt.Errorf("thread %q: %w", thread, err)
		case row.Seq != 0:
			rows = append(rows, row)
		case len(rows) == 0:
			return nil, fmt.Errorf("thread %q: %w", thread, checkpoint.ErrNotFound)
		default:
			slices.Reverse(rows)
			return rows, nil
		}
	}
}

// create stores rows as a new thread, once it has seen that they load.
func create(ctx context.Context, saver checkpoint.Saver, thread string, rows []checkpoint.Row) error {
	return withClaim(ctx, saver, thread, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		if claim.Thread().Last != 0 {
			return nil, checkpoint.ErrExists
		}
		trial := checkpoint.NewMemory()
		err := withClaim(ctx, trial, thread, func(c checkpoint.Claim) (*checkpoint.Summary, error) { return nil, c.Append(ctx, rows) })
		if err != nil {
			return nil, err
		}
		head, err := Load(ctx, trial, thread, "")
		if err != nil {
			return nil, err
		}
		return new(head.Summary()), claim.Append(ctx, rows)
	})
}
