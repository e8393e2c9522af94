// Package schema rewrites JSON Schemas into the forms that providers take.
//
// A rewritten schema may allow more than the original, which a tool checks its
// arguments against anyway. Members keep their order, since a model writes
// arguments in the order in which it read them.
package schema

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A node is a JSON object that keeps the order of its members. Their values
// are *node, []any, string, bool, nil or, for a number, jsontext.Value.
// The methods that only read take a nil node for an empty one.
type node struct {
	names  []string
	values map[string]any
	mended *node // the node as a schema, once it has been read as one
}

var options = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func parse(data []byte) (any, error) {
	var whole jsontext.Value
	if err := json.Unmarshal(data, &whole, options); err != nil {
		return nil, err
	}
	return readValue(jsontext.NewDecoder(bytes.NewBuffer(whole), options)), nil
}

// readValue reads JSON that is known to be valid.
func readValue(dec *jsontext.Decoder) any {
	token, _ := dec.ReadToken()
	switch token.Kind() {
	case '{':
		n := &node{}
		for dec.PeekKind() != '}' {
			name, _ := readValue(dec).(string)
			n.set(name, readValue(dec))
		}
		_, _ = dec.ReadToken()
		return n
	case '[':
		list := []any{}
		for dec.PeekKind() != ']' {
			list = append(list, readValue(dec))
		}
		_, _ = dec.ReadToken()
		return list
	case '"':
		return token.String()
	case '0':
		return jsontext.Value(token.String())
	case 'n':
		return nil
	}
	return token.Bool()
}

func encode(v any) []byte {
	data, _ := json.Marshal(v, options) // what was decoded can be encoded
	return data
}

// MarshalJSONTo writes the members in their order.
func (n *node) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for name, value := range n.all {
		if err := enc.WriteToken(jsontext.String(name)); err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, value); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}

// all yields the members that n had at the start, so the loop may change it.
func (n *node) all(yield func(string, any) bool) {
	if n == nil {
		return
	}
	for _, name := range slices.Clone(n.names) {
		if !yield(name, n.values[name]) {
			return
		}
	}
}

func (n *node) get(name string) any {
	if n == nil {
		return nil
	}
	return n.values[name]
}

func (n *node) has(name string) bool {
	if n == nil {
		return false
	}
	_, ok := n.values[name]
	return ok
}

func (n *node) child(name string) *node { return asNode(n.get(name)) }

func (n *node) list(name string) []any {
	list, _ := n.get(name).([]any)
	return list
}

func (n *node) text(name string) string {
	text, _ := n.get(name).(string)
	return text
}

func (n *node) set(name string, value any) {
	if n.values == nil {
		n.values = map[string]any{}
	}
	if !n.has(name) {
		n.names = append(n.names, name)
	}
	n.values[name] = value
}

// take removes a member and returns its value.
func (n *node) take(name string) any {
	value := n.get(name)
	if n.has(name) {
		n.names = slices.DeleteFunc(n.names, func(other string) bool { return other == name })
		delete(n.values, name)
	}
	return value
}

// clone returns a copy that shares its members' values.
func (n *node) clone() *node {
	out := &node{}
	for name, value := range n.all {
		out.set(name, value)
	}
	return out
}

func asNode(v any) *node {
	n, _ := v.(*node)
	return n
}

// types returns the types that a schema names.
func (n *node) types() []any {
	if one := n.text("type"); one != "" {
		return []any{one}
	}
	return n.list("type")
}

func (n *node) is(kind string) bool { return slices.Contains(n.types(), any(kind)) }

// say adds a sentence to a schema's description.
func (n *node) say(sentence string) {
	if before := n.text("description"); before != "" {
		sentence = before + "\n" + sentence
	}
	n.set("description", sentence)
}

// split removes the members with these names, and returns them in that order.
func (n *node) split(names []string) *node {
	taken := &node{}
	for _, name := range names {
		if n.has(name) {
			taken.set(name, n.get(name))
			delete(n.values, name)
		}
	}
	n.names = slices.DeleteFunc(n.names, taken.has)
	return taken
}

// explain replaces keywords with a line of description.
func (n *node) explain(keywords ...string) {
	if told := n.split(keywords); told.names != nil {
		n.say("Also: " + string(encode(told)))
	}
}
