package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

const selectVersions = `SELECT a.id, a.owner, v.version, v.data, v.saved, a.newest, a.created, a.updated
	FROM gyre_ledger_assistants a JOIN gyre_ledger_versions v ON v.assistant = a.id `

func (db *DB) scanAssistant(rows *sql.Rows) (a ledger.Assistant, err error) {
	err = rows.Scan(&a.ID, &a.Owner, &a.Version, db.unsealed(versionData, &a.Data, &a.ID, &a.Version),
		(*instant)(&a.Saved), &a.Newest, (*instant)(&a.Created), (*instant)(&a.Updated))
	return a, err
}

func (l serverLedger) AddVersion(ctx context.Context, a ledger.Assistant) error {
	head := `UPDATE gyre_ledger_assistants SET version = $3, newest = $3, updated = $4 WHERE id = $1 AND owner = $2 AND newest + 1 = $3`
	if a.Version == 1 {
		head = `INSERT INTO gyre_ledger_assistants VALUES ($1, $2, $3, $3, $4, $4) ON CONFLICT DO NOTHING`
	}
	return l.db.write(ctx, func(t *tx) error {
		if err := t.execOr(ledger.ErrConflict, head, a.ID, blob(a.Owner), a.Version, micros(a.Saved)); err != nil {
			return err
		}
		_, err := t.exec(`INSERT INTO gyre_ledger_versions VALUES ($1, $2, $3, $4)`,
			a.ID, a.Version, micros(a.Saved), l.db.seal(versionData, a.Data, a.ID, a.Version))
		return err
	})
}

func (l serverLedger) UseVersion(ctx context.Context, id string, version int, now time.Time) error {
	return l.db.writeAs(ctx, bare, func(t *tx) error {
		return t.execOr(ledger.ErrNotFound,
			`UPDATE gyre_ledger_assistants SET version = $2, updated = $3 WHERE id = $1 AND $2 BETWEEN 1 AND newest`, id, version, micros(now))
	})
}

func (l serverLedger) Assistant(ctx context.Context, id string) (ledger.Assistant, error) {
	return find(ctx, l.db, l.db.scanAssistant, selectVersions+`WHERE a.id = $1 AND v.version = a.version`, id)
}

func (l serverLedger) Assistants(ctx context.Context, owner string) ([]ledger.Assistant, error) {
	return selectAll(ctx, l.db, l.db.scanAssistant, selectVersions+`WHERE a.owner = $1 AND v.version = a.version`, blob(owner))
}

func (l serverLedger) Versions(ctx context.Context, id string) ([]ledger.Assistant, error) {
	return selectAll(ctx, l.db, l.db.scanAssistant, selectVersions+`WHERE a.id = $1 ORDER BY v.version DESC`, id)
}

func (l serverLedger) DeleteAssistant(ctx context.Context, id string) error {
	return l.db.writeAs(ctx, repeatable|shrinking, func(t *tx) error {
		return t.execEach([]string{
			`DELETE FROM gyre_ledger_assistants WHERE id = $1`,
			`DELETE FROM gyre_ledger_versions WHERE assistant = $1`,
			`DELETE FROM gyre_ledger_crons WHERE assistant = $1`,
		}, id)
	})
}
