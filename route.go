package gyre

import (
	"reflect"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A Route is a list of destinations; join routes with append. As a node's
// update it adds to the node's edges, and cancels none.
type Route []destination

type destination = engine.Destination

func (r Route) addTo(s engine.Scope) error { return s.Route(r) }

// Goto runs nodes in the next step. A node declares them with [To].
func Goto(nodes ...string) Route {
	route := make(Route, len(nodes))
	for i, name := range nodes {
		route[i].Node = name
	}
	return route
}

// Send runs a node in the next step as a task of its own, whose whole input is
// s. For a subgraph, s is the parent's state type or the subgraph's.
func Send[S any](node string, s S) Route {
	return Route{{Node: node, Input: state.Of(&s), Type: reflect.TypeFor[S]()}}
}

// GotoParent ends a subgraph and goes to nodes or routes of the graph around
// it, which also gets the subgraph's writes. The parent declares them with
// [To] on its AddSubgraph.
func GotoParent[D string | Route](destinations ...D) Route {
	route := Route{{Node: End}} // so that it ends the subgraph even with none
	for _, d := range destinations {
		switch d := any(d).(type) {
		case string:
			route = append(route, destination{Node: d})
		case Route:
			route = append(route, d...)
		}
	}
	for i := range route {
		route[i].Parent = true
	}
	return route
}
