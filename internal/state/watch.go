package state

// Views share their maps, items and pointees with the state, so user code that
// changes those changes the state behind its reducers' and its thread's back.
// A store notices by keeping a fingerprint of each field that has refs.

// A watch is what a store knows of the memory of a field's current value and,
// if the field is touched, of its staged one.
type watch struct{ current, staged expected }

// expected is what the memory of one value should come to.
type expected struct {
	print fingerprint
	// lent is set while the value is an enclosing graph's, or for a list begins
	// with that. It covers that part, which the enclosing store checks.
	lent *fingerprint
}

// holds reports whether a value still has the watched fingerprint.
func (e *expected) holds(f *Field, value Ptr) bool {
	switch {
	case e.lent == nil:
		return e.print.matches(f.fingerprint(value))
	case !f.IsList():
		return true
	}
	p := *e.lent
	p.addItems(f, As[slice](value))
	return e.print.matches(p)
}

// Watch takes the fingerprints that are missing. Call it before user code sees
// the state. From then on the state must change only through the store.
func (s *Store) Watch() {
	s.exposed = true
	if !s.watching {
		s.watchAll()
	}
}

func (s *Store) watchAll() {
	s.watching = true
	for _, f := range s.Schema.watched {
		if field := &s.slots[f.index]; field.watch == nil {
			field.watch = &watch{current: expected{print: f.fingerprint(f.In(s.Current))}}
		}
	}
}

// stepBudget is about how much work a step spends on the fields that it does not replace.
const stepBudget = 16

// CheckStep returns a field that was changed in place, or nil. Call it before
// [Store.Commit]. It costs no more than the step did. It looks at the fields whose
// fingerprints are about to be replaced, and at a few small ones, which take turns.
func (s *Store) CheckStep() *Field {
	if len(s.Schema.watched) > 0 {
		s.checkSome()
	}
	return s.spoiled
}

func (s *Store) checkSome() {
	for _, f := range s.touched {
		if s.slots[f.index].replaced {
			s.check(f)
		}
	}
	fields := s.Schema.watched
	for seen, spent := 0, 0; seen < len(fields) && spent < stepBudget; seen++ {
		s.turn = (s.turn + 1) % len(fields)
		f := fields[s.turn]
		spent++
		if w := s.slots[f.index].watch; w != nil && w.current.print.work <= stepBudget {
			s.check(f)
			spent += w.current.print.work
		}
	}
}

// CheckAll returns a field that was changed in place, or nil. It reads the whole
// state, unless it has done so since the last [Store.Watch].
func (s *Store) CheckAll() *Field {
	if s.exposed {
		s.exposed = false
		for _, f := range s.Schema.watched {
			s.check(f)
		}
	}
	return s.spoiled
}

// Spoiled returns the field that a check has found changed, or nil. The state is
// then of no further use.
func (s *Store) Spoiled() *Field { return s.spoiled }

func (s *Store) check(f *Field) {
	w := s.slots[f.index].watch
	if s.spoiled == nil && w != nil && !w.current.holds(f, f.In(s.Current)) {
		s.spoiled = f
	}
}

// A Guard notices changes in place to written values that are in no store yet.
type Guard struct {
	writes []Write
	prints []fingerprint
}

// GuardWrites takes the fingerprints of the values that some writes hold.
func GuardWrites(writes []Write) Guard {
	var g Guard
	for _, w := range writes {
		if w.Field.watched {
			g.writes = append(g.writes, w)
			g.prints = append(g.prints, w.Field.fingerprint(w.Value))
		}
	}
	return g
}

// Changed returns a field whose value was changed in place, or nil.
func (g Guard) Changed() *Field {
	for i, w := range g.writes {
		if !g.prints[i].matches(w.Field.fingerprint(w.Value)) {
			return w.Field
		}
	}
	return nil
}

// watchStaged completes the fingerprints of the staged state, before routers see it.
// Those of merged maps have been corrected already.
func (s *Store) watchStaged() {
	for _, f := range s.touched {
		s.completePrint(f)
	}
}

func (s *Store) completePrint(f *Field) {
	field := &s.slots[f.index]
	value := f.In(s.Staged)
	if field.replaced {
		field.watch.staged = expected{print: f.fingerprint(value)}
		return
	}
	if f.IsList() {
		field.watch.staged.print.addItems(f, As[slice](value))
	}
	copied := value.target() != f.In(s.Current).target()
	if copied {
		field.watch.staged.lent = nil
	}
}
