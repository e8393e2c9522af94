package store

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// A Filter selects items by the fields of their values. Each entry names a
// field, and gives one of these:
//
//   - a value that the field must equal;
//   - operators that must all hold, as in {"$gte": 3, "$lt": 7}: $eq, $ne,
//     $gt, $gte, $lt, $lte, and $in and $nin with a list;
//   - a filter for the object in that field.
//
// A missing field counts as null. Only numbers are greater or less than a
// number, and only strings than a string.
type Filter map[string]any

const maxFilterDepth = 32

type test func(gjson.Result) bool

type compiledFilter struct {
	test     test     // nil if everything passes
	contains []string // see [Scan.Contains]
}

// maxContains keeps a large filter from making a large query.
const maxContains = 4

func (f Filter) compile() (c compiledFilter, err error) {
	if len(f) == 0 {
		return c, nil
	}
	data, err := encode("filter", f)
	if err != nil {
		return c, err
	}
	if nesting(data) > maxFilterDepth {
		return c, invalid("the filter is nested more than %d deep", maxFilterDepth)
	}
	c.test, err = c.condition(gjson.Result{}, gjson.ParseBytes(data))
	return c, err
}

// condition compiles what a filter asks of a field. The whole value is a field without a name.
func (c *compiledFilter) condition(field, want gjson.Result) (test, error) {
	if !want.IsObject() {
		return c.operator(field, "$eq", want)
	}
	var tests []test
	for name, operand := range want.ForEach {
		if field.Exists() && strings.HasPrefix(name.Str, "$") {
			holds, err := c.operator(field, name.Str, operand)
			if err != nil {
				return nil, err
			}
			tests = append(tests, holds)
			continue
		}
		if strings.HasPrefix(name.Str, "$") {
			return nil, invalid("the filter has the operator %q where a field is expected", name.Str)
		}
		holds, err := c.condition(name, operand)
		if err != nil {
			return nil, err
		}
		tests = append(tests, func(v gjson.Result) bool { return v.IsObject() && holds(member(v, name.Str)) })
	}
	if len(tests) == 0 {
		return gjson.Result.IsObject, nil
	}
	return func(v gjson.Result) bool {
		return !slices.ContainsFunc(tests, func(holds test) bool { return !holds(v) })
	}, nil
}

// orderings holds the results of a comparison that each operator accepts.
var orderings = map[string][]int{"$gt": {1}, "$gte": {0, 1}, "$lt": {-1}, "$lte": {-1, 0}}

func (c *compiledFilter) operator(field gjson.Result, name string, operand gjson.Result) (test, error) {
	switch name {
	case "$eq":
		// A number has many spellings, and null may be absent.
		if (operand.Type == gjson.String || operand.IsBool()) && len(c.contains) < maxContains {
			c.contains = append(c.contains, field.Raw+":"+operand.Raw)
		}
		return func(v gjson.Result) bool { return equal(v, operand) }, nil
	case "$ne":
		return func(v gjson.Result) bool { return !equal(v, operand) }, nil
	case "$in", "$nin":
		if !operand.IsArray() {
			return nil, invalid("the filter's %s for %s takes a list", name, field.Raw)
		}
		list := operand.Array()
		return func(v gjson.Result) bool {
			return slices.ContainsFunc(list, func(one gjson.Result) bool { return equal(v, one) }) == (name == "$in")
		}, nil
	}
	accepted, known := orderings[name]
	if !known {
		return nil, invalid("the filter has the unknown operator %q for %s", name, field.Raw)
	}
	if operand.Type != gjson.Number && operand.Type != gjson.String {
		return nil, invalid("the filter's %s for %s takes a number or a string", name, field.Raw)
	}
	return func(v gjson.Result) bool {
		return v.Type == operand.Type && slices.Contains(accepted, compare(v, operand))
	}, nil
}

// member returns a field of an object, or null. No character of name is special.
func member(object gjson.Result, name string) gjson.Result {
	for key, value := range object.ForEach {
		if key.Str == name {
			return value
		}
	}
	return gjson.Result{}
}

// compare orders two values of one type that are not lists or objects.
func compare(a, b gjson.Result) int {
	if a.Type == gjson.Number && a.Num == b.Num {
		// Large ids differ in digits that a float64 drops.
		x, errX := strconv.ParseInt(a.Raw, 10, 64)
		y, errY := strconv.ParseInt(b.Raw, 10, 64)
		if errX == nil && errY == nil {
			return cmp.Compare(x, y)
		}
	}
	return cmp.Or(cmp.Compare(a.Num, b.Num), strings.Compare(a.Str, b.Str))
}

func equal(a, b gjson.Result) bool {
	switch {
	case a.IsArray() && b.IsArray():
		return slices.EqualFunc(a.Array(), b.Array(), equal)
	case a.IsObject() && b.IsObject():
		return maps.EqualFunc(a.Map(), b.Map(), equal)
	}
	return a.Type == b.Type && a.Type != gjson.JSON && compare(a, b) == 0
}

// nesting returns the depth of valid JSON.
func nesting(data []byte) (deepest int) {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); ; deepest = max(deepest, decoder.StackDepth()) {
		if _, err := decoder.ReadToken(); err != nil {
			return deepest
		}
	}
}
