package runs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// record adds one of the engine's events to the log.
func (a *attempt) record(event gyre.Event) error {
	entry, err := a.translate(event)
	if err != nil {
		// Only what a node made up, such as a custom event, can lack a JSON form.
		a.Log.Warn("an event was left out of the stream", "run", a.run.ID, "path", event.Path.String(), "error", err)
		return nil
	}
	if entry.Kind == "" {
		return nil
	}
	if a.earlier+a.log.Size() > a.RunEvents {
		return fmt.Errorf("the run was stopped, since its events passed the server's limit of %d bytes (Limits.RunEvents)", a.RunEvents)
	}
	return a.loan.note(a.log.Record(entry))
}

// translate returns an entry without a kind for what no client is told.
func (a *attempt) translate(event gyre.Event) (e events.Entry, err error) {
	e.Namespace, e.Task = locateEvent(event.Path)
	switch data := event.Data.(type) {
	case wire.Snapshot:
		if len(event.Path) == 0 {
			a.checkpoint, a.state = data.ID, wire.Values(&data)
		}
		e = a.graphEntry(events.Checkpoint, e, wire.Values(&data))
		e.Snapshot = new(wire.NewState(a.run.Thread, e.Namespace, &data, false))
		e.Snapshot.Values = nil
	case gyre.Values[json.RawMessage]:
		e = a.graphEntry(events.Values, e, wire.OrEmpty(data.State))
	case gyre.NodeUpdate:
		e.Kind = events.Update
		e.Data, err = data.Writes.MarshalJSON()
	case gyre.TaskStart:
		if a.isShown(event.Path, &e) {
			var input []byte
			input, err = codec.Marshal(data.Input)
			e.Kind, e.State = events.TaskStart, a.stateOf(input)
		}
	case gyre.TaskEnd:
		if a.isShown(event.Path, &e) {
			e.Kind = events.TaskEnd
			e.Result, err = result(&data, event.Attempt)
		}
	case chat.Delta:
		e.Kind, e.Token = events.Token, piece(data.MessageID, data.Index, data.Text)
	case chat.ReasoningDelta:
		e.Kind, e.Token = events.Token, piece(data.MessageID, data.Index, data.Text)
		e.Token.Reasoning = true
	case chat.CallDelta:
		e.Kind, e.Token = events.Token, piece(data.MessageID, data.Index, data.Call.Args)
		e.Token.Call = call(&data.Call, nil)
	case chat.Message:
		e.Kind = events.Message
		e.Data, err = codec.Marshal(data)
	case agent.ToolStart:
		e.Kind, e.Call, e.Data = events.ToolStart, call(&data.Call, nil), wire.Quote(data.Call.Args)
	case agent.ToolProgress:
		e.Kind, e.Call = events.ToolProgress, call(&data.Call, nil)
		e.Data, err = codec.Marshal(data.Value)
	case agent.ToolEnd:
		if e.Kind, e.Call = events.ToolEnd, call(&data.Call, data.Err); data.Err == nil {
			e.Data, err = codec.Marshal(data.Result)
		}
	case gyre.Unjoined:
	default:
		e.Kind = events.Custom
		e.Data, err = codec.Marshal(data)
	}
	return e, err
}

// locateEvent returns the innermost node on a path, and the namespace of its graph.
func locateEvent(path gyre.Path) (namespace []string, task events.Task) {
	for _, hop := range path {
		switch hop.Kind {
		case gyre.NodeHop:
			if task.ID != "" {
				namespace = append(namespace, wire.Segment(task.Node, task.ID))
			}
			task = events.Task{Node: hop.Name, ID: hop.ID, Step: hop.Step}
		case gyre.GraphHop:
			task.ID = hop.ID // a node may run several graphs at once
		case gyre.TaskHop:
		}
	}
	return namespace, task
}

// graphEntry makes an entry about the graph that e's task runs.
func (a *attempt) graphEntry(kind events.Kind, e events.Entry, state json.RawMessage) events.Entry {
	if e.Task.ID != "" {
		e.Namespace = append(e.Namespace, wire.Segment(e.Task.Node, e.Task.ID))
	}
	return events.Entry{Kind: kind, Namespace: e.Namespace, State: a.stateOf(state)}
}

// stateOf notes whether a state is that of the newest checkpoint, where the log can then leave it.
func (a *attempt) stateOf(data []byte) *events.State {
	if bytes.Equal(data, a.state) {
		return events.NewState(data, a.checkpoint)
	}
	return events.NewState(data, "")
}

// isShown reports whether clients count the task at a path as one: a node, or
// what an entrypoint calls. It names the latter in e.
func (a *attempt) isShown(path gyre.Path, e *events.Entry) bool {
	last := path[len(path)-1]
	if last.Kind == gyre.TaskHop && len(path) == 2 && a.Catalog.IsEntrypoint(a.run.Graph) {
		e.Task.Node, e.Task.ID = last.Name, last.ID
		return true
	}
	return last.Kind == gyre.NodeHop
}

func result(end *gyre.TaskEnd, attempt int) (r *events.Result, err error) {
	r = &events.Result{Interrupts: wire.Interrupts(end.Questions), Attempts: attempt}
	if end.Err != nil {
		r.Error = &failure(end.Err).Message
	}
	if end.Output != nil {
		r.Result, err = codec.Marshal(end.Output)
	} else {
		r.Result, err = end.Writes.MarshalJSON()
	}
	return r, err
}

func piece(message string, index int, text string) *events.Piece {
	return &events.Piece{Message: message, Index: index, Text: strings.ToValidUTF8(text, "\uFFFD")}
}

func call(c *chat.ToolCall, err error) *events.Call {
	named := &events.Call{ID: c.ID, Name: c.Name}
	if err != nil {
		named.Error = cmp.Or(failure(err).Message, "failed")
	}
	return named
}
