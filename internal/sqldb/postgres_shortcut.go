package sqldb

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"time"

	"github.com/gyregraph/gyre/internal/groupcommit"
)

// A postgresShortcut lets the claims, and the writes, of different threads share a
// statement whenever one is in flight. The statements call functions of the schema, since
// the server keeps a function's plans even behind a pooler, and planning costs more than running.
type postgresShortcut struct {
	db     *DB
	takes  groupcommit.Queue[*taking]
	writes groupcommit.Queue[*writing]
}

const (
	// maxGroupBytes keeps a small step from waiting for many large ones.
	maxGroupBytes = 1 << 20
	// slowStatement is how long others wait behind a statement before they take another connection.
	slowStatement = 5 * time.Millisecond
)

func newPostgresShortcut(db *DB, connections int) *postgresShortcut {
	p := &postgresShortcut{db: db}
	p.takes = groupcommit.Queue[*taking]{Store: p.takeAll, Lanes: connections, Overtake: slowStatement, MaxItems: maxGroup}
	p.writes = groupcommit.Queue[*writing]{
		Store: p.writeAll, Lanes: connections, Overtake: slowStatement, MaxItems: maxGroup,
		Size: (*writing).size, MaxSize: maxGroupBytes,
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
	p.takes.Wait(p.takes.Add(own))
	if own.found == nil {
		return false, nil
	}
	return true, c.begin(own.found)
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
	p.writes.Wait(p.writes.Add(own))
	return own.err
}

// writeAll gives each write of a group its outcome.
func (p *postgresShortcut) writeAll(group []*writing) {
	args := writeArgs(group)
	var appended, released map[int64]bool
	scan := func(rows *sql.Rows) error {
		var token int64
		var isRelease bool
		err := rows.Scan(&token, &isRelease)
		if isRelease {
			released[token] = true
		} else {
			appended[token] = true
		}
		return err
	}
	tries := 0
	err := p.db.writeAs(context.Background(), bare|repeatable, func(t *tx) error {
		tries++
		appended = make(map[int64]bool, len(group))
		released = map[int64]bool{}
		return t.each(scan, `SELECT * FROM gyre_write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`, args...)
	})
	for _, w := range group {
		w.repeated = w.repeated || tries > 1
		if err != nil && len(group) > 1 && !p.db.transient(err) {
			p.writeAll([]*writing{w}) // the fault may be another's
			continue
		}
		w.err = err
		w.appended = err == nil && appended[w.claim.token]
		w.released = err == nil && released[w.claim.token]
	}
}

// writeArgs returns the arguments of gyre_write.
func writeArgs(group []*writing) []any {
	var rows struct {
		bases, tokens, known, seqs []int64
		data                       [][]byte
	}
	var releases struct {
		bases, tokens, read []int64
		statuses            []*string
		dues                []*int64
	}
	for _, w := range group {
		c := w.claim
		known := c.news.Known() // the same for all its rows, so that they are added all or none
		for _, row := range w.rows {
			rows.bases = append(rows.bases, c.base)
			rows.tokens = append(rows.tokens, c.token)
			rows.known = append(rows.known, known)
			rows.seqs = append(rows.seqs, row.Seq)
			rows.data = append(rows.data, c.stored(row))
		}
		if w.release {
			status, due := summaryArgs(w.summary)
			releases.bases = append(releases.bases, c.base)
			releases.tokens = append(releases.tokens, c.token)
			releases.read = append(releases.read, c.news.Read())
			releases.statuses = append(releases.statuses, status)
			releases.dues = append(releases.dues, due)
		}
	}
	return []any{
		rows.bases, rows.tokens, rows.known, rows.seqs, rows.data,
		releases.bases, releases.tokens, releases.read, releases.statuses, releases.dues, time.Now().UnixMicro(),
	}
}
