package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
)

// Whoever changes a thread's inbox first locks its row in gyre_threads, and keeps
// the column "waiting" there up to date. So items become visible in the order of
// their IDs, and a release can't miss one.

// updateWaiting follows a change to the unused items of the thread with base $1.
const updateWaiting = `UPDATE gyre_threads
	SET waiting = (SELECT coalesce(max(id), 0) FROM gyre_inbox WHERE base = $1 AND used_by IS NULL) WHERE base = $1`

// errSent rolls back a Send which finds that an earlier try has stored its item.
var errSent = errors.New("the item is stored already")

// Send implements [checkpoint.Inbox].
func (db *DB) Send(ctx context.Context, thread string, item checkpoint.Item) error {
	if err := item.Fits(0, 0); err != nil {
		return err
	}
	s := &sending{db: db, thread: thread, item: item, sender: rand.Int64()}
	err := db.writeSteadily(ctx, growing|repeatable, s.try)
	if err != nil && !errors.Is(err, errSent) {
		return err
	}
	db.claims.announce(thread, s.item.ID)
	return nil
}

// A sending is one call of Send.
type sending struct {
	db     *DB
	thread string
	item   checkpoint.Item
	sender int64 // tells its item from all others
	base   int64
	unsure bool // whether an earlier try got as far as its commit
}

func (s *sending) try(t *tx) error {
	s.item.Time = time.Now()
	if err := s.lock(t); err != nil {
		return err
	}
	if s.unsure {
		err := t.one(into(&s.item.ID), `SELECT id FROM gyre_inbox WHERE base = $1 AND sender = $2`, s.base, s.sender)
		if err == nil {
			return errSent
		}
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	if err := s.insert(t); err != nil {
		return err
	}
	s.unsure = true
	return makeDue(t, s.thread, s.item.Time)
}

// lock creates the thread if need be, locks it, and gives the item its ID. An ID is
// at least the time, so that a thread which is deleted and made again uses none twice.
func (s *sending) lock(t *tx) error {
	const next = `CASE WHEN last_item < $2 THEN $2 ELSE last_item + 1 END`
	const update = `UPDATE gyre_threads SET last_item = ` + next + `, waiting = ` + next + `, updated = $2
		WHERE id = $1 RETURNING base, last_item`
	for {
		err := t.one(into(&s.base, &s.item.ID), update, blob(s.thread), s.item.Time.UnixMicro())
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if err := s.db.claims.create(t, s.thread); err != nil {
			return err
		}
	}
}

func (s *sending) insert(t *tx) error {
	item := s.item
	lookup := s.db.lookup(item.Key)
	const survey = `SELECT count(*), coalesce(sum(size), 0), EXISTS (SELECT 1 FROM gyre_inbox WHERE base = $1 AND lookup = $2)
		FROM gyre_inbox WHERE base = $1 AND used_by IS NULL`
	var count, size int
	var taken bool
	if err := t.one(into(&count, &size, &taken), survey, s.base, lookup); err != nil {
		return err
	}
	if taken {
		return checkpoint.ErrDuplicate
	}
	if err := item.Fits(count, size); err != nil {
		return err
	}
	const insert = `INSERT INTO gyre_inbox (base, id, accepted, sender, transient, lookup, size, key, data)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`
	_, err := t.exec(insert, s.base, item.ID, micros(item.Time), s.sender, item.Transient, lookup, len(item.Data),
		s.db.seal(inboxKey, []byte(item.Key), s.thread, item.ID), s.db.seal(inboxData, item.Data, s.thread, item.ID))
	return err
}

// lookup is an item's key as an argument for the column of that name, or NULL for no key.
func (db *DB) lookup(key string) any {
	if key == "" {
		return nil
	}
	return db.sealer.hash(blob(key))
}

// makeDue makes a locked thread due at a moment, unless it was due before. If a server
// has run the thread, it does the same in the ledger, where every server looks for work.
func makeDue(t *tx, thread string, moment time.Time) error {
	_, err := t.exec(`UPDATE gyre_threads SET due = `+earlier("due", "$2")+` WHERE id = $1`, blob(thread), micros(moment))
	if err != nil || !ledger.CanName(thread) {
		return err
	}
	_, err = t.exec(`UPDATE gyre_ledger_threads SET due = `+earlier("due", "$2")+`, next_at = `+earlier("next_at", "$2")+`,
		next_graph = CASE WHEN next_at <= $2 THEN next_graph ELSE graph END
		WHERE id = $1 AND length(graph) > 0 AND NOT is_deleted`, thread, micros(moment))
	return err
}

// Items implements [checkpoint.Inbox].
func (db *DB) Items(ctx context.Context, thread string) ([]checkpoint.Item, error) {
	scan := func(rows *sql.Rows) (item checkpoint.Item, err error) {
		var key []byte
		err = rows.Scan(&item.ID, (*instant)(&item.Time), &item.Transient,
			db.unsealed(inboxKey, &key, thread, &item.ID), db.unsealed(inboxData, &item.Data, thread, &item.ID))
		item.Key = string(key)
		return item, err
	}
	return selectAll(ctx, db, scan, `SELECT id, accepted, transient, key, data FROM gyre_inbox
		WHERE base = (SELECT base FROM gyre_threads WHERE id = $1) AND used_by IS NULL ORDER BY id`, blob(thread))
}

// Sweep implements [checkpoint.Inbox].
func (db *DB) Sweep(ctx context.Context, before time.Time) error {
	const page = `SELECT id FROM gyre_threads WHERE waiting > 0 AND id > $1 AND ` + lastKey + ` IS NULL
		AND EXISTS (SELECT 1 FROM gyre_inbox WHERE gyre_inbox.base = gyre_threads.base AND accepted < $2)
		ORDER BY id LIMIT 256`
	for after := ""; ; {
		threads, err := selectAll(ctx, db, scalar[string], page, blob(after), before.UnixMicro())
		if err != nil || len(threads) == 0 {
			return err
		}
		for _, thread := range threads {
			if err := db.sweep(ctx, thread, before); err != nil && !errors.Is(err, checkpoint.ErrBusy) {
				return err
			}
			after = thread
		}
	}
}

func (db *DB) sweep(ctx context.Context, thread string, before time.Time) error {
	taken, err := db.Claim(ctx, thread)
	if err != nil {
		return err
	}
	c := taken.(*claim)
	if c.empty() { // a run may have come since the listing
		err = c.change(ctx, shrinking, func(t *tx) error {
			if _, err := c.hold(t, db.claims.sql.lock); err != nil {
				return err
			}
			const remove = `DELETE FROM gyre_inbox WHERE base = $1 AND used_by IS NULL AND accepted < $2`
			if _, err := t.exec(remove, c.base, before.UnixMicro()); err != nil {
				return err
			}
			_, err := t.exec(updateWaiting, c.base)
			return err
		})
	}
	return errors.Join(err, c.Release(ctx, nil))
}
