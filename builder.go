package gyre

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
)

const (
	// Start is the node whose update is the input. Its edges are the graph's entries.
	Start = "__start__"
	// End ends a branch. A run ends when no branch is left.
	End = "__end__"
	// Otherwise is the label of a switch's default route.
	Otherwise = "__otherwise__"
)

// A NodeFunc reads its own view of the state and returns what it changes.
// It must not assign to the view, nor change anything that the view refers to.
type NodeFunc[S any] = func(ctx context.Context, s *S) (Update, error)

// A Builder collects the nodes and edges of a graph with state S, in any order.
// Its methods never fail: [Builder.Compile] reports all mistakes at once.
type Builder[S any] struct{ blueprint }

// A blueprint is a graph as declared, without its type.
type blueprint struct {
	state    state.Type
	nodes    []nodeSpec
	edges    []edgeSpec
	joins    []joinSpec
	branches []branchSpec
	// entrypoint is set if the state is a [flow], which users never see.
	entrypoint bool
	// faces returns the typed and the JSON presenter of the compiled graph.
	faces func(*state.Schema) faces
}

type nodeSpec struct {
	name     string
	run      func(ctx context.Context, view, item state.Ptr) (Update, error)
	item     reflect.Type // of a worker
	subgraph Hostable
	options  []NodeOption
}

type edgeSpec struct{ from, to string }

type joinSpec struct {
	from []string
	to   string
}

type branchSpec struct {
	from    string
	pick    func(view state.Ptr) string // or
	fanOut  func(view state.Ptr) Route
	targets []string
	labels  []string // of a switch, parallel to targets
}

// New starts a graph whose state is the struct S.
func New[S any]() *Builder[S] {
	return &Builder[S]{blueprint{state: state.TypeFor[S](), faces: stateFaces[S]}}
}

// AddNode adds a node.
func (b *Builder[S]) AddNode(name string, fn NodeFunc[S], options ...NodeOption) *Builder[S] {
	spec := nodeSpec{name: name, options: options}
	if fn != nil {
		spec.run = func(ctx context.Context, view, _ state.Ptr) (Update, error) { return fn(ctx, state.As[S](view)) }
	}
	b.nodes = append(b.nodes, spec)
	return b
}

// AddWorker adds a node that runs once for each item sent to it. See [NewWorker].
func (b *Builder[S]) AddWorker(worker AnyWorker[S], options ...NodeOption) *Builder[S] {
	spec := nodeSpec{name: "worker"} // which Compile reports as nil
	if worker != nil && !reflect.ValueOf(worker).IsNil() {
		spec = worker.spec(nil)
	}
	spec.options = options
	b.nodes = append(b.nodes, spec)
	return b
}

// AddSubgraph adds a compiled graph as one node. Its state may be of another
// type: it starts with the parent's value of each field that has the same JSON
// name, and hands back only what its nodes wrote to those fields.
func (b *Builder[S]) AddSubgraph(name string, graph Hostable, options ...NodeOption) *Builder[S] {
	b.nodes = append(b.nodes, nodeSpec{name: name, subgraph: graph, options: options})
	return b
}

// AddEdge runs to in the step after from. Several edges from one node run in parallel.
func (b *Builder[S]) AddEdge(from, to string) *Builder[S] {
	b.edges = append(b.edges, edgeSpec{from, to})
	return b
}

// AddJoin runs to once all the nodes in from have finished. Where a branch may
// be skipped, use plain edges and [Defer] instead.
func (b *Builder[S]) AddJoin(from []string, to string) *Builder[S] {
	b.joins = append(b.joins, joinSpec{slices.Clone(from), to})
	return b
}

// AddConditionalEdges runs the node that router names, after from. The router
// sees the state with from's own update applied. It may return [End] or one of
// the targets, or any node if there are none.
func (b *Builder[S]) AddConditionalEdges(from string, router func(*S) string, targets ...string) *Builder[S] {
	b.branches = append(b.branches, branchSpec{from: from, pick: erase(router), targets: slices.Clone(targets)})
	return b
}

// AddSwitch is like [Builder.AddConditionalEdges], but the router returns a
// label that routes maps to a node. Any other label takes the route labelled
// [Otherwise], and is an error if there is none.
func (b *Builder[S]) AddSwitch(from string, router func(*S) string, routes map[string]string) *Builder[S] {
	spec := branchSpec{from: from, pick: erase(router), labels: slices.AppendSeq([]string{}, maps.Keys(routes))}
	slices.Sort(spec.labels)
	for _, label := range spec.labels {
		spec.targets = append(spec.targets, routes[label])
	}
	b.branches = append(b.branches, spec)
	return b
}

// AddFanOut is like [Builder.AddConditionalEdges], but the router returns any
// number of destinations, sends included.
func (b *Builder[S]) AddFanOut(from string, router func(*S) Route, targets ...string) *Builder[S] {
	b.branches = append(b.branches, branchSpec{from: from, fanOut: erase(router), targets: slices.Clone(targets)})
	return b
}

func erase[S, R any](fn func(*S) R) func(state.Ptr) R {
	if fn == nil {
		return nil
	}
	return func(view state.Ptr) R { return fn(state.As[S](view)) }
}

// Compile checks the graph and makes it ready to run. The error is a
// [*CompileError]. Later changes to the builder do not affect the result.
func (b *Builder[S]) Compile(options ...CompileOption) (*Graph[S], error) {
	prog, err := compile(b.blueprint, options)
	if err != nil {
		return nil, err
	}
	return newGraph[S](prog, false), nil
}
