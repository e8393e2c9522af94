package gyre

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A stepLog turns the steps of a run on a thread into checkpoints.
type stepLog struct {
	host    *threadlog.Progress
	address []string // of the host
	// current is nil before the graph's first checkpoint.
	current *threadlog.Checkpoint
	// replaying is set when current is an earlier checkpoint, taken without its journal.
	replaying bool
	// inherits lists the fields that a new subgraph took from its parent.
	inherits []sharedField

	staged  []state.Write
	changes []state.Change // that staging them made
	note    [1]threadlog.Note
	ids     []threadlog.ID

	// The current and the next checkpoint take turns in these.
	drafts *[2]threadlog.Checkpoint
	next   *threadlog.Checkpoint
	// saved is the session's count of bytes when values.replay was last updated.
	saved int
}

// keep returns a copy of an id that tasks may hold on to.
func (l *stepLog) keep(id threadlog.ID) *threadlog.ID {
	if len(l.ids) == cap(l.ids) {
		l.ids = make([]threadlog.ID, 0, 8)
	}
	l.ids = append(l.ids, id)
	return &l.ids[len(l.ids)-1]
}

// draft returns the next checkpoint, as far as it is filled in.
func (l *stepLog) draft() *threadlog.Checkpoint {
	if l.next != nil {
		return l.next
	}
	if l.drafts == nil {
		l.drafts = new([2]threadlog.Checkpoint)
	}
	c := &l.drafts[0]
	if c == l.current {
		c = &l.drafts[1]
	}
	*c = threadlog.Checkpoint{Path: l.address, Effects: c.Effects[:0], Ran: c.Ran[:0], Next: c.Next[:0], Held: c.Held[:0]}
	if l.current != nil {
		c.Parent, c.Ran, c.As = l.current.ID, append(c.Ran, l.current.Ran...), l.current.As
	}
	l.next = c
	return c
}

// ran notes the nodes and the effects of the step that ends.
func (l *stepLog) ran(r *run) {
	c := l.draft()
	c.Ran, c.As = c.Ran[:0], ""
	for _, t := range r.planner.Tasks {
		if name := r.prog.nodes[t.Node].name; len(c.Ran) == 0 || c.Ran[len(c.Ran)-1] != name {
			c.Ran = append(c.Ran, name)
		}
	}
	if len(c.Ran) > 1 {
		slices.Sort(c.Ran)
		c.Ran = slices.Compact(c.Ran)
	}
	if r.planner.Tasks[0].Node == r.prog.start.index {
		l.addEffects(threadlog.FromInput)
	} else {
		l.addEffects(fromTasks)
	}
}

// Where staged writes are stored, beside those that package checkpoint names.
const (
	fromTasks   = "tasks"
	fromNowhere = ""
)

var ops = [...]threadlog.Op{
	state.Set: threadlog.OpSet, state.Splice: threadlog.OpSplice, state.Put: threadlog.OpPut, state.Delete: threadlog.OpDelete,
}

// addEffects enters what the staged writes change in the next checkpoint.
func (l *stepLog) addEffects(from string) {
	c := l.draft()
	for i := range l.changes {
		change := &l.changes[i]
		effect := threadlog.Effect{Field: change.Field.Name, Op: ops[change.Op], At: change.At, Drop: change.Drop}
		if effect.Value = change.Value; change.Write >= 0 && from != fromNowhere {
			w := &l.staged[change.Write]
			if effect.From, effect.Index = from, int(w.Index); from == fromTasks {
				effect.From = l.current.Key(int(w.Task))
			}
		}
		c.Effects = append(c.Effects, effect)
	}
}

// saveStep stores the step that has ended, with the result of its task if that
// was alone.
func (r *run) saveStep(solo *task) error {
	var notes []threadlog.Note
	if solo != nil {
		notes = r.log.note[:]
		r.outcomes[0].fill(&notes[0])
		notes[0].Path = solo.appendAddress(notes[0].Path[:0])
		if solo.node == r.prog.start {
			notes[0].Writes = notes[0].Writes[:0] // the input's checkpoint has them
		}
	}
	if err := r.save(checkpoint.SourceLoop, notes); err != nil {
		return err
	}
	return r.session.flush()
}

// save queues a checkpoint of the current state and schedule.
func (r *run) save(source checkpoint.Source, notes []threadlog.Note) error {
	l, v := r.log, r.values
	c := l.draft()
	c.Step, c.Source, v.unsaved = r.step, source, true
	if err := r.addBase(c); err != nil {
		return err
	}
	r.addSchedule(c)
	if err := r.session.advance(r.parent, l.host, c, notes); err != nil {
		return err
	}
	if l.current == nil {
		l.host.Graph.SetDecoded(v)
	}
	l.current, l.next, r.origin, v.unsaved, v.stale = c, nil, l.keep(c.ID), false, false
	return nil
}

func (r *run) addSchedule(c *threadlog.Checkpoint) {
	nodes, carried, unusedKey := r.prog.nodes, false, 0
	for _, t := range r.planner.Tasks {
		var saved threadlog.Task
		if t.Data.saved != nil {
			saved = *t.Data.saved
		}
		if saved.Node, saved.By = nodes[t.Node].name, ""; c.Base != nil {
			saved.From = "" // a base stands alone
		}
		if t.By != plan.Several && (len(c.Ran) != 1 || c.Ran[0] != nodes[t.By].name || saved.Key != 0) {
			saved.By = nodes[t.By].name
		}
		carried, unusedKey = carried || saved.Key != 0, max(unusedKey, saved.Key)
		c.Next = append(c.Next, saved)
	}
	for i := 0; carried && i < len(c.Next); i++ {
		if c.Next[i].Key == 0 {
			unusedKey++
			c.Next[i].Key = unusedKey
		}
	}
	if len(c.Next) > 0 && c.Next[0].Node == Start {
		c.Input = appendSaved(nil, r.input)
	}
	for _, held := range r.planner.Held {
		c.Held = append(c.Held, nodes[held].name)
	}
	if len(r.planner.Open) > 0 {
		c.Joins = r.joins()
	}
}

func (r *run) joins() []threadlog.Join {
	joins := make([]threadlog.Join, len(r.planner.Open))
	for i, open := range r.planner.Open {
		wired, join := r.prog.wiring.Joins[open.Join], &joins[i]
		join.To = r.prog.nodes[wired.To].name
		for j, from := range wired.From {
			if open.Arrived[j] {
				join.Arrived = append(join.Arrived, r.prog.nodes[from].name)
			} else {
				join.Missing = append(join.Missing, r.prog.nodes[from].name)
			}
		}
	}
	return joins
}

// A whole state is stored once loading would read this many times its size,
// and a little more. That keeps both the loading and the storing linear.
const (
	replayFactor = 4
	replaySlack  = 32 << 10
)

// addBase gives the checkpoint the whole state in place of effects, where that
// is needed or pays.
func (r *run) addBase(c *threadlog.Checkpoint) (err error) {
	l, v := r.log, r.values
	if r.parent == nil { // its tasks have ended, so nothing else writes
		v.replay, l.saved = v.replay+r.session.written-l.saved, r.session.written
	}
	needed := l.current == nil || v.stale
	if !needed && v.replay <= replayFactor*v.size+replaySlack {
		return nil
	}
	defer catch(&err)
	base := &threadlog.Base{Private: r.prog.private, Version: r.prog.version}
	for _, f := range l.inherits {
		if !f.inner.Unsaved {
			base.Inherit = append(base.Inherit, f.inner.Name)
		}
	}
	if base.Values, err = r.prog.state.Encode(v.Current, base.Inherit...); err != nil {
		return mistake{err}
	}
	if l.inherits = nil; needed {
		// Defaults have not been through JSON yet.
		if _, err := r.prog.state.Decode(v.Current, base.Values); err != nil {
			return mistake{err}
		}
	}
	maps.Copy(base.Values, v.unknown)
	for _, name := range v.private {
		if v.unknown[name] != nil {
			base.Private = append(slices.Clip(base.Private), name)
		}
	}
	// The state may have grown as fast as the log, as a conversation does.
	if v.size = sizeOf(base.Values); needed || v.replay > (replayFactor-1)*v.size {
		c.Base, c.Effects, v.replay = base, c.Effects[:0], 0
	}
	return nil
}

func sizeOf(values map[string]json.RawMessage) (size int) {
	for name, value := range values {
		size += len(name) + len(value)
	}
	return size
}
