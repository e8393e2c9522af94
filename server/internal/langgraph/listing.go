package langgraph

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// Paging is the part of a search that chooses a page.
type Paging struct {
	Limit  *int `json:"limit,omitzero"`
	Offset int  `json:"offset,omitzero"`
}

// Listing is the part of a search that shapes its results.
type Listing struct {
	Paging
	SortBy    string   `json:"sort_by,omitzero"`
	SortOrder string   `json:"sort_order,omitzero"`
	Select    []string `json:"select,omitzero"`
}

func (c *call) page(p Paging) (ledger.Page, error) {
	page := ledger.Page{Limit: min(10, c.PageSize), Offset: p.Offset}
	if p.Limit != nil {
		page.Limit = *p.Limit
	}
	if page.Limit < 1 || page.Limit > c.PageSize {
		return page, fault.Invalid("limit", "must be between 1 and %d", c.PageSize)
	}
	if page.Offset < 0 {
		return page, fault.Invalid("offset", "must not be negative")
	}
	return page, nil
}

// sorting returns the key that a listing names, and whether it ascends.
func sorting[K any](l *Listing, keys map[string]K) (key K, ascending bool, err error) {
	err = cmp.Or(
		fault.OneOf("sort_by", l.SortBy, slices.Sorted(maps.Keys(keys))...),
		fault.OneOf("sort_order", l.SortOrder, "asc", "desc"),
	)
	return keys[cmp.Or(l.SortBy, "created_at")], l.SortOrder == "asc", err
}

// turn cuts a page out of the items from its offset on, and announces the next.
func turn[T any](c *call, page ledger.Page, items []T) []T {
	if len(items) <= page.Limit {
		return items
	}
	c.w.Header().Set("X-Pagination-Next", strconv.Itoa(page.Offset+page.Limit))
	return items[:page.Limit]
}

// list sorts, pages and writes items that are all in memory. id breaks ties.
func list[T any](c *call, l *Listing, items []T, id string, keys map[string]func(a, b T) int) (out written[[]T], err error) {
	page, err := c.page(l.Paging)
	if err != nil {
		return out, err
	}
	compare, ascending, err := sorting(l, keys)
	if err != nil {
		return out, err
	}
	if err := checkSelect[T](l.Select); err != nil {
		return out, err
	}
	slices.SortFunc(items, func(a, b T) int { return cmp.Or(compare(a, b), keys[id](a, b)) })
	if !ascending {
		slices.Reverse(items)
	}
	items = turn(c, page, items[min(page.Offset, len(items)):])
	return replyPage(c, items, l.Select, func(item T) (T, error) { return item, nil })
}

// replyPage writes the selected fields of each item's view.
func replyPage[T, V any](c *call, items []T, fields []string, view func(T) (V, error)) (written[[]V], error) {
	return written[[]V]{}, c.replyEach(func(yield func(any, error) bool) {
		for _, item := range items {
			v, err := view(item)
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(project(v, fields)) {
				return
			}
		}
	})
}

// A jsonField is a struct's field as JSON has it.
type jsonField struct {
	index    []int
	omitZero bool
}

// jsonFields returns a struct's fields by their names in JSON.
func jsonFields(t reflect.Type) map[string]jsonField {
	fields := map[string]jsonField{}
	for _, field := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = jsonField{index: field.Index, omitZero: options == "omitzero"}
		}
	}
	return fields
}

// checkSelect refuses fields that T's JSON lacks.
func checkSelect[T any](fields []string) error {
	if len(fields) == 0 {
		return nil
	}
	known := slices.Sorted(maps.Keys(jsonFields(reflect.TypeFor[T]())))
	for _, field := range fields {
		if strings.HasPrefix(field, "values.") {
			field = "values"
		}
		if err := fault.OneOf("select", field, known...); err != nil {
			return err
		}
	}
	return nil
}

// project keeps some of a struct's members, or with no fields all, and encodes
// none of the others. The field "values.KEY" keeps one key of the values.
func project(v any, fields []string) (any, error) {
	if len(fields) == 0 {
		return v, nil
	}
	whole := reflect.ValueOf(v)
	known := jsonFields(whole.Type())
	kept := map[string]any{}
	var keys []string
	for _, name := range fields {
		if key, nested := strings.CutPrefix(name, "values."); nested {
			keys = append(keys, key)
			continue
		}
		kept[name] = nil
		if field, ok := known[name]; ok {
			if value := whole.FieldByIndex(field.index); !field.omitZero || !value.IsZero() {
				kept[name] = value.Interface()
			}
		}
	}
	if keys == nil || kept["values"] != nil {
		return kept, nil
	}
	var err error
	kept["values"], err = whole.FieldByIndex(known["values"].index).Interface().(wire.Values).Only(keys)
	return kept, err
}

// member returns an object's member or a list's item, or nil. A negative index
// counts from the end.
func member(data json.RawMessage, key string) json.RawMessage {
	var object rawjson.Object
	if codec.Unmarshal(data, &object) == nil {
		return object[key]
	}
	var items []json.RawMessage
	i, err := strconv.Atoi(key)
	if err != nil || codec.Unmarshal(data, &items) != nil || i >= len(items) || i < -len(items) {
		return nil
	}
	return items[(i+len(items))%len(items)]
}

var pathStep = regexp.MustCompile(`[^.\[\]]+`)

// follow walks a path such as "values.messages[-1].content".
func follow(data json.RawMessage, path string) json.RawMessage {
	for _, key := range pathStep.FindAllString(path, -1) {
		data = member(data, key)
	}
	return data
}
