package journal

import (
	"context"
	"math"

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
	head, err := t.takeHead(ctx, thread, page.Epoch, page.Rows[0].Seq)
	if err != nil {
		return err
	}
	defer t.putHead(thread, head)
	return read(head)
}

// Evict drops a thread from the cache.
func (t *Threads) Evict(thread string) { t.cache.Take(thread) }

// takeHead returns a thread's head from the cache if the log is as it was then,
// and otherwise loads it.
func (t *Threads) takeHead(ctx context.Context, thread string, epoch, last int64) (*threadlog.Loaded, error) {
	cached, ok := t.cache.Take(thread)
	if ok && cached.Epoch == epoch && cached.Last == last {
		return cached, nil
	}
	return threadlog.Load(ctx, t.saver, thread, "")
}

// putHead caches a head whose state is decoded, unless that state or a
// subgraph's is ahead of what is stored.
func (t *Threads) putHead(thread string, head *threadlog.Loaded) {
	if head.Graph == nil {
		return
	}
	state, decoded := head.Graph.Decoded.(State)
	if decoded && endCall(&head.Progress) {
		t.cache.Put(thread, head, state.Size()+head.Replayed)
	}
}

// endCall calls [State.EndCall] for every state at or below p, and reports
// whether all of them are as stored.
func endCall(p *threadlog.Progress) bool {
	if p.Graph != nil {
		if state, ok := p.Graph.Decoded.(State); ok && !state.EndCall() {
			return false
		}
	}
	for _, child := range p.Children {
		if !endCall(child) {
			return false
		}
	}
	return true
}
