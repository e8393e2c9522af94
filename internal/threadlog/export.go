package threadlog

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
)

// Export writes a thread's records, private fields included, and then the unused
// items of its inbox, as one JSON object per line. Last comes their count.
func Export(ctx context.Context, saver checkpoint.Saver, thread string, w io.Writer) error {
	rows, items, err := readWithItems(ctx, saver, thread)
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
	for _, item := range items {
		line, err := exportLine(exportedItem{Format, item.exported()})
		if err != nil {
			return fmt.Errorf("thread %q: %w", thread, err)
		}
		_, _ = out.Write(append(line, '\n'))
	}
	_, _ = out.WriteString(trailer(len(rows)+len(items)) + "\n")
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
func (r *Record) export() ([]byte, error) { return exportLine(exported{Format, *r}) }

// An exportedItem is a line of an export for an item, likewise.
type exportedItem struct {
	Format int   `json:"format"`
	Item   *Item `json:"item"`
}

// exported returns the item with a key, so that an import which is repeated
// after a crash does not add it twice.
func (i Item) exported() *Item {
	if i.Key == "" {
		i.Key = fmt.Sprintf("import:%d:%d", i.ID, i.Sent.UnixMicro())
	}
	return &i
}

// readWithItems returns a thread's rows and its unused items as of one moment.
func readWithItems(ctx context.Context, saver checkpoint.Saver, thread string) ([]checkpoint.Row, []Item, error) {
	for {
		items, err := Items(ctx, saver, thread)
		if err != nil {
			return nil, nil, err
		}
		rows, err := readAll(ctx, saver, thread)
		if err != nil || len(items) == 0 {
			return rows, nil, err
		}
		// A run may have used one of them meanwhile, which the rows may or may not say.
		after, err := Items(ctx, saver, thread)
		if err != nil {
			return nil, nil, err
		}
		if len(after) >= len(items) && after[len(items)-1].ID == items[len(items)-1].ID {
			return rows, items, nil
		}
	}
}

// exportLine returns the JSON of a struct, with its checksum as the last member.
func exportLine(content any) ([]byte, error) {
	object, err := codec.Marshal(content)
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
