package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// keepTemporary is how long the result of a run without a thread can be fetched.
const keepTemporary = 5 * time.Minute

var errSuperseded = errors.New("another process has taken over the run")

// commit stores the last events together with the run's and the thread's new
// status. Without a conclusion, the run goes back to wait for its next attempt.
func (a *attempt) commit(ctx context.Context, c *conclusion) error {
	batch, err := a.log.Close()
	var sequel []byte
	if err == nil && c != nil && !c.due.IsZero() {
		sequel, err = a.request.sequel()
	}
	if err != nil {
		return err
	}
	var run ledger.Run
	var webhook ledger.Webhook
	err = a.Ledger.Change(ctx, a.run.Thread, nil, func(t *ledger.Thread, tx ledger.Tx) (err error) {
		defer func() { a.thread = *t }()
		if run, err = tx.Run(a.run.ID); err != nil || run.Attempt != a.run.Attempt {
			return cmp.Or(err, errSuperseded)
		}
		run.Updated = clock()
		if c != nil && (run.Cancel != ledger.Rollback || a.run.Cancel == ledger.Rollback) {
			if err := c.store(t, tx, &run, batch, sequel); err != nil || a.request.Webhook == "" {
				return err
			}
			run.Request = a.run.Request
			if webhook, err = webhookFor(run, a.request.Webhook, c.state); err != nil {
				return err
			}
			lease(&webhook)
			return tx.AddWebhook(webhook)
		}
		// A rollback that was asked for meanwhile is the next attempt's job too.
		run.Status, t.Seq = ledger.RunPending, batch.Last
		if batch.Data != nil {
			err = tx.Append(batch)
		}
		return cmp.Or(err, tx.Update(run))
	})
	if err == nil && !run.Status.Active() {
		a.queued.Add(-1)
		if webhook.Run != "" {
			a.chores.Go(func() { a.tryWebhook(webhook) })
		}
	}
	return err
}

func (c *conclusion) store(t *ledger.Thread, tx ledger.Tx, run *ledger.Run, batch ledger.Batch, sequel []byte) (err error) {
	now, outcome := run.Updated, c.Outcome
	outcome.Reason = OutcomeOf(run).Reason
	run.Status = outcome.Status
	if run.Outcome, err = codec.Marshal(&outcome); err != nil {
		return err
	}
	if run.Cancel == ledger.Rollback {
		err = tx.Delete(run.ID)
		batch.First, batch.Data = batch.Last+1, nil
	} else {
		err = tx.Update(*run)
	}
	if err != nil {
		return err
	}
	if batch, err = events.Seal(batch, &outcome); err != nil {
		return err
	}
	// Clients find a pause's questions in its events, however late they come. So
	// those stay open until the next run ends, be that in another pause.
	if !c.Paused {
		batch.Closed = now
	} else if run.After > 0 {
		if err := tx.Close(run.After, now); err != nil {
			return err
		}
	}
	t.Seq = batch.Last
	c.apply(t, sequel, now)
	retire(t, now)
	return cmp.Or(tx.Append(batch), replan(t, tx, now))
}

// retire takes a run that has ended off its thread.
func retire(t *ledger.Thread, now time.Time) {
	t.Active--
	touch(t, now)
	if t.Temporary && !t.Deleted && t.Active == 0 && t.Due.IsZero() {
		t.Deleted, t.Expires = true, now.Add(keepTemporary)
	}
}

// touch starts a thread's lifetime anew. One that waits for a deadline or the
// end of a sleep is in use until then.
func touch(t *ledger.Thread, now time.Time) {
	if t.Updated = now; t.TTL > 0 && !t.Deleted {
		t.Expires = now.Add(max(t.Due.Sub(now), 0)).Add(t.TTL)
	}
}
