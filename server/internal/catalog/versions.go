package catalog

import (
	"context"
	"errors"
	"strconv"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// Create stores a new assistant. It returns [ledger.ErrConflict] if the id is taken.
func (c *Catalog) Create(ctx context.Context, owner, id string, definition Definition) (Assistant, error) {
	if c.isDefault(id) {
		return Assistant{}, ledger.ErrConflict
	}
	return c.addVersion(ctx, owner, Assistant{ID: id, Definition: definition})
}

// Revise stores what change makes of the current definition as a new version.
func (c *Catalog) Revise(ctx context.Context, owner, id string, change func(*Definition)) (Assistant, error) {
	for {
		assistant, err := c.Own(ctx, owner, id)
		if err != nil {
			return Assistant{}, err
		}
		change(&assistant.Definition)
		revised, err := c.addVersion(ctx, owner, assistant)
		if !errors.Is(err, ledger.ErrConflict) {
			return revised, err
		}
	}
}

func (c *Catalog) addVersion(ctx context.Context, owner string, a Assistant) (Assistant, error) {
	if c.graphs[a.Graph] == nil {
		return Assistant{}, fault.NotFound("graph_id", a.Graph)
	}
	if err := a.Config.Check(); err != nil {
		return Assistant{}, err
	}
	a.Settings = rawjson.Merge(a.Settings)
	a.Metadata = rawjson.Merge(a.Metadata)
	data, err := codec.Marshal(a.Definition)
	if err != nil {
		return Assistant{}, err
	}
	a.Version = a.newest + 1
	a.Updated = ledger.Now()
	if a.Version == 1 {
		a.Created = a.Updated
	}
	err = c.stored.AddVersion(ctx, ledger.Assistant{ID: a.ID, Owner: owner, Version: a.Version, Data: data, Saved: a.Updated})
	return a, err
}

// Use makes one of an assistant's versions current.
func (c *Catalog) Use(ctx context.Context, owner, id string, version int) (Assistant, error) {
	assistant, err := c.Own(ctx, owner, id)
	if err != nil {
		return Assistant{}, err
	}
	err = c.stored.UseVersion(ctx, assistant.ID, version, ledger.Now())
	if errors.Is(err, ledger.ErrNotFound) {
		return Assistant{}, fault.NotFound("version", strconv.Itoa(version))
	}
	if err != nil {
		return Assistant{}, err
	}
	return c.Find(ctx, owner, id)
}

// Versions lists an assistant's versions, newest first.
func (c *Catalog) Versions(ctx context.Context, owner, id string) ([]Assistant, error) {
	assistant, err := c.Find(ctx, owner, id)
	if err != nil {
		return nil, err
	}
	if c.isDefault(assistant.ID) {
		return []Assistant{assistant}, nil
	}
	stored, err := c.stored.Versions(ctx, assistant.ID)
	if err != nil {
		return nil, err
	}
	for i := range stored {
		stored[i].Created = stored[i].Saved
		stored[i].Updated = stored[i].Saved
	}
	return decodeAll(stored)
}

// Delete removes an assistant that [Catalog.Own] returned, with its crons.
func (c *Catalog) Delete(ctx context.Context, assistant Assistant) error {
	return c.stored.DeleteAssistant(ctx, assistant.ID)
}

// Own is Find for an assistant that is to be changed.
func (c *Catalog) Own(ctx context.Context, owner, id string) (Assistant, error) {
	assistant, err := c.Find(ctx, owner, id)
	if err != nil {
		return Assistant{}, err
	}
	if c.isDefault(assistant.ID) {
		const refusal = "the default assistant of graph %q can't be changed: create one of your own"
		return Assistant{}, fault.New(fault.KindForbidden, refusal, assistant.Graph)
	}
	return assistant, nil
}

func (c *Catalog) isDefault(id string) bool {
	_, ok := c.defaults[id]
	return ok
}
