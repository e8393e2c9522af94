package gyre

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"
)

// A Thread is one conversation or job of a graph, whose state lasts between
// calls and across restarts. It has one run at a time, in all processes.
type Thread[S any] struct {
	thread
	face *face[S]
}

// A thread is a Thread without its type.
type thread struct {
	prog *program
	id   string
	at   string // a checkpoint, or the head if empty
}

// Thread returns the thread with this id, which comes to exist with its first
// input. The graph needs a saver.
func (g *Graph[S]) Thread(id string) *Thread[S] {
	return &Thread[S]{thread{prog: g.prog, id: id}, g.face}
}

// At returns the thread as of a checkpoint. Continuing it runs that
// checkpoint's tasks afresh, and new input or an edit branches off there. Old
// checkpoints stay, and the newest becomes the head.
func (t *Thread[S]) At(checkpointID string) *Thread[S] {
	return &Thread[S]{thread{t.prog, t.id, checkpointID}, t.face}
}

// Invoke takes a turn and returns the state after it. Each step is stored
// before the next begins. If the run pauses, the error is a [*Paused].
//
// The input is an update of the thread's state, and starts a new turn even if
// it writes nothing: pending tasks and their questions are dropped. A nil input
// continues the thread where it stopped; see [Answer], [Input] and [AlsoRun].
func (t *Thread[S]) Invoke(ctx context.Context, input func(*S) Update, options ...RunOption) (out S, err error) {
	err = t.run(ctx, t.inputs(input), configureRun(options), nil, func(s sight) (err error) {
		out, err = t.face.show(s, copied)
		return err
	})
	return out, err
}

// Stream is like [Thread.Invoke], but yields events as [Graph.Stream] does.
func (t *Thread[S]) Stream(ctx context.Context, input func(*S) Update, options ...RunOption) iter.Seq2[Event, error] {
	config := configureRun(options)
	return stream(ctx, config, t.face.json, func(ctx context.Context, l *listener) error {
		var result any
		err := t.run(ctx, t.inputs(input), config, l, func(s sight) (err error) {
			if l.modes&ResultEvents != 0 {
				result, err = t.face.result(s)
			}
			return err
		})
		// The thread is free by now, so the reader may start the next turn at once.
		if _, paused := errors.AsType[*Paused](err); result != nil && (err == nil || paused) {
			l.pipe.send(Event{Data: result})
		}
		return err
	})
}

func (t *Thread[S]) inputs(input func(*S) Update) []inputFunc {
	if input == nil {
		return nil
	}
	return []inputFunc{eraseInput(input)}
}

// run takes a turn, and shows the state that it ends in while it holds the thread.
func (t *thread) run(ctx context.Context, input []inputFunc, config *runConfig, l *listener, show func(sight) error) (err error) {
	if err := errors.Join(t.prog.check(&config.controls)...); err != nil {
		return err
	}
	if input != nil && len(config.answers)+len(config.alsoRun) > 0 {
		return fmt.Errorf("%w: new input drops the pending tasks, so Answer and AlsoRun need a nil input", ErrInput)
	}
	if !utf8.ValidString(config.runID) {
		return fmt.Errorf("%w: the run's id is not UTF-8", ErrInput)
	}
	ctx, end := t.prog.observe(ctx, config, t.id)
	err = errGoexit
	defer func() { end(err) }()
	return t.withRun(ctx, config, l, func(r *run, how entry) error {
		var err error
		switch {
		case how == repeating:
			err = r.proceed(&noOptions, false)
		case input != nil:
			err = r.newTurn(append(input, config.input...))
		case r.log.current == nil:
			return fmt.Errorf("%w, so there is nothing to continue: give it input", ErrNotFound)
		default:
			err = r.proceed(config, how == replaying)
		}
		return r.conclude(err, show)
	})
}

// conclude shows the state that a thread's run ends in, and describes a pause.
func (r *run) conclude(err error, show func(sight) error) error {
	final := r.values.current()
	switch {
	case IsPause(err):
		if final, err = r.pause(); final.IsNil() {
			return err
		}
	case err != nil:
		if !r.values.unsaved {
			_ = show(final) // the run's own error matters more
		}
		return err
	}
	if showErr := show(final); showErr != nil {
		return showErr
	}
	return err
}

// pause stores the pause, and returns the state with the finished tasks' writes and a *Paused.
func (r *run) pause() (sight, error) {
	s := r.session
	if len(r.log.host.Children) > 0 {
		if err := s.withdraw(); err != nil {
			return sight{}, err
		}
	}
	if err := s.flush(); err != nil {
		return sight{}, err
	}
	s.mu.Lock()
	at, finished, err := r.prog.position(s.thread, r.log.host, true)
	s.mu.Unlock()
	if err != nil {
		return sight{}, err
	}
	visible := r.values.visible(finished)
	if len(finished) > 0 {
		if err := r.emitValues(visible); err != nil {
			return sight{}, err
		}
	}
	return visible, &Paused{Questions: at.Questions, Next: at.Next, Due: at.Due}
}
