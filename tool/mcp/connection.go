package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/semaphore"
)

// A connection is one server's series of sessions. Its locks are semaphores, so
// that a call can give up waiting.
type connection struct {
	server   Server
	progress sync.Map // from the token of a running call to its chan Progress

	listLock      *semaphore.Weighted // held while the tools are listed
	listing       atomic.Pointer[listing]
	listExpires   atomic.Int64 // in Unix nanoseconds
	listMayChange atomic.Bool  // the server says so

	dialogueLock *semaphore.Weighted // held by the call that has the dialogue
	dialogue     atomic.Pointer[dialogue]

	lock    *semaphore.Weighted // guards the rest
	session *sdk.ClientSession
	closed  bool
}

func newConnection(server Server) *connection {
	c := &connection{
		server:       server,
		listLock:     semaphore.NewWeighted(1),
		dialogueLock: semaphore.NewWeighted(1),
		lock:         semaphore.NewWeighted(1),
	}
	c.listing.Store(&listing{})
	return c
}

// request calls a method of the current session, and also returns the result as
// the server wrote it. A request that the server turned away, having forgotten
// the session, did nothing and is sent again in a new one.
func request[Params, Result any](
	ctx context.Context, c *connection,
	method func(*sdk.ClientSession, context.Context, Params) (Result, error), params Params,
) (Result, gjson.Result, error) {
	for retried := false; ; retried = true {
		session, err := c.open(ctx)
		if err != nil {
			return *new(Result), gjson.Result{}, err
		}
		x := &exchange{}
		result, err := method(session, context.WithValue(ctx, exchangeKey{}, x), params)
		turnedAway := err != nil && x.turnedAway.Load()
		if turnedAway || errors.Is(err, sdk.ErrSessionMissing) {
			c.drop(session)
		}
		if !turnedAway || retried {
			return result, x.result(), err
		}
	}
}

// open returns the current session, or starts one.
func (c *connection) open(ctx context.Context) (*sdk.ClientSession, error) {
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.lock.Release(1)
	if c.closed {
		return nil, sdk.ErrConnectionClosed
	}
	if c.session != nil {
		return c.session, nil
	}
	session, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	offers := session.InitializeResult().Capabilities
	c.listMayChange.Store(offers != nil && offers.Tools != nil && offers.Tools.ListChanged)
	c.session = session
	go func() {
		_ = session.Wait() // the calls that it cut off report why
		c.drop(session)
	}()
	return session, nil
}

func (c *connection) dial(ctx context.Context) (*sdk.ClientSession, error) {
	if err := c.server.check(); err != nil {
		return nil, err
	}
	options := &sdk.ClientOptions{
		Capabilities:                &sdk.ClientCapabilities{},
		ProgressNotificationHandler: c.onProgress,
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { c.listChanged() },
		MultiRoundTrip:              &sdk.MultiRoundTripOptions{Disabled: true}, // see converse
	}
	if c.server.Elicitation {
		options.ElicitationHandler = c.onQuestion
		options.Capabilities.Elicitation = &sdk.ElicitationCapabilities{
			Form: &sdk.FormElicitationCapabilities{},
			URL:  &sdk.URLElicitationCapabilities{},
		}
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "gyre", Version: "1"}, options)
	if c.server.URL != "" {
		return client.Connect(ctx, c.server.httpTransport(), nil)
	}
	transport := &stdioTransport{server: c.server}
	session, err := client.Connect(ctx, transport, nil)
	if printed := transport.printed.String(); err != nil && printed != "" {
		return nil, fmt.Errorf("%w; it printed: %s", err, printed)
	}
	return session, err
}

// drop gives up a session that is over. The next may have other tools.
func (c *connection) drop(session *sdk.ClientSession) {
	_ = c.lock.Acquire(context.Background(), 1) // which can't fail
	if c.session == session {
		c.session = nil
		c.listChanged()
	}
	c.lock.Release(1)
	_ = session.Close() // it has failed already
}

func (c *connection) close() error {
	_ = c.lock.Acquire(context.Background(), 1) // which can't fail
	defer c.lock.Release(1)
	c.closed = true
	if c.session == nil {
		return nil
	}
	return c.session.Close()
}
