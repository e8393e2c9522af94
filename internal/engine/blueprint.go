package engine

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/state"
)

// The reserved names, which package gyre documents.
const (
	Start     = "__start__"
	End       = "__end__"
	Otherwise = "__otherwise__"
)

// A Blueprint is a graph as declared, with its options applied.
type Blueprint struct {
	Config
	State   state.Type
	Nodes   []NodeSpec
	Edges   []EdgeSpec
	Joins   []JoinSpec
	Routers []RouterSpec
	// Entrypoint is set if the state only carries a function's input and output.
	Entrypoint bool
	Errors     ErrorTypes
}

// A Config holds a graph's options.
type Config struct {
	Controls
	Name  string
	Saver checkpoint.Saver
	// Schema holds the changes to the state's schema, such as defaults and reducers.
	Schema []func(*state.Schema) error
	// Retired names the fields that the state no longer has, and that were not renamed.
	Retired []string
	Version int
	Upgrade func(from int, values map[string]json.RawMessage) error
}

// Controls are the options that both a graph and a run may have. Zero means
// that an option is not set, and a negative limit is a mistake.
type Controls struct {
	StepLimit   int
	Concurrency int
	BreakBefore []string
	BreakAfter  []string
	Observer    Observer
	// Bounded lets a run's limits and breakpoints only tighten those of the graph and its subgraphs.
	Bounded bool
	Record  bool
}

// An Observer is told of each attempt at a node or a named call.
type Observer interface {
	// StartTask returns the context for the attempt, and a function to call when it ends.
	StartTask(ctx context.Context, t *Task) (context.Context, func(error))
}

// A Body is user code that makes an update, and enters it in its scope.
type Body func(Scope) error

// A NodeSpec declares a node. It has either a Body or a Subgraph.
type NodeSpec struct {
	Unit
	Body     Body
	Subgraph *Program
	// Item is the type of a worker's items, and nil for other nodes.
	Item reflect.Type
	// To names the nodes that the node's update may route to.
	To          []string
	FormerNames []string
	Deferred    bool
	// ReadsPosts is set if posts wait for the steps in which the node runs.
	ReadsPosts bool
	// OnError stands in for a Body that has failed. It takes a state of the type OnErrorType.
	OnError     func(s Scope, cause error) error
	OnErrorType reflect.Type
	// OnSkip is the update of a task that a new turn drops at a breakpoint. It takes a state of the type OnSkipType.
	OnSkip     Body
	OnSkipType reflect.Type
	// AnswerFilters change the texts in answers to the node's questions.
	AnswerFilters []func(string) string
}

// An EdgeSpec declares an edge.
type EdgeSpec struct{ From, To string }

// A JoinSpec declares an edge that waits for all its sources.
type JoinSpec struct {
	From []string
	To   string
}

// A RouterSpec declares conditional edges. It has either Pick or FanOut.
type RouterSpec struct {
	From    string
	Pick    func(view state.Ptr) string
	FanOut  func(view state.Ptr) []Destination
	Targets []string
	// Labels is set for a switch, and is parallel to Targets.
	Labels []string
}

// A Unit is what nodes and called functions have in common: a name, and how they are run.
type Unit struct {
	// Name is empty for a call that appears in no path, event or trace.
	Name    string
	Kind    Kind
	Group   string // for observers
	Retry   *RetryPolicy
	Timeout time.Duration
	Cache   *Cache
	// CacheKey, if set, picks the part of an input that matters to the cache.
	// It takes an input of the type CacheKeyType.
	CacheKey     func(input state.Ptr) any
	CacheKeyType reflect.Type
}

// A Kind says what a [Unit] is.
type Kind uint8

// The kinds of unit.
const (
	NodeKind Kind = iota
	CallKind
	GraphKind
)

// check finds a mistake in the options of a unit with this type of input.
func (u *Unit) check(input reflect.Type) error {
	switch {
	case u.Timeout < 0:
		return errors.New("its Timeout is negative")
	case u.Cache != nil && u.Cache.lifetime <= 0:
		return errors.New("its Cache needs a positive lifetime")
	case u.CacheKey != nil && u.Cache == nil:
		return errors.New("it has a CacheKey but no Cache")
	case u.CacheKey != nil:
		return CheckType("CacheKey", u.CacheKeyType, input)
	}
	return nil
}

// CheckType reports that something was written for another type than it is used with.
func CheckType(what string, got, want reflect.Type) error {
	if got != want {
		return Fatalf("%s is for %v, but here it must be for %v", what, got, want)
	}
	return nil
}
