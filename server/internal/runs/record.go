package runs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// How long an event waits for others to share its commit.
const (
	liveLinger       = time.Millisecond
	backgroundLinger = 40 * time.Millisecond
)

// A recording turns the engine's events of one attempt into entries of the thread's log.
type recording struct {
	service *Service
	loan    *loan
	run     *ledger.Run
	log     *events.Recorder
	earlier int64 // the bytes that other attempts logged

	// Where the root graph was last seen.
	checkpoint string
	state      json.RawMessage
}

func (a *attempt) newRecording(ctx context.Context) *recording {
	s := a.service
	linger := backgroundLinger
	if a.request.Live {
		linger = liveLinger
	}
	log := events.NewRecorder(a.run.Thread, a.run.ID, a.thread.Seq, linger, func(batch ledger.Batch) error {
		defer s.hub.Notify(a.run.Thread)
		return s.ledger.Append(ctx, batch, a.run.Attempt)
	})
	return &recording{service: s, loan: a.loan, run: &a.run, log: log}
}

func (r *recording) begin(request *Request) error {
	return r.log.Record(events.Entry{Kind: events.Begin, Begin: &events.Beginning{
		Attempt:   r.run.Attempt,
		Graph:     r.run.Graph,
		Assistant: request.Assistant,
		Tags:      request.Config.Tags,
		Answered:  slices.Sorted(maps.Keys(request.Answers)),
		Extra:     request.Extra,
	}})
}

// close stores nothing more, and returns the entries that are still to be stored.
func (r *recording) close() (ledger.Batch, error) { return r.log.Close() }

// stream runs a thread, and records its events.
func (r *recording) stream(ctx context.Context, thread *gyre.Thread[json.RawMessage], request *Request, input update, options []gyre.RunOption) error {
	if r.run.Attempt > 1 {
		if err := r.backfill(context.WithoutCancel(ctx), thread); err != nil {
			return err
		}
	}
	if request.Checkpoint != "" {
		thread = thread.At(request.Checkpoint)
	} else if input == nil && r.run.Attempt == 1 {
		// A run that continues shows its state before it has a checkpoint of its own.
		head, _ := thread.State(ctx) // the run fails in the same way
		r.checkpoint = head.ID
		r.state = rawjson.OrEmpty(head.State)
	}
	modes := gyre.UpdateEvents | gyre.ValueEvents | gyre.CheckpointEvents | gyre.TokenEvents | gyre.ToolEvents |
		gyre.CustomEvents | gyre.SubgraphEvents
	if request.TaskEvents {
		modes |= gyre.TaskEvents
	}
	for event, err := range thread.Stream(ctx, input, append(options, gyre.Events(modes))...) {
		if err != nil {
			return err
		}
		if err := r.record(event); err != nil {
			return err
		}
	}
	return nil
}

// record adds one of the engine's events to the log.
func (r *recording) record(event gyre.Event) error {
	entry, err := r.translate(event)
	if err != nil {
		// Only what a node made up, such as a custom event, can lack a JSON form.
		r.service.log.Warn("an event was left out of the stream", "run", r.run.ID, "path", event.Path.String(), "error", err)
		return nil
	}
	if entry.Kind == "" {
		return nil
	}
	if limit := r.service.limits.RunEvents; r.earlier+r.log.Size() > limit {
		return fmt.Errorf("the run was stopped, since its events passed the server's limit of %d bytes (Limits.RunEvents)", limit)
	}
	return r.loan.note(r.log.Record(entry))
}

// translate returns an entry without a kind for what no client is told.
func (r *recording) translate(event gyre.Event) (e events.Entry, err error) {
	e.Namespace, e.Task = locateEvent(event.Path)
	switch data := event.Data.(type) {
	case Snapshot:
		if len(event.Path) == 0 {
			r.checkpoint = data.ID
			r.state = rawjson.OrEmpty(data.State)
		}
		e = r.graphEntry(events.Checkpoint, e, rawjson.OrEmpty(data.State))
		e.Position, err = events.PositionOf(&data.Position)
	case gyre.Values[json.RawMessage]:
		e = r.graphEntry(events.Values, e, rawjson.OrEmpty(data.State))
	case gyre.NodeUpdate:
		e.Kind = events.Update
		e.Data, err = data.Writes.MarshalJSON()
	case gyre.TaskStart:
		if r.isShown(event.Path, &e) {
			var input []byte
			input, err = codec.Marshal(data.Input)
			e.Kind = events.TaskStart
			e.State = r.stateOf(input)
		}
	case gyre.TaskEnd:
		if r.isShown(event.Path, &e) {
			e.Kind = events.TaskEnd
			e.Result, err = taskResult(&data, event.Attempt)
		}
	case chat.Delta:
		e.Kind = events.Token
		e.Token = piece(data.MessageID, data.Index, data.Text)
	case chat.ReasoningDelta:
		e.Kind = events.Token
		e.Token = piece(data.MessageID, data.Index, data.Text)
		e.Token.Reasoning = true
	case chat.CallDelta:
		e.Kind = events.Token
		e.Token = piece(data.MessageID, data.Index, data.Call.Args)
		e.Token.Call = toolCall(&data.Call, nil)
	case chat.Message:
		e.Kind = events.Message
		e.Data, err = codec.Marshal(data)
	case agent.ToolStart:
		e.Kind = events.ToolStart
		e.Call = toolCall(&data.Call, nil)
		e.Data = rawjson.Quote(data.Call.Args)
	case agent.ToolProgress:
		e.Kind = events.ToolProgress
		e.Call = toolCall(&data.Call, nil)
		e.Data, err = codec.Marshal(data.Value)
	case agent.ToolEnd:
		e.Kind = events.ToolEnd
		e.Call = toolCall(&data.Call, data.Err)
		if data.Err == nil {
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
				namespace = append(namespace, events.Segment(task.Node, task.ID))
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
func (r *recording) graphEntry(kind events.Kind, e events.Entry, state json.RawMessage) events.Entry {
	if e.Task.ID != "" {
		e.Namespace = append(e.Namespace, events.Segment(e.Task.Node, e.Task.ID))
	}
	return events.Entry{Kind: kind, Namespace: e.Namespace, State: r.stateOf(state)}
}

// stateOf notes whether a state is that of the newest checkpoint, where the log can then leave it.
func (r *recording) stateOf(data []byte) *events.State {
	if bytes.Equal(data, r.state) {
		return events.NewState(data, r.checkpoint)
	}
	return events.NewState(data, "")
}

// isShown reports whether clients count the task at a path as one: a node, or
// what an entrypoint calls. It names the latter in e.
func (r *recording) isShown(path gyre.Path, e *events.Entry) bool {
	last := path[len(path)-1]
	if last.Kind == gyre.TaskHop && len(path) == 2 && r.service.catalog.IsEntrypoint(r.run.Graph) {
		e.Task.Node = last.Name
		e.Task.ID = last.ID
		return true
	}
	return last.Kind == gyre.NodeHop
}

func taskResult(end *gyre.TaskEnd, attempt int) (result *events.Result, err error) {
	result = &events.Result{Questions: events.QuestionsOf(end.Questions), Attempts: attempt}
	if end.Err != nil {
		result.Error = &events.FailureOf(end.Err).Message
	}
	if end.Output != nil {
		result.Output, err = codec.Marshal(end.Output)
	} else {
		result.Output, err = end.Writes.MarshalJSON()
	}
	return result, err
}

func piece(message string, index int, text string) *events.Piece {
	return &events.Piece{Message: message, Index: index, Text: strings.ToValidUTF8(text, "\uFFFD")}
}

func toolCall(c *chat.ToolCall, err error) *events.Call {
	call := &events.Call{ID: c.ID, Name: c.Name}
	if err != nil {
		call.Error = cmp.Or(events.FailureOf(err).Message, "failed")
	}
	return call
}
