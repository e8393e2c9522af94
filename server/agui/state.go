package agui

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/bridge"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

type object = map[string]json.RawMessage

// changes returns the writes that bring the graph's input fields up to the front
// end's state. Its other members are the front end's own business.
func (t *turn) changes() (map[string]any, error) {
	changes := map[string]any{}
	if t.graph.Entrypoint || len(t.in.State) == 0 {
		return changes, nil
	}
	var wanted, stored object
	if codec.Unmarshal(t.in.State, &wanted) != nil {
		return nil, bridge.Invalid("state: must be an object")
	}
	_ = codec.Unmarshal(t.stored.Rest, &stored) // a chat may have no other fields
	for name, value := range wanted {
		if !t.isInput(name) || rawjson.Equal(value, stored[name]) {
			continue
		}
		if write := writeFor(t.graph.Reducers[name], stored[name], value); write != nil {
			changes[name] = write
		}
	}
	return changes, nil
}

func (t *turn) isInput(name string) bool {
	return t.graph.Input.Properties[name] != nil && (name != "messages" || !t.graph.Chat)
}

// plainFields returns the front end's values of the input fields that have no reducer.
func (t *turn) plainFields() map[string]any {
	var state object
	_ = codec.Unmarshal(t.in.State, &state) // there may be none
	fields := map[string]any{}
	for name, value := range state {
		if t.isInput(name) && t.graph.Reducers[name] == "" {
			fields[name] = value
		}
	}
	return fields
}

// writeFor returns what a reducer must be given for a field to gain what the front
// end has added, or nil. Nothing is ever taken away, as its copy may just be old.
func writeFor(reducer string, stored, wanted json.RawMessage) any {
	switch {
	case reducer == "":
		return wanted
	case reducer == "append":
		var had, items []json.RawMessage
		_ = codec.Unmarshal(stored, &had)
		if codec.Unmarshal(wanted, &items) != nil {
			return wanted // for the graph to refuse
		}
		if len(items) > len(had) && slices.EqualFunc(had, items[:len(had)], rawjson.Equal) {
			return items[len(had):]
		}
	case reducer == "merge":
		var had, entries object
		_ = codec.Unmarshal(stored, &had)
		if codec.Unmarshal(wanted, &entries) != nil {
			return wanted
		}
		maps.DeleteFunc(entries, func(key string, value json.RawMessage) bool { return rawjson.Equal(value, had[key]) })
		if len(entries) > 0 {
			return entries
		}
	case stored == nil:
		return wanted
	}
	return nil
}
