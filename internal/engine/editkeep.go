package engine

import (
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// This file holds the two cases in which an edit keeps tasks that it would
// otherwise replace, since replacing them would lose work without a word.

// isAmidSends reports whether the pending step has both finished tasks and
// unfinished sends. No node can then stand for an edit: a finished one would drop
// those sends, and their sender would repeat the finished ones.
func (e *edit) isAmidSends() bool {
	finished, sendsLeft := false, false
	for i, task := range e.planner.Tasks {
		finished = finished || e.outcomes[i].done
		sendsLeft = sendsLeft || task.Sent && !e.outcomes[i].done
	}
	fits := !slices.ContainsFunc(e.planner.Tasks, func(t scheduledTask) bool { return t.Node == e.env.prog.start.index })
	return finished && sendsLeft && fits
}

// saveInPlace applies an update, and leaves the pending step as it is.
func (e *edit) saveInPlace(update Body) error {
	writes, err := e.readInputAsShown(update)
	if err != nil {
		return err
	}
	// The finished tasks' writes wait for their step, so that they apply in task order.
	// But the editor has seen them, so they must come first where it writes too.
	overlaps := slices.ContainsFunc(e.finishedWrites(), func(finished state.Write) bool {
		return slices.ContainsFunc(writes, func(w state.Write) bool { return w.Field == finished.Field })
	})
	applied := overlaps && e.applyFinished()
	if err := e.applyEdit(writes, e.by); err != nil {
		return err
	}
	e.keepAll()
	if err := e.cursor.save(checkpoint.SourceUpdate, nil); err != nil || !applied {
		return err
	}
	var notes []threadlog.Note
	for i := range e.outcomes {
		if o := &e.outcomes[i]; o.done {
			o.writes = o.writes[:0]
			note := threadlog.Note{Path: e.addressOf(i)}
			o.fillResult(&note)
			notes = append(notes, note)
		}
	}
	return e.env.session.Add(nil, notes...)
}

// readInputAsShown reads an update that is made on the state with the finished tasks' writes.
func (e *edit) readInputAsShown(update Body) ([]state.Write, error) {
	v := e.env.values
	shown, err := v.preview(v.Current, e.finishedWrites())
	if err != nil || e.recorder.host.Graph.Rejected {
		shown = v.Current
	}
	return e.readInputOn(shown, nil, []Body{update})
}

// A timedTask is a pending task that waits for a moment or a signal.
type timedTask struct {
	scheduledTask
	progress *threadlog.Progress
}

func (e *edit) isTimed(i int) bool {
	return e.keepsProgress && !e.outcomes[i].done && e.nodeOf(i) != e.as && wakesItself(e.recorder.progressOf(i))
}

func (e *edit) timedTasks() (timed []timedTask) {
	for i, task := range e.planner.Tasks {
		if e.isTimed(i) {
			timed = append(timed, timedTask{task, e.recorder.progressOf(i)})
		}
	}
	return timed
}

// A taskIdentity is what makes a task that is scheduled again the same task.
type taskIdentity struct {
	node  int
	input string
}

func identityOf(t *scheduledTask) taskIdentity {
	if t.Data.stored == nil {
		return taskIdentity{node: t.Node}
	}
	return taskIdentity{t.Node, string(t.Data.stored.Value)}
}

// keepTimers lets each timed task that was replaced, and is now scheduled again,
// go on waiting. Started afresh, it would wait for someone to continue the thread.
// Only now is it known which are dropped, so their provisional updates come after the edit's.
func (e *edit) keepTimers(timed []timedTask) error {
	kept := map[*threadlog.Task]bool{}
	fresh := map[taskIdentity][]*scheduledTask{}
	for i := range e.planner.Tasks {
		task := &e.planner.Tasks[i]
		if stored := task.Data.stored; stored != nil && !stored.Origin.IsZero() {
			kept[stored] = true
			continue
		}
		id := identityOf(task)
		fresh[id] = append(fresh[id], task)
	}
	for _, task := range timed {
		switch id := identityOf(&task.scheduledTask); {
		case kept[task.Data.stored]:
		case len(fresh[id]) > 0:
			fresh[id][0].Data.stored = task.Data.stored
			fresh[id] = fresh[id][1:]
		default:
			if err := e.applyProvisionalOf(e.env.prog.nodes[task.Node], task.progress); err != nil {
				return err
			}
		}
	}
	return nil
}
