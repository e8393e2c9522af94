package schema

import "slices"

// A Grammar says which schemas a server can hold a model's output to.
type Grammar struct {
	AllRequired bool     // no property may be optional
	Recursive   bool     // references are followed
	Constraints []string // the keywords that it enforces, beyond structure
}

var structural = []string{
	"type", "title", "description", "enum", "const", "items", "properties", "required", "additionalProperties", "anyOf",
}

// Holds reports whether the grammar takes a schema as it is.
func (g Grammar) Holds(data []byte) bool {
	parsed, err := parse(data)
	return err == nil && g.holds(asNode(parsed))
}

func (g Grammar) holds(n *node) bool {
	for keyword := range n.all {
		if !g.knows(keyword) {
			return false
		}
	}
	for _, property := range n.child("properties").all {
		if asNode(property) == nil {
			return false
		}
	}
	for child := range n.children {
		if !g.holds(child) {
			return false
		}
	}
	switch {
	case n.is("object"):
		closed := n.has("properties") && n.get("additionalProperties") == false
		return closed && (!g.AllRequired || len(n.list("required")) == len(n.child("properties").clone().names))
	case n.is("array"):
		return n.child("items") != nil
	}
	return n.has("type") || n.has("anyOf") || n.has("$ref")
}

func (g Grammar) knows(keyword string) bool {
	if keyword == "$ref" || keyword == "$defs" {
		return g.Recursive
	}
	return slices.Contains(structural, keyword) || slices.Contains(g.Constraints, keyword)
}

// Tighten rewrites the result of [Fit] for the grammar: objects are closed, and
// an argument that can't be left out can be null. It reports false for a schema
// that has no such form, as one with a map or a value of any type has none.
func (g Grammar) Tighten(data []byte) ([]byte, bool) {
	parsed, err := parse(data)
	if err != nil {
		return nil, false
	}
	top := asNode(parsed)
	g.tighten(top, true)
	return encode(top), g.holds(top)
}

func (g Grammar) tighten(n *node, top bool) {
	if n.has("oneOf") && !n.has("anyOf") {
		n.set("anyOf", n.take("oneOf"))
	}
	for keyword := range n.all {
		// A keyword that holds schemas stays, and so keeps the grammar from holding.
		holdsSchemas := keyword == "$ref" || slices.Contains(slices.Concat(holdsOne, holdsList, holdsNamed), keyword)
		if !g.knows(keyword) && !holdsSchemas {
			n.explain(keyword)
		}
	}
	for child := range n.children {
		g.tighten(child, false)
	}
	properties := n.child("properties")
	if properties == nil || !top && len(properties.names) == 0 {
		return
	}
	if !n.has("additionalProperties") {
		n.set("additionalProperties", false)
	}
	if !g.AllRequired {
		return
	}
	required := []any{}
	for name, property := range properties.all {
		if !slices.Contains(n.list("required"), any(name)) && !asNode(property).is("null") {
			null := &node{}
			null.set("type", "null")
			either := &node{}
			either.set("anyOf", []any{property, null})
			properties.set(name, either)
		}
		required = append(required, name)
	}
	n.set("required", required)
}
