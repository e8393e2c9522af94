package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/groupcommit"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Session is a claim on a thread. It writes the records of a run and of its
// subgraphs, and keeps the tree that they add up to.
//
// One goroutine loads a checkpoint, calls [Session.Begin] and at last
// [Session.Close]. In between, the session is safe for concurrent use.
type Session struct {
	threads *Threads
	thread  string
	runID   string
	claim   checkpoint.Claim
	leave   func() // ends the turn in the waiting room

	// runCtx ends when storage fails. storeCtx never ends, since what has
	// finished must be stored even if the run was cancelled.
	runCtx   context.Context
	stopRun  context.CancelCauseFunc
	storeCtx context.Context

	// rewound is set if the run began at an earlier checkpoint than the head.
	rewound bool
	// waited is set if another call had the thread when this one came.
	waited bool
	mail   mailbox
	// writes has one lane, so the claim has one write at a time.
	writes groupcommit.Queue[write]
	// batch holds the rows that are being stored.
	batch []checkpoint.Row
	// finalSummary is set while Close stores the run's last rows.
	finalSummary atomic.Pointer[checkpoint.Summary]

	failed  atomic.Pointer[StorageError] // set for good once storage has failed
	written atomic.Int64                 // the size of all records queued so far

	mu   *sync.Mutex // that of writes; it also guards the fields below, and the whole tree
	tree *threadlog.Loaded

	encoder threadlog.Writer
	last    int64   // the number of the newest queued row
	lastRow []byte  // its data, within buffer
	buffer  []byte  // holds the data of the rows that are not stored yet
	used    []int64 // the items of the inbox that the next row uses

	asked      map[string]bool // the ids of the questions that this run reached
	leftBehind []string        // the keys of the head's questions, if the run began elsewhere
	stalled    bool            // a task that waits for nothing was not run
	waits      waitIndex
	wakes      wakes
}

func newSession(ctx context.Context, threads *Threads, claim checkpoint.Claim, thread, runID string, leave func()) *Session {
	s := &Session{
		threads:  threads,
		thread:   thread,
		runID:    runID,
		claim:    claim,
		leave:    leave,
		storeCtx: context.WithoutCancel(ctx),
		last:     claim.Thread().Last,
	}
	s.runCtx, s.stopRun = context.WithCancelCause(ctx)
	s.mu = &s.writes.Mutex
	s.writes.Store = s.store
	s.mail.claim, _ = claim.(checkpoint.InboxClaim)
	claim.OnLost(s.lose)
	return s
}

// Thread returns the id of the session's thread.
func (s *Session) Thread() string { return s.thread }

// RunID returns the id that the session's records carry, if any.
func (s *Session) RunID() string { return s.runID }

// LastRun returns the id of the run that wrote the last record before the session began.
func (s *Session) LastRun() string { return s.tree.LastRun }

// Waited reports whether the session had to wait for another call to release the thread.
func (s *Session) Waited() bool { return s.waited }

// Context returns the context for the run. It also ends when storage fails or
// the claim is lost.
func (s *Session) Context() context.Context { return s.runCtx }

// Head returns the thread's head. Its Graph is nil if the thread has no rows.
func (s *Session) Head() (*threadlog.Loaded, error) {
	stored := s.claim.Thread()
	if stored.Last == 0 {
		return &threadlog.Loaded{}, nil
	}
	head, err := s.threads.takeHead(s.runCtx, stored)
	if err != nil {
		return nil, err
	}
	if head.Last != stored.Last {
		return nil, fmt.Errorf("its log ends at record %d, not %d, so it is %w", head.Last, stored.Last, checkpoint.ErrDamaged)
	}
	return head, nil
}

// Rewind returns a checkpoint as it was before its tasks ran. Going on from
// there drops the questions of the head.
func (s *Session) Rewind(head *threadlog.Loaded, checkpointID string) (*threadlog.Loaded, error) {
	loaded, err := threadlog.Load(s.runCtx, s.threads.saver, s.thread, checkpointID)
	if err != nil {
		return nil, err
	}
	loaded.Children = nil
	loaded.Graph.Rejected = false
	loaded.Graph.Held = nil
	s.rewound = true
	s.leftBehind = answerable(&head.Progress)
	return loaded, nil
}

// Begin makes what [Session.Head] or [Session.Rewind] returned the session's tree.
func (s *Session) Begin(tree *threadlog.Loaded) {
	s.tree = tree
	s.encoder = tree.Writer()
	s.waits = newWaitIndex(&tree.Progress)
	if !s.rewound {
		s.threads.open.add(s)
	}
}

// An Ending says how a session's run ended.
type Ending uint8

// The ways in which a run ends.
const (
	Finished Ending = iota
	Paused
	Failed // or was cancelled or drained
	// Untouched means that the run found nothing to do, so the thread's status stands.
	Untouched
)

// ErrDueLost is wrapped by the error of a [Session.Close] that stored all
// records, but could not store when the paused thread is due.
var ErrDueLost = errors.New("recording when it is due")

// Close stores what is queued, caches the tree, and releases the thread.
func (s *Session) Close(ending Ending) error {
	defer s.leave()
	defer s.stopRun(nil)
	s.threads.open.remove(s)
	stored := s.claim.Thread()
	wrote := s.last != stored.Last
	treeIsHead := s.tree != nil && (wrote || !s.rewound)
	var summary *checkpoint.Summary
	if treeIsHead && (wrote || ending != Failed) {
		summary = s.summary(ending)
	}

	s.finalSummary.Store(summary)
	if err := s.Flush(); err != nil {
		summary = &checkpoint.Summary{Status: checkpoint.Stopped, Due: stored.Due}
		if errors.Is(err, ErrOvertaken) {
			summary = nil
		}
		_ = s.claim.Release(s.storeCtx, summary)
		return err
	}
	if treeIsHead {
		s.cacheTree(wrote)
	}

	// All is stored, and a claim that could not be released ends by itself, so
	// failing the call would only make its caller repeat it. But a due time
	// that is not on record would never fire.
	err := s.claim.Release(s.storeCtx, summary)
	if err != nil && ending != Failed && summary != nil && !summary.Due.IsZero() {
		return fmt.Errorf("%w: %w", ErrDueLost, err)
	}
	return nil
}

func (s *Session) summary(ending Ending) *checkpoint.Summary {
	summary := s.tree.Summary()
	wasStopped := s.claim.Thread().Status == checkpoint.Stopped
	stopped := ending == Failed || wasStopped && (ending == Untouched || s.stalled)
	if stopped && summary.Status == checkpoint.Paused {
		summary.Status = checkpoint.Stopped
	}
	// The saver knows only of the items that were never fetched. A post that was
	// fetched and finds no step left has nothing else to wake the thread for it.
	if summary.Status == checkpoint.Idle && s.tree.Graph != nil && s.mail.hasPosts.Load() {
		summary.Due = time.Now()
	}
	return &summary
}

func (s *Session) cacheTree(wrote bool) {
	s.tree.Epoch = s.claim.Thread().Epoch
	s.tree.Last = s.last
	if wrote {
		s.tree.Tail = checkpoint.Tail(s.lastRow)
		s.tree.LastRun = s.runID
	}
	s.threads.putHead(s.thread, s.tree)
}
