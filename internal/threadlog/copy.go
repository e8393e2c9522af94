package threadlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// Copy makes a new thread with all the history of another. What waits in
// that one's inbox was sent to it alone, and is not copied.
func Copy(ctx context.Context, saver checkpoint.Saver, from, to string) error {
	rows, err := readAll(ctx, saver, from)
	if err != nil {
		return err
	}
	return create(ctx, saver, to, rows, nil)
}

// readAll returns a thread's rows, oldest first. A thread without any is not found.
func readAll(ctx context.Context, saver checkpoint.Saver, thread string) ([]checkpoint.Row, error) {
	rows, err := scanned(saver, thread, func(scan *scanner) ([]checkpoint.Row, error) {
		var rows []checkpoint.Row
		for row, err := range scan.rowsBelow(ctx, pastEnd) {
			if err != nil {
				return nil, err
			}
			rows = append(rows, row)
		}
		if len(rows) == 0 {
			return nil, checkpoint.ErrNotFound
		}
		return rows, nil
	})
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", thread, err)
	}
	slices.Reverse(rows)
	return rows, nil
}

// create stores rows and items as a new thread, once it has seen that the rows load.
func create(ctx context.Context, saver checkpoint.Saver, thread string, rows []checkpoint.Row, items []*Item) error {
	return withClaim(ctx, saver, thread, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		if claim.Thread().Last != 0 {
			return nil, checkpoint.ErrExists
		}
		scan := scanner{saver: rowSlice(rows)}
		head, err := scan.loadUpTo(ctx, rows[len(rows)-1].Seq)
		if err != nil {
			return nil, err
		}
		// The items come first, since the rows make the thread exist.
		for _, item := range items {
			if err := Send(ctx, saver, thread, item); err != nil && !errors.Is(err, checkpoint.ErrDuplicate) {
				return nil, err
			}
		}
		return new(head.Summary()), claim.Append(ctx, rows)
	})
}

// Seed creates a thread whose only record is the oldest of another, which has its values in place.
func Seed(ctx context.Context, saver checkpoint.Saver, thread string, oldest *Record) error {
	out := newWriter()
	data, _, err := out.Append(nil, oldest)
	if err != nil {
		return err
	}
	return create(ctx, saver, thread, []checkpoint.Row{{Seq: oldest.Seq, Data: data}}, nil)
}
