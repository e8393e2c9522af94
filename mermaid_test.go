package gyre_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/testenv"
)

func TestMermaidIsLangGraphs(t *testing.T) {
	graph := must(gyre.New[S]().AddNode("agent", fails).AddNode("tools", fails).AddEdge(gyre.Start, "agent").
		AddConditionalEdges("agent", func(*S) string { return "" }, "tools", gyre.End).AddEdge("tools", "agent").Compile())
	equal(t, graph.Topology().Mermaid(), `%%{init: {'flowchart': {'curve': 'linear'}}}%%
graph TD;
	__start__([<p>__start__</p>]):::first
	agent(agent)
	tools(tools)
	__end__([<p>__end__</p>]):::last
	__start__ --> agent;
	tools --> agent;
	agent -.-> tools;
	agent -.-> __end__;
	classDef default fill:#f2f0ff,line-height:1.2;
	classDef first fill-opacity:0;
	classDef last fill:#bfb6fc;
`)
}

func TestExpand(t *testing.T) {
	forked := must(beside(fails, fails).Compile())
	middle := must(line(fails).AddSubgraph("in", forked).AddEdge("a", "in").Compile())
	var edges []string
	for _, e := range must(around(middle).AddEdge("sub", gyre.End).Compile()).Topology().Expand().Edges {
		edges = append(edges, e.From+" > "+e.To)
	}
	equal(t, edges, []string{
		"__start__ > sub:a", "sub:in:__end__ > __end__", "sub:a > sub:in:__start__",
		"sub:in:__start__ > sub:in:a", "sub:in:__start__ > sub:in:b", "sub:in:a > sub:in:__end__", "sub:in:b > sub:in:__end__",
	})
}

func TestMermaidsOwnParserReadsAnyName(t *testing.T) {
	modules := os.Getenv("GYRE_TEST_NODE_MODULES")
	if _, err := os.Stat(filepath.Join(modules, "mermaid")); modules == "" || err != nil {
		testenv.Missing(t, "Mermaid", "set GYRE_TEST_NODE_MODULES to a node_modules folder with mermaid and jsdom")
	}
	names := []string{
		"开始", "结束", "end", "x[0]", `a"b`, "a b", "a_b", "graph", "end_x", "endgame", "o", "x", "default", "class_a", "click", "_node1", "1",
		"a-->b", "a;b\nc", "%% no", "`b`", "<b>x</b>", "#quot;", "direction TB", "style_guide", "call_model", "subgraph_1", "accTitle: x",
	}
	b, routes := gyre.New[S](), map[string]string{}
	for _, name := range names {
		b.AddNode(name, fails).AddEdge(name, gyre.End)
		routes[name] = name
	}
	inner := must(b.AddSwitch(gyre.Start, func(*S) string { return "" }, routes).Compile())
	outer := must(gyre.New[S]().AddSubgraph("end", inner).AddEdge(gyre.Start, "end").Compile())
	for extra, topology := range map[int]gyre.Topology{2: inner.Topology(), 3: outer.Topology().Expand()} {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "testdata/mermaid.mjs", modules)
		cmd.Stdin, cmd.Stderr = strings.NewReader(topology.Mermaid()), os.Stderr
		var parsed struct{ Nodes, Labels []string }
		if err := json.Unmarshal(must(cmd.Output()), &parsed); err != nil {
			t.Fatal(err)
		}
		equal(t, []int{len(parsed.Nodes), len(parsed.Labels)}, []int{len(names) + extra, len(topology.Edges)})
		for _, name := range names {
			if want := fmt.Sprintf("%q", name); !strings.Contains(fmt.Sprintf("%q", parsed.Nodes), want) || !strings.Contains(fmt.Sprintf("%q", parsed.Labels), want) {
				t.Errorf("%s is not among %q", want, parsed)
			}
		}
	}
}
