package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

const selectCron = `SELECT id, owner, revision, thread, assistant, next_at, created, updated, data FROM gyre_ledger_crons `

func (db *DB) scanCron(rows *sql.Rows) (c ledger.Cron, err error) {
	err = rows.Scan(&c.ID, &c.Owner, &c.Revision, &c.Thread, &c.Assistant,
		(*instant)(&c.Next), (*instant)(&c.Created), (*instant)(&c.Updated), db.unsealed(cronData, &c.Data, &c.ID))
	return c, err
}

func (l serverLedger) PutCron(ctx context.Context, c ledger.Cron) error {
	data := l.db.seal(cronData, c.Data, c.ID)
	return l.db.write(ctx, func(t *tx) error {
		if c.Revision == 1 {
			const insert = `INSERT INTO gyre_ledger_crons VALUES ($1, $2, 1, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`
			return t.execOr(ledger.ErrConflict, insert,
				c.ID, blob(c.Owner), c.Thread, c.Assistant, micros(c.Next), micros(c.Created), micros(c.Updated), data)
		}
		return t.execOr(ledger.ErrConflict,
			`UPDATE gyre_ledger_crons SET revision = revision + 1, next_at = $1, updated = $2, data = $3 WHERE id = $4 AND revision = $5`,
			micros(c.Next), micros(c.Updated), data, c.ID, c.Revision-1)
	})
}

func (l serverLedger) Cron(ctx context.Context, id string) (ledger.Cron, error) {
	return find(ctx, l.db, l.db.scanCron, selectCron+`WHERE id = $1`, id)
}

func (l serverLedger) Crons(ctx context.Context, owner string) ([]ledger.Cron, error) {
	return selectAll(ctx, l.db, l.db.scanCron, selectCron+`WHERE owner = $1`, blob(owner))
}

var cronSortColumns = map[ledger.CronKey]string{
	ledger.CronCreated:   `created`,
	ledger.CronUpdated:   `updated`,
	ledger.CronNext:      `coalesce(next_at, 0)`,
	ledger.CronID:        `id`,
	ledger.CronAssistant: `assistant`,
	ledger.CronThread:    `thread`,
}

func (l serverLedger) SearchCrons(ctx context.Context, f ledger.CronFilter, order ledger.CronOrder, page ledger.Page) ([]ledger.Cron, error) {
	c := matchingCrons(f)
	direction := ` DESC`
	if order.Ascending {
		direction = ` ASC`
	}
	query := selectCron + c.where() + `ORDER BY ` + cronSortColumns[order.By] + direction + `, id` + direction + c.page(page)
	return selectAll(ctx, l.db, l.db.scanCron, query, c.args...)
}

func (l serverLedger) CountCrons(ctx context.Context, f ledger.CronFilter) (int, error) {
	c := matchingCrons(f)
	return selectOne(ctx, l.db, scalar[int], `SELECT count(*) FROM gyre_ledger_crons`+c.where(), c.args...)
}

func matchingCrons(f ledger.CronFilter) *clause {
	c := new(clause)
	c.and(`owner = ?`, blob(f.Owner))
	if f.Assistant != "" {
		c.and(`assistant = ?`, f.Assistant)
	}
	if f.Thread != "" {
		c.and(`thread = ?`, f.Thread)
	}
	return c
}

func (l serverLedger) DueCrons(ctx context.Context, by time.Time, perUser int) ([]ledger.Cron, error) {
	const query = selectCron + `JOIN (
		SELECT id, row_number() OVER (PARTITION BY owner ORDER BY next_at) AS place FROM gyre_ledger_crons WHERE next_at <= $1
	) AS due USING (id) WHERE place <= $2 OR length(owner) = 0 ORDER BY place, next_at`
	return selectAll(ctx, l.db, l.db.scanCron, query, micros(by), perUser)
}

func (l serverLedger) DeleteCron(ctx context.Context, id string) error {
	return l.db.writeAs(ctx, bare|shrinking, func(t *tx) error {
		_, err := t.exec(`DELETE FROM gyre_ledger_crons WHERE id = $1`, id)
		return err
	})
}

func (t threadTx) HasCron() (bool, error) {
	return selectOne(t.ctx, t.tx, scalar[bool], `SELECT EXISTS (SELECT 1 FROM gyre_ledger_crons WHERE thread = $1)`, t.thread)
}
