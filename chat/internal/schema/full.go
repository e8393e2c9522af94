package schema

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/chat"
)

// The keywords whose values are schemas.
var (
	holdsOne   = []string{"items", "not", "if", "then", "else", "contains", "propertyNames"}
	holdsList  = []string{"anyOf", "oneOf", "allOf", "prefixItems"}
	holdsNamed = []string{"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
)

var (
	jsonTypes  = []any{"object", "array", "string", "number", "integer", "boolean", "null"}
	simpleName = regexp.MustCompile(`^[\w.-]{1,64}$`)
)

// Fit returns the schema of a tool's arguments in a form. With simpleNames, an
// argument that has any other name is only described.
func Fit(data []byte, form chat.SchemaForm, simpleNames bool) ([]byte, error) {
	if len(data) == 0 {
		data = []byte("{}")
	}
	parsed, err := parse(data)
	if err != nil {
		return nil, err
	}
	if _, isFlag := parsed.(bool); !isFlag && parsed != nil && asNode(parsed) == nil {
		return nil, errors.New("it is not an object")
	}
	root := mend(parsed)
	top := flatten(root, root, new(int))
	top.set("type", "object")
	if !top.has("properties") {
		top.set("properties", &node{})
	}
	top.explain("not", "if", "then", "else", "enum", "const")
	top = relink(top, root)

	switch form {
	case chat.SchemasPlain:
		top = newSimplifier(top).simplify(top)
	case chat.SchemasInWords:
		top = inWords(top)
	}
	if simpleNames {
		describeOddNames(top)
	}
	return encode(top), nil
}

// mend returns a schema as an object in draft 2020-12. It changes v, and puts
// right the forms of older drafts and the slips that generators often make.
func mend(v any) *node {
	n := asNode(v)
	if n == nil {
		n = &node{}
	}
	if v == false {
		n.say("Never give this.")
	}
	n.mended = n
	for _, keyword := range []string{"$schema", "$id", "id"} {
		n.take(keyword)
	}
	for keyword, value := range n.all {
		if value == nil && keyword != "default" && keyword != "const" {
			n.take(keyword)
		}
	}
	mendType(n)
	mendBound(n, "exclusiveMinimum", "minimum")
	mendBound(n, "exclusiveMaximum", "maximum")
	if tuple, ok := n.get("items").([]any); ok {
		n.take("items")
		n.take("additionalItems")
		n.set("prefixItems", tuple)
	}
	if n.is("array") && !n.has("items") {
		n.set("items", true)
	}
	if n.has("enum") && len(n.list("enum")) == 0 {
		n.take("enum")
	}
	mendRequired(n)
	mendChildren(n)
	return n
}

func mendType(n *node) {
	types := n.types()
	known := slices.DeleteFunc(slices.Clone(types), func(kind any) bool {
		_, isText := kind.(string)
		return !isText || !slices.Contains(jsonTypes, kind)
	})
	if len(known) == 0 || len(known) < len(types) {
		n.explain("type")
	}
}

// mendBound rewrites draft 4's flag on a bound as a bound of its own.
func mendBound(n *node, exclusive, inclusive string) {
	flag, isFlag := n.get(exclusive).(bool)
	if !isFlag {
		return
	}
	n.take(exclusive)
	if flag && n.has(inclusive) {
		n.set(exclusive, n.take(inclusive))
	}
}

// mendRequired leaves a list of distinct names, among them those of the
// properties that have draft 3's flag.
func mendRequired(n *node) {
	var required []any
	listed := map[string]bool{}
	add := func(name any) {
		if text, isText := name.(string); isText && !listed[text] {
			listed[text] = true
			required = append(required, name)
		}
	}
	for _, name := range n.list("required") {
		add(name)
	}
	for name, property := range n.child("properties").all {
		if asNode(property).get("required") == true {
			add(name)
		}
	}
	if required == nil {
		n.take("required")
		return
	}
	n.set("required", required)
}

func mendChildren(n *node) {
	for keyword, value := range n.all {
		switch {
		case keyword == "items" && value == false:
			n.set(keyword, &node{})
		case slices.Contains(holdsOne, keyword), keyword == "additionalProperties" && asNode(value) != nil:
			n.set(keyword, mend(value))
		case slices.Contains(holdsList, keyword):
			list := n.list(keyword)
			for i := range list {
				list[i] = mend(list[i])
			}
			if len(list) == 0 {
				n.take(keyword)
			}
		case slices.Contains(holdsNamed, keyword):
			named := &node{}
			for name, child := range asNode(value).all {
				named.set(name, mend(child))
			}
			n.set(keyword, named)
		}
	}
}

// children yields the schemas directly inside a mended one.
func (n *node) children(yield func(*node) bool) {
	for keyword, value := range n.all {
		var inside []any
		switch {
		case slices.Contains(holdsOne, keyword), keyword == "additionalProperties":
			inside = []any{value}
		case slices.Contains(holdsList, keyword):
			inside = n.list(keyword)
		case slices.Contains(holdsNamed, keyword):
			for _, child := range asNode(value).all {
				inside = append(inside, child)
			}
		}
		for _, child := range inside {
			if asNode(child) != nil && !yield(asNode(child)) {
				return
			}
		}
	}
}

// resolve returns the schema that a reference names within root, or nil.
func resolve(root *node, ref string) *node {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	var at any = root
	for token := range jsontext.Pointer(pointer).Tokens() {
		list, isList := at.([]any)
		i, err := strconv.Atoi(token)
		if isList && err == nil && i >= 0 && i < len(list) {
			at = list[i]
		} else {
			at = asNode(at).get(token)
		}
	}
	target := asNode(at)
	if target == nil {
		return nil
	}
	if target.mended == nil {
		// It lies where no schema was expected, as under OpenAPI's "components".
		copied, _ := parse(encode(target))
		target.mended = mend(copied)
	}
	return target.mended
}

// relink drops the references in top that lead nowhere, and has each of the
// others name a definition, which is the only kind that every provider follows.
// They were written against root.
func relink(top, root *node) *node {
	targets := map[string]*node{}
	seen := map[*node]bool{}
	var visit func(n *node)
	visit = func(n *node) {
		if seen[n] {
			return
		}
		seen[n] = true
		if target := resolve(root, n.text("$ref")); target == nil {
			n.take("$ref")
		} else {
			name := definitionName(n.text("$ref"), target, targets)
			n.set("$ref", "#/$defs/"+name)
			visit(target)
		}
		for child := range n.children {
			visit(child)
		}
	}
	top.take("$defs")
	top.take("definitions")
	visit(top)

	definitions := &node{}
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		definition := targets[name].clone()
		definition.take("$defs")
		definition.take("definitions")
		definitions.set(name, definition)
	}
	if len(targets) > 0 {
		top.set("$defs", definitions)
	}
	return top
}

// definitionName returns the name under which target is among targets.
func definitionName(ref string, target *node, targets map[string]*node) string {
	name := ref[strings.LastIndex(ref, "/")+1:]
	if !simpleName.MatchString(name) {
		name = "Value"
	}
	for targets[name] != nil && targets[name] != target {
		name += "_"
	}
	targets[name] = target
	return name
}

// maxBranches bounds the work of flatten on schemas that refer to each other,
// or have very many alternatives.
const maxBranches = 500

// flatten returns a copy of n in which its reference and its alternatives have
// become one object with all their properties.
func flatten(n, root *node, branches *int) *node {
	flat := n.clone()
	parts, _ := flat.take("allOf").([]any)
	if ref, _ := flat.take("$ref").(string); resolve(root, ref) != nil {
		parts = append(slices.Clip(parts), resolve(root, ref))
	}
	anyOf, _ := flat.take("anyOf").([]any)
	oneOf, _ := flat.take("oneOf").([]any)
	*branches++
	for _, part := range parts {
		if *branches > maxBranches {
			break
		}
		absorb(flat, flatten(asNode(part), root, branches))
	}

	var choices []string
	for _, branch := range slices.Concat(anyOf, oneOf) {
		if *branches > maxBranches {
			break
		}
		alternative := flatten(asNode(branch), root, branches)
		addProperties(flat, alternative)
		if required := alternative.list("required"); required != nil {
			choices = append(choices, string(encode(required)))
		}
	}
	if choices != nil {
		flat.say("Give one of these sets of arguments: " + strings.Join(choices, " or "))
	}
	return flat
}

// absorb adds to n the demands of a schema that must hold as well.
func absorb(n, part *node) {
	for keyword, value := range part.all {
		switch {
		case keyword == "properties":
			addProperties(n, part)
		case keyword == "required":
			n.set(keyword, slices.Concat(n.list(keyword), part.list(keyword)))
			mendRequired(n)
		case !n.has(keyword):
			n.set(keyword, value)
		}
	}
}

// addProperties gives n the properties of other. One that both have, such as
// the tag of a union, may take either form.
func addProperties(n, other *node) {
	if !other.has("properties") {
		return
	}
	properties := n.child("properties").clone()
	for name, property := range other.child("properties").all {
		before := properties.child(name)
		if before == nil {
			properties.set(name, property)
			continue
		}
		forms := []any{before}
		if len(before.names) == 1 && before.has("anyOf") {
			forms = slices.Clip(before.list("anyOf"))
		}
		written := encode(property)
		if !slices.ContainsFunc(forms, func(form any) bool { return slices.Equal(encode(form), written) }) {
			either := &node{}
			either.set("anyOf", append(forms, property))
			properties.set(name, either)
		}
	}
	n.set("properties", properties)
}

// describeOddNames moves the arguments whose names a provider refuses into the
// description. The model can still give them.
func describeOddNames(top *node) {
	properties := top.child("properties").clone()
	odd := properties.split(slices.DeleteFunc(slices.Clone(properties.names), simpleName.MatchString))
	if odd.names == nil {
		return
	}
	top.set("properties", properties)
	top.take("additionalProperties")
	top.say("It also has these properties: " + string(encode(odd)))
	top.explain("required")
}

// Mend returns the schema of a reply in draft 2020-12. One that can't be read is
// left for the server to report.
func Mend(data []byte) []byte {
	parsed, err := parse(data)
	if err != nil {
		return data
	}
	return encode(mend(parsed))
}
