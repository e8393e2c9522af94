package wire

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/gyregraph/gyre/chat"
)

// A Reply is where an adapter puts what it reads, and passes that on as chunks.
// One reply may take several responses. An adapter sees only the present one,
// and numbers its blocks and calls as it likes.
type Reply struct {
	Profile *Profile
	response

	yield    func(chat.Chunk, error) bool
	left     bool       // the consumer has gone
	opened   bool       // some response has begun
	answered bool       // there is text, a call or an attachment
	called   bool       // there is a call
	parts    int        // how many indexes have been given out
	spent    chat.Usage // by the earlier responses
	omitted  []string   // the IDs of the messages that were left out for a content filter
}

// A response is the part of a Reply that starts afresh with each request.
type response struct {
	chat.Response // incomplete until it has a Finish

	Done   bool        // nothing more need be read
	Resume *Resumption // set if the server stopped only to be asked for the rest

	exchange *exchange
	request  *Conversation
	indexes  map[int]int // those of the chunks, by the adapter's
	calls    []*openCall
	signed   []chat.Chunk
	text     []byte
	shown    bool // the consumer has had a token
	writing  bool // the latest event brought text
	ending   error
	failure  error
}

// A Resumption is what a request needs in order to get the rest of a reply.
type Resumption struct {
	Blocks  []chat.Block // to be sent as the model's last message
	Members Object       // to be added to the body
}

// prepare makes way for the next response.
func (r *Reply) prepare() {
	r.spent = r.spent.Add(r.Usage)
	r.response = response{Response: chat.Response{Provider: r.Provider, Origin: r.Origin}}
}

func (r *Reply) open(x *exchange, request *Conversation) {
	r.exchange = x
	r.request = request
	r.indexes = map[int]int{}
	r.Response = x.client.stamp
	if !r.opened {
		r.opened = true
		r.send(chat.Chunk{Response: new(r.Response)}) // a reply that is cut short has a provider too
	}
}

// total returns the last response with the usage of all, since all are billed.
func (r *Reply) total() *chat.Response {
	total := r.Response
	total.Usage = total.Usage.Add(r.spent)
	if r.omitted != nil {
		total.Extra = []byte(Pack(Object{"omitted_messages": r.omitted}))
	}
	return &total
}

func (r *Reply) send(chunk chat.Chunk) { r.left = r.left || !r.yield(chunk, nil) }

// index keeps the blocks of different responses apart.
func (r *Reply) index(adapters int) int {
	index, known := r.indexes[adapters]
	if !known {
		index = r.parts
		r.parts++
		r.indexes[adapters] = index
	}
	return index
}

// Text adds to a block of text.
func (r *Reply) Text(index int, text string) {
	if text == "" {
		return
	}
	r.shown = true
	r.writing = true
	r.answered = r.answered || !isBlank(text)
	r.text = append(r.text, text...)
	r.send(chat.Chunk{Index: r.index(index), Text: text})
}

// Reasoning adds to a block of reasoning.
func (r *Reply) Reasoning(index int, text string) {
	if text != "" {
		r.shown = true
		r.send(chat.Chunk{Index: r.index(index), Reasoning: text})
	}
}

// Cite names a source of a block of text.
func (r *Reply) Cite(index int, citation chat.Citation) {
	r.send(chat.Chunk{Index: r.index(index), Citation: &citation})
}

// Block sets all of a block but the text that it has so far.
func (r *Reply) Block(index int, b chat.Block) {
	if IsMedia(b) {
		r.shown = true
		r.answered = true
	}
	chunk := chat.Chunk{Index: r.index(index), Block: &b}
	if b.Opaque != "" {
		r.signed = append(r.signed, chunk)
	}
	r.send(chunk)
}

// unsign takes the opaque data off the blocks of a response that is given up,
// since the server would not know them beside those of the next.
func (r *Reply) unsign() {
	for _, chunk := range r.signed {
		b := *chunk.Block
		b.Opaque = ""
		r.send(chat.Chunk{Index: chunk.Index, Block: &b})
	}
}

// Call adds to a tool call, giving the tool its real name back.
func (r *Reply) Call(index int, call chat.ToolCall) {
	r.shown = true
	r.answered = true
	r.called = true
	open := r.openCall(index)
	call.Args = open.add(call.Args)
	open.relayed = open.relayed || call.Name != "" && call.Name == r.request.relay.name
	if open.relayed {
		// Which call it stands for is known only once it is over.
		call.Name = ""
		call.Args = ""
	}
	r.sendCall(open, call)
}

func (r *Reply) sendCall(open *openCall, call chat.ToolCall) {
	call.Name = cmp.Or(r.request.names[call.Name], call.Name)
	r.send(chat.Chunk{Index: open.index, Call: &call})
}

func (r *Reply) openCall(index int) *openCall {
	index = r.index(index)
	for i := len(r.calls) - 1; i >= 0; i-- {
		if r.calls[i].index == index {
			return r.calls[i]
		}
	}
	open := &openCall{index: index}
	r.calls = append(r.calls, open)
	return open
}

// StartsAnother reports whether args can only be those of a call after the one
// at index, for servers that tell calls apart by nothing else.
func (r *Reply) StartsAnother(index int, args string) bool {
	return r.openCall(index).startsAnother(args)
}

// CallsAreWhole reports whether the arguments of every call so far are complete.
func (r *Reply) CallsAreWhole() bool {
	for _, open := range r.calls {
		if !open.isWhole() {
			return false
		}
	}
	return true
}

// endCalls passes on what the calls have held back.
func (r *Reply) endCalls() {
	for _, open := range r.calls {
		rest := open.rest(r.Finish == chat.FinishStop)
		switch {
		case open.relayed:
			r.sendCall(open, r.request.relay.unwrap(string(open.args[:open.passed])+rest))
		case rest != "":
			r.sendCall(open, chat.ToolCall{Args: rest})
		}
	}
}

// Stop records why the model stopped, in the provider's word. Only a word that
// is known to be good makes a whole reply.
func (r *Reply) Stop(raw string) {
	ending, known := r.Profile.Endings[strings.ToLower(raw)]
	r.RawFinish = raw
	r.ending = ending
	switch {
	case r.Refusal != "", errors.Is(ending, chat.ErrRefusal):
		r.Finish = chat.FinishRefusal
	case errors.Is(ending, chat.ErrCutOff), errors.Is(ending, chat.ErrContextLength):
		r.Finish = chat.FinishLength
	case known && ending == nil:
		r.Finish = chat.FinishStop
	default:
		r.Finish = chat.FinishError
	}
}

// stoppedByFilter tells a filter's refusal from the model's own, which has a good ending.
func (r *Reply) stoppedByFilter() bool {
	ending, known := r.Profile.Endings[strings.ToLower(r.RawFinish)]
	return r.Finish == chat.FinishRefusal && (!known || ending != nil)
}

// Fail records the failure that an event reports, unless there already is one.
func (r *Reply) Fail(event []byte) {
	if r.failure == nil {
		r.failure = r.exchange.failure(http.StatusOK, event)
	}
	r.Finish = chat.FinishError
}
