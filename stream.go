package gyre

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Emit sends data to the run's stream as a custom event, from a node, task or
// tool. It waits while the reader is behind, and does nothing without one.
func Emit(ctx context.Context, data any) {
	if emit := Emitter(ctx, CustomEvents); emit != nil {
		emit(data)
	}
}

// Emitter returns a function that sends events of one mode, or nil if nobody
// reads them. It serves code that sends many, or that is costly to make.
func Emitter(ctx context.Context, mode Mode) func(data any) {
	t := engine.TaskOf(ctx)
	if t == nil || !t.Heard(engine.Mode(mode)) {
		return nil
	}
	type reader struct {
		deliver func(envelope)
		from    origin
	}
	var readers []reader
	path := pathOf(t)
	for _, l := range t.Listeners() {
		if l.Modes&engine.Mode(mode) != 0 {
			sink := l.Sink.(*sink)
			readers = append(readers, reader{sink.deliver, origin{path[sink.depth:], t.Attempt()}})
		}
	}
	return func(data any) {
		if t.Ended() {
			return
		}
		for i := range readers {
			readers[i].deliver(envelope{&readers[i].from, data})
		}
	}
}

// A streamedRun is a run whose config has the sink as its listener.
type streamedRun func(context.Context, *runConfig, *sink) error

// stream starts a run on a goroutine of its own, and yields its events and then
// its error on the caller's. However the loop ends, it stops the run and waits.
func (c *compiled) stream(ctx context.Context, options []RunOption, form form, run streamedRun) iter.Seq2[Event, error] {
	configured := configureRun(options)
	return func(yield func(Event, error) bool) {
		pipe := newPipe()
		sink := &sink{deliver: pipe.send, form: form}
		config := *configured
		config.modes = cmp.Or(config.modes, DefaultEvents)
		config.Listener = &engine.Listener{Sink: sink, Modes: engine.Mode(config.modes)}

		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		err := engine.ErrGoexit
		running.Go(func() {
			defer pipe.close()
			defer c.program.Catch(&err)
			err = run(ctx, &config, sink)
		})
		defer running.Wait()
		defer pipe.close()
		defer cancel()

		for events := pipe.receive(nil); len(events) > 0; events = pipe.receive(events) {
			for i := range events {
				if !yield(events[i].open(), nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// A sink makes the events of one stream. It implements [engine.Sink].
type sink struct {
	deliver func(envelope)
	form    form
	// depth counts the hops that lead to the streamed graph, which paths leave out.
	depth int
}

func (s *sink) send(path Path, attempt int, data any) {
	s.deliver(envelope{&origin{path[s.depth:], attempt}, data})
}

// sendResult sends the last event of a run.
func (s *sink) sendResult(result any) { s.deliver(envelope{new(origin), result}) }

func (s *sink) sendAbout(t *engine.Task, data any) { s.send(pathOf(t), t.Attempt(), data) }

func (s *sink) NodeStarted(t *engine.Task, input engine.StateRef) {
	if shown, err := presenterOf(input, s.form).nodeInput(input); err == nil {
		s.TaskStarted(t, shown)
	}
}

func (s *sink) TaskStarted(t *engine.Task, input any) { s.sendAbout(t, TaskStart{Input: input}) }

func (s *sink) TaskEnded(t *engine.Task, end *engine.TaskEnd) {
	shown := TaskEnd{
		Writes:    showWrites(end.Writes),
		Output:    end.Output,
		Paused:    end.Paused,
		Questions: showQuestions(end.Questions),
		Err:       end.Err,
	}
	for _, next := range end.Next {
		shown.Next = append(shown.Next, Destination(next))
	}
	s.sendAbout(t, shown)
}

func (s *sink) NodeUpdated(t *engine.Task, node string, writes []state.Write) {
	s.sendAbout(t, NodeUpdate{Node: node, Writes: showWrites(writes)})
}

func (s *sink) Values(host *engine.Task, values engine.StateRef) error {
	shown, err := presenterOf(values, s.form).values(values)
	if err != nil {
		return err
	}
	s.send(pathOf(host), 0, shown)
	return nil
}

func (s *sink) Checkpoint(host *engine.Task, snapshot *engine.Snapshot) error {
	shown, err := presenterOf(snapshot.State, s.form).snapshot(snapshot, streamed)
	if err != nil {
		return err
	}
	s.send(pathOf(host), 0, shown)
	return nil
}

func (s *sink) Unjoined(host *engine.Task, joins []threadlog.Join) {
	s.send(pathOf(host), 0, Unjoined{Joins: showJoins(joins)})
}
