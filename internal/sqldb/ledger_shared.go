package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/gyregraph/gyre/internal/groupcommit"
	"github.com/gyregraph/gyre/internal/ledger"
)

// sharedReads lets the reads that every run makes share a statement on Postgres,
// whenever one is in flight.
type sharedReads struct {
	threads   sharedRead[string, versionedThread]
	progress  sharedRead[string, ledger.Run] // by id
	newestRun sharedRead[string, ledger.Run] // the active one, by thread
	batches   sharedRead[ledger.BatchFilter, []ledger.Batch]
}

// A versionedThread is a thread, and the transaction that wrote its row.
type versionedThread struct {
	ledger.Thread
	version string
}

func newSharedReads(db *DB) *sharedReads {
	s := new(sharedReads)
	s.threads.init(db, readThreads)
	s.progress.init(db, readProgress)
	s.newestRun.init(db, readNewestRuns)
	s.batches.init(db, readBatches)
	return s
}

// A sharedRead looks up values by key, many at a time.
type sharedRead[K comparable, V any] struct {
	queue groupcommit.Queue[*lookup[K, V]]
}

type lookup[K comparable, V any] struct {
	key   K
	value V
	err   error
}

// init sets the function that adds to found those of the keys that exist.
func (s *sharedRead[K, V]) init(db *DB, read func(t *tx, keys []K, found map[K]V) error) {
	s.queue.Lanes = 4
	s.queue.Overtake = 4 * slowStatement
	s.queue.MaxItems = maxGroup
	s.queue.Store = func(group []*lookup[K, V]) {
		keys := make([]K, len(group))
		for i, l := range group {
			keys[i] = l.key
		}
		found := make(map[K]V, len(group))
		err := db.backend.read(context.Background(), func(t *tx) error { return read(t, keys, found) })
		for _, l := range group {
			value, ok := found[l.key]
			l.value = value
			l.err = err
			if err == nil && !ok {
				l.err = ledger.ErrNotFound
			}
		}
	}
}

// get returns a value or [ledger.ErrNotFound]. It tries once. Any other error may
// be due to another key, so the caller then reads alone, under its own context.
func (s *sharedRead[K, V]) get(key K) (V, error) {
	l := &lookup[K, V]{key: key, err: errNotStored}
	s.queue.Do(l)
	return l.value, l.err
}

// answered reports whether a shared read's error, or none, is the answer.
func answered(err error) bool { return err == nil || errors.Is(err, ledger.ErrNotFound) }

func readThreads(t *tx, ids []string, found map[string]versionedThread) error {
	query := `SELECT ` + strings.Join(ledgerThreadColumns, ", ") + `, xmin::text FROM gyre_ledger_threads WHERE id = ANY ($1)`
	return t.each(func(rows *sql.Rows) error {
		var version string
		thread, err := t.db.scanThreadAnd(rows, &version)
		found[thread.ID] = versionedThread{thread, version}
		return err
	}, query, ids)
}

func readProgress(t *tx, ids []string, found map[string]ledger.Run) error {
	return t.each(func(rows *sql.Rows) error {
		run, err := t.db.scanRun(rows)
		found[run.ID] = run
		return err
	}, selectProgress+` WHERE id = ANY ($1)`, ids)
}

func readNewestRuns(t *tx, threads []string, found map[string]ledger.Run) error {
	newest := strings.NewReplacer("$1", "given.id", "$2", "1").Replace(selectRun + newestActive)
	return t.each(func(rows *sql.Rows) error {
		run, err := t.db.scanRun(rows)
		found[run.Thread] = run
		return err
	}, `SELECT run.* FROM unnest($1::text[]) AS given (id), LATERAL (`+newest+`) AS run`, threads)
}

// maxSharedBatch keeps the readers of a few tokens from waiting for another's large batches.
const maxSharedBatch = bytesPerRead / batchesPerRead

// readBatches gives a batch that is larger than maxSharedBatch no data.
func readBatches(t *tx, filters []ledger.BatchFilter, found map[ledger.BatchFilter][]ledger.Batch) error {
	var distinct []ledger.BatchFilter
	var threads, runs []string
	var owners [][]byte
	var afters []int64
	for _, f := range filters {
		if _, listed := found[f]; listed {
			continue
		}
		found[f] = nil
		distinct = append(distinct, f)
		threads = append(threads, f.Thread)
		owners = append(owners, blob(f.Owner))
		runs = append(runs, f.Run)
		afters = append(afters, f.After)
	}
	const query = `SELECT given.n, e.* FROM unnest($1::text[], $2::bytea[], $3::text[], $4::bigint[])
		WITH ORDINALITY AS given (thread, owner, run, after, n),
		LATERAL (
			SELECT run, first_seq, last_seq, CASE WHEN length(data) <= $5 THEN data END FROM gyre_ledger_events
			WHERE thread = given.thread AND last_seq > given.after AND given.run IN ('', run)
				AND (SELECT owner FROM gyre_ledger_threads WHERE id = given.thread) = given.owner
			ORDER BY last_seq LIMIT $6
		) AS e ORDER BY given.n, e.last_seq`
	return t.each(func(rows *sql.Rows) error {
		var n int
		var b ledger.Batch
		// The columns are scanned in order, so the thread is known before the data that is bound to it.
		thread := scanner(func(value any) error {
			n = int(value.(int64)) - 1
			b.Thread = distinct[n].Thread
			return nil
		})
		err := rows.Scan(thread, &b.Run, &b.First, &b.Last, t.db.unsealed(eventData, &b.Data, &b.Thread, &b.Last))
		found[distinct[n]] = append(found[distinct[n]], b)
		return err
	}, query, threads, owners, runs, afters, maxSharedBatch, batchesPerRead)
}
