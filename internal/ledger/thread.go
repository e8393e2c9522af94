package ledger

import (
	"context"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// Threads stores the server's side of threads.
type Threads interface {
	// CreateThread returns [ErrConflict] if the id is taken.
	CreateThread(ctx context.Context, thread Thread) error

	// Thread also returns a thread that is Deleted.
	Thread(ctx context.Context, id string) (Thread, error)

	// Change calls fn, then stores what fn did to the thread and through tx, all
	// or none, and only if nothing else has changed the thread meanwhile. If the
	// thread is missing it is first created as fresh, or the result is [ErrNotFound]
	// if that is nil. fn must not block, and may be called more than once.
	Change(ctx context.Context, id string, fresh *Thread, fn func(thread *Thread, tx Tx) error) error

	// ChangeLazily is a Change that needn't wait for the disk. A power cut may
	// undo it, but only along with everything that was written after it.
	ChangeLazily(ctx context.Context, id string, fn func(thread *Thread, tx Tx) error) error

	// PurgeThread removes a thread with its runs, events and crons, if it is Deleted.
	// In any case it removes the thread's item in [ItemNamespace].
	PurgeThread(ctx context.Context, id string) error

	// SearchThreads and CountThreads leave out Deleted and Temporary threads.
	SearchThreads(ctx context.Context, filter ThreadFilter, order ThreadOrder, page Page) ([]Thread, error)
	CountThreads(ctx context.Context, filter ThreadFilter) (int, error)

	// Marks returns those of the threads that exist.
	Marks(ctx context.Context, ids []string) (map[string]Mark, error)

	// Waking lists the threads whose Next.At is set and not after by, and whose
	// checkpoints nobody has a claim on.
	Waking(ctx context.Context, by time.Time) ([]Work, error)

	// Expired lists up to limit threads that have no active run and whose
	// Expires is set and not after by.
	Expired(ctx context.Context, by time.Time, limit int) ([]string, error)
}

// A Tx reads and writes the runs and events of the one thread that is locked.
type Tx interface {
	// Run leaves out the Request.
	Run(id string) (Run, error)
	Request(run string) ([]byte, error)
	// Unfinished lists the pending and running runs, held ones included, given
	// how many there are. It leaves out their Requests.
	Unfinished(count int) ([]Run, error)
	// Next returns the run whose turn it is, given how many are active: the one
	// that has begun, else the oldest that may start, else the first to be due.
	// It passes over those that are held.
	Next(now time.Time, active int) (Run, error)

	// Insert returns [ErrConflict] if the id is taken.
	Insert(Run) error
	// Update stores StartAt, After, Status, Held, Attempt, Crashes, Cancel, Outcome and Updated.
	Update(Run) error
	// Unhold clears Held on all runs.
	Unhold() error
	// Delete removes a run and its events.
	Delete(id string) error
	Append(Batch) error
	// Close sets Closed on the newest batch that ends by seq, unless it is set.
	Close(seq int64, now time.Time) error
	AddWebhook(Webhook) error
	// HasCron reports whether any cron is for this thread.
	HasCron() (bool, error)
}

// A Thread is what the server knows of a thread without reading its checkpoints.
type Thread struct {
	ID    string
	Owner string

	Graph     string // that reads its state: the one that ran last
	Assistant string
	Metadata  []byte // a JSON object
	// Searches match these, which are never read back. MetadataTerms are stored
	// along with a new Metadata, and ValueTerms by a Change that sets them.
	MetadataTerms []Term
	ValueTerms    []Term

	Status ThreadStatus // when it has no active run
	Runs   int64        // how many were ever accepted
	Active int          // how many are pending or running, and not held
	Held   int          // how many are held
	Seq    int64        // the number of its newest event

	// Asked is when the newest question that waits was asked, or zero if none does.
	Asked time.Time
	// AskedRoles are those for which questions wait, and RoleAsked is when the oldest was asked.
	// The server leaves that set until the turn ends.
	AskedRoles Roles
	RoleAsked  time.Time
	// Spent is the JSON of the thread's tallies, which no fork or rollback takes back.
	Spent string
	// Due is when a deadline or a sleep ends, or when the inbox got an item.
	Due time.Time
	// Sequel is the Request of the run to start then. It has the settings of the present turn.
	Sequel []byte
	// Next is the thread's next piece of work: a run, or else Due.
	Next Work

	Temporary bool          // it exists only for a run that asked for no thread
	Deleted   bool          // it only waits to be purged
	TTL       time.Duration // how long it outlives its last use; zero is for ever
	Expires   time.Time

	Created, Updated, StateUpdated time.Time
}

// Work says when a thread needs an executor, and for which graph.
type Work struct {
	Thread string
	Owner  string
	Graph  string
	At     time.Time // zero if there is nothing to do
}

// A Mark is enough of a thread to tell whether its log or its runs have changed.
type Mark struct {
	Seq     int64
	Updated int64 // in microseconds
}

// A Term is a hash of one fact about a thread, such as a key with its value.
type Term int64

// Unindexed is the only one of the ValueTerms of a state that has yet to be indexed.
const Unindexed Term = 0

// ThreadStatus says what a thread is doing.
type ThreadStatus string

// The statuses of a thread. Busy is never stored: it means Active > 0.
const (
	ThreadIdle        ThreadStatus = "idle"
	ThreadBusy        ThreadStatus = "busy"
	ThreadInterrupted ThreadStatus = "interrupted"
	ThreadError       ThreadStatus = "error"
)

// A ThreadFilter selects among one owner's threads. Any other zero field selects all.
type ThreadFilter struct {
	// AlsoOwners, unless nil, adds the threads of all users whose names have this prefix.
	AlsoOwners       *string
	AskedRole        string
	Owner            string
	IDs              []string
	Graph, Assistant string
	NotGraphs        []string // whose threads are left out
	Status           ThreadStatus
	Metadata, Values []Term // all must match
}

// A ThreadOrder sorts threads, with ties broken by id.
type ThreadOrder struct {
	By        ThreadKey
	Ascending bool
}

// A ThreadKey is something that threads can be sorted by.
type ThreadKey int

// The keys.
const (
	ByCreated ThreadKey = iota
	ByUpdated
	ByStateUpdated
	ByStatus
	ByID
	ByRoleAsked
)

// WorkAt returns work on the thread for a graph.
func (t *Thread) WorkAt(graph string, at time.Time) Work {
	return Work{Thread: t.ID, Owner: t.Owner, Graph: graph, At: at}
}

// Condemn hides a thread at once, and leaves it to be purged.
func (t *Thread) Condemn(now time.Time) {
	t.Deleted = true
	t.Expires = now
	t.Next.At = time.Time{}
	t.Due = time.Time{}
	t.Sequel = nil
}

// InUse reports whether a locked thread waits for something that may still come,
// so that only an explicit choice may delete it.
func (t *Thread) InUse(tx Tx) (bool, error) {
	waits := t.Status == ThreadInterrupted || !t.Asked.IsZero() || !t.Due.IsZero()
	if waits || t.Active+t.Held > 0 {
		return true, nil
	}
	return tx.HasCron()
}

// ItemNamespace is where the database's store may have one item for each thread, under
// the thread's id. It is deleted with the thread. Package eval keeps a case's result there.
var ItemNamespace = []string{"gyre", "threads"}

// Purge deletes a claimed thread's checkpoints and then, unless l is nil, all
// that l keeps of it. There the thread must be condemned already, so that the
// server finishes the job after a crash. The checkpoints go first, since the id
// must stay taken for as long as there are any.
func Purge(ctx context.Context, l Ledger, claim checkpoint.Claim) error {
	id := claim.Thread().ID
	if err := empty(ctx, claim); err != nil {
		return err
	}
	if l == nil {
		return nil
	}
	return l.PurgeThread(ctx, id)
}

// empty deletes a thread's rows, and its inbox if it has one.
func empty(ctx context.Context, claim checkpoint.Claim) error {
	if inbox, ok := claim.(checkpoint.InboxClaim); ok {
		return inbox.Clear(ctx)
	}
	return claim.Rewrite(ctx, 1, 0, nil)
}
