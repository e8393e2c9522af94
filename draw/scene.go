package draw

import (
	"math"
	"slices"
)

// Sizes, in points.
const (
	nodeText, smallText = 14, 12
	nodeHeight          = 36
	nodePadding         = 18
	cornerRadius        = 7
	margin              = 14
	lineWidth           = 1.3
	dotWidth, dotGap    = 1.8, 4.4
	headLength          = 8
)

// A scene is a finished picture, to be painted in the order of its fields.
// Its y axis points down.
type scene struct {
	left, width, height float64
	boxes               []box
	arrows              []arrow
	backings            []box // keep lines out of labels
	labels              []label
}

type point struct{ x, y float64 }

func (p point) plus(q point) point { return point{p.x + q.x, p.y + q.y} }

// towards returns the point that is a share of the way from p to q.
func (p point) towards(q point, share float64) point {
	return point{p.x + (q.x-p.x)*share, p.y + (q.y-p.y)*share}
}

type box struct {
	corner                point
	width, height, radius float64
	fill, stroke          string
}

func boxAround(centre point, width, height, radius float64, fill, stroke string) box {
	return box{centre.plus(point{-width / 2, -height / 2}), width, height, radius, fill, stroke}
}

type label struct {
	text
	centre point
	colour string
}

// baseline returns the y at which the label looks centred.
func (l label) baseline() float64 { return l.centre.y + 0.34*l.size }

// addNote adds small text that lines may pass behind.
func (s *scene) addNote(t text, centre point) {
	s.backings = append(s.backings, boxAround(centre, t.width+4, t.size+2, 2, paper, paper))
	s.labels = append(s.labels, label{t, centre, edgeInk})
}

// fitSides widens the scene to all that it holds, since edges may swing out
// beyond the nodes.
func (s *scene) fitSides() {
	var left, right float64 = margin, margin
	for _, b := range slices.Concat(s.boxes, s.backings) {
		left, right = min(left, b.corner.x), max(right, b.corner.x+b.width)
	}
	for _, a := range s.arrows {
		for _, p := range a.curve {
			left, right = min(left, p.x), max(right, p.x)
		}
	}
	s.left = math.Floor(left - margin)
	s.width = math.Ceil(right + margin - s.left)
}

type arrow struct {
	curve  []point // a start, then three points for each cubic Bézier segment
	head   []point
	dotted bool
}

// arrowAlong rounds the corners of a route, as a B-spline does.
func arrowAlong(route []point, dotted bool) arrow {
	last := len(route) - 1
	tip, before := route[last], route[last-1]
	base := tip.towards(before, headLength/max(headLength, math.Hypot(tip.x-before.x, tip.y-before.y)))
	side := point{(tip.y - base.y) * 0.35, (base.x - tip.x) * 0.35}
	tip = tip.towards(base, 0.15) // the stroke reaches the rest of the way
	a := arrow{curve: route[:1:1], head: []point{base.plus(side), tip, base.plus(side).towards(base, 2)}, dotted: dotted}
	route[last] = base
	for i := range last {
		from, to := route[i], route[i+1]
		end := to
		if i+2 <= last {
			end = from.towards(to, 2./3).towards(to.towards(route[i+2], 1./3), 0.5)
		}
		a.curve = append(a.curve, from.towards(to, 1./3), from.towards(to, 2./3), end)
	}
	return a
}
