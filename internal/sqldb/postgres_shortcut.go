package sqldb

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/groupcommit"
)

// A postgresShortcut lets the claims, and the writes, of different threads share a
// statement whenever one is in flight. The statements call functions of the schema, since
// the server keeps a function's plans even behind a pooler, and planning costs more than running.
type postgresShortcut struct {
	db     *DB
	call   func(ctx context.Context, query string, args []any, results ...any) error
	takes  groupcommit.Queue[*taking]
	writes groupcommit.Queue[*writing]
}

const (
	// maxGroupBytes keeps a small step from waiting for many large ones.
	maxGroupBytes = 1 << 20
	// slowStatement is how long others wait behind a statement before they take another connection.
	slowStatement = 5 * time.Millisecond
)

func newPostgresShortcut(db *DB, config Config) *postgresShortcut {
	p := &postgresShortcut{db: db, call: config.Call}
	p.takes = groupcommit.Queue[*taking]{Store: p.takeAll, Lanes: config.Connections, Overtake: slowStatement, MaxItems: maxGroup}
	p.writes = groupcommit.Queue[*writing]{
		Store: p.writeAll, Lanes: config.Connections, Overtake: slowStatement, MaxItems: maxGroup,
		Size: (*writing).size, MaxSize: maxGroupBytes, Gather: true,
	}
	return p
}

// A taking is a claim that waits in the queue.
type taking struct {
	claim *claim
	found *takenThread // nil unless it got the thread
}

func (p *postgresShortcut) take(_ context.Context, c *claim) (bool, error) {
	own := &taking{claim: c}
	p.takes.Do(own)
	if own.found == nil {
		return false, nil
	}
	c.begin(own.found)
	return true, nil
}

// takeAll tries once. After an error each claim goes on alone, under its own context.
func (p *postgresShortcut) takeAll(group []*taking) {
	cs := p.db.claims
	var ids [][]byte
	var tokens, bases, epochs []int64
	for _, own := range group {
		ids = append(ids, blob(own.claim.id))
		tokens = append(tokens, own.claim.token)
		bases = append(bases, cs.nextBase())
		epochs = append(epochs, rand.Int64())
	}
	found := make(map[int64]*takenThread, len(group))
	scan := func(rows *sql.Rows) error {
		var token int64
		thread := new(takenThread)
		err := rows.Scan(append(thread.columns(), &token)...)
		found[token] = thread
		return err
	}
	err := p.db.backend.write(context.Background(), bare, func(t *tx) error {
		return t.each(scan, `SELECT * FROM gyre_claim($1, $2, $3, $4, $5, $6, $7)`,
			ids, tokens, bases, epochs, time.Now().UnixMicro(), cs.lifetime.Microseconds(), p.db.tailSize())
	})
	if err != nil {
		return
	}
	for _, own := range group {
		own.found = found[own.claim.token]
	}
}

// A writing is a write that waits in the queue.
type writing struct {
	*write
	err error
}

func (w *writing) size() int {
	size := 0
	for _, row := range w.rows {
		size += len(row.Data)
	}
	return size
}

func (p *postgresShortcut) write(_ context.Context, w *write) error {
	own := &writing{write: w, err: errNotStored}
	p.writes.Do(own)
	return own.err
}

// writeAll gives each write of a group its outcome.
func (p *postgresShortcut) writeAll(group []*writing) {
	statement, args := writeStatement(group)
	var notAppended, notReleased []int64
	tries := 0
	err := p.db.retry(context.Background(), func() error {
		tries++
		ctx, cancel := context.WithTimeout(context.Background(), postgresTimeout)
		defer cancel()
		return p.call(ctx, statement, args, &notAppended, &notReleased)
	})
	p.db.noteSpace(growing, err)
	for _, w := range group {
		w.repeated = w.repeated || tries > 1
		if err != nil && len(group) > 1 && !p.db.transient(err) {
			p.writeAll([]*writing{w}) // the fault may be another's
			continue
		}
		w.err = err
		w.appended = err == nil && !slices.Contains(notAppended, w.claim.token)
		w.released = err == nil && w.release && !slices.Contains(notReleased, w.claim.token)
	}
}

// writeStatement returns a query for the tokens of the writes whose rows it did not append, and
// of those that it did not release.
func writeStatement(group []*writing) (string, []any) {
	const (
		appendOnly       = `SELECT gyre_append($1, $2, $3, $4, $5, $6) AS passed, NULL::bigint[]`
		appendAndRelease = `SELECT passed, gyre_release(passed, $7, $8, $9, $10, $11, $12)
			FROM gyre_append($1, $2, $3, $4, $5, $6) AS passed`
	)
	if slices.ContainsFunc(group, func(w *writing) bool { return w.release }) {
		return appendAndRelease, append(appendArgs(group), releaseArgs(group)...)
	}
	return appendOnly, appendArgs(group)
}

func appendArgs(group []*writing) []any {
	var bases, tokens, known, lasts, seqs []int64
	var contents [][]byte
	for _, w := range group {
		c := w.claim
		item := c.news.Known() // the same for all its rows, so that they are added all or none
		for _, row := range w.rows {
			bases = append(bases, c.base)
			tokens = append(tokens, c.token)
			known = append(known, item)
			lasts = append(lasts, c.last)
			seqs = append(seqs, row.Seq)
			contents = append(contents, c.stored(row))
		}
	}
	return []any{bases, tokens, known, lasts, seqs, contents}
}

func releaseArgs(group []*writing) []any {
	var bases, tokens, seen []int64
	var statuses []*string
	var dues []*int64
	for _, w := range group {
		if !w.release {
			continue
		}
		status, due := summaryArgs(w.summary)
		bases = append(bases, w.claim.base)
		tokens = append(tokens, w.claim.token)
		seen = append(seen, w.claim.news.Read())
		statuses = append(statuses, status)
		dues = append(dues, due)
	}
	return []any{bases, tokens, seen, statuses, dues, time.Now().UnixMicro()}
}
