package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// An entry says where a call comes into a thread.
type entry uint8

const (
	atHead    entry = iota
	atEarlier       // a checkpoint that the caller named
	atOwnRun        // the head, which a call with the same run id wrote
)

// hold claims the thread, and calls work with a turn whose cursor is at its checkpoint.
func (t Thread) hold(ctx context.Context, config *RunConfig, work func(*turn, entry) error) (err error) {
	if err := t.Check(); err != nil {
		return err
	}
	session, err := t.Program.threads.Open(ctx, t.ID, config.RunID, config.Wait)
	if err != nil {
		return claimError{err}
	}
	r := t.Program.newRun(session.Context(), nil, config)
	r.env.session = session
	r.env.startRecording(config)
	turn := &turn{run: r, config: config}
	err = ErrGoexit
	defer func() { err = t.release(turn, err) }()
	defer t.Program.Catch(&err)

	from, enterErr := t.enter(r, config)
	if enterErr != nil {
		return enterErr
	}
	turn.forks = from == atEarlier
	r.env.values.Watch() // the functions that make input and edits get views too
	err = work(turn, from)
	r.cursor.release()
	return r.env.values.checked(err)
}

// enter puts a run's cursor at the checkpoint that it starts from.
func (t Thread) enter(r *run, config *RunConfig) (entry, error) {
	tree, from, err := t.load(r, config)
	if err != nil {
		return from, err
	}
	r.env.session.Begin(tree)
	if tree.Graph == nil {
		r.cursor.recorder = newRecorder(&r.env, &tree.Progress)
		return from, r.cursor.startFresh()
	}
	if err := r.cursor.open(&tree.Progress); err != nil {
		return from, err
	}
	r.env.values.replay += tree.Replayed
	tree.Replayed = 0
	return from, nil
}

// load returns the journal that a call starts from.
func (t Thread) load(r *run, config *RunConfig) (*threadlog.Loaded, entry, error) {
	session := r.env.session
	answering := len(config.Answers) > 0
	head, err := session.Head()
	if t.At != "" && errors.Is(err, checkpoint.ErrDamaged) { // going back is the way out of that
		head = new(threadlog.Loaded)
		err = nil
	}
	if err != nil {
		return nil, atHead, err
	}
	// A call that names a checkpoint may still belong at the head: if it is
	// repeated, or if it names the head in order to answer it.
	repeats, err := t.repeats(r.ctx, config.RunID, head, answering)
	switch {
	case err != nil:
		return nil, atHead, err
	case repeats:
		r.env.rejoins = head.LastRun == ""
		return head, atOwnRun, nil
	case t.At == "", answering && head.Graph != nil && head.Graph.Checkpoint.ID.String() == t.At:
		return head, atHead, nil
	}
	earlier, err := session.Rewind(head, t.At)
	return earlier, atEarlier, err
}

// repeats reports whether a call repeats the last one with an id in the thread's turn.
func (t Thread) repeats(ctx context.Context, runID string, head *threadlog.Loaded, answering bool) (bool, error) {
	switch {
	case runID == "" || head.Last == 0:
		return false, nil
	case head.LastRun != "" && head.LastRun != runID:
		return false, nil
	case head.LastRun == runID && !answering:
		return true, nil
	}
	first, last, err := threadlog.TurnRuns(ctx, t.Program.config.Saver, t.ID)
	if answering && first == runID { // as a repetition it would drop the answer
		return false, fmt.Errorf("%w: the RunID %.80q is that of the call which began this turn: give an answer no id, or one of its own", ErrInput, runID)
	}
	return last == runID, err
}

// release closes the session of a run that ended with err, and returns the error to report.
func (t Thread) release(turn *turn, err error) error {
	r := turn.run
	if r.cursor.recorder != nil && r.env.values != nil {
		r.cursor.recorder.countReplay()
	}
	ending := journal.Failed
	switch {
	case turn.untouched:
		ending = journal.Untouched
	case err == nil:
		ending = journal.Finished
	case t.Program.errors.IsPaused(err):
		ending = journal.Paused
	}
	switch closeErr := r.env.session.Close(ending); {
	case closeErr == nil:
		return err
	case errors.Is(closeErr, journal.ErrDueLost):
		return errors.Join(err, closeErr)
	default:
		return closeErr
	}
}
