package engine

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Thread names one thread of a program.
type Thread struct {
	Program *Program
	ID      string
	// At is the id of a checkpoint, or empty for the head.
	At string
}

// Check says why the thread cannot be used at all, or returns nil.
func (t Thread) Check() error {
	if t.Program.threads == nil {
		return ErrNoThread
	}
	if err := threadlog.CheckThreadID(t.ID); err != nil {
		return fmt.Errorf("%w: %w", ErrInput, err)
	}
	return nil
}

// CheckRun finds the mistakes in the options of a call of [Thread.Run].
func (t Thread) CheckRun(input Body, config *RunConfig) error {
	if err := t.Program.CheckControls(&config.Controls); err != nil {
		return err
	}
	if input != nil && len(config.Answers)+len(config.AlsoRun) > 0 {
		return fmt.Errorf("%w: new input drops the pending tasks, so Answer and AlsoRun need a nil input", ErrInput)
	}
	if !utf8.ValidString(config.RunID) {
		return fmt.Errorf("%w: the run's id is not UTF-8", ErrInput)
	}
	return nil
}

// Run starts a new turn with the input, or continues the thread if that is nil.
// While it still holds the thread, it calls show with the state that the run ends in.
func (t Thread) Run(ctx context.Context, input Body, config *RunConfig, show func(StateRef) error) error {
	return t.hold(ctx, config, func(r *run, from entry) error {
		turn := turn{run: r, config: config, forks: from == atEarlier}
		var err error
		switch {
		case from == atOwnRun:
			turn.config = noOptions // the earlier try has stored them
			err = turn.resume()
		case input != nil:
			err = turn.begin(input)
		case r.cursor.hasCheckpoint():
			err = turn.resume()
		default:
			return fmt.Errorf("%w, so there is nothing to continue: give it input", checkpoint.ErrNotFound)
		}
		return turn.conclude(err, show)
	})
}

// Edit saves an update as if a node had just returned it, and returns the new
// checkpoint's id. Without a name, the node is the one that wrote last.
func (t Thread) Edit(ctx context.Context, node string, update Body) (id string, err error) {
	err = t.hold(ctx, noOptions, func(r *run, from entry) error {
		e := edit{cursor: &r.cursor, keepsProgress: from != atEarlier}
		if err := e.save(node, update); err != nil {
			return err
		}
		id = r.cursor.origin.String()
		return nil
	})
	return id, err
}

// An entry says where a call comes into a thread.
type entry uint8

const (
	atHead    entry = iota
	atEarlier       // a checkpoint that the caller named
	atOwnRun        // the head, which a call with the same run id wrote
)

// hold claims the thread, and calls work with a run whose cursor is at its checkpoint.
func (t Thread) hold(ctx context.Context, config *RunConfig, work func(*run, entry) error) (err error) {
	if err := t.Check(); err != nil {
		return err
	}
	session, err := t.Program.threads.Open(ctx, t.ID, config.RunID, config.Wait)
	if err != nil {
		return err
	}
	r := t.Program.newRun(session.Context(), nil, config)
	r.env.session = session
	err = ErrGoexit
	defer func() { err = t.release(r, err) }()
	defer t.Program.Catch(&err)

	from, enterErr := t.enter(r, config)
	if enterErr != nil {
		return enterErr
	}
	r.env.values.Watch() // the functions that make input and edits get views too
	err = work(r, from)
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
	// A call that names a checkpoint may still belong at the head: if it is
	// repeated, or if it names the head in order to answer it.
	if t.At == "" || config.RunID != "" || answering {
		head, err := session.Head()
		if err != nil {
			return nil, atHead, err
		}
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
	}
	earlier, err := session.Rewind(t.At)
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
func (t Thread) release(r *run, err error) error {
	if r.cursor.recorder != nil && r.env.values != nil {
		r.cursor.recorder.countReplay()
	}
	ending := journal.Failed
	switch {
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
