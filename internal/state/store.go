package state

import (
	"errors"
	"fmt"
	"reflect"
)

// Errors of [Store.Stage].
var (
	ErrConflict = errors.New("conflicting writes in one step")
	ErrReducer  = errors.New("the reducer failed")
)

// A Write is one task's change to one field, before any reducer has run.
type Write struct {
	Field     *Field
	Value     Ptr
	JSON      []byte // once the write has been through [Write.Encode]
	Task      int32  // tells the writers of a step apart
	Index     int32  // among its task's saved writes
	Overwrite bool
}

// Prepare returns a value as it is to be written, and does not change it.
func (f *Field) Prepare(value Ptr, overwrite bool) (Ptr, error) {
	if !f.nests && f.keyed == nil {
		return value, nil
	}
	return f.prepare(value, overwrite)
}

func (f *Field) prepare(value Ptr, overwrite bool) (Ptr, error) {
	if value = f.tight(value); f.keyed == nil {
		return value, nil
	}
	value, err := f.keyed.prepare(value, overwrite)
	if err != nil {
		err = fmt.Errorf("field %s: %w", f.GoName, err)
	}
	return value, err
}

// A Store holds a run's state, and the one that it will have if the staged
// writes are committed. User code sees only copies of the two.
type Store struct {
	Schema          *Schema
	Current, Staged Ptr
	// Culprit is the index of the write that made Stage fail or panic.
	Culprit int

	fields []fieldState
	stage  uint64
}

// fieldState is what a Store knows of one field.
type fieldState struct {
	tail *tail
	mark
}

// A mark is the part of a field's state that lasts for one stage.
type mark struct {
	stage    uint64
	absolute int32 // 1 + the index of the write that replaces the value
	last     int32 // the index of the field's last write
	owned    bool  // the staged value shares nothing with views
	compare  bool  // only comparing the values tells what changed
}

// Init makes the store hold the defaults.
func (s *Store) Init(schema *Schema) {
	s.Schema, s.Current = schema, schema.Alloc(2)
	s.Staged = schema.Nth(s.Current, 1)
	s.fields = make([]fieldState, len(schema.Fields))
	schema.Init(s.Current)
}

// Preview returns base with the writes applied. It changes no state, and is
// safe to call concurrently.
func (s *Store) Preview(base Ptr, writes []Write) (Ptr, error) {
	scratch := Store{Schema: s.Schema, Current: base, Staged: s.Schema.Alloc(1), fields: make([]fieldState, len(s.Schema.Fields))}
	for i := range s.fields {
		scratch.fields[i].tail = s.fields[i].tail
	}
	return scratch.Staged, scratch.Stage(writes, nil)
}

// Borrow lets a list that was taken from another store grow where it is.
func (s *Store) Borrow(f *Field, from *Store, source *Field) {
	s.fields[f.index].tail = from.fields[source.index].tail
}

// Commit makes the staged state the current one.
func (s *Store) Commit() { s.Current, s.Staged = s.Staged, s.Current }

// Stage works out the state after one step's writes, in place of whatever was
// staged before. If changes is not nil the writes must be encoded, and what
// they did to the saved fields is appended to it.
func (s *Store) Stage(writes []Write, changes *[]Change) error {
	s.stage++
	s.Schema.Assign(s.Staged, s.Current)
	for i := range writes {
		w := &writes[i]
		m := &s.fields[w.Field.index].mark
		if m.stage != s.stage {
			*m = mark{stage: s.stage}
		}
		m.last = int32(i)
		if !w.Overwrite && w.Field.Reducer != Last {
			continue
		}
		if s.Culprit = i; m.absolute != 0 {
			return conflict(w.Field)
		}
		m.absolute = int32(i + 1)
	}
	for i := range writes {
		s.Culprit = i
		if err := s.apply(writes, i, changes); err != nil {
			return err
		}
	}
	return nil
}

func conflict(f *Field) error {
	if f.Reducer != Last {
		return fmt.Errorf("%w: field %s was overwritten twice", ErrConflict, f.GoName)
	}
	return fmt.Errorf("%w: field %s was set twice; give it a reducer, or let one node write it", ErrConflict, f.GoName)
}

func (s *Store) apply(writes []Write, i int, changes *[]Change) error {
	w := &writes[i]
	f, m := w.Field, &s.fields[w.Field.index]
	dst := f.In(s.Staged)
	op, at := none, 0
	switch absolute := int(m.absolute) - 1; {
	case i == absolute:
		f.Set(dst, w.Value)
		op = Set
	case absolute >= 0 && (i < absolute || w.Task != writes[absolute].Task):
		// An overwrite outranks all but its own task's later writes.
	default:
		var err error
		if op, at, err = m.reduce(w, dst); err != nil {
			return fmt.Errorf("field %s: %w: %w", f.GoName, ErrReducer, err)
		}
	}
	switch {
	case changes == nil || f.Unsaved:
	case m.compare && i == int(m.last):
		return s.compare(f, writes, changes)
	case !m.compare && op != none:
		*changes = append(*changes, Change{Field: f, Op: op, At: at, Value: w.JSON, Write: i})
	}
	return nil
}

// reduce folds a write into the value at dst, and either says what changed or
// marks the field for comparing.
func (m *fieldState) reduce(w *Write, dst Ptr) (op Op, at int, err error) {
	f := w.Field
	switch f.Reducer {
	case Add:
		m.compare = true
		return none, 0, f.add(dst, w.Value)
	case Merge:
		if w.Value.value(f.Type).Len() == 0 {
			return none, 0, nil
		}
		merge(f, dst, w.Value, m.owned)
		m.owned, m.compare = true, m.compare || !f.codec.Container
		return Put, 0, nil
	case Custom:
		if !m.owned {
			f.shape.detach(dst)
		}
		m.owned, m.compare = true, true
		err = f.custom(dst, f.Copy(w.Value))
		f.Set(dst, f.tight(dst))
		return none, 0, err
	}
	if As[slice](w.Value).len == 0 {
		return none, 0, nil
	}
	at, appended := As[slice](dst).len, false
	if m.tail, appended = m.tail.appendTo(f, dst, w.Value); !appended {
		m.compare = true
		return none, 0, f.keyed.rebuild(dst, w.Value)
	}
	m.compare = m.compare || !f.codec.Container
	return Splice, at, nil
}

// WritesOf returns a write for each field of a state that is not zero. They
// have yet to go through [Field.Prepare].
func (s *Schema) WritesOf(state Ptr) (writes []Write) {
	for _, f := range s.Fields {
		if !f.Internal && !f.IsZero(f.In(state)) {
			writes = append(writes, Write{Field: f, Value: f.In(state)})
		}
	}
	return writes
}

// IsList reports whether the field is a slice.
func (f *Field) IsList() bool { return f.Type.Kind() == reflect.Slice }
