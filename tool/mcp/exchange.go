package mcp

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"
)

// maxMessage bounds one message from a server.
const maxMessage = sdk.DefaultMaxLineLength

// An exchange is what a transport saw of one request, which it finds in the
// request's context. The SDK decodes results into maps and floats, and so loses
// the order of members and the last digits of large numbers.
type exchange struct {
	turnedAway atomic.Bool // the server did not know the session

	mu       sync.Mutex // guards the rest
	body     []byte     // a result, or an HTTP body that holds one
	encoding encoding
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) (*exchange, bool) {
	x, ok := ctx.Value(exchangeKey{}).(*exchange)
	return x, ok
}

type encoding int

const (
	bareResult encoding = iota
	jsonMessage
	eventStream
)

// start begins a new body.
func (x *exchange) start(e encoding) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.encoding = e
	x.body = nil
}

// Write adds to the body, as long as that could still be one message and some progress.
func (x *exchange) Write(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.body) < 2*maxMessage {
		x.body = append(x.body, p...)
	}
	return len(p), nil
}

// result returns the request's result, which doesn't exist if it was not seen whole.
func (x *exchange) result() gjson.Result {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch x.encoding {
	case jsonMessage:
		return gjson.GetBytes(x.body, "result")
	case eventStream:
		for event := range sse.Read(bytes.NewReader(x.body), &sse.ReadConfig{MaxEventSize: maxMessage}) {
			if result := gjson.Get(event.Data, "result"); result.Exists() && gjson.Valid(event.Data) {
				return result
			}
		}
		return gjson.Result{}
	}
	return gjson.ParseBytes(x.body)
}
