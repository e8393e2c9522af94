package draw

import (
	"fmt"
	"math"
	"strconv"

	"github.com/d2lang/dagro"

	"github.com/gyregraph/gyre"
)

// Layout takes more than linear time, so larger graphs are refused.
const maxNodes, maxEdges, maxDepth = 500, 2000, 10

// The ranker that keeps edges shortest can stall on more edges than this.
const maxOptimalEdges = 300

func checkSize(t gyre.Topology) error {
	boxes := len(t.Nodes)
	var within []string
	for _, n := range t.Nodes {
		if len(n.Within) > maxDepth {
			return fmt.Errorf("draw: %w: its subgraphs are nested more than %d deep", ErrTooLarge, maxDepth)
		}
		boxes, within = boxes+len(n.Within)-shared(within, n.Within), n.Within
	}
	if boxes > maxNodes || len(t.Edges) > maxEdges {
		return fmt.Errorf("draw: %w: it has %d nodes and %d edges, and the limits are %d and %d",
			ErrTooLarge, boxes, len(t.Edges), maxNodes, maxEdges)
	}
	return nil
}

// A sketch is a graph with its texts measured, before anything has a place.
// Its nodes are those of the topology, and after them a frame for each subgraph.
type sketch struct {
	dagro.LayoutInput
	topology      gyre.Topology
	names, labels []text // of each node and each edge
}

// compose lays a graph out in layers, by the method that Mermaid uses.
func compose(t gyre.Topology) (*scene, error) {
	if err := checkSize(t); err != nil {
		return nil, err
	}
	ends, err := endsOf(t)
	if err != nil {
		return nil, err
	}
	setter, err := newTypesetter()
	if err != nil {
		return nil, fmt.Errorf("draw: %w", err)
	}
	k := sketch{LayoutInput: dagro.DefaultLayoutInput(), topology: t}
	k.NodeSep = 36
	k.RankSep = 52
	k.EdgeSep = 24
	k.MarginX = margin
	k.MarginY = margin
	if len(t.Edges) > maxOptimalEdges {
		k.Ranker = "tight-tree"
	}
	k.addNodes(setter)
	k.addFrames(setter)
	k.addEdges(setter, ends)
	var placed dagro.LayoutOutput
	if err := dagro.LayoutTyped(&k.LayoutInput, &placed); err != nil {
		return nil, fmt.Errorf("draw: %w", err)
	}
	return k.scene(&placed), nil
}

func (k *sketch) add(name text, parent int, width, height float64) {
	k.names = append(k.names, name)
	k.Nodes = append(k.Nodes, dagro.LayoutNode{ID: "n" + strconv.Itoa(len(k.Nodes)), Parent: parent, Width: width, Height: height})
}

func (k *sketch) addNodes(setter *typesetter) {
	for _, n := range k.topology.Nodes {
		name := setter.set(caption(n), nodeText)
		k.add(name, -1, max(64, name.width+2*nodePadding), nodeHeight)
	}
}

func (k *sketch) addFrames(setter *typesetter) {
	var within []string
	open := []int{-1} // the whole picture, then a frame for each of within
	for i, n := range k.topology.Nodes {
		depth := shared(within, n.Within)
		within = n.Within
		open = open[:depth+1]
		for _, name := range within[depth:] {
			title := setter.set(name, smallText)
			k.add(title, open[len(open)-1], 0, 0)
			open = append(open, len(k.Nodes)-1)
			// A frame is as wide as what it holds, so its first node makes room for the title.
			k.Nodes[i].Width = max(k.Nodes[i].Width, title.width-nodePadding)
		}
		k.Nodes[i].Parent = open[len(open)-1]
	}
}

func (k *sketch) addEdges(setter *typesetter, ends [][2]int) {
	for i, e := range k.topology.Edges {
		label := setter.set(e.Label, smallText)
		edge := dagro.NewLayoutEdge(ends[i][0], ends[i][1])
		edge.Name = strconv.Itoa(i)
		edge.HasName = true
		edge.LabelPos = "c"
		if e.Label != "" {
			edge.Width, edge.Height = label.width+4, label.size+4
		}
		if e.From == e.To {
			edge.Width += 4 // even without a label, a loop needs room
		}
		k.labels = append(k.labels, label)
		k.Edges = append(k.Edges, edge)
	}
}

func (k *sketch) scene(placed *dagro.LayoutOutput) *scene {
	s := &scene{height: math.Ceil(placed.Height)}
	k.placeFrames(s, placed.Nodes)
	k.placeNodes(s, placed.Nodes)
	k.placeEdges(s, placed)
	s.fitSides()
	return s
}

func (k *sketch) placeFrames(s *scene, placed []dagro.NodeLayout) {
	for i := len(k.topology.Nodes); i < len(k.Nodes); i++ {
		at, title := placed[i], k.names[i]
		frame := boxAround(point{at.X, at.Y}, at.Width, at.Height, cornerRadius, frameFill, frameInk)
		s.boxes = append(s.boxes, frame)
		s.addNote(title, frame.corner.plus(point{12 + title.width/2, 0}))
	}
}

func (k *sketch) placeNodes(s *scene, placed []dagro.NodeLayout) {
	for i, n := range k.topology.Nodes {
		at := placed[i]
		radius := float64(cornerRadius)
		fill, terminal := look(n)
		if terminal {
			radius = nodeHeight / 2
		}
		s.boxes = append(s.boxes, boxAround(point{at.X, at.Y}, at.Width, at.Height, radius, fill, nodeStroke))
		s.labels = append(s.labels, label{k.names[i], point{at.X, at.Y}, ink})
	}
}

func (k *sketch) placeEdges(s *scene, placed *dagro.LayoutOutput) {
	beside := map[int]float64{} // how much room the loops of each node have taken
	for i, e := range k.topology.Edges {
		at, text := placed.Edges[i], k.labels[i]
		note := point{at.X, at.Y}
		var route []point
		for _, p := range at.Points {
			route = append(route, point{p.X, p.Y})
		}
		if e.From == e.To { // the layout leaves room for a loop, but routes it wrongly
			v := k.Edges[i].V
			node := placed.Nodes[v]
			side := point{node.X + node.Width/2, node.Y}
			reach := beside[v] + 30
			route = []point{side.plus(point{0, -7}), side.plus(point{reach, -18}), side.plus(point{reach, 18}), side.plus(point{0, 7})}
			note = side.plus(point{reach + 4 + text.width/2, 0})
			beside[v] = reach + text.width
		}
		s.arrows = append(s.arrows, arrowAlong(route, e.Conditional))
		if e.Label != "" {
			s.addNote(text, note)
		}
	}
}
