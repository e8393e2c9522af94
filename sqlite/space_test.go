package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
)

func deleteThread(t *testing.T, db *DB, thread string) {
	t.Helper()
	claim, err := db.Claim(t.Context(), thread)
	must(t, err)
	must(t, errors.Join(claim.(checkpoint.InboxClaim).Clear(t.Context()), claim.Release(t.Context(), nil)))
}

// occurrences counts a text in all the files of a database.
func occurrences(t *testing.T, path, text string) int {
	t.Helper()
	files, err := filepath.Glob(path + "*")
	must(t, err)
	count := 0
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		count += bytes.Count(data, []byte(text))
	}
	return count
}

// writeAndDelete leaves threads that say "public", and deletes those that say "secret".
// Their rows are interleaved and of all sizes, so that pages are split, merged and moved.
func writeAndDelete(t *testing.T, db *DB, seed uint64) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	const threads = 30
	for range 1000 {
		n := random.IntN(threads)
		thread := strconv.Itoa(n)
		word := []string{"secret ", "public "}[n%2]
		text := []byte(strings.Repeat(word, 1+random.IntN(1<<random.IntN(10))))
		must(t, db.Send(t.Context(), thread, checkpoint.Item{Data: text}))
		claim, err := db.Claim(t.Context(), thread)
		must(t, err)
		must(t, claim.Append(t.Context(), []checkpoint.Row{{Seq: claim.Thread().Last + 1, Data: text}}))
		must(t, claim.Release(t.Context(), nil))
	}
	for n := 0; n < threads; n += 2 {
		deleteThread(t, db, fmt.Sprint(n))
	}
}

func TestDeletedTextLeavesTheFiles(t *testing.T) {
	for seed := range uint64(6) {
		path := newPath(t)
		db := mustOpen(t, path, SyncNormal())
		mustOpen(t, path) // while another has it open, closing leaves the log
		writeAndDelete(t, db, seed)
		if seed%2 == 0 {
			must(t, ledger.Of(db).Scrub(t.Context()))
		} else {
			must(t, db.Close())
		}
		var integrity string
		must(t, direct(t, path).QueryRow(`PRAGMA integrity_check`).Scan(&integrity))
		if integrity != "ok" {
			t.Errorf("with seed %d, the file is damaged: %s", seed, integrity)
		}
		if left := occurrences(t, path, "secret"); left != 0 || occurrences(t, path, "public") == 0 {
			t.Errorf("with seed %d, the deleted text is there %d times", seed, left)
		}
	}
}

func TestNotReadyWhileAnotherHoldsTheLock(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	served := ledger.Of(mustOpen(t, path))
	must(t, served.Ready(t.Context()))
	other, err := direct(t, path).Begin()
	must(t, err)
	_, err = other.Exec(`CREATE TABLE stopped (id)`)
	must(t, err)
	wantError(t, served.Ready(t.Context()), "test write")
	must(t, other.Rollback())
	must(t, served.Ready(t.Context()))
}
