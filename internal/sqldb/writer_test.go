package sqldb

import (
	"database/sql"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/gyregraph/gyre/checkpoint"
)

func openFile(t *testing.T, fullSync bool) *DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gyre.db")
	pool, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	never := func(error) bool { return false }
	db, err := OpenSQLite(pool, path, fullSync, Config{ClaimLifetime: DefaultClaimLifetime, Transient: never, Full: never})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestWaitingJobsShareACommitButNotAFailure(t *testing.T) {
	db := openFile(t, true)
	w := db.backend.(*sqliteBackend).writer
	stored := func() []int {
		keys, err := selectAll(t.Context(), db, scalar[int], `SELECT key FROM gyre_rows ORDER BY key`)
		if err != nil {
			t.Error(err)
		}
		return keys
	}
	refused := errors.New("refused")
	errs := make([]error, 4)
	job := func(key int) {
		errs[key] = db.write(t.Context(), func(tx *tx) error {
			if keys := stored(); len(keys) > 0 {
				t.Errorf("%v were committed before job %d ran", keys, key)
			}
			_, err := tx.exec(`INSERT INTO gyre_rows VALUES ($1, x'')`, key)
			switch key {
			case 1:
				return refused
			case 2:
				panic("a bug")
			}
			return err
		})
	}
	var jobs sync.WaitGroup
	_ = db.write(t.Context(), func(*tx) error {
		for key := range errs {
			jobs.Go(func() { job(key) })
		}
		for w.queue.Len() < len(errs) {
			runtime.Gosched()
		}
		return nil
	})
	jobs.Wait()
	if errs[0] != nil || !errors.Is(errs[1], refused) || errs[2] == nil || !strings.Contains(errs[2].Error(), "a bug") || errs[3] != nil {
		t.Errorf("the jobs ended with %v", errs)
	}
	if keys := stored(); !slices.Equal(keys, []int{0, 3}) {
		t.Errorf("stored %v, want 0 and 3", keys)
	}
}

func TestWhatWaitsForTheDisk(t *testing.T) {
	for _, fullSync := range []bool{true, false} {
		db := openFile(t, fullSync)
		check := func(doing string, err error, durable bool) {
			t.Helper()
			var level int
			conn := db.backend.(*sqliteBackend).writer.conn
			if err := errors.Join(err, conn.QueryRowContext(t.Context(), `PRAGMA synchronous`).Scan(&level)); err != nil {
				t.Fatal(err)
			}
			const normal, full = 1, 2
			if want := map[bool]int{true: full, false: normal}[fullSync && durable]; level != want {
				t.Errorf("with full sync %v, %s ran at level %d, want %d", fullSync, doing, level, want)
			}
		}
		for i, status := range []checkpoint.Status{checkpoint.Idle, checkpoint.Idle, checkpoint.Paused} {
			claim, err := db.Claim(t.Context(), "t")
			check("a claim", err, false)
			check("an append", claim.Append(t.Context(), []checkpoint.Row{{Seq: int64(i + 1)}}), true)
			check("a release", claim.Release(t.Context(), &checkpoint.Summary{Status: status}), status != claim.Thread().Status)
		}
	}
}

func TestThreadNumbersWrapAndCollide(t *testing.T) {
	db := openFile(t, false)
	for _, thread := range []string{"last", "first", "collides"} {
		if thread != "first" {
			db.claims.number.Store(1<<31 - 2)
		}
		claim, err := db.Claim(t.Context(), thread)
		if err != nil {
			t.Fatal(err)
		}
		err = claim.Append(t.Context(), []checkpoint.Row{{Seq: 1<<32 - 1, Data: []byte(thread)}})
		page, readErr := db.Read(t.Context(), thread, 1<<32, 2)
		if err != nil || readErr != nil || len(page.Rows) != 1 || string(page.Rows[0].Data) != thread {
			t.Errorf("thread %s holds %v (%v, %v)", thread, page.Rows, err, readErr)
		}
	}
}
