package sqlite

import (
	"path/filepath"
	"testing"

	"github.com/gyregraph/gyre/checkpoint/checkpointtest"
	"github.com/gyregraph/gyre/store/storetest"
)

func mustOpen(t testing.TB, path string, options ...Option) *DB {
	t.Helper()
	db, err := Open(path, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "gyre.db") }

func TestSaver(t *testing.T) { checkpointtest.Run(t, mustOpen(t, newPath(t))) }

func TestStore(t *testing.T) { storetest.Run(t, mustOpen(t, newPath(t)).Store) }

func TestEncrypted(t *testing.T) {
	db := mustOpen(t, newPath(t), Key(make([]byte, 32)), SyncNormal())
	checkpointtest.Run(t, db)
	storetest.Run(t, db.Store)
}
