package runs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/hosting"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A recording turns the engine's events of one attempt into entries of the thread's log.
type recording struct {
	service *Service
	loan    *loan
	run     *ledger.Run
	log     *events.Recorder
	earlier int64 // the bytes that other attempts logged

	// last is the root graph's newest checkpoint that the attempt saved, or nil.
	// Only the goroutine of that graph's run sets it.
	last *Snapshot
}

func (a *attempt) newRecording() *recording {
	log := a.service.events.Record(&a.run, a.thread.Seq, a.loan.Thread().Last, a.request.Live)
	a.loan.onStored = log.NoteRows
	return &recording{service: a.service, loan: a.loan, run: &a.run, log: log}
}

// newBeginning returns the first entry of an attempt.
func newBeginning(attempt int, graph string, request *Request) *events.Entry {
	return &events.Entry{Kind: events.Begin, Begin: &events.Beginning{
		Attempt:   attempt,
		Graph:     graph,
		Assistant: request.Assistant,
		Tags:      request.Config.Tags,
		Answered:  slices.Sorted(maps.Keys(request.Answers)),
		Extra:     request.Extra,
	}}
}

// stream runs a thread, and records its events.
func (r *recording) stream(ctx context.Context, thread *gyre.Thread[*State], request *Request, input update, options []gyre.RunOption) error {
	if r.run.Attempt > 1 {
		if err := r.backfill(context.WithoutCancel(ctx), thread); err != nil {
			return err
		}
	}
	if request.Checkpoint != "" {
		thread = thread.At(request.Checkpoint)
	}
	modes := gyre.UpdateEvents | gyre.ValueEvents | gyre.CheckpointEvents | gyre.TokenEvents | gyre.ToolEvents |
		gyre.CustomEvents | gyre.SubgraphEvents
	if request.TaskEvents {
		modes |= gyre.TaskEvents
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure atomic.Pointer[error]
	listen := hosting.Listen(func(event gyre.Event) {
		if err := r.record(event); err != nil {
			failure.CompareAndSwap(nil, new(err))
			stop()
		}
	})
	_, err := thread.Invoke(ctx, frozenUpdate(input), append(options, gyre.Events(modes), listen.(gyre.RunOption))...)
	if failed := failure.Load(); failed != nil {
		return *failed
	}
	return err
}

// record adds one of the engine's events to the log. Parallel tasks call it at once.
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
	return r.loan.note(r.log.Add(entry))
}

// translate returns an entry without a kind for what no client is told.
func (r *recording) translate(event gyre.Event) (e *events.Entry, err error) {
	e = new(events.Entry)
	e.Namespace, e.Task = locateEvent(event.Path)
	switch data := event.Data.(type) {
	case Snapshot:
		if len(event.Path) == 0 {
			r.last = new(data)
		}
		aboutGraph(e, events.Checkpoint, data.State)
		e.Position, err = events.PositionOf(&data.Position)
	case gyre.Values[*State]:
		aboutGraph(e, events.Values, data.State)
	case gyre.NodeUpdate:
		e.Kind = events.Update
		e.Data, err = data.Writes.MarshalJSON()
	case gyre.TaskStart:
		if r.isShown(event.Path, e) {
			e.Kind = events.TaskStart
			err = setInput(e, data.Input)
		}
	case gyre.TaskEnd:
		if r.isShown(event.Path, e) {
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
		e.Data, err = state.MarshalPublic(data.Value)
	case agent.ToolEnd:
		e.Kind = events.ToolEnd
		e.Call = toolCall(&data.Call, data.Err)
		if data.Err == nil {
			e.Data, err = codec.Marshal(data.Result)
		}
	case chat.CitationDelta: // the whole message has it
	case gyre.Unjoined:
	default:
		e.Kind = events.Custom
		e.Data, err = state.MarshalPublic(data)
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

// aboutGraph makes e an entry about the graph that its task runs.
func aboutGraph(e *events.Entry, kind events.Kind, state *State) {
	if e.Task.ID != "" {
		e.Namespace = append(e.Namespace, events.Segment(e.Task.Node, e.Task.ID))
	}
	e.Kind = kind
	e.Task = events.Task{}
	e.State = events.NewState(state)
}

// setInput gives an entry a task's input. The thread has it as a state unless it was sent.
func setInput(e *events.Entry, input any) (err error) {
	if state, ok := input.(*State); ok && state.Saved {
		e.State = events.NewState(state)
		return nil
	}
	e.Data, err = state.MarshalPublic(input)
	return err
}

// isShown reports whether clients count the task at a path as one: a node, or
// what an entrypoint calls. It names the latter in e.
func (r *recording) isShown(path gyre.Path, e *events.Entry) bool {
	last := path[len(path)-1]
	if last.Kind == gyre.TaskHop && len(path) == 2 && r.service.catalog.Program(r.run.Graph).IsEntrypoint() {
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
		result.Output, err = state.MarshalPublic(end.Output)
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
