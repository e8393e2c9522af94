package gyre

import (
	"context"
	"fmt"
	"iter"

	"github.com/gyregraph/gyre/internal/engine"
)

// A Thread is one conversation or job of a graph, whose state lasts between
// calls and across restarts. It has one run at a time, in all processes.
type Thread[S any] struct {
	thread    engine.Thread
	compiled  *compiled
	presenter *presenter[S]
}

// Thread returns the thread with this id, which comes to exist with its first
// input. The graph needs a saver.
func (g *Graph[S]) Thread(id string) *Thread[S] {
	return &Thread[S]{engine.Thread{Program: g.compiled.program, ID: id}, g.compiled, g.presenter}
}

// At returns the thread as of a checkpoint. Continuing it runs that
// checkpoint's tasks afresh, and new input or an edit branches off there. Old
// checkpoints stay, and the newest becomes the head.
func (t *Thread[S]) At(checkpointID string) *Thread[S] {
	at := *t
	at.thread.At = checkpointID
	return &at
}

// Invoke takes a turn and returns the state after it. Each step is stored
// before the next begins. If the run pauses, the error is a [*Paused].
//
// The input is an update of the thread's state, and starts a new turn even if
// it writes nothing: pending tasks and their questions are dropped. A nil input
// continues the thread where it stopped; see [Answer], [Input] and [AlsoRun].
func (t *Thread[S]) Invoke(ctx context.Context, input func(*S) Update, options ...RunOption) (out S, err error) {
	err = t.run(ctx, input, configureRun(options), func(s engine.StateRef) (err error) {
		out, err = t.presenter.show(s, copied)
		return err
	})
	return out, err
}

// Stream is like [Thread.Invoke], but yields events as [Graph.Stream] does.
func (t *Thread[S]) Stream(ctx context.Context, input func(*S) Update, options ...RunOption) iter.Seq2[Event, error] {
	return t.compiled.stream(ctx, options, t.presenter.form, func(ctx context.Context, config *runConfig, sink *sink) error {
		var result any
		err := t.run(ctx, input, config, func(s engine.StateRef) (err error) {
			if config.modes&ResultEvents != 0 {
				result, err = t.presenter.result(s)
			}
			return err
		})
		// The thread is free by now, so the reader may start the next turn at once.
		if result != nil && (err == nil || isPaused(err)) {
			sink.sendResult(result)
		}
		return err
	})
}

// run takes a turn, and calls show with the state that it ends in.
func (t *Thread[S]) run(ctx context.Context, input func(*S) Update, config *runConfig, show func(engine.StateRef) error) (err error) {
	var body engine.Body
	if input != nil {
		body = inputBody(input)
	}
	if err := t.thread.CheckRun(body, &config.RunConfig); err != nil {
		return err
	}
	if len(config.Answers)+len(config.Updates) > 0 {
		signed := *config
		signed.By = Identity(ctx)
		config = &signed
	}
	ctx, end := t.compiled.observeRun(ctx, config, t.thread.ID)
	err = engine.ErrGoexit
	defer func() { end(err) }()
	return t.describe(t.thread.Run(ctx, body, &config.RunConfig, show))
}

// Edit saves an update as if the node that wrote last had just returned it, and
// returns the new checkpoint's id. See [Thread.EditAs]. Amid sends of which only
// some have finished, it stands for no node, and leaves the step as it is.
func (t *Thread[S]) Edit(ctx context.Context, update func(*S) Update) (string, error) {
	return t.EditAs(ctx, "", update)
}

// EditAs saves an update as if a node had just returned it, and returns the new
// checkpoint's id. Reducers apply. The node counts as run, and where its edges
// and routers now lead replaces what it had scheduled; if only one task is
// pending, it replaces that. The [Provisional] updates of replaced tasks apply
// first. Other branches keep their tasks and questions, and a task that is
// scheduled again goes on waiting for its deadline or signal.
//
// An edit as [End] drops every pending task and question, so the turn is over.
func (t *Thread[S]) EditAs(ctx context.Context, node string, update func(*S) Update) (id string, err error) {
	id, err = t.thread.Edit(ctx, node, inputBody(update), Identity(ctx))
	return id, t.describe(err)
}

// describe names the thread in an error, unless that is nil or the run's own pause.
func (t *Thread[S]) describe(err error) error {
	if _, paused := err.(*Paused); paused || err == nil { //nolint:errorlint // a wrapped pause is a part of a failure
		return err
	}
	return fmt.Errorf("thread %.80q: %w", t.thread.ID, err)
}
