package examples_test

import (
	"strings"
	"testing"

	"github.com/gyregraph/gyre/examples/internal/standin"
)

func hello(_ *testing.T, u *user) {
	u.run().is("Hello, Ada! Goodbye!")
	u.run("Grace", "Hopper").is("Hello, Grace Hopper! Goodbye!")
}

func routing(_ *testing.T, u *user) {
	u.run().is("calculator: 10 * 8 = 80")
	u.run("-1.5 + (2 ^ 3)").is("calculator: -1.5 + (2 ^ 3) = 6.5")
	u.run("What is 10 * 8?").is("chat: 10 * 8 = 80")
	u.run("Tell me about 2008-2009").has(`chat: You said "Tell me about 2008-2009".`).warns("stand-in")
	u.exits(1, "1 / 0").warns("division by zero")
}

func loop(_ *testing.T, u *user) {
	u.run("backup").is("try 1: backup failed", "try 2: backup failed", "try 3: backup succeeded")
}

func parallel(t *testing.T, u *user) {
	r := u.run("owls").has("merge is done", "books on owls (300ms)\nnews on owls (100ms)\nweb on owls (200ms)\nAll in ")
	if before, _, _ := strings.Cut(r.stdout, "books is done"); strings.Count(before, "asking") != 3 {
		t.Errorf("the searches did not overlap:\n%s", r.stdout)
	}
}

func mapreduce(_ *testing.T, u *user) {
	u.run("a déjà vu").is("a: 1", "déjà: 4", "vu: 2", "total: 7")
}

func writer(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Writer) {
		u.run("tides").has("# Outline", "Reasoning: No outline", "1. What is meant by tides", "# Article",
			"Reasoning: The outline has 3 points", "Where to begin with tides: ", "The outline has 18 words and the article 36.")
	}
}

func mermaid(_ *testing.T, u *user) {
	u.run().is(`Nodes:
  __start__
  agent
  tools
  __end__
Edges:
  __start__ -> agent
  tools -> agent
  agent -> tools (conditional)
  agent -> __end__ (conditional)
Mermaid:
%%{init: {'flowchart': {'curve': 'linear'}}}%%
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
	classDef last fill:#bfb6fc;`)
}
