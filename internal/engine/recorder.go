package engine

import (
	"maps"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A recorder turns the steps and edits of one graph on a thread into checkpoints.
// It is told what happens as it happens, and next makes a checkpoint of that.
type recorder struct {
	env *env
	// host is the graph's part of the journal.
	host *threadlog.Progress
	// current is the graph's newest checkpoint, or nil before its first. The run
	// owns it, and overwrites it with the next.
	current *threadlog.Checkpoint
	// inherits lists the fields that a new subgraph took from its parent.
	inherits []sharedField

	// These go into the next checkpoint.
	effects []threadlog.Effect
	edit    []threadlog.Write
	by      string
	post    *threadlog.Item // whose writes the edit is, if any
	ran     []string
	as      string

	// staged holds the writes that were staged last, and changes what they did.
	staged  []state.Write
	changes []state.Change
	result  [1]threadlog.Note
	// counted is how many of the session's bytes the state's replay size includes.
	counted int
}

func newRecorder(e *env, host *threadlog.Progress) *recorder {
	return &recorder{env: e, host: host}
}

// resumeAt makes a stored checkpoint the current one.
func (r *recorder) resumeAt(c *threadlog.Checkpoint) {
	r.current = c
	r.ran = slices.Clone(c.Ran)
	r.as = c.As
}

// progressOf returns what the journal says of the i-th task of the current checkpoint, or nil.
func (r *recorder) progressOf(i int) *threadlog.Progress { return r.host.Find(r.current.Key(i)) }

// track returns the list to which staging the writes appends its changes.
func (r *recorder) track(writes []state.Write) *[]state.Change {
	r.staged = writes
	r.changes = r.changes[:0]
	return &r.changes
}

// endStep notes the nodes of the step that ends, and what its staged writes change.
func (r *recorder) endStep(tasks []scheduledTask) {
	p := r.env.prog
	r.as = ""
	r.ran = r.ran[:0]
	for i := range tasks {
		name := p.nodes[tasks[i].Node].Name
		if len(r.ran) == 0 || r.ran[len(r.ran)-1] != name {
			r.ran = append(r.ran, name)
		}
	}
	if len(r.ran) > 1 {
		slices.Sort(r.ran)
		r.ran = slices.Compact(r.ran)
	}
	if r.env.recording != nil {
		r.env.recording.noteStep(r.staged)
	}
	if tasks[0].Node == p.start.index {
		r.addEffects(threadlog.FromInput)
	} else {
		r.addEffects(fromTasks)
	}
}

// Where the values of staged writes are stored, beside the places that package
// threadlog names. An effect refers to them there, so that each is stored once.
const (
	fromTasks   = "tasks" // in the results of the current checkpoint's tasks
	fromNowhere = ""
)

var storedOps = [...]threadlog.Op{
	state.Set:    threadlog.OpSet,
	state.Splice: threadlog.OpSplice,
	state.Put:    threadlog.OpPut,
	state.Delete: threadlog.OpDelete,
}

// addEffects notes what the staged writes change.
func (r *recorder) addEffects(from string) {
	for i := range r.changes {
		change := &r.changes[i]
		effect := threadlog.Effect{Field: change.Field.Name, Op: storedOps[change.Op], At: change.At, Drop: change.Drop}
		effect.Value = change.Value
		if change.Write >= 0 && from != fromNowhere {
			w := &r.staged[change.Write]
			effect.Index = int(w.Index)
			effect.From = from
			if from == fromTasks {
				effect.From = r.current.Key(int(w.Task))
			}
		}
		r.effects = append(r.effects, effect)
	}
}

// sentTask returns the stored form of the j-th route of the i-th task, which is a send.
func (r *recorder) sentTask(input []byte, i, j int) *threadlog.Task {
	task := &threadlog.Task{Payload: threadlog.Payload{Value: input}}
	if i != noTask {
		task.From = r.current.Key(i)
		task.Index = j
	}
	return task
}

// resultOf returns the note for the only task of a step. It is good until the next call.
func (r *recorder) resultOf(t *Task, o *outcome) []threadlog.Note {
	note := &r.result[0]
	note.Path = t.appendAddress(note.Path[:0])
	o.fillResult(note)
	if t.node.isStart() {
		note.Writes = note.Writes[:0] // the input's checkpoint has them
	}
	return r.result[:]
}

// next makes the current checkpoint the next one, with the present state and the
// planner's schedule. input holds the writes of the start task, if that is next.
// Once the session has taken the checkpoint, the caller calls taken.
func (r *recorder) next(step int, source checkpoint.Source, planner *plan.Planner[taskInput], input []state.Write) error {
	r.env.values.ahead = true
	base, err := r.base()
	if err != nil {
		return err
	}
	if r.current == nil {
		r.current = &threadlog.Checkpoint{Path: r.env.host.address()}
	}
	c := r.current
	c.Parent = c.ID
	c.Step = step
	c.Source = source
	c.Base = base
	c.Effects = nil
	if base == nil {
		c.Effects = r.effects
	}
	c.Edit = r.edit
	c.By = r.by
	c.Ran = append(c.Ran[:0], r.ran...)
	c.As = r.as
	r.setSchedule(c, planner, input)
	return nil
}

// taken starts on what comes after the current checkpoint.
func (r *recorder) taken() {
	v := r.env.values
	if r.current.Parent.IsZero() {
		r.host.Graph.SetDecoded(v)
	}
	r.effects = r.effects[:0]
	r.edit = nil
	r.by = ""
	r.post = nil
	v.at = r.current
	v.ahead = false
	v.stale = false
}

// setSchedule enters what runs next in a checkpoint.
func (r *recorder) setSchedule(c *threadlog.Checkpoint, planner *plan.Planner[taskInput], input []state.Write) {
	p := r.env.prog
	c.Next = slices.Grow(c.Next[:0], len(planner.Tasks))[:len(planner.Tasks)]
	for i := range c.Next {
		r.setTask(c, &c.Next[i], &planner.Tasks[i])
	}
	assignKeys(c.Next)
	c.Input = nil
	if len(c.Next) > 0 && c.Next[0].Node == Start {
		c.Input = appendStored(nil, input)
	}
	c.Held = c.Held[:0]
	for _, held := range planner.Held {
		c.Held = append(c.Held, p.nodes[held].Name)
	}
	c.Joins = p.storedJoins(planner.Open)
}

// setTask makes stored the form that a scheduled task has in c.
func (r *recorder) setTask(c *threadlog.Checkpoint, stored *threadlog.Task, t *scheduledTask) {
	nodes := r.env.prog.nodes
	if t.Data.stored != nil {
		*stored = *t.Data.stored
	} else {
		*stored = threadlog.Task{}
	}
	stored.Node = nodes[t.Node].Name
	if c.Base != nil {
		stored.From = "" // a checkpoint with a base refers to nothing before it
	}
	stored.By = ""
	if t.By != plan.Several {
		by := nodes[t.By].Name
		impliedByRan := len(c.Ran) == 1 && c.Ran[0] == by && stored.Key == 0
		if !impliedByRan {
			stored.By = by
		}
	}
}

// assignKeys gives new tasks keys after those of any tasks that were carried
// over, whose addresses are no longer their positions.
func assignKeys(tasks []threadlog.Task) {
	highest := 0
	for i := range tasks {
		highest = max(highest, tasks[i].Key)
	}
	if highest == 0 {
		return
	}
	for i := range tasks {
		if tasks[i].Key == 0 {
			highest++
			tasks[i].Key = highest
		}
	}
}

// storedJoins describes the joins of which some sources have finished.
func (p *Program) storedJoins(open []plan.Open) (joins []threadlog.Join) {
	for _, o := range open {
		wired := p.wiring.Joins[o.Join]
		join := threadlog.Join{To: p.nodes[wired.To].Name}
		for i, from := range wired.From {
			if o.Arrived[i] {
				join.Arrived = append(join.Arrived, p.nodes[from].Name)
			} else {
				join.Missing = append(join.Missing, p.nodes[from].Name)
			}
		}
		joins = append(joins, join)
	}
	return joins
}

// A whole state is stored once loading would read this many times its size,
// and a little more. That keeps both the loading and the storing linear.
const (
	replayFactor = 4
	replaySlack  = 32 << 10
)

// countReplay adds what the session has written to the outermost state's replay size.
func (r *recorder) countReplay() {
	if r.env.host != nil {
		return
	}
	written := r.env.session.Written()
	r.env.values.replay += written - r.counted
	r.counted = written
}

// base returns the whole state for the next checkpoint where that is needed or
// pays, and nil where effects will do.
func (r *recorder) base() (*threadlog.Base, error) {
	v := r.env.values
	r.countReplay()
	needed := r.current == nil || v.stale
	v.noteGrowth(r.effects)
	if !needed && v.replay <= replayFactor*(v.size+v.grown)+replaySlack {
		return nil, nil
	}
	if f := v.CheckAll(); f != nil { // the base would store the change
		return nil, changedInPlace(f, "")
	}
	base, err := r.encodeState(needed)
	if err != nil {
		return nil, err
	}
	// The state may have grown as fast as the log, in ways that the estimate leaves out.
	v.size = sizeOf(base.Values)
	v.appended = nil
	v.grown = 0
	if !needed && v.replay <= (replayFactor-1)*v.size {
		return nil, nil
	}
	v.replay = 0
	return base, nil
}

// encodeState returns the state as a base. With readBack it also replaces the
// state with what loading would give, for defaults have not been through JSON yet.
func (r *recorder) encodeState(readBack bool) (_ *threadlog.Base, err error) {
	p, v := r.env.prog, r.env.values
	defer p.Catch(&err)
	base := &threadlog.Base{Private: p.private, Version: p.config.Version, Shape: p.shape}
	for _, f := range r.inherits {
		if !f.inner.Unsaved {
			base.Inherit = append(base.Inherit, f.inner.Name)
		}
	}
	r.inherits = nil
	v.storedJoins = nil
	if base.Values, err = p.schema.Encode(v.Current, base.Inherit...); err != nil {
		return nil, fatalError{err}
	}
	if readBack {
		if _, err := v.Decode(base.Values); err != nil {
			return nil, fatalError{err}
		}
	}
	// Fields that the program no longer has stay in the thread, as private as they were.
	maps.Copy(base.Values, v.unknown)
	for _, name := range v.storedPrivate {
		if v.unknown[name] != nil {
			base.Private = append(slices.Clip(base.Private), name)
		}
	}
	return base, nil
}
