package runs

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// ErrEnded means that a feed has delivered the last event of its run.
var ErrEnded = errors.New("the run has ended")

// A Feed delivers events in order, from the oldest that is kept, whichever
// process records them. One goroutine uses it, and closes it when done:
//
//	for {
//		if err := feed.Read(ctx, visit); err != nil {
//			return err // ErrEnded after a run's last event
//		}
//		if _, err := feed.Wait(ctx, nil); err != nil {
//			return err
//		}
//	}
type Feed struct {
	service *Service
	errors  concealer
	thread  string
	watcher *watcher
	reader  *events.Reader
	run     *Run // nil for all of a thread's runs
	// underWay is set while the run's latest attempt has told of more than its beginning.
	underWay bool

	ahead *Feed // of the run that uses this one's answers, until that is over
	begun bool  // the run's beginning was shown before those entries
}

// Follow returns a feed of one run's events. The last is always an [events.End],
// whose Seq is zero if the run never began or its events are no longer kept.
// For a run that no process can take, its status is pending, and its failure says why.
func (c *Client) Follow(run *Run) (*Feed, error) {
	if err := c.authorize(reading, run.Owner); err != nil {
		return nil, orNotFound(err, "run", run.ID)
	}
	feed := c.followRun(*run)
	if ahead := run.Request.Behind.Run; ahead != "" {
		feed.ahead = c.followRun(Run{ID: ahead, Thread: run.Thread, Owner: run.Owner, Status: ledger.RunRunning})
	}
	return feed, nil
}

func (c *Client) followRun(run Run) *Feed {
	feed := c.newFeed(ledger.BatchFilter{Owner: run.Owner, Thread: run.Thread, Run: run.ID, After: run.After})
	feed.run = &run
	return feed
}

// FollowThread returns a feed of all a thread's runs, which never ends. A thread
// that is missing is fine: callers may listen first, and let a run create it.
func (c *Client) FollowThread(ctx context.Context, id string) (*Feed, error) {
	t, err := c.service.ledger.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return c.newFeed(ledger.BatchFilter{Owner: c.owner(), Thread: id}), nil
	}
	if err == nil {
		err = c.authorize(reading, t.Owner)
	}
	if err != nil {
		return nil, orNotFound(err, "thread", id)
	}
	return c.newFeed(ledger.BatchFilter{Owner: t.Owner, Thread: id}), nil
}

func (c *Client) newFeed(filter ledger.BatchFilter) *Feed {
	s := c.service
	watcher := s.watch(filter.Thread)
	reader := s.events.NewReader(filter, watcher.wake)
	return &Feed{service: s, errors: c.concealer(filter.Thread), thread: filter.Thread, watcher: watcher, reader: reader}
}

// Newest returns the number of the thread's newest event, for a reader that wants only what follows.
func (f *Feed) Newest(ctx context.Context) (int64, error) {
	t, err := f.service.ledger.Thread(ctx, f.thread)
	return max(t.Seq, f.service.events.Newest(f.thread)), orNotFound(err, "thread", f.thread)
}

// Read passes visit the events that have come since the last call, without
// waiting for more. It returns [ErrEnded] after the last event of a feed's one run.
func (f *Feed) Read(ctx context.Context, visit func(*events.Entry) error) error {
	if f.ahead != nil {
		if err := f.readAhead(ctx, visit); err != nil || f.ahead != nil {
			return err
		}
	}
	visit = f.errors.visitor(visit)
	if f.run == nil {
		_, err := f.reader.Read(ctx, visit)
		return err
	}
	var last events.Kind
	untilEnd := func(e *events.Entry) error {
		last = e.Kind
		f.underWay = e.Kind != events.Begin
		if f.begun && e.Kind == events.Begin && e.Begin.Attempt == 1 {
			return nil
		}
		if err := visit(e); err != nil {
			return err
		}
		if e.Kind == events.End {
			return ErrEnded
		}
		return nil
	}
	for {
		found, err := f.reader.Read(ctx, untilEnd)
		if err != nil {
			return err
		}
		if !f.run.Status.Active() && !f.reader.Live() {
			return untilEnd(&events.Entry{Kind: events.End, Run: f.run.ID, Outcome: &f.run.Outcome})
		}
		if f.reader.Live() || found && last != events.Begin {
			return nil
		}
		// A run may end without an event, as when it is cancelled before it begins,
		// and an attempt may end right after its beginning, as when its graph does not fit the thread.
		if err := f.service.refresh(ctx, f.run); err != nil {
			return err
		}
		if waited, declined := f.run.declinedFor(); declined && waited >= takeOverTime {
			told := events.Outcome{Status: f.run.Status, Failure: events.FailureOf(f.run.stillDeclined())}
			return untilEnd(&events.Entry{Kind: events.End, Run: f.run.ID, Outcome: &told})
		}
		if f.run.Status.Active() {
			return nil
		}
	}
}

// Wait returns true when there may be more to read, or false if idle receives first.
// It fails for a run that no process has been able to take for some time.
func (f *Feed) Wait(ctx context.Context, idle <-chan time.Time) (bool, error) {
	if f.ahead != nil {
		return f.ahead.Wait(ctx, idle)
	}
	if f.run == nil || f.reader.Live() {
		if f.run != nil && !f.underWay { // it may be declined, of which no event tells
			defer time.AfterFunc(takeOverTime, f.watcher.wake).Stop()
		}
		return f.watcher.wait(ctx, idle)
	}
	waited, declined := f.run.declinedFor()
	if !declined {
		return f.watcher.wait(ctx, idle)
	}
	if changed, err := f.watcher.wait(ctx, time.After(takeOverTime-waited)); changed || err != nil {
		return changed, err
	}
	if err := f.service.refresh(ctx, f.run); err != nil {
		return false, err
	}
	if waited, declined := f.run.declinedFor(); declined && waited >= takeOverTime {
		return false, f.run.stillDeclined()
	}
	return true, nil
}

// Close frees the feed.
func (f *Feed) Close() {
	if f.ahead != nil {
		f.ahead.Close()
	}
	f.reader.Close()
	f.watcher.close()
}
