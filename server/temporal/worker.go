package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const (
	heartbeatEvery = heartbeatTimeout / 3
	pollers        = 4 // for each kind of task on each queue: Temporal's default number of partitions
)

// Activities fail with these alone, which keeps the causes out of Temporal's history.
var (
	errFailed   = errors.New("the worker's log has the cause")
	errStopping = errors.New("the worker is stopping")
)

// startWorkers polls the queue of each graph, and the one that all workers share.
func (d *dispatcher) startWorkers(slots map[string]int) error {
	shared := d.newWorker(d.names.workflows(), worker.Options{
		MaxConcurrentWorkflowTaskPollers: 2 * pollers, // half of them poll its sticky queue
		StickyScheduleToStartTimeout:     time.Second, // these histories are quick to replay elsewhere
	})
	shared.RegisterWorkflowWithOptions(followThread, workflow.RegisterOptions{Name: threadWorkflow})
	shared.RegisterWorkflowWithOptions(tickCron, workflow.RegisterOptions{Name: cronWorkflow})
	shared.RegisterWorkflowWithOptions(holdSweep, workflow.RegisterOptions{Name: sweepWorkflow})
	shared.RegisterActivityWithOptions(d.fire, activity.RegisterOptions{Name: fireActivity})
	shared.RegisterActivityWithOptions(d.sweep, activity.RegisterOptions{Name: sweepActivity})
	if err := d.workers.start(shared); err != nil {
		return err
	}
	for graph, n := range slots {
		w := d.newWorker(d.names.graph(graph), worker.Options{
			DisableWorkflowWorker:              true,
			MaxConcurrentActivityExecutionSize: n,
			MaxConcurrentActivityTaskPollers:   min(n, pollers),
		})
		w.RegisterActivityWithOptions(d.sharedOut(n), activity.RegisterOptions{Name: advanceActivity})
		if err := d.workers.start(w); err != nil {
			return fmt.Errorf("graph %q: %w", graph, err)
		}
	}
	return nil
}

func (d *dispatcher) newWorker(queue string, options worker.Options) worker.Worker {
	options.WorkerStopTimeout = 24 * time.Hour // the context of Stop is what bounds it
	options.MaxHeartbeatThrottleInterval = heartbeatEvery / 2
	options.DeadlockDetectionTimeout = workflowTaskTimeout // a busy machine is no deadlock
	options.DisableRegistrationAliasing = true
	options.OnFatalError = func(err error) { d.log.Error("a worker has stopped", "queue", queue, "error", err) }
	return worker.New(d.client, queue, options)
}

// sharedOut returns the activity for a worker with so many slots, of which each user gets a share.
func (d *dispatcher) sharedOut(slots int) func(context.Context, string, hint) (hint, error) {
	users := &shares{limit: d.host.UserSlots(slots), filled: map[string]int{}}
	return func(ctx context.Context, thread string, next hint) (hint, error) {
		if !users.enter(next.User) {
			return next.turnedAway(), nil
		}
		defer users.leave(next.User)
		return d.advance(ctx, thread, next)
	}
}

// advance executes a run.
//
// It ignores the end of its context, which only means that Temporal is out of
// reach or has given up on it. The thread's claim decides who may go on, so an
// outage of Temporal cuts off no step.
func (d *dispatcher) advance(ctx context.Context, thread string, next hint) (hint, error) {
	err := d.perform(ctx, func() error {
		work, err := d.host.Advance(d.workers.running, thread)
		next = hintOf(work)
		return err
	}, "thread", thread)
	if errors.Is(err, errStopping) {
		return next, nil // another worker gets it without a retry's delay
	}
	return next, err
}

// perform does an activity's work, with heartbeats.
func (d *dispatcher) perform(ctx context.Context, work func() error, attrs ...any) error {
	if !d.workers.enter() {
		return errStopping
	}
	defer d.workers.calls.Done()
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go every(beating, heartbeatEvery, func() { activity.RecordHeartbeat(beating) })

	if err := work(); err != nil {
		d.report(d.workers.running, activity.GetInfo(ctx).ActivityType.Name+" failed", err, attrs...)
		return errFailed
	}
	return nil
}

// every calls fn after each pause, until ctx ends.
func every(ctx context.Context, pause time.Duration, fn func()) {
	for {
		select {
		case <-time.After(pause):
			fn()
		case <-ctx.Done():
			return
		}
	}
}

// A workerGroup is a process's workers, and their calls to the host.
type workerGroup struct {
	started []worker.Worker

	accepting, running context.Context // the first ends when the drain begins, the second when it ends
	refuse, abort      context.CancelFunc

	mu    sync.Mutex // orders calls.Add before calls.Wait
	calls sync.WaitGroup
}

func (g *workerGroup) init() {
	g.running, g.abort = context.WithCancel(context.Background())
	g.accepting, g.refuse = context.WithCancel(g.running)
}

func (g *workerGroup) start(w worker.Worker) error {
	err := w.Start()
	if err == nil {
		g.started = append(g.started, w)
	}
	return err
}

// enter counts a call, unless the drain has begun.
func (g *workerGroup) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.accepting.Err() != nil {
		return false
	}
	g.calls.Add(1)
	return true
}

// stop waits for the calls, and cancels them when ctx ends.
func (g *workerGroup) stop(ctx context.Context) {
	g.mu.Lock()
	g.refuse()
	g.mu.Unlock()
	defer context.AfterFunc(ctx, g.abort)()

	var stopping sync.WaitGroup
	for _, w := range g.started {
		stopping.Go(w.Stop)
	}
	g.calls.Wait()

	// Reporting their results spares the runs a timeout, but Temporal may be down.
	reported, done := context.WithTimeout(context.Background(), 3*time.Second)
	go func() {
		defer done()
		stopping.Wait()
	}()
	<-reported.Done()
}
