package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A chunk is LangChain's AIMessageChunk. Clients join those with one id.
type chunk struct {
	Type     string          `json:"type"`
	ID       string          `json:"id"`
	Content  any             `json:"content"`
	Calls    []callChunk     `json:"tool_call_chunks,omitzero"`
	Usage    json.RawMessage `json:"usage_metadata,omitzero"`
	Response json.RawMessage `json:"response_metadata,omitzero"`
}

type callChunk struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
	ID    string `json:"id,omitzero"`
	Name  string `json:"name,omitzero"`
	Args  string `json:"args"`
}

// origin says where a message was written.
type origin struct {
	Node       string   `json:"langgraph_node"`
	Step       int      `json:"langgraph_step"`
	Namespace  string   `json:"langgraph_checkpoint_ns"`
	Checkpoint string   `json:"checkpoint_ns"`
	Run        string   `json:"run_id"`
	Thread     string   `json:"thread_id"`
	Graph      string   `json:"graph_id"`
	Assistant  string   `json:"assistant_id"`
	Tags       []string `json:"tags"`
}

func (m *Modes) origin() origin {
	namespace := strings.Join(taskNamespace(m.entry), "|")
	return origin{
		Node:       m.entry.Task.Node,
		Step:       m.entry.Task.Step,
		Namespace:  namespace,
		Checkpoint: namespace,
		Run:        m.run,
		Thread:     m.thread,
		Graph:      m.begin.Graph,
		Assistant:  m.begin.Assistant,
		Tags:       append([]string{}, m.begin.Tags...),
	}
}

func (m *Modes) tuple(message any) {
	if !m.wants("messages-tuple") {
		return
	}
	// The origin is most of a token's JSON, and is the same for all of a task's.
	if m.encodedOrigin == nil || m.originTask != m.entry.Task {
		data, _ := codec.Marshal(m.origin()) // all in it came from JSON or is an id
		m.encodedOrigin = rawjson.Pieces{data}
		m.originTask = m.entry.Task
	}
	m.nodeEvent("messages-tuple", "messages", [2]any{message, m.encodedOrigin})
}

func (m *Modes) wantsMessages() bool { return m.wants("messages-tuple") || m.wants("messages") }

func (m *Modes) token(p *events.Piece) {
	if !m.wantsMessages() {
		return
	}
	c, first := m.replies.chunk(p)
	m.tuple(c)

	if m.wants("messages") {
		if first {
			m.add("messages/metadata", object{p.Message: object{"metadata": m.origin()}})
		}
		m.add("messages/partial", []chunk{m.replies[p.Message].soFar(p.Message)})
	}
}

// chunk takes in a piece, and reports whether it starts its message.
func (rs replies) chunk(p *events.Piece) (chunk, bool) {
	b, first, _ := rs.add(p)
	c := chunk{Type: "AIMessageChunk", ID: p.Message, Content: p.Text}
	switch {
	case p.Call != nil:
		c.Content = ""
		c.Calls = []callChunk{{"tool_call_chunk", b.nth, p.Call.ID, p.Call.Name, p.Text}}
	case p.Reasoning:
		c.Content = []object{{"type": "reasoning", "reasoning": p.Text, "index": p.Index}}
	case len(rs[p.Message].blocks) > rs[p.Message].calls+1:
		// Once content is a list, clients join only blocks that have an index.
		c.Content = []object{{"type": "text", "text": p.Text, "index": p.Index}}
	}
	return c, first
}

// soFar is the whole of a reply that has arrived, as one chunk.
func (r *reply) soFar(id string) chunk {
	c := chunk{Type: "ai", ID: id, Content: ""}
	var content []chat.Block
	for _, b := range r.blocks {
		if b.call != nil {
			c.Calls = append(c.Calls, callChunk{"tool_call_chunk", b.nth, b.call.ID, b.call.Name, b.text.String()})
		} else {
			content = append(content, b.content(b.text.String()))
		}
	}
	if len(content) == 1 && content[0].Type == chat.BlockText {
		c.Content = content[0].Text
	} else if content != nil {
		c.Content = content
	}
	return c
}

// message sends a whole message, or what its tokens left unsaid.
func (m *Modes) message(whole message) {
	if !m.wantsMessages() || whole.id == "" {
		return
	}
	streamed, seen := m.replies.finish(whole.id)
	if !seen {
		m.tuple(whole.RawMessage)
		return
	}
	var last chunk
	if streamed == nil || codec.Unmarshal(whole.RawMessage, &last) != nil {
		return
	}
	if _, hasBlocks := last.Content.([]any); hasBlocks {
		m.citations(streamed, whole)
	}
	if last.Usage != nil || last.Response != nil {
		m.tuple(chunk{Type: "AIMessageChunk", ID: whole.id, Content: "", Usage: last.Usage, Response: last.Response})
	}
}

// citations sends a chunk for each streamed block of text that has sources.
func (m *Modes) citations(streamed *reply, whole message) {
	var finished chat.Message
	if codec.Unmarshal(whole.RawMessage, &finished) != nil {
		return
	}
	cited := streamed.cited(&finished)
	for _, index := range slices.Sorted(maps.Keys(cited)) {
		var members object
		if codec.Unmarshal(cited[index].Extra, &members) == nil {
			text := object{"type": "text", "text": "", "index": index, "annotations": members["annotations"]}
			m.tuple(chunk{Type: "AIMessageChunk", ID: whole.id, Content: []object{text}})
		}
	}
}

func (m *Modes) writtenMessages(e *events.Entry) {
	if m.wants("messages-tuple") {
		for _, whole := range messagesIn(e.Data) {
			m.message(whole)
		}
	}
}

func (m *Modes) stateMessages(e *events.Entry) {
	if !m.wants("messages") || len(e.Namespace) > 0 {
		return
	}
	state, err := e.State.MarshalJSON()
	if err != nil {
		m.add("messages/complete", e.State) // whose sending fails in the same way
		return
	}
	var fresh []json.RawMessage
	for _, whole := range messagesIn(state) {
		if !m.complete[whole.id] {
			m.complete[whole.id] = true
			fresh = append(fresh, whole.RawMessage)
		}
	}
	if fresh != nil {
		m.add("messages/complete", fresh)
	}
}
