package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error that says %q", err, text)
	}
}

func size(t *testing.T, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info.Size()
}

// direct opens the file as another program would.
func direct(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// turn claims a thread and appends rows of the given sizes at once.
func turn(ctx context.Context, db *DB, thread string, sizes ...int) error {
	claim, err := db.Claim(ctx, thread)
	if err != nil {
		return err
	}
	var rows []checkpoint.Row
	for i, size := range sizes {
		rows = append(rows, checkpoint.Row{Seq: claim.Thread().Last + int64(i) + 1, Data: make([]byte, size)})
	}
	return errors.Join(claim.Append(ctx, rows), claim.Release(ctx, &checkpoint.Summary{Status: checkpoint.Idle}))
}

func wantRows(t *testing.T, db *DB, thread string, want int) {
	t.Helper()
	page, err := db.Read(t.Context(), thread, math.MaxInt64, math.MaxInt)
	if err != nil || len(page.Rows) != want {
		t.Errorf("thread %s has %d rows (%v), want %d", thread, len(page.Rows), err, want)
	}
}

func TestFilesArePrivateWhateverTheirName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := t.TempDir()
	const name = "a b?mode=ro#%41 线程.db"
	must(t, turn(t.Context(), mustOpen(t, filepath.Join(dir, name)), "t", 1))
	files, err := os.ReadDir(dir)
	must(t, err)
	if len(files) != 3 {
		t.Errorf("got %v, want the file, its log and the log's index", files)
	}
	for _, file := range files {
		info, err := file.Info()
		must(t, err)
		if !strings.HasPrefix(file.Name(), name) || info.Mode() != 0o600 {
			t.Errorf("%s has mode %v", file.Name(), info.Mode())
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		"":                                    "path of a file",
		":memory:":                            "NewMemory",
		dir:                                   "is a directory",
		filepath.Join(dir, "absent", "at.db"): "absent",
	} {
		_, err := Open(path)
		wantError(t, err, want)
	}
	_, err := Open(newPath(t), ClaimLifetime(10))
	wantError(t, err, "10ns is too short")
	_, err = Open(newPath(t), Key(nil))
	wantError(t, err, "this one has 0")
}

func TestRefusedFileIsUntouched(t *testing.T) {
	text, newer := newPath(t), newPath(t)
	must(t, os.WriteFile(text, bytes.Repeat([]byte("notes\n"), 1000), 0o600))
	must(t, mustOpen(t, newer).Close())
	other := direct(t, newer)
	_, err := other.Exec(`INSERT INTO gyre_migrations (version_id, is_applied) VALUES (999, 1)`)
	must(t, errors.Join(err, other.Close()))

	for path, want := range map[string]string{text: "not a database", newer: "newer version of Gyre"} {
		before, err := os.ReadFile(path)
		must(t, err)
		_, err = Open(path)
		wantError(t, err, want)
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
			t.Errorf("the file was changed (%v)", err)
		}
	}
}

func TestSharesAnApplicationsFile(t *testing.T) {
	path := newPath(t)
	app := direct(t, path)
	_, err := app.Exec(`CREATE TABLE orders (id); INSERT INTO orders VALUES (7)`)
	must(t, err)
	must(t, turn(t.Context(), mustOpen(t, path), "t", 1))
	var order int
	if err := app.QueryRow(`SELECT id FROM orders`).Scan(&order); err != nil || order != 7 {
		t.Errorf("got order %d (%v), want 7", order, err)
	}
}

func TestChatIsCompactAndDeletingFreesIt(t *testing.T) {
	path := newPath(t)
	db := mustOpen(t, path, SyncNormal())
	for range 500 {
		must(t, turn(t.Context(), db, "chat", 1400, 300, 1500))
	}
	must(t, db.Close())
	full := size(t, path)
	t.Logf("500 turns take %d bytes", full)
	if full > 2_100_000 {
		t.Errorf("500 turns take %d bytes", full)
	}

	db = mustOpen(t, path)
	wantRows(t, db, "chat", 1500)
	claim, err := db.Claim(t.Context(), "chat")
	must(t, err)
	must(t, errors.Join(claim.Rewrite(t.Context(), 1, 0, nil), claim.Release(t.Context(), nil)))
	if left := size(t, path) + size(t, path+"-wal"); left > full/20 {
		t.Errorf("after deleting, %d of %d bytes are left", left, full)
	}
}

func TestFullDisk(t *testing.T) {
	smallDisk := func(s *settings) { s.pragmas = append(s.pragmas, "max_page_count(500)") }
	db := mustOpen(t, newPath(t), smallDisk)
	must(t, turn(t.Context(), db, "t", 100))
	wantError(t, turn(t.Context(), db, "t", 1<<20), "disk is full")
	wantError(t, turn(t.Context(), db, "t", 100, 1<<20), "disk is full")
	wantRows(t, db, "t", 1)
	must(t, turn(t.Context(), db, "t", 100))

	// Threads that share a commit with one that fills the disk don't fail with it.
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			thread := strconv.Itoa(i)
			if i%4 == 0 {
				wantError(t, turn(t.Context(), db, thread, 1<<20), "disk is full")
				wantRows(t, db, thread, 0)
			} else if err := turn(t.Context(), db, thread, 100, 100); err != nil {
				t.Error(err)
			} else {
				wantRows(t, db, thread, 2)
			}
		})
	}
	group.Wait()
}

func TestWaitsForAnotherWriter(t *testing.T) {
	path := newPath(t)
	db := mustOpen(t, path)
	other, err := direct(t, path).Begin()
	must(t, err)
	_, err = other.Exec(`CREATE TABLE slow (id)`)
	must(t, err)

	waited := make(chan error)
	go func() { waited <- turn(t.Context(), db, "t", 1) }()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := turn(ctx, db, "impatient", 1); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait with a deadline ended with %v", err)
	}
	wantRows(t, db, "t", 0) // reading doesn't wait
	must(t, other.Commit())
	must(t, <-waited)
	wantRows(t, db, "t", 1)
}
