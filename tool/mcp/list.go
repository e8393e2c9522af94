package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/tool"
)

const (
	maxPages      = 1000     // of a tool list, for a server whose cursors never end
	maxListBytes  = 32 << 20 // of all its names, descriptions and schemas
	listLifetime  = time.Minute
	relistTimeout = 10 * time.Second
)

// A listing is what a server offered at one time. It does not change.
type listing struct {
	tools        tool.Set
	names        map[string]bool // the server's own for the tools
	size         int             // in bytes
	instructions string
	// schemas holds each tool's schema as the server wrote it. The SDK's own
	// are maps, which lose the order in which a model is to write the members.
	schemas map[string]json.RawMessage
}

// listChanged makes the next refresh ask the server.
func (c *connection) listChanged() { c.listExpires.Store(0) }

// refresh reads the server's tools, unless the last listing still holds. Not
// every server tells of a change, so a listing also expires.
func (c *connection) refresh(ctx context.Context) error {
	if err := c.listLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.listLock.Release(1)
	if time.Now().UnixNano() < c.listExpires.Load() {
		return nil
	}
	// Set first, so that a change during the listing is not missed.
	c.listExpires.Store(time.Now().Add(listLifetime).UnixNano())
	listed, err := c.list(ctx)
	if errors.Is(err, context.Canceled) {
		c.listChanged() // the server was not at fault, so the next caller asks again
	}
	if err != nil {
		return err
	}
	c.listing.Store(listed)
	return nil
}

func (c *connection) list(ctx context.Context) (*listing, error) {
	session, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	about := session.InitializeResult()
	listed := &listing{instructions: about.Instructions, names: map[string]bool{}, schemas: map[string]json.RawMessage{}}
	if about.Capabilities != nil && about.Capabilities.Tools == nil {
		return listed, nil
	}
	cursor := ""
	for range maxPages {
		page, raw, err := request(ctx, c, (*sdk.ClientSession).ListTools, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		if err := c.addPage(listed, page.Tools, raw); err != nil {
			return nil, err
		}
		cursor = page.NextCursor
		if cursor == "" {
			return listed, nil
		}
	}
	return nil, fmt.Errorf("its list of tools has over %d pages", maxPages)
}

func (c *connection) addPage(listed *listing, tools []*sdk.Tool, raw gjson.Result) error {
	for _, written := range raw.Get("tools").ForEach {
		name := written.Get("name").String()
		if schema := written.Get("inputSchema"); schema.IsObject() && listed.schemas[name] == nil && c.server.offers(name) {
			listed.schemas[name] = json.RawMessage(schema.Get("@ugly").Raw)
		}
	}
	for _, remote := range tools {
		// A tool without a name of its own could not be called, and would make
		// every request to a model invalid.
		if remote == nil || remote.Name == "" || listed.names[remote.Name] || !c.server.offers(remote.Name) {
			continue
		}
		listed.names[remote.Name] = true
		if !raw.Exists() { // the page came from the SDK's cache
			listed.schemas[remote.Name] = c.listing.Load().schemas[remote.Name]
		}
		schema, err := schemaOf(remote, listed.schemas[remote.Name])
		if err != nil {
			return err
		}
		listed.size += len(remote.Name) + len(remote.Description) + len(schema)
		if listed.size > maxListBytes {
			return fmt.Errorf("its list of tools is larger than %d MiB", maxListBytes>>20)
		}
		listed.tools = append(listed.tools, c.newTool(remote, schema))
	}
	return nil
}

func schemaOf(remote *sdk.Tool, written json.RawMessage) (json.RawMessage, error) {
	switch {
	case written != nil:
		return written, nil
	case remote.InputSchema == nil:
		return json.RawMessage(`{"type":"object"}`), nil
	}
	return codec.Marshal(remote.InputSchema)
}

func (c *connection) newTool(remote *sdk.Tool, schema json.RawMessage) *tool.Tool {
	spec := chat.ToolSpec{Name: remote.Name, Description: remote.Description, Schema: schema}
	if c.server.Name != "" {
		spec.Name = c.server.Name + "_" + remote.Name
	}
	call := func(ctx context.Context, args json.RawMessage) (tool.Result, error) {
		if c.server.Elicitation {
			return c.converse(ctx, remote.Name, args)
		}
		outcome, err := c.call(ctx, &sdk.CallToolParams{Name: remote.Name, Arguments: args})
		if err == nil && outcome.Unfinished {
			err = c.explain(errNeedsInput)
		}
		return outcome.Result, err
	}
	return tool.Raw(spec, call, tool.Timeout(callTimeout), tool.WithHints(hintsOf(remote.Annotations)))
}

// hintsOf follows the protocol, by which a tool is destructive unless it says otherwise.
func hintsOf(said *sdk.ToolAnnotations) tool.Hints {
	switch {
	case said == nil:
		return tool.Hints{Destructive: true}
	case said.ReadOnlyHint:
		return tool.Hints{ReadOnly: true}
	}
	return tool.Hints{Destructive: said.DestructiveHint == nil || *said.DestructiveHint}
}
