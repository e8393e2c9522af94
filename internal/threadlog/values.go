package threadlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

// values is a state as JSON, to which effects apply without any user code. Its
// fields are in the order of their names. A history copies it for each checkpoint.
type values []field

type field struct {
	name string
	value
}

// find returns the position that a field has, or would have.
func (v values) find(name string) (at int, found bool) {
	return sort.Find(len(v), func(i int) int { return strings.Compare(name, v[i].name) })
}

// ensure returns the value of a field, which it adds if need be.
func (v *values) ensure(name string) *value {
	at, found := v.find(name)
	if !found {
		*v = slices.Insert(*v, at, field{name: name})
	}
	return &(*v)[at].value
}

// valuesOf returns the fields of a base.
func valuesOf(base *Base) values {
	v := make(values, 0, len(base.Values))
	for name, data := range base.Values {
		v = append(v, field{name, value{whole: data}})
	}
	slices.SortFunc(v, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return v
}

// A value is the JSON of a field. It stays whole until an effect needs its
// items or members, and is in exactly one of the three forms.
type value struct {
	whole   json.RawMessage
	items   []json.RawMessage
	members map[string]json.RawMessage
	// shared is set if another state has the same items or members. They are
	// then copied before they change, though items may still be appended.
	shared bool
}

// fork returns a copy that may be changed.
func (v values) fork() values {
	forked := make(values, len(v))
	for i := range v {
		forked[i] = field{v[i].name, v[i].lend()}
	}
	return forked
}

// lend returns the value for use in another state. The borrower takes over the
// spare capacity of a list, so that a long line of appends copies nothing.
func (v *value) lend() value {
	v.shared = true
	lent := *v
	v.items = slices.Clip(v.items)
	return lent
}

func (v *values) apply(e *Effect) error {
	field := v.ensure(e.Field)
	var err error
	switch e.Op {
	case OpSet:
		*field = value{whole: e.Value}
	case OpSplice:
		err = field.splice(e)
	case OpPut, OpDelete:
		err = field.changeMembers(e)
	default:
		err = fmt.Errorf("the effect %q is unknown", e.Op)
	}
	if err != nil {
		return fmt.Errorf("field %q: %w", e.Field, err)
	}
	return nil
}

func (v *value) splice(e *Effect) error {
	list := value{items: v.items, shared: v.shared}
	if v.whole != nil {
		items, err := splitItems(v.whole)
		if err != nil {
			return err
		}
		list.items = items
	}
	inserted, err := splitItems(e.Value)
	if err != nil {
		return err
	}
	length := len(list.items)
	if e.At < 0 || e.Drop < 0 || e.At > length || e.Drop > length-e.At {
		return fmt.Errorf("a splice of %d at %d does not fit its %d items", e.Drop, e.At, length)
	}
	if list.shared && e.At < length {
		list = value{items: slices.Clone(list.items)}
	}
	list.items = slices.Replace(list.items, e.At, e.At+e.Drop, inserted...)
	*v = list
	return nil
}

// splitItems returns the items of a list as parts of its bytes, since they may hold attachments.
func splitItems(list json.RawMessage) ([]json.RawMessage, error) {
	var spans []span
	if err := codec.Unmarshal(list, &spans); err != nil {
		return nil, err
	}
	items := make([]json.RawMessage, len(spans))
	for i, s := range spans {
		items[i] = list[s.start:s.end:s.end]
	}
	return items, nil
}

// A span is where a value lies in the JSON that it was decoded from.
type span struct{ start, end int }

func (s *span) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	value, err := in.ReadValue()
	s.end = int(in.InputOffset())
	s.start = s.end - len(value)
	return err
}

func (v *value) changeMembers(e *Effect) error {
	if err := v.ownMembers(); err != nil {
		return err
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

// ownMembers splits the value into members that no other state has.
func (v *value) ownMembers() error {
	if v.members != nil && !v.shared {
		return nil
	}
	members := make(map[string]json.RawMessage, len(v.members))
	maps.Copy(members, v.members)
	if v.whole != nil && string(v.whole) != "null" {
		if err := codec.Unmarshal(v.whole, &members); err != nil {
			return err
		}
	}
	*v = value{members: members}
	return nil
}

// isStartOf reports whether v has items, and a later list begins with them.
func (v value) isStartOf(later value) bool {
	n := len(v.items)
	return 0 < n && n <= len(later.items) && slices.EqualFunc(v.items, later.items[:n], sameJSON)
}

// sameJSON is quick for two values that share their bytes, as those of a history do.
func sameJSON(a, b json.RawMessage) bool { return bytes.Equal(a, b) }

// join returns the value whole.
func (v value) join() json.RawMessage {
	switch {
	case v.whole != nil:
		return v.whole
	case v.members != nil:
		return joinMembers(v.members)
	default:
		return joinItems(v.items)
	}
}

func joinItems(items []json.RawMessage) json.RawMessage {
	size := len("[]")
	for _, item := range items {
		size += len(item) + len(",")
	}
	b := append(make([]byte, 0, size), '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, item...)
	}
	return append(b, ']')
}

func joinMembers(members map[string]json.RawMessage) json.RawMessage {
	b := []byte{'{'}
	for i, name := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, name) // it was decoded, so it is valid
		b = append(b, ':')
		b = append(b, members[name]...)
	}
	return append(b, '}')
}
