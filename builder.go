package gyre

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

const (
	// Start is the node whose update is the input. Its edges are the graph's entries.
	Start = engine.Start
	// End ends a branch. A run ends when no branch is left.
	End = engine.End
	// Otherwise is the label of a switch's default route.
	Otherwise = engine.Otherwise
)

// A NodeFunc reads its own view of the state and returns what it changes.
// It must not assign to the view, nor change anything that the view refers to.
type NodeFunc[S any] = func(ctx context.Context, s *S) (Update, error)

// A Builder collects the nodes and edges of a graph with state S, in any order.
// Its methods never fail: [Builder.Compile] reports all mistakes at once.
type Builder[S any] struct{ declaration declaration }

// New starts a graph whose state is the struct S.
func New[S any]() *Builder[S] {
	return &Builder[S]{declaration{state: state.TypeFor[S](), presenters: statePresenters[S]}}
}

// AddNode adds a node.
func (b *Builder[S]) AddNode(name string, fn NodeFunc[S], options ...NodeOption) *Builder[S] {
	var spec engine.NodeSpec
	spec.Name = name
	if fn != nil {
		spec.Body = func(s engine.Scope) error {
			update, err := fn(s.Context(), state.As[S](s.View()))
			return take(s, update, err)
		}
	}
	return b.addNode(spec, options)
}

// AddWorker adds a node that runs once for each item sent to it. See [NewWorker].
func (b *Builder[S]) AddWorker(worker AnyWorker[S], options ...NodeOption) *Builder[S] {
	var spec engine.NodeSpec
	spec.Name = "worker" // which Compile reports as nil
	if !isNil(worker) {
		spec = worker.spec(nil)
	}
	return b.addNode(spec, options)
}

// AddSubgraph adds a compiled graph as one node. Its state may be of another
// type: it starts with the parent's value of each field that has the same JSON
// name, and hands back only what its nodes wrote to those fields.
func (b *Builder[S]) AddSubgraph(name string, graph Hostable, options ...NodeOption) *Builder[S] {
	var spec engine.NodeSpec
	spec.Name = name
	if !isNil(graph) {
		spec.Subgraph = graph.JSON().compiled.program
	}
	return b.addNode(spec, options)
}

func (b *Builder[S]) addNode(spec engine.NodeSpec, options []NodeOption) *Builder[S] {
	b.declaration.nodes = append(b.declaration.nodes, declaredNode{spec, options})
	return b
}

// isNil reports whether an interface is nil, or holds a nil pointer.
func isNil(v any) bool { return v == nil || reflect.ValueOf(v).IsZero() }

// AddEdge runs to in the step after from. Several edges from one node run in parallel.
func (b *Builder[S]) AddEdge(from, to string) *Builder[S] {
	b.declaration.edges = append(b.declaration.edges, engine.EdgeSpec{From: from, To: to})
	return b
}

// AddJoin runs to once all the nodes in from have finished. Where a branch may
// be skipped, use plain edges and [Defer] instead.
func (b *Builder[S]) AddJoin(from []string, to string) *Builder[S] {
	b.declaration.joins = append(b.declaration.joins, engine.JoinSpec{From: slices.Clone(from), To: to})
	return b
}

// AddConditionalEdges runs the node that router names, after from. The router
// sees the state with from's own update applied. It may return [End] or one of
// the targets, or any node if there are none.
func (b *Builder[S]) AddConditionalEdges(from string, router func(*S) string, targets ...string) *Builder[S] {
	return b.addRouter(engine.RouterSpec{From: from, Pick: untypedRouter(router), Targets: slices.Clone(targets)})
}

// AddSwitch is like [Builder.AddConditionalEdges], but the router returns a
// label that routes maps to a node. Any other label takes the route labelled
// [Otherwise], and is an error if there is none.
func (b *Builder[S]) AddSwitch(from string, router func(*S) string, routes map[string]string) *Builder[S] {
	spec := engine.RouterSpec{From: from, Pick: untypedRouter(router)}
	spec.Labels = slices.AppendSeq([]string{}, maps.Keys(routes)) // not nil, even with no routes
	slices.Sort(spec.Labels)
	for _, label := range spec.Labels {
		spec.Targets = append(spec.Targets, routes[label])
	}
	return b.addRouter(spec)
}

// AddFanOut is like [Builder.AddConditionalEdges], but the router returns any
// number of destinations, sends included.
func (b *Builder[S]) AddFanOut(from string, router func(*S) Route, targets ...string) *Builder[S] {
	spec := engine.RouterSpec{From: from, Targets: slices.Clone(targets)}
	if router != nil {
		spec.FanOut = func(view state.Ptr) []engine.Destination { return router(state.As[S](view)) }
	}
	return b.addRouter(spec)
}

func (b *Builder[S]) addRouter(spec engine.RouterSpec) *Builder[S] {
	b.declaration.routers = append(b.declaration.routers, spec)
	return b
}

func untypedRouter[S any](router func(*S) string) func(state.Ptr) string {
	if router == nil {
		return nil
	}
	return func(view state.Ptr) string { return router(state.As[S](view)) }
}

// Compile checks the graph and makes it ready to run. The error is a
// [*CompileError]. Later changes to the builder do not affect the result.
func (b *Builder[S]) Compile(options ...CompileOption) (*Graph[S], error) {
	c, err := compile(b.declaration, options)
	if err != nil {
		return nil, err
	}
	return newGraph[S](c, asTyped), nil
}
