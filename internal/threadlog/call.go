package threadlog

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// A Call is what a [Recorded] note has besides its value. Such a note has a row
// to itself, and no path, since it is no part of any task's progress.
//
// A model's request is a list of items, such as messages. Most of them were in an
// earlier request too, so a call names that as its base and stores only the rest.
type Call struct {
	// Address is that of the task that made the call, and Task holds the names that lead to it.
	Address []string `json:"address"`
	Task    string   `json:"task"`
	// Base is the row of the call that the parts copy from, if any does.
	Base  int64      `json:"base,omitzero"`
	Parts []CallPart `json:"parts,omitempty"`
}

// A CallPart is Count items of the base from From on, or else one new item with its hash.
type CallPart struct {
	From  int             `json:"from,omitzero"`
	Count int             `json:"count,omitzero"`
	Hash  uint64          `json:"hash,omitzero,string"`
	Value json.RawMessage `json:"value,omitzero"`
}

// maxItems is far more than any model takes. It bounds what a damaged call can make a reader allocate.
const maxItems = 1 << 20

var errBadCall = errors.New("its recorded call does not fit the one that it builds on")

// assemble returns a call's list, given its base's. If consume is set, it may reuse the base's array.
func assemble[T any](c *Call, base []T, consume bool, item func(*CallPart) T) (list []T, ok bool) {
	for i := range c.Parts {
		p := &c.Parts[i]
		switch {
		case p.Count == 0:
			list = append(list, item(p))
		case p.From < 0 || p.Count < 0 || p.Count > len(base)-p.From || len(list)+p.Count > maxItems:
			return nil, false
		case consume && i == 0 && p.Count == len(base):
			list = base
		default:
			list = append(list, base[p.From:p.From+p.Count]...)
		}
	}
	return list, true
}

// reach returns how many items the call's base must have.
func (c *Call) reach() (n int) {
	for _, p := range c.Parts {
		n = max(n, p.From+p.Count)
	}
	return min(n, maxItems)
}

// Call returns the note of a recorded call, or nil if the record is not one.
func (r *Record) Call() *Note {
	if len(r.Notes) == 1 && r.Checkpoint == nil && r.Notes[0].Call != nil {
		return &r.Notes[0]
	}
	return nil
}

// Records yields all the records of a thread, oldest first, with their large
// values in place. It fails with [ErrRewritten] if the thread is pruned meanwhile.
func Records(ctx context.Context, saver checkpoint.Saver, thread string) iter.Seq2[*Record, error] {
	return (&scanner{saver: saver, thread: thread}).records(ctx)
}

func (s *scanner) records(ctx context.Context) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		for e, err := range entries(s.oldestFirst(ctx, pastEnd)) {
			if err == nil {
				e, err = s.expand(ctx, e)
			}
			if !yield(e.Record, err) || err != nil {
				return
			}
		}
	}
}

// Calls holds recorded calls by their rows.
type Calls map[int64]*Call

// Items returns all the items of the request in a row.
func (calls Calls) Items(row int64) ([]json.RawMessage, error) {
	return assembleAll(calls, row, func(p *CallPart) json.RawMessage { return p.Value })
}

// Parts is like Items, but has each item's hash too.
func (calls Calls) Parts(row int64) ([]*CallPart, error) {
	return assembleAll(calls, row, func(p *CallPart) *CallPart { return p })
}

func assembleAll[T any](calls Calls, row int64, item func(*CallPart) T) ([]T, error) {
	var chain []*Call
	for at := row; at != 0; at = calls[at].Base {
		if calls[at] == nil || calls[at].Base >= at {
			return nil, damaged(row, errBadCall)
		}
		chain = append(chain, calls[at])
	}
	var items []T
	for _, c := range slices.Backward(chain) {
		var ok bool
		items, ok = assemble(c, items, true, item)
		if !ok {
			return nil, damaged(row, errBadCall)
		}
	}
	return items, nil
}

// detachCalls adds to changed each call from row first on whose base lies before
// that, with all its items in place.
func detachCalls(ctx context.Context, scan *scanner, first int64, changed map[int64]*Record) error {
	var orphans []int64
	for e, err := range entries(scan.rowsBetween(ctx, first, pastEnd)) {
		if err != nil {
			return err
		}
		if n := e.Call(); n != nil && n.Call.Base != 0 && n.Call.Base < first {
			orphans = append(orphans, e.Seq)
		}
	}
	if len(orphans) == 0 {
		return nil
	}
	calls := Calls{}
	for r, err := range scan.records(ctx) {
		if err != nil {
			return err
		}
		n := r.Call()
		if n == nil {
			continue
		}
		calls[r.Seq] = n.Call
		if !slices.Contains(orphans, r.Seq) {
			continue
		}
		items, err := calls.Items(r.Seq)
		if err != nil {
			return err
		}
		n.Call.Base = 0
		n.Call.Parts = nil
		for _, item := range items {
			n.Call.Parts = append(n.Call.Parts, CallPart{Hash: HashItem(item), Value: item})
		}
		changed[r.Seq] = r
	}
	return nil
}

func (e *encoder) call(b []byte, c *Call) []byte {
	b = appendList(e, b, c.Address, (*encoder).text)
	b = appendText(b, c.Task)
	b = binary.AppendVarint(b, c.Base)
	b = appendCount(b, len(c.Parts))
	for _, p := range c.Parts {
		b = appendCount(b, p.From)
		b = appendCount(b, p.Count)
		b = binary.AppendVarint(b, int64(p.Hash))
		b = e.value(b, p.Value)
	}
	return b
}

func (d *decoder) call() *Call {
	if !d.flag() {
		return nil
	}
	return &Call{Address: d.texts(), Task: d.text(), Base: d.number(), Parts: list(d, (*decoder).callPart)}
}

func (d *decoder) callPart() CallPart {
	return CallPart{From: d.count(), Count: d.count(), Hash: uint64(d.number()), Value: d.value()}
}
