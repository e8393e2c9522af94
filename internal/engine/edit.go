package engine

import (
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// An edit saves an update as if a node had just returned it. Where that node now
// leads replaces what it had scheduled, and other branches keep their tasks.
type edit struct {
	*cursor
	// as is the node that the edit stands for, and outcome holds its routers' choices.
	as      *node
	outcome outcome
	// keepsProgress is set if the tasks that stay keep their journals.
	keepsProgress bool
	by            string // the editor's identity
}

// save applies an update as the named node, or without a name as the one that
// wrote last, and queues a checkpoint.
func (e *edit) save(name string, update Body) (err error) {
	if err := e.restore(); err != nil {
		return incompatible(err)
	}
	if name == End {
		return e.saveEnd(update)
	}
	if name == "" && e.isAmidSends() {
		return e.saveInPlace(update)
	}
	e.finishStep()
	if e.as, err = e.editor(name); err != nil {
		return err
	}
	timed := e.timedTasks()
	if err := e.applyProvisional(func(i int) bool { return e.replaces(i) && !e.isTimed(i) }); err != nil {
		return err
	}
	if err := e.applyUpdate(update); err != nil {
		return err
	}
	if err := e.route(); err != nil {
		return err
	}
	if e.hasCheckpoint() {
		e.keepOthers()
	}
	e.scheduleAfter(e.as.index, noTask, &e.outcome)
	e.planner.Plan()
	if err := e.keepTimers(timed); err != nil {
		return err
	}
	e.recorder.as = e.as.Name
	return e.cursor.save(checkpoint.SourceUpdate, nil)
}

// saveEnd applies an update and ends the turn. As with new input, the pending
// tasks are dropped, and what they had finished is kept.
func (e *edit) saveEnd(update Body) error {
	e.finishStep()
	if err := e.applyProvisional(func(int) bool { return true }); err != nil {
		return err
	}
	if err := e.applyUpdate(update); err != nil {
		return err
	}
	e.planner.Reset()
	return e.cursor.save(checkpoint.SourceUpdate, nil)
}

func (e *edit) restore() error {
	if !e.hasCheckpoint() {
		return nil
	}
	if err := e.restoreTasks(toDrop); err != nil {
		return err
	}
	return e.checkRenames()
}

// finishStep applies what the finished tasks of the pending step wrote.
func (e *edit) finishStep() {
	if e.hasCheckpoint() && !e.applyFinished() { // their tasks will have to run again
		e.resetOutcomes()
		e.keepsProgress = false
	}
}

func (e *edit) applyUpdate(update Body) error {
	writes, err := e.readInput(nil, []Body{update})
	if err != nil {
		return err
	}
	return e.applyEdit(writes, e.by)
}

// editor returns the node that the edit stands for.
func (e *edit) editor(name string) (*node, error) {
	p := e.env.prog
	if name != "" {
		return p.lookup(name)
	}
	switch last := e.lastWriters(); len(last) {
	case 0:
		return p.start, nil
	case 1:
		return p.lookup(last[0])
	default:
		return nil, fmt.Errorf("%w: %q", ErrAmbiguous, last)
	}
}

// lastWriters names the nodes that wrote last: the finished ones of the pending
// step, or else that of an earlier edit, or else those of the last step.
func (e *edit) lastWriters() []string {
	var finished []string
	for i := range e.planner.Tasks {
		if e.outcomes[i].done {
			finished = append(finished, e.nodeOf(i).Name)
		}
	}
	if len(finished) > 0 || !e.hasCheckpoint() {
		slices.Sort(finished)
		return slices.Compact(finished)
	}
	at := e.recorder.current
	if at.As != "" && !slices.Contains(at.Ran, at.As) {
		return []string{at.As}
	}
	return at.Ran
}

// route runs the node's routers on the edited state.
func (e *edit) route() error {
	p := e.env.prog
	if err := e.outcome.followRouters(e.taskFor(e.as), p.schema.Alloc(1), e.env.values.Current); err != nil {
		return err
	}
	return e.outcome.encode(p)
}

// redoesLastStep reports whether the edit's node was the only one in the last step.
func (e *edit) redoesLastStep() bool {
	return slices.Equal(e.recorder.current.Ran, []string{e.as.Name})
}

// replaces reports whether the edit drops the i-th pending task.
func (e *edit) replaces(i int) bool {
	task := e.planner.Tasks[i]
	next := e.recorder.current.Next
	onlyTask := len(next) == 1 && next[0].Origin.IsZero()
	return task.Node == e.as.index || task.By == e.as.index || e.redoesLastStep() || onlyTask
}

// keepOthers schedules what the edit leaves of the pending step.
func (e *edit) keepOthers() {
	if !e.redoesLastStep() {
		e.planner.Consume(e.as.index)
	}
	again := e.triggers()
	for i, task := range e.planner.Tasks {
		if e.outcomes[i].done && !task.Sent {
			e.planner.Consume(task.Node)
		}
	}
	for i, task := range e.planner.Tasks {
		switch n := e.nodeOf(i); {
		case n == e.as || n.isStart():
			// The edit stands for it.
		case e.outcomes[i].done:
			e.scheduleAfter(task.Node, i, &e.outcomes[i])
		case n.Deferred && !task.Sent:
			e.planner.Trigger(task.Node, plan.Several)
		case e.replaces(i):
			// A full join would bring the task back, which is right only after its own sources.
			if !task.Sent && !e.feedsJoinTo(task.Node) && !e.redoesLastStep() {
				e.planner.Consume(task.Node)
			}
		case !task.Sent && slices.Contains(again, task.Node) && !hasWorked(e.recorder.progressOf(i)):
			// A task that is scheduled again starts over, unless that would lose work.
		case e.keepsProgress:
			e.planner.Keep(task)
		default:
			e.planner.Keep(afresh(task))
		}
	}
}

// triggers returns the nodes that the edit schedules by name.
func (e *edit) triggers() []int {
	wiring := &e.env.prog.wiring
	wired := wiring.Nodes[e.as.index]
	nodes := slices.Clone(wired.Edges)
	for _, source := range wired.Sources {
		if e.planner.Completes(source) {
			nodes = append(nodes, wiring.Joins[source.Join].To)
		}
	}
	for _, r := range e.outcome.routes {
		if r.input.IsNil() {
			nodes = append(nodes, r.node.index)
		}
	}
	return nodes
}

// feedsJoinTo reports whether the edit's node is a source of a join to the target.
func (e *edit) feedsJoinTo(target int) bool {
	wiring := &e.env.prog.wiring
	return slices.ContainsFunc(wiring.Nodes[e.as.index].Sources, func(s plan.Source) bool {
		return wiring.Joins[s.Join].To == target
	})
}

// hasWorked reports whether an unfinished task, whose progress may be nil, has
// calls or provisional updates to lose.
func hasWorked(p *threadlog.Progress) bool {
	switch {
	case p == nil:
		return false
	case p.Graph != nil:
		return p.Graph.HadProvisional
	}
	return len(p.Children)+len(p.Provisional) > 0
}
