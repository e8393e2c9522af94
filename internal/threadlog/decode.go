package threadlog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
)

var errCutShort = errors.New("it is cut short")

// An entry is a row, and the record that it holds.
type entry struct {
	*Record
	row   checkpoint.Row
	blobs []blob
	size  int // of the record, with the blobs that are in place
}

// decodeRow reads and verifies a row. The record's values are parts of the row's
// data, but each that has blobs is null until [scanner.expand] has put them in place.
func decodeRow(row checkpoint.Row) (entry, error) { return decodeWith(row, nil) }

// decodeWith reads a row, given the contents of its blobs or nil.
func decodeWith(row checkpoint.Row, contents [][]byte) (entry, error) {
	end := max(0, len(row.Data)-crc32.Size)
	intact := end > 0 && binary.BigEndian.Uint32(row.Data[end:]) == checksum(row.Data[:end])

	// A row with a wrong checksum is read too, so that the error can name its fields.
	d := decoder{rest: row.Data[:end], contents: contents}
	d.format = d.count()
	e := entry{Record: d.record(), row: row}
	e.size = end - len(d.rest) + d.expanded
	if d.format >= 2 {
		e.blobs = d.blobTable(e.Seq)
		d.take(stampSize)
	}
	if len(d.rest) > 0 {
		d.fail(errors.New("it goes on after its end"))
	}
	if err := e.verify(d.format, intact, d.err); err != nil {
		return entry{}, damaged(row.Seq, err)
	}
	if e.Seq != row.Seq {
		return entry{}, damaged(row.Seq, errors.New("it holds another record"))
	}
	return e, nil
}

// A decoder reads what an [encoder] of any format wrote. It keeps its first
// error, and reads zeros from then on.
type decoder struct {
	rest   []byte
	format int
	err    error

	contents  [][]byte // of the row's blobs, or nil
	blobsUsed int      // how long the values so far need the blob table to be
	expanded  int      // bytes of blobs that were put in place
}

func (d *decoder) fail(err error) {
	d.rest = nil
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) record() *Record {
	r := &Record{
		Seq:   d.number(),
		Run:   d.text(),
		Notes: list(d, (*decoder).note),
	}
	if d.flag() {
		r.Checkpoint = d.checkpoint()
	}
	return r
}

func (d *decoder) note() Note {
	n := Note{
		Kind:     Kind(d.text()),
		Path:     d.texts(),
		Order:    d.count(),
		Attempts: d.count(),
		Writes:   list(d, (*decoder).write),
		Routes:   list(d, (*decoder).route),
		Value:    d.value(),
		Error:    d.text(),
		Question: d.question(),
	}
	if d.format >= 2 {
		n.By = d.text()
		n.Micros = d.number()
		n.Call = d.call()
	}
	return n
}

func (d *decoder) question() *Question {
	data := d.value()
	if data == nil {
		return nil
	}
	q := new(Question)
	if err := codec.Unmarshal(data, q); err != nil {
		d.fail(err)
	}
	return q
}

func (d *decoder) checkpoint() *Checkpoint {
	c := &Checkpoint{
		Path:    d.texts(),
		ID:      d.id(),
		Parent:  d.id(),
		Step:    int(d.number()),
		Source:  checkpoint.Source(d.text()),
		Micros:  int64(binary.BigEndian.Uint64(d.fixed(8))),
		Base:    d.base(),
		Effects: list(d, (*decoder).effect),
		Edit:    list(d, (*decoder).write),
		Ran:     d.texts(),
		As:      d.text(),
		Next:    list(d, (*decoder).task),
		Input:   list(d, (*decoder).write),
		Held:    d.texts(),
		Joins:   list(d, (*decoder).join),
	}
	if d.format >= 2 {
		c.By = d.text()
	}
	return c
}

func (d *decoder) base() *Base {
	if !d.flag() {
		return nil
	}
	values := map[string]json.RawMessage{}
	for n := d.count(); n > 0 && d.err == nil; n-- {
		name := d.text()
		values[name] = d.value()
	}
	b := &Base{Values: values, Inherit: d.texts(), Private: d.texts(), Version: d.count()}
	if d.format >= 2 {
		b.Shape = d.value()
	}
	return b
}

func (d *decoder) effect() Effect {
	return Effect{Field: d.text(), Op: Op(d.text()), At: d.count(), Drop: d.count(), Payload: d.payload()}
}

func (d *decoder) task() Task {
	return Task{Node: d.text(), By: d.text(), Key: d.count(), Origin: d.id(), Payload: d.payload()}
}

func (d *decoder) payload() Payload {
	if from := d.text(); from != "" {
		return Payload{From: from, Index: d.count()}
	}
	return Payload{Value: d.value()}
}

func (d *decoder) write() Write {
	return Write{Field: d.text(), Value: d.value(), Overwrite: d.flag()}
}

func (d *decoder) route() Route {
	return Route{Node: d.text(), Input: d.value(), Parent: d.flag()}
}

func (d *decoder) join() Join {
	return Join{To: d.text(), Arrived: d.texts(), Missing: d.texts()}
}

// list grows as it reads, so that a damaged count claims no memory.
func list[T any](d *decoder, item func(*decoder) T) []T {
	var items []T
	for n := d.count(); n > 0 && d.err == nil; n-- {
		items = append(items, item(d))
	}
	return items
}

func (d *decoder) texts() []string { return list(d, (*decoder).text) }

func (d *decoder) text() string { return string(d.take(d.count())) }

func (d *decoder) id() ID {
	if !d.flag() {
		return ID{}
	}
	return ID(d.fixed(len(ID{})))
}

func (d *decoder) flag() bool { return d.count() != 0 }

func (d *decoder) count() int {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > math.MaxInt {
		d.fail(errCutShort)
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.fail(errCutShort)
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// fixed returns n bytes, which are zeros after an error.
func (d *decoder) fixed(n int) []byte {
	if b := d.take(n); b != nil {
		return b
	}
	return make([]byte, n)
}

// take returns the next n bytes, or nil if n is zero or there are fewer.
func (d *decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.fail(errCutShort)
		return nil
	}
	if n == 0 {
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}
