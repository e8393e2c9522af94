package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A source gets a reader what entries point at in their thread, as today's graph shows it.
type source struct {
	log    *Log
	thread string

	past   *engine.Past // for the graph of the run being read, or nil if that is not served
	joiner *threadlog.Joiner
}

// note learns from an entry which graph the following ones are about.
func (s *source) note(e *Entry) {
	if e.Begin == nil {
		return
	}
	program := s.log.program(e.Begin.Graph)
	switch {
	case program == nil:
		s.past = nil
	case s.past == nil || s.past.Thread.Program != program:
		s.past = &engine.Past{Thread: engine.Thread{Program: program, ID: s.thread}}
	}
}

// state returns a recorded state as one that can be encoded.
func (s *source) state(ctx context.Context, recorded *State) *State {
	past := s.past
	return &State{encode: sync.OnceValues(func() ([][]byte, error) {
		if frozen := recorded.frozen.Load(); frozen != nil {
			return frozen.Parts()
		}
		return readState(ctx, past, recorded.pointer)
	})}
}

func readState(ctx context.Context, past *engine.Past, at pointer) ([][]byte, error) {
	if past == nil {
		return nil, ErrGone
	}
	frozen, err := past.State(ctx, at.Checkpoint, at.Through)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return nil, ErrGone
	}
	if err != nil {
		return nil, err
	}
	return frozen.Parts()
}

// fillValue gives a stored entry its value.
func (s *source) fillValue(ctx context.Context, e *Entry, parts []threadlog.Part) error {
	if len(parts) == 0 {
		return nil
	}
	if s.joiner == nil {
		s.joiner = threadlog.NewJoiner(s.log.saver, s.thread)
	}
	value, err := s.joiner.Join(ctx, parts)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return ErrGone
	}
	if e.Result != nil {
		e.Result.Output = value
	} else {
		e.Data = value
	}
	return err
}

// loader reads the states that format 1 left in their checkpoints.
func (s *source) loader(ctx context.Context) loader {
	return func(id string) ([]byte, error) {
		var at pointer
		if err := at.Checkpoint.UnmarshalText([]byte(id)); err != nil {
			return nil, ErrGone
		}
		parts, err := readState(ctx, s.past, at)
		return bytes.Join(parts, nil), err
	}
}

// patchedState returns a state of format 1 as one that can be encoded.
func (s *source) patchedState(namespace []string, state *patched) *State {
	program := s.programAt(namespace)
	return &State{encode: func() ([][]byte, error) {
		state.resolve()
		return [][]byte{withoutPrivate(program, state.data)}, state.err
	}}
}

// hidePrivate takes out of a stored entry the fields that have become private since it was recorded.
func (s *source) hidePrivate(e *Entry) {
	switch e.Kind {
	case Update, TaskStart:
		e.Data = withoutPrivate(s.programAt(e.Namespace), e.Data)
	case TaskEnd:
		e.Result.Output = withoutPrivate(s.programAt(e.Namespace), e.Result.Output)
	case Checkpoint:
		for i := range e.Position.Tasks {
			task := &e.Position.Tasks[i]
			task.Writes = withoutPrivate(s.programAt(e.Namespace), task.Writes)
		}
	default:
	}
}

// programAt returns the subgraph at a namespace or, where that is not known, the
// nearest graph around it. It returns nil if the run's graph is not served.
func (s *source) programAt(namespace []string) *engine.Program {
	if s.past == nil {
		return nil
	}
	program := s.past.Thread.Program
	for _, segment := range namespace {
		inner := program.Subgraph(NodeOf(segment))
		if inner == nil {
			break
		}
		program = inner
	}
	return program
}

// withoutPrivate returns a state or writes without the members that a graph keeps private.
func withoutPrivate(program *engine.Program, object json.RawMessage) json.RawMessage {
	if program == nil || program.IsEntrypoint() || !slices.ContainsFunc(program.Schema().Fields, isPrivate) {
		return object
	}
	return rawjson.Without(object, func(name string) bool { return isPrivate(program.Schema().Named(name)) })
}

func isPrivate(f *state.Field) bool { return f != nil && f.Private }
