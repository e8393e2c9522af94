package state

import (
	"fmt"
	"reflect"
)

// Replay applies changes that another process stored, with no reducer. It costs
// what staging them did. After an error the store is of no further use.
func (s *Store) Replay(changes []Change) error {
	s.beginStage()
	for _, c := range changes {
		f := c.Field
		value, err := f.Decode(c.Value)
		if err != nil {
			return err
		}
		field := s.touch(f)
		dst := f.In(s.Staged)
		isMap := f.Type.Kind() == reflect.Map
		switch {
		case c.Op == Set:
			f.Set(dst, value)
			field.replaced = true
			field.owned = false
		case c.Op == Splice && f.codec.Container && f.IsList():
			err = field.splice(c, dst, value)
		case c.Op == Put && f.codec.Container && isMap:
			field.merge(f, dst, value)
		case c.Op == Delete && f.codec.Container && isMap:
			field.deleteKeys(f, dst, value)
		default:
			err = fmt.Errorf("a stored change does not fit field %q", f.Name)
		}
		if err != nil {
			return err
		}
	}
	s.watchStaged()
	s.Commit()
	return nil
}

func (s *slot) splice(c Change, dst, items Ptr) error {
	f := c.Field
	list := As[slice](dst)
	if c.At < 0 || c.Drop < 0 || c.At > list.len || c.Drop > list.len-c.At {
		return fmt.Errorf("a stored splice does not fit field %q", f.Name)
	}
	if c.At == list.len && As[slice](items).len > 0 {
		var appended bool
		if s.backing, appended = s.backing.appendTo(f, list, As[slice](items)); appended {
			return nil
		}
	}
	old := dst.value(f.Type)
	inserted := items.value(f.Type)
	spliced := reflect.MakeSlice(f.Type, 0, list.len-c.Drop+inserted.Len())
	spliced = reflect.AppendSlice(spliced, old.Slice(0, c.At))
	spliced = reflect.AppendSlice(spliced, inserted)
	spliced = reflect.AppendSlice(spliced, old.Slice(c.At+c.Drop, list.len))
	old.Set(spliced)
	s.replaced = true
	return nil
}

func (s *slot) deleteKeys(f *Field, dst, keys Ptr) {
	s.ownMap(f, dst)
	for key := range keys.value(f.Type).Seq() {
		dst.value(f.Type).SetMapIndex(key, reflect.Value{})
	}
	s.replaced = true
}
