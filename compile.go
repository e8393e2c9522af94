package gyre

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
)

// A compiler turns a blueprint into a program, and goes on after a fault so
// that all are reported at once.
type compiler struct {
	*program
	faults []Fault
}

func compile(b blueprint, options []CompileOption) (*program, error) {
	c := compiler{program: &program{blueprint: b, options: slices.Clone(options), named: map[string]*node{}}}
	for _, option := range options {
		option.configureGraph(&c.graphConfig)
	}
	c.name = cmp.Or(c.name, "graph")
	c.compileState()
	c.compileNodes()
	c.compileWiring()
	for _, err := range c.check(&c.controls) {
		if errors.Is(err, ErrUnknownNode) {
			c.fault(UnknownNode, "%v", err)
		} else {
			c.fault(BadOption, "%v", err)
		}
	}
	if c.saver != nil || slices.ContainsFunc(c.nodes, func(n *node) bool { return n.cache != nil }) {
		c.report(BadState, c.unstorable...)
	}
	if len(c.faults) > 0 {
		return nil, &CompileError{c.faults}
	}
	c.faces = b.faces(c.state)
	return c.program, nil
}

func (c *compiler) fault(kind FaultKind, format string, args ...any) {
	c.faults = append(c.faults, Fault{kind, fmt.Sprintf(format, args...)})
}

func (c *compiler) report(kind FaultKind, errs ...error) {
	for _, err := range errs {
		if err != nil {
			c.fault(kind, "%v", err)
		}
	}
}

func (c *compiler) compileState() {
	var faults []error
	c.state, faults = state.NewSchema(c.blueprint.state)
	c.report(BadState, faults...)
	if len(c.state.Fields) > 0 {
		for _, configure := range c.schema {
			c.report(BadOption, configure(c.state))
		}
	}
	c.unstorable = c.state.Storable()
	for _, f := range c.state.Fields {
		if f.Private && !f.Unsaved {
			c.private = append(c.private, f.Name)
		}
	}
}

func (c *compiler) compileNodes() {
	for _, spec := range c.blueprint.nodes {
		n := &node{prog: c.program, run: spec.run}
		n.name = spec.name
		for _, option := range spec.options {
			option.configureNode(&n.nodeConfig)
		}
		if !c.register(n, n.name) {
			continue
		}
		c.nodes = append(c.nodes, n)
		c.compileBody(n, spec)
	}
	for _, n := range c.nodes {
		for _, name := range n.former {
			c.register(n, name)
		}
	}
	slices.SortFunc(c.nodes, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	c.start = &node{prog: c.program}
	c.start.name = Start
	c.nodes = append(c.nodes, c.start)
	for i, n := range c.nodes {
		n.index = i
	}
}

func (c *compiler) register(n *node, name string) bool {
	switch {
	case name == Start || name == End:
		c.fault(ReservedName, "the node name %q is reserved", name)
	case name == "" || !utf8.ValidString(name):
		c.fault(ReservedName, "a node's name must be non-empty UTF-8, not %q", name)
	case c.named[name] != nil:
		c.fault(DuplicateNode, "two nodes are named %q", name)
	default:
		c.named[name] = n
		return true
	}
	return false
}

func (c *compiler) compileBody(n *node, spec nodeSpec) {
	of := func(err error) error { return fmt.Errorf("node %q: %w", n.name, err) }
	input := c.state.Type
	switch {
	case spec.subgraph != nil && !reflect.ValueOf(spec.subgraph).IsZero():
		var faults []error
		n.subgraph, faults = link(c.state, spec.subgraph.JSON().prog)
		for _, err := range faults {
			c.report(BadState, of(err))
		}
		for _, err := range n.subgraph.prog.unstorable {
			c.unstorable = append(c.unstorable, of(err))
		}
	case spec.run == nil:
		c.fault(BadOption, "node %q is nil", n.name)
	case spec.item != nil:
		if n.deferred {
			c.fault(BadOption, "node %q is a worker, and sent tasks are never deferred", n.name)
		}
		input, n.item = spec.item, state.NewField("item", spec.item)
		if err := codec.Storable(spec.item); err != nil {
			c.unstorable = append(c.unstorable, of(fmt.Errorf("its items cannot be saved: %w", err)))
		}
	}
	if n.onError != nil {
		if err := checkType("OnError", n.onErrorType, c.state.Type); err != nil {
			c.report(BadOption, of(err))
		}
	}
	if err := n.check(input); err != nil {
		c.report(BadOption, of(err))
	}
}

// check finds a mistake in the options of a node or task with this input type.
func (u *unit) check(input reflect.Type) error {
	switch {
	case u.timeout < 0:
		return errors.New("its Timeout is negative")
	case u.cache != nil && u.cache.lifetime <= 0:
		return errors.New("its Cache needs a positive lifetime")
	case u.key != nil && u.cache == nil:
		return errors.New("it has a CacheKey but no Cache")
	case u.key != nil:
		return checkType("CacheKey", u.keyType, input)
	}
	return nil
}
