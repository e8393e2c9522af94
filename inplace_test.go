package gyre_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/gyregraph/gyre"
)

type shopItem struct {
	Name string
	Tags []string
}

type shopState struct {
	Cart  map[string]int `gyre:"merge"`
	Items []shopItem     `gyre:"append"`
	Owner *shopItem
	Turns int `gyre:"add"`
}

// stock fills the state. A large one is not checked at every step.
func stock(size int) func(*shopState) gyre.Update {
	return func(s *shopState) gyre.Update {
		cart := map[string]int{"tea": 1}
		items := []shopItem{{"tea", []string{"green"}}}
		owner := &shopItem{"ada", make([]string, 10*size)}
		for i := range size {
			cart[fmt.Sprint(i)] = i
			items = append(items, shopItem{Name: "other"})
		}
		return gyre.Updates{gyre.Add(&s.Cart, cart), gyre.Append(&s.Items, items...), gyre.Set(&s.Owner, owner)}
	}
}

var changesInPlace = map[string]func(*shopState){
	"Cart":  func(s *shopState) { s.Cart["tea"]++ },
	"Items": func(s *shopState) { s.Items[0].Tags[0] = "black" },
	"Owner": func(s *shopState) { s.Owner.Name = "bo" },
}

// shopsThatChange returns graphs in which a node calls change, and then does different things.
func shopsThatChange(change func(*shopState)) map[string]*gyre.Builder[shopState] {
	then := func(rest gyre.NodeFunc[shopState]) gyre.NodeFunc[shopState] {
		return func(ctx context.Context, s *shopState) (gyre.Update, error) {
			change(s)
			return rest(ctx, s)
		}
	}
	counts := func(_ context.Context, s *shopState) (gyre.Update, error) { return gyre.Add(&s.Turns, 1), nil }
	adds := func(_ context.Context, s *shopState) (gyre.Update, error) {
		return gyre.Updates{gyre.Add(&s.Cart, map[string]int{"jam": 1}), gyre.Append(&s.Items, shopItem{})}, nil
	}
	writesBack := func(_ context.Context, s *shopState) (gyre.Update, error) {
		return gyre.Updates{gyre.Overwrite(&s.Cart, s.Cart), gyre.Overwrite(&s.Items, s.Items), gyre.Set(&s.Owner, s.Owner)}, nil
	}
	asks := func(ctx context.Context, _ *shopState) (gyre.Update, error) {
		return nil, second(gyre.Interrupt[bool](ctx, "sure?"))
	}
	fails := func(context.Context, *shopState) (gyre.Update, error) { return nil, errBoom }
	inside := func(inner *gyre.Builder[shopState]) *gyre.Builder[shopState] {
		return gyre.New[shopState]().AddSubgraph("sub", must(inner.Compile())).AddEdge(gyre.Start, "sub")
	}
	return map[string]*gyre.Builder[shopState]{
		"goes on":             line(then(counts), adds, adds),
		"writes it back":      line(then(writesBack)),
		"is written back":     line(then(counts), writesBack),
		"asks":                line(then(asks)),
		"fails":               line(then(fails)),
		"in a subgraph":       inside(line(adds, then(counts))),
		"in one that adds":    inside(line(then(adds), adds)),
		"in one that asks":    inside(line(adds, then(asks))),
		"in one that is idle": inside(line(then(counts))),
	}
}

func TestAChangeInPlaceIsAnErrorAndDoesNotLast(t *testing.T) {
	for field, change := range changesInPlace {
		for name, builder := range shopsThatChange(change) {
			for _, size := range []int{0, 300} {
				t.Run(fmt.Sprint(field, " ", name, " ", size), func(t *testing.T) {
					thread := must(builder.Compile(memory())).Thread("t")
					_, err := thread.Invoke(t.Context(), stock(size))
					wantError(t, err, nil, "field "+field, "in place")
					s := must(thread.State(t.Context())).State
					equal(t, []any{s.Cart["tea"], s.Items[0].Tags[0], s.Owner.Name}, []any{1, "green", "ada"})
				})
			}
		}
	}
}

func TestAChangeInPlaceWithoutAThreadNamesItsNode(t *testing.T) {
	for field, change := range changesInPlace {
		input := shopState{Cart: map[string]int{"tea": 1}, Items: []shopItem{{Tags: []string{"x"}}}, Owner: &shopItem{}}
		_, err := must(shopsThatChange(change)["goes on"].Compile()).Invoke(t.Context(), input)
		wantError(t, err, nil, "field "+field, `node "a"`)
	}
}

func TestInputAndEditsMayNotChangeTheStateInPlace(t *testing.T) {
	idle := func(context.Context, *shopState) (gyre.Update, error) { return nil, nil }
	changes := func(s *shopState) gyre.Update {
		s.Cart["tea"]++
		return gyre.Add(&s.Turns, 1)
	}
	for _, size := range []int{0, 300} {
		thread := must(single(idle).Compile(memory())).Thread("t")
		must(thread.Invoke(t.Context(), stock(size)))
		wantError(t, second(thread.Invoke(t.Context(), changes)), nil, "field Cart")
		wantError(t, second(thread.Edit(t.Context(), changes)), nil, "field Cart")
		equal(t, must(thread.State(t.Context())).State.Cart["tea"], 1)
	}
}

func TestASentStateAndARoutersViewMayNotBeChangedEither(t *testing.T) {
	owns := func(_ context.Context, s *shopState) (gyre.Update, error) {
		return gyre.Set(&s.Owner, &shopItem{Name: "ada"}), nil
	}
	idle := func(context.Context, *shopState) (gyre.Update, error) { return nil, nil }
	changes := func(_ context.Context, s *shopState) (gyre.Update, error) {
		s.Owner.Name = "bo"
		return nil, nil
	}
	sends := func(_ context.Context, s *shopState) (gyre.Update, error) { return gyre.Send("b", *s), nil }
	routes := func(s *shopState) string {
		s.Owner.Name = "bo"
		return gyre.End
	}
	for _, builder := range []*gyre.Builder[shopState]{
		single(sends, gyre.To("b")).AddNode("b", changes),
		single(owns).AddConditionalEdges("a", routes, gyre.End),
		beside(owns, idle).AddConditionalEdges("a", routes, gyre.End),
	} {
		thread := must(builder.Compile(memory())).Thread("t")
		wantError(t, second(thread.Invoke(t.Context(), stock(0))), nil, "field Owner", "in place")
		equal(t, must(thread.State(t.Context())).State.Owner.Name, "ada")
	}
}
