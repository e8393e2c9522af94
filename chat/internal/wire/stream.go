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
func (c *Client) Stream(ctx context.Context, prepare func() (Call, error)) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		call, err := prepare()
		if err != nil {
			yield(chat.Chunk{}, fmt.Errorf("%s: %w", c.Provider, err))
			return
		}
		x, err := c.open(ctx, call.Send)
		if err != nil {
			yield(chat.Chunk{}, err)
			return
		}
		defer x.close()

		r := &Reply{client: c, names: call.names, yield: yield}
		r.Provider = call.dialect.Provider
		r.send(chat.Chunk{Response: new(r.Response)}) // a reply that is cut short has a provider too
		err = x.read(r, call.Read)
		if err = cmp.Or(r.failure, r.busy, err); err == nil && r.Finish == "" {
			kind := x.response.Header.Get("Content-Type")
			err = x.unavailable(fmt.Errorf("the response (%s) ended before the reply did", kind))
		}
		r.send(chat.Chunk{Response: &r.Response})
		if err != nil && !r.left {
			yield(chat.Chunk{}, err)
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
