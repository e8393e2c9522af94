package catalog

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// Create stores a new assistant. It returns [ledger.ErrConflict] if the id is taken.
func (c *Catalog) Create(ctx context.Context, owner, id string, settings Settings) (Assistant, error) {
	if _, taken := c.defaults[id]; taken {
		return Assistant{}, ledger.ErrConflict
	}
	return c.add(ctx, owner, Assistant{ID: id, Settings: settings, Created: time.Now().UTC().Truncate(time.Microsecond)})
}

// Revise stores what change makes of the current settings as a new version.
func (c *Catalog) Revise(ctx context.Context, owner, id string, change func(*Settings)) (Assistant, error) {
	for {
		assistant, err := c.Own(ctx, owner, id)
		if err != nil {
			return Assistant{}, err
		}
		change(&assistant.Settings)
		if assistant, err = c.add(ctx, owner, assistant); !errors.Is(err, ledger.ErrConflict) {
			return assistant, err
		}
	}
}

func (c *Catalog) add(ctx context.Context, owner string, a Assistant) (Assistant, error) {
	if c.graphs[a.GraphID] == nil {
		return Assistant{}, wire.NotFound("graph_id", a.GraphID)
	}
	if err := a.Config.Check(); err != nil {
		return Assistant{}, err
	}
	a.Context, a.Metadata = wire.Merge(a.Context), wire.Merge(a.Metadata)
	data, err := codec.Marshal(a.Settings)
	if err != nil {
		return Assistant{}, err
	}
	if a.Version, a.Updated = a.newest+1, a.Created; a.Version > 1 {
		a.Updated = time.Now().UTC().Truncate(time.Microsecond)
	}
	return a, c.stored.AddVersion(ctx, ledger.Assistant{ID: a.ID, Owner: owner, Version: a.Version, Data: data, Saved: a.Updated})
}

// Use makes one of an assistant's versions current.
func (c *Catalog) Use(ctx context.Context, owner, id string, version int32) (Assistant, error) {
	assistant, err := c.Own(ctx, owner, id)
	if err != nil {
		return Assistant{}, err
	}
	err = c.stored.UseVersion(ctx, assistant.ID, int(version), time.Now())
	if errors.Is(err, ledger.ErrNotFound) {
		err = wire.NotFound("version", strconv.Itoa(int(version)))
	}
	if err != nil {
		return Assistant{}, err
	}
	return c.Find(ctx, owner, id)
}

// Versions lists an assistant's versions, newest first.
func (c *Catalog) Versions(ctx context.Context, owner, id string) ([]Assistant, error) {
	assistant, err := c.Find(ctx, owner, id)
	if _, fixed := c.defaults[assistant.ID]; fixed || err != nil {
		return []Assistant{assistant}, err
	}
	stored, err := c.stored.Versions(ctx, assistant.ID)
	for i := range stored {
		stored[i].Created, stored[i].Updated = stored[i].Saved, stored[i].Saved
	}
	return decodeAll(stored, err)
}

// Delete removes an assistant that [Catalog.Own] returned, with its crons.
func (c *Catalog) Delete(ctx context.Context, assistant Assistant) error {
	return c.stored.DeleteAssistant(ctx, assistant.ID)
}

// Own is Find for an assistant that is to be changed.
func (c *Catalog) Own(ctx context.Context, owner, id string) (Assistant, error) {
	assistant, err := c.Find(ctx, owner, id)
	if _, fixed := c.defaults[assistant.ID]; fixed {
		err = wire.Refuse(http.StatusForbidden, "the default assistant of graph %q can't be changed: create one of your own", assistant.GraphID)
	}
	return assistant, err
}
