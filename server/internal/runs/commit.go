package runs

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/webhook"
)

// commit stores the last events together with the run's and the thread's new
// status.
func (a *attempt) commit(ctx context.Context, c *conclusion) error {
	s := a.service
	batch, err := a.recording.log.Close()
	if err != nil {
		return err
	}
	var ended bool
	var report *ledger.Webhook
	err = s.ledger.Change(ctx, a.run.Thread, nil, func(t *ledger.Thread, tx ledger.Tx) error {
		defer func() { a.thread = *t }()
		run, err := tx.Run(a.run.ID)
		if err != nil {
			return err
		}
		if run.Attempt != a.run.Attempt {
			return events.ErrSuperseded
		}
		run.Updated = ledger.Now()
		if a.tallies != nil {
			t.Spent = a.tallies.Stored()
		}
		// A rollback that was asked for meanwhile is the next attempt's job.
		rollbackPending := run.Cancel == ledger.Rollback && a.run.Cancel != ledger.Rollback
		ended = !c.outcome.Status.Active() && !rollbackPending
		if !ended {
			return requeue(t, tx, &run, c, batch)
		}
		if err := a.end(t, tx, &run, c, batch); err != nil {
			return err
		}
		report, err = a.addWebhook(tx, &run, c.thread.state)
		return err
	})
	a.recording.log.Release(err == nil)
	if err != nil || !ended {
		return err
	}
	if !a.request.Timer { // which nobody has counted in
		s.quota.AddRuns(a.run.Owner, -1)
	}
	s.quota.AddBytes(a.run.Owner, a.loan.written.Load())
	if report != nil {
		s.webhooks.Try(s.background, *report)
	}
	return nil
}

// requeue leaves a run for its next attempt.
func requeue(t *ledger.Thread, tx ledger.Tx, run *ledger.Run, c *conclusion, batch ledger.Batch) (err error) {
	if batch.Data != nil {
		if err := tx.Append(batch); err != nil {
			return err
		}
	}
	t.Seq = batch.Last
	run.Status = ledger.RunPending
	if run.Cancel != "" { // the next attempt ends it
		return tx.Update(*run)
	}
	run.Outcome, err = codec.Marshal(&c.outcome)
	if err != nil {
		return err
	}
	if err := c.apply(t, run.Updated); err != nil {
		return err
	}
	if c.holds {
		hold(t, run)
	}
	if err := tx.Update(*run); err != nil {
		return err
	}
	return replan(t, tx, run.Updated)
}

// end stores a run's outcome, its last events, and how it left its thread.
func (a *attempt) end(t *ledger.Thread, tx ledger.Tx, run *ledger.Run, c *conclusion, batch ledger.Batch) error {
	now := run.Updated
	outcome := c.outcome
	outcome.Reason = outcomeOf(run).Reason
	if err := storeOutcome(tx, run, &outcome); err != nil {
		return err
	}
	if err := endLog(t, tx, run, &outcome, batch); err != nil {
		return err
	}
	if err := c.apply(t, now); err != nil {
		return err
	}
	retire(t, now)
	return replan(t, tx, now)
}

// apply notes on a locked thread how the attempt has left it.
func (c *conclusion) apply(t *ledger.Thread, now time.Time) error {
	if c.thread != nil {
		c.thread.apply(t, now)
	}
	if c.turn != nil {
		return adoptTurn(t, c.turn)
	}
	return nil
}

// storeOutcome ends a run. One that was rolled back is deleted, with its events.
func storeOutcome(tx ledger.Tx, run *ledger.Run, outcome *events.Outcome) error {
	data, err := codec.Marshal(outcome)
	if err != nil {
		return err
	}
	run.Status = outcome.Status
	run.Outcome = data
	if run.Cancel == ledger.Rollback {
		return tx.Delete(run.ID)
	}
	return tx.Update(*run)
}

// endLog stores a run's last batch of events, which ends with its outcome.
func endLog(t *ledger.Thread, tx ledger.Tx, run *ledger.Run, outcome *events.Outcome, batch ledger.Batch) error {
	if run.Cancel == ledger.Rollback {
		batch.First = batch.Last + 1
		batch.Data = nil
	}
	batch, err := events.Seal(batch, outcome)
	if err != nil {
		return err
	}
	// Clients find a pause's questions in its events, however late they come. So
	// those stay open until the next run ends, be that in another pause.
	if !outcome.Paused {
		batch.Closed = run.Updated
	} else if run.After > 0 {
		if err := tx.Close(run.After, run.Updated); err != nil {
			return err
		}
	}
	t.Seq = batch.Last
	return tx.Append(batch)
}

// addWebhook stores the report of a run's end, if it wants one, for this process to try first.
func (a *attempt) addWebhook(tx ledger.Tx, run *ledger.Run, state *State) (*ledger.Webhook, error) {
	if a.request.Webhook == "" {
		return nil, nil //nolint:nilnil // most runs have none
	}
	values, err := state.MarshalJSON()
	if err != nil {
		return nil, err
	}
	report, err := a.service.newWebhook(newRun(run, a.request), values)
	if err != nil {
		return nil, err
	}
	webhook.Lease(&report)
	return &report, tx.AddWebhook(report)
}

// newWebhook returns the report of a run's end, which is due at once.
func (s *Service) newWebhook(run *Run, state json.RawMessage) (ledger.Webhook, error) {
	if run.Request.Bounded { // a user chose the address
		s.As(Caller{Identity: run.Owner}).showRun(run)
	}
	body, err := s.webhookBody(run, state)
	return ledger.Webhook{Run: run.ID, Owner: run.Owner, Address: run.Request.Webhook, Body: body, Next: run.Updated}, err
}
