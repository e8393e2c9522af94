package temporal

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/gyregraph/gyre/server/internal/executor"
)

// Workflows outlive the program that started them. After a release, changing
// these names or the order of a workflow's calls takes [workflow.GetVersion].
const (
	threadWorkflow = "gyre.thread"
	cronWorkflow   = "gyre.cron"
	sweepWorkflow  = "gyre.sweep"

	advanceActivity = "gyre.advance"
	fireActivity    = "gyre.fire"
	sweepActivity   = "gyre.sweep"

	wakeSignal = "wake"
)

const (
	// A worker that dies or stalls holds up its work for this long.
	heartbeatTimeout    = 12 * time.Second
	workflowTaskTimeout = 5 * time.Second

	retryPause = 2 * time.Second

	// A thread's workflow starts afresh between runs once its history has this
	// many events. It does so during a run only at the second limit, since it
	// then has to poll for that run's end.
	longHistory = 500
	maxHistory  = 5000
)

// A hint says when a thread has work. Hints may be stale or out of order, which
// at worst costs an activity that finds nothing to do and returns the truth.
type hint struct {
	Graph string    `json:"graph,omitzero"`
	At    time.Time `json:"at,omitzero"` // zero if there is no work
	// Due is by the sender's clock, so that one that is ahead of Temporal's costs no timer.
	Due bool `json:"due,omitzero"`
	// User is the owner's [userKey], and Turned counts how often a worker had no room for them.
	User   string `json:"user,omitzero"`
	Turned int    `json:"turned,omitzero"`
}

func hintOf(work executor.Work) hint {
	due := !work.At.IsZero() && !work.At.After(time.Now())
	return hint{Graph: work.Graph, At: work.At, Due: due, User: userKey(work.Owner)}
}

// or returns whichever hint calls for an activity sooner, and h if both do at once.
func (h hint) or(other hint) hint {
	switch {
	case h.Due || other.At.IsZero():
		return h
	case other.Due || h.At.IsZero():
		return other
	case h.At.Before(other.At):
		return h
	}
	return other
}

// A follower is the state of a thread's workflow.
type follower struct {
	thread string
	next   hint
	wakes  workflow.ReceiveChannel
	cutOff bool // the next work is a run that lost its worker or its database
}

// followThread advances a thread whenever it has work, and ends when it has none.
func followThread(ctx workflow.Context, thread string, next hint) error {
	f := &follower{thread: thread, next: next, wakes: workflow.GetSignalChannel(ctx, wakeSignal)}
	for ctx.Err() == nil {
		for f.wakes.Len() > 0 {
			f.receive(ctx)
		}
		switch {
		case f.next.At.IsZero():
			return nil
		case historyLength(ctx) > longHistory:
			return workflow.NewContinueAsNewError(ctx, threadWorkflow, thread, f.next)
		case f.next.Due || !f.next.At.After(workflow.Now(ctx)):
			f.advance(ctx)
		default:
			f.sleep(ctx)
		}
	}
	return ctx.Err()
}

func (f *follower) receive(ctx workflow.Context) (h hint) {
	f.wakes.Receive(ctx, &h)
	f.next = h.or(f.next)
	return h
}

// sleep waits for the next work's time, or for a signal.
func (f *follower) sleep(ctx workflow.Context) {
	timed, cancel := workflow.WithCancel(ctx)
	defer cancel()
	f.await(ctx, workflow.NewTimer(timed, f.next.At.Sub(workflow.Now(ctx))))
}

// advance has a worker do the next work, and notes what comes after it.
func (f *follower) advance(ctx workflow.Context) {
	current := f.next
	current.Due = true
	f.next = hint{}
	options := lasting
	options.TaskQueue = names(workflow.GetInfo(ctx).TaskQueueName).graph(current.Graph)
	// Temporal's own retry would put the run at the back of the queue, and this one at its front.
	options.RetryPolicy = &temporal.RetryPolicy{MaximumAttempts: 1}
	if f.cutOff {
		options.Priority.PriorityKey = 1
	}
	call, abandon := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	defer abandon()
	result := workflow.ExecuteActivity(call, advanceActivity, f.thread, current)

	for !f.await(ctx, result) {
		// The run may have been cancelled while it waited for a graph that has
		// no free worker, and must not hold up a run of another.
		if h := f.receive(ctx); h.Due && h.Graph != current.Graph {
			return
		}
		if historyLength(ctx) > maxHistory {
			f.next = current
			return
		}
	}
	var after hint
	err := result.Get(ctx, &after)
	if err != nil {
		after = current
	}
	if temporal.IsApplicationError(err) || temporal.IsPanicError(err) {
		_ = workflow.Sleep(ctx, retryPause) // only cancellation ends it early, which the caller sees
	}
	f.next = after.or(f.next)
	f.cutOff = err != nil || f.cutOff && !after.Due // until the old claim ends, it is told to come back
}

// await waits for a future or a signal, and reports whether the future is ready.
func (f *follower) await(ctx workflow.Context, future workflow.Future) bool {
	_ = workflow.Await(ctx, func() bool { return future.IsReady() || f.wakes.Len() > 0 })
	return future.IsReady() || ctx.Err() != nil
}

func historyLength(ctx workflow.Context) int { return workflow.GetInfo(ctx).GetCurrentHistoryLength() }

// lasting lets an activity take as long as it needs, and retries it for ever.
var lasting = workflow.ActivityOptions{
	StartToCloseTimeout: 365 * 24 * time.Hour,
	HeartbeatTimeout:    heartbeatTimeout,
	RetryPolicy:         &temporal.RetryPolicy{InitialInterval: retryPause, BackoffCoefficient: 1},
}
