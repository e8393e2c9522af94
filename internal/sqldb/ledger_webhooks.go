package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

const selectWebhooks = `SELECT run, owner, tries, next_at, address, body FROM gyre_ledger_webhooks `

func (db *DB) scanWebhook(rows *sql.Rows) (w ledger.Webhook, err error) {
	var address []byte
	err = rows.Scan(&w.Run, &w.Owner, &w.Tries, (*instant)(&w.Next),
		db.unsealed(webhookAddress, &address, &w.Run), db.unsealed(webhookBody, &w.Body, &w.Run))
	w.Address = string(address)
	return w, err
}

func (t threadTx) AddWebhook(w ledger.Webhook) error {
	_, err := t.exec(`INSERT INTO gyre_ledger_webhooks VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		w.Run, w.Tries, micros(w.Next), t.db.seal(webhookAddress, []byte(w.Address), w.Run), t.db.seal(webhookBody, w.Body, w.Run),
		blob(w.Owner))
	return err
}

func (l serverLedger) DueWebhooks(ctx context.Context, by time.Time, limit int) ([]ledger.Webhook, error) {
	return selectAll(ctx, l.db, l.db.scanWebhook, selectWebhooks+`WHERE next_at <= $1 ORDER BY next_at LIMIT $2`, micros(by), limit)
}

func (l serverLedger) UpdateWebhook(ctx context.Context, w ledger.Webhook, tries int) error {
	return l.db.write(ctx, func(t *tx) error {
		return t.execOr(ledger.ErrConflict, `UPDATE gyre_ledger_webhooks SET tries = $1, next_at = $2 WHERE run = $3 AND tries = $4`,
			w.Tries, micros(w.Next), w.Run, tries)
	})
}

func (l serverLedger) DeleteWebhook(ctx context.Context, run string) error {
	return l.db.writeAs(ctx, bare, func(t *tx) error {
		_, err := t.exec(`DELETE FROM gyre_ledger_webhooks WHERE run = $1`, run)
		return err
	})
}
