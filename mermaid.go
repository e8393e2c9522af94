package gyre

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Mermaid returns the topology as a Mermaid flowchart, in LangGraph's style.
func (t Topology) Mermaid() string {
	m := mermaid{ids: map[string]string{}}
	m.WriteString("%%{init: {'flowchart': {'curve': 'linear'}}}%%\ngraph TD;\n")
	var open []string
	for _, n := range t.Nodes {
		open = m.enter(open, n.Within)
		name := n.Name
		if len(open) > 0 {
			name = strings.TrimPrefix(name, strings.Join(open, ":")+":")
		}
		switch id := m.id(n.Name); n.Name {
		case Start:
			fmt.Fprintf(&m, "\t%s([<p>%[1]s</p>]):::first\n", id)
		case End:
			fmt.Fprintf(&m, "\t%s([<p>%[1]s</p>]):::last\n", id)
		default:
			fmt.Fprintf(&m, "\t%s(%s)\n", id, mermaidText(name))
		}
	}
	m.enter(open, nil)
	for _, e := range t.Edges {
		arrow := "-->"
		if e.Conditional {
			arrow = "-.->"
		}
		if e.Label != "" {
			arrow += "|" + mermaidText(e.Label) + "|"
		}
		fmt.Fprintf(&m, "\t%s %s %s;\n", m.id(e.From), arrow, m.id(e.To))
	}
	m.WriteString("\tclassDef default fill:#f2f0ff,line-height:1.2;\n\tclassDef first fill-opacity:0;\n\tclassDef last fill:#bfb6fc;\n")
	return m.String()
}

type mermaid struct {
	strings.Builder
	ids    map[string]string
	frames int
}

// enter closes and opens frames so as to be within the wanted subgraphs.
func (m *mermaid) enter(open, wanted []string) []string {
	for len(open) > len(wanted) || !slices.Equal(open, wanted[:len(open)]) {
		m.WriteString("\tend\n")
		open = open[:len(open)-1]
	}
	for _, name := range wanted[len(open):] {
		m.frames++
		fmt.Fprintf(m, "\tsubgraph _frame%d [%s]\n", m.frames, mermaidText(name))
	}
	return wanted
}

var (
	mermaidWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$`) })
	// Mermaid's lexer takes these for its own, some even as the start of a word.
	mermaidKeyword = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(end|graph|subgraph|flowchart|style|class|classDef|linkStyle|click|call|href|default|interpolate|direction|accTitle|accDescr|[ovx])$`)
	})
)

func plainInMermaid(s string) bool {
	return mermaidWord().MatchString(s) && !mermaidKeyword().MatchString(s)
}

// id returns a node's name if Mermaid can take it as an id, and else a number.
func (m *mermaid) id(name string) string {
	if name == Start || name == End || plainInMermaid(name) {
		return name
	}
	if m.ids[name] == "" {
		m.ids[name] = fmt.Sprintf("_node%d", len(m.ids)+1)
	}
	return m.ids[name]
}

// mermaidText quotes text so that Mermaid reads no syntax, Markdown or HTML in it.
func mermaidText(s string) string {
	if plainInMermaid(s) {
		return s
	}
	var b strings.Builder
	for i, r := range s {
		// Even in quotes, "direction TB" is a statement.
		if r == ' ' && !strings.HasSuffix(s[:i], "direction") || unicode.IsLetter(r) || unicode.IsDigit(r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return `"` + b.String() + `"`
}
