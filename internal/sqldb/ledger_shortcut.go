package sqldb

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// A transaction on Postgres takes seven round trips for the usual change to a thread. The
// shortcut reads without a lock, and then writes in one statement that does nothing if
// the thread's row has been written since. Every change writes that row, so the row vouches
// for the thread's runs too. Whatever is unusual, a refusal included, is done again under the lock.

// errNeedsLock means that the shortcut has changed nothing.
var errNeedsLock = errors.New("the change needs a transaction")

// changeAtOnce is Change by the shortcut.
func (l serverLedger) changeAtOnce(ctx context.Context, id string, fresh *ledger.Thread, fn func(*ledger.Thread, ledger.Tx) error) error {
	before, err := l.shared.threads.get(id)
	creates := errors.Is(err, ledger.ErrNotFound) && fresh != nil
	if creates {
		before.Thread = *fresh
	} else if errors.Is(err, ledger.ErrNotFound) {
		return err
	} else if err != nil {
		return errNeedsLock
	}
	plan := &plannedTx{threadTx: threadTx{&tx{db: l.db, ctx: ctx, conn: noStatements{}}, id}, shared: l.shared}
	after := before.Thread
	if err := fn(&after, plan); err != nil || ctx.Err() != nil {
		return errNeedsLock
	}
	hasTerms := creates && len(after.MetadataTerms)+len(after.ValueTerms) > 0
	if hasTerms || !bytes.Equal(before.Metadata, after.Metadata) {
		return errNeedsLock
	}
	var statement string
	if creates {
		statement = plan.statement(plan.insertThread(&after))
	} else {
		statement = plan.statement(plan.updateThread(&before, &after))
	}
	return l.writeAtOnce(ctx, id, before.version, statement, plan.args)
}

// createAtOnce is CreateThread by the shortcut.
func (l serverLedger) createAtOnce(ctx context.Context, thread *ledger.Thread) error {
	if len(thread.MetadataTerms) > 0 {
		return errNeedsLock
	}
	plan := &plannedTx{threadTx: threadTx{&tx{db: l.db}, thread.ID}}
	statement := plan.statement(plan.insertThread(thread))
	return l.writeAtOnce(ctx, thread.ID, "", statement, plan.args)
}

// writeAtOnce runs a plan's statement on a thread whose row has a version, or with none is missing.
func (l serverLedger) writeAtOnce(ctx context.Context, id, version, statement string, args []any) error {
	var changed int
	err := l.db.writeOnce(context.WithoutCancel(ctx), bare, func(t *tx) error { return t.one(into(&changed), statement, args...) })
	switch {
	case err == nil && changed > 0:
		return nil
	case err == nil || !l.db.transient(err):
		return errNeedsLock
	}
	// The reply was lost. If the row is as it was, the statement has done nothing, and
	// won't once the row is written under the lock.
	now, readErr := selectAll(ctx, l.db, scalar[string], `SELECT xmin::text FROM gyre_ledger_threads WHERE id = $1 FOR UPDATE`, id)
	if readErr == nil && strings.Join(now, "") == version {
		return errNeedsLock
	}
	return err
}

// A plannedTx is a [ledger.Tx] that gathers its writes as parts of one statement. It
// reads only before it writes. A method that it doesn't have of its own fails with [errNeedsLock].
type plannedTx struct {
	threadTx
	shared *sharedReads

	clause
	run, batch string // its writes so far, one of each at most
}

// noStatements is an executor that runs nothing.
type noStatements struct{}

func (noStatements) ExecContext(context.Context, string, ...any) (sql.Result, error) {
	return nil, errNeedsLock
}

func (noStatements) QueryContext(context.Context, string, ...any) (*sql.Rows, error) {
	return nil, errNeedsLock
}

func (p *plannedTx) Run(id string) (ledger.Run, error) {
	run, err := p.shared.progress.get(id)
	if err != nil || p.run != "" || run.Thread != p.thread {
		return ledger.Run{}, errNeedsLock
	}
	return run, nil
}

func (p *plannedTx) Next(_ time.Time, active int) (ledger.Run, error) {
	if active != 1 || p.run != "" {
		return ledger.Run{}, errNeedsLock
	}
	return p.shared.newestRun.get(p.thread)
}

// Insert makes the whole statement fail if the id is taken.
func (p *plannedTx) Insert(r ledger.Run) error {
	if p.run != "" {
		return errNeedsLock
	}
	p.run = `INSERT INTO gyre_ledger_runs (` + runColumns + `, request) SELECT ` + p.list(p.runValues(&r)) + ` FROM thread`
	return nil
}

func (p *plannedTx) Update(r ledger.Run) error {
	if p.run != "" {
		return errNeedsLock
	}
	p.run = `UPDATE gyre_ledger_runs SET (` + progressColumns + `) = (` + p.list(p.progressValues(&r)) + `)
		WHERE id = ` + p.arg(r.ID) + ` AND thread = (SELECT id FROM thread)`
	return nil
}

func (p *plannedTx) Append(b ledger.Batch) error {
	if p.batch != "" {
		return errNeedsLock
	}
	p.batch = `INSERT INTO gyre_ledger_events SELECT ` + p.list(p.batchValues(&b)) + ` FROM thread ON CONFLICT DO NOTHING`
	return nil
}

func (p *plannedTx) insertThread(t *ledger.Thread) string {
	return `INSERT INTO gyre_ledger_threads (` + strings.Join(ledgerThreadColumns, ", ") + `)
		VALUES (` + p.list(p.db.storedThreadValues(t)) + `) ON CONFLICT DO NOTHING`
}

func (p *plannedTx) updateThread(before *versionedThread, after *ledger.Thread) string {
	changes := p.db.threadChanges(&p.clause, &before.Thread, after)
	return `UPDATE gyre_ledger_threads SET ` + changes + ` WHERE id = ` + p.arg(before.ID) + ` AND xmin::text = ` + p.arg(before.version)
}

// statement makes the gathered writes depend on one to the thread's row. It returns how many threads it wrote.
func (p *plannedTx) statement(thread string) string {
	statement := `WITH thread AS (` + thread + ` RETURNING id)`
	if p.run != "" {
		statement += `, run AS (` + p.run + `)`
	}
	if p.batch != "" {
		statement += `, batch AS (` + p.batch + `)`
	}
	return statement + ` SELECT count(*) FROM thread`
}
