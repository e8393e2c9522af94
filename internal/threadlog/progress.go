package threadlog

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// Progress is what the records say of one task or, at the root, of the thread
// itself. The methods that only read accept a nil Progress, which is that of a
// task that no note has mentioned.
type Progress struct {
	// Result is set once the task is done.
	Result *Note
	// Failure is set if the task's latest execution failed.
	Failure *Note
	// Question is set while the task waits.
	Question *Question
	// Answers holds those to the task's questions so far, in order.
	Answers []Answer
	// Cancelled is set if the task was cut off, and must not run until the thread is continued.
	Cancelled bool
	// Revisions counts the questions that the task has asked, withdrawn ones too.
	Revisions int
	// Provisional holds the writes that a new turn applies if the task never ends.
	Provisional []Write
	// Children are the task's calls or, if it hosts a graph, that graph's
	// current tasks.
	Children map[string]*Progress

	// Graph is set at the root, and in a task that hosts a graph.
	Graph *Graph

	// Run is the id of the last run that wrote a note at or below this task. It
	// is kept for the tasks of the root graph only.
	Run string

	order int // of first mention among its siblings
	// spare holds the signals that the task received after a question that it has asked anew.
	spare  []Answer
	edited bool // the state was edited after the question was asked
}

// Find returns the progress at a path below p, or nil.
func (p *Progress) Find(path ...string) *Progress {
	for _, key := range path {
		if p == nil {
			break
		}
		p = p.Children[key]
	}
	return p
}

// Ensure returns the progress at a path below p, adding it if need be.
func (p *Progress) Ensure(path ...string) *Progress {
	for _, key := range path {
		child := p.Children[key]
		if child == nil {
			if p.Children == nil {
				p.Children = map[string]*Progress{}
			}
			child = &Progress{order: len(p.Children)}
			p.Children[key] = child
		}
		p = child
	}
	return p
}

// Apply enters a note that a run wrote in the journal whose root is p, and keeps the note.
func (p *Progress) Apply(n *Note, run string) {
	task := p.Ensure(n.Path...)
	if len(n.Path) > 0 {
		// What comes for a cancelled task does not set it going.
		outermost := p.Children[n.Path[0]]
		if isDelivery := n.Kind == Answered || n.Kind == Expired; !isDelivery || !outermost.Cancelled {
			outermost.Run = run
		}
	}
	switch n.Kind {
	case Done:
		task.Result = n
		task.Failure = nil
		task.Question = nil
		task.Provisional = nil
	case Failed:
		task.Result = nil
		task.Failure = n
	case Asked:
		task.ask(n.Question)
	case Answered, Expired:
		task.answer(n)
	case Amended:
		task.markAmended()
	case Confirmed:
		task.confirm(n.Question)
	case Cancelled:
		task.Cancelled = true
	case Reopened:
		task.Result = nil
		task.Failure = nil
	case Withdrawn:
		task.Question = nil
	case Provisional:
		task.Provisional = append(task.Provisional, n.Writes...)
	case Restarted:
		task.Cancelled = false
		task.Provisional = nil
		task.Failure = nil
		if g := p.schedulerOf(n.Path); g != nil {
			g.Rejected = false // the step gets another chance
		}
	case Posted:
		// The post must reach the parent even if the subgraph never finishes.
		p.markProvisional(n.Path)
		if task.Graph != nil {
			task.Graph.HadProvisional = true
		}
	case Held:
		if task.Graph != nil {
			task.Graph.Held = n.Writes
		}
	case Rejected:
		if task.Graph != nil {
			task.Graph.Rejected = true
		}
	}
	// The writes of anything but a graph's own task are provisional too.
	if len(n.Writes) > 0 && (n.Kind == Provisional || p.schedulerOf(n.Path) == nil) {
		p.markProvisional(n.Path)
	}
}

// schedulerOf returns the graph in whose step the task at path runs, or nil if
// the task is a call.
func (p *Progress) schedulerOf(path []string) *Graph {
	if len(path) == 0 {
		return nil
	}
	return p.Find(path[:len(path)-1]...).Graph
}

// markProvisional tells the graphs around the task at path that it made a provisional update.
func (p *Progress) markProvisional(path []string) {
	for depth := range path {
		if g := p.Find(path[:depth]...).Graph; g != nil {
			g.HadProvisional = true
		}
	}
}

// Advance moves p's graph on to a checkpoint, and keeps the progress of only
// the tasks that go on.
func (p *Progress) Advance(c *Checkpoint, run string) {
	if p.Graph == nil || c.Parent.IsZero() {
		p.Graph = &Graph{}
	}
	g := p.Graph
	g.Checkpoint = c
	g.Run = run
	g.Rejected = false
	g.Held = nil
	if c.Base != nil {
		g.Private = c.Base.Private
		g.Version = c.Base.Version
		g.Shape = c.Base.Shape
	}

	earlier := p.Children
	p.Children = nil
	for i := range c.Next {
		if c.Next[i].Origin.IsZero() {
			continue
		}
		if task := earlier[c.Key(i)]; task != nil {
			*p.Ensure(c.Key(i)) = *task
		}
	}
	if len(c.Edit) > 0 {
		p.markEdited()
	}
}

// Keys returns the keys of the children: those that finished with writes in the
// order of their calls, then the others in the order of their first notes.
func (p *Progress) Keys() []string {
	if p == nil {
		return nil
	}
	return slices.SortedFunc(maps.Keys(p.Children), func(a, b string) int {
		return cmp.Or(cmp.Compare(p.Children[a].rank(), p.Children[b].rank()), cmp.Compare(a, b))
	})
}

// rank is the sort key of [Progress.Keys].
func (p *Progress) rank() int {
	if p.Result != nil && p.Result.Order > 0 {
		return math.MinInt32 + p.Result.Order
	}
	return p.order
}

// Pending yields each question and sleep at or below p that still waits, with
// its path from p, in the order of their tasks.
func (p *Progress) Pending() iter.Seq2[[]string, *Question] {
	return p.PendingWhere(func(*Question) bool { return true })
}

// PendingWhere is like [Progress.Pending], but yields only the questions that match.
func (p *Progress) PendingWhere(match func(*Question) bool) iter.Seq2[[]string, *Question] {
	return func(yield func([]string, *Question) bool) {
		all := p.appendPending(nil, nil, match)
		slices.SortFunc(all, func(a, b pending) int {
			return cmp.Or(slices.Compare(a.Order, b.Order), slices.Compare(a.path, b.path))
		})
		for _, q := range all {
			if !yield(q.path, q.Question) {
				return
			}
		}
	}
}

// IsPending reports whether [Progress.Pending] would yield this path and question.
func (p *Progress) IsPending(path []string, q *Question) bool {
	for ; p != nil && p.Result == nil; path = path[1:] {
		if len(path) == 0 {
			return p.Question == q && p.Failure == nil
		}
		p = p.Children[path[0]]
	}
	return false
}

// A pending is a question that waits, and the path of its task.
type pending struct {
	*Question
	path []string
}

func (p *Progress) appendPending(all []pending, path []string, match func(*Question) bool) []pending {
	if p == nil || p.Result != nil {
		return all
	}
	if p.Question != nil && p.Failure == nil && match(p.Question) {
		all = append(all, pending{p.Question, slices.Clone(path)})
	}
	if len(p.Children) > 0 {
		path = slices.Grow(path, 1) // once for all the children
	}
	for key, child := range p.Children {
		all = child.appendPending(all, append(path, key), match)
	}
	return all
}

// Summary says how the thread whose root is p stands.
func (p *Progress) Summary() checkpoint.Summary {
	if p == nil || p.Graph == nil || len(p.Graph.Checkpoint.Next) == 0 {
		return checkpoint.Summary{Status: checkpoint.Idle}
	}
	summary := checkpoint.Summary{Status: checkpoint.Paused}
	for _, task := range p.Children {
		if task.Failure != nil {
			summary.Status = checkpoint.Stopped
		}
	}
	for _, q := range p.Pending() {
		if q.Deadline.IsZero() {
			continue
		}
		if summary.Due.IsZero() || q.Deadline.Before(summary.Due) {
			summary.Due = q.Deadline
		}
	}
	return summary
}

// forkChildren returns a copy of the children that later records may change.
func (p *Progress) forkChildren() map[string]*Progress {
	children := make(map[string]*Progress, len(p.Children))
	for key, original := range p.Children {
		child := *original
		child.Answers = slices.Clone(child.Answers)
		child.spare = slices.Clone(child.spare)
		child.Provisional = slices.Clip(child.Provisional)
		child.Children = original.forkChildren()
		if child.Graph != nil {
			child.Graph = new(*child.Graph)
			child.Graph.values = child.Graph.values.fork()
			child.Graph.Written = slices.Clip(child.Graph.Written)
		}
		children[key] = &child
	}
	return children
}
