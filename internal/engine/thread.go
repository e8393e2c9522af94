package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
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
	if config.Wake && (input != nil || t.At != "" || len(config.Answers)+len(config.AlsoRun)+len(config.Updates) > 0) {
		return fmt.Errorf("%w: Wake takes no input, answer or checkpoint", ErrInput)
	}
	if !utf8.ValidString(config.RunID) {
		return fmt.Errorf("%w: the run's id is not UTF-8", ErrInput)
	}
	return nil
}

// Run starts a new turn with the input, or continues the thread if that is nil.
// While it still holds the thread, it calls show with the state that the run ends in.
func (t Thread) Run(ctx context.Context, input Body, config *RunConfig, show func(StateRef) error) error {
	if t.answersThroughInbox(config) {
		return t.runWithAnswers(ctx, config, show)
	}
	call := threadCall{input: input, config: config, show: show, began: time.Now()}
	for {
		err := t.take(ctx, call)
		switch {
		case !errors.Is(err, journal.ErrOvertaken):
			return err
		case len(config.Answers) > 0:
			return answeredTwice()
		case input == nil || t.At != "":
			return answerInTheWay()
		}
		// An answer that was accepted is owed its effect, so that comes before the new turn.
		err = t.take(ctx, call.waking())
		if err != nil && !t.Program.errors.IsPaused(err) {
			return fmt.Errorf("the input was not taken, since an earlier answer came first: %w", err)
		}
		call.waited = true
	}
}

// Neither of these errors wraps [journal.ErrOvertaken]. A node may get one from another
// thread and return it, and the node's own run must not take that for its session's.

func answerInTheWay() error {
	return fmt.Errorf("%w: %s, so continue the thread first", checkpoint.ErrBusy, journal.ErrOvertaken.Error())
}

func answeredTwice() error { return fmt.Errorf("%w: %s", ErrNoQuestion, journal.ErrOvertaken.Error()) }

// A threadCall is one call of [Thread.Run].
type threadCall struct {
	input  Body
	config *RunConfig
	show   func(StateRef) error
	began  time.Time
	// waited is set if other work has been done on the thread since the call began.
	waited bool
	// handed holds the answers that the call left in the inbox for the thread's holder.
	handed []Answer
}

// waking returns a call that only wakes the thread, on behalf of c.
func (c threadCall) waking() threadCall {
	config := &RunConfig{Controls: c.config.Controls, Listener: c.config.Listener, Drain: c.config.Drain, Wake: true, Wait: true}
	if c.config.RunID != "" {
		config.RunID = c.config.RunID + wakingSuffix
	}
	return threadCall{config: config, show: c.show}
}

const wakingSuffix = "/wake"

// wakingWasCutOff reports whether an earlier try of the call was the last to
// write, and got no further than waking the thread.
func (c threadCall) wakingWasCutOff(lastRun string) bool {
	return !c.waited && c.config.RunID != "" && lastRun == c.config.RunID+wakingSuffix
}

// answersUntaken reports whether the holder ended or died without an answer that the call handed it.
func (c threadCall) answersUntaken(root *threadlog.Progress) bool {
	return len(c.handed) > 0 && len(waitsAt(root, questionsOf(c.handed))) > 0
}

// take claims the thread, and takes a turn on it.
func (t Thread) take(ctx context.Context, call threadCall) error {
	return t.hold(ctx, call.config, func(turn *turn, from entry) error {
		if call.waited || turn.run.env.session.Waited() {
			turn.sent = call.began
		}
		if call.answersUntaken(turn.run.cursor.recorder.host) {
			turn.config.Wake = false // as if the call had found the thread free
		}
		var err error
		switch {
		case from == atOwnRun:
			turn.config = &RunConfig{Wake: call.config.Wake} // the earlier try has stored the rest
			err = turn.resume()
		case call.input != nil && call.wakingWasCutOff(turn.run.env.session.LastRun()):
			return journal.ErrOvertaken
		case call.input != nil:
			err = turn.begin(call.input)
		case turn.run.cursor.hasCheckpoint():
			err = turn.resume()
		default:
			err = turn.beginWithPosts()
			if !turn.run.cursor.hasCheckpoint() {
				return err
			}
		}
		return turn.conclude(err, call.show)
	})
}

// answersThroughInbox reports whether a call may hand its answers to a run that holds the thread.
func (t Thread) answersThroughInbox(config *RunConfig) bool {
	_, hasInbox := t.Program.config.Saver.(checkpoint.Inbox)
	onlyAnswers := len(config.Answers) > 0 && len(config.Updates)+len(config.AlsoRun) == 0
	return hasInbox && onlyAnswers && t.At == "" && config.RunID == ""
}

// runWithAnswers continues the thread with answers. If it is running, they go
// through the inbox at once, and the call then waits for that run to end. If that
// run took them, the call only wakes the thread, or it might pass a breakpoint.
func (t Thread) runWithAnswers(ctx context.Context, config *RunConfig, show func(StateRef) error) error {
	immediate := *config
	immediate.Wait = false
	call := threadCall{config: &immediate, show: show}
	err := t.take(ctx, call)
	_, unclaimed := err.(claimError) //nolint:errorlint // a wrapped one is a node's, from another thread
	switch {
	case errors.Is(err, journal.ErrOvertaken):
		return answeredTwice()
	case !unclaimed || !errors.Is(err, checkpoint.ErrBusy):
		return err
	}
	if err := t.Answer(ctx, config.By, config.Answers...); err != nil {
		return err
	}
	call = call.waking()
	call.handed = config.Answers
	return t.take(ctx, call)
}

// A claimError is the failure to claim a thread, as opposed to that of something which ran on it.
type claimError struct{ error }

func (e claimError) Unwrap() error { return e.error }

// Edit saves an update as if a node had just returned it, and returns the new
// checkpoint's id. Without a name, the node is the one that wrote last. by is the editor's identity.
func (t Thread) Edit(ctx context.Context, node string, update Body, by string) (id string, err error) {
	err = t.hold(ctx, noOptions, func(turn *turn, from entry) error {
		e := edit{cursor: &turn.run.cursor, keepsProgress: from != atEarlier, by: by}
		if err := e.save(node, update); err != nil {
			return err
		}
		id = e.origin.String()
		return nil
	})
	switch {
	case errors.Is(err, journal.ErrOvertaken):
		return "", answerInTheWay()
	case err != nil:
		return "", err
	}
	return id, nil
}
