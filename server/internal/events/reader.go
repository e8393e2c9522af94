package events

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Reader reads a thread's log in order. It should start no later than the
// beginning of a run, which names the graph. One goroutine uses it.
type Reader struct {
	log      *Log
	filter   ledger.BatchFilter // its After is the number of the last entry that was read
	wake     func()
	source   source
	skimming bool // it reads nothing from the thread

	recorder *Recorder // that it is attached to, or nil
	taken    int64     // the last entry that it has had from there; guarded by the recorder's mutex
	buffer   []*Entry
	old      format1Decoder
}

// NewReader returns a reader of the entries that match filter. Once it reads from
// a run in this process, it calls wake, which must not block, when that has more.
// Of entries in the database it is the log's hub that tells.
func (l *Log) NewReader(filter ledger.BatchFilter, wake func()) *Reader {
	return &Reader{log: l, filter: filter, wake: wake, source: source{log: l, thread: filter.Thread}}
}

// Close frees the reader.
func (r *Reader) Close() {
	if r.recorder != nil {
		r.recorder.detach(r)
		r.recorder = nil
	}
}

// Live reports whether the reader has its entries from a run that this process executes.
func (r *Reader) Live() bool { return r.recorder != nil }

// Read passes each entry that has come since the last call to visit, and reports
// whether there were any. The entries' states are read under ctx.
func (r *Reader) Read(ctx context.Context, visit func(*Entry) error) (found bool, err error) {
	before := r.filter.After
	for err == nil && r.attach() {
		err = r.readRecorder(ctx, visit)
		if r.Live() {
			return r.filter.After > before, err
		}
	}
	if err == nil {
		err = r.readStored(ctx, visit)
	}
	return r.filter.After > before, err
}

// attach looks for a run in this process whose entries match, and reports whether the reader has one.
func (r *Reader) attach() bool {
	if r.recorder != nil {
		return true
	}
	recorder := r.log.recorderOf(r.filter.Thread)
	matches := recorder != nil && recorder.owner == r.filter.Owner && (r.filter.Run == "" || r.filter.Run == recorder.run)
	if matches {
		r.recorder = recorder
		recorder.attach(r)
	}
	return matches
}

// readRecorder reads from memory, and detaches once the recorder will have no more.
func (r *Reader) readRecorder(ctx context.Context, visit func(*Entry) error) error {
	w := r.recorder.window(r, r.filter.After, r.buffer[:0])
	r.buffer = w.entries
	defer clear(w.entries)
	if w.start > r.filter.After {
		if err := r.readStored(ctx, visit); err != nil {
			return err
		}
		r.filter.After = max(r.filter.After, w.start)
	}
	for _, e := range w.entries {
		if e.Seq <= r.filter.After {
			continue
		}
		r.filter.After = e.Seq
		r.source.note(e)
		if e.State != nil {
			e = new(*e)
			e.State = r.source.state(ctx, e.State)
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	if w.final {
		r.Close()
	}
	return nil
}

func (r *Reader) readStored(ctx context.Context, visit func(*Entry) error) error {
	for {
		batches, more, err := r.log.stored.Batches(ctx, r.filter)
		if err != nil {
			return err
		}
		for _, batch := range batches {
			if err := r.readBatch(ctx, batch, visit); err != nil {
				return err
			}
			r.filter.After = batch.Last
		}
		if !more {
			return nil
		}
	}
}

func (r *Reader) readBatch(ctx context.Context, batch ledger.Batch, visit func(*Entry) error) error {
	if isFormat1(batch.Data) {
		return r.old.decode(batch, r.source.loader(ctx), func(e *Entry, state *patched) error {
			r.source.note(e)
			if state != nil {
				e.State = r.source.patchedState(e.Namespace, state)
			}
			r.source.hidePrivate(e)
			return visit(e)
		})
	}
	return decodeBatch(batch, func(stored *storedEntry, value []threadlog.Part) error {
		e := &stored.Entry
		if e.Seq <= r.filter.After { // it was read from memory
			return nil
		}
		r.filter.After = e.Seq
		r.source.note(e)
		if r.skimming {
			for _, part := range value {
				e.Data = append(e.Data, part.Inline...)
			}
			return visit(e)
		}
		if stored.Pointer != nil {
			e.State = r.source.state(ctx, &State{pointer: *stored.Pointer})
		}
		err := r.source.fillValue(ctx, e, value)
		if errors.Is(err, ErrGone) {
			return nil
		}
		if err != nil {
			return err
		}
		r.source.hidePrivate(e)
		return visit(e)
	})
}

// Newest returns the number of the newest entry that a reader in this process can have had from memory, or zero.
func (l *Log) Newest(thread string) int64 {
	r := l.recorderOf(thread)
	if r == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published
}

// Skim passes visit the stored entries that match, without what they point at, and returns their [Recorder.Size].
func (l *Log) Skim(ctx context.Context, filter ledger.BatchFilter, visit func(*Entry)) (size int64, err error) {
	r := l.NewReader(filter, nil)
	r.skimming = true
	err = r.readStored(ctx, func(e *Entry) error {
		size += charge(e.Kind, e.weight())
		visit(e)
		return nil
	})
	return size, err
}
