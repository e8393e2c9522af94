package postgres_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/testenv"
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
	if err := ledger.Of(db).CreateThread(t.Context(), thread); err != nil {
		t.Fatal(err)
	}
	return db
}

func TestAStalledChangeLosesItsLockAndStartsOver(t *testing.T) {
	threads := ledger.Of(withDueThread(t, postgres.ClaimLifetime(time.Second)))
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
		if work, err := ledger.Of(db).Waking(t.Context(), time.Now()); err != nil || len(work) != want {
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

func TestAppendWaitsForATakeoverAndIsRefused(t *testing.T) {
	log := ledger.Of(withDueThread(t))
	run := ledger.Run{ID: "r", Status: ledger.RunRunning, Attempt: 1, Created: time.Now(), Updated: time.Now()}
	errRefused := errors.New("the batch was not added")
	add := func(seq int64) error {
		added, err := log.Append(t.Context(), []ledger.Batch{{Thread: "t", Run: "r", Attempt: 1, First: seq, Last: seq}})
		if err == nil && !added["r"] {
			return errRefused
		}
		return err
	}
	appended := make(chan error, 1)
	err := errors.Join(
		log.Change(t.Context(), "t", nil, func(_ *ledger.Thread, tx ledger.Tx) error { return tx.Insert(run) }),
		add(1),
		add(1), // as after a lost reply
		log.Change(t.Context(), "t", nil, func(thread *ledger.Thread, tx ledger.Tx) error {
			takeover := run
			takeover.Attempt++
			// The first try takes no lock. An append that overtakes it must void it.
			if thread.Seq == 1 {
				return errors.Join(add(2), tx.Update(takeover))
			}
			go func() { appended <- add(3) }()
			time.Sleep(200 * time.Millisecond) // it starts while the run is still the first attempt's
			return tx.Update(takeover)
		}))
	if err != nil {
		t.Fatal(err)
	}
	if err := <-appended; !errors.Is(err, errRefused) {
		t.Errorf("the old attempt's append gave %v", err)
	}
	batches, _, err := log.Batches(t.Context(), ledger.BatchFilter{Thread: "t"})
	if thread, _ := log.Thread(t.Context(), "t"); err != nil || len(batches) != 2 || thread.Seq != 2 {
		t.Errorf("the log is %v and its end %d (%v)", batches, thread.Seq, err)
	}
}

// A trigger stands in for the disk, and fails with the code that the server has for a full one.
func TestNotReadyAfterAFullDiskRefusedAStep(t *testing.T) {
	db := withDueThread(t)
	conn, err := pgx.ConnectConfig(t.Context(), db.Config().ConnConfig)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), `
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON gyre_rows EXECUTE FUNCTION refuse()`); err != nil {
		t.Fatal(err)
	}
	claim, err := db.Claim(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	refusal := claim.Append(t.Context(), []checkpoint.Row{{Seq: 1, Data: []byte("step")}})
	if err := ledger.Of(db).Ready(t.Context()); refusal == nil || !errors.Is(err, refusal) {
		t.Errorf("the step gave %v, and the check %v", refusal, err)
	}
}
