package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/state"
)

// A Fault is one mistake in a blueprint.
type Fault struct{ Kind, Message string }

// The kinds of fault.
const (
	NoEntry       = "no_entry"
	Unreachable   = "unreachable"
	UnknownNode   = "unknown_node"
	DuplicateNode = "duplicate_node"
	ReservedName  = "reserved_name"
	BadEdge       = "bad_edge"
	BadState      = "bad_state"
	BadOption     = "bad_option"
)

// A compiler turns a blueprint into a program. It goes on after a fault, so
// that all are reported at once.
type compiler struct {
	blueprint *Blueprint
	prog      *Program
	faults    []Fault
}

// Compile returns the program for a blueprint, or else all its faults.
func Compile(b *Blueprint) (*Program, []Fault) {
	p := &Program{config: b.Config, entrypoint: b.Entrypoint, errors: b.Errors, named: targets{}}
	c := &compiler{blueprint: b, prog: p}
	c.compileState()
	c.compileNodes()
	c.compileWiring()
	c.checkControls()

	cached := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Cache != nil })
	if b.Saver != nil || cached {
		c.report(BadState, p.unstorable...)
	}
	if len(c.faults) > 0 {
		return nil, c.faults
	}
	p.shape = p.encodeShape()
	if b.Saver != nil {
		p.threads = journal.NewThreads(b.Saver)
	}
	return p, nil
}

func (c *compiler) fault(kind, format string, args ...any) {
	c.faults = append(c.faults, Fault{kind, fmt.Sprintf(format, args...)})
}

// report adds a fault for each error that is not nil.
func (c *compiler) report(kind string, errs ...error) {
	for _, err := range errs {
		if err != nil {
			c.fault(kind, "%v", err)
		}
	}
}

func (c *compiler) compileState() {
	p := c.prog
	schema, faults := state.NewSchema(c.blueprint.State)
	c.report(BadState, faults...)
	if len(schema.Fields) > 0 {
		for _, configure := range c.blueprint.Schema {
			c.report(BadOption, configure(schema))
		}
	}
	for _, name := range c.blueprint.Retired {
		if schema.Named(name) != nil {
			c.fault(BadOption, "the field %q is retired, but the state has it", name)
		}
	}
	p.schema = schema
	p.unstorable = schema.Storable()
	for _, f := range schema.Fields {
		if f.Private && !f.Unsaved {
			p.private = append(p.private, f.Name)
		}
	}
}

func (c *compiler) compileNodes() {
	p := c.prog
	for _, spec := range c.blueprint.Nodes {
		n := newNode(spec, p)
		if c.register(n, n.Name) {
			p.nodes = append(p.nodes, n)
			c.compileNode(n)
		}
	}
	for _, n := range p.nodes {
		for _, name := range n.FormerNames {
			c.register(n, name)
		}
	}
	slices.SortFunc(p.nodes, func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
	p.start = newNode(NodeSpec{Unit: Unit{Name: Start}}, p)
	p.nodes = append(p.nodes, p.start)
	for i, n := range p.nodes {
		n.index = i
	}
}

// register gives a node a name, and reports whether the name was free.
func (c *compiler) register(n *node, name string) bool {
	switch {
	case name == Start || name == End:
		c.fault(ReservedName, "the node name %q is reserved", name)
	case name == "" || !utf8.ValidString(name):
		c.fault(ReservedName, "a node's name must be non-empty UTF-8, not %q", name)
	case c.prog.named[name] != nil:
		c.fault(DuplicateNode, "two nodes are named %q", name)
	default:
		c.prog.named[name] = n
		return true
	}
	return false
}

func (c *compiler) compileNode(n *node) {
	input := c.prog.schema.Type
	switch {
	case n.Subgraph != nil:
		c.compileSubgraph(n)
	case n.Body == nil:
		c.fault(BadOption, "node %q is nil", n.Name)
	case n.Item != nil:
		input = n.Item
		c.compileWorker(n)
	}
	if n.ReadsPosts || n.Subgraph != nil && n.Subgraph.readsPosts {
		c.prog.readsPosts = true
	}
	if n.OnError != nil {
		c.report(BadOption, n.blame(CheckType("OnError", n.OnErrorType, c.prog.schema.Type)))
	}
	if n.OnSkip != nil {
		c.report(BadOption, n.blame(CheckType("OnSkip", n.OnSkipType, c.prog.schema.Type)))
	}
	c.report(BadOption, n.blame(n.check(input)))
}

func (c *compiler) compileSubgraph(n *node) {
	sub, faults := link(c.prog.schema, n.Subgraph)
	n.subgraph = sub
	for _, f := range sub.shared {
		f.outer.AdoptFilters(f.inner)
	}
	for _, err := range faults {
		c.report(BadState, n.blame(err))
	}
	for _, err := range sub.prog.unstorable {
		c.prog.unstorable = append(c.prog.unstorable, n.blame(err))
	}
}

func (c *compiler) compileWorker(n *node) {
	if n.Deferred {
		c.fault(BadOption, "node %q is a worker, and sent tasks are never deferred", n.Name)
	}
	n.item = state.NewField("item", n.Item)
	if err := codec.Storable(n.Item); err != nil {
		c.prog.unstorable = append(c.prog.unstorable, n.blame(fmt.Errorf("its items cannot be saved: %w", err)))
	}
}

func (c *compiler) checkControls() {
	for _, err := range c.prog.controlFaults(&c.blueprint.Controls) {
		if errors.Is(err, ErrUnknownNode) {
			c.report(UnknownNode, err)
		} else {
			c.report(BadOption, err)
		}
	}
}

// blame names the node in an error, unless that is nil.
func (n *node) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("node %q: %w", n.Name, err)
}
