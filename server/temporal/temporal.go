// Package temporal runs a server's graphs on many machines. Postgres stays the
// record of threads, runs and events; Temporal only decides where and when a
// run executes, and sees nothing but ids, graph names, times and hashes of identities.
//
// Each thread with work to do has a workflow, which calls one activity per run
// on the task queue of the run's graph. The activity is the ordinary step loop,
// so a retry goes on from the last checkpoint, and the thread's claim fences a
// worker that has stalled.
package temporal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/semaphore"

	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/executor"
)

const (
	maxSignals  = 1000             // on their way at once; the sweep sends any beyond
	callTimeout = 10 * time.Second // of a call to Temporal or Postgres
)

// A dispatcher hands a server's runs to Temporal and, unless it has no slots,
// executes those that Temporal hands back.
type dispatcher struct {
	config
	log    *slog.Logger
	client client.Client
	db     *postgres.DB
	relay  *relay
	host   executor.Host
	names  names

	signals *semaphore.Weighted
	workers workerGroup
	chores  sync.WaitGroup
}

var _ interface {
	executor.Executor
	executor.Notifier
} = (*dispatcher)(nil)

// New returns an executor for one server's [server.WithExecutor]. Close c and db
// only after the server has shut down.
//
// db is the server's database, through which processes wake each other with
// LISTEN and NOTIFY. A pooler in transaction mode can't carry those, so if the
// server goes through one, open the database a second time, directly.
func New(c client.Client, db *postgres.DB, options ...Option) server.Executor {
	d := &dispatcher{
		config:  config{slots: defaultSlots, graphSlots: map[string]int{}},
		client:  c,
		db:      db,
		relay:   newRelay(),
		signals: semaphore.NewWeighted(maxSignals),
	}
	for _, option := range options {
		option(&d.config)
	}
	return executor.Seal(d)
}

// Start implements [executor.Executor].
func (d *dispatcher) Start(host executor.Host, log *slog.Logger) error {
	d.host = host
	d.log = log
	d.workers.init()
	if err := d.start(); err != nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return errors.Join(fmt.Errorf("temporal: %w", err), d.Stop(ctx))
	}
	return nil
}

func (d *dispatcher) start() error {
	slots, err := d.slotsFor(d.host.Graphs())
	if err != nil {
		return err
	}
	if d.client == nil || d.db == nil {
		return errors.New("New needs a client and a database")
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	place, err := d.relay.open(ctx, d.db.Config(), d.log)
	if err != nil {
		return err
	}
	d.names = names("gyre/" + place)
	if len(slots) == 0 {
		return nil
	}
	if err := d.startWorkers(slots); err != nil {
		return err
	}
	d.chores.Go(d.keepSweeping)
	return nil
}

// Wake implements [executor.Executor]. The signal goes in the background, so
// runs are accepted just as quickly while Temporal is slow or down.
func (d *dispatcher) Wake(_ context.Context, work executor.Work) error {
	if !d.signals.TryAcquire(1) {
		return errors.New("temporal: no more signals can be sent now; the sweep will find the run")
	}
	go func() {
		defer d.signals.Release(1)
		err := d.signal(d.workers.running, work)
		d.report(d.workers.running, "signalling a thread", err, "thread", work.Thread)
	}()
	return nil
}

// signal tells a thread's workflow of work, and starts it if need be.
func (d *dispatcher) signal(ctx context.Context, work executor.Work) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	id := d.names.thread(work.Thread)
	_, err := d.client.SignalWithStartWorkflow(ctx, id, wakeSignal, hintOf(work),
		client.StartWorkflowOptions{TaskQueue: d.names.workflows(), WorkflowTaskTimeout: workflowTaskTimeout, Priority: priorityOf(work.Owner)},
		threadWorkflow, work.Thread, hint{})
	return err
}

// Notify implements [executor.Notifier].
func (d *dispatcher) Notify(topic string) { d.relay.notify(topic) }

// Listen implements [executor.Notifier].
func (d *dispatcher) Listen(wake func(topic string)) { d.relay.wake = wake }

// Stop implements [executor.Executor]. Other workers go on at once with the runs that it leaves.
func (d *dispatcher) Stop(ctx context.Context) error {
	d.workers.stop(ctx)
	_ = d.signals.Acquire(ctx, maxSignals) // the sweep makes up for any that are cut off
	d.workers.abort()
	d.chores.Wait()
	d.relay.close()
	return nil
}

// report logs an error, unless ctx's end explains it.
func (d *dispatcher) report(ctx context.Context, doing string, err error, attrs ...any) {
	if err != nil && ctx.Err() == nil {
		d.log.Warn(doing, append(attrs, "error", err)...)
	}
}

// names is the start of the name of all that a deployment has in Temporal. It
// is made of the database's and the schema's, so that deployments which share
// a namespace don't take each other's work.
type names string

func (n names) workflows() string        { return string(n) }
func (n names) graph(name string) string { return string(n) + "/graph/" + name }
func (n names) thread(id string) string  { return string(n) + "/thread/" + id }
func (n names) cron(id string) string    { return string(n) + "/cron/" + id }
func (n names) sweep() string            { return string(n) + "/sweep" }
