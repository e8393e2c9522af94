package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// Modes renders each run in the stream modes that it was started with.
type Modes struct {
	frames
	thread    string
	begin     events.Beginning
	modes     []string
	subgraphs bool
	run       string
	scopes    scopes
	trace     trace
	replies   replies
	complete  map[string]bool // the messages that the older messages mode has sent whole

	originTask    events.Task
	encodedOrigin rawjson.Pieces // of that task
}

// NewModes returns a renderer for a thread's log.
func NewModes(thread string) *Modes { return &Modes{thread: thread} }

// Render implements [Renderer].
func (m *Modes) Render(e *events.Entry) []Frame {
	m.reset(e)
	if e.Seq == 0 {
		return unplacedEnding(e)
	}
	if e.Run != m.run {
		m.startRun(e.Run)
	}
	if m.wants("lifecycle") {
		m.scopes.enter(e.Namespace)
		m.scopes.leaveFinished(e)
	}
	if m.wants("events") {
		m.callbacks(e)
	}
	switch e.Kind {
	case events.Begin:
		extra := wire.ExtraOf(e.Begin.Extra)
		m.begin = *e.Begin
		m.modes = extra.Modes()
		m.subgraphs = extra.StreamSubgraphs
		m.add("metadata", object{"run_id": e.Run, "thread_id": m.thread, "attempt": e.Begin.Attempt})
	case events.Checkpoint:
		m.checkpoint(e)
	case events.Values:
		m.graphEvent("values", e.State)
		m.stateMessages(e)
	case events.TaskStart:
		m.step("tasks", "task", e.Task.Step, taskStart(e))
	case events.TaskEnd:
		m.step("tasks", "task_result", e.Task.Step, taskEnd(e))
	case events.Update:
		m.writtenMessages(e)
		m.graphEvent("updates", object{e.Task.Node: rawjson.Pieces{e.Data}})
	case events.Token:
		m.token(e.Token)
	case events.Message:
		m.message(readMessage(e.Data))
	case events.ToolStart, events.ToolProgress, events.ToolEnd:
		m.tool(e)
	case events.Custom:
		m.nodeEvent("custom", "custom", e.Data)
	case events.End:
		m.end(e.Outcome)
	}
	return m.list
}

// startRun forgets all about the run before.
func (m *Modes) startRun(id string) {
	*m = Modes{
		frames:   m.frames,
		thread:   m.thread,
		run:      id,
		scopes:   scopes{report: m.lifecycle},
		trace:    trace{replies: replies{}},
		replies:  replies{},
		complete: map[string]bool{},
	}
}

func (m *Modes) wants(mode string) bool { return slices.Contains(m.modes, mode) }

// graphEvent adds an event about a graph. A subgraph's is sent only on request.
func (m *Modes) graphEvent(mode string, data any) {
	if len(m.entry.Namespace) == 0 || m.subgraphs {
		m.nodeEvent(mode, mode, data)
	}
}

// nodeEvent adds something that a node said, however deep it is.
func (m *Modes) nodeEvent(mode, name string, data any) {
	if !m.wants(mode) {
		return
	}
	if m.subgraphs {
		name = qualified(name, m.entry.Namespace)
	}
	m.add(name, data)
}

func qualified(name string, namespace []string) string {
	return strings.Join(append([]string{name}, namespace...), "|")
}

// step adds an event that the debug mode repeats.
func (m *Modes) step(mode, kind string, step int, payload any) {
	m.graphEvent(mode, payload)
	m.graphEvent("debug", object{"type": kind, "step": step, "timestamp": time.UnixMilli(m.entry.Time).UTC(), "payload": payload})
}

func (m *Modes) checkpoint(e *events.Entry) {
	type config struct {
		Configurable *wire.Checkpoint `json:"configurable"`
	}
	state := wire.StateAt(m.thread, e.Namespace, e.Position)
	payload := struct {
		wire.State
		Values *events.State `json:"values"`
		Config config        `json:"config"`
		Parent *config       `json:"parent_config"`
	}{State: state, Values: e.State, Config: config{&state.Checkpoint}}
	if state.Parent != nil {
		payload.Parent = &config{state.Parent}
	}
	m.step("checkpoints", "checkpoint", e.Position.Step, payload)
}

func taskStart(e *events.Entry) any {
	return object{"id": e.Task.ID, "name": e.Task.Node, "input": e.Input(), "triggers": []string{}, "interrupts": []string{}}
}

func taskEnd(e *events.Entry) any {
	return struct {
		ID         string           `json:"id"`
		Name       string           `json:"name"`
		Result     json.RawMessage  `json:"result"`
		Error      *string          `json:"error"`
		Interrupts []wire.Interrupt `json:"interrupts"`
		Attempts   int              `json:"attempts,omitzero"`
	}{e.Task.ID, e.Task.Node, e.Result.Output, e.Result.Error, wire.TaskInterrupts(e.Result.Questions, nil), e.Result.Attempts}
}

func (m *Modes) tool(e *events.Entry) {
	data := object{"toolCallId": e.Call.ID, "name": e.Call.Name}
	switch {
	case e.Kind == events.ToolStart:
		data["event"] = "on_tool_start"
		data["input"] = e.Data
	case e.Kind == events.ToolProgress:
		data["event"] = "on_tool_event"
		data["data"] = e.Data
	case e.Call.Error != "":
		data["event"] = "on_tool_error"
		data["error"] = e.Call.Error
	default:
		data["event"] = "on_tool_end"
		data["output"] = e.Data
	}
	m.nodeEvent("tools", "tools", data)
}

func (m *Modes) lifecycle(namespace []string, event string) {
	data := object{"event": event, "namespace": namespace}
	if event == "failed" {
		data["error"] = wire.FailureOf(m.entry.Outcome.Failure)
	}
	m.add(qualified("lifecycle", namespace), data)
}

func (m *Modes) end(o *events.Outcome) {
	if m.subgraphs {
		m.innerPauses(wire.Interrupts(o.Questions))
	}
	if o.Paused {
		pause := object{"__interrupt__": wire.Interrupts(o.Questions)}
		m.graphEvent("updates", pause)
		m.graphEvent("values", pause)
	}
	m.list = append(m.list, ending(m.run, o, m.next())...)
}

// innerPauses repeats questions for the subgraphs that they are in, innermost first.
func (m *Modes) innerPauses(interrupts []wire.Interrupt) {
	within := map[string][]wire.Interrupt{}
	for _, interrupt := range interrupts {
		for depth := range interrupt.Namespace {
			suffix := qualified("", interrupt.Namespace[:depth+1])
			within[suffix] = append(within[suffix], interrupt)
		}
	}
	for _, suffix := range slices.Backward(slices.Sorted(maps.Keys(within))) {
		for _, mode := range []string{"updates", "values"} {
			if m.wants(mode) {
				m.add(mode+suffix, object{"__interrupt__": within[suffix]})
			}
		}
	}
}

// ending returns the events that close a run's stream, from a position on.
func ending(run string, o *events.Outcome, at Position) []Frame {
	end := Frame{at, "end", object{"run_id": run, "status": o.Status}}
	if o.Failure == nil {
		return []Frame{end}
	}
	end.Position++
	return []Frame{{at, "error", wire.FailureOf(o.Failure)}, end}
}

// unplacedEnding closes the stream of a run whose end is not in the log. Its events have no ids.
func unplacedEnding(e *events.Entry) []Frame {
	frames := ending(e.Run, e.Outcome, 0)
	for i := range frames {
		frames[i].Position = 0
	}
	return frames
}

// InModes reports whether a client that asked for these modes gets the event.
// No modes means all.
func InModes(name string, modes []string) bool {
	mode, _, _ := strings.Cut(name, "|")
	if strings.HasPrefix(mode, "messages") && (slices.Contains(modes, "messages") || slices.Contains(modes, "messages-tuple")) {
		return true
	}
	return len(modes) == 0 || mode == "error" || mode == "end" || slices.Contains(modes, mode)
}
