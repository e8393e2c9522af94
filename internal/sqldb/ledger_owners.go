package sqldb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/gyregraph/gyre/internal/ledger"
)

func (l serverLedger) CountUnfinished(ctx context.Context) (map[string]int, error) {
	const query = `SELECT owner, sum(unfinished) FROM (
		SELECT owner, active AS unfinished FROM gyre_ledger_threads WHERE next_at > 0 AND active > 0
		UNION ALL SELECT owner, held FROM gyre_ledger_threads WHERE held > 0
	) AS threads GROUP BY owner`
	counts := map[string]int{}
	err := l.db.read(ctx, func(t *tx) error {
		return t.each(func(rows *sql.Rows) error {
			var owner string
			var count int
			err := rows.Scan(&owner, &count)
			counts[owner] = count
			return err
		}, query)
	})
	return counts, err
}

// ownedThreads goes by the two indexes that have an owner's threads between them.
const ownedThreads = `SELECT id FROM gyre_ledger_threads WHERE owner = $1 AND NOT is_temporary AND NOT is_deleted
	UNION ALL SELECT id FROM gyre_ledger_threads WHERE owner = $1 AND (is_temporary OR is_deleted) AND length(owner) > 0`

func (l serverLedger) ThreadsOf(ctx context.Context, owner string) ([]string, error) {
	return selectAll(ctx, l.db, scalar[string], ownedThreads, blob(owner))
}

// namespaceEscape is how package store writes a label, before the NUL that ends it.
var namespaceEscape = strings.NewReplacer("\x00", "\x01\x01", "\x01", "\x01\x02")

func (l serverLedger) BytesOf(ctx context.Context, owner string, namespace []string) (int64, error) {
	var prefix strings.Builder
	for _, label := range namespace {
		prefix.WriteString(namespaceEscape.Replace(label) + "\x00")
	}
	// Neither database reads a value to tell its length. Each row counts for a little besides.
	query := `SELECT CAST(coalesce(sum(bytes), 0) AS bigint) FROM (
		SELECT 200 + length(t.metadata) + length(t.sequel)
			+ (SELECT coalesce(sum(200 + length(request) + length(outcome)), 0) FROM gyre_ledger_runs WHERE thread = t.id)
			+ (SELECT coalesce(sum(length(data)), 0) FROM gyre_ledger_events WHERE thread = t.id)
			+ (SELECT coalesce(sum(length(data)), 0) FROM gyre_rows WHERE key > saved.base AND key <= saved.base + 4294967295)
			+ (SELECT coalesce(sum(length(data)), 0) FROM gyre_inbox WHERE base = saved.base) AS bytes
		FROM gyre_ledger_threads t LEFT JOIN gyre_threads saved ON saved.id = ` + l.db.savedThreadID() + `
		WHERE t.id IN (` + ownedThreads + `)
		UNION ALL SELECT 200 + length(v.data) FROM gyre_ledger_assistants a
			JOIN gyre_ledger_versions v ON v.assistant = a.id WHERE a.owner = $1
		UNION ALL SELECT 200 + length(data) FROM gyre_ledger_crons WHERE owner = $1
		UNION ALL SELECT length(namespace) + length(key) + length(value) FROM gyre_store WHERE namespace >= $2 AND namespace < $3
	) AS parts`
	return selectOne(ctx, l.db, scalar[int64], query, blob(owner), blob(prefix.String()), blob(prefix.String()+"\xff"))
}

// savedThreadID is the id that the ledger's thread t has in gyre_threads.
func (db *DB) savedThreadID() string {
	return db.pick(`CAST(t.id AS BLOB)`, `convert_to(t.id, 'UTF8')`)
}

func (l serverLedger) WebhooksOf(ctx context.Context, owner string) ([]ledger.Webhook, error) {
	return selectAll(ctx, l.db, l.db.scanWebhook, selectWebhooks+`WHERE owner = $1`, blob(owner))
}

// NoteErasure counts as shrinking for the sake of the erased webhooks. Deleting one
// doesn't, since every delivery would then cost a scrub.
func (l serverLedger) NoteErasure(ctx context.Context) error {
	return l.db.writeAs(ctx, repeatable|shrinking, func(t *tx) error { return t.putSetting("erasure", []byte(rand.Text())) })
}

func (l serverLedger) LastErasure(ctx context.Context) (string, error) {
	last, err := selectOne(ctx, l.db, scalar[string], `SELECT value FROM gyre_settings WHERE name = 'erasure'`)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return last, err
}
