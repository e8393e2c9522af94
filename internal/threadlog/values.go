package threadlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

// values is a state as JSON, to which effects apply without any user code.
type values map[string]value

// A value is whole, or split into its items or members once an effect needed that.
type value struct {
	whole   json.RawMessage
	items   []json.RawMessage
	members map[string]json.RawMessage
	shared  bool // with another state
}

// fork returns a copy that may be changed. It takes over the spare capacity of
// the lists, so that a long line of appends copies nothing.
func (v values) fork() values {
	forked := make(values, len(v))
	for name := range v {
		forked[name] = v.lend(name)
	}
	return forked
}

func (v values) lend(name string) value {
	lent := v[name]
	lent.shared = true
	kept := lent
	kept.items = slices.Clip(kept.items)
	v[name] = kept
	return lent
}

func (v values) apply(e *Effect) error {
	field := v[e.Field]
	var err error
	switch e.Op {
	case OpSet:
		field = value{whole: e.Value}
	case OpSplice:
		err = field.splice(e)
	case OpPut, OpDelete:
		err = field.put(e)
	default:
		err = fmt.Errorf("the effect %q is unknown", e.Op)
	}
	if err != nil {
		return fmt.Errorf("field %q: %w", e.Field, err)
	}
	v[e.Field] = field
	return nil
}

func (v *value) splice(e *Effect) error {
	if v.whole != nil {
		if err := codec.Unmarshal(v.whole, &v.items); err != nil {
			return err
		}
	}
	var items []json.RawMessage
	if err := codec.Unmarshal(e.Value, &items); err != nil {
		return err
	}
	if e.At < 0 || e.Drop < 0 || e.At > len(v.items) || e.Drop > len(v.items)-e.At {
		return fmt.Errorf("a splice of %d at %d does not fit its %d items", e.Drop, e.At, len(v.items))
	}
	if v.shared && e.At < len(v.items) {
		v.items, v.shared = slices.Clone(v.items), false
	}
	v.items, v.whole, v.members = slices.Replace(v.items, e.At, e.At+e.Drop, items...), nil, nil
	return nil
}

func (v *value) put(e *Effect) error {
	if v.shared || v.members == nil {
		own := make(map[string]json.RawMessage, len(v.members))
		maps.Copy(own, v.members)
		if v.whole != nil && string(v.whole) != "null" {
			if err := codec.Unmarshal(v.whole, &own); err != nil {
				return err
			}
		}
		*v = value{members: own}
	}
	var members map[string]json.RawMessage
	if err := codec.Unmarshal(e.Value, &members); err != nil {
		return err
	}
	for name, member := range members {
		if e.Op == OpPut {
			v.members[name] = member
		} else {
			delete(v.members, name)
		}
	}
	return nil
}

func (v value) join() json.RawMessage {
	if v.whole != nil {
		return v.whole
	}
	size := 2
	for _, item := range v.items {
		size += len(item) + 1
	}
	b, closing := append(make([]byte, 0, size), '['), byte(']')
	for _, item := range v.items {
		b = append(append(b, item...), ',')
	}
	if v.members != nil {
		b[0], closing = '{', '}'
		for _, name := range slices.Sorted(maps.Keys(v.members)) {
			b, _ = jsontext.AppendQuote(b, name) // it was decoded, so it is valid
			b = append(append(append(b, ':'), v.members[name]...), ',')
		}
	}
	return append(b[:max(1, len(b)-1)], closing)
}
