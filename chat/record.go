package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/threadlog"
)

func init() {
	calls.Failures = map[string]error{
		"key":            ErrKey,
		"rate_limit":     ErrRateLimit,
		"quota":          ErrQuota,
		"context_length": ErrContextLength,
		"unavailable":    ErrUnavailable,
		"stalled":        ErrStalled,
		"cut_off":        ErrCutOff,
		"refusal":        ErrRefusal,
	}
	calls.FromChat = func(req any) any { return storedRequest(req.(Request)) }
	calls.ToChat = func(stored any) any { return requestOf(stored.(calls.Request[Message])) }
	calls.ItemsOf = func(recording *engine.Recording, req any) threadlog.Request {
		return new(itemBuffer).itemsOf(recording, req.(Request))
	}
}

func storedRequest(req Request) calls.Request[Message] {
	stored := calls.Request[Message]{Messages: req.Messages}
	stored.Settings = calls.Settings{
		System:      req.System,
		ToolChoice:  string(req.ToolChoice),
		Schema:      req.Schema,
		MaxTokens:   req.MaxTokens,
		Temperature: req.Temperature,
	}
	for _, o := range req.Options {
		stored.Options = append(stored.Options, calls.Options{Provider: o.Provider, Extra: o.Extra})
	}
	for _, spec := range req.Tools {
		stored.Tools = append(stored.Tools, calls.ToolSpec(spec))
	}
	return stored
}

func requestOf(stored calls.Request[Message]) Request {
	req := Request{
		System:      stored.System,
		Messages:    stored.Messages,
		ToolChoice:  ToolChoice(stored.ToolChoice),
		Schema:      stored.Schema,
		MaxTokens:   stored.MaxTokens,
		Temperature: stored.Temperature,
	}
	for _, o := range stored.Options {
		req.Options = append(req.Options, Options{Provider: o.Provider, Extra: o.Extra})
	}
	for _, spec := range stored.Tools {
		req.Tools = append(req.Tools, ToolSpec(spec))
	}
	return req
}

// generateAndRecord is generate, and keeps the call with the thread if the run has [gyre.Record].
func generateAndRecord(ctx context.Context, model Model, req *Request, firstChunk *time.Time) (Message, error) {
	task := engine.TaskOf(ctx)
	if task.Recording() == nil {
		return generate(ctx, model, req, firstChunk)
	}
	if firstChunk == nil {
		firstChunk = new(time.Time)
	}
	start := time.Now()
	reply, err := generate(ctx, model, req, firstChunk)
	details := calls.Since[any](ctx, task.Recording(), start, err)

	buffer := itemBuffers.Get().(*itemBuffer)
	defer buffer.release()
	info := Describe(model)
	details.Model = &calls.Model[any]{Provider: info.Provider, Name: info.Model, Reply: buffer.encode(&reply)}
	if !firstChunk.IsZero() {
		details.Model.FirstChunk = firstChunk.Sub(start).Microseconds()
	}
	for name, kind := range calls.Failures {
		if errors.Is(err, kind) {
			details.Model.Failure = name
		}
	}
	task.Record(threadlog.Note{Value: buffer.encode(details)}, buffer.itemsOf(task.Recording(), *req), err)
	return reply, err
}

// An itemBuffer holds the JSON of one call until that is copied to its row. Reusing
// it spares two allocations of each new message's size, which was most of a record's cost.
type itemBuffer struct{ bytes.Buffer }

var itemBuffers = sync.Pool{New: func() any { return new(itemBuffer) }}

func (b *itemBuffer) release() {
	b.Reset()
	itemBuffers.Put(b)
}

// encode gives a value that has no JSON the place of a message that says so.
func (b *itemBuffer) encode(v any) json.RawMessage {
	start := b.Len()
	if err := calls.MarshalTo(&b.Buffer, v); err != nil {
		b.Truncate(start)
		return b.encode(System(fmt.Sprintf("[This could not be recorded: %v]", err)))
	}
	return b.Bytes()[start:]
}

// itemsOf returns a request as the list that is stored.
func (b *itemBuffer) itemsOf(recording *engine.Recording, req Request) threadlog.Request {
	whole := storedRequest(req)
	encoded := map[int]json.RawMessage{0: b.encode(whole.Settings), 1: b.encode(whole.Tools)}
	item := func(i int) json.RawMessage {
		if encoded[i] == nil {
			encoded[i] = b.encode(&req.Messages[i-calls.FirstMessage])
		}
		return encoded[i]
	}
	hashes := make([]uint64, 0, calls.FirstMessage+len(req.Messages))
	hashes = append(hashes, threadlog.HashItem(item(0)), threadlog.HashItem(item(1)))

	recording.Lock()
	defer recording.Unlock()
	if recording.Memo == nil {
		recording.Memo = &hashMemo{known: map[string]*hashedMessage{}}
	}
	memo := recording.Memo.(*hashMemo)
	memo.fit(len(req.Messages))
	written := writtenMessages(recording)
	size := 0
	for i := range req.Messages {
		m := &req.Messages[i]
		known := memo.find(i, m.ID)
		if known == nil || !sameMessage(&known.message, m) {
			if w, ok := written[m.ID]; ok && sameMessage(w.message, m) {
				encoded[len(hashes)] = w.json
			}
			known = memo.add(m, item(len(hashes)))
		}
		memo.latest[i] = known
		hashes = append(hashes, known.hash)
		size += known.size
	}
	memo.forgetIfStale(size)
	return threadlog.Request{Hashes: hashes, Item: item}
}

// A writtenMessage is one that the thread has just encoded.
type writtenMessage struct {
	message *Message
	json    json.RawMessage
}

// writtenMessages returns, by ID, the messages that the latest step wrote one at a time, as it does
// tools' results. They are what is new in most requests, and encoding them again was a fifth of a record's cost.
func writtenMessages(recording *engine.Recording) map[string]writtenMessage {
	written := map[string]writtenMessage{}
	for messages, list := range engine.Written[Messages](recording) {
		if len(messages) == 1 {
			written[messages[0].ID] = writtenMessage{&messages[0], list[len("[") : len(list)-len("]")]}
		}
	}
	return written
}

// A hashMemo spares a run's calls from encoding the whole conversation each time.
type hashMemo struct {
	known map[string]*hashedMessage // by ID
	// latest holds those of the latest request, which the next most often begins with.
	latest []*hashedMessage
	// size counts the bytes of all that was added, and largest those of the largest request.
	size    int
	largest int
}

type hashedMessage struct {
	message Message
	hash    uint64
	size    int
}

// fit gives latest a place for each message of a request.
func (h *hashMemo) fit(messages int) {
	h.latest = append(h.latest, make([]*hashedMessage, max(messages-len(h.latest), 0))...)
}

// find returns the message with an ID, which is at a position in its request, or nil.
func (h *hashMemo) find(position int, id string) *hashedMessage {
	if hashed := h.latest[position]; hashed != nil && hashed.message.ID == id {
		return hashed
	}
	return h.known[id]
}

func (h *hashMemo) add(m *Message, data json.RawMessage) *hashedMessage {
	hashed := &hashedMessage{message: cloneReply(*m), hash: threadlog.HashItem(data), size: len(data)}
	if m.ID != "" {
		h.known[m.ID] = hashed
		h.size += len(data)
	}
	return hashed
}

// forgetIfStale keeps the memo from holding on to what has left the conversation.
func (h *hashMemo) forgetIfStale(requestSize int) {
	const slack = 4 << 20
	h.largest = max(h.largest, requestSize)
	if h.size > 2*h.largest+slack {
		clear(h.known)
		h.latest = nil
		h.size = 0
	}
}

// sameMessage reports whether two messages with one ID are equal.
func sameMessage(a, b *Message) bool {
	return a.Role == b.Role && a.Name == b.Name && a.Plain == b.Plain &&
		a.ToolCallID == b.ToolCallID && a.IsError == b.IsError && a.Partial == b.Partial &&
		slices.EqualFunc(a.Blocks, b.Blocks, sameBlock) &&
		slices.EqualFunc(a.ToolCalls, b.ToolCalls, sameCall) &&
		sameResponse(a.Response, b.Response) &&
		bytes.Equal(a.Extra, b.Extra)
}

func sameBlock(a, b Block) bool {
	return a.Type == b.Type && a.Text == b.Text && a.URL == b.URL && a.Base64 == b.Base64 &&
		a.MIMEType == b.MIMEType && a.Filename == b.Filename && a.Opaque == b.Opaque && bytes.Equal(a.Extra, b.Extra)
}

func sameCall(a, b ToolCall) bool {
	return a.ID == b.ID && a.Name == b.Name && a.Args == b.Args && a.Opaque == b.Opaque && bytes.Equal(a.Extra, b.Extra)
}

func sameResponse(a, b *Response) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ID == b.ID && a.Provider == b.Provider && a.Origin == b.Origin && a.Model == b.Model &&
		a.Finish == b.Finish && a.RawFinish == b.RawFinish && a.Refusal == b.Refusal &&
		a.Usage == b.Usage && bytes.Equal(a.Extra, b.Extra)
}
