package render

import (
	"encoding/json"
	"strconv"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// An Event is the data of a frame of the thread protocol.
type Event struct {
	Type   string   `json:"type"`
	ID     string   `json:"event_id"`
	Seq    Position `json:"seq"`
	Method string   `json:"method"`
	Params Params   `json:"params"`

	Channel string `json:"-"`
}

// Params is what an event says, and where.
type Params struct {
	Namespace []string `json:"namespace"`
	Timestamp int64    `json:"timestamp"`
	Node      string   `json:"node,omitzero"`
	Data      any      `json:"data"`
}

// Lifecycle says that the run, or a part of it, started or ended.
type Lifecycle struct {
	Event string `json:"event"`
	Graph string `json:"graph_name"`
	Error string `json:"error,omitzero"`
	Run   string `json:"run_id,omitzero"`
}

// Protocol renders a log in the thread protocol. Its zero value is ready to use.
type Protocol struct {
	frames
	run, graph string
	scopes     scopes
	replies    replies
}

// Render implements [Renderer].
func (p *Protocol) Render(e *events.Entry) []Frame {
	p.reset(e)
	if e.Run != p.run {
		p.run = e.Run
		p.graph = ""
		p.replies = replies{}
		p.scopes = scopes{report: p.lifecycle}
	}
	p.scopes.enter(e.Namespace)
	if e.Kind != events.Update {
		p.scopes.leaveFinished(e)
	}
	switch e.Kind {
	case events.Begin:
		p.begin(e.Begin)
	case events.Checkpoint:
		p.checkpoint(e.Position)
	case events.Values:
		p.emit("values", e.Namespace, e.State)
	case events.TaskStart:
		p.emit("tasks", e.Namespace, taskStart(e))
	case events.TaskEnd:
		p.emit("tasks", e.Namespace, taskEnd(e))
	case events.Update:
		for _, whole := range messagesIn(e.Data) {
			p.message(whole)
		}
		p.emit("updates", e.Namespace, e.Data).Params.Node = e.Task.Node
		p.scopes.leaveFinished(e)
	case events.Token:
		p.token(e.Token)
	case events.Message:
		p.message(readMessage(e.Data))
	case events.ToolStart, events.ToolProgress, events.ToolEnd:
		p.tool(e)
	case events.Custom:
		p.custom(e)
	case events.End:
		p.end(e.Outcome)
	}
	return p.list
}

func (p *Protocol) emit(method string, namespace []string, data any) *Event {
	if namespace == nil {
		namespace = []string{}
	}
	event := &Event{
		Type: "event", ID: strconv.FormatInt(int64(p.next()), 10), Seq: p.next(), Method: method, Channel: method,
		Params: Params{Namespace: namespace, Timestamp: p.entry.Time, Data: data},
	}
	p.add(method, event)
	return event
}

// inTask emits an event in the namespace of the entry's task.
func (p *Protocol) inTask(method string, data any) {
	namespace := taskNamespace(p.entry)
	p.scopes.enter(namespace)
	p.emit(method, namespace, data).Params.Node = p.entry.Task.Node
}

func (p *Protocol) begin(b *events.Beginning) {
	if p.graph != "" {
		return // to a client, a later attempt is still the same run
	}
	p.graph = b.Graph
	p.emit("lifecycle", nil, Lifecycle{Event: "running", Graph: b.Graph, Run: p.run})
	if len(b.Answered) > 0 {
		p.emit("input.answered", nil, object{"interrupt_ids": b.Answered}).Channel = "input"
	}
}

func (p *Protocol) lifecycle(namespace []string, event string) {
	p.emit("lifecycle", namespace, Lifecycle{Event: event, Graph: events.NodeOf(namespace[len(namespace)-1])})
}

func (p *Protocol) checkpoint(at *events.Position) {
	if at.Source == checkpoint.SourceInput {
		return // clients pair each of these with the values that follow it
	}
	data := object{"id": at.ID, "step": at.Step, "source": at.Source}
	if at.Parent != "" {
		data["parent_id"] = at.Parent
	}
	p.emit("checkpoints", p.entry.Namespace, data)
}

func (p *Protocol) tool(e *events.Entry) {
	data := object{"tool_call_id": e.Call.ID}
	switch {
	case e.Kind == events.ToolStart:
		data["event"] = "tool-started"
		data["tool_name"] = e.Call.Name
		data["input"] = e.Data
	case e.Kind == events.ToolProgress:
		delta := string(e.Data)
		_ = codec.Unmarshal(e.Data, &delta) // text is sent as it is, and anything else as its JSON
		data["event"] = "tool-output-delta"
		data["delta"] = delta
	case e.Call.Error != "":
		data["event"] = "tool-error"
		data["message"] = e.Call.Error
	default:
		data["event"] = "tool-finished"
		data["output"] = e.Data
	}
	p.inTask("tools", data)
}

// custom sends {"name": ..., "payload": ...} on the channel of that name, and
// anything else as a payload without one.
func (p *Protocol) custom(e *events.Entry) {
	if name, _ := named(e.Data); name != "" {
		p.emit("custom", e.Namespace, e.Data).Channel = "custom:" + name
		return
	}
	p.emit("custom", e.Namespace, object{"payload": e.Data})
}

// named returns the parts of a custom event of the form {"name": ..., "payload": ...}, or no name.
func named(data json.RawMessage) (name string, payload json.RawMessage) {
	var event rawjson.Object
	if codec.Unmarshal(data, &event) != nil || len(event) != 2 || event["payload"] == nil {
		return "", nil
	}
	return event.Text("name"), event["payload"]
}

func (p *Protocol) end(o *events.Outcome) {
	for _, question := range wire.Interrupts(o.Questions) {
		data := object{"interrupt_id": question.ID, "payload": question.Value}
		if question.ResponseSchema != nil {
			data["response_schema"] = question.ResponseSchema
		}
		p.emit("input.requested", question.Namespace, data).Channel = "input"
	}
	end := Lifecycle{Event: lifecycleEnd(o), Graph: p.graph, Run: p.run}
	if o.Failure != nil {
		end.Error = o.Failure.Message
	}
	p.emit("lifecycle", nil, end)
}
