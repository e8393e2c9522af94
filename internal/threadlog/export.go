package threadlog

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
)

// Export writes a thread's records, private fields included, as one JSON
// object per line, and last their count.
func Export(ctx context.Context, saver checkpoint.Saver, thread string, w io.Writer) error {
	rows, err := readAll(ctx, saver, thread)
	if err != nil {
		return err
	}
	scan := &scanner{saver: rowSlice(rows)}
	out := bufio.NewWriter(w) // it keeps the first error for Flush
	for _, row := range rows {
		line, err := exportRow(ctx, scan, row)
		if err != nil {
			return fmt.Errorf("thread %q: %w", thread, err)
		}
		_, _ = out.Write(append(line, '\n'))
	}
	_, _ = out.WriteString(trailer(len(rows)) + "\n")
	return out.Flush()
}

func exportRow(ctx context.Context, scan *scanner, row checkpoint.Row) ([]byte, error) {
	e, err := decodeRow(row)
	if err != nil {
		return nil, err
	}
	e, err = scan.expand(ctx, e)
	if err != nil {
		return nil, err
	}
	return e.export()
}

// exported is a line of an export, but for its last member, which is the
// checksum of all before it.
type exported struct {
	Format int `json:"format"`
	Record
}

// export returns the record as a line of an export.
func (r *Record) export() ([]byte, error) {
	object, err := codec.Marshal(exported{Format, *r})
	if err != nil {
		return nil, err
	}
	body := object[:len(object)-len("}")]
	return append(body, sumOf(body)...), nil
}

const sumLength = len(`,"sum":"01234567"}`)

// sumOf returns the end of the line that begins with body.
func sumOf(body []byte) string { return fmt.Sprintf(`,"sum":"%08x"}`, checksum(body)) }

// trailer ends an export, so that one that was cut off between two lines is noticed.
func trailer(records int) string { return fmt.Sprintf(`{"records":%d}`, records) }
