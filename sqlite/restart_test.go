package sqlite

import (
	"database/sql"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
)

// These tests run on synctest's clock, so no background scrub begins unless they sleep.

// killedCopy returns the path of what a kill would now leave of an open database.
func killedCopy(t *testing.T, path string) string {
	t.Helper()
	copied := newPath(t)
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(path + suffix)
		must(t, err)
		must(t, os.WriteFile(copied+suffix, data, 0o600))
	}
	return copied
}

func wantOpenToScrub(t *testing.T, path string) {
	t.Helper()
	if occurrences(t, path, "secret") == 0 {
		t.Fatal("the delete left nothing to scrub")
	}
	mustOpen(t, path)
	if left := occurrences(t, path, "secret"); left != 0 {
		t.Errorf("after a restart, the deleted text is there %d times", left)
	}
}

// holdLog begins a read, which keeps the log from being emptied until it ends.
func holdLog(t *testing.T, path string) *sql.Tx {
	t.Helper()
	read, err := direct(t, path).Begin()
	must(t, err)
	var rows int
	must(t, read.QueryRow(`SELECT count(*) FROM gyre_rows`).Scan(&rows))
	return read
}

func TestDeletedTextDoesNotOutliveAKill(t *testing.T) {
	secret := []byte("secret")
	namespace := []string{"notes"}
	for name, leaveCopies := range map[string]func(*testing.T, *DB){
		"threads": func(t *testing.T, db *DB) { writeAndDelete(t, db, 0) },
		"inbox": func(t *testing.T, db *DB) {
			must(t, db.Send(t.Context(), "t", checkpoint.Item{Data: secret}))
			deleteThread(t, db, "t")
		},
		"item": func(t *testing.T, db *DB) {
			must(t, db.Store().Put(t.Context(), namespace, "key", map[string]string{"text": "secret"}))
			must(t, db.Store().Delete(t.Context(), namespace, "key"))
		},
		"cron": func(t *testing.T, db *DB) {
			cron := ledger.Cron{ID: uid.New(), Revision: 1, Data: secret, Created: time.Now(), Updated: time.Now()}
			must(t, ledger.Of(db).PutCron(t.Context(), cron))
			must(t, ledger.Of(db).DeleteCron(t.Context(), cron.ID))
		},
		"assistant": func(t *testing.T, db *DB) {
			assistant := ledger.Assistant{ID: uid.New(), Version: 1, Data: secret, Saved: time.Now()}
			must(t, ledger.Of(db).AddVersion(t.Context(), assistant))
			must(t, ledger.Of(db).DeleteAssistant(t.Context(), assistant.ID))
		},
		"erased webhook": func(t *testing.T, db *DB) {
			now := time.Now()
			thread := ledger.Thread{ID: uid.New(), Created: now, Updated: now, StateUpdated: now}
			webhook := ledger.Webhook{Run: uid.New(), Body: secret, Next: now}
			add := func(_ *ledger.Thread, tx ledger.Tx) error { return tx.AddWebhook(webhook) }
			must(t, ledger.Of(db).Change(t.Context(), thread.ID, &thread, add))
			must(t, ledger.Of(db).DeleteWebhook(t.Context(), webhook.Run))
			must(t, ledger.Of(db).NoteErasure(t.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := newPath(t)
				db := mustOpen(t, path, SyncNormal())
				// For a second after this, deletes leave the log to the next scrub.
				must(t, ledger.Of(db).Scrub(t.Context()))
				leaveCopies(t, db)
				wantOpenToScrub(t, killedCopy(t, path))
			})
		})
	}
}

func TestAScrubThatIsHeldUpIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		db := mustOpen(t, path)
		must(t, db.Send(t.Context(), "t", checkpoint.Item{Data: []byte("secret")}))
		read := holdLog(t, path)
		deleteThread(t, db, "t")
		must(t, db.Close())

		mustOpen(t, path)
		wantOpenToScrub(t, killedCopy(t, path))

		must(t, read.Rollback())
		time.Sleep(time.Minute)
		if left := occurrences(t, path, "secret"); left != 0 {
			t.Errorf("after the read ended, the deleted text is there %d times", left)
		}
	})
}

func TestAnOrdinaryOpenDoesNotScrub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		db := mustOpen(t, path)
		must(t, turn(t.Context(), db, "deleted", 100))
		deleteThread(t, db, "deleted")
		must(t, ledger.Of(db).Scrub(t.Context()))
		must(t, turn(t.Context(), db, "kept", 100))

		copied := killedCopy(t, path)
		before := size(t, copied+"-wal")
		mustOpen(t, copied)
		if after := size(t, copied+"-wal"); after != before {
			t.Errorf("the log went from %d to %d bytes", before, after)
		}
	})
}
