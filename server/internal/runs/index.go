package runs

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A search by values matches the terms of each thread's state. Making them takes
// time in proportion to the state, so a run leaves a large one for the first
// search that needs it.

// maxIndexedAtOnce is the size up to which a state is indexed whenever it changes.
const maxIndexedAtOnce = 128 << 10

// termsIfSmall returns a state's terms, or else [ledger.Unindexed]. The result is never nil.
func termsIfSmall(state *State) []ledger.Term {
	if state != nil && state.Size > maxIndexedAtOnce {
		return []ledger.Term{ledger.Unindexed}
	}
	return termsOf(state)
}

// termsOf returns none for a state that can't be encoded, or is no object. The result is never nil.
func termsOf(state *State) []ledger.Term {
	data, _ := state.MarshalJSON()
	return append([]ledger.Term{}, rawjson.Members(data).Terms()...)
}

// indexStates indexes the states of the threads that could match a filter.
func (s *Service) indexStates(ctx context.Context, filter ledger.ThreadFilter) error {
	filter.Values = []ledger.Term{ledger.Unindexed}
	page := ledger.Page{Limit: 100}
	for {
		threads, err := s.ledger.SearchThreads(ctx, filter, ledger.ThreadOrder{}, page)
		if err != nil || len(threads) == 0 {
			return err
		}
		for i := range threads {
			indexed, err := s.indexState(ctx, &threads[i])
			if err != nil {
				return err
			}
			if !indexed {
				page.Offset++
			}
		}
	}
}

// indexState reports false for a thread that can't be read, or has changed meanwhile.
func (s *Service) indexState(ctx context.Context, t *ledger.Thread) (indexed bool, err error) {
	head, err := s.snapshot(ctx, t, "")
	if err != nil {
		return false, ctx.Err() // one such thread must not hide the rest
	}
	terms := termsOf(head.State)
	err = s.ledger.ChangeLazily(ctx, t.ID, func(stored *ledger.Thread, _ ledger.Tx) error {
		indexed = stored.StateUpdated.Equal(t.StateUpdated)
		if indexed {
			stored.ValueTerms = terms
		}
		return nil
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return true, nil
	}
	return indexed, err
}
