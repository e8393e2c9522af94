package wire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/tmaxmax/go-sse"

	"github.com/gyregraph/gyre/chat"
)

const (
	maxEventBytes  = 32 << 20
	maxStreamBytes = 256 << 20
)

// A Call is one request to a model, ready to go.
type Call struct {
	*Conversation
	Send Send

	// Read takes the data of each event, or the whole body of a server that
	// does not stream.
	Read func(r *Reply, data []byte) error
}

// Stream makes the call that prepare returns and yields the reply.
func (c *Client) Stream(ctx context.Context, prepare func() (Call, error)) iter.Seq2[chat.Delta, error] {
	return func(yield func(chat.Delta, error) bool) {
		call, err := prepare()
		if err != nil {
			yield(chat.Delta{}, fmt.Errorf("%s: %w", c.Provider, err))
			return
		}
		x, err := c.open(ctx, call.Send)
		if err != nil {
			yield(chat.Delta{}, err)
			return
		}
		defer x.close()

		r := &Reply{client: c, names: call.names, yield: yield}
		r.Provider = call.dialect.Provider
		r.send(chat.Delta{Response: new(r.Response)}) // a reply that is cut short has a provider too
		err = x.read(r, call.Read)
		if err = cmp.Or(r.failure, err); err == nil && r.Finish == "" {
			kind := x.response.Header.Get("Content-Type")
			err = x.unavailable(fmt.Errorf("the response (%s) ended before the reply did", kind))
		}
		r.send(chat.Delta{Response: &r.Response})
		if err != nil && !r.left {
			yield(chat.Delta{}, err)
		}
	}
}

func (x *exchange) read(r *Reply, read func(*Reply, []byte) error) error {
	for data, err := range x.events {
		if err != nil {
			return err
		}
		if err := read(r, data); err != nil {
			return x.unavailable(fmt.Errorf("unreadable response: %w", err))
		}
		if r.Done || r.left {
			break
		}
	}
	return nil
}

// events yields what the server sends. The watchdog runs only while the server
// is awaited, and signs of life that bring no progress do not reset it.
func (x *exchange) events(yield func([]byte, error) bool) {
	if kind := x.response.Header.Get("Content-Type"); strings.Contains(kind, "json") {
		data, err := x.readAll()
		x.watchdog.Stop()
		yield(data, err)
		return
	}
	body := io.MultiReader(x.response.Body, strings.NewReader("\n\n")) // some servers leave the last event open
	for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
		if err != nil {
			yield(nil, x.explain(x.broken(err)))
			return
		}
		if event.Type == "ping" || event.Type == "keepalive" || strings.TrimSpace(event.Data) == "" {
			continue
		}
		x.watchdog.Stop()
		if !yield([]byte(event.Data), nil) {
			return
		}
		x.watchdog.Reset(x.patience())
	}
}

// broken classifies an error from reading a body.
func (x *exchange) broken(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s: %w: it passed %d MiB, or %d in one event", x.Provider, chat.ErrCutOff, maxStreamBytes>>20, maxEventBytes>>20)
	}
	return x.unavailable(err)
}

// A Reply is where an adapter puts what it reads. It is incomplete until it has
// a Finish.
type Reply struct {
	chat.Response
	Done bool // nothing more need be read

	client  *Client
	names   map[string]string
	yield   func(chat.Delta, error) bool
	left    bool // the consumer has gone
	failure error
}

func (r *Reply) send(d chat.Delta) { r.left = r.left || !r.yield(d, nil) }

// Text adds to a block of text.
func (r *Reply) Text(index int, text string) {
	if text != "" {
		r.send(chat.Delta{Index: index, Text: text})
	}
}

// Reasoning adds to a block of reasoning.
func (r *Reply) Reasoning(index int, text string) {
	if text != "" {
		r.send(chat.Delta{Index: index, Reasoning: text})
	}
}

// Call adds to a tool call, giving the tool its real name back.
func (r *Reply) Call(index int, call chat.ToolCall) {
	call.Name = cmp.Or(r.names[call.Name], call.Name)
	r.send(chat.Delta{Index: index, Call: &call})
}

// Block sets all of a block but the text that it has so far.
func (r *Reply) Block(index int, b chat.Block) { r.send(chat.Delta{Index: index, Block: &b}) }

// Stop records why the model stopped.
func (r *Reply) Stop(finish chat.Finish, raw string) { r.Finish, r.RawFinish = finish, raw }

// Fail records the failure that an event reports, unless there already is one.
func (r *Reply) Fail(event []byte) {
	if r.failure == nil {
		r.failure = r.client.parseFailure(http.StatusOK, nil, event)
	}
	r.Finish = chat.FinishError
}
