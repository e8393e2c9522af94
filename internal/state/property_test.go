package state

import (
	"reflect"
	"testing"

	"github.com/gyregraph/gyre/internal/codec"
)

func TestACopyIsEqualAndSharesNothing(t *testing.T) {
	forSeeds(t, func(g generator) {
		f := NewField("F", g.typ(4))
		original := g.value(f.Type)
		before := plainCopy(original)
		clone := f.Copy(addressOf(original)).value(f.Type)
		if !equal(clone, original) || hasRoom(clone) {
			t.Errorf("%#v was copied as %#v", original, clone)
		}
		for range 20 {
			g.change(clone)
		}
		if !equal(original, before) {
			t.Errorf("changing a copy of %#v made it %#v", before, original)
		}
	})
}

func TestEqualSeesEveryChangeToACopy(t *testing.T) {
	forSeeds(t, func(g generator) {
		f := NewField("F", g.typ(4))
		original := g.value(f.Type)
		clone := f.Copy(addressOf(original))
		if !f.Equal(clone, addressOf(original)) {
			t.Errorf("%#v differs from its copy", original)
		}
		g.change(clone.value(f.Type))
		if f.Equal(clone, addressOf(original)) {
			t.Errorf("%#v passes for %#v", clone.value(f.Type), original)
		}
	})
}

func TestAWrittenValueHasNoRoom(t *testing.T) {
	forSeeds(t, func(g generator) {
		store, f := storeOf(t, g.typ(4), "")
		value := g.value(f.Type)
		stage(t, store, nil, value)
		if got := f.In(store.Staged).value(f.Type); hasRoom(got) || !equal(got, value) {
			t.Errorf("%#v was staged as %#v", value, got)
		}
	})
}

// stage stages one write of each value to the store's only field.
func stage(t *testing.T, store *Store, changes *[]Change, values ...reflect.Value) {
	f := store.Schema.Fields[0]
	var writes []Write
	for _, value := range values {
		prepared, err := f.Prepare(addressOf(value), false)
		w := Write{Field: f, Value: prepared}
		if err == nil && changes != nil {
			err = w.Encode()
		}
		if err != nil {
			t.Fatal(err)
		}
		writes = append(writes, w)
	}
	if err := store.Stage(writes, changes); err != nil {
		t.Fatal(err)
	}
}

// replay applies changes to a copy of a value, by reflection alone.
func replay(t *testing.T, old reflect.Value, changes []Change) reflect.Value {
	v := plainCopy(old)
	for _, c := range changes {
		part := newValue(v.Type())
		if err := codec.Unmarshal(c.Value, part.Addr().Interface()); err != nil {
			t.Fatal(err)
		}
		switch c.Op {
		case Set:
			v.Set(part)
		case Splice:
			spliced := reflect.AppendSlice(v.Slice3(0, c.At, c.At), part)
			v.Set(reflect.AppendSlice(spliced, v.Slice(c.At+c.Drop, v.Len())))
		default:
			if v.IsNil() {
				v.Set(reflect.MakeMap(v.Type()))
			}
			for key, value := range part.Seq2() {
				if c.Op == Delete {
					value = reflect.Value{}
				}
				v.SetMapIndex(key, value)
			}
		}
	}
	return v
}

// checkSteps takes steps, and checks that each one's changes lead from its old
// state to its new one, and that it leaves the old one alone.
func checkSteps(t *testing.T, g generator, store *Store) {
	f := store.Schema.Fields[0]
	follower, _ := storeOf(t, f.Type, f.tag)
	follower.Watch()
	store.Watch()
	for range 6 {
		old := box(f.In(store.Current).value(f.Type)).value(f.Type)
		before := plainCopy(old)
		var changes []Change
		stage(t, store, &changes, g.value(f.Type), g.value(f.Type))
		if store.CheckStep() != nil {
			t.Errorf("%#v seems to have been changed in place", old)
		}
		store.Commit()
		now := f.In(store.Current).value(f.Type)
		if got := replay(t, before, changes); !equal(got, now) {
			t.Errorf("from %#v to %#v, the changes give %#v", before, now, got)
		}
		if !equal(old, before) || hasRoom(now) {
			t.Errorf("%#v became %#v, on the way to %#v", before, old, now)
		}
		err := follower.Replay(changes)
		if got := f.In(follower.Current).value(f.Type); err != nil || !equal(got, now) || hasRoom(got) {
			t.Errorf("from %#v to %#v, replaying gives %#v: %v", before, now, got, err)
		}
	}
	if store.CheckAll() != nil || follower.CheckAll() != nil {
		t.Error("a fingerprint was not kept up")
	}
}

func TestBuiltInReducersTellTheirChanges(t *testing.T) {
	tags := map[reflect.Kind]reflect.StructTag{reflect.Slice: `gyre:"append"`, reflect.Map: `gyre:"merge"`}
	forSeeds(t, func(g generator) {
		typ := g.container(3)
		store, _ := storeOf(t, typ, tags[typ.Kind()])
		checkSteps(t, g, store)
	})
}

func TestACustomReducersChangesAreFound(t *testing.T) {
	forSeeds(t, func(g generator) {
		store, f := storeOf(t, g.container(3), "")
		err := store.Schema.SetReducer(f.In, f.Type, func(value, delta Ptr) error {
			v := value.value(f.Type)
			if f.IsList() {
				from := g.IntN(v.Len() + 1)
				to := min(v.Len(), from+g.IntN(3))
				spliced := reflect.AppendSlice(v.Slice3(0, from, from), delta.value(f.Type))
				v.Set(reflect.AppendSlice(spliced, v.Slice(to, v.Len())))
			}
			g.change(v)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		checkSteps(t, g, store)
	})
}

func TestSplicesHoldOnlyWhatChanged(t *testing.T) {
	old, now := "abcdefghij", "bcdXfghijkl"
	got := findSplices(len(old), len(now), func(i, j int) bool { return old[i] == now[j] })
	want := []splice{{at: 0, end: 0, drop: 1}, {at: 3, end: 4, drop: 1}, {at: 9, end: 11}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
