package state

// A trail remembers where a walk through one value has been, so that cycles end.
type trail struct {
	// recursive is set if the value may hold itself.
	recursive bool
	visited   map[stretch]bool
}

// A stretch is an array, a map or a pointee. Two lists may start at one address.
type stretch struct {
	visit
	len int
}

func newTrail(l *layout) trail { return trail{recursive: l.recursive} }

// shallowDepth is how far a walk goes before it remembers where it has been.
// The paths to a pointer can double with each level, but most values end above
// this one, and cost no map.
const shallowDepth = 6

// firstVisit reports whether the walk should go into a stretch. Whichever way it
// comes there, it goes in the same number of times, so the order of a map does not matter.
func (t *trail) firstVisit(s stretch, depth int) bool {
	if !t.recursive || depth <= shallowDepth {
		return true
	}
	if t.visited[s] {
		return false
	}
	if t.visited == nil {
		t.visited = map[stretch]bool{}
	}
	t.visited[s] = true
	return true
}
