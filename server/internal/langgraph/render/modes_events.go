package render

import (
	"encoding/json"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// modelName stands for a model's class, which the log does not know.
const modelName = "ChatModel"

// A callback is an event of LangChain's streamEvents, version 2. Its ID is that
// of the run, task, reply or tool call that it is about.
type callback struct {
	Event    string   `json:"event"`
	Name     string   `json:"name"`
	ID       string   `json:"run_id"`
	Parents  []string `json:"parent_ids"` // outermost first
	Tags     []string `json:"tags"`
	Metadata origin   `json:"metadata"`
	Data     any      `json:"data"`
}

// A trace is what the events mode remembers of a run.
type trace struct {
	replies replies
	begun   bool
	values  *events.State // the root graph's latest
}

// callbacks renders an entry in the events mode.
func (m *Modes) callbacks(e *events.Entry) {
	t := &m.trace
	if e.Kind == events.Values && len(e.Namespace) == 0 {
		t.values = e.State
	}
	if !t.begun {
		t.begun = true
		m.callback("on_chain_start", m.begin.Graph, m.run, object{})
	}
	switch e.Kind {
	case events.TaskStart:
		m.callback("on_chain_start", e.Task.Node, e.Task.ID, object{"input": e.Input()})
	case events.TaskEnd:
		if e.Result.Error == nil && len(e.Result.Questions) == 0 {
			m.callback("on_chain_end", e.Task.Node, e.Task.ID, object{"output": e.Result.Output})
		}
	case events.Token:
		c, first := t.replies.chunk(e.Token)
		if first {
			m.callback("on_chat_model_start", modelName, c.ID, object{})
		}
		m.streamChunk(c)
	case events.Message:
		if whole := readMessage(e.Data); whole.role == chat.RoleAssistant {
			if _, seen := t.replies.finish(whole.id); !seen {
				m.callback("on_chat_model_start", modelName, whole.id, object{})
			}
			m.streamUsage(whole)
			m.callback("on_chat_model_end", modelName, whole.id, object{"output": e.Data})
		}
	case events.ToolStart:
		m.callback("on_tool_start", e.Call.Name, e.Call.ID, object{"input": arguments(e.Data)})
	case events.ToolEnd:
		if e.Call.Error != "" {
			m.callback("on_tool_error", e.Call.Name, e.Call.ID, object{"error": e.Call.Error})
		} else {
			m.callback("on_tool_end", e.Call.Name, e.Call.ID, object{"output": e.Data})
		}
	case events.Custom:
		if name, payload := named(e.Data); name != "" {
			m.callback("on_custom_event", name, e.Task.ID, payload)
		}
	case events.End:
		if e.Outcome.Status == ledger.RunSuccess {
			m.callback("on_chain_end", m.begin.Graph, m.run, object{"output": t.values})
		}
	default:
	}
}

func (m *Modes) callback(event, name, id string, data any) {
	parents := []string{}
	from := m.origin()
	if id == m.run {
		from.Node = ""
		from.Step = 0
		from.Namespace = ""
		from.Checkpoint = ""
	} else {
		parents = append(parents, m.run)
		for _, segment := range taskNamespace(m.entry) {
			if task := segment[strings.LastIndexByte(segment, ':')+1:]; task != id {
				parents = append(parents, task)
			}
		}
	}
	m.add("events", callback{event, name, id, parents, from.Tags, from, data})
}

// arguments unquotes a tool call's arguments, unless they are no JSON.
func arguments(quoted json.RawMessage) json.RawMessage {
	var text string
	var args json.RawMessage
	if codec.Unmarshal(quoted, &text) != nil || codec.Unmarshal([]byte(text), &args) != nil {
		return quoted
	}
	return args
}
