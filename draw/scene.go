package draw

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre"
)

// Sizes, in points.
const (
	nodeText, smallText = 14, 12
	nodeHeight          = 36
	nodePadding         = 18
	cornerRadius        = 7
	margin              = 12
	lineWidth           = 1.3
	dotWidth, dotGap    = 1.9, 4.2
)

// Layout takes more than linear time, so larger graphs are refused.
const maxNodes, maxEdges = 1000, 2000

// A scene is a finished picture, to be painted in the order of its fields.
// Its y axis points down.
type scene struct {
	width, height float64
	boxes         []box
	arrows        []arrow
	labels        []label
}

type point struct{ x, y float64 }

type box struct {
	corner                point
	width, height, radius float64
	fill, stroke          string
}

type arrow struct {
	curve  []point // a start, then three points for each cubic Bézier segment
	head   []point
	dotted bool
}

type label struct {
	text
	centre point
	colour string
}

// baseline returns the y at which the label looks centred.
func (l label) baseline() float64 { return l.centre.y + 0.34*l.size }

// compose lays a graph out. Graphviz is told the size of each name, never the name.
func compose(t gyre.Topology) (*scene, error) {
	if len(t.Nodes) > maxNodes || len(t.Edges) > maxEdges {
		return nil, fmt.Errorf("draw: %w: it has %d nodes and %d edges, and the limits are %d and %d",
			ErrTooLarge, len(t.Nodes), len(t.Edges), maxNodes, maxEdges)
	}
	setter, err := newTypesetter()
	if err != nil {
		return nil, fmt.Errorf("draw: %w", err)
	}
	m := &measured{setter: setter}
	source, err := toDOT(t, m)
	if err != nil {
		return nil, err
	}
	l, err := runGraphviz(source)
	if err != nil {
		return nil, fmt.Errorf("draw: %w", err)
	}
	s := &scene{width: math.Ceil(l.Bounds[2] + 2*margin), height: math.Ceil(l.Bounds[3] + 2*margin)}
	for _, o := range l.Objects { // outer clusters come first, and nodes last
		if i, ok := numberOf(o.Name, "cluster"); ok {
			s.addFrame(m.frames[i], o.Bounds, o.Label)
		} else if i, ok := numberOf(o.Name, "n"); ok {
			s.addNode(t.Nodes[i], m.nodes[i], s.at(o.Centre[0], o.Centre[1]))
		}
	}
	for _, e := range l.Edges {
		i, _ := numberOf(e.ID, "e")
		s.arrows = append(s.arrows, arrow{s.points(e.Line), s.points(e.Head), t.Edges[i].Conditional})
		if t.Edges[i].Label != "" {
			s.labels = append(s.labels, label{m.edges[i], s.at(e.Label[0], e.Label[1]), edgeInk})
		}
	}
	return s, nil
}

func numberOf(name, prefix string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimPrefix(name, prefix))
	return n, err == nil
}

// at converts from Graphviz's coordinates.
func (s *scene) at(x, y float64) point { return point{x + margin, s.height - margin - y} }

func (s *scene) points(operations []operation) (points []point) {
	for _, op := range operations {
		for _, p := range op.Points {
			points = append(points, s.at(p[0], p[1]))
		}
	}
	return points
}

func (s *scene) addFrame(title text, bounds, centre numbers) {
	width, height := bounds[2]-bounds[0], bounds[3]-bounds[1]
	s.boxes = append(s.boxes, box{s.at(bounds[0], bounds[3]), width, height, cornerRadius, frameFill, frameInk})
	s.labels = append(s.labels, label{title, s.at(centre[0], centre[1]), edgeInk})
}

func (s *scene) addNode(n gyre.Node, name text, centre point) {
	fill, terminal := look(n)
	width := nodeWidth(name)
	b := box{point{centre.x - width/2, centre.y - nodeHeight/2}, width, nodeHeight, cornerRadius, fill, nodeStroke}
	if terminal {
		b.radius = nodeHeight / 2
	}
	s.boxes = append(s.boxes, b)
	s.labels = append(s.labels, label{name, centre, ink})
}

func nodeWidth(name text) float64 { return max(64, name.width+2*nodePadding) }

// measured gives each part of a graph the room that its text needs, and keeps the texts.
type measured struct {
	setter               *typesetter
	nodes, edges, frames []text
}

func (*measured) defaults() string {
	// The limits trade a little straightness in large graphs for much time.
	return `graph [nodesep=0.4, ranksep=0.5, nslimit=4, mclimit=0.5, labeljust=l];
		node [shape=box, style=rounded, fixedsize=true, label=""]; edge [arrowsize=0.75];`
}

func (m *measured) node(n gyre.Node) string {
	name := m.setter.set(caption(n), nodeText)
	m.nodes = append(m.nodes, name)
	const inch = 72.0
	return fmt.Sprintf("width=%.3f, height=%.3f", nodeWidth(name)/inch, nodeHeight/inch)
}

func (m *measured) edge(e gyre.Edge) string {
	name := m.setter.set(e.Label, smallText)
	if m.edges = append(m.edges, name); e.Label == "" {
		return ""
	}
	return ", " + room(name)
}

func (m *measured) frame(title string) string {
	name := m.setter.set(title, smallText)
	m.frames = append(m.frames, name)
	return "margin=14, " + room(name)
}

// room returns an empty label that is as large as a text.
func room(t text) string {
	return fmt.Sprintf(`label=<<table border="0" fixedsize="true" width="%.0f" height="%.0f"><tr><td></td></tr></table>>`,
		min(t.width+14, math.MaxUint16), t.size+4)
}
