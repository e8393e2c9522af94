package threadlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// Progress is what the records say of one task, or at the root of the thread
// itself. The methods that only read accept a nil Progress, which has no news.
type Progress struct {
	// Result is set once the task is done.
	Result *Note
	// Failure is set if the task's latest execution failed.
	Failure     *Note
	Question    *Question
	Answers     []json.RawMessage
	Provisional []Write
	// Children are the task's calls or, if it hosts a graph, that graph's
	// current tasks.
	Children map[string]*Progress

	// Graph is set at the root, and in a task that hosts a graph.
	Graph *Graph

	order int // of first mention among its siblings
}

// Graph is the position of a graph within a thread.
type Graph struct {
	Checkpoint *Checkpoint
	// Run is the id of the run that saved the checkpoint.
	Run string
	// Private and Version are as in the latest [Base].
	Private []string
	Version int
	// Rejected is set if the step's finished tasks could not be applied.
	Rejected bool
	// Written holds the writes of a subgraph's finished steps.
	Written []Write
	// HadProvisional is set if anything within ever made a provisional update.
	HadProvisional bool
	// Decoded is for the reader's own form of the state. A graph that was
	// advanced by its writer rather than loaded has no other.
	Decoded any

	values values
}

// Values returns the JSON of each field as loaded.
func (g *Graph) Values() map[string]json.RawMessage {
	joined := make(map[string]json.RawMessage, len(g.values))
	for name, v := range g.values {
		joined[name] = v.join()
	}
	return joined
}

// Since compares the state with a newer one from [History].
// It returns the JSON of the fields that differ, but for the lists that only
// grew, of which it returns the length. It fails if the fields are not the same.
func (g *Graph) Since(newer *Graph) (changed map[string]json.RawMessage, lengths map[string]int, ok bool) {
	identical := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) } // quick for shared bytes
	changed, lengths = map[string]json.RawMessage{}, map[string]int{}
	for name, v := range g.values {
		switch later, ok := newer.values[name]; {
		case !ok:
			return nil, nil, false
		case len(v.items) > 0 && len(v.items) <= len(later.items) && slices.EqualFunc(v.items, later.items[:len(v.items)], identical):
			lengths[name] = len(v.items)
		case v.whole == nil || !identical(v.whole, later.whole):
			changed[name] = v.join()
		}
	}
	return changed, lengths, len(g.values) == len(newer.values)
}

// SetDecoded replaces the loaded values with the reader's form of them.
func (g *Graph) SetDecoded(decoded any) { g.Decoded, g.values, g.Written = decoded, nil, nil }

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

// Apply enters a note in the journal whose root is p, and keeps the note.
func (p *Progress) Apply(n *Note) {
	task := p.Ensure(n.Path...)
	switch n.Kind {
	case Done:
		task.Result, task.Failure, task.Question, task.Provisional = n, nil, nil, nil
	case Failed:
		task.Result, task.Failure = nil, n
	case Asked:
		if n.Question != nil {
			task.Answers = task.Answers[:max(0, min(n.Question.Index, len(task.Answers)))]
		}
		task.Question, task.Failure = n.Question, nil
	case Answered:
		task.Question, task.Answers = nil, append(task.Answers, n.Value)
	case Withdrawn:
		task.Question = nil
	case Provisional:
		task.Provisional = append(task.Provisional, n.Writes...)
	case Restarted:
		task.Provisional, task.Failure = nil, nil
		if len(n.Path) > 0 { // the step gets another chance
			if g := p.Find(n.Path[:len(n.Path)-1]...).Graph; g != nil {
				g.Rejected = false
			}
		}
	case Rejected:
		if task.Graph != nil {
			task.Graph.Rejected = true
		}
	}
	// The writes of anything but a graph's own task are provisional too.
	if len(n.Path) > 0 && len(n.Writes) > 0 && (n.Kind == Provisional || p.Find(n.Path[:len(n.Path)-1]...).Graph == nil) {
		for depth := range n.Path {
			if g := p.Find(n.Path[:depth]...).Graph; g != nil {
				g.HadProvisional = true
			}
		}
	}
}

// Advance moves p's graph on to a checkpoint, and keeps the progress of only
// the tasks that go on.
func (p *Progress) Advance(c *Checkpoint, run string) {
	if p.Graph == nil || c.Parent.IsZero() {
		p.Graph = &Graph{}
	}
	g, earlier := p.Graph, p.Children
	g.Checkpoint, g.Run, g.Rejected, p.Children = c, run, false, nil
	if c.Base != nil {
		g.Private, g.Version = c.Base.Private, c.Base.Version
	}
	if len(earlier) == 0 {
		return
	}
	for i := range c.Next {
		if task := earlier[c.Key(i)]; task != nil && !c.Next[i].Origin.IsZero() {
			*p.Ensure(c.Key(i)) = *task
		}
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

func (p *Progress) rank() int {
	if p.Result != nil && p.Result.Order > 0 {
		return math.MinInt32 + p.Result.Order
	}
	return p.order
}

// Pending yields each question and sleep at or below p that still waits, with
// its path from p, in the order of their tasks.
func (p *Progress) Pending() iter.Seq2[[]string, *Question] {
	return func(yield func([]string, *Question) bool) {
		all := p.appendPending(nil, nil)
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

type pending struct {
	*Question
	path []string
}

func (p *Progress) appendPending(all []pending, path []string) []pending {
	if p == nil || p.Result != nil {
		return all
	}
	if p.Question != nil && p.Failure == nil {
		all = append(all, pending{p.Question, slices.Clone(path)})
	}
	for key, child := range p.Children {
		all = child.appendPending(all, append(path, key))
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
		if !q.Deadline.IsZero() && (summary.Due.IsZero() || q.Deadline.Before(summary.Due)) {
			summary.Due = q.Deadline
		}
	}
	return summary
}
