package sqldb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// A tidier removes from a SQLite file what a delete leaves behind. SQLite overwrites
// a deleted row, but its log still has the older pages. Also, when it moves a row to
// another page it may leave a copy in the unused middle of the first.
//
// A delete stores a mark, the setting "scrub", in its own transaction, and only a finished
// scrub removes it. So if the process is killed in between, the next one to open the file scrubs.
type tidier struct {
	readers *prepared
	writer  *writer

	scrubbing sync.Mutex // held for a whole scrub

	mu        sync.Mutex
	emptied   time.Time     // when the log was last emptied
	pending   bool          // whether anything was deleted since the latest scrub began
	next      *time.Timer   // of the next scrub
	lastScrub time.Duration // how long it took
	closed    bool
}

// marking returns a write that also stores a mark. Each mark is different, so
// that a scrub can tell whether any process has deleted more since it began.
func marking(fn func(*tx) error) func(*tx) error {
	return func(t *tx) error {
		if err := fn(t); err != nil {
			return err
		}
		return t.putSetting("scrub", blob(rand.Text()))
	}
}

// mark returns the stored mark, or nil. It asks the writer's connection, which
// saves an open the cost of making another.
func (td *tidier) mark() (mark []byte, err error) {
	err = td.writer.alone(func(t *tx) error {
		return t.one(into(&mark), `SELECT value FROM gyre_settings WHERE name = 'scrub'`)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return mark, err
}

// unmark removes a mark, unless a later delete has replaced it.
func (td *tidier) unmark(mark []byte) error {
	return td.writer.do(bare|lazy, func(t *tx) error {
		_, err := t.exec(`DELETE FROM gyre_settings WHERE name = 'scrub' AND value = $1`, mark)
		return err
	})
}

// resume does the scrub that another process has left undone, if there may be one.
func (td *tidier) resume(ctx context.Context) {
	mark, err := td.mark()
	if err == nil && mark == nil {
		return
	}
	td.mu.Lock()
	td.pending = true
	td.mu.Unlock()
	_ = td.scrub(ctx) // it is tried again if it fails
}

// deleted follows a write that deleted data. The file gets smaller only when the log is
// emptied into it. That waits for the disk, so it is left to the scrub if it was just done,
// unless space is short.
func (td *tidier) deleted(short bool) {
	td.mu.Lock()
	now := short || time.Since(td.emptied) > time.Second
	if now {
		td.emptied = time.Now()
	}
	td.schedule()
	td.mu.Unlock()
	if now {
		_ = td.emptyLog() // the scrub tries again
	}
}

// schedule is called with td.mu held. A scrub reads the whole file, so scrubs
// are spaced to take a fiftieth of the time at most.
func (td *tidier) schedule() {
	td.pending = true
	if td.next != nil || td.closed {
		return
	}
	td.next = time.AfterFunc(max(time.Second, 50*td.lastScrub), func() {
		_ = td.scrub(context.Background()) // it is tried again if it fails
		td.mu.Lock()
		defer td.mu.Unlock()
		td.next = nil
		if td.pending {
			td.schedule()
		}
	})
}

// scrub returns once the files hold nothing of what was deleted before.
func (td *tidier) scrub(ctx context.Context) error {
	td.scrubbing.Lock()
	defer td.scrubbing.Unlock()
	td.mu.Lock()
	pending := td.pending
	td.pending = false
	td.mu.Unlock()
	if !pending {
		return nil
	}

	mark, err := td.mark()
	started := time.Now()
	if err == nil {
		err = td.wipePages(ctx)
	}
	took := time.Since(started)
	if err == nil {
		err = td.emptyLog()
	}
	if err == nil && mark != nil {
		_ = td.unmark(mark) // a mark that stays only costs the next open a scrub
	}

	td.mu.Lock()
	defer td.mu.Unlock()
	td.lastScrub = took
	if err != nil {
		td.schedule()
	}
	return err
}

// wipePages wipes all pages, a few at a time. It starts at the end of the file, since
// auto-vacuum moves pages towards the start meanwhile.
func (td *tidier) wipePages(ctx context.Context) error {
	const atOnce = 1024
	reading := &tx{ctx: ctx, conn: td.readers}
	var count int64
	if err := reading.one(into(&count), `SELECT * FROM pragma_page_count`); err != nil || count >= maxWipedPages {
		return err
	}
	for last := count; last > 0; last -= atOnce {
		var numbers []int64
		for n := last; n > max(last-atOnce, 0); n-- {
			numbers = append(numbers, n)
		}
		// Looking first, without the file's lock, gives other writers their turns.
		found, err := wipedCopies(reading, numbers)
		if err == nil && len(found) > 0 {
			err = td.writer.do(lazy, func(t *tx) error { return wipe(t, slices.Collect(maps.Keys(found))) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A leaf of a table starts with the byte 0x0d, and one of an index with 0x0a. Other pages start
// with a smaller byte or with a page's number, which looks the same only in a file this long.
const maxWipedPages = 0x0a000000

// wipe zeroes the unused middle of the leaves among some pages.
func wipe(t *tx, numbers []int64) error {
	wiped, err := wipedCopies(t, numbers)
	if err != nil {
		return err
	}
	for number, page := range wiped {
		if _, err := t.exec(`UPDATE sqlite_dbpage SET data = $1 WHERE pgno = $2`, page, number); err != nil {
			return err
		}
	}
	return nil
}

// wipedCopies returns what those of the pages that need wiping should hold.
func wipedCopies(t *tx, numbers []int64) (map[int64][]byte, error) {
	const leaves = `SELECT pgno, data FROM json_each($1) CROSS JOIN sqlite_dbpage ON pgno = value
		WHERE substr(data, 1, 1) IN (x'0d', x'0a')`
	wiped := map[int64][]byte{}
	err := t.each(func(rows *sql.Rows) error {
		var number int64
		var page sql.RawBytes
		if err := rows.Scan(&number, &page); err != nil {
			return err
		}
		if slices.ContainsFunc(unusedMiddle(page), func(b byte) bool { return b != 0 }) {
			wiped[number] = slices.Clone(page)
			clear(unusedMiddle(wiped[number]))
		}
		return nil
	}, leaves, integers(numbers))
	return wiped, err
}

// unusedMiddle returns the part of a leaf between the pointers to its cells and the
// cells themselves. See https://sqlite.org/fileformat2.html#b_tree_pages.
func unusedMiddle(page []byte) []byte {
	const header = 8
	start := header + 2*int(binary.BigEndian.Uint16(page[3:]))
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}

var errLogInUse = errors.New("another connection is using the database's log")

func (td *tidier) emptyLog() error { return td.writer.alone(emptyLog) }

func emptyLog(t *tx) error {
	var busy, frames, moved int
	err := t.one(into(&busy, &frames, &moved), `PRAGMA wal_checkpoint(TRUNCATE)`)
	if err == nil && busy != 0 {
		return errLogInUse
	}
	return err
}

// close finishes what is pending, unless another process is in the way. Then the mark stays.
func (td *tidier) close() {
	td.mu.Lock()
	td.closed = true
	if td.next != nil {
		td.next.Stop()
	}
	td.mu.Unlock()
	_ = td.scrub(context.Background())
}
