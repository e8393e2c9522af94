package langgraph

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/store"
)

func (a *API) storeRoutes() []route {
	return []route{
		op("PUT /store/items", "Store an item", (*call).putItem),
		op("GET /store/items", "Get an item, or null", (*call).getItem, "namespace", "key", "refresh_ttl"),
		op("DELETE /store/items", "Delete an item", (*call).deleteItem),
		op("POST /store/items/search", "Search items", (*call).searchItems),
		op("POST /store/namespaces", "List namespaces", (*call).listNamespaces),
	}
}

func (c *call) store() *store.Store { return c.client.Store() }

func blameStore(err error) error {
	if errors.Is(err, store.ErrInvalid) {
		return fault.New(fault.KindInvalid, "%v", err)
	}
	return err
}

// ItemName names an item.
type ItemName struct {
	Namespace []string `json:"namespace"`
	Key       string   `json:"key"`
}

type itemView struct {
	ItemName
	Value   json.RawMessage `json:"value"`
	Created time.Time       `json:"created_at"`
	Updated time.Time       `json:"updated_at"`
	Score   *float64        `json:"score,omitzero"`
}

func viewItem(item *store.Item) itemView {
	return itemView{ItemName{item.Namespace, item.Key}, item.Value, item.Created.UTC(), item.Updated.UTC(), orNull(item.Score)}
}

type itemPut struct {
	ItemName
	Value json.RawMessage `json:"value"`
	Index json.RawMessage `json:"index,omitzero"` // false, or the fields to embed
	TTL   *float64        `json:"ttl,omitzero"`   // in minutes
}

func (c *call) putItem(in *itemPut) (none, error) {
	var options []store.PutOption
	var fields []string
	switch {
	case len(in.Namespace) == 0 || slices.ContainsFunc(in.Namespace, func(label string) bool { return strings.Contains(label, ".") }):
		// An item is fetched by its labels, joined with periods.
		return none{}, fault.Invalid("namespace", "needs at least one label, and none with a period")
	case rawjson.Absent(in.Value):
		return none{}, fault.Invalid("value", "is required")
	case rawjson.Absent(in.Index):
	case string(in.Index) == "false":
		options = append(options, store.NoIndex())
	case codec.Unmarshal(in.Index, &fields) == nil:
		options = append(options, store.Index(fields...))
	default:
		return none{}, fault.Invalid("index", "must be false or a list of fields")
	}
	if in.TTL != nil {
		ttl, err := duration("ttl", *in.TTL, time.Minute)
		if err != nil {
			return none{}, err
		}
		options = append(options, store.TTL(ttl))
	}
	if err := c.client.Reserve(c.ctx, len(in.Value)); err != nil {
		return none{}, err
	}
	return none{}, blameStore(c.store().Put(c.ctx, in.Namespace, in.Key, in.Value, options...))
}

func (c *call) getItem(*none) (*itemView, error) {
	refresh, err := c.flag("refresh_ttl")
	if err != nil {
		return nil, err
	}
	item, err := c.store().Get(c.ctx, strings.Split(c.query.Get("namespace"), "."), c.query.Get("key"))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil //nolint:nilnil // clients expect null
	}
	if err == nil && (refresh || c.query.Get("refresh_ttl") == "") {
		err = c.refresh(item)
	}
	return new(viewItem(&item)), blameStore(err)
}

// refresh starts anew the lifetimes of items that were read, as LangGraph does by default.
func (c *call) refresh(items ...store.Item) error {
	if !slices.ContainsFunc(items, func(item store.Item) bool { return !item.Expires.IsZero() }) {
		return nil
	}
	return c.store().Refresh(c.ctx, items...)
}

func (c *call) deleteItem(in *ItemName) (none, error) {
	return none{}, blameStore(c.store().Delete(c.ctx, in.Namespace, in.Key))
}

type itemSearch struct {
	Paging
	Prefix  []string       `json:"namespace_prefix,omitzero"`
	Filter  rawjson.Object `json:"filter,omitzero"`
	Query   string         `json:"query,omitzero"`
	Refresh *bool          `json:"refresh_ttl,omitzero"`
}

type itemList struct {
	Items []itemView `json:"items"`
}

func (c *call) searchItems(in *itemSearch) (itemList, error) {
	page, err := c.page(in.Paging)
	if err != nil {
		return itemList{}, err
	}
	query := store.Query{Prefix: in.Prefix, Filter: store.Filter{}, Text: in.Query, Limit: page.Limit, Offset: page.Offset}
	for field, condition := range in.Filter {
		query.Filter[field] = condition
	}
	items, err := c.store().Search(c.ctx, query)
	if err == nil && *cmp.Or(in.Refresh, new(true)) {
		err = c.refresh(items...)
	}
	out := itemList{make([]itemView, len(items))}
	for i := range items {
		out.Items[i] = viewItem(&items[i])
	}
	return out, blameStore(err)
}

type namespaceSearch struct {
	Paging
	Prefix   []string `json:"prefix,omitzero"`
	Suffix   []string `json:"suffix,omitzero"`
	MaxDepth int      `json:"max_depth,omitzero"`
}

type namespaceList struct {
	Namespaces [][]string `json:"namespaces"`
}

func (c *call) listNamespaces(in *namespaceSearch) (namespaceList, error) {
	page, err := c.page(Paging{cmp.Or(in.Limit, new(min(100, c.PageSize))), in.Offset})
	if err != nil {
		return namespaceList{}, err
	}
	found, err := c.store().Namespaces(c.ctx, store.NamespaceQuery{
		Prefix: in.Prefix, Suffix: in.Suffix, MaxDepth: in.MaxDepth, Limit: page.Limit, Offset: page.Offset,
	})
	return namespaceList{append([][]string{}, found...)}, blameStore(err)
}
