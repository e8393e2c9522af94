package state

// A HistoryCloner copies the states of a history for a caller, newest first.
//
// A list that only grew is a prefix of itself in each newer state. Copying it for
// every checkpoint would take memory that grows with the square of a thread's
// length, so the copies of a very long list share their items with each other.
// They share nothing with the states that they were made from.
type HistoryCloner struct {
	lists map[*Field]clonedList
}

// A clonedList is the copy of an array's items that the caller was given.
type clonedList struct {
	source Ptr
	clone  slice
	print  fingerprint // to tell whether the caller has changed the copy
}

// longList is the length beyond which the copies of a list are shared.
const longList = 1000

// Clone is like [Schema.Clone], and hides no field.
func (h *HistoryCloner) Clone(s *Schema, state Ptr) Ptr {
	clone := s.Alloc(1)
	s.Assign(clone, state)
	for _, f := range s.Fields {
		value := f.In(clone)
		switch {
		case f.Unsaved:
		case f.IsList() && As[slice](value).len > longList:
			h.detachList(f, As[slice](value))
		default:
			f.layout.detach(value)
		}
	}
	return clone
}

func (h *HistoryCloner) detachList(f *Field, list *slice) {
	known := h.lists[f]
	isPrefix := known.source == list.data && list.len <= known.clone.len
	if isPrefix && known.print.matches(f.fingerprint(Of(&known.clone))) {
		*list = slice{known.clone.data, list.len, list.len}
		return
	}
	source := list.data
	f.layout.detach(Of(list))
	if h.lists == nil {
		h.lists = map[*Field]clonedList{}
	}
	h.lists[f] = clonedList{source, *list, f.fingerprint(Of(list))}
}
