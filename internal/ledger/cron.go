package ledger

import (
	"context"
	"time"
)

// Crons stores schedules.
type Crons interface {
	// PutCron stores a cron whose Revision is one more than the stored one's,
	// or 1 for a new one. Anything else is an [ErrConflict].
	PutCron(ctx context.Context, cron Cron) error

	Cron(ctx context.Context, id string) (Cron, error)
	Crons(ctx context.Context, owner string) ([]Cron, error)
	SearchCrons(ctx context.Context, filter CronFilter, order CronOrder, page Page) ([]Cron, error)
	CountCrons(ctx context.Context, filter CronFilter) (int, error)

	// DueCrons lists the crons, of all owners, whose Next is set and not after by.
	// The owners take turns, and of each user's it lists only the earliest few.
	DueCrons(ctx context.Context, by time.Time, perUser int) ([]Cron, error)

	DeleteCron(ctx context.Context, id string) error
}

// A Cron starts a run again and again.
type Cron struct {
	ID, Owner string
	Revision  int
	Thread    string // empty for a new thread each time
	Assistant string
	Data      []byte    // the schedule and the run; the ledger never reads it
	Next      time.Time // zero if it is disabled or over

	Created, Updated time.Time
}

// A CronFilter selects among one owner's crons. Any other zero field selects all.
type CronFilter struct{ Owner, Assistant, Thread string }

// A CronOrder sorts crons, with ties broken by id.
type CronOrder struct {
	By        CronKey
	Ascending bool
}

// A CronKey is something that crons can be sorted by.
type CronKey int

// The keys.
const (
	CronCreated CronKey = iota
	CronUpdated
	CronNext
	CronID
	CronAssistant
	CronThread
)
