package render

import (
	"encoding/json"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A wholeChunk has every member that LangChain writes. In the events mode,
// clients read it as it comes, without the class that would fill them in.
type wholeChunk struct {
	Type         string          `json:"type"`
	ID           string          `json:"id"`
	Content      any             `json:"content"`
	CallChunks   []callChunk     `json:"tool_call_chunks"`
	Calls        [0]struct{}     `json:"tool_calls"`
	InvalidCalls [0]struct{}     `json:"invalid_tool_calls"`
	Additional   struct{}        `json:"additional_kwargs"`
	Response     json.RawMessage `json:"response_metadata"`
	Usage        json.RawMessage `json:"usage_metadata"`
}

func (m *Modes) streamChunk(c chunk) {
	// AG-UI's adapter ignores the arguments in the chunk that names a call.
	if len(c.Calls) == 1 && c.Calls[0].Name != "" && c.Calls[0].Args != "" {
		call := c.Calls[0]
		c.Calls = []callChunk{{Type: call.Type, Index: call.Index, ID: call.ID, Name: call.Name}}
		m.streamChunk(c)
		c.Calls = []callChunk{{Type: call.Type, Index: call.Index, Args: call.Args}}
	}
	whole := wholeChunk{Type: c.Type, ID: c.ID, Content: c.Content, Response: rawjson.OrEmpty(c.Response), Usage: c.Usage}
	whole.CallChunks = append([]callChunk{}, c.Calls...)
	m.callback("on_chat_model_stream", modelName, c.ID, object{"chunk": whole})
}

// streamUsage sends the last chunk of a reply, which has what the provider said about it.
func (m *Modes) streamUsage(whole message) {
	var last chunk
	if codec.Unmarshal(whole.RawMessage, &last) == nil && (last.Usage != nil || last.Response != nil) {
		m.streamChunk(chunk{Type: "AIMessageChunk", ID: whole.id, Content: "", Usage: last.Usage, Response: last.Response})
	}
}
