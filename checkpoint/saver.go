package checkpoint

import (
	"context"
	"errors"
	"time"
)

// A Saver stores threads. To a Saver a thread is a log of numbered rows whose
// content it never reads. It is safe for concurrent use, and must pass the
// suite in package checkpointtest.
type Saver interface {
	// Claim makes the caller the thread's only writer, creating the thread if
	// it is new. It returns [ErrBusy] at once if another claim is alive.
	Claim(ctx context.Context, thread string) (Claim, error)

	// Read returns up to limit of the rows numbered below before, newest first.
	// An unknown thread has no rows. The caller may keep their data, so neither
	// it nor the Saver changes that afterwards.
	Read(ctx context.Context, thread string, before int64, limit int) (Page, error)

	// List returns the threads that have rows and match the query, ordered
	// bytewise by id.
	List(ctx context.Context, query Query) ([]Thread, error)
}

// A Claim is the right to write one thread. It stays alive until it is
// released or its process dies or stalls. After that every write returns
// [ErrClaimLost] and changes nothing. Its methods are called one at a time.
type Claim interface {
	// Thread describes the thread as it was when it was claimed.
	Thread() Thread

	// OnLost registers a function to call, on another goroutine, if the claim
	// turns out to be lost while it is not writing.
	OnLost(func())

	// Append durably adds rows, all or none. They are numbered on from the
	// thread's last row, or from any positive number in an empty thread.
	// The Saver keeps no reference to rows or to their data.
	Append(ctx context.Context, rows []Row) error

	// Rewrite deletes the rows outside first to last, replaces the data of the
	// given rows and changes the thread's epoch, all or none. It frees the
	// space. With first > last it deletes every row.
	Rewrite(ctx context.Context, first, last int64, replace []Row) error

	// Release ends the claim. A non-nil summary is stored and sets the thread's
	// Updated time. A thread that has no rows, and no items in an [Inbox], ceases to exist.
	Release(ctx context.Context, summary *Summary) error
}

// A Finisher is a [Claim] that can store a run's last rows and end in one write.
type Finisher interface {
	Claim

	// Finish is an Append after which the holder writes nothing more, but only calls
	// Release, with the same summary unless Finish failed. It may release the claim
	// already, and then that Release has nothing left to do.
	Finish(ctx context.Context, rows []Row, summary *Summary) error
}

var (
	// ErrBusy means that another run holds the thread.
	ErrBusy = errors.New("the thread is busy with another run, or with one whose process died moments ago")
	// ErrClaimLost means that a claim ended before its holder released it.
	ErrClaimLost = errors.New("the claim on the thread was lost")
	// ErrNotFound means that a thread or checkpoint does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists means that a thread to be created already has rows.
	ErrExists = errors.New("it already exists")
	// ErrKey means that a database was opened without the key that it is encrypted with, or with a key though it is not.
	ErrKey = errors.New("the key does not fit the database")
	// ErrDamaged means that stored data is not as it was written.
	ErrDamaged = errors.New("damaged")
)

// MaxThreadID is the longest thread id, in bytes. An id is any non-empty UTF-8
// text within that length, NUL included.
const MaxThreadID = 512

// A Row is one entry of a thread's log.
type Row struct {
	Seq  int64 // from 1 to math.MaxUint32
	Data []byte
}

// A Page is a stretch of a thread's log, read at one moment.
// The caller must not change the rows' data.
type Page struct {
	Epoch int64
	Rows  []Row
}

// Thread describes a stored thread.
type Thread struct {
	ID string
	// Epoch is a random number that changes whenever stored rows do, so an
	// epoch and a row number identify a log's content.
	Epoch int64
	// Last is the number of the newest row, or 0.
	Last int64
	// Tail is the [Tail] of the newest row. With it the holder of a claim can tell that
	// the database was taken back in time and written again, which the epoch does not
	// show. Only a claim gives it, and a Saver may leave it empty.
	Tail             string
	Created, Updated time.Time
	Summary
}

// TailSize is the length of a [Tail], in bytes.
const TailSize = 16

// Tail returns the last [TailSize] bytes of a row's data, or all if there are fewer.
func Tail(data []byte) string { return string(data[max(len(data)-TailSize, 0):]) }

// A Summary says how a thread's last run left it.
type Summary struct {
	Status Status
	// Due is when a deadline or a sleep ends, or zero. It is kept to the microsecond.
	Due time.Time
}

// Status says whether a thread has work left.
type Status string

// The statuses of a thread. It has none until its first run is released.
const (
	Idle    Status = "idle"    // nothing is left to run
	Paused  Status = "paused"  // it waits for an answer, a moment or a go-ahead
	Stopped Status = "stopped" // its run failed, or was cancelled or drained
)

// A Query selects threads. A zero field selects all.
type Query struct {
	Prefix        string    // of the id
	After         string    // only greater ids, for paging
	Status        Status    // as of the last release
	UpdatedBefore time.Time // exclusive
	DueBy         time.Time // inclusive; leaves out threads that are not due at all
	Limit         int
}
