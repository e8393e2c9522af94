package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Errors of [Store.Stage].
var (
	ErrConflict = errors.New("conflicting writes in one step")
	ErrReducer  = errors.New("the reducer failed")
)

// A Store holds a run's state, and the one that it will have if the staged
// writes are committed. User code sees only copies of the two.
type Store struct {
	Schema          *Schema
	Current, Staged Ptr
	// Culprit is the index of the write that made Stage fail or panic.
	Culprit int

	slots []slot // by field
	stage uint64 // counts the calls of Stage

	// The rest is for noticing changes in place.
	watching bool     // every field that can be watched is
	exposed  bool     // to user code, since the last full check
	touched  []*Field // those being watched that this stage writes
	turn     int      // the position among the watched fields of the last that a step checked
	spoiled  *Field   // the first that a check found changed
}

// A slot is what a Store knows of one field.
type slot struct {
	backing *backing // of a list that has been appended to
	watch   *watch   // of a field that is being watched
	staging
}

// staging is what one call of Stage knows of a field that is written.
type staging struct {
	stage       uint64 // of that call, so that unwritten fields need no resetting
	replacement int32  // the index of the write that replaces the value, or -1
	last        int32  // the index of the field's last write
	owned       bool   // the staged value shares nothing with views
	needsDiff   bool   // only comparing the values tells what changed
	replaced    bool   // the staged value is more than the old one with items or entries added
}

// Init makes the store hold the defaults.
func (s *Store) Init(schema *Schema) {
	s.Schema = schema
	s.Current = schema.Alloc(2)
	s.Staged = schema.Nth(s.Current, 1)
	s.slots = make([]slot, len(schema.Fields))
	schema.Init(s.Current)
}

// Preview returns base with the writes applied. It changes no state, and is
// safe to call concurrently.
func (s *Store) Preview(base Ptr, writes []Write) (Ptr, error) {
	preview := Store{
		Schema:  s.Schema,
		Current: base,
		Staged:  s.Schema.Alloc(1),
		slots:   make([]slot, len(s.Schema.Fields)),
	}
	for i := range s.slots {
		preview.slots[i].backing = s.slots[i].backing
	}
	err := preview.Stage(writes, nil)
	return preview.Staged, err
}

// Borrow says that a field has the value of another store's. A list can then grow
// where it is, and the other store goes on checking what it lent.
func (s *Store) Borrow(f *Field, from *Store, source *Field) {
	field := &s.slots[f.index]
	lender := &from.slots[source.index]
	field.backing = lender.backing
	if lender.watch != nil {
		lent := lender.watch.current.print
		field.watch = &watch{current: expected{print: lent, lent: &lent}}
	}
}

// Commit makes the staged state the current one.
func (s *Store) Commit() {
	s.Current, s.Staged = s.Staged, s.Current
	for _, f := range s.touched {
		w := s.slots[f.index].watch
		w.current = w.staged
	}
}

// Decode sets fields of the current state as [Schema.Decode] does.
func (s *Store) Decode(values map[string]json.RawMessage) (unknown map[string]json.RawMessage, err error) {
	for name := range values {
		if f := s.Schema.Named(name); f != nil {
			s.slots[f.index] = slot{}
			s.watching = false
		}
	}
	s.touched = s.touched[:0] // what was staged no longer follows from the state
	return s.Schema.Decode(s.Current, values)
}

// Stage works out the state after one step's writes, in place of whatever was
// staged before. If changes is not nil the writes must be encoded, and what
// they did to the saved fields is appended to it.
func (s *Store) Stage(writes []Write, changes *[]Change) error {
	s.beginStage()
	if err := s.survey(writes); err != nil {
		return err
	}
	for i := range writes {
		s.Culprit = i
		e, err := s.apply(writes, i)
		if err != nil {
			return err
		}
		if changes == nil || writes[i].Field.Unsaved {
			continue
		}
		if err := s.report(writes, i, e, changes); err != nil {
			return err
		}
	}
	s.watchStaged()
	return nil
}

func (s *Store) beginStage() {
	s.stage++
	s.touched = s.touched[:0]
	s.Schema.Assign(s.Staged, s.Current)
}

// touch returns the slot of a field that this stage writes.
func (s *Store) touch(f *Field) *slot {
	field := &s.slots[f.index]
	if field.stage == s.stage {
		return field
	}
	field.staging = staging{stage: s.stage, replacement: -1}
	if field.watch != nil {
		field.watch.staged = field.watch.current
		s.touched = append(s.touched, f)
	}
	return field
}

// survey finds the last write to each field, and the only one that may replace it.
func (s *Store) survey(writes []Write) error {
	for i := range writes {
		w := &writes[i]
		field := s.touch(w.Field)
		field.last = int32(i)
		if !w.replaces() {
			continue
		}
		if field.replacement >= 0 {
			s.Culprit = i
			return conflict(w.Field)
		}
		field.replacement = int32(i)
	}
	return nil
}

func conflict(f *Field) error {
	if f.Reducer != Last {
		return fmt.Errorf("%w: field %s was overwritten twice", ErrConflict, f.GoName)
	}
	return fmt.Errorf("%w: field %s was set twice; give it a reducer, or let one node write it", ErrConflict, f.GoName)
}

// An edit is how a write changed its field, if its own value describes that.
type edit struct {
	op Op
	at int // of a Splice
}

// apply stages the i-th write.
func (s *Store) apply(writes []Write, i int) (edit, error) {
	w := &writes[i]
	field := &s.slots[w.Field.index]
	dst := w.Field.In(s.Staged)

	replacement := int(field.replacement)
	if i == replacement {
		w.Field.Set(dst, w.Value)
		field.replaced = true
		return edit{op: Set}, nil
	}
	// An overwrite outranks all but its own task's later writes.
	if replacement >= 0 && (i < replacement || w.Task != writes[replacement].Task) {
		return edit{}, nil
	}
	e, err := field.reduce(w.Field, dst, w.Value)
	if err != nil {
		return edit{}, fmt.Errorf("field %s: %w: %w", w.Field.GoName, ErrReducer, err)
	}
	return e, nil
}

// report appends what the i-th write changed. A field that needs a diff gets
// one after its last write, in place of all that was reported of it before.
func (s *Store) report(writes []Write, i int, e edit, changes *[]Change) error {
	f := writes[i].Field
	field := &s.slots[f.index]
	if !field.needsDiff {
		if e.op != none {
			*changes = append(*changes, Change{Field: f, Op: e.op, At: e.at, Value: writes[i].JSON, Write: i})
		}
		return nil
	}
	if i != int(field.last) {
		return nil
	}
	*changes = slices.DeleteFunc(*changes, func(c Change) bool { return c.Field == f })
	d := differ{field: f, writes: writes, changes: changes}
	return d.diff(f.In(s.Current), f.In(s.Staged))
}

// reduce folds delta into the value at dst. It either says what changed or sets needsDiff.
func (s *slot) reduce(f *Field, dst, delta Ptr) (edit, error) {
	switch f.Reducer {
	case Add:
		s.needsDiff = true
		return edit{}, f.add(dst, delta)
	case Merge:
		return s.merge(f, dst, delta), nil
	case Custom:
		return edit{}, s.callReducer(f, dst, delta)
	default:
		return s.append(f, As[slice](dst), As[slice](delta))
	}
}

func (s *slot) merge(f *Field, dst, delta Ptr) edit {
	entries := delta.value(f.Type)
	if entries.Len() == 0 {
		return edit{}
	}
	s.ownMap(f, dst)
	if s.watch != nil && !s.replaced {
		s.watch.staged.print.merge(f, dst, delta)
	}
	putAll(dst.value(f.Type), entries)
	if !f.codec.Container {
		s.needsDiff = true
	}
	return edit{op: Put}
}

// ownMap copies the staged map, unless this stage has done so already.
func (s *slot) ownMap(f *Field, dst Ptr) {
	if !s.owned {
		cloneMap(f.Type, dst)
		s.owned = true
	}
}

// callReducer hands a custom reducer copies, which it may change or keep.
func (s *slot) callReducer(f *Field, dst, delta Ptr) error {
	if !s.owned {
		f.layout.detach(dst)
		s.owned = true
	}
	s.needsDiff = true
	s.replaced = true
	err := f.custom(dst, f.Copy(delta))
	f.Set(dst, f.clipNested(dst))
	return err
}

func (s *slot) append(f *Field, list, items *slice) (edit, error) {
	if items.len == 0 {
		return edit{}, nil
	}
	at := list.len
	grown, appended := s.backing.appendTo(f, list, items)
	s.backing = grown
	if !appended {
		s.needsDiff = true
		s.replaced = true
		return edit{}, f.keyed.rebuild(Of(list), Of(items))
	}
	if !f.codec.Container {
		s.needsDiff = true
	}
	return edit{op: Splice, at: at}, nil
}
