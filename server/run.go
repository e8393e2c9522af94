package server

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A Status says how far a run has got.
type Status string

// The statuses. A run that is paused has ended: another one continues its turn.
const (
	Pending   Status = "pending"
	Running   Status = "running"
	Paused    Status = "paused" // for an answer, a signal, a timer or a breakpoint
	Finished  Status = "finished"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Ended reports whether the status is a run's last.
func (s Status) Ended() bool { return s != Pending && s != Running }

// A Run is a stored request, and how far it had got when it was last read.
// [Run.Wait] and [Run.Follow] bring it up to date, so one goroutine uses it.
type Run struct {
	ID, Graph, Thread string
	// Conversation is the caller's id for it, or empty if the run was started by its thread's.
	Conversation string
	// Input is nil unless the run begins a turn.
	Input    json.RawMessage
	Metadata map[string]string
	// Repeated says that the request's Key had started the run before.
	Repeated bool

	Status Status
	// Begun is set once the run has been taken up. One that is cancelled may never be.
	Begun     bool
	Questions []gyre.Question // that it paused for
	Failure   string          // why it failed
	// Checkpoint is where it left its conversation.
	Checkpoint       string
	Created, Updated time.Time

	client *Client
	stored *runs.Run
}

func (c *Client) newRun(stored *runs.Run) *Run {
	run := &Run{
		ID:           stored.ID,
		Graph:        stored.Graph,
		Thread:       stored.Thread,
		Conversation: stored.Request.Extra.Text(conversationKey),
		Input:        stored.Request.Input,
		Metadata:     map[string]string{},
		Created:      stored.Created,
		client:       c,
		stored:       stored,
	}
	for name := range stored.Request.Metadata {
		run.Metadata[name] = stored.Request.Metadata.Text(name)
	}
	run.readProgress()
	return run
}

func (r *Run) readProgress() {
	outcome := &r.stored.Outcome
	r.Status = statusOf(r.stored)
	r.Begun = r.stored.Attempt > 0
	r.Updated = r.stored.Updated
	r.Checkpoint = outcome.Checkpoint
	r.Questions = nil
	for _, q := range outcome.Questions {
		question := gyre.Question{ID: q.ID, Value: q.Value, Schema: q.Schema, Deadline: q.Deadline, Refused: q.Refused, Role: q.Role}
		question.Asked = q.Asked
		r.Questions = append(r.Questions, question)
	}
	if r.Status == Failed && outcome.Failure != nil {
		r.Failure = outcome.Failure.Message
	}
}

func statusOf(run *runs.Run) Status {
	switch {
	case run.Status == ledger.RunPending:
		return Pending
	case run.Status == ledger.RunRunning:
		return Running
	case run.Status == ledger.RunError:
		return Failed
	case run.Status == ledger.RunInterrupted:
		return Cancelled
	case run.Outcome.Paused:
		return Paused
	case run.Request.Withdraw != "":
		return Cancelled
	}
	return Finished
}

// Wait returns when the run has ended, in whichever way: see its Status.
func (r *Run) Wait(ctx context.Context) error {
	err := r.client.runs.Wait(ctx, r.stored, nil)
	r.readProgress()
	return r.client.refusal(err)
}

// Cancel asks the run to stop, and keeps its finished steps. One that has ended is left as it is.
func (r *Run) Cancel(ctx context.Context) error {
	return r.client.refusal(r.client.runs.Cancel(ctx, r.stored, runs.Interrupt, ""))
}

// Result decodes the state as a run that has ended left it, or an entrypoint's output.
func (r *Run) Result(ctx context.Context, into any) error {
	state, err := r.client.runs.Result(ctx, r.stored)
	if err != nil {
		return r.client.refusal(err)
	}
	data, err := state.MarshalJSON()
	if err != nil {
		return err
	}
	return codec.Unmarshal(data, into)
}
