package gyre

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
)

// A Write is one change to a field, before its reducer ran.
type Write struct {
	// Field is the JSON name.
	Field     string
	Value     any
	Overwrite bool
}

// Writes is a task's writes in order.
type Writes []Write

func showWrites(writes []state.Write) Writes {
	var shown Writes
	for _, w := range writes {
		if !w.Field.Hidden() {
			shown = append(shown, Write{w.Field.Name, w.Field.Interface(w.Value), w.Overwrite})
		}
	}
	return shown
}

// MarshalJSON writes one member per field, as LangGraph does. Several writes to
// a field are joined if they are lists, merged if objects and summed if numbers.
// An overwrite is wrapped as {"__overwrite__": value}.
func (w Writes) MarshalJSON() ([]byte, error) {
	byField := map[string][]any{}
	overwritten := map[string]bool{}
	for _, write := range w {
		if write.Overwrite {
			byField[write.Field] = nil
			overwritten[write.Field] = true
		}
		byField[write.Field] = append(byField[write.Field], write.Value)
	}
	members := make(map[string]any, len(byField))
	for field, values := range byField {
		value, err := combine(values)
		if err != nil {
			return nil, err
		}
		if overwritten[field] {
			value = map[string]any{"__overwrite__": value}
		}
		members[field] = value
	}
	return codec.Marshal(members)
}

// combine makes one value of several writes to a field, as its reducer most likely would.
func combine(values []any) (any, error) {
	if len(values) == 1 {
		return values[0], nil
	}
	data, err := codec.Marshal(values)
	var (
		lists   [][]json.RawMessage
		objects []map[string]json.RawMessage
		numbers []float64
	)
	switch {
	case err != nil:
		return nil, err
	case codec.Unmarshal(data, &lists) == nil:
		return slices.Concat(lists...), nil
	case codec.Unmarshal(data, &objects) == nil:
		merged := map[string]json.RawMessage{}
		for _, object := range objects {
			maps.Copy(merged, object)
		}
		return merged, nil
	case codec.Unmarshal(data, &numbers) == nil:
		sum := 0.0
		for _, n := range numbers {
			sum += n
		}
		return sum, nil
	}
	return values[len(values)-1], nil
}
