// Package gyretest tests graphs. [Run] runs one node alone, to see what it writes
// and where it leads. [Replay] runs a whole graph against a recorded thread.
package gyretest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// A Result is what a node did.
type Result[S any] struct {
	// State is the state after the node's writes went through their reducers.
	State S
	// Writes leaves out private and unsaved fields.
	Writes gyre.Writes
	// Next is where the node's edges, routers and update lead, [gyre.End] aside.
	Next []gyre.Destination
	// Emitted holds what the node passed to [gyre.Emit].
	Emitted []any
	// Questions is set if the node paused for one beyond the given answers.
	Questions []gyre.Question
}

// Run runs the tasks that a route leads to, such as gyre.Goto("review") or
// worker.Send(item), and no others. The state is written as [gyre.Graph.Invoke]
// writes its input. The node's options, such as retries, apply, and its
// questions get the answers in order.
func Run[S any](ctx context.Context, graph *gyre.Graph[S], route gyre.Route, state S, answers ...any) (Result[S], error) {
	var result Result[S]
	options := []gyre.RunOption{
		gyre.Only(route), gyre.BreakBefore(), gyre.BreakAfter(),
		gyre.Events(gyre.TaskEvents | gyre.CustomEvents | gyre.ResultEvents),
	}
	saving, err := graph.With(gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil { // its state cannot be saved, so it cannot pause either
		err = result.read(graph.Stream(ctx, state, options...))
		return result, err
	}
	input, err := saving.Input(state)
	if err != nil {
		return result, err
	}
	thread := saving.Thread("test")
	err = result.read(thread.Stream(ctx, input, options...))
	for _, answer := range answers {
		if err != nil || len(result.Questions) == 0 {
			return result, cmp.Or(err, fmt.Errorf("nothing asked for the answer %v", answer))
		}
		err = result.read(thread.Stream(ctx, nil, append(options, gyre.Answer(result.Questions[0].ID, answer))...))
	}
	if err != nil {
		return result, err
	}
	snapshot, err := thread.State(ctx) // unlike a stream, it has the private fields
	result.State = snapshot.State
	return result, err
}

func (r *Result[S]) read(events iter.Seq2[gyre.Event, error]) error {
	r.Emitted, r.Questions = nil, nil // after an answer the node starts over
	for event, err := range events {
		if paused, ok := errors.AsType[*gyre.Paused](err); ok {
			r.Questions = paused.Questions
			return nil
		} else if err != nil {
			return err
		}
		switch data := event.Data.(type) {
		case gyre.TaskEnd:
			if len(event.Path) == 1 {
				r.Writes, r.Next = append(r.Writes, data.Writes...), append(r.Next, data.Next...)
			}
		case gyre.Result[S]:
			r.State = data.State
		case gyre.TaskStart, gyre.Unjoined:
		default:
			r.Emitted = append(r.Emitted, data)
		}
	}
	return nil
}
