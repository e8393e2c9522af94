package engine

import (
	"context"
	"iter"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Read calls show with the thread's head, or with the checkpoint that it is at.
// It does not claim the thread, and does not call show for an empty one.
func (t Thread) Read(ctx context.Context, show func(*Snapshot) error) error {
	if err := t.Check(); err != nil {
		return err
	}
	if t.At == "" {
		return t.Program.threads.ReadHead(ctx, t.ID, func(head *threadlog.Loaded) error {
			return t.show(head, asHead, func(s *Snapshot) error {
				if err := t.hideAnswered(ctx, s); err != nil {
					return err
				}
				return show(s)
			})
		})
	}
	loaded, err := threadlog.Load(ctx, t.Program.config.Saver, t.ID, t.At)
	if err != nil {
		return err
	}
	return t.show(loaded, asSaved, show)
}

// hideAnswered takes the questions that have an answer in the inbox out of a snapshot.
func (t Thread) hideAnswered(ctx context.Context, s *Snapshot) error {
	if len(s.Questions) == 0 {
		return nil
	}
	items, err := threadlog.Items(ctx, t.Program.config.Saver, t.ID)
	keys := map[string]bool{}
	for _, item := range items {
		keys[item.Key] = true
	}
	s.hideAnswered(keys)
	return err
}

func (t Thread) show(loaded *threadlog.Loaded, from viewpoint, show func(*Snapshot) error) (err error) {
	if loaded.Graph == nil {
		return nil
	}
	defer t.Program.Catch(&err)
	snapshot, err := t.Program.snapshot(t.ID, &loaded.Progress, from)
	if err != nil {
		return err
	}
	return show(snapshot)
}

// History yields what present makes of each of a thread's checkpoints, newest
// first. It ends after the first error.
func History[T any](ctx context.Context, t Thread, present func(*Snapshot) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var shown T
		if err := t.Check(); err != nil {
			yield(shown, err)
			return
		}
		var newer threadlog.Graph
		var cloner state.HistoryCloner
		for loaded, err := range threadlog.History(ctx, t.Program.config.Saver, t.ID, t.At) {
			if err != nil {
				yield(*new(T), err)
				return
			}
			// Decoding drops the stored values, with which the next state is compared.
			stored := *loaded.Graph
			t.Program.deriveValues(loaded.Graph, &newer)
			err = t.show(loaded, asSaved, func(s *Snapshot) (err error) {
				s.State.of.cloner = &cloner
				shown, err = present(s)
				return err
			})
			if err != nil {
				yield(*new(T), err)
				return
			}
			newer = stored
			newer.Decoded = loaded.Graph.Decoded
			loaded.Graph.SetDecoded(nil) // the page would keep it
			if !yield(shown, nil) {
				return
			}
		}
	}
}

// Evict drops the thread from the program's cache.
func (t Thread) Evict() {
	if t.Program.threads != nil {
		t.Program.threads.Evict(t.ID)
	}
}
