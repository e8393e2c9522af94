package postgres_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/ledger"
	"github.com/gyregraph/gyre/postgres"
)

// withDueThread returns a database whose ledger has the thread "t".
func withDueThread(t *testing.T, options ...postgres.Option) *postgres.DB {
	t.Parallel()
	db, err := postgres.Open(t.Context(), testenv.Postgres(t), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	now := time.Now()
	thread := ledger.Thread{ID: "t", Next: ledger.Work{At: now}, Created: now, Updated: now, StateUpdated: now}
	if err := db.Ledger().CreateThread(t.Context(), thread); err != nil {
		t.Fatal(err)
	}
	return db
}

func TestAStalledChangeLosesItsLockAndStartsOver(t *testing.T) {
	threads := withDueThread(t, postgres.ClaimLifetime(time.Second)).Ledger()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var stall sync.Once
	err := threads.Change(ctx, "t", nil, func(thread *ledger.Thread, _ ledger.Tx) (err error) {
		thread.Runs++
		stall.Do(func() {
			err = threads.Change(ctx, "t", nil, func(thread *ledger.Thread, _ ledger.Tx) error {
				thread.Runs += 10
				return nil
			})
		})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if thread, err := threads.Thread(ctx, "t"); err != nil || thread.Runs != 11 {
		t.Errorf("the changes added up to %d, want 11 (%v)", thread.Runs, err)
	}
}

func TestAClaimedThreadIsNotWaking(t *testing.T) {
	db := withDueThread(t)
	expect := func(want int) {
		t.Helper()
		if work, err := db.Ledger().Waking(t.Context(), time.Now()); err != nil || len(work) != want {
			t.Fatalf("got %v and %v, want %d threads", work, err, want)
		}
	}
	expect(1)
	claim, err := db.Claim(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	expect(0)
	if err := claim.Release(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	expect(1)
}
