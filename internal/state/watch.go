package state

// Views share their maps, items and pointees with the state, so user code that
// changes those changes the state behind its reducers' and its thread's back.
// A store notices by keeping a fingerprint of each field that has refs.

// A watch is what a store knows of a field's memory.
type watch struct {
	active bool
	print  fingerprint
	// borrowed is set while the value is an enclosing graph's, or for a list
	// begins with that. The enclosing store checks that part, which is lent.
	borrowed bool
	lent     fingerprint
}

// holds reports whether a value still has the watched fingerprint.
func (w *watch) holds(f *Field, value Ptr) bool {
	switch {
	case !w.active:
		return true
	case !w.borrowed:
		return w.print.matches(f.fingerprint(value))
	case !f.IsList():
		return true
	}
	p := w.lent
	p.addItems(f, As[slice](value))
	return w.print.matches(p)
}

// Watch takes the fingerprints that are missing. Call it before user code sees
// the state. From then on the state must change only through the store.
func (s *Store) Watch() {
	s.exposed = true
	for _, f := range s.Schema.watched {
		if w := &s.slots[f.index].watch; !w.active {
			*w = watch{active: true, print: f.fingerprint(f.In(s.Current))}
		}
	}
}

// smallField is the most work that a field may take to be checked at every step.
const smallField = 16

// CheckStep returns a field that was changed in place, or nil. Call it before
// [Store.Commit]. It costs no more than the step did, since it looks only at the
// small fields, and at those whose fingerprints are about to be replaced.
func (s *Store) CheckStep() *Field {
	return s.check(func(field *slot) bool {
		return field.watch.print.work <= smallField || field.stage == s.stage && field.replaced
	})
}

// CheckAll returns a field that was changed in place, or nil. It reads the whole
// state, unless it has done so since the last [Store.Watch].
func (s *Store) CheckAll() *Field {
	exposed := s.exposed
	s.exposed = false
	return s.check(func(*slot) bool { return exposed })
}

// Spoiled returns the field that a check has found changed, or nil. The state is
// then of no further use.
func (s *Store) Spoiled() *Field { return s.spoiled }

func (s *Store) check(due func(*slot) bool) *Field {
	for _, f := range s.Schema.watched {
		field := &s.slots[f.index]
		if s.spoiled == nil && due(field) && !field.watch.holds(f, f.In(s.Current)) {
			s.spoiled = f
		}
	}
	return s.spoiled
}

// watchStaged completes the fingerprints of the staged state, before routers see it.
// Those of merged maps have been corrected already.
func (s *Store) watchStaged() {
	for _, f := range s.Schema.watched {
		field := &s.slots[f.index]
		if field.stage != s.stage || !field.nextWatch.active {
			continue
		}
		value := f.In(s.Staged)
		if field.replaced {
			field.nextWatch = watch{active: true, print: f.fingerprint(value)}
			continue
		}
		if f.IsList() {
			field.nextWatch.print.addItems(f, As[slice](value))
		}
		copied := value.target() != f.In(s.Current).target()
		if copied {
			field.nextWatch.borrowed = false
		}
	}
}
