package gyre

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// head returns the thread's head from the cache, which then no longer has it,
// if the log is as it was then, and otherwise loads it.
func (t *thread) head(ctx context.Context, epoch, last int64) (*threadlog.Loaded, error) {
	if cached, ok := t.prog.recent.take(t.id); ok && cached.Epoch == epoch && cached.Last == last {
		return cached, nil
	}
	return threadlog.Load(ctx, t.prog.saver, t.id, "")
}

// recentThreads spares a warm turn the loading and decoding.
type recentThreads = shelf[string, *threadlog.Loaded]

// shelve caches a head whose state is decoded, unless that or a subgraph's is
// ahead of what is stored.
func (t *thread) shelve(head *threadlog.Loaded) {
	if head.Graph == nil {
		return
	}
	if v, ok := head.Graph.Decoded.(*values); ok && settle(&head.Progress) {
		size := v.size + v.replay + head.Replayed
		if encoder := v.encoder.Load(); encoder != nil {
			size += encoder.Size()
		}
		t.prog.recent.put(t.id, head, size)
	}
}

// settle clears the fields that last for one call, and reports whether all the
// states at or below p are as stored.
func settle(p *threadlog.Progress) bool {
	if p.Graph != nil {
		if v, ok := p.Graph.Decoded.(*values); ok {
			if v.unsaved {
				return false
			}
			v.Schema.ResetUnsaved(v.Current)
			v.written = slices.DeleteFunc(v.written, func(w state.Write) bool { return w.Field.Unsaved })
		}
	}
	for _, child := range p.Children {
		if !settle(child) {
			return false
		}
	}
	return true
}
