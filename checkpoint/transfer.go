package checkpoint

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrExists means that a thread to be created already has rows.
var ErrExists = errors.New("it already exists")

// Copy makes a new thread with all the history of another.
func Copy(ctx context.Context, saver Saver, from, to string) error {
	rows, err := readAll(ctx, saver, from)
	if err != nil {
		return err
	}
	return create(ctx, saver, to, rows)
}

// Export writes a thread's records, private fields included, as one JSON
// object per line, and last their count.
func Export(ctx context.Context, saver Saver, thread string, w io.Writer) error {
	rows, err := readAll(ctx, saver, thread)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for _, row := range rows {
		_, _ = out.Write(row.Data) // Flush reports the error
		_ = out.WriteByte('\n')
	}
	_, _ = out.WriteString(trailer(len(rows)) + "\n")
	return out.Flush()
}

// trailer ends an export, so that one that was cut off between two lines is noticed.
func trailer(records int) string { return fmt.Sprintf(`{"records":%d}`, records) }

// Import creates a thread from what [Export] wrote, all or nothing. White
// space between tokens does not matter.
func Import(ctx context.Context, saver Saver, thread string, r io.Reader) error {
	var rows []Row
	for in := jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true)); ; {
		value, err := in.ReadValue()
		if value = bytes.Clone(value); err == nil {
			err = value.Compact()
		}
		var record *Record
		switch {
		case errors.Is(err, io.EOF) && len(rows) == 0:
			return errors.New("the export is empty")
		case errors.Is(err, io.EOF):
			err = errors.New("the export is cut off before it")
		case err == nil && string(value) == trailer(len(rows)) && len(rows) > 0:
			if _, err := in.ReadValue(); !errors.Is(err, io.EOF) {
				return errors.New("the export goes on after its last line; import one thread at a time")
			}
			return create(ctx, saver, thread, rows)
		case err == nil:
			record, err = decode(value)
		}
		if err == nil && (record.Seq < 1 || record.Seq >= newest || len(rows) > 0 && record.Seq != rows[len(rows)-1].Seq+1) {
			err = fmt.Errorf("its number, %d, is out of sequence", record.Seq)
		}
		if err != nil {
			return fmt.Errorf("entry %d of the export is %w: %w", len(rows)+1, ErrDamaged, err)
		}
		rows = append(rows, Row{record.Seq, value})
	}
}

// readAll returns a thread's rows, oldest first.
func readAll(ctx context.Context, saver Saver, thread string) ([]Row, error) {
	var rows []Row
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
			return nil, fmt.Errorf("thread %q: %w", thread, ErrNotFound)
		default:
			slices.Reverse(rows)
			return rows, nil
		}
	}
}

// create stores rows as a new thread, once it has seen that they load.
func create(ctx context.Context, saver Saver, thread string, rows []Row) error {
	return withClaim(ctx, saver, thread, func(claim Claim) (*Summary, error) {
		if claim.Thread().Last != 0 {
			return nil, ErrExists
		}
		trial := NewMemory()
		err := withClaim(ctx, trial, thread, func(c Claim) (*Summary, error) { return nil, c.Append(ctx, rows) })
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
