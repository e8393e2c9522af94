package state

import "fmt"

// A Write is one task's change to one field, before any reducer has run.
type Write struct {
	Field     *Field
	Value     Ptr
	JSON      []byte // once the write has been through [Write.Encode]
	Task      int32  // tells the writers of a step apart
	Index     int32  // among its task's saved writes
	Overwrite bool
}

// replaces reports whether the write takes the place of the field's value.
func (w *Write) replaces() bool { return w.Overwrite || w.Field.Reducer == Last }

// Prepare returns a value as it is to be written: without spare capacity in
// nested lists, and with a key on each item of a keyed list. It does not change
// the original.
func (f *Field) Prepare(value Ptr, overwrite bool) (Ptr, error) {
	value = f.clipNested(value)
	if f.keyed == nil {
		return value, nil
	}
	value, err := f.keyed.prepare(value, overwrite)
	if err != nil {
		return value, fmt.Errorf("field %s: %w", f.GoName, err)
	}
	return value, nil
}

// WritesOf returns a write for each field of a state that is not zero. They
// have yet to go through [Field.Prepare].
func (s *Schema) WritesOf(state Ptr) []Write {
	var writes []Write
	for _, f := range s.Fields {
		if !f.Internal && !f.IsZero(f.In(state)) {
			writes = append(writes, Write{Field: f, Value: f.In(state)})
		}
	}
	return writes
}
