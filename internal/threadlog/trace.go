package threadlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/checkpoint"
)

// A StepTrace is all that the log tells of the step after a checkpoint. Where a
// [Progress] keeps only what a run needs to go on, a trace keeps what led there:
// the finished steps of subgraphs, and the errors of earlier attempts.
type StepTrace struct {
	Checkpoint *Checkpoint
	// Private names the fields of the step's graph that are never shown.
	Private []string
	Tasks   []*TaskTrace
}

// A TaskTrace is a task of a step, or a call that it made.
type TaskTrace struct {
	// Name is empty for a call that is no part of any path, as those of middleware.
	Name string
	// Input is set for a task that was sent.
	Input  json.RawMessage
	Writes []Write
	// Errors holds that of each attempt that failed, oldest first.
	Errors []string
	// Latest is the kind of the last note that changed how the task itself stands.
	Latest Kind
	Calls  []*TaskTrace
	// Steps are those of the graph that the task hosts, if it does.
	Steps []*StepTrace

	byKey map[string]*TaskTrace // its calls, or the tasks of its last step
}

// Trace reads the step after a checkpoint of the root graph.
func Trace(ctx context.Context, saver checkpoint.Saver, thread, id string) (*StepTrace, error) {
	var root TaskTrace
	err := watchStep(ctx, saver, thread, id, func(r *Record, loaded *Progress) {
		for i := range r.Notes {
			root.ensure(r.Notes[i].Path).note(&r.Notes[i])
		}
		if c := r.Checkpoint; c != nil {
			root.ensure(c.Path).advance(c, loaded.Find(c.Path...).Graph.Private)
		}
	})
	if err != nil {
		return nil, err
	}
	return root.Steps[len(root.Steps)-1], nil
}

// SubgraphValues returns the JSON of each field at a subgraph's checkpoint, which
// is among those that [Trace] finds for id.
func SubgraphValues(ctx context.Context, saver checkpoint.Saver, thread, id string, inner ID) (map[string]json.RawMessage, error) {
	var found map[string]json.RawMessage
	err := watchStep(ctx, saver, thread, id, func(r *Record, loaded *Progress) {
		if c := r.Checkpoint; c != nil && c.ID == inner {
			found = loaded.Find(c.Path...).Graph.Values()
		}
	})
	if err == nil && found == nil {
		err = fmt.Errorf("checkpoint %v: %w", inner, checkpoint.ErrNotFound)
	}
	return found, err
}

// A watcher is shown a record, and the thread's progress just after it.
type watcher func(*Record, *Progress)

// watchStep replays a root checkpoint and its journal, after those of any earlier
// ones whose tasks it carries on. If the thread is rewritten meanwhile, it starts again.
func watchStep(ctx context.Context, saver checkpoint.Saver, thread, id string, watch watcher) error {
	var at ID
	if err := at.UnmarshalText([]byte(id)); err != nil || at.IsZero() {
		return fmt.Errorf("checkpoint %q: %w", id, checkpoint.ErrNotFound)
	}
	_, err := scanned(saver, thread, func(scan *scanner) ([]*Loaded, error) {
		last, err := scan.journalEnd(ctx, at)
		if err != nil {
			return nil, err
		}
		l := newLoader(scan, 1)
		l.watch = watch
		if err := l.gather(ctx, last+1, at); err != nil {
			return nil, err
		}
		return l.replay(ctx)
	})
	return err
}

// show passes a record on to the loader's watcher, if it is about a link that matters whole.
func (l *loader) show(k *link, r Record) {
	if l.watch != nil && k.subgraphs {
		l.watch(&r, &k.loaded.Progress)
	}
}

// showJournal passes on the part of a record that belongs to a link's journal.
func (l *loader) showJournal(k *link, r *Record) {
	if r.atRoot() {
		l.show(k, Record{Notes: r.Notes})
	} else {
		l.show(k, *r)
	}
}

// ensure returns the trace at a path below t. A key that is not a task's is a new call.
func (t *TaskTrace) ensure(path []string) *TaskTrace {
	for _, key := range path {
		child := t.byKey[key]
		if child == nil {
			// A call's key is its name, a colon, and a digest without one.
			child = &TaskTrace{Name: key[:max(0, strings.LastIndexByte(key, ':'))]}
			t.Calls = append(t.Calls, child)
			t.put(key, child)
		}
		t = child
	}
	return t
}

func (t *TaskTrace) put(key string, child *TaskTrace) {
	if t.byKey == nil {
		t.byKey = map[string]*TaskTrace{}
	}
	t.byKey[key] = child
}

func (t *TaskTrace) note(n *Note) {
	stillAsks := n.Kind == Restarted && t.Latest == Asked
	if n.Kind != Provisional && n.Kind != Held && !stillAsks {
		t.Latest = n.Kind
	}
	if n.Error != "" {
		t.Errors = append(t.Errors, n.Error)
	}
	if n.Kind == Done && t.Name != startNode {
		t.Writes = n.Writes
	}
}

// startNode names the task that applies a checkpoint's input.
const startNode = "__start__"

// advance begins the next step of the graph that t hosts.
func (t *TaskTrace) advance(c *Checkpoint, private []string) {
	earlier := t.byKey
	t.byKey = nil
	step := &StepTrace{Checkpoint: c, Private: private}
	for i, next := range c.Next {
		task := earlier[c.Key(i)]
		if task == nil || next.Origin.IsZero() {
			task = &TaskTrace{Name: next.Node, Input: next.Value}
		}
		if next.Node == startNode {
			task.Writes = c.Input
		}
		t.put(c.Key(i), task)
		step.Tasks = append(step.Tasks, task)
	}
	t.Steps = append(t.Steps, step)
}

// Opening returns the writes that a thread began with, without the private ones. In a
// thread that was pruned or began with an edit, they are its oldest state.
func Opening(ctx context.Context, saver checkpoint.Saver, thread string) ([]Write, error) {
	return scanned(saver, thread, func(scan *scanner) ([]Write, error) {
		first, err := scan.firstRow(ctx)
		if err != nil {
			return nil, err
		}
		for e, err := range entries(scan.rowsBetween(ctx, first, first)) {
			if err == nil {
				e, err = scan.expand(ctx, e)
			}
			if err != nil {
				return nil, err
			}
			if !e.atRoot() || e.Checkpoint.Base == nil {
				return nil, damaged(first, errors.New("the records before it are missing"))
			}
			return e.Checkpoint.opening(), nil
		}
		return nil, nil
	})
}

func (c *Checkpoint) opening() []Write {
	writes := slices.Clone(c.Input)
	if len(writes) == 0 {
		for _, field := range slices.Sorted(maps.Keys(c.Base.Values)) {
			writes = append(writes, Write{Field: field, Value: c.Base.Values[field]})
		}
	}
	return slices.DeleteFunc(writes, func(w Write) bool { return slices.Contains(c.Base.Private, w.Field) })
}
