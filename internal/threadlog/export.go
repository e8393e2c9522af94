package threadlog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/go-json-experiment/json/jsontext"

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
	out := bufio.NewWriter(w)
	for _, row := range rows {
		record, err := decodeRow(row)
		var line []byte
		if err == nil {
			line, err = record.export()
		}
		if err != nil {
			return fmt.Errorf("thread %q: %w", thread, err)
		}
		_, _ = out.Write(append(line, '\n')) // Flush reports the error
	}
	_, _ = out.WriteString(trailer(len(rows)) + "\n")
	return out.Flush()
}

// trailer ends an export, so that one that was cut off between two lines is noticed.
func trailer(records int) string { return fmt.Sprintf(`{"records":%d}`, records) }

// Import creates a thread from what [Export] wrote, all or nothing. White
// space between tokens does not matter.
func Import(ctx context.Context, saver checkpoint.Saver, thread string, r io.Reader) error {
	in := &source{Reader: r}
	rows, err := readExport(withoutBOM(in))
	switch {
	case in.err != nil:
		return fmt.Errorf("reading the export: %w", in.err)
	case err != nil:
		return err
	}
	return create(ctx, saver, thread, rows)
}

// A source keeps its reader's failure, which the decoder would pass off as bad syntax.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(b []byte) (int, error) {
	n, err := s.Reader.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

func readExport(r io.Reader) ([]checkpoint.Row, error) {
	var rows []checkpoint.Row
	for in := jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true)); ; {
		line, err := in.ReadValue()
		if line = bytes.Clone(line); err == nil {
			err = line.Compact()
		}
		var row checkpoint.Row
		switch {
		case errors.Is(err, io.EOF) && len(rows) == 0:
			return nil, errors.New("the export is empty")
		case errors.Is(err, io.EOF):
			err = errors.New("the export is cut off before it")
		case err == nil && string(line) == trailer(len(rows)) && len(rows) > 0:
			if _, err := in.ReadValue(); !errors.Is(err, io.EOF) {
				return nil, errors.New("the export goes on after its last line; import one thread at a time")
			}
			return rows, nil
		case err == nil:
			row, err = importRow(line)
		}
		if err == nil && (row.Seq < 1 || row.Seq >= newest || len(rows) > 0 && row.Seq != rows[len(rows)-1].Seq+1) {
			err = fmt.Errorf("its number, %d, is out of sequence", row.Seq)
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d of the export is %w: %w", len(rows)+1, checkpoint.ErrDamaged, err)
		}
		rows = append(rows, row)
	}
}

// exported is a line of an export but for its last member, the checksum of all before it.
type exported struct {
	Format int `json:"format"`
	Record
}

func (r *Record) export() ([]byte, error) {
	line, err := codec.Marshal(exported{Format, *r})
	if err != nil {
		return nil, err
	}
	body := line[:len(line)-1]
	return append(body, sumOf(body)...), nil
}

func importRow(line []byte) (checkpoint.Row, error) {
	var e exported
	err := codec.Unmarshal(line, &e)
	body := line[:max(0, len(line)-sumLength)]
	if err := e.verify(e.Format, string(line[len(body):]) == sumOf(body), err); err != nil {
		return checkpoint.Row{}, err
	}
	data, err := e.Append(nil)
	return checkpoint.Row{Seq: e.Seq, Data: data}, err
}

const sumLength = len(`,"sum":"01234567"}`)

func sumOf(body []byte) string {
	return fmt.Sprintf(`,"sum":"%08x"}`, crc32.Checksum(body, castagnoli()))
}

// withoutBOM skips the mark that some editors put at the start of a file.
func withoutBOM(r io.Reader) io.Reader {
	const bom = "\uFEFF"
	in := bufio.NewReader(r)
	if start, _ := in.Peek(len(bom)); string(start) == bom {
		_, _ = in.Discard(len(bom))
	}
	return in
}
