package runs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// maxMetadata bounds a thread's metadata, all of which is indexed.
const maxMetadata = 64 << 10

// A Thread is what is known of a thread without reading its state.
type Thread struct {
	ID, Owner string
	// Graph and Assistant are those that ran last, or that were named for it.
	Graph, Assistant string
	// Served reports whether this process has the graph, without which the state can't be read.
	Served   bool
	Metadata rawjson.Object
	Status   ledger.ThreadStatus
	TTL      time.Duration // how long it outlives its last use; zero is for ever
	Expires  time.Time

	Created, Updated, StateUpdated time.Time
}

func (s *Service) decodeThread(t *ledger.Thread) (*Thread, error) {
	thread := &Thread{
		ID:           t.ID,
		Owner:        t.Owner,
		Graph:        t.Graph,
		Assistant:    t.Assistant,
		Served:       s.catalog.Graph(t.Graph) != nil,
		Status:       t.Status,
		TTL:          t.TTL,
		Expires:      t.Expires,
		Created:      t.Created,
		Updated:      t.Updated,
		StateUpdated: t.StateUpdated,
	}
	if t.Active > 0 {
		thread.Status = ledger.ThreadBusy
	}
	err := codec.Unmarshal(t.Metadata, &thread.Metadata)
	return thread, err
}

// Thread reads a thread.
func (c *Client) Thread(ctx context.Context, id string) (*Thread, error) {
	t, err := c.thread(ctx, reading, id)
	if err != nil {
		return nil, err
	}
	return c.service.decodeThread(t)
}

// A Patch is what a caller may say about a thread. A zero field changes nothing.
type Patch struct {
	// Graph can only be given to a thread that has none.
	Graph     string
	Assistant string
	Metadata  rawjson.Object // merged with what is there
	TTL       *time.Duration
}

// Apply merges the patch into a thread.
func (p Patch) Apply(t *ledger.Thread) error {
	if t.Graph != "" && p.Graph != "" && p.Graph != t.Graph {
		// Another graph might show fields that this one keeps private.
		return fault.Invalid("Graph", "the thread belongs to graph %q", t.Graph)
	}
	t.Graph = cmp.Or(p.Graph, t.Graph)
	t.Assistant = cmp.Or(p.Assistant, t.Assistant)
	if p.TTL != nil {
		t.TTL = *p.TTL
		t.Expires = time.Time{}
	}
	touch(t, ledger.Now())
	if len(p.Metadata) == 0 {
		return nil
	}

	var old rawjson.Object
	if err := codec.Unmarshal(t.Metadata, &old); err != nil {
		return err
	}
	metadata := rawjson.Merge(old, p.Metadata)
	data, err := codec.Marshal(metadata)
	if err != nil {
		return err
	}
	if len(data) > maxMetadata {
		return fault.Invalid("Metadata", "is larger than %d bytes", maxMetadata)
	}
	t.Metadata = data
	t.MetadataTerms = metadata.Terms()
	return nil
}

// PatchThread changes a stored thread.
func (c *Client) PatchThread(ctx context.Context, id string, patch Patch) (*Thread, error) {
	if err := c.checkPatch(patch); err != nil {
		return nil, err
	}
	if err := c.Reserve(ctx, patch.Metadata.Size()); err != nil {
		return nil, err
	}
	var patched ledger.Thread
	err := c.change(ctx, labelling, id, nil, func(t *ledger.Thread, _ ledger.Tx) error {
		err := patch.Apply(t)
		patched = *t
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.service.decodeThread(&patched)
}

// CreateThread makes a thread, whose history begins with the edits. The id is a
// UUID in lower case, and is made up if empty. One that is in use gets [ErrTaken].
func (c *Client) CreateThread(ctx context.Context, id string, patch Patch, edits ...Edit) (*Thread, error) {
	s := c.service
	if len(edits) > 0 && !c.caller.MayEdit() {
		return nil, takesRole("", "making a thread with a history")
	}
	if err := c.checkPatch(patch); err != nil {
		return nil, err
	}
	t := c.newThread(cmp.Or(id, uid.Ordered()))
	if err := patch.Apply(t); err != nil {
		return nil, err
	}
	if id != "" {
		if err := c.checkVacant(ctx, id); err != nil {
			return nil, err
		}
	}
	err := c.Reserve(ctx, len(t.Metadata))
	if err != nil {
		return nil, err
	}
	if len(edits) == 0 {
		err = s.ledger.CreateThread(ctx, *t)
	} else {
		err = s.createFilled(ctx, t, func() error {
			for _, edit := range edits {
				if _, err := s.edit(c.asSender(ctx), t, edit); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if errors.Is(err, ledger.ErrConflict) {
		return nil, taken("Thread", t.ID)
	}
	if err != nil {
		return nil, err
	}
	return s.decodeThread(t)
}

// CopyThread makes a new thread with the same metadata and checkpoints, but no runs.
func (c *Client) CopyThread(ctx context.Context, id string) (*Thread, error) {
	s := c.service
	from, err := c.thread(ctx, reading, id)
	if err != nil {
		return nil, err
	}
	if err := c.checkKeeps(from, "a copy of it"); err != nil {
		return nil, err
	}
	to := c.newThread(uid.Ordered())
	to.Spent = from.Spent
	if err := c.Reserve(ctx, 0); err != nil {
		return nil, err
	}
	defer s.quota.RecountSoon(to.Owner) // nobody knows how large the copy is
	to.Sequel = from.Sequel
	patch := Patch{Graph: from.Graph, Assistant: from.Assistant, Metadata: rawjson.Members(from.Metadata), TTL: &from.TTL}
	if err := patch.Apply(to); err != nil {
		return nil, err
	}
	err = s.createFilled(ctx, to, func() error {
		if head, err := s.snapshot(ctx, from, ""); err != nil || head.ID == "" {
			return err
		}
		if err := threadlog.Copy(ctx, s.saver, from.ID, to.ID); err != nil {
			return err
		}
		if err := c.checkOwner(ctx, from); err != nil {
			return err
		}
		return c.checkCopy(ctx, to)
	})
	if err != nil {
		return nil, blame(err, "")
	}
	return s.decodeThread(to)
}

// newThread returns an empty thread of the caller's that is not yet stored.
func (c *Client) newThread(id string) *ledger.Thread {
	now := ledger.Now()
	t := &ledger.Thread{
		ID:           id,
		Owner:        c.owner(),
		Status:       ledger.ThreadIdle,
		Metadata:     []byte("{}"),
		TTL:          c.service.limits.ThreadTTL,
		Created:      now,
		StateUpdated: now,
	}
	touch(t, now)
	return t
}

// checkVacant refuses an id that a user chose if a program that shares the database
// has saved a thread under it, whose state would otherwise become the user's.
func (c *Client) checkVacant(ctx context.Context, id string) error {
	if c.owner() == "" {
		return nil
	}
	page, err := c.service.saver.Read(ctx, id, math.MaxInt64, 1)
	if err != nil || len(page.Rows) == 0 {
		return err
	}
	_, err = c.service.ledger.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return taken("Thread", id)
	}
	return err
}

// createFilled stores a new thread along with the checkpoints that fill writes,
// or neither. It returns [ledger.ErrConflict] if the id is taken.
func (s *Service) createFilled(ctx context.Context, t *ledger.Thread, fill func() error) error {
	// Until it is whole it counts as deleted, so a crash leaves nothing behind.
	hidden := *t
	hidden.Deleted = true
	hidden.Expires = ledger.Now().Add(time.Hour)
	if err := s.ledger.CreateThread(ctx, hidden); err != nil {
		return err
	}
	expires := t.Expires
	err := fill()
	if err == nil {
		err = s.syncLedger(ctx, t, func(stored *ledger.Thread) {
			stored.Deleted = false
			stored.Expires = expires
		})
	}
	if err != nil {
		_ = s.purge(context.WithoutCancel(ctx), t.ID) // failing that, the janitor does
	}
	return err
}
