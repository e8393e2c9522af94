package server

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// An Event is something that a run did.
type Event struct {
	// Node is the innermost one that it happened in.
	Node string
	// InTool marks what happened inside a tool, such as a sub-agent's reply.
	InTool bool
	// Data is a [chat.Delta], [chat.ReasoningDelta], [chat.CallDelta] or whole
	// [chat.Message]; an [agent.ToolStart], [agent.ToolProgress] or [agent.ToolEnd];
	// or an [Update], [Values], [Custom] or [Idle].
	Data any
}

// An Update is the event for a node's writes, as an object of fields.
type Update struct{ Writes json.RawMessage }

// Values is the event for the root graph's state after a step. It costs nothing
// unless it is encoded, which must happen before the next event is taken.
type Values struct{ State json.Marshaler }

// Custom is the event for what a node passed to [gyre.Emit].
type Custom struct{ Value json.RawMessage }

// Idle is the event that says that there are no others for now, so a buffer should be flushed.
type Idle struct {
	// Heartbeat is set every eight seconds while nothing happens, for a connection that must show life.
	Heartbeat bool
}

const heartbeat = 8 * time.Second

// errLeft ends a feed whose reader has left its loop.
var errLeft = errors.New("the reader has left")

// Follow yields a run's events from its first, whichever process executes it.
// When they end without an error, so has the run, and r says how. Leaving the
// loop does not stop the run. Events are kept for [Limits.KeepEvents].
func (r *Run) Follow(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		f := &follower{yield: yield}
		err := f.follow(ctx, r)
		if errors.Is(err, runs.ErrEnded) {
			err = r.Wait(ctx)
		}
		if err != nil && !errors.Is(err, errLeft) {
			yield(Event{}, r.client.refusal(err))
		}
	}
}

// A follower turns the entries of a run's log into events.
type follower struct {
	yield     func(Event, error) bool
	toolNodes [][]string // the path of each node that has run tools
}

func (f *follower) follow(ctx context.Context, r *Run) error {
	feed, err := r.client.runs.Follow(r.stored)
	if err != nil {
		return err
	}
	defer feed.Close()
	beat := time.Tick(heartbeat)
	visit := f.visit
	for changed := true; ; {
		if err := feed.Read(ctx, visit); err != nil {
			return err
		}
		if !f.yield(Event{Data: Idle{Heartbeat: !changed}}, nil) {
			return errLeft
		}
		if changed, err = feed.Wait(ctx, beat); err != nil {
			return err
		}
	}
}

func (f *follower) visit(e *events.Entry) error {
	data, err := dataOf(e)
	if data == nil || err != nil {
		return err
	}
	if !f.yield(Event{Node: e.Task.Node, InTool: f.inTool(e), Data: data}, nil) {
		return errLeft
	}
	return nil
}

// inTool reports whether an entry comes from below a node that runs tools, or from a model that such a node asks.
func (f *follower) inTool(e *events.Entry) bool {
	if len(f.toolNodes) == 0 && e.Kind != events.ToolStart {
		return false
	}
	var path []string
	for _, segment := range e.Namespace {
		path = append(path, events.NodeOf(segment))
	}
	path = append(path, e.Task.Node)
	known := false
	for _, tools := range f.toolNodes {
		if len(path) > len(tools) && slices.Equal(path[:len(tools)], tools) {
			return true
		}
		known = known || slices.Equal(path, tools)
	}
	if !known && e.Kind == events.ToolStart {
		f.toolNodes = append(f.toolNodes, path)
	}
	return known && (e.Kind == events.Token || e.Kind == events.Message)
}

// dataOf returns nil for an entry that is no event.
func dataOf(e *events.Entry) (data any, err error) {
	switch e.Kind {
	case events.Token:
		data = deltaOf(e.Token)
	case events.Message:
		var message chat.Message
		err = codec.Unmarshal(e.Data, &message)
		data = message
	case events.ToolStart:
		call := callOf(e.Call)
		err = codec.Unmarshal(e.Data, &call.Args)
		data = agent.ToolStart{Call: call}
	case events.ToolProgress:
		data = agent.ToolProgress{Call: callOf(e.Call), Value: slices.Clone(e.Data)}
	case events.ToolEnd:
		end := agent.ToolEnd{Call: callOf(e.Call)}
		if e.Call.Error != "" {
			end.Err = errors.New(e.Call.Error)
		} else {
			err = codec.Unmarshal(e.Data, &end.Result)
		}
		data = end
	case events.Update:
		data = Update{Writes: slices.Clone(e.Data)}
	case events.Custom:
		data = Custom{Value: slices.Clone(e.Data)}
	case events.Values:
		if len(e.Namespace) == 0 {
			data = Values{State: e.State}
		}
	default:
	}
	return data, err
}

func deltaOf(p *events.Piece) any {
	delta := chat.Delta{MessageID: p.Message, Index: p.Index, Text: p.Text}
	switch {
	case p.Call != nil:
		call := callOf(p.Call)
		call.Args = p.Text
		return chat.CallDelta{MessageID: p.Message, Index: p.Index, Call: call}
	case p.Reasoning:
		return chat.ReasoningDelta(delta)
	}
	return delta
}

func callOf(c *events.Call) chat.ToolCall { return chat.ToolCall{ID: c.ID, Name: c.Name} }
