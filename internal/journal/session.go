package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"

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
	rows    groupcommit.Queue[checkpoint.Row]

	mu      sync.Mutex // guards the fields below, and the whole tree
	tree    *threadlog.Loaded
	encoder threadlog.Writer
	tail    [checkpoint.TailSize]byte          // of the newest queued row
	last    int64                              // the number of the newest queued row
	ticket  groupcommit.Ticket[checkpoint.Row] // of that row
	unsaved int                                // how many queued rows are not stored yet
	buffer  []byte                             // holds the data of those rows
	written int                                // the size of all records queued so far
	asked   map[string]bool                    // the ids of the questions that this run reached
	err     error                              // set for good once storage has failed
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
	s.rows.Store = s.store
	claim.OnLost(s.lose)
	return s
}

// Thread returns the id of the session's thread.
func (s *Session) Thread() string { return s.thread }

// RunID returns the id that the session's records carry, if any.
func (s *Session) RunID() string { return s.runID }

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

// Rewind returns a checkpoint as it was before its tasks ran.
func (s *Session) Rewind(checkpointID string) (*threadlog.Loaded, error) {
	loaded, err := threadlog.Load(s.runCtx, s.threads.saver, s.thread, checkpointID)
	if err != nil {
		return nil, err
	}
	loaded.Children = nil
	loaded.Graph.Rejected = false
	s.rewound = true
	return loaded, nil
}

// Begin makes what [Session.Head] or [Session.Rewind] returned the session's tree.
func (s *Session) Begin(tree *threadlog.Loaded) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tree = tree
	s.encoder = tree.Writer()
}

// An Ending says how a session's run ended.
type Ending uint8

// The ways in which a run ends.
const (
	Finished Ending = iota
	Paused
	Failed // or was cancelled or drained
)

// ErrDueLost is wrapped by the error of a [Session.Close] that stored all
// records, but could not store when the paused thread is due.
var ErrDueLost = errors.New("recording when it is due")

// Close stores what is queued, caches the tree, and releases the thread.
func (s *Session) Close(ending Ending) error {
	defer s.leave()
	defer s.stopRun(nil)
	stored := s.claim.Thread()
	if err := s.Flush(); err != nil {
		_ = s.claim.Release(s.storeCtx, &checkpoint.Summary{Status: checkpoint.Stopped, Due: stored.Due})
		return err
	}

	wrote := s.last != stored.Last
	treeIsHead := s.tree != nil && (wrote || !s.rewound)
	var summary *checkpoint.Summary
	if treeIsHead {
		if wrote || ending != Failed {
			summary = s.summary(ending)
		}
		s.cacheTree(wrote)
	}

	// All is stored, and a claim that could not be released ends by itself, so
	// failing the call would only make its caller repeat it. But a due time
	// that is not on record would never fire.
	err := s.claim.Release(s.storeCtx, summary)
	if err != nil && ending == Paused && summary != nil && !summary.Due.IsZero() {
		return fmt.Errorf("%w: %w", ErrDueLost, err)
	}
	return nil
}

func (s *Session) summary(ending Ending) *checkpoint.Summary {
	summary := s.tree.Summary()
	if ending == Failed && summary.Status == checkpoint.Paused {
		summary.Status = checkpoint.Stopped
	}
	return &summary
}

func (s *Session) cacheTree(wrote bool) {
	s.tree.Epoch = s.claim.Thread().Epoch
	s.tree.Last = s.last
	if wrote {
		s.tree.Tail = string(s.tail[:])
		s.tree.LastRun = s.runID
	}
	s.threads.putHead(s.thread, s.tree)
}
