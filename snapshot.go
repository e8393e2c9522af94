package gyre

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Snapshot is a thread at one checkpoint.
type Snapshot[S any] struct {
	State S
	Position
}

// A Position is all of a [Snapshot] but its state.
type Position struct {
	// ID is the checkpoint's, for [Thread.At]. It is empty for an empty thread.
	ID, Parent string
	// Step is the parent's plus one. A thread's first input has -1.
	Step   int
	Source checkpoint.Source
	Time   time.Time
	// RunID is that of the run that saved the checkpoint, if it had one.
	RunID string
	// Next names the node of each task of the next step. At the head it leaves
	// out those that are done.
	Next  []string
	Tasks []TaskState
	// Questions are those that wait, in subgraphs too.
	Questions []Question
	// Due is when the first deadline or sleep ends, or zero.
	Due time.Time
	// Joins still wait for some of their sources.
	Joins []Join
}

// A TaskState is what is known of one task of a checkpoint's next step.
type TaskState struct {
	// ID is the task's [TaskID].
	ID, Node string
	Done     bool
	// Attempts counts those of the latest execution, once that has ended.
	Attempts int
	Writes   Writes
	// Err is the message of the task's failure, if its latest execution failed.
	Err       string
	Questions []Question
	// Subgraph is a *Snapshot, of the subgraph's own state type or of JSON, if
	// the task is an unfinished subgraph.
	Subgraph any
}

// State returns the thread's head, with the writes of any finished tasks of an
// unfinished step applied. For a thread that is [Thread.At] a checkpoint, it
// returns that as saved.
func (t *Thread[S]) State(ctx context.Context) (snapshot Snapshot[S], err error) {
	defer func() { err = t.describe(err) }()
	if err := t.check(); err != nil {
		return snapshot, err
	}
	var loaded *threadlog.Loaded
	if t.at != "" {
		loaded, err = threadlog.Load(ctx, t.prog.saver, t.id, t.at)
	} else if loaded, err = t.peek(ctx); err == nil {
		defer t.shelve(loaded)
	}
	if err != nil {
		return snapshot, err
	}
	if loaded.Graph == nil {
		return snapshot, nil
	}
	return t.snapshot(loaded, t.at == "")
}

// peek returns the head without claiming the thread.
func (t *thread) peek(ctx context.Context) (*threadlog.Loaded, error) {
	page, err := t.prog.saver.Read(ctx, t.id, math.MaxUint32+1, 1)
	if err != nil || len(page.Rows) == 0 {
		return &threadlog.Loaded{}, err
	}
	return t.head(ctx, page.Epoch, page.Rows[0].Seq)
}

// History yields the checkpoints of all branches as they were saved, newest
// first, from the head or the one that the thread is [Thread.At]. It reads
// pages as the loop goes on, so leave the loop when you have enough.
func (t *Thread[S]) History(ctx context.Context) iter.Seq2[Snapshot[S], error] {
	return func(yield func(Snapshot[S], error) bool) {
		if err := t.check(); err != nil {
			yield(Snapshot[S]{}, t.describe(err))
			return
		}
		var newer threadlog.Graph
		for loaded, err := range threadlog.History(ctx, t.prog.saver, t.id, t.at) {
			var snapshot Snapshot[S]
			if err == nil {
				stored := *loaded.Graph
				t.prog.deriveValues(loaded.Graph, &newer)
				snapshot, err = t.snapshot(loaded, false)
				stored.Decoded = loaded.Graph.Decoded
				newer = stored
				loaded.Graph.SetDecoded(nil) // the page would keep it
			}
			if !yield(snapshot, t.describe(err)) || err != nil {
				return
			}
		}
	}
}

func (t *Thread[S]) snapshot(loaded *threadlog.Loaded, head bool) (Snapshot[S], error) {
	shown, err := t.prog.show(t.face, t.id, &loaded.Progress, head, copied)
	snapshot, _ := shown.(Snapshot[S])
	return snapshot, err
}

// show returns the snapshot of the graph at host.
func (p *program) show(face presenter, thread string, host *threadlog.Progress, head bool, how exposure) (_ any, err error) {
	defer catch(&err)
	v, err := p.valuesOf(host.Graph)
	if err != nil {
		return nil, err
	}
	at, finished, err := p.position(thread, host, head)
	if err != nil {
		return nil, err
	}
	c := host.Graph.Checkpoint
	for i := range at.Tasks {
		task, n, inner := &at.Tasks[i], p.named[at.Tasks[i].Node], host.Find(c.Key(i))
		if task.Done || n == nil || n.subgraph == nil || inner == nil || inner.Graph == nil {
			continue
		}
		sub := n.subgraph.prog
		innerFace := sub.faces.pick(face.speaksJSON())
		if task.Subgraph, err = sub.show(innerFace, thread, inner, head, how); err != nil {
			return nil, err
		}
		task.Subgraph = innerFace.pointer(task.Subgraph)
	}
	return face.snapshot(v.visible(finished), at, how)
}

// visible returns a state with the writes of finished tasks, if they can be applied.
func (v *values) visible(finished []state.Write) sight {
	if len(finished) > 0 {
		if after, err := v.preview(v.Current, finished); err == nil {
			return sight{after, v}
		}
	}
	return v.current()
}

// position describes the graph at host. For the head it also returns the writes
// of the finished tasks.
func (p *program) position(thread string, host *threadlog.Progress, head bool) (at Position, finished []state.Write, err error) {
	g, c := host.Graph, host.Graph.Checkpoint
	at = Position{
		ID: c.ID.String(), Parent: c.Parent.String(), Step: c.Step, Source: c.Source, Time: c.Time(), RunID: g.Run,
		Questions: questionsOf(host), Due: host.Summary().Due, Joins: showJoins(c.Joins),
	}
	for i, saved := range c.Next {
		if n := p.named[saved.Node]; n != nil {
			saved.Node = n.name
		}
		if saved.Origin.IsZero() {
			saved.Origin = c.ID
		}
		task := TaskState{ID: taskID(thread, saved.Origin, append(slices.Clip(c.Path), c.Key(i))), Node: saved.Node}
		switch progress := host.Find(c.Key(i)); {
		case progress == nil:
		case progress.Result != nil:
			stored := progress.Result.Writes
			if saved.Node == Start {
				stored = c.Input
			}
			// The past stays readable when a field is gone or has changed its type.
			writes, err := p.decodeWrites(slices.DeleteFunc(slices.Clone(stored), func(w threadlog.Write) bool { return p.state.Named(w.Field) == nil }))
			if err != nil && g.Version == p.version {
				return at, nil, err
			}
			task.Done, task.Attempts, task.Writes = true, max(1, progress.Result.Attempts), showWrites(writes)
			for j := 0; head && !g.Rejected && j < len(writes); j++ {
				writes[j].Task = int32(i)
				finished = append(finished, writes[j])
			}
		default:
			if task.Questions = questionsOf(progress); progress.Failure != nil {
				task.Err, task.Attempts = progress.Failure.Error, max(1, progress.Failure.Attempts)
			}
		}
		if at.Tasks = append(at.Tasks, task); !head || !task.Done {
			at.Next = append(at.Next, task.Node)
		}
	}
	return at, finished, nil
}
