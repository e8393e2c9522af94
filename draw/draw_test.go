package draw

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/testenv"
)

type state struct{ N int }

func pass(context.Context, *state) (gyre.Update, error) { return nil, nil }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// nested has a cycle, a loop, labels, and subgraphs two deep.
func nested() gyre.Topology {
	route := func(*state) string { return "" }
	inner := must(gyre.New[state]().AddNode("fetch", pass).AddNode("parse", pass).
		AddEdge(gyre.Start, "fetch").AddConditionalEdges("fetch", route, "fetch", "parse").Compile())
	research := must(gyre.New[state]().AddNode("plan", pass).AddSubgraph("read the web", inner).AddNode("rank", pass).
		AddEdge(gyre.Start, "plan").AddEdge("plan", "read the web").AddEdge("read the web", "rank").Compile())
	return must(gyre.New[state]().AddSubgraph("research", research).AddNode("write", pass).AddNode("review", pass).
		AddEdge(gyre.Start, "research").AddEdge("research", "write").AddEdge("write", "review").
		AddSwitch("review", route, map[string]string{"good": gyre.End, "needs work": "write", gyre.Otherwise: "research"}).
		Compile()).Topology().Expand()
}

func chain(names ...string) gyre.Topology {
	var t gyre.Topology
	for i, name := range names {
		if t.Nodes = append(t.Nodes, gyre.Node{Name: name}); i > 0 {
			t.Edges = append(t.Edges, gyre.Edge{From: names[i-1], To: name})
		}
	}
	return t
}

// render also keeps the picture in the folder GYRE_TEST_PICTURES, for a person to look at.
func render(t *testing.T, write func(io.Writer, gyre.Topology) error, extension string, topology gyre.Topology) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out, topology); err != nil {
		t.Fatal(err)
	}
	if dir := os.Getenv("GYRE_TEST_PICTURES"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, t.Name()+extension), out.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return out.Bytes()
}

// inked counts the dark pixels in a rectangle of a scene.
func inked(picture image.Image, centre point, width, height float64) (n int) {
	for x := int(2*centre.x - width); x <= int(2*centre.x+width); x++ {
		for y := int(2*centre.y - height); y <= int(2*centre.y+height); y++ {
			if _, green, _, _ := picture.At(x, y).RGBA(); green < 0xb000 {
				n++
			}
		}
	}
	return n
}

func TestPNGHasEveryLineAndName(t *testing.T) {
	topology := nested()
	picture := must(png.Decode(bytes.NewReader(render(t, PNG, ".png", topology))))
	s := must(compose(topology))
	if len(s.arrows) != len(topology.Edges) || len(s.boxes) != len(topology.Nodes)+2 {
		t.Fatalf("%d arrows and %d boxes for %d edges, %d nodes and 2 subgraphs", len(s.arrows), len(s.boxes), len(topology.Edges), len(topology.Nodes))
	}
	for _, a := range s.arrows {
		p := a.curve
		middle := point{(p[0].x + 3*p[1].x + 3*p[2].x + p[3].x) / 8, (p[0].y + 3*p[1].y + 3*p[2].y + p[3].y) / 8}
		if inked(picture, middle, dotGap, dotGap) == 0 || inked(picture, a.head[1], 2, 2) == 0 {
			t.Errorf("the arrow through %v is not painted", middle)
		}
	}
	for _, b := range s.boxes[2:] {
		if inked(picture, point{b.corner.x + b.width/2, b.corner.y}, b.width/4, 2) == 0 {
			t.Errorf("the box at %v has no outline", b.corner)
		}
	}
	for i, l := range s.labels {
		if inked(picture, l.centre, l.width, l.size) < 20*len(l.content) {
			t.Errorf("%q is not painted", l.content)
		}
		for _, other := range s.labels[:i] {
			if math.Abs(l.centre.x-other.centre.x) < (l.width+other.width)/2 && math.Abs(l.centre.y-other.centre.y) < l.size {
				t.Errorf("%q overlaps %q", l.content, other.content)
			}
		}
	}
}

func TestChineseIsLegible(t *testing.T) {
	topology := chain(gyre.Start, "开始", "结束", "调用 tool_2 工具", gyre.End)
	topology.Edges = append(topology.Edges, gyre.Edge{From: "结束", To: "开始", Conditional: true, Label: "重试"})
	if err := PNG(io.Discard, topology); errors.Is(err, ErrNoFont) {
		testenv.Missing(t, "a Chinese font", "install fonts-wqy-microhei")
	}
	picture := must(png.Decode(bytes.NewReader(render(t, PNG, ".png", topology))))
	labels := must(compose(topology)).labels
	// Boxes in place of characters would all have the same amount of ink.
	first, second := inked(picture, labels[1].centre, 28, 16), inked(picture, labels[2].centre, 28, 16)
	if first < 200 || second < 200 || first == second {
		t.Errorf("%q has %d dark pixels and %q has %d", labels[1].content, first, labels[2].content, second)
	}
}

// Fonts are indexed once in a process, so this needs another.
func TestChineseNeedsNoHomeFolder(t *testing.T) {
	if PNG(io.Discard, chain("开始")) != nil || runtime.GOOS != "linux" {
		t.Skip("this needs Linux with a Chinese font")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChineseIsLegible$")
	cmd.Env = []string{"GYRE_REQUIRE_SERVICES=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestMissingFont(t *testing.T) {
	topology := chain("a\U000E0200b\U0003FFF0") // unassigned
	var out bytes.Buffer
	if err := PNG(&out, topology); !errors.Is(err, ErrNoFont) || !strings.Contains(err.Error(), `\U0003fff0`) || out.Len() > 0 {
		t.Errorf("wrote %d bytes: %v", out.Len(), err)
	}
	if err := SVG(&out, topology); err != nil {
		t.Errorf("SVG leaves fonts to the viewer: %v", err)
	}
}

var awkward = []string{`a"b`, `x[0]`, `\N\`, `<script>alert(1)</script>`, `&amp;`, `"]; n0 -> n0 [label="`, "100%d", "end", "Ünïcødé Привет"}

func TestNamesStayTextInSVG(t *testing.T) {
	topology := chain(append(slices.Clone(awkward), "nul\x00\nline")...)
	topology.Nodes[0].Within, topology.Edges[0].Label = []string{"</text>"}, "<b>"
	var svg struct {
		Texts []string `xml:"text"`
		Paths []struct {
			Data string `xml:"d,attr"`
		} `xml:"path"`
	}
	if err := xml.Unmarshal(render(t, SVG, ".svg", topology), &svg); err != nil {
		t.Fatal(err)
	}
	if want := slices.Concat([]string{"</text>"}, awkward, []string{`nul\x00\nline`, "<b>"}); !slices.Equal(svg.Texts, want) {
		t.Errorf("got  %q\nwant %q", svg.Texts, want)
	}
	if len(svg.Paths) != 2*len(topology.Edges) {
		t.Errorf("%d paths for %d edges", len(svg.Paths), len(topology.Edges))
	}
}

func TestDOT(t *testing.T) {
	topology := chain(gyre.Start, `sub:a"b\N&amp;`, "开始")
	topology.Nodes[1].Within = []string{"sub"}
	topology.Edges[1].Conditional, topology.Edges[1].Label = true, `"];`
	const want = `	n0 [label="__start__", fillcolor="#ffffff", shape=oval];
	subgraph cluster1_0 {
		graph [label="sub", style=rounded, color="#c5c2d6"];
		n1 [label="a\"b\\N&amp;amp;", fillcolor="#f2f0ff"];
	}
	n2 [label="开始", fillcolor="#f2f0ff"];
	n0 -> n1 [style=solid];
	n1 -> n2 [style=dotted, label="\"];"];
}
`
	if got := string(render(t, DOT, ".dot", topology)); !strings.HasPrefix(got, "digraph {\n") || !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

// randomTopology has any edges, among nodes in subgraphs up to two deep.
func randomTopology(t *rapid.T) gyre.Topology {
	topology := gyre.Topology{Nodes: numbered(rapid.IntRange(1, 14).Draw(t, "nodes")).Nodes}
	var within []string
	for i := range topology.Nodes {
		within = slices.Clone(within[:rapid.IntRange(0, len(within)).Draw(t, "stay")])
		for range rapid.IntRange(0, 2-len(within)).Draw(t, "enter") {
			within = append(within, fmt.Sprint("a long name for subgraph ", i))
		}
		topology.Nodes[i].Within = within
	}
	node := rapid.SampledFrom(topology.Nodes)
	for range rapid.IntRange(0, 25).Draw(t, "edges") {
		label := rapid.SampledFrom([]string{"", "", "label"}).Draw(t, "label")
		topology.Edges = append(topology.Edges, gyre.Edge{From: node.Draw(t, "from").Name, To: node.Draw(t, "to").Name, Label: label})
	}
	return topology
}

func TestAnyGraphFitsItsPicture(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	rapid.Check(t, func(t *rapid.T) {
		topology := randomTopology(t)
		s, err := compose(topology)
		if err != nil {
			t.Fatal(err)
		}
		var points []point
		nodes := s.boxes[len(s.boxes)-len(topology.Nodes):]
		for i, a := range nodes {
			points = append(points, a.corner, a.corner.plus(point{a.width, a.height}))
			for _, b := range nodes[:i] {
				if a.corner.x < b.corner.x+b.width && b.corner.x < a.corner.x+a.width && math.Abs(a.corner.y-b.corner.y) < a.height {
					t.Fatalf("%v overlaps %v", a, b)
				}
			}
		}
		for _, a := range s.arrows {
			points = slices.Concat(points, a.curve, a.head)
		}
		for _, p := range points {
			if inside := p.x >= s.left && p.y >= 0 && p.x <= s.left+s.width && p.y <= s.height; !inside {
				t.Fatalf("%v is outside %v by %v", p, s.width, s.height)
			}
		}
	})
}

func TestConditionalEdgesAreDotted(t *testing.T) {
	if n := bytes.Count(render(t, SVG, ".svg", nested()), []byte("dasharray")); n != 5 {
		t.Errorf("%d dotted edges, want 5", n)
	}
}

func TestConcurrentUseGivesTheSamePicture(t *testing.T) {
	want := render(t, SVG, ".svg", nested())
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			var got bytes.Buffer
			if err := SVG(&got, nested()); err != nil || !bytes.Equal(got.Bytes(), want) {
				t.Errorf("another picture: %v", err)
			}
		})
	}
	wg.Wait()
}

func numbered(n int) gyre.Topology {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("step ", i)
	}
	return chain(names...)
}

// A router with no list of targets may lead anywhere.
func dense(n int) gyre.Topology {
	topology := numbered(n)
	for _, from := range topology.Nodes[:maxEdges/n-1] {
		for _, to := range topology.Nodes {
			topology.Edges = append(topology.Edges, gyre.Edge{From: from.Name, To: to.Name, Conditional: true})
		}
	}
	return topology
}

func BenchmarkDense(b *testing.B) {
	for b.Loop() {
		if err := SVG(io.Discard, dense(100)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestRefusals(t *testing.T) {
	if err := SVG(io.Discard, numbered(maxNodes+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("too many nodes: %v", err)
	}
	deep, framed := numbered(1), numbered(maxNodes/2+1)
	deep.Nodes[0].Within = make([]string, maxDepth+1)
	for i, n := range framed.Nodes {
		framed.Nodes[i].Within = []string{n.Name}
	}
	for _, topology := range []gyre.Topology{deep, framed} {
		if err := PNG(io.Discard, topology); !errors.Is(err, ErrTooLarge) {
			t.Errorf("too many subgraphs: %v", err)
		}
	}
	if err := DOT(io.Discard, gyre.Topology{Edges: []gyre.Edge{{From: "a", To: "b"}}}); !errors.Is(err, gyre.ErrUnknownNode) {
		t.Errorf("an edge without nodes: %v", err)
	}
}

func TestALongNameIsCut(t *testing.T) {
	svg := render(t, SVG, ".svg", chain(strings.Repeat("é", 1<<20)))
	if want := ">" + strings.Repeat("é", maxCharacters) + "…<"; !bytes.Contains(svg, []byte(want)) {
		t.Errorf("got %.500s", svg)
	}
}

// The usual ranker does not finish this graph.
func TestTwoRowsWithAllTheEdgesAllowed(t *testing.T) {
	random, topology := rand.New(rand.NewPCG(1, 2)), gyre.Topology{Nodes: numbered(maxNodes).Nodes}
	for range maxEdges {
		from, to := random.IntN(maxNodes/2), maxNodes/2+random.IntN(maxNodes/2)
		topology.Edges = append(topology.Edges, gyre.Edge{From: topology.Nodes[from].Name, To: topology.Nodes[to].Name})
	}
	if s := must(compose(topology)); len(s.arrows) != maxEdges {
		t.Errorf("%d arrows", len(s.arrows))
	}
}

func BenchmarkSVG(b *testing.B) {
	for _, n := range []int{10, 100, maxNodes} {
		topology := numbered(n)
		for i := 5; i < n; i++ {
			topology.Edges = append(topology.Edges, gyre.Edge{From: topology.Nodes[i].Name, To: topology.Nodes[i-2-i%4].Name, Conditional: true})
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if err := SVG(io.Discard, topology); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
