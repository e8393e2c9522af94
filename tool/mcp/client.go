// Package mcp gives agents the tools of Model Context Protocol servers.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/tool"
)

const (
	connectTimeout = 2 * time.Minute // npx may have a package to fetch
	callTimeout    = 5 * time.Minute
	maxPages       = 1000 // of a tool list, for a server whose cursors never end
)

// A Client holds the connections to some servers. One that has ended is made
// anew at the next call; a call that it cut off fails and is not repeated.
type Client struct {
	connections []*connection
}

// Connect starts or dials the servers, all at once, and lists their tools. If
// one fails, all are closed. The context bounds this call, not the connections.
func Connect(ctx context.Context, servers ...Server) (*Client, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	client := &Client{}
	faults := make([]error, len(servers))
	var wg sync.WaitGroup
	for i, server := range servers {
		c := &connection{server: server, lock: make(chan struct{}, 1)}
		client.connections = append(client.connections, c)
		wg.Go(func() { faults[i] = c.explain(c.listTools(ctx)) })
	}
	wg.Wait()
	if err := errors.Join(faults...); err != nil {
		_ = client.Close() // why connecting failed matters more
		return nil, err
	}
	return client, nil
}

// Tools returns the tools that the servers had when they were connected. A call
// times out after five minutes, which [tool.Tool.With] can change.
func (c *Client) Tools() tool.Set {
	var tools tool.Set
	for _, conn := range c.connections {
		tools = append(tools, conn.tools...)
	}
	return tools
}

// Close ends the connections and waits for the servers that it started to exit.
func (c *Client) Close() error {
	var faults []error
	for _, conn := range c.connections {
		faults = append(faults, conn.explain(conn.close()))
	}
	return errors.Join(faults...)
}

func (c *connection) listTools(ctx context.Context) error {
	session, err := c.open(ctx)
	if err != nil {
		return err
	}
	if offers := session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return nil
	}
	cursor := ""
	for range maxPages {
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return err
		}
		for _, remote := range page.Tools {
			if err := c.addTool(remote); err != nil {
				return err
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			return nil
		}
	}
	return fmt.Errorf("its list of tools has over %d pages", maxPages)
}

func (c *connection) addTool(remote *sdk.Tool) error {
	if remote == nil || !c.server.offers(remote.Name) {
		return nil
	}
	if remote.InputSchema == nil {
		remote.InputSchema = map[string]any{"type": "object"}
	}
	schema, err := codec.Marshal(remote.InputSchema)
	if err != nil {
		return err
	}
	spec := chat.ToolSpec{Name: remote.Name, Description: remote.Description, Schema: schema}
	if c.server.Name != "" {
		spec.Name = c.server.Name + "_" + remote.Name
	}
	c.tools = append(c.tools, tool.Raw(spec, func(ctx context.Context, args json.RawMessage) (tool.Result, error) {
		return c.call(ctx, remote.Name, args)
	}, tool.Timeout(callTimeout)))
	return nil
}

func (c *connection) call(ctx context.Context, name string, args json.RawMessage) (tool.Result, error) {
	session, err := c.open(ctx)
	if err != nil {
		return tool.Result{}, c.explain(err)
	}
	token := uid.New()
	defer c.relayProgress(ctx, token)()

	params := &sdk.CallToolParams{Name: name, Arguments: args}
	params.SetProgressToken(token)
	result, err := session.CallTool(ctx, params)
	if errors.Is(err, sdk.ErrSessionMissing) {
		c.drop(session)
	}
	if err != nil {
		return tool.Result{}, c.explain(err)
	}
	return convert(result)
}
