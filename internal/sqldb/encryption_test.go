//go:build unix

package sqldb_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/sqldb"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/store"
)

const (
	marker     = "planted-marker"
	markerTerm = ledger.Term(0x6d61726b6d61726b) // "markmark"
)

var (
	firstKey  = bytes.Repeat([]byte{1}, 32)
	secondKey = bytes.Repeat([]byte{2}, 32)
)

// A keying says how to open a database.
type keying struct {
	key, old []byte
	convert  bool
	progress func(done, total int64)
}

func (k keying) open(address string) (database, error) {
	var forSQLite []sqlite.Option
	var forPostgres []postgres.Option
	if k.key != nil {
		forSQLite = append(forSQLite, sqlite.Key(k.key))
		forPostgres = append(forPostgres, postgres.Key(k.key))
	}
	if k.convert {
		forSQLite = append(forSQLite, sqlite.Reencrypt(k.old, k.progress))
		forPostgres = append(forPostgres, postgres.Reencrypt(k.old, k.progress))
	}
	if strings.Contains(address, "://") {
		return postgres.Open(context.Background(), address, forPostgres...)
	}
	return sqlite.Open(address, forSQLite...)
}

func (k keying) mustOpen(t *testing.T, address string) database {
	t.Helper()
	db, err := k.open(address)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// plant puts the marker in every kind of data.
func plant(t *testing.T, db database) {
	t.Helper()
	ctx := t.Context()
	text := []byte(marker)
	now := time.Now()
	claim := value(db.Claim(ctx, "t"))
	for seq := range int64(70) { // more than are converted at once
		must(t, claim.Append(ctx, []checkpoint.Row{{Seq: seq + 1, Data: text}}))
	}
	must(t, claim.Release(ctx, nil))
	must(t, db.Send(ctx, "t", checkpoint.Item{Key: marker, Data: text}))
	must(t, db.Store().Put(ctx, []string{"n"}, "k", map[string]string{"text": marker}))

	served := ledger.Of(db)
	terms := []ledger.Term{markerTerm}
	thread := ledger.Thread{ID: "t", Metadata: text, MetadataTerms: terms, Created: now, Updated: now, StateUpdated: now}
	must(t, served.Change(ctx, "t", &thread, func(thread *ledger.Thread, tx ledger.Tx) error {
		thread.Sequel = text
		thread.ValueTerms = terms
		run := ledger.Run{ID: "r", Request: text, Status: ledger.RunRunning, Created: now, Updated: now}
		if err := tx.Insert(run); err != nil {
			return err
		}
		run.Outcome = text
		return errors.Join(tx.Update(run),
			tx.Append(ledger.Batch{Thread: "t", Run: "r", First: 1, Last: 2, Data: text}),
			tx.AddWebhook(ledger.Webhook{Run: "r", Next: now, Address: marker, Body: text}))
	}))
	must(t, served.AddVersion(ctx, ledger.Assistant{ID: "a", Version: 1, Data: text, Saved: now}))
	must(t, served.PutCron(ctx, ledger.Cron{ID: "c", Revision: 1, Data: text, Created: now, Updated: now}))
}

// wantPlanted reads back, and searches for, all that plant stored.
func wantPlanted(t *testing.T, db database) {
	t.Helper()
	ctx := t.Context()
	served := ledger.Of(db)
	claim := value(db.Claim(ctx, "t"))
	must(t, claim.Release(ctx, nil))
	item := value(db.Items(ctx, "t"))[0]
	terms := []ledger.Term{markerTerm}
	filter := ledger.ThreadFilter{Metadata: terms, Values: terms}
	thread := value(served.SearchThreads(ctx, filter, ledger.ThreadOrder{}, ledger.Page{Limit: 1}))[0]
	run := value(served.Run(ctx, "r"))
	batches, _, err := served.Batches(ctx, ledger.BatchFilter{Thread: "t"})
	must(t, err)
	webhook := value(served.DueWebhooks(ctx, time.Now(), 1))[0]
	got := []any{
		claim.Thread().Tail, item.Key, item.Data, thread.Metadata, thread.Sequel, run.Request, run.Outcome, batches[0].Data,
		webhook.Address, webhook.Body, value(served.Assistant(ctx, "a")).Data, value(served.Cron(ctx, "c")).Data,
	}
	for _, row := range value(db.Read(ctx, "t", math.MaxInt64, 100)).Rows {
		got = append(got, row.Data)
	}
	for i, text := range got {
		if fmt.Sprintf("%s", text) != marker {
			t.Errorf("value %d is %q", i, text)
		}
	}
	if found := value(db.Store().Search(ctx, store.Query{Filter: store.Filter{"text": marker}})); len(found) != 1 {
		t.Errorf("a search of the store found %v", found)
	}
	if err := db.Send(ctx, "t", checkpoint.Item{Key: marker}); !errors.Is(err, checkpoint.ErrDuplicate) {
		t.Errorf("sending with the same key gave %v", err)
	}
}

// traces counts the marker and its term in a database's files or its dump.
func traces(t *testing.T, address string) int {
	t.Helper()
	var all []byte
	if strings.Contains(address, "://") {
		direct := value(url.Parse(os.Getenv("GYRE_TEST_POSTGRES")))
		direct.Path = value(url.Parse(address)).Path
		all = value(exec.CommandContext(t.Context(), testenv.Program(t, "pg_dump"), direct.String()).Output())
	} else {
		// Another process reads them, since closing a file here would drop SQLite's locks on it.
		all = value(exec.CommandContext(t.Context(), "cat", value(filepath.Glob(address+"*"))...).Output())
	}
	count := 0
	for _, form := range []string{
		marker, hex.EncodeToString([]byte(marker)),
		"markmark", strconv.FormatInt(int64(markerTerm), 10), strconv.FormatInt(int64(markerTerm), 36),
	} {
		count += bytes.Count(all, []byte(form))
	}
	return count
}

func wantRefused(t *testing.T, address string, keyings ...keying) {
	t.Helper()
	for i, k := range keyings {
		if _, err := k.open(address); !errors.Is(err, checkpoint.ErrKey) {
			t.Errorf("opening in way %d gave %v, want ErrKey", i, err)
		}
	}
}

func TestAKeyHidesEveryKindOfData(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		db := keying{key: firstKey}.mustOpen(t, address)
		plant(t, db)
		if n := traces(t, address); n != 0 {
			t.Errorf("the marker can be read %d times", n)
		}
		wantRefused(t, address, keying{}, keying{key: secondKey}, keying{key: secondKey, convert: true})
		wantPlanted(t, keying{key: firstKey}.mustOpen(t, address))
	})
}

func TestEncryptingAndChangingTheKey(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		stale := keying{}.mustOpen(t, address)
		plant(t, stale)
		if traces(t, address) < 80 {
			t.Fatal("the marker can't be found even without a key")
		}
		wantRefused(t, address, keying{key: firstKey})
		running := value(stale.Claim(t.Context(), "running"))
		if _, err := (keying{key: firstKey, convert: true}).open(address); err == nil || !strings.Contains(err.Error(), "stop") {
			t.Errorf("encrypting beside a run gave %v", err)
		}
		must(t, running.Release(t.Context(), nil))

		for _, k := range []keying{{key: firstKey}, {key: secondKey, old: firstKey}} {
			var done, total int64
			k.convert = true
			k.progress = func(d, n int64) { done, total = d, n }
			db := k.mustOpen(t, address)
			if n := traces(t, address); n != 0 || done != total || done < 80 {
				t.Errorf("after %d of %d values, the marker can be read %d times", done, total, n)
			}
			if err := stale.Store().Put(t.Context(), []string{"n"}, "k", marker); err == nil || !strings.Contains(err.Error(), "another") {
				t.Errorf("a write under the earlier key gave %v", err)
			}
			wantPlanted(t, db)
			wantPlanted(t, k.mustOpen(t, address)) // doing it again is harmless
			stale = db
		}
		wantRefused(t, address, keying{key: firstKey})
	})
}

// Whoever has the earlier key and a backup knows the earlier key for hashes.
func TestChangingTheKeyChangesEveryHash(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gyre.db")
	plant(t, keying{key: firstKey}.mustOpen(t, path))
	file := value(sql.Open("sqlite", path))
	defer file.Close()
	hashes := func() (all [3]string) {
		const query = `SELECT hex(lookup), term, value_terms FROM gyre_inbox, gyre_ledger_terms, gyre_ledger_threads`
		must(t, file.QueryRow(query).Scan(&all[0], &all[1], &all[2]))
		return all
	}
	before := hashes()
	wantPlanted(t, keying{key: secondKey, old: firstKey, convert: true}.mustOpen(t, path))
	for i, hash := range hashes() {
		if hash == before[i] {
			t.Errorf("hash %d is still %s", i, hash)
		}
	}
}

func TestKilledWhileEncrypting(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		plant(t, keying{}.mustOpen(t, address))
		child := start(t, "encrypter", address)
		child.proceed()
		child.expect(t, "half done")
		must(t, child.Process.Kill())
		wantPlanted(t, keying{}.mustOpen(t, address))
		wantPlanted(t, keying{key: firstKey, convert: true}.mustOpen(t, address))
	})
}

// encryptHalf is a child's role.
func encryptHalf(*testing.T, database) {
	stall := func(done, total int64) {
		if done > total/2 {
			fmt.Println("half done")
			time.Sleep(time.Hour)
		}
	}
	_, err := keying{key: firstKey, convert: true, progress: stall}.open(os.Getenv("CHILD_DATABASE"))
	fmt.Println(err)
}

func TestASealedValueOpensOnlyInItsRow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gyre.db")
	db := keying{key: firstKey}.mustOpen(t, path)
	plant(t, db)
	file := value(sql.Open("sqlite", path))
	defer file.Close()
	value(file.Exec(`UPDATE gyre_rows SET data = (SELECT data FROM gyre_rows LIMIT 1); UPDATE gyre_ledger_runs SET outcome = request`))
	_, rowErr := db.Read(t.Context(), "t", 3, 1)
	_, runErr := ledger.Of(db).Run(t.Context(), "r")
	if !errors.Is(rowErr, checkpoint.ErrDamaged) || !errors.Is(runErr, checkpoint.ErrDamaged) {
		t.Errorf("reading moved values gave %v and %v", rowErr, runErr)
	}
	claim := value(db.Claim(t.Context(), "t")).(checkpoint.InboxClaim)
	must(t, errors.Join(claim.Clear(t.Context()), claim.Release(t.Context(), nil)))
}

// A new column of bytes must be sealed, or be added here and to the list in docs/storage.md.
var readableColumns = []string{
	"gyre_threads.id", "gyre_inbox.lookup", "gyre_settings.value",
	"gyre_store.namespace", "gyre_store.key", "gyre_store.embedder", "gyre_store.embedding", "gyre_store.parts",
	"gyre_ledger_threads.owner", "gyre_ledger_threads.graph", "gyre_ledger_threads.assistant", "gyre_ledger_threads.next_graph",
	"gyre_ledger_runs.owner", "gyre_ledger_runs.graph", "gyre_ledger_assistants.owner", "gyre_ledger_crons.owner",
	"gyre_ledger_webhooks.owner",
}

func TestEveryColumnOfBytesIsSealedOrMeantToBeReadable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gyre.db")
	keying{}.mustOpen(t, path)
	file := value(sql.Open("sqlite", path))
	defer file.Close()
	var columns string
	must(t, file.QueryRow(`SELECT group_concat(t.name || '.' || c.name, ' ')
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type = 'BLOB'`).Scan(&columns))
	for column := range strings.FieldsSeq(columns) {
		if !slices.Contains(sqldb.SealedColumns(), column) && !slices.Contains(readableColumns, column) {
			t.Errorf("%s is not sealed: see seal.go", column)
		}
	}
}
