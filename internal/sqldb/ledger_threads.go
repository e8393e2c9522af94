package sqldb

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// ledgerThreadColumns, [ledgerThreadValues] and [DB.scanThreadAnd] list a thread's fields in one order.
var ledgerThreadColumns = []string{
	"id", "owner", "graph", "assistant", "status", "runs", "active", "seq", "due", "next_at", "next_graph",
	"is_temporary", "is_deleted", "ttl", "expires", "created", "updated", "state_updated", "metadata", "sequel",
	"asked", "held", "asked_roles", "role_asked", "spent",
}

func ledgerThreadValues(t *ledger.Thread) []any {
	return []any{
		t.ID, blob(t.Owner), blob(t.Graph), blob(t.Assistant), string(t.Status), t.Runs, int64(t.Active), t.Seq,
		micros(t.Due), micros(t.Next.At), blob(t.Next.Graph), t.Temporary, t.Deleted, int64(t.TTL), micros(t.Expires),
		micros(t.Created), micros(t.Updated), micros(t.StateUpdated), blob(t.Metadata), blob(t.Sequel),
		micros(t.Asked), int64(t.Held), string(t.AskedRoles), micros(t.RoleAsked), t.Spent,
	}
}

// storedThreadValue is one of a thread's [ledgerThreadValues] as an argument.
func (db *DB) storedThreadValue(thread string, column int, value any) any {
	for _, sealed := range []*sealedColumn{threadMetadata, threadSequel} {
		if sealed.name == ledgerThreadColumns[column] {
			return db.seal(sealed, value.([]byte), thread)
		}
	}
	return value
}

// storedThreadValues returns all of a thread's columns as arguments.
func (db *DB) storedThreadValues(t *ledger.Thread) []any {
	values := ledgerThreadValues(t)
	for i, value := range values {
		values[i] = db.storedThreadValue(t.ID, i, value)
	}
	return values
}

// scanThreadAnd scans a thread, and then further columns.
func (db *DB) scanThreadAnd(rows *sql.Rows, more ...any) (ledger.Thread, error) {
	var t ledger.Thread
	fields := []any{
		&t.ID, &t.Owner, &t.Graph, &t.Assistant, (*string)(&t.Status), &t.Runs, &t.Active, &t.Seq,
		(*instant)(&t.Due), (*instant)(&t.Next.At), &t.Next.Graph, &t.Temporary, &t.Deleted, (*int64)(&t.TTL), (*instant)(&t.Expires),
		(*instant)(&t.Created), (*instant)(&t.Updated), (*instant)(&t.StateUpdated),
		db.unsealed(threadMetadata, &t.Metadata, &t.ID), db.unsealed(threadSequel, &t.Sequel, &t.ID),
		(*instant)(&t.Asked), &t.Held, (*string)(&t.AskedRoles), (*instant)(&t.RoleAsked), &t.Spent,
	}
	err := rows.Scan(append(fields, more...)...)
	t.Next.Thread = t.ID
	t.Next.Owner = t.Owner
	return t, err
}

func (db *DB) scanLedgerThread(rows *sql.Rows) (ledger.Thread, error) { return db.scanThreadAnd(rows) }

var (
	selectLedgerThreads = `SELECT t.` + strings.Join(ledgerThreadColumns, ", t.") + ` FROM gyre_ledger_threads t`
	selectLedgerThread  = selectLedgerThreads + ` WHERE id = $1`
	insertLedgerThread  = `INSERT INTO gyre_ledger_threads (` + strings.Join(ledgerThreadColumns, ", ") + `)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25)
		ON CONFLICT DO NOTHING`
)

func (l serverLedger) CreateThread(ctx context.Context, thread ledger.Thread) error {
	if l.shared != nil {
		if err := l.createAtOnce(ctx, &thread); !errors.Is(err, errNeedsLock) {
			return err
		}
	}
	return l.db.write(ctx, func(t *tx) error { return createLedgerThread(t, &thread) })
}

func createLedgerThread(t *tx, thread *ledger.Thread) error {
	if err := t.execOr(ledger.ErrConflict, insertLedgerThread, t.db.storedThreadValues(thread)...); err != nil {
		return err
	}
	return insertTerms(t, thread)
}

func insertTerms(t *tx, thread *ledger.Thread) error {
	for _, term := range thread.MetadataTerms {
		_, err := t.exec(`INSERT INTO gyre_ledger_terms VALUES ($1, $2)`, t.db.term(term), thread.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

func (l serverLedger) Thread(ctx context.Context, id string) (ledger.Thread, error) {
	if l.shared != nil {
		if thread, err := l.shared.threads.get(id); answered(err) {
			return thread.Thread, err
		}
	}
	return find(ctx, l.db, l.db.scanLedgerThread, selectLedgerThread, id)
}

func (l serverLedger) Change(ctx context.Context, id string, fresh *ledger.Thread, fn func(*ledger.Thread, ledger.Tx) error) error {
	return l.change(ctx, 0, id, fresh, fn)
}

func (l serverLedger) ChangeLazily(ctx context.Context, id string, fn func(*ledger.Thread, ledger.Tx) error) error {
	return l.change(ctx, lazy, id, nil, fn)
}

func (l serverLedger) change(ctx context.Context, mode writeMode, id string, fresh *ledger.Thread, fn func(*ledger.Thread, ledger.Tx) error) error {
	if l.shared != nil {
		if err := l.changeAtOnce(ctx, id, fresh, fn); !errors.Is(err, errNeedsLock) {
			return err
		}
	}
	return l.db.writeAs(ctx, mode, func(t *tx) error {
		if fresh != nil {
			if err := createLedgerThread(t, fresh); err != nil && !errors.Is(err, ledger.ErrConflict) {
				return err
			}
		}
		before, err := find(ctx, t, t.db.scanLedgerThread, selectLedgerThread+l.db.pick(``, ` FOR UPDATE`), id)
		if err != nil {
			return err
		}
		after := before
		if err := fn(&after, threadTx{t, id}); err != nil {
			return err
		}
		return updateLedgerThread(t, &before, &after)
	})
}

// threadChanges returns what to SET, whose arguments it adds to c. That is only the
// columns that differ, since SQLite rewrites every index on a column that is set.
// It is never nothing: on Postgres the row's version must tell of changes to its runs.
func (db *DB) threadChanges(c *clause, before, after *ledger.Thread) string {
	var changes []string
	old := ledgerThreadValues(before)
	for i, value := range ledgerThreadValues(after) {
		if !sameValue(old[i], value) {
			changes = append(changes, ledgerThreadColumns[i]+` = `+c.arg(db.storedThreadValue(before.ID, i, value)))
		}
	}
	if after.ValueTerms != nil {
		changes = append(changes, `value_terms = `+c.arg(db.termText(after.ValueTerms...)))
	}
	if len(changes) == 0 {
		return `runs = runs`
	}
	return strings.Join(changes, ", ")
}

func updateLedgerThread(t *tx, before, after *ledger.Thread) error {
	var c clause
	update := `UPDATE gyre_ledger_threads SET ` + t.db.threadChanges(&c, before, after) + ` WHERE id = ` + c.arg(before.ID)
	if _, err := t.exec(update, c.args...); err != nil {
		return err
	}
	if bytes.Equal(before.Metadata, after.Metadata) {
		return nil
	}
	if _, err := t.exec(`DELETE FROM gyre_ledger_terms WHERE thread = $1`, before.ID); err != nil {
		return err
	}
	return insertTerms(t, after)
}

// sameValue compares two values of one column.
func sameValue(a, b any) bool {
	if data, ok := a.([]byte); ok {
		return bytes.Equal(data, b.([]byte))
	}
	return a == b
}

func (l serverLedger) PurgeThread(ctx context.Context, id string) error {
	return l.db.writeAs(ctx, repeatable|shrinking, func(t *tx) error {
		namespace := strings.Join(ledger.ItemNamespace, "\x00") + "\x00" // as package store encodes it
		if _, err := t.exec(`DELETE FROM gyre_store WHERE namespace = $1 AND key = $2`, blob(namespace), blob(id)); err != nil {
			return err
		}
		deleted, err := t.exec(`DELETE FROM gyre_ledger_threads WHERE id = $1 AND is_deleted`, id)
		if err != nil || deleted == 0 {
			return err
		}
		return t.execEach([]string{
			`DELETE FROM gyre_ledger_terms WHERE thread = $1`,
			`DELETE FROM gyre_ledger_runs WHERE thread = $1`,
			`DELETE FROM gyre_ledger_events WHERE thread = $1`,
			`DELETE FROM gyre_ledger_crons WHERE thread = $1`,
		}, id)
	})
}

func (l serverLedger) Marks(ctx context.Context, ids []string) (map[string]ledger.Mark, error) {
	const size = 64 // always, so that one statement serves
	marks := make(map[string]ledger.Mark, len(ids))
	for chunk := range slices.Chunk(ids, size) {
		var c clause
		c.in(`id`, slices.Concat(chunk, make([]string, size-len(chunk))))
		err := l.db.read(ctx, func(t *tx) error {
			return t.each(func(rows *sql.Rows) error {
				var id string
				var mark ledger.Mark
				err := rows.Scan(&id, &mark.Seq, &mark.Updated)
				marks[id] = mark
				return err
			}, `SELECT id, seq, updated FROM gyre_ledger_threads`+c.where(), c.args...)
		})
		if err != nil {
			return nil, err
		}
	}
	return marks, nil
}

func (l serverLedger) Waking(ctx context.Context, by time.Time) ([]ledger.Work, error) {
	unclaimed := `coalesce((SELECT expires FROM gyre_threads WHERE id = ` + l.db.savedThreadID() + `), 0) <= ` + l.db.now()
	query := `SELECT id, owner, next_graph, next_at FROM gyre_ledger_threads t WHERE next_at <= $1 AND ` + unclaimed + ` ORDER BY next_at`
	return selectAll(ctx, l.db, scanWork, query, micros(by))
}

func scanWork(rows *sql.Rows) (w ledger.Work, err error) {
	err = rows.Scan(&w.Thread, &w.Owner, &w.Graph, (*instant)(&w.At))
	return w, err
}

func (l serverLedger) Expired(ctx context.Context, by time.Time, limit int) ([]string, error) {
	return selectAll(ctx, l.db, scalar[string],
		`SELECT id FROM gyre_ledger_threads WHERE expires <= $1 AND active = 0 ORDER BY expires LIMIT $2`, micros(by), limit)
}
