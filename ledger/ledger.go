// Package ledger defines what the server stores beside checkpoints: who owns a
// thread, its runs and their events, assistants, crons and webhooks. Packages
// sqlite and postgres implement it, and only package server has a use for it.
//
// A ledger holds data and no rules. The server makes each decision about a
// thread inside [Threads.Change], so it stays right with many processes.
package ledger

import "errors"

// A Ledger is safe for concurrent use, and a write is durable when it returns.
// Times are kept to the microsecond.
type Ledger interface {
	Threads
	Runs
	Events
	Assistants
	Crons
	Webhooks
}

var (
	// ErrNotFound means that nothing has the id.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the id is taken, or that another writer came first.
	ErrConflict = errors.New("conflict")
)

// A Page is a stretch of a sorted list.
type Page struct{ Limit, Offset int }
