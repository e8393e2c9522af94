package events

import (
	"bytes"
	"context"
	"fmt"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/ledger"
)

// A Reader reads a log in order. Since entries build on earlier ones, it should
// start no later than the beginning of a run.
type Reader struct {
	log    ledger.Events
	filter ledger.BatchFilter
	states states
}

// NewReader reads the batches that match filter.
func NewReader(log ledger.Events, filter ledger.BatchFilter) *Reader {
	return &Reader{log: log, filter: filter, states: states{}}
}

// Read passes each entry that was stored since the last call to visit, and
// reports whether there were any.
func (r *Reader) Read(ctx context.Context, visit func(*Entry) error) (found bool, err error) {
	for more := true; more; {
		var batches []ledger.Batch
		if batches, more, err = r.log.Batches(ctx, r.filter); err != nil {
			return found, err
		}
		for _, batch := range batches {
			found = true
			if err := r.decode(batch, visit); err != nil {
				return found, err
			}
		}
	}
	return found, nil
}

func (r *Reader) decode(batch ledger.Batch, visit func(*Entry) error) error {
	if batch.First != r.filter.After+1 {
		clear(r.states) // what came between was deleted
	}
	r.filter.After = batch.Last
	seq := batch.First - 1
	for line := range bytes.Lines(batch.Data) {
		seq++
		e := Entry{Seq: seq, Run: batch.Run}
		if err := codec.Unmarshal(line, &e); err != nil {
			return fmt.Errorf("event %d of thread %s: %w", seq, batch.Thread, err)
		}
		if e.Patch != nil {
			var ok bool
			if e.State, ok = r.states.apply(len(e.Namespace), e.Patch); !ok {
				continue
			}
		}
		if err := visit(&e); err != nil {
			return err
		}
	}
	return nil
}
