// Package executor is the seam between the server and whatever decides when and
// where its runs execute. The server's default is [Local].
//
// The database is the only truth. An [Executor] handles nothing but ids, owners
// and times, and calls a [Host] to do the work. Each of those calls is safe to
// repeat, to make needlessly and to make from several processes at once, so an
// executor only has to make them at least once.
package executor

import (
	"context"
	"log/slog"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// Work says when a thread next needs [Host.Advance], and for which graph.
// Its At is zero if it doesn't.
type Work = ledger.Work

// An Executor calls a [Host] at the right times.
type Executor interface {
	// Start is called once, first. It must not block.
	Start(host Host, log *slog.Logger) error

	// Wake says that a thread's next work is new or has changed. The work is
	// already stored, so a call that fails or is lost is made up for through
	// [Host.Overdue].
	Wake(ctx context.Context, work Work) error

	// Reschedule says that a cron was created, changed or deleted. A lost call
	// is made up for through [Host.Crons].
	Reschedule(ctx context.Context, cron Cron) error

	// Stop starts no more work and waits for the calls that are under way.
	// When ctx ends it cancels theirs, and waits for them to return.
	Stop(ctx context.Context) error
}

// Sealed is an Executor as programs hold it: they can pass it on, but neither
// call nor implement it, so the interfaces here are free to change.
type Sealed struct{ executor Executor }

// Seal hides an executor's methods.
func Seal(e Executor) Sealed { return Sealed{e} }

// Unseal undoes [Seal].
func Unseal(s Sealed) Executor { return s.executor }

// A Host is the life cycle of runs.
type Host interface {
	// Graphs names the graphs that this process can run.
	Graphs() []string

	// UserSlots says how many of so many slots one user's work may fill at once.
	UserSlots(slots int) int

	// Advance does the thread's next piece of work, if that is due, and returns
	// the one after it. The work is to execute one run, from its start or from
	// where it was cut off, until it ends; a deadline or a sleep that is over
	// becomes a run first.
	//
	// If another process holds the thread, or this one lacks the graph, Advance
	// does nothing and returns a time to try again. If ctx ends or the server
	// shuts down, the run stops and is left for the next call. A run that fails
	// is no error: an error is the database's, and means "call again".
	Advance(ctx context.Context, thread string) (Work, error)

	// Overdue lists the work that is due by the given time and that no process
	// is doing. That of a process which died is listed once its claim has ended.
	Overdue(ctx context.Context, by time.Time) ([]Work, error)

	// Fire starts the cron's run if its Next is not after now, once however many
	// ticks were missed, and returns the cron as it then is.
	Fire(ctx context.Context, cron string, now time.Time) (Cron, error)

	// Crons lists the crons whose Next is not after the given time. Of a user
	// who has many it lists only the first few, so that others need not wait.
	Crons(ctx context.Context, by time.Time) ([]Cron, error)
}

// A Cron says when to call [Host.Fire].
type Cron struct {
	ID       string
	Owner    string
	Schedule string    // five fields, as in a crontab
	Timezone string    // an IANA name; empty is UTC
	End      time.Time // zero for none
	Next     time.Time // zero if it is disabled, over or deleted
}

// A Notifier carries wake-ups between processes, so that a stream, a wait or a
// cancellation in one needn't poll for what another did. An Executor that
// spans processes should implement it too. Wake-ups may be lost, repeated or
// merged: each process also looks at the database every second.
type Notifier interface {
	// Notify is called after a commit, with a short ASCII topic. It must not block.
	Notify(topic string)

	// Listen is called once, before Start, and must not block. From then until
	// Stop, wake is to be called with the topics that other processes notify.
	Listen(wake func(topic string))
}
