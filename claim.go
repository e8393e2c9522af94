package gyre

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// An entry says how a run comes into a thread.
type entry uint8

const (
	atHead    entry = iota
	replaying       // at an earlier checkpoint
	repeating       // at the head, which a run with the same id wrote
)

// withRun claims the thread, and calls work with a run at its checkpoint.
func (t *thread) withRun(ctx context.Context, config *runConfig, l *listener, work func(*run, entry) error) (err error) {
	defer func() { err = t.describe(err) }()
	if err := t.check(); err != nil {
		return err
	}
	if config.wait {
		leave, err := t.prog.waiting.enter(ctx, t.id)
		if err != nil {
			return err
		}
		defer leave()
	}
	claim, err := t.claim(ctx, config.wait)
	if err != nil {
		return err
	}
	stored := claim.Thread()
	s := &session{thread: t.id, runID: config.runID, claim: claim, ctx: context.WithoutCancel(ctx), last: stored.Last, stored: stored.Last}
	s.done.L = &s.mu
	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	claim.OnLost(func() { _ = s.abort(checkpoint.ErrClaimLost) })

	r := t.prog.newRun(ctx, nil, config)
	if r.session = s; l != nil {
		r.listen(*l)
	}
	var head *threadlog.Loaded
	var how entry
	err = errGoexit
	defer func() { err = t.release(r, head, how, err) }()
	defer catch(&err)
	if head, how, err = t.enter(ctx, r, stored, len(config.answers) > 0); err != nil {
		return err
	}
	err = errGoexit
	err = work(r, how)
	r.recycle()
	return err
}

func (t *thread) check() error {
	if t.prog.saver == nil {
		return ErrNoThread
	}
	if err := threadlog.CheckThreadID(t.id); err != nil {
		return fmt.Errorf("%w: %w", ErrInput, err)
	}
	return nil
}

// describe names the thread in an error.
func (t *thread) describe(err error) error {
	if _, paused := err.(*Paused); err == nil || paused { //nolint:errorlint // only the run's own pause
		return err
	}
	return fmt.Errorf("thread %.80q: %w", t.id, err)
}

func (t *thread) claim(ctx context.Context, wait bool) (checkpoint.Claim, error) {
	// A holder elsewhere cannot tell us when it is done.
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		claim, err := t.prog.saver.Claim(ctx, t.id)
		if !wait || !errors.Is(err, ErrBusy) {
			return claim, err
		}
		_ = sleep(ctx, pause)
	}
}

// enter puts a run at the checkpoint that it starts from.
func (t *thread) enter(ctx context.Context, r *run, stored checkpoint.Thread, answering bool) (loaded *threadlog.Loaded, how entry, err error) {
	runID := r.session.runID
	loaded = &threadlog.Loaded{}
	if stored.Last > 0 && (t.at == "" || runID != "" || answering) {
		if loaded, err = t.head(ctx, stored.Epoch, stored.Last); err != nil {
			return nil, how, err
		}
		if loaded.Last != stored.Last {
			return nil, how, fmt.Errorf("its log ends at record %d, not %d, so it is %w", loaded.Last, stored.Last, checkpoint.ErrDamaged)
		}
	}
	repeats, err := t.repeats(ctx, runID, loaded, answering)
	switch {
	case err != nil:
		return nil, how, err
	case repeats:
		how, r.session.rejoins = repeating, loaded.LastRun == ""
	case t.at == "", answering && loaded.Graph != nil && loaded.Graph.Checkpoint.ID.String() == t.at:
	default:
		if loaded, err = threadlog.Load(ctx, t.prog.saver, t.id, t.at); err != nil {
			return nil, how, err
		}
		how, loaded.Children, loaded.Graph.Rejected = replaying, nil, false
	}
	r.session.root = &loaded.Progress
	if loaded.Graph == nil {
		r.log = &stepLog{host: &loaded.Progress}
		return loaded, how, r.fresh()
	}
	if err := r.open(&loaded.Progress); err != nil {
		return nil, how, err
	}
	r.log.replaying = how == replaying
	r.values.replay, loaded.Replayed = r.values.replay+loaded.Replayed, 0
	return loaded, how, nil
}

// repeats reports whether a call repeats the last one with an id in the thread's turn.
func (t *thread) repeats(ctx context.Context, runID string, head *threadlog.Loaded, answering bool) (bool, error) {
	switch {
	case runID == "" || head.Last == 0 || head.LastRun != "" && head.LastRun != runID:
		return false, nil
	case head.LastRun == runID && !answering:
		return true, nil
	}
	first, last, err := threadlog.TurnRuns(ctx, t.prog.saver, t.id)
	if answering && first == runID { // as a repetition it would drop the answer
		return false, fmt.Errorf("%w: the RunID %.80q is that of the call which began this turn: give an answer no id, or one of its own", ErrInput, runID)
	}
	return last == runID, err
}

// release ends the session of a run that ended with err, and returns the error to report.
func (t *thread) release(r *run, head *threadlog.Loaded, how entry, err error) error {
	s := r.session
	_, paused := errors.AsType[*Paused](err)
	stored := s.claim.Thread()
	saveErr := s.flush()
	wrote := s.last != stored.Last
	var summary *checkpoint.Summary
	if saveErr != nil {
		err, summary = saveErr, &checkpoint.Summary{Status: checkpoint.Stopped, Due: stored.Due}
	} else if head != nil && (wrote || how != replaying) {
		if wrote || err == nil || paused {
			summary = new(head.Summary())
			if err != nil && !paused && summary.Status == checkpoint.Paused {
				summary.Status = checkpoint.Stopped
			}
		}
		if head.Epoch, head.Last = stored.Epoch, s.last; wrote {
			head.LastRun = s.runID
		}
		if r.log != nil && r.values != nil {
			r.values.replay += s.written - r.log.saved
		}
		t.shelve(head)
	}
	// All is stored, and a claim that could not be released ends by itself, so
	// failing the call would only make its caller repeat it. But a due time
	// that is not on record would never fire.
	if releaseErr := s.claim.Release(s.ctx, summary); releaseErr != nil && paused && !summary.Due.IsZero() {
		return errors.Join(err, fmt.Errorf("recording when it is due: %w", releaseErr))
	}
	return err
}
