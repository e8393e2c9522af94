package draw

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
)

// DOT writes the graph in Graphviz's language, for tools that read it.
func DOT(w io.Writer, t gyre.Topology) error {
	source, err := toDOT(t, styled{})
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, source)
	return err
}

// attributes give the DOT attributes of each part of a graph. Parts are
// numbered from 0 in order, and named n0, e0 and cluster0.
type attributes interface {
	defaults() string
	node(gyre.Node) string
	edge(gyre.Edge) string
	frame(title string) string
}

func toDOT(t gyre.Topology, a attributes) (string, error) {
	var b strings.Builder
	fmt.Fprintf(&b, "digraph {\n%s", a.defaults())
	var open []string
	line := func(format string, args ...any) {
		fmt.Fprintf(&b, strings.Repeat("\t", len(open)+1)+format+"\n", args...)
	}
	leave := func(wanted []string) {
		for len(open) > len(wanted) || !slices.Equal(open, wanted[:len(open)]) {
			open = open[:len(open)-1]
			line("}")
		}
	}
	numbers, frames := map[string]int{}, 0
	for i, n := range t.Nodes {
		leave(n.Within)
		for _, title := range n.Within[len(open):] {
			line("subgraph cluster%d {", frames)
			open, frames = append(open, title), frames+1
			line("graph [%s];", a.frame(title))
		}
		numbers[n.Name] = i
		line("n%d [%s];", i, a.node(n))
	}
	leave(nil)
	for i, e := range t.Edges {
		from, fromOK := numbers[e.From]
		to, toOK := numbers[e.To]
		if !fromOK || !toOK {
			return "", fmt.Errorf("draw: the edge from %q to %q: %w", e.From, e.To, gyre.ErrUnknownNode)
		}
		line("n%d -> n%d [id=e%d%s];", from, to, i, a.edge(e))
	}
	return b.String() + "}\n", nil
}

// styled makes Graphviz itself draw much what [SVG] draws.
type styled struct{}

func (styled) defaults() string {
	return fmt.Sprintf("\tgraph [fontname=Helvetica];\n"+
		"\tnode [shape=box, style=\"rounded,filled\", color=%q, fontname=Helvetica];\n"+
		"\tedge [color=%q, fontname=Helvetica];\n", nodeStroke, edgeInk)
}

func (styled) node(n gyre.Node) string {
	fill, terminal := look(n)
	attrs := fmt.Sprintf("label=%s, fillcolor=%q", quote(caption(n)), fill)
	if terminal {
		attrs += ", shape=oval"
	}
	return attrs
}

func (styled) edge(e gyre.Edge) (attrs string) {
	if e.Conditional {
		attrs = ", style=dotted"
	}
	if e.Label != "" {
		attrs += ", label=" + quote(e.Label)
	}
	return attrs
}

func (styled) frame(title string) string {
	return fmt.Sprintf("label=%s, style=rounded, color=%q", quote(title), frameInk)
}

// In a label, Graphviz reads backslash escapes and HTML entities.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func quote(text string) string { return `"` + labelEscapes.Replace(visible(text)) + `"` }
