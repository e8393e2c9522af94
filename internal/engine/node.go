package engine

import (
	"errors"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A nodeTask executes one task of a step, and fills in its outcome.
type nodeTask struct {
	run     *run
	task    *Task
	outcome *outcome
	// sent is the input of a send, and otherwise nil.
	sent state.Ptr
	// alone is set for the only task of a step, which runs on the run's own goroutine.
	alone bool
	// resumed is set if an earlier execution may have left something in the journal.
	resumed bool
}

// nodeTask returns the i-th task of the step, which t has been placed as.
func (r *run) nodeTask(i int, t *Task) *nodeTask {
	c := &r.cursor
	return &nodeTask{run: r, task: t, outcome: &c.outcomes[i], sent: c.planner.Tasks[i].Data.sent, resumed: r.resumed}
}

// execute runs the node and its routers, and reports how that ended.
func (n *nodeTask) execute() {
	o := n.outcome
	if err := n.task.Err(); err != nil {
		o.finish(err)
		return
	}
	o.err = ErrGoexit
	var err error
	switch node := n.task.node; {
	case node.isStart():
		o.writes = append(o.writes, n.run.cursor.input...)
	case node.OnError != nil:
		err = n.produceOrHandle()
	case node.Cache != nil:
		err = n.produceCached()
	default:
		err = n.produce()
	}
	if err == nil {
		err = n.guardedRoute()
	}
	o.finish(err)

	// The only task of a step is stored with its checkpoint, which saves a commit.
	leavesSubgraph := o.exits && n.task.env.link != nil
	storedWithCheckpoint := n.alone && o.done && !leavesSubgraph
	if !storedWithCheckpoint {
		n.report()
	}
}

// produce gets the node's own update from its body.
func (n *nodeTask) produce() (err error) {
	n.outcome.attempts, err = n.task.execute(n.attempt)
	return err
}

// source returns the state that the node reads.
func (n *nodeTask) source() state.Ptr {
	node := n.task.node
	if n.sent.IsNil() || node.isWorker() || node.subgraph != nil {
		return n.task.env.values.Current
	}
	return n.sent
}

// attempt runs the node's body once, as t.
func (n *nodeTask) attempt(t *Task) error {
	if t.Attempt() > 1 || n.resumed {
		if err := t.restart(n.outcome); err != nil {
			return err
		}
	}
	source := n.source()
	if t.env.events.wants(TaskEvents) {
		t.env.events.nodeStarted(t, source, n.sent)
	}
	if t.node.subgraph != nil {
		return t.node.subgraph.run(t, n.outcome, n.sent)
	}
	t.env.prog.schema.View(t.view, source)
	scope := Scope{task: t, outcome: n.outcome, source: source, item: n.sent}
	if source == n.sent && t.env.onThread() {
		return runOnSent(scope)
	}
	return t.node.Body(scope)
}

// runOnSent runs a node on a state that was decoded for its task alone, so that no store watches it.
func runOnSent(s Scope) error {
	sent := state.GuardWrites(s.Program().schema.WritesOf(s.source))
	return guarded(sent, s.task.node.Body(s))
}

// guardedRoute turns the panic of a router, a reducer or a marshaler into an error.
func (n *nodeTask) guardedRoute() (err error) {
	defer func() {
		if err != nil {
			n.task.env.prog.caught(recover(), &err)
		}
	}()
	err = ErrGoexit // unless route returns
	return n.route()
}

// route adds the choices of the node's routers. They see the state with the
// node's own writes applied, as those are read back on a thread.
func (n *nodeTask) route() (err error) {
	t, o, e := n.task, n.outcome, n.task.env
	if e.onThread() {
		if err := o.encodeWrites(); err != nil {
			return err
		}
	}
	if n.alone {
		if err := n.run.cursor.stageUnguarded(o.writes); err != nil {
			return err
		}
	}
	switch {
	case e.only != nil && t.node.isStart():
		err = o.addRoute(t, e.only, e.prog.named, "")
	case len(t.node.routers) == 0 || o.exits:
	case n.alone:
		err = o.followRouters(t, n.run.views.New(e.prog.schema), e.values.Staged)
	default:
		err = n.followRoutersOnPreview()
	}
	if err != nil || !e.onThread() {
		return err
	}
	return o.encodeSends()
}

// followRoutersOnPreview serves a task with siblings, whose writes are not staged yet.
func (n *nodeTask) followRoutersOnPreview() (err error) {
	t, o, v := n.task, n.outcome, n.task.env.values
	written := state.GuardWrites(o.writes)
	after := v.Current
	if len(o.writes) > 0 {
		if after, err = v.preview(after, o.writes); err != nil {
			return err
		}
	}
	return guarded(written, o.followRouters(t, v.Schema.Alloc(1), after))
}

// report stores and announces how the task ended.
func (n *nodeTask) report() {
	t, o := n.task, n.outcome
	// A task that was only stopped or refused has not failed, and leaves no note.
	stopped := !o.done && (n.run.ctx.Err() != nil || IsPause(o.err) || errors.Is(o.err, ErrDrained) || errors.Is(o.err, ErrIncompatible))
	if !o.done && !IsPause(o.err) {
		o.err = t.locate(o.err)
	}
	if t.env.onThread() && !stopped {
		if err := n.store(); err != nil {
			o.finish(err)
		}
	}
	if t.env.events.listening() {
		t.env.events.taskEnded(t, o, nil)
	}
}

// store writes the task's result or failure to the journal.
func (n *nodeTask) store() error {
	t, o := n.task, n.outcome
	note := threadlog.Note{Path: t.address()}
	if o.done {
		o.fillResult(&note)
		return t.env.session.Write(t.env.host, note)
	}
	o.fillFailure(&note)
	refused := !recoverable(o.err) && (isConflict(o.err) || errors.Is(o.err, state.ErrReducer))
	if refused {
		return t.env.session.Write(t.env.host, note, threadlog.Note{Kind: threadlog.Rejected, Path: t.env.host.address()})
	}
	return t.env.session.Write(t.env.host, note)
}
