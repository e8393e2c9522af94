package state

import (
	"math/big"
	"reflect"
	"testing"
)

func TestEveryChangeThroughAViewIsCaught(t *testing.T) {
	tags := map[reflect.Kind]reflect.StructTag{reflect.Slice: `gyre:"append"`, reflect.Map: `gyre:"merge"`}
	forSeeds(t, func(g generator) {
		typ := g.typ(4)
		store, f := storeOf(t, typ, tags[typ.Kind()])
		store.Watch()
		step := func() *Field {
			stage(t, store, nil, g.value(typ))
			changed := store.CheckStep()
			store.Commit()
			return changed
		}
		first, second := step(), step()
		if first != nil || second != nil || store.CheckAll() != nil {
			t.Error("a false alarm")
		}

		store.Watch()
		view := store.Schema.Alloc(1)
		store.Schema.Assign(view, store.Current)
		before := plainCopy(f.In(view).value(typ))
		g.change(f.In(view).value(typ))
		if equal(before, f.In(store.Current).value(typ)) {
			return // it changed only the view
		}
		for range g.IntN(3) { // later steps must not cover it up
			step()
		}
		if store.CheckAll() != f {
			t.Errorf("a change to %#v went unnoticed", before)
		}
	})
}

func TestFingerprintsOfOddValues(t *testing.T) {
	loop := map[string]any{}
	loop["a"], loop["b"], loop["list"] = loop, loop, []any{loop, 1}
	number := big.NewInt(1 << 40)
	swapped := map[string]int{"a": 1, "b": 2}
	for _, c := range []struct {
		value  any
		change func()
	}{
		{loop, func() { loop["list"].([]any)[1] = 2 }},
		{number, func() { number.Add(number, number) }},
		{swapped, func() { swapped["a"], swapped["b"] = 2, 1 }},
	} {
		f := NewField("F", reflect.TypeOf(c.value))
		value := box(reflect.ValueOf(c.value))
		before := f.fingerprint(value)
		for range 20 {
			if !before.matches(f.fingerprint(value)) {
				t.Fatalf("the fingerprint of a %v wavers", f.Type)
			}
		}
		c.change()
		if before.matches(f.fingerprint(value)) {
			t.Errorf("a change to a %v went unnoticed", f.Type)
		}
	}
}
