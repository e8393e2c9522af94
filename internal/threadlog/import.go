package threadlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
)

// Import creates a thread from what [Export] wrote, all or nothing. White
// space between tokens does not matter.
func Import(ctx context.Context, saver checkpoint.Saver, thread string, r io.Reader) error {
	file := &watchedReader{Reader: r}
	im := importer{
		in:  jsontext.NewDecoder(withoutBOM(file), jsontext.AllowDuplicateNames(true)),
		out: newWriter(),
	}
	err := im.readAll()
	if file.err != nil {
		return fmt.Errorf("reading the export: %w", file.err)
	}
	if err != nil {
		return err
	}
	return create(ctx, saver, thread, im.rows, im.items)
}

// An importer turns the lines of an export into rows.
type importer struct {
	in    *jsontext.Decoder
	out   Writer
	rows  []checkpoint.Row
	items []*Item
}

func (im *importer) entries() int { return len(im.rows) + len(im.items) }

func (im *importer) readAll() error {
	for {
		line, err := im.readLine()
		switch {
		case errors.Is(err, io.EOF) && len(im.rows) == 0:
			return errors.New("the export is empty")
		case errors.Is(err, io.EOF):
			return im.damaged(errors.New("the export is cut off before it"))
		case err != nil:
			return im.damaged(err)
		case len(im.rows) > 0 && string(line) == trailer(im.entries()):
			return im.expectEnd()
		}
		if err := im.add(line); err != nil {
			return im.damaged(err)
		}
	}
}

// readLine returns the next value without its white space.
func (im *importer) readLine() ([]byte, error) {
	line, err := im.in.ReadValue()
	if err != nil {
		return nil, err
	}
	line = line.Clone()
	err = line.Compact()
	return line, err
}

func (im *importer) expectEnd() error {
	if _, err := im.in.ReadValue(); !errors.Is(err, io.EOF) {
		return errors.New("the export goes on after its last line; import one thread at a time")
	}
	return nil
}

func (im *importer) add(line []byte) error {
	record, err := parseLine(line)
	if err != nil {
		return err
	}
	if record.Seq == 0 {
		return im.addItem(line)
	}
	follows := len(im.rows) == 0 || record.Seq == im.rows[len(im.rows)-1].Seq+1
	if !follows || record.Seq < 1 || record.Seq >= pastEnd {
		return fmt.Errorf("its number, %d, is out of sequence", record.Seq)
	}
	data, _, err := im.out.Append(nil, record)
	if err != nil {
		return err
	}
	im.rows = append(im.rows, checkpoint.Row{Seq: record.Seq, Data: data})
	return nil
}

// damaged blames the line that is being read.
func (im *importer) damaged(cause error) error {
	return fmt.Errorf("entry %d of the export is %w: %w", im.entries()+1, checkpoint.ErrDamaged, cause)
}

// addItem takes a verified line that has no record.
func (im *importer) addItem(line []byte) error {
	var e exportedItem
	if err := codec.Unmarshal(line, &e); err != nil {
		return err
	}
	if e.Item == nil {
		return errors.New("it is neither a record nor an item")
	}
	im.items = append(im.items, e.Item)
	return nil
}

// parseLine reads and verifies what [exportLine] wrote.
func parseLine(line []byte) (*Record, error) {
	body := line[:max(0, len(line)-sumLength)]
	intact := string(line[len(body):]) == sumOf(body)

	var e exported
	err := codec.Unmarshal(line, &e)
	if err := e.verify(e.Format, intact, err); err != nil {
		return nil, err
	}
	return &e.Record, nil
}

// A watchedReader keeps its reader's failure, which the JSON decoder would pass
// off as bad syntax.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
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
