package schema

import "slices"

var (
	// plainKeywords are those that even OpenAPI's subset and a grammar understand.
	plainKeywords = []string{"type", "description", "enum", "items", "properties", "required", "anyOf"}

	// silentKeywords tell a model nothing that is worth a line of description.
	silentKeywords = []string{"title", "$defs", "definitions", "$comment", "additionalProperties", "nullable"}
)

// These keep the plain form in proportion to the original.
const (
	// A definition may be used many times, and may itself use the next one twice.
	maxInlined      = 500
	maxInlinedBytes = 256 << 10

	// A map's values are quoted in its description, which doubles the
	// backslashes of any map among them.
	maxQuoted = 3
)

// A simplifier writes a relinked schema in the plain form.
type simplifier struct {
	root         *node
	open         []string // the references that are being inlined
	inlined      int
	inlinedBytes int
	quoted       int // how many maps enclose the present schema
}

func newSimplifier(root *node) *simplifier { return &simplifier{root: root} }

func (s *simplifier) simplify(n *node) *node {
	if n.has("$ref") {
		return s.inline(n)
	}
	out := n.clone()
	if n.has("properties") {
		properties := &node{}
		for name, property := range n.child("properties").all {
			properties.set(name, s.simplify(asNode(property)))
		}
		out.set("properties", properties)
	}
	if n.has("items") {
		out.set("items", s.simplify(n.child("items")))
	}
	if values := n.child("additionalProperties"); values != nil && s.quoted < maxQuoted {
		s.quoted++
		out.say("Each of its values fits " + string(encode(s.simplify(values))))
		s.quoted--
	}
	out.take("allOf")
	for _, part := range n.list("allOf") {
		absorb(out, s.simplify(asNode(part)))
	}
	s.simplifyChoice(out, n)
	simplifyType(out)
	simplifyEnum(out)
	simplifyRequired(out)

	for _, keyword := range silentKeywords {
		out.take(keyword)
	}
	rest := slices.DeleteFunc(slices.Clone(out.names), func(keyword string) bool { return slices.Contains(plainKeywords, keyword) })
	out.explain(rest...)
	return out
}

// inline replaces a reference with its target. A recursive one keeps only its type.
func (s *simplifier) inline(n *node) *node {
	ref := n.text("$ref")
	target := resolve(s.root, ref)
	out := n.clone()
	out.take("$ref")
	s.inlined++
	if slices.Contains(s.open, ref) || s.inlined > maxInlined || s.inlinedBytes > maxInlinedBytes {
		if target.has("type") {
			out.set("type", target.get("type"))
		}
		out.say("It has the form of the enclosing " + ref[len("#/$defs/"):] + ".")
		return s.simplify(out)
	}
	s.inlinedBytes += len(encode(target))
	s.open = append(s.open, ref)
	defer func() { s.open = s.open[:len(s.open)-1] }()
	absorb(out, target)
	return s.simplify(out)
}

// simplifyChoice leaves out the alternative null, and the choice too if only
// one alternative remains.
func (s *simplifier) simplifyChoice(out, n *node) {
	var branches []any
	for _, branch := range slices.Concat(n.list("anyOf"), n.list("oneOf")) {
		if asNode(branch).text("type") != "null" {
			branches = append(branches, s.simplify(asNode(branch)))
		}
	}
	if n.has("anyOf") {
		out.take("anyOf")
	}
	out.take("oneOf")
	switch {
	case len(branches) == 1:
		absorb(out, asNode(branches[0]))
	case len(branches) > 1:
		out.set("anyOf", branches)
	}
}

func simplifyType(n *node) {
	types := slices.DeleteFunc(slices.Clone(n.types()), func(kind any) bool { return kind == "null" })
	switch len(types) {
	case 0:
		n.take("type")
	case 1:
		n.set("type", types[0])
	default:
		n.explain("type")
	}
	if n.is("array") && !n.has("items") {
		n.set("items", &node{})
	}
}

// simplifyEnum keeps an enumeration only if it is of strings.
func simplifyEnum(n *node) {
	if n.has("const") {
		n.set("enum", []any{n.take("const")})
	}
	values := slices.DeleteFunc(slices.Clone(n.list("enum")), func(value any) bool { return value == nil })
	notText := func(value any) bool {
		_, isText := value.(string)
		return !isText || value == ""
	}
	if len(values) == 0 || slices.ContainsFunc(values, notText) {
		n.explain("enum")
		return
	}
	n.set("type", "string")
	n.set("enum", values)
}

// simplifyRequired keeps the list only if it names nothing but properties.
func simplifyRequired(n *node) {
	for _, name := range n.list("required") {
		if !n.child("properties").has(name.(string)) {
			n.explain("required")
			return
		}
	}
}

// inWords keeps the names and types of the arguments, and has the whole schema
// as its description.
func inWords(top *node) *node {
	properties := &node{}
	for name, property := range newSimplifier(top).simplify(top).child("properties").all {
		brief := &node{}
		if kind := asNode(property).text("type"); kind != "" {
			brief.set("type", kind)
		}
		simplifyType(brief)
		properties.set(name, brief)
	}
	out := &node{}
	out.set("type", "object")
	out.set("properties", properties)
	out.say("The arguments fit this JSON Schema: " + string(encode(top)))
	return out
}
