//go:build unix

package sqldb_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
)

// An executor gives each user a share, by the owner of the work.
func TestAThreadsWorkNamesItsOwner(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		served := ledger.Of(keying{}.mustOpen(t, address))
		now := ledger.Now()
		thread := ledger.Thread{ID: "t", Owner: "ada", Created: now, Updated: now, StateUpdated: now}
		thread.Next = thread.WorkAt("graph", now)
		must(t, served.CreateThread(t.Context(), thread))
		if got := value(served.Thread(t.Context(), "t")).Next; got != thread.Next {
			t.Errorf("got %+v, want %+v", got, thread.Next)
		}
	})
}

func TestTheHeldClaimIsNoneThatWillBeRefused(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		db := keying{}.mustOpen(t, address)
		held := value(db.Claim(t.Context(), "t"))
		var rivals sync.WaitGroup
		for range 4 {
			rivals.Go(func() {
				for range 20 {
					if _, err := db.Claim(t.Context(), "t"); !errors.Is(err, checkpoint.ErrBusy) {
						t.Errorf("a second claim gave %v", err)
					}
					if ledger.Of(db).HeldClaim("t") != held {
						t.Error("another claim passed for the one that is held")
					}
				}
			})
		}
		rivals.Wait()
		must(t, held.Release(t.Context(), nil))
	})
}
