package gyre

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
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
	// By is the [Identity] of whoever made the edit or the post that the checkpoint holds.
	By string
	// Next names the node of each task of the next step. At the head it leaves
	// out those that are done.
	Next  []string
	Tasks []TaskState
	// Questions are those that wait, in subgraphs too.
	Questions []Question
	// Signals are the waits for a signal, and Answered the questions of the next step that have their answers.
	Signals  []SignalWait
	Answered []AnsweredQuestion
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
	err = t.thread.Read(ctx, func(s *engine.Snapshot) (err error) {
		snapshot, err = t.presenter.typedSnapshot(s, copied)
		return err
	})
	return snapshot, t.describe(err)
}

// History yields the checkpoints of all branches as they were saved, newest
// first, from the head or the one that the thread is [Thread.At]. It reads
// pages as the loop goes on, so leave the loop when you have enough.
//
// Where a list has more than 1,000 items and only grew, the snapshots of one
// loop share those items. Copy the list before you change one that you kept.
func (t *Thread[S]) History(ctx context.Context) iter.Seq2[Snapshot[S], error] {
	present := func(s *engine.Snapshot) (Snapshot[S], error) { return t.presenter.typedSnapshot(s, copied) }
	return func(yield func(Snapshot[S], error) bool) {
		for snapshot, err := range engine.History(ctx, t.thread, present) {
			if !yield(snapshot, t.describe(err)) {
				return
			}
		}
	}
}

// showPosition copies all of a snapshot but its state. It shows the states of subgraphs in a form.
func showPosition(s *engine.Snapshot, form form, mode copyMode) (Position, error) {
	c := s.Checkpoint
	at := Position{
		ID:        c.ID.String(),
		Parent:    c.Parent.String(),
		Step:      c.Step,
		Source:    c.Source,
		Time:      c.Time(),
		RunID:     s.RunID,
		Next:      s.Next,
		Questions: showQuestions(s.Questions),
		Signals:   showSignalWaits(s.Signals),
		Answered:  showAnswers(s.Answers),
		By:        c.By,
		Due:       s.Due,
		Joins:     showJoins(c.Joins),
	}
	for _, t := range s.Tasks {
		task := TaskState{
			ID:        t.ID,
			Node:      t.Node,
			Done:      t.Done,
			Attempts:  t.Attempts,
			Writes:    showWrites(t.Writes),
			Err:       t.Err,
			Questions: showQuestions(t.Questions),
		}
		if t.Subgraph != nil {
			inner, err := presenterOf(t.Subgraph.State, form).snapshotPointer(t.Subgraph, mode)
			if err != nil {
				return at, err
			}
			task.Subgraph = inner
		}
		at.Tasks = append(at.Tasks, task)
	}
	return at, nil
}

// showJoins copies the joins that still miss a source.
func showJoins(joins []threadlog.Join) (shown []Join) {
	for _, join := range joins {
		if len(join.Missing) > 0 {
			shown = append(shown, Join{To: join.To, Arrived: slices.Clone(join.Arrived), Missing: slices.Clone(join.Missing)})
		}
	}
	return shown
}
