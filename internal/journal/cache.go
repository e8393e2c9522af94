package journal

import (
	"context"
	"math"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/lru"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A threadCache holds the heads of recent threads, which spares a warm turn the
// loading and decoding. Whoever uses a head takes it out, so none is shared.
type threadCache = lru.Cache[string, *threadlog.Loaded]

// A State is the engine's decoded form of a graph's state. The tree holds it as
// [threadlog.Graph.Decoded].
type State interface {
	// EndCall clears what lasts for one call only, and reports whether the rest
	// is exactly what is stored.
	EndCall() bool
	// CatchUp applies the effects and writes that g, whose state it is, has gained
	// since. It reports false if they do not fit, and is then of no further use.
	CatchUp(g *threadlog.Graph) bool
	// Size estimates the bytes that the state holds.
	Size() int
}

// ReadHead calls read with a thread's head, without claiming the thread. The
// head's Graph is nil if the thread has no rows. The head is lent for the call only.
func (t *Threads) ReadHead(ctx context.Context, thread string, read func(*threadlog.Loaded) error) error {
	page, err := t.saver.Read(ctx, thread, math.MaxUint32+1, 1)
	if err != nil {
		return err
	}
	if len(page.Rows) == 0 {
		return read(&threadlog.Loaded{})
	}
	newest := page.Rows[0]
	stored := checkpoint.Thread{ID: thread, Epoch: page.Epoch, Last: newest.Seq, Tail: checkpoint.Tail(newest.Data)}
	head, err := t.takeHead(ctx, stored)
	if err != nil {
		return err
	}
	defer t.putHead(thread, head)
	return read(head)
}

// Evict drops a thread from the cache.
func (t *Threads) Evict(thread string) { t.cache.Take(thread) }

// takeHead returns a thread's head: the cached one, with the rows that other
// processes have added since, or else one that is loaded afresh.
func (t *Threads) takeHead(ctx context.Context, stored checkpoint.Thread) (*threadlog.Loaded, error) {
	if cached, ok := t.cache.Take(stored.ID); ok {
		current, err := t.catchUp(ctx, cached, stored)
		if err != nil {
			return nil, err
		}
		if current {
			return cached, nil
		}
	}
	return threadlog.Load(ctx, t.saver, stored.ID, "")
}

// catchUp brings a head and its decoded states up to date, and reports whether it could.
func (t *Threads) catchUp(ctx context.Context, head *threadlog.Loaded, stored checkpoint.Thread) (bool, error) {
	behind := head.Last != stored.Last
	current, err := head.CatchUp(ctx, t.saver, stored)
	if !current || !behind {
		return current, err
	}
	for g := range head.Graphs() {
		if state, decoded := g.Decoded.(State); decoded && !state.CatchUp(g) {
			return false, nil
		}
	}
	return true, nil
}

// maxCharge is the most that a head counts against the cache's size. Without
// it, any other thread's turn would evict one that is full of attachments.
const maxCharge = lru.MaxBytes / 2

// putHead caches a head whose state is decoded, unless that state or a
// subgraph's differs from what is stored.
func (t *Threads) putHead(thread string, head *threadlog.Loaded) {
	if head.Graph == nil {
		return
	}
	root, decoded := head.Graph.Decoded.(State)
	if !decoded {
		return
	}
	for g := range head.Graphs() {
		if state, decoded := g.Decoded.(State); decoded && !state.EndCall() {
			return
		}
	}
	t.cache.Put(thread, head, min(root.Size()+head.Replayed, maxCharge))
}
