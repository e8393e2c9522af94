// Package ledger defines what the server stores beside checkpoints: who owns a
// thread, its runs and their events, assistants, crons and webhooks. Package sqldb
// implements it.
//
// A ledger holds data and no rules. The server makes each decision about a
// thread inside [Threads.Change], so it stays right with many processes.
package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/uid"
)

// A Ledger is safe for concurrent use, and a write is durable when it returns.
// Times are kept to the microsecond.
type Ledger interface {
	Threads
	Runs
	Events
	Assistants
	Crons
	Webhooks
	Owners

	// Inbox returns the saver in the same database, whose Send makes a ledger's thread due.
	Inbox() checkpoint.Inbox
	// HeldClaim returns the claim that this process has on a thread in that saver, or nil.
	HeldClaim(thread string) checkpoint.InboxClaim

	// Ready returns the reason why the database can't be written now, if there is one.
	Ready(ctx context.Context) error

	// Encrypted reports whether the database has a key.
	Encrypted() bool

	// Scrub returns once a SQLite file and its log hold no trace of what was deleted.
	// That also happens by itself, some time after a thread is deleted. It reads the whole file.
	Scrub(ctx context.Context) error
}

// A Keeper is a database that has a ledger. Embedding one adds nothing to a
// type's API, so the ledger can change without breaking anyone's program.
type Keeper interface{ ledger() Ledger }

type keeper struct{ kept Ledger }

func (k keeper) ledger() Ledger { return k.kept }

// Keep returns a Keeper of l.
func Keep(l Ledger) Keeper { return keeper{l} }

// Of returns a database's ledger.
func Of(db Keeper) Ledger { return db.ledger() }

// For returns the ledger that could hold a saver's thread, or nil.
func For(saver checkpoint.Saver, thread string) Ledger {
	if db, ok := saver.(Keeper); ok && CanName(thread) {
		return db.ledger()
	}
	return nil
}

// Behind returns the ledger that could hold a claimed thread, or nil. Unlike
// [For], it also finds one whose saver is wrapped in another.
func Behind(claim checkpoint.Claim) Ledger {
	if c, ok := claim.(interface{ Ledger() Ledger }); ok && CanName(claim.Thread().ID) {
		return c.Ledger()
	}
	return nil
}

// CanName reports whether the server's protocol can name a thread.
func CanName(thread string) bool {
	canonical, isUUID := uid.Canonical(thread)
	return isUUID && canonical == thread
}

var (
	// ErrNotFound means that nothing has the id.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the id is taken, or that another writer came first.
	ErrConflict = errors.New("conflict")
)

// A Page is a stretch of a sorted list.
type Page struct{ Limit, Offset int }

// Now returns the time as a ledger will give it back.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
