package mcp

import (
	"context"
	"fmt"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/tool"
)

// A connection is one server's series of sessions.
type connection struct {
	server   Server
	tools    tool.Set
	progress sync.Map // from the token of a running call to its chan Progress

	lock    chan struct{} // guards the rest; unlike a mutex, a call can give up on it
	session *sdk.ClientSession
	ended   chan struct{} // closed when the session is over
	closed  bool
}

// open returns the current session, or starts one.
func (c *connection) open(ctx context.Context) (*sdk.ClientSession, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case <-c.ended:
		c.session = nil
	default:
	}
	if c.closed {
		return nil, sdk.ErrConnectionClosed
	}
	if c.session == nil {
		session, err := c.dial(ctx)
		if err != nil {
			return nil, err
		}
		ended := make(chan struct{})
		go func() {
			_ = session.Wait() // the calls that it cut off report why
			close(ended)
		}()
		c.session, c.ended = session, ended
	}
	return c.session, nil
}

func (c *connection) dial(ctx context.Context) (*sdk.ClientSession, error) {
	if err := c.server.check(); err != nil {
		return nil, err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "gyre", Version: "1"}, &sdk.ClientOptions{
		Capabilities:                &sdk.ClientCapabilities{},
		ProgressNotificationHandler: c.onProgress,
	})
	var stderr tail
	session, err := client.Connect(ctx, c.server.transport(&stderr), nil)
	if printed := stderr.String(); err != nil && printed != "" {
		return nil, fmt.Errorf("%w; it printed: %s", err, printed)
	}
	return session, err
}

// drop gives up a session that the server has forgotten.
func (c *connection) drop(session *sdk.ClientSession) {
	c.lock <- struct{}{}
	if c.session == session {
		c.session = nil
	}
	<-c.lock
	_ = session.Close() // it has failed already
}

func (c *connection) close() error {
	c.lock <- struct{}{}
	defer func() { <-c.lock }()
	c.closed = true
	if c.session == nil {
		return nil
	}
	return c.session.Close()
}
