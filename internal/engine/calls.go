package engine

import (
	"context"
	"encoding/json"
	"iter"
	"reflect"
	"sync"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// This file serves the packages that record model and tool calls, and replay them.

// A Recording is shared by all the tasks of a run that records its calls.
type Recording struct {
	Start time.Time

	// The lock guards the fields below.
	sync.Mutex
	// Memo is for whatever spares a recorder work from one call to the next.
	Memo any
	// written holds the encoded writes of the step that ended last.
	written []state.Write
}

func (r *Recording) noteStep(writes []state.Write) {
	r.Lock()
	defer r.Unlock()
	r.written = append(r.written[:0], writes...)
}

// Written yields each T that the run's latest step wrote, with its JSON. The caller
// holds the recording's lock, and must change neither.
func Written[T any](r *Recording) iter.Seq2[T, []byte] {
	return func(yield func(T, []byte) bool) {
		for _, w := range r.written {
			isStoredT := w.JSON != nil && w.Field.Type == reflect.TypeFor[T]()
			if isStoredT && !yield(*state.As[T](w.Value), w.JSON) {
				return
			}
		}
	}
}

// Recording returns that of the run of t, which may be nil. It is nil unless the run records.
func (t *Task) Recording() *Recording {
	if t == nil {
		return nil
	}
	return t.env.recording
}

// Whereabouts returns where a call of the task is, as its record says that.
func (t *Task) Whereabouts() *threadlog.Call {
	return &threadlog.Call{Address: t.address(), Task: t.fullName()}
}

// Record keeps a call that the task has made, and that ended with err. It costs no
// commit of its own, and a session that has failed says so at the task's next write.
func (t *Task) Record(note threadlog.Note, request threadlog.Request, err error) {
	note.Kind = threadlog.Recorded
	note.Call = t.Whereabouts()
	if err != nil {
		note.Error = storedMessage(err)
	}
	_ = t.env.session.Record(t, note, request)
}

// A Lookup is what a task's cache gave it in a recorded run. After a hit, the
// note's writes and routes are a node's update, and Output is a function's.
type Lookup struct {
	Hit    bool            `json:"hit,omitzero"`
	Output json.RawMessage `json:"output,omitzero"`
}

// A CachePlayer stands in for the caches of a run that is replayed. It returns nil for a miss.
type CachePlayer func(*Task) *threadlog.Note

type cachePlayerKey struct{}

// WithCachePlayer returns a context whose recorded runs ask player in place of any cache.
func WithCachePlayer(ctx context.Context, player CachePlayer) context.Context {
	return context.WithValue(ctx, cachePlayerKey{}, player)
}

// cached returns the task's result from its cache, or nil. A recorded run notes
// which it was, since that decides whether the task makes its calls.
func (t *Task) cached(key cacheKey) *threadlog.Note {
	result := t.unit.Cache.get(key)
	if t.Recording() == nil {
		return result
	}
	if player, replays := t.Value(cachePlayerKey{}).(CachePlayer); replays {
		return player(t)
	}
	var note threadlog.Note
	var lookup Lookup
	if result != nil {
		note = threadlog.Note{Writes: result.Writes, Routes: result.Routes}
		lookup = Lookup{Hit: true, Output: result.Value}
	}
	// It can't fail, since the output is JSON already.
	note.Value, _ = codec.Marshal(map[string]any{"run": t.Recording().Start.UnixMicro(), "cache": lookup})
	t.Record(note, threadlog.Request{}, nil)
	return result
}

// EncodeUpdate returns a note with the writes and routes that add enters.
func (t *Task) EncodeUpdate(add Body) (note threadlog.Note, err error) {
	var o outcome
	if err := add(Scope{task: t, outcome: &o}); err != nil {
		return note, err
	}
	if err := o.encode(t.env.prog); err != nil {
		return note, err
	}
	o.fillResult(&note)
	return note, nil
}

// StoredUpdate is the inverse of [Task.EncodeUpdate].
func StoredUpdate(note *threadlog.Note) Body {
	return func(s Scope) error {
		var o outcome
		if err := o.restore(note, s.task.env); err != nil {
			return fatalError{err}
		}
		s.outcome.addUpdateOf(&o)
		return nil
	}
}
