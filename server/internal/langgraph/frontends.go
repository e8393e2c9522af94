package langgraph

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// This file and resume.go take out of a request what programs that are built on
// LangGraph's clients add to it. LangGraph ignores any key that a graph lacks,
// but here only the keys that such programs are known to add go unreported.

// addedKeys are those that front ends put into any graph's input.
var addedKeys = []string{"tools", "context", "ag-ui", "copilotkit", "callbackThreadId", "callback_thread_id"}

// madeUpPrefix begins the id of the result that Agent Chat UI makes up for a call
// that still waits. It would tell the model that the call has succeeded.
const madeUpPrefix = "do-not-render-"

// adapt rewrites a request for a thread, which may be empty or still to come.
func (c *call) adapt(thread string, r *runs.Request) error {
	if r.Answer != nil || len(r.Answers) > 0 {
		if err := c.adaptResume(thread, r); err != nil {
			return err
		}
	}
	if err := c.adaptResolve(thread, r); err != nil {
		return err
	}
	r.Input = c.adaptValues(r.Assistant, thread, r.Input)
	r.Update = c.adaptValues(r.Assistant, thread, r.Update)
	return nil
}

// adaptValues returns values for an assistant's graph, or without one for the thread's.
// It leaves all that is wrong with them for the run service to refuse.
func (c *call) adaptValues(assistant, thread string, values json.RawMessage) json.RawMessage {
	members := rawjson.Members(values)
	var unwanted []string
	for name, value := range members {
		if slices.Contains(addedKeys, name) || name == "messages" && isEmptyList(value) {
			unwanted = append(unwanted, name)
		}
	}
	if unwanted != nil {
		unwanted = slices.DeleteFunc(unwanted, c.fieldsOf(assistant, thread))
	}
	hasMadeUp := bytes.Contains(members["messages"], []byte(madeUpPrefix))
	if len(unwanted) == 0 && !hasMadeUp {
		return values
	}
	if hasMadeUp {
		members["messages"] = keepMessages(members["messages"], func(m *chat.Message) bool {
			return m.Role != chat.RoleTool || !strings.HasPrefix(m.ID, madeUpPrefix)
		})
	}
	for _, name := range unwanted {
		delete(members, name)
	}
	adapted, _ := codec.Marshal(members) // its members were just decoded
	return adapted
}

// fieldsOf returns a test for the names that a graph takes. A graph that can't be found takes all.
func (c *call) fieldsOf(assistant, thread string) func(name string) bool {
	if assistant == "" {
		if t, err := c.client.Thread(c.ctx, thread); err == nil {
			assistant = t.Graph
		}
	}
	_, graph, err := c.client.Resolve(c.ctx, assistant)
	if err != nil {
		return func(string) bool { return true }
	}
	input := graph.InputSchema().Properties
	state := graph.Schema().Properties
	return func(name string) bool { return input == nil || input[name] != nil || state[name] != nil }
}

// keepMessages filters a list. What is no list, or no message, is kept.
func keepMessages(list json.RawMessage, keep func(*chat.Message) bool) json.RawMessage {
	var items []json.RawMessage
	if codec.Unmarshal(list, &items) != nil {
		return list
	}
	kept, _ := codec.Marshal(slices.DeleteFunc(items, func(item json.RawMessage) bool {
		var m chat.Message
		return codec.Unmarshal(item, &m) == nil && !keep(&m)
	}))
	return kept
}

// dropResentState takes the state that AG-UI's adapter sends beside a resume,
// and keeps only what a person has said since.
func dropResentState(r *runs.Request, head *runs.Snapshot) error {
	sent := rawjson.Members(r.Input)["messages"]
	r.Input = nil
	stored, err := head.State.Only([]string{"messages"})
	if err != nil || rawjson.Absent(sent) {
		return err
	}
	var history chat.Messages
	_ = codec.Unmarshal(stored["messages"], &history) // the graph may have none
	known := map[string]bool{}
	for i := range history {
		known[history[i].ID] = true
	}
	said := keepMessages(sent, func(m *chat.Message) bool { return m.Role == chat.RoleUser && !known[m.ID] })
	if string(said) == "[]" {
		return nil
	}
	if !rawjson.Absent(r.Update) {
		return fault.Invalid("Input", "has new messages beside command.update: give them there")
	}
	r.Update, err = codec.Marshal(rawjson.Object{"messages": said})
	return err
}

func isEmptyList(value json.RawMessage) bool {
	inner, isList := bytes.CutPrefix(value, []byte("["))
	return isList && string(bytes.TrimSpace(inner)) == "]"
}
