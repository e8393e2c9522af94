package wire

import (
	"cmp"
	"net/http"

	"github.com/gyregraph/gyre/chat"
)

// A Reply is where an adapter puts what it reads. It is incomplete until it has
// a Finish.
type Reply struct {
	chat.Response
	Done bool // nothing more need be read

	client  *Client
	names   map[string]string
	yield   func(chat.Chunk, error) bool
	left    bool // the consumer has gone
	failure error
	busy    error // stands in for a failure that no event explains
}

func (r *Reply) send(chunk chat.Chunk) { r.left = r.left || !r.yield(chunk, nil) }

// Text adds to a block of text.
func (r *Reply) Text(index int, text string) {
	if text != "" {
		r.send(chat.Chunk{Index: index, Text: text})
	}
}

// Reasoning adds to a block of reasoning.
func (r *Reply) Reasoning(index int, text string) {
	if text != "" {
		r.send(chat.Chunk{Index: index, Reasoning: text})
	}
}

// Call adds to a tool call, giving the tool its real name back.
func (r *Reply) Call(index int, call chat.ToolCall) {
	call.Name = cmp.Or(r.names[call.Name], call.Name)
	r.send(chat.Chunk{Index: index, Call: &call})
}

// Block sets all of a block but the text that it has so far.
func (r *Reply) Block(index int, b chat.Block) { r.send(chat.Chunk{Index: index, Block: &b}) }

// Stop records why the model stopped.
func (r *Reply) Stop(finish chat.Finish, raw string) { r.Finish, r.RawFinish = finish, raw }

// Overloaded records that the model stopped for want of capacity.
func (r *Reply) Overloaded(raw string) {
	r.Stop(chat.FinishError, raw)
	r.busy = &chat.Error{Kind: chat.ErrUnavailable, Provider: r.client.Provider, Status: http.StatusOK, Code: raw, Message: "it ran out of capacity midway"}
}

// Fail records the failure that an event reports, unless there already is one.
func (r *Reply) Fail(event []byte) {
	if r.failure == nil {
		r.failure = r.client.parseFailure(http.StatusOK, nil, event)
	}
	r.Finish = chat.FinishError
}
