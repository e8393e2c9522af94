package runs

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// An answer to a busy thread is used by the run that is under way, so what comes of
// it is in that run's events. A feed of the answer's own run shows them as its own.

// A Place is a point among the events of a run. The names in the tags are the stored format.
type Place struct {
	Run   string `json:"run,omitzero"`
	After int64  `json:"after,omitzero"`
}

// placeAhead returns how far the run has got that a thread executes now or next, if there is one.
func (s *Service) placeAhead(ctx context.Context, t *ledger.Thread) (Place, error) {
	// A run may begin between two searches, but it then is found by the last.
	for _, status := range []ledger.RunStatus{ledger.RunRunning, ledger.RunPending, ledger.RunRunning} {
		found, err := s.ledger.SearchRuns(ctx, ledger.RunFilter{Owner: t.Owner, Thread: t.ID, Status: status}, ledger.Page{Limit: 1})
		if err != nil {
			return Place{}, err
		}
		if len(found) > 0 {
			// No entry has the number zero, and a thread's first only begins a run.
			return Place{Run: found[0].ID, After: max(1, t.Seq, s.events.Newest(t.ID))}, nil
		}
	}
	return Place{}, nil
}

// readAhead passes visit the entries of the run ahead, and closes its feed once that has no more to show.
func (f *Feed) readAhead(ctx context.Context, visit func(*events.Entry) error) error {
	own := f.run
	if !f.begun {
		f.begun = true
		beginning := newBeginning(1, own.Graph, &own.Request)
		beginning.Run = own.ID
		beginning.Seq = own.Request.Behind.After
		beginning.Time = time.Now().UnixMilli()
		if err := visit(beginning); err != nil {
			return err
		}
	}
	if !f.ahead.reader.Live() {
		if err := f.service.refresh(ctx, own); err != nil {
			return err
		}
	}
	// A run that was ahead in the queue may be delayed, or wait for other answers.
	overtaken := own.Attempt > 0 || !own.Status.Active()
	err := f.ahead.Read(ctx, func(e *events.Entry) error {
		between := e.Seq > own.Request.Behind.After && (own.Attempt == 0 || e.Seq <= own.After)
		if !between || e.Kind == events.Begin || e.Kind == events.End {
			return nil
		}
		adopted := *e
		adopted.Run = own.ID
		return visit(&adopted)
	})
	if errors.Is(err, ErrEnded) || err == nil && overtaken {
		f.ahead.Close()
		f.ahead = nil
		return nil
	}
	return err
}
