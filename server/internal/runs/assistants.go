package runs

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// Assistant reads an assistant by its id, or a default one by its graph's name.
func (c *Client) Assistant(ctx context.Context, name string) (catalog.Assistant, error) {
	return c.service.catalog.Find(ctx, c.owner(), name)
}

// Resolve is [Client.Assistant] for one whose graph must still be served. The
// graph is for reading its topology and its schemas.
func (c *Client) Resolve(ctx context.Context, name string) (catalog.Assistant, *catalog.Graph, error) {
	return c.service.catalog.Resolve(ctx, c.owner(), name)
}

// Assistants lists all that the caller can run, in no order.
func (c *Client) Assistants(ctx context.Context) ([]catalog.Assistant, error) {
	return c.service.catalog.List(ctx, c.owner())
}

// Versions lists an assistant's versions, newest first.
func (c *Client) Versions(ctx context.Context, id string) ([]catalog.Assistant, error) {
	return c.service.catalog.Versions(ctx, c.owner(), id)
}

// CreateAssistant stores a new assistant. An id that is in use gets [ErrTaken].
func (c *Client) CreateAssistant(ctx context.Context, id string, definition catalog.Definition) (catalog.Assistant, error) {
	if err := c.reserveFor(ctx, &definition); err != nil {
		return catalog.Assistant{}, err
	}
	assistant, err := c.service.catalog.Create(ctx, c.owner(), id, definition)
	if errors.Is(err, ledger.ErrConflict) {
		return catalog.Assistant{}, taken("Assistant", id)
	}
	return assistant, err
}

// ReviseAssistant stores what change makes of the current definition as a new version.
func (c *Client) ReviseAssistant(ctx context.Context, id string, change func(*catalog.Definition)) (catalog.Assistant, error) {
	current, err := c.service.catalog.Own(ctx, c.owner(), id)
	if err != nil {
		return catalog.Assistant{}, err
	}
	change(&current.Definition)
	if err := c.reserveFor(ctx, &current.Definition); err != nil {
		return catalog.Assistant{}, err
	}
	return c.service.catalog.Revise(ctx, c.owner(), id, change)
}

func (c *Client) reserveFor(ctx context.Context, definition *catalog.Definition) error {
	data, err := codec.Marshal(definition)
	if err != nil {
		return err
	}
	return c.Reserve(ctx, len(data))
}

// UseVersion makes one of an assistant's versions current.
func (c *Client) UseVersion(ctx context.Context, id string, version int) (catalog.Assistant, error) {
	return c.service.catalog.Use(ctx, c.owner(), id, version)
}

// DeleteAssistant removes an assistant with its crons, and if asked the threads that it ran on last.
func (c *Client) DeleteAssistant(ctx context.Context, id string, withThreads bool) error {
	assistant, err := c.service.catalog.Own(ctx, c.owner(), id)
	if err != nil {
		return err
	}
	if withThreads {
		if err := c.deleteThreads(ctx, ThreadFilter{Assistant: assistant.ID, own: true}); err != nil {
			return err
		}
	}
	return c.service.catalog.Delete(ctx, assistant)
}

func (c *Client) deleteThreads(ctx context.Context, filter ThreadFilter) error {
	for {
		threads, err := c.Threads(ctx, filter, ledger.ThreadOrder{}, ledger.Page{Limit: 1000})
		if err != nil || len(threads) == 0 {
			return err
		}
		for _, t := range threads {
			if err := c.DeleteThread(ctx, t.ID); err != nil && fault.KindOf(err) != fault.KindNotFound {
				return err
			}
		}
	}
}
