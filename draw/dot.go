package draw

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/gyregraph/gyre"
)

// DOT writes the graph in Graphviz's language, for tools that read it.
func DOT(w io.Writer, t gyre.Topology) error {
	ends, err := endsOf(t)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	var open []string
	line := func(format string, args ...any) {
		fmt.Fprintf(out, strings.Repeat("\t", len(open)+1)+format+"\n", args...)
	}
	leave := func(depth int) {
		for len(open) > depth {
			open = open[:len(open)-1]
			line("}")
		}
	}
	fmt.Fprintln(out, "digraph {")
	line("graph [fontname=Helvetica];")
	line(`node [fontname=Helvetica, color=%q, shape=box, style="rounded,filled"];`, nodeStroke)
	line("edge [fontname=Helvetica, color=%q];", edgeInk)
	for i, n := range t.Nodes {
		leave(shared(open, n.Within))
		for _, title := range n.Within[len(open):] {
			line("subgraph cluster%d_%d {", i, len(open))
			open = append(open, title)
			line("graph [label=%s, style=rounded, color=%q];", quote(title), frameInk)
		}
		line("n%d [%s];", i, nodeAttributes(n))
	}
	leave(0)
	for i, e := range t.Edges {
		line("n%d -> n%d [%s];", ends[i][0], ends[i][1], edgeAttributes(e))
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

func nodeAttributes(n gyre.Node) string {
	fill, terminal := look(n)
	attrs := fmt.Sprintf("label=%s, fillcolor=%q", quote(caption(n)), fill)
	if terminal {
		attrs += ", shape=oval"
	}
	return attrs
}

func edgeAttributes(e gyre.Edge) string {
	attrs := "style=solid"
	if e.Conditional {
		attrs = "style=dotted"
	}
	if e.Label != "" {
		attrs += ", label=" + quote(e.Label)
	}
	return attrs
}

// In a label, Graphviz reads backslash escapes and HTML entities.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func quote(text string) string { return `"` + labelEscapes.Replace(visible(text)) + `"` }
