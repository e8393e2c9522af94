package ledger

import (
	"context"
	"time"
)

// Runs reads runs. They are written through a [Tx].
type Runs interface {
	Run(ctx context.Context, id string) (Run, error)

	// RunProgress leaves out the Request, which may be large.
	RunProgress(ctx context.Context, id string) (Run, error)

	// SearchRuns lists runs, newest first, but a thread's pending ones as they are queued.
	SearchRuns(ctx context.Context, filter RunFilter, page Page) ([]Run, error)

	// CountActive counts the pending and running runs of all owners, but not those
	// that are held. CountRunning counts only the running ones, which takes longer.
	CountActive(ctx context.Context) (int, error)
	CountRunning(ctx context.Context) (int, error)
}

// A Run is one request to run a graph on a thread.
type Run struct {
	ID      string
	Thread  string
	Owner   string
	Number  int64 // its place among the thread's runs
	Graph   string
	Request []byte    // what to do; the ledger never reads it
	StartAt time.Time // zero unless it is delayed, at first or after crashes
	After   int64     // once it has begun, its events are numbered above this

	Status RunStatus
	// Held marks a pending run that waits until its thread's questions are answered.
	Held bool
	// Attempt counts how often it was taken up. Only the latest may write.
	Attempt int
	// Crashes counts the attempts that vanished.
	Crashes int
	Cancel  Cancel
	Outcome []byte // how it ended; the ledger never reads it

	Created, Updated time.Time
}

// RunStatus says how far a run is.
type RunStatus string

// The statuses of a run.
const (
	RunPending     RunStatus = "pending"
	RunRunning     RunStatus = "running"
	RunSuccess     RunStatus = "success" // it finished, or paused
	RunError       RunStatus = "error"
	RunInterrupted RunStatus = "interrupted" // it was cancelled
)

// Active reports whether the run has yet to end.
func (s RunStatus) Active() bool { return s == RunPending || s == RunRunning }

// Cancel says how a run was asked to stop, if it was.
type Cancel string

// The ways to stop.
const (
	Interrupt Cancel = "interrupt" // keep its finished steps
	Rollback  Cancel = "rollback"  // remove it and all that it wrote
)

// A RunFilter selects among one owner's runs. Any other zero field selects all.
type RunFilter struct {
	Owner  string
	Thread string
	Status RunStatus
}

// Events stores each thread's log of events. Their numbers rise across runs, with gaps.
type Events interface {
	// Append adds batches of different runs in one commit, and advances their threads'
	// Seq. It returns the runs whose batches it added: those that are running that very attempt.
	Append(ctx context.Context, batches []Batch) (added map[string]bool, err error)

	// Batches returns the next few batches that match, oldest first, and
	// whether there may be more.
	Batches(ctx context.Context, filter BatchFilter) (batches []Batch, more bool, err error)

	// Trim deletes every batch whose Closed is set and before the given time,
	// along with the earlier batches of its thread.
	Trim(ctx context.Context, before time.Time) error
}

// A Batch is some consecutive events of one run.
type Batch struct {
	Thread, Run string
	Attempt     int // that records it; it is not stored
	First, Last int64
	Data        []byte
	// Closed is set on the last batch of a run that nobody will come back to.
	Closed time.Time
}

// A BatchFilter selects batches of a thread, if it is the owner's.
type BatchFilter struct {
	Owner, Thread string
	Run           string // empty for all
	After         int64  // only those whose Last is greater
}
