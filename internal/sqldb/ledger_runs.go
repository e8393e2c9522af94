package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

const (
	runColumns      = `id, thread, owner, number, graph, start_at, after_seq, status, attempt, crashes, cancel, created, updated, outcome, is_held`
	progressColumns = `status, attempt, crashes, cancel, updated, outcome, after_seq, start_at, is_held`
	selectRun       = `SELECT ` + runColumns + `, request FROM gyre_ledger_runs`
	selectProgress  = `SELECT ` + runColumns + `, NULL FROM gyre_ledger_runs`

	// These stop at a thread's last such run, so its long past is not read.
	newestUnfinished = ` WHERE thread = $1 AND status IN ('pending', 'running') ORDER BY number DESC LIMIT $2`
	newestActive     = ` WHERE thread = $1 AND status IN ('pending', 'running') AND NOT is_held ORDER BY number DESC LIMIT $2`

	// activeRuns reaches all unfinished runs through their threads, which spares
	// every run the upkeep of an index on its status.
	activeRuns = `thread IN (SELECT id FROM gyre_ledger_threads WHERE next_at > 0 AND active > 0
		UNION SELECT id FROM gyre_ledger_threads WHERE held > 0)`
)

func (db *DB) scanRun(rows *sql.Rows) (r ledger.Run, err error) {
	err = rows.Scan(&r.ID, &r.Thread, &r.Owner, &r.Number, &r.Graph, (*instant)(&r.StartAt), &r.After,
		(*string)(&r.Status), &r.Attempt, &r.Crashes, (*string)(&r.Cancel), (*instant)(&r.Created), (*instant)(&r.Updated),
		db.unsealed(runOutcome, &r.Outcome, &r.ID), &r.Held, db.unsealed(runRequest, &r.Request, &r.ID))
	return r, err
}

func (l serverLedger) Run(ctx context.Context, id string) (ledger.Run, error) {
	return find(ctx, l.db, l.db.scanRun, selectRun+` WHERE id = $1`, id)
}

func (l serverLedger) RunProgress(ctx context.Context, id string) (ledger.Run, error) {
	if l.shared != nil {
		if run, err := l.shared.progress.get(id); answered(err) {
			return run, err
		}
	}
	return find(ctx, l.db, l.db.scanRun, selectProgress+` WHERE id = $1`, id)
}

func (l serverLedger) SearchRuns(ctx context.Context, filter ledger.RunFilter, page ledger.Page) ([]ledger.Run, error) {
	var c clause
	c.and(`owner = ?`, blob(filter.Owner))
	if filter.Status != "" {
		c.and(`status = ?`, string(filter.Status))
	}
	order := `created DESC, id`
	if filter.Thread != "" {
		c.and(`thread = ?`, filter.Thread)
		order = `number DESC`
		if filter.Status == ledger.RunPending {
			order = `number`
		}
	} else if filter.Status.Active() {
		c.and(activeRuns)
	}
	query := selectRun + c.where() + `ORDER BY ` + order + c.page(page)
	return selectAll(ctx, l.db, l.db.scanRun, query, c.args...)
}

func (l serverLedger) CountActive(ctx context.Context) (int, error) {
	return selectOne(ctx, l.db, scalar[int], `SELECT coalesce(sum(active), 0) FROM gyre_ledger_threads WHERE next_at > 0`)
}

func (l serverLedger) CountRunning(ctx context.Context) (int, error) {
	return selectOne(ctx, l.db, scalar[int], `SELECT count(*) FROM gyre_ledger_runs WHERE status = 'running' AND `+activeRuns)
}

// threadTx implements [ledger.Tx].
type threadTx struct {
	*tx
	thread string
}

func (t threadTx) Run(id string) (ledger.Run, error) {
	return find(t.ctx, t.tx, t.db.scanRun, selectProgress+` WHERE id = $1 AND thread = $2`, id, t.thread)
}

func (t threadTx) Request(run string) ([]byte, error) {
	scan := func(rows *sql.Rows) (request []byte, err error) {
		err = rows.Scan(t.db.unsealed(runRequest, &request, run))
		return request, err
	}
	return find(t.ctx, t.tx, scan, `SELECT request FROM gyre_ledger_runs WHERE id = $1 AND thread = $2`, run, t.thread)
}

func (t threadTx) Unfinished(count int) ([]ledger.Run, error) {
	return selectAll(t.ctx, t.tx, t.db.scanRun, selectProgress+newestUnfinished, t.thread, count)
}

func (t threadTx) Next(now time.Time, active int) (ledger.Run, error) {
	if active == 1 {
		return find(t.ctx, t.tx, t.db.scanRun, selectRun+newestActive, t.thread, active)
	}
	return find(t.ctx, t.tx, t.db.scanRun, selectRun+` WHERE id = (
		SELECT id FROM (SELECT id, attempt, start_at, number FROM gyre_ledger_runs`+newestActive+`) AS active_runs
		ORDER BY attempt = 0, CASE WHEN start_at > $3 THEN start_at ELSE 0 END, number LIMIT 1)`,
		t.thread, active, micros(now))
}

func (t threadTx) Insert(r ledger.Run) error {
	if err := t.db.room(); err != nil {
		return err
	}
	var c clause
	insert := `INSERT INTO gyre_ledger_runs (` + runColumns + `, request) VALUES (` + c.list(t.runValues(&r)) + `) ON CONFLICT DO NOTHING`
	return t.execOr(ledger.ErrConflict, insert, c.args...)
}

// runValues returns a run's runColumns and its request as arguments.
func (t threadTx) runValues(r *ledger.Run) []any {
	return []any{
		r.ID, t.thread, blob(r.Owner), r.Number, blob(r.Graph), micros(r.StartAt), r.After,
		string(r.Status), r.Attempt, r.Crashes, string(r.Cancel), micros(r.Created), micros(r.Updated),
		t.db.seal(runOutcome, r.Outcome, r.ID), r.Held, t.db.seal(runRequest, r.Request, r.ID),
	}
}

func (t threadTx) Update(r ledger.Run) error {
	var c clause
	update := `UPDATE gyre_ledger_runs SET (` + progressColumns + `) = (` + c.list(t.progressValues(&r)) + `)`
	c.and(`id = ? AND thread = ?`, r.ID, t.thread)
	return t.execOr(ledger.ErrNotFound, update+c.where(), c.args...)
}

// progressValues returns a run's progressColumns as arguments.
func (t threadTx) progressValues(r *ledger.Run) []any {
	return []any{
		string(r.Status), r.Attempt, r.Crashes, string(r.Cancel), micros(r.Updated), t.db.seal(runOutcome, r.Outcome, r.ID),
		r.After, micros(r.StartAt), r.Held,
	}
}

func (t threadTx) Unhold() error {
	_, err := t.exec(`UPDATE gyre_ledger_runs SET is_held = false WHERE thread = $1 AND is_held`, t.thread)
	return err
}

func (t threadTx) Delete(id string) error {
	return t.execEach([]string{
		`DELETE FROM gyre_ledger_runs WHERE id = $1 AND thread = $2`,
		`DELETE FROM gyre_ledger_events WHERE run = $1 AND thread = $2`,
	}, id, t.thread)
}
