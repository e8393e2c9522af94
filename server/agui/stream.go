package agui

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// A stream sends a run to a front end, as server-sent events.
type stream struct {
	*turn
	w      http.ResponseWriter
	buffer bytes.Buffer
	err    error // of the first write that failed; nothing is sent after it

	open         []span          // begun and not ended
	shown        map[string]bool // the messages that the front end has
	calls        []chat.ToolCall
	stateChanged bool // since it was last sent
}

// A span is a part of a reply that has events for its start, its pieces and its end.
type span struct {
	kind    spanKind
	message string
	index   int    // of a call among the reply's parts
	id      string // of the reasoning or the call
}

type spanKind int

const (
	text spanKind = iota
	reasoning
	arguments
)

func newStream(w http.ResponseWriter, t *turn) *stream {
	s := &stream{turn: t, w: w, shown: t.known, calls: t.calls()}
	w.Header().Set("Content-Type", "text/event-stream")
	s.send(event{Type: "RUN_STARTED", ThreadID: t.in.ThreadID, RunID: t.in.RunID})
	return s
}

func (s *stream) send(e event) {
	if s.err != nil {
		return
	}
	s.buffer.Reset()
	s.buffer.WriteString("data: ")
	s.err = jsonv2.MarshalWrite(&s.buffer, &e, codec.Options)
	s.buffer.WriteString("\n\n")
	s.write(s.buffer.Bytes())
}

func (s *stream) write(data []byte) {
	if s.err == nil {
		_, s.err = s.w.Write(data)
	}
}

// relay sends a run's events, and how it ended.
func (s *stream) relay(ctx context.Context, run *server.Run) error {
	s.catchUp()
	for e, err := range run.Follow(ctx) {
		if err != nil {
			return err
		}
		s.show(e)
		if s.err != nil {
			return s.err
		}
	}
	s.end(func(span) bool { return true })
	if run.Status == server.Failed {
		s.fail(run.Failure)
		return nil
	}
	state, err := bridge.Result(ctx, s.graph, run)
	if err != nil {
		return err
	}
	if run.Status == server.Cancelled {
		s.sendState(state)
		s.sendFinished(event{Outcome: &outcome{Type: "cancelled"}})
		return nil
	}
	s.finish(state, run.Questions)
	return nil
}

// catchUp gives the front end the messages that it has missed, such as those after
// another person's approval. A client puts what is new to it in a snapshot last, so
// its own new messages are first taken away, and then given back.
func (s *stream) catchUp() {
	last := s.stored.Messages.Last().ID
	hasLast := slices.ContainsFunc(s.sent, func(m chat.Message) bool { return m.ID == last })
	if len(s.added) == 0 || last == "" || hasLast {
		return
	}
	messages := toWire(s.stored.Messages)
	s.send(event{Type: "MESSAGES_SNAPSHOT", Messages: messages})
	s.send(event{Type: "MESSAGES_SNAPSHOT", Messages: append(messages, toWire(s.added)...)})
}

func (s *stream) show(e server.Event) {
	if custom, ok := e.Data.(server.Custom); ok {
		s.send(event{Type: "CUSTOM", Name: e.Node, Value: custom.Value})
	}
	if e.InTool {
		return
	}
	switch data := e.Data.(type) {
	case chat.Delta:
		s.text(data.MessageID, data.Text)
	case chat.ReasoningDelta:
		s.reasoning(data.MessageID, data.Text)
	case chat.CallDelta:
		s.call(data.MessageID, data.Index, data.Call)
	case chat.Message:
		s.message(&data)
	case agent.ToolStart:
		s.calls = append(slices.DeleteFunc(s.calls, func(c chat.ToolCall) bool { return c.ID == data.Call.ID }), data.Call)
	case agent.ToolEnd:
		s.message(&data.Result)
	case server.Update:
		s.update(data.Writes)
	case server.Values:
		s.values(data.State)
	case server.Idle:
		if data.Heartbeat {
			s.write([]byte(": heartbeat\n\n"))
		}
		_ = http.NewResponseController(s.w).Flush() // the next write fails too
	}
}

// begin reports whether a span is new, and notes it as open.
func (s *stream) begin(p span) bool {
	if slices.Contains(s.open, p) {
		return false
	}
	s.end(func(other span) bool { return other.message == p.message && other.kind == reasoning })
	s.open = append(s.open, p)
	s.shown[p.message] = true
	return true
}

func (s *stream) end(chosen func(span) bool) {
	for _, p := range s.open {
		switch {
		case !chosen(p):
		case p.kind == text:
			s.send(event{Type: "TEXT_MESSAGE_END", MessageID: p.message})
		case p.kind == reasoning:
			s.send(event{Type: "REASONING_MESSAGE_END", MessageID: p.id})
			s.send(event{Type: "REASONING_END", MessageID: p.id})
		default:
			s.send(event{Type: "TOOL_CALL_END", CallID: p.id})
		}
	}
	s.open = slices.DeleteFunc(s.open, chosen)
}

func (s *stream) text(message, piece string) {
	if piece == "" {
		return
	}
	if s.begin(span{kind: text, message: message}) {
		s.send(event{Type: "TEXT_MESSAGE_START", MessageID: message, Role: "assistant"})
	}
	s.send(event{Type: "TEXT_MESSAGE_CONTENT", MessageID: message, Delta: piece})
}

func (s *stream) reasoning(message, piece string) {
	if piece == "" {
		return
	}
	id := reasoningID(message)
	if s.begin(span{kind: reasoning, message: message, id: id}) {
		s.send(event{Type: "REASONING_START", MessageID: id})
		s.send(event{Type: "REASONING_MESSAGE_START", MessageID: id, Role: "reasoning"})
	}
	s.send(event{Type: "REASONING_MESSAGE_CONTENT", MessageID: id, Delta: piece})
}

// call sends a piece of a call. Only the first has its id and name.
func (s *stream) call(message string, index int, piece chat.ToolCall) {
	at := slices.IndexFunc(s.open, func(p span) bool { return p.kind == arguments && p.message == message && p.index == index })
	if at < 0 {
		// A reply that is asked for again may reuse the id of a call that was cut off.
		s.end(func(p span) bool { return p.kind == arguments && p.id == piece.ID })
		s.begin(span{kind: arguments, message: message, index: index, id: piece.ID})
		s.send(event{Type: "TOOL_CALL_START", CallID: piece.ID, CallName: piece.Name, Parent: message})
		at = len(s.open) - 1
	}
	if piece.Args != "" {
		s.send(event{Type: "TOOL_CALL_ARGS", CallID: s.open[at].id, Delta: piece.Args})
	}
}

// message ends a message that was streamed, or sends all of one that was not.
func (s *stream) message(m *chat.Message) {
	switch {
	case s.shown[m.ID] || m.ID == "":
	case m.Role == chat.RoleAssistant:
		s.reasoning(m.ID, m.Reasoning())
		s.text(m.ID, m.Text())
		for i, call := range m.ToolCalls {
			s.call(m.ID, i, call)
		}
	case m.Role == chat.RoleTool && !s.frontHasResult(m.ToolCallID):
		s.shown[m.ID] = true
		s.send(event{Type: "TOOL_CALL_RESULT", MessageID: m.ID, CallID: m.ToolCallID, Role: "tool", Content: contentOf(m)})
	}
	s.end(func(p span) bool { return p.message == m.ID })
}

// frontHasResult reports whether the front end has just sent the result of a call.
func (s *stream) frontHasResult(call string) bool {
	for _, m := range slices.Backward(s.sent) {
		if m.Role != chat.RoleTool || m.ToolCallID == call {
			return m.Role == chat.RoleTool
		}
	}
	return false
}

func (s *stream) update(writes json.RawMessage) {
	written, err := bridge.Split(s.graph, writes)
	if err != nil { // an overwrite, which the snapshots at the end show
		return
	}
	s.stateChanged = s.stateChanged || written.Rest != nil
	for i := range written.Messages {
		s.message(&written.Messages[i])
	}
}

func (s *stream) values(state json.Marshaler) {
	if !s.stateChanged || s.graph.Entrypoint {
		return
	}
	data, err := state.MarshalJSON()
	if err != nil { // its checkpoint is gone, and a later one is sent
		return
	}
	if split, err := bridge.Split(s.graph, data); err == nil && split.Rest != nil {
		s.stateChanged = false
		s.send(event{Type: "STATE_SNAPSHOT", Snapshot: split.Rest})
	}
}

func (s *stream) sendState(state bridge.State) {
	if state.Rest != nil && !s.graph.Entrypoint {
		s.send(event{Type: "STATE_SNAPSHOT", Snapshot: state.Rest})
	}
	if state.Messages != nil {
		s.send(event{Type: "MESSAGES_SNAPSHOT", Messages: toWire(state.Messages)})
	}
}

// finish sends the conversation as it stands, and what it waits for.
func (s *stream) finish(state bridge.State, questions []gyre.Question) {
	last := event{Outcome: &outcome{Type: "success"}}
	if s.graph.Entrypoint && len(questions) == 0 && string(state.Rest) != "null" {
		last.Result = state.Rest
	}
	if len(questions) > 0 && !s.hasLastCall(state.Messages) {
		state.Messages = nil // a subgraph that waits has not yet handed on those that the front end has
	}
	s.sendState(state)

	callIDs := pairCalls(questions, s.calls)
	for _, q := range questions {
		if id, ok := callIDs[q.ID]; ok {
			last.Outcome.Pending = append(last.Outcome.Pending, id)
		} else {
			last.Outcome.Interrupts = append(last.Outcome.Interrupts, interruptOf(q))
		}
	}
	if last.Outcome.Interrupts != nil {
		last.Outcome = &outcome{Type: "interrupt", Interrupts: last.Outcome.Interrupts}
	}
	s.sendFinished(last)
}

// hasLastCall reports whether the messages include the latest call that was made, if any was.
func (s *stream) hasLastCall(messages chat.Messages) bool {
	if len(s.calls) == 0 {
		return true
	}
	isLast := func(c chat.ToolCall) bool { return c.ID == s.calls[len(s.calls)-1].ID }
	return slices.ContainsFunc(messages, func(m chat.Message) bool { return slices.ContainsFunc(m.ToolCalls, isLast) })
}

func interruptOf(q gyre.Question) interrupt {
	asked := interrupt{ID: q.ID, Reason: "input_required", Message: bridge.Prompt(q), Expires: q.Deadline}
	asked.Metadata = map[string]any{"value": q.Value}
	if q.Role != "" {
		asked.Metadata["role"] = q.Role
	}
	if isObject(q.Schema) {
		asked.Schema = q.Schema
	}
	if call := approval.RequestIn(q.Value, q.Schema); call != nil {
		asked.Reason = "tool_call"
		asked.CallID = call.CallID
	}
	return asked
}

func (s *stream) sendFinished(last event) {
	last.Type = "RUN_FINISHED"
	last.ThreadID = s.in.ThreadID
	last.RunID = s.in.RunID
	s.send(last)
}

func (s *stream) fail(reason string) { s.send(event{Type: "RUN_ERROR", Message: reason}) }
