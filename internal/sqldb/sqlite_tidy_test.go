package sqldb

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre/store"
)

func TestAScrubKeepsTheMarkOfALaterDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock keeps background scrubs from starting
		db := openFile(t, false)
		td := db.backend.(*sqliteBackend).tidier
		if err := db.Memory().Delete(t.Context(), store.ID{Key: "earlier"}); err != nil {
			t.Fatal(err)
		}
		earlier, err := td.mark()
		if err != nil {
			t.Fatal(err)
		}
		if err := db.Memory().Delete(t.Context(), store.ID{Key: "later"}); err != nil {
			t.Fatal(err)
		}
		if err := td.unmark(earlier); err != nil {
			t.Fatal(err)
		}
		if mark, err := td.mark(); err != nil || mark == nil {
			t.Errorf("the later delete has no mark (%v)", err)
		}
	})
}

func TestADeleteFailsWithItsMark(t *testing.T) {
	db := openFile(t, false)
	record := store.Record{ID: store.ID{Key: "kept"}, Value: []byte(`{}`), Created: time.Now(), Updated: time.Now()}
	if err := db.Memory().Put(t.Context(), record); err != nil {
		t.Fatal(err)
	}
	err := db.write(t.Context(), func(tx *tx) error {
		_, err := tx.exec(`CREATE TRIGGER refuse BEFORE INSERT ON gyre_settings BEGIN SELECT RAISE(ABORT, 'refused'); END`)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := db.Memory().Delete(t.Context(), record.ID); err == nil {
		t.Error("the delete succeeded without a mark")
	}
	left, err := selectOne(t.Context(), db, scalar[int], `SELECT count(*) FROM gyre_store`)
	if err != nil || left != 1 {
		t.Errorf("%d items are left (%v), want 1", left, err)
	}
}
