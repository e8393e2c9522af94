// Package draw makes pictures of graphs: PNG, SVG and Graphviz's DOT. It needs
// no network, no cgo and no installed program.
//
// Each function takes a [gyre.Topology]. Pass its Expand() to look inside subgraphs.
package draw

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/gyregraph/gyre"
)

var (
	// ErrNoFont means that no installed font has a character of a name.
	ErrNoFont = errors.New("no installed font has the characters")
	// ErrTooLarge means that a graph is too large to lay out or to paint.
	ErrTooLarge = errors.New("the graph is too large to draw")
)

// The colours are those of the Mermaid text.
const (
	paper      = "#ffffff"
	ink        = "#26233a"
	edgeInk    = "#5b5772"
	nodeFill   = "#f2f0ff"
	endFill    = "#bfb6fc"
	nodeStroke = "#8b7be0"
	frameFill  = "#fafafc"
	frameInk   = "#c5c2d6"
)

// caption returns what a node shows: its name within its own subgraph.
func caption(n gyre.Node) string {
	if len(n.Within) == 0 {
		return n.Name
	}
	return strings.TrimPrefix(n.Name, strings.Join(n.Within, ":")+":")
}

// look returns a node's colour, and whether it is a start or an end.
func look(n gyre.Node) (fill string, terminal bool) {
	switch caption(n) {
	case gyre.Start:
		return paper, true
	case gyre.End:
		return endFill, true
	}
	return nodeFill, false
}

// visible spells out the characters that have no shape, which XML also forbids.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// shared counts the subgraphs that two nodes are both within.
func shared(a, b []string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// endsOf returns the positions of each edge's two nodes.
func endsOf(t gyre.Topology) ([][2]int, error) {
	positions := make(map[string]int, len(t.Nodes))
	for i, n := range t.Nodes {
		positions[n.Name] = i
	}
	ends := make([][2]int, len(t.Edges))
	for i, e := range t.Edges {
		from, hasFrom := positions[e.From]
		to, hasTo := positions[e.To]
		if !hasFrom || !hasTo {
			return nil, fmt.Errorf("draw: the edge from %q to %q: %w", e.From, e.To, gyre.ErrUnknownNode)
		}
		ends[i] = [2]int{from, to}
	}
	return ends, nil
}
