package runs

import (
	"context"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// While a release is rolled out, a process may meet a thread that its graph does
// not fit. It then leaves the work due for the others, and stays away itself.

const (
	// declineFor is how long a process stays away, unless the thread's runs change.
	declineFor = time.Minute
	// takeOverTime is how long other processes get before a waiting client is told.
	takeOverTime = 3 * time.Second
)

// A decline is this process's note that it can't advance a thread.
type decline struct {
	updated time.Time // the thread's, at that time
	until   time.Time
}

func (s *Service) decline(t *ledger.Thread, cause error) {
	s.log.Warn("a thread is left to a process whose graph fits it", "thread", t.ID, "graph", t.Graph, "error", cause)
	s.declines.Store(t.ID, decline{updated: t.Updated, until: time.Now().Add(declineFor)})
}

// hasDeclined reports whether a thread is as this process declined it, and if so returns its work.
func (s *Service) hasDeclined(ctx context.Context, id string) (ledger.Work, bool) {
	noted, ok := s.declines.Load(id)
	if !ok {
		return ledger.Work{}, false
	}
	t, err := s.ledger.Thread(ctx, id)
	return t.Next, err == nil && t.Updated.Equal(noted.(decline).updated)
}

func (s *Service) forgetDeclines(context.Context) error {
	for id, noted := range s.declines.Range {
		if time.Now().After(noted.(decline).until) {
			s.declines.Delete(id)
		}
	}
	return nil
}

// declinedFor returns how long a run has waited since a process declined it.
func (r *Run) declinedFor() (time.Duration, bool) {
	failure := r.Outcome.Failure
	declined := r.Status == ledger.RunPending && failure != nil && failure.Kind == events.Incompatible
	return time.Since(r.Updated), declined
}

// stillDeclined is what a client is told of a run that no other process has taken.
func (r *Run) stillDeclined() error {
	message := "the run waits until a process whose graph fits the thread takes it, or until it is cancelled: " + r.Outcome.Failure.Message
	return &fault.Error{Kind: fault.KindUnavailable, Message: message, Cause: gyre.ErrIncompatible}
}
