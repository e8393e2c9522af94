package runs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// maxMetadata bounds a thread's metadata, all of which is indexed.
const maxMetadata = 64 << 10

// NewThread returns an empty thread that is not yet stored.
func (s *Service) NewThread(owner, id string) ledger.Thread {
	now := clock()
	t := ledger.Thread{ID: id, Owner: owner, Status: ledger.ThreadIdle, Metadata: []byte("{}"), TTL: s.ThreadTTL, Created: now, StateUpdated: now}
	touch(&t, now)
	return t
}

// Vacant refuses an id that a user chose if a program that shares the database
// has saved a thread under it, whose state would otherwise become the user's.
func (s *Service) Vacant(ctx context.Context, owner, id string) error {
	if owner == "" {
		return nil
	}
	page, err := s.Saver.Read(ctx, id, math.MaxInt64, 1)
	if err != nil || len(page.Rows) == 0 {
		return err
	}
	if _, err = s.Ledger.Thread(ctx, id); errors.Is(err, ledger.ErrNotFound) {
		return wire.Conflict("thread_id: %q is taken", id)
	}
	return err
}

// Thread returns an owner's thread.
func (s *Service) Thread(ctx context.Context, owner, id string) (ledger.Thread, error) {
	t, err := s.Ledger.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && (t.Owner != owner || t.Deleted) {
		err = wire.NotFound("thread", id)
	}
	return t, err
}

// A Patch changes what a user may say about a thread.
type Patch struct {
	Metadata wire.Object
	TTL      *time.Duration
}

// Apply merges the patch into a thread.
func (p Patch) Apply(t *ledger.Thread) error {
	if p.TTL != nil {
		t.TTL, t.Expires = *p.TTL, time.Time{}
	}
	touch(t, clock())
	if len(p.Metadata) == 0 {
		return nil
	}
	graph, assistant, rest := Unstamp(p.Metadata)
	if t.Graph != "" && graph != "" && graph != t.Graph {
		// Another graph might show fields that this one keeps private.
		return wire.Invalid("metadata.graph_id", "the thread belongs to graph %q", t.Graph)
	}
	t.Graph, t.Assistant = cmp.Or(graph, t.Graph), cmp.Or(assistant, t.Assistant)

	var metadata wire.Object
	err := codec.Unmarshal(t.Metadata, &metadata)
	if err != nil {
		return err
	}
	metadata = wire.Merge(metadata, rest)
	if t.Metadata, err = codec.Marshal(metadata); len(t.Metadata) > maxMetadata {
		return wire.Invalid("metadata", "is larger than %d bytes", maxMetadata)
	}
	t.MetadataTerms = metadata.Terms()
	return err
}

// stamps are the members of metadata that runs set.
func stamps(graph, assistant string) wire.Object {
	o := wire.Object{}
	if graph != "" {
		o["graph_id"] = wire.Quote(graph)
	}
	if assistant != "" {
		o["assistant_id"] = wire.Quote(assistant)
	}
	return o
}

// Unstamp takes the members that runs set out of metadata. The ledger keeps
// them apart, so that a run needn't index the rest again.
func Unstamp(metadata wire.Object) (graph, assistant string, rest wire.Object) {
	rest = maps.Clone(metadata)
	graph, assistant = metadata.Text("graph_id"), metadata.Text("assistant_id")
	for key := range stamps(graph, assistant) {
		delete(rest, key)
	}
	return graph, assistant, rest
}

// Metadata returns a thread's metadata as clients see it.
func Metadata(t *ledger.Thread) (wire.Object, error) {
	var metadata wire.Object
	err := codec.Unmarshal(t.Metadata, &metadata)
	return wire.Merge(metadata, stamps(t.Graph, t.Assistant)), err
}

// PatchThread changes a stored thread.
func (s *Service) PatchThread(ctx context.Context, owner, id string, patch Patch) (thread ledger.Thread, err error) {
	err = s.change(ctx, owner, id, nil, func(t *ledger.Thread, _ ledger.Tx) error {
		err := patch.Apply(t)
		thread = *t
		return err
	})
	return thread, err
}

// CopyThread makes a new thread with the same metadata and checkpoints, but no runs.
func (s *Service) CopyThread(ctx context.Context, from *ledger.Thread) (ledger.Thread, error) {
	to := s.NewThread(from.Owner, uid.Ordered())
	metadata, err := Metadata(from)
	if err := cmp.Or(err, Patch{metadata, &from.TTL}.Apply(&to)); err != nil {
		return to, err
	}
	to.Sequel = from.Sequel
	return s.Seed(ctx, to, func(ctx context.Context) error {
		if head, err := s.Snapshot(ctx, from, ""); err != nil || head.ID == "" {
			return err
		}
		return threadlog.Copy(ctx, s.Saver, from.ID, to.ID)
	})
}

// Seed stores a new thread along with the checkpoints that fill writes, or neither.
// It returns [ledger.ErrConflict] if the id is taken.
func (s *Service) Seed(ctx context.Context, thread ledger.Thread, fill func(context.Context) error) (ledger.Thread, error) {
	// Until it is whole it counts as deleted, so a crash leaves nothing behind.
	hidden := thread
	hidden.Deleted, hidden.Expires = true, clock().Add(time.Hour)
	if err := s.Ledger.CreateThread(ctx, hidden); err != nil {
		return thread, err
	}
	err := fill(ctx)
	if err == nil {
		err = s.settle(ctx, &thread, func(t *ledger.Thread) { t.Deleted, t.Expires = false, thread.Expires })
	}
	if err != nil {
		_ = s.purge(context.WithoutCancel(ctx), thread.ID) // failing that, the janitor does
	}
	return thread, err
}

// DeleteThread cancels a thread's runs and removes it. It is gone for clients
// at once. If a run is slow to stop, the janitor removes what is left.
func (s *Service) DeleteThread(ctx context.Context, owner, id string) error {
	watcher := s.Watch(id)
	defer watcher.Close()
	var thread ledger.Thread
	err := s.change(ctx, owner, id, nil, func(t *ledger.Thread, tx ledger.Tx) error {
		t.Condemn(clock())
		err := cancelAll(t, tx, ledger.Interrupt, clock())
		thread = *t
		return err
	})
	if err != nil {
		return err
	}
	s.announceCancel(id)
	s.wake(ctx, thread.Next)

	soon, stop := context.WithTimeout(ctx, releasePatience)
	defer stop()
	for err == nil && thread.Active > 0 {
		if _, err = watcher.Wait(soon, nil); err == nil {
			thread, err = s.Ledger.Thread(soon, id)
		}
	}
	if err == nil {
		_ = patiently(soon, func() error { return s.purge(ctx, id) })
	}
	return nil
}
