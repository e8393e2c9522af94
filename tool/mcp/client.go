// Package mcp gives agents the tools of Model Context Protocol servers.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre/tool"
)

const connectTimeout = 2 * time.Minute // npx may have a package to fetch

// A Client holds the connections to some servers. One that has ended is made
// anew at the next call; a call that it cut off fails and is not repeated.
type Client struct {
	connections []*connection
}

// Connect starts or dials the servers, all at once, and lists their tools. If
// one fails, all are closed. The context bounds this call, not the connections.
func Connect(ctx context.Context, servers ...Server) (*Client, error) {
	client := &Client{}
	for _, server := range servers {
		client.connections = append(client.connections, newConnection(server))
	}
	if err := client.refresh(ctx, connectTimeout); err != nil {
		_ = client.Close() // why connecting failed matters more
		return nil, err
	}
	return client, nil
}

// refresh reads anew, all at once, the lists of tools that may have changed.
func (c *Client) refresh(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	faults := make([]error, len(c.connections))
	var wg sync.WaitGroup
	for i, conn := range c.connections {
		wg.Go(func() { faults[i] = conn.explain(conn.refresh(ctx)) })
	}
	wg.Wait()
	return errors.Join(faults...)
}

// Tools returns the tools that the servers last listed. A call times out after
// five minutes, which [tool.Tool.With] can change.
func (c *Client) Tools() tool.Set {
	var tools tool.Set
	for _, conn := range c.connections {
		tools = append(tools, conn.listing.Load().tools...)
	}
	return tools
}

// CurrentTools is [Client.Tools] after asking again each server whose list may
// have changed. One that doesn't answer keeps its tools, whose calls will say
// what is wrong, so the only error is that of ctx. If servers have come to share
// the name of a tool, the first server's counts.
func (c *Client) CurrentTools(ctx context.Context) (tool.Set, error) {
	_ = c.refresh(ctx, relistTimeout)
	seen := map[string]bool{}
	tools := slices.DeleteFunc(c.Tools(), func(t *tool.Tool) bool {
		repeated := seen[t.Name()]
		seen[t.Name()] = true
		return repeated
	})
	return tools, ctx.Err()
}

// Instructions returns what the servers say about using their tools, for a
// system prompt. It is empty if they say nothing.
func (c *Client) Instructions() string {
	var sections []string
	for _, conn := range c.connections {
		text := strings.TrimSpace(conn.listing.Load().instructions)
		if text == "" {
			continue
		}
		if conn.server.Name != "" {
			text = fmt.Sprintf("About the tools whose names start with %s_:\n%s", conn.server.Name, text)
		}
		sections = append(sections, text)
	}
	return strings.Join(sections, "\n\n")
}

// Close ends the connections and waits for the servers that it started to exit.
func (c *Client) Close() error {
	var faults []error
	for _, conn := range c.connections {
		faults = append(faults, conn.explain(conn.close()))
	}
	return errors.Join(faults...)
}
