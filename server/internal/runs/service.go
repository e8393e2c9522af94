package runs

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/executor"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/quota"
	"github.com/gyregraph/gyre/server/internal/webhook"
	"github.com/gyregraph/gyre/store"
)

// Config is what a [Service] is made of.
type Config struct {
	Ledger   ledger.Ledger
	Saver    checkpoint.Saver // from [Lend], and the one that the graphs have
	Catalog  *catalog.Catalog
	Executor executor.Executor
	Store    *store.Store
	Log      *slog.Logger
	Limits   Limits
	Roles    func(ctx context.Context, identity string) (Role, error) // or nil

	WebhookHosts []string
	// WebhookBody returns the JSON object that reports a run's end. A run that never began has no state.
	WebhookBody func(run *Run, state json.RawMessage) ([]byte, error)
}

// Limits bounds what callers can make a [Service] do.
type Limits struct {
	Quota       quota.Limits
	ThreadQueue int   // unfinished runs on one thread
	UserRunning int   // may be zero, for a share of the executor's slots
	RunEvents   int64 // bytes that one run may add to its log
	KeepEvents  time.Duration
	ThreadTTL   time.Duration
}

// A Service accepts runs from its [Client]s and, as an [executor.Host], executes them.
type Service struct {
	ledger   ledger.Ledger
	saver    checkpoint.Saver
	catalog  *catalog.Catalog
	executor executor.Executor
	store    *store.Store
	log      *slog.Logger
	limits   Limits
	roles    func(context.Context, string) (Role, error)

	webhooks    *webhook.Sender
	webhookBody func(*Run, json.RawMessage) ([]byte, error)

	events   *events.Log
	hub      events.Hub
	errorIDs errorIDs
	quota    *quota.Keeper
	erasure  string   // the last that the janitor has heard of
	declines sync.Map // a decline for each thread id

	// A shutdown passes through these three in order.
	stopping atomic.Bool   // no more runs are accepted
	drain    chan struct{} // closed when runs are to stop after their step
	stopped  chan struct{} // closed when none is left

	background context.Context // of the chores and webhooks
	cancel     context.CancelFunc
	chores     sync.WaitGroup
}

// ErrStopped means that this process is shutting down: the caller should ask another.
var ErrStopped = fault.New(fault.KindUnavailable, "the server is shutting down")

// Start starts the executor and the chores.
func Start(config Config) (*Service, error) {
	s := &Service{
		ledger:      config.Ledger,
		saver:       config.Saver,
		catalog:     config.Catalog,
		executor:    config.Executor,
		quota:       &quota.Keeper{Ledger: config.Ledger, Limits: config.Limits.Quota},
		store:       config.Store,
		log:         config.Log,
		limits:      config.Limits,
		roles:       config.Roles,
		webhooks:    &webhook.Sender{Stored: config.Ledger, Hosts: config.WebhookHosts, Log: config.Log},
		webhookBody: config.WebhookBody,
		drain:       make(chan struct{}),
		stopped:     make(chan struct{}),
	}
	s.events = events.NewLog(s.ledger, s.saver, s.catalog.Program, &s.hub)
	s.background, s.cancel = context.WithCancel(context.Background())
	if notifier, ok := s.executor.(executor.Notifier); ok {
		s.hub.Relay = notifier.Notify
		notifier.Listen(s.hub.Wake)
	}
	if err := s.executor.Start(s, s.log); err != nil {
		s.cancel()
		return nil, err
	}
	s.chores.Go(func() { s.every(time.Second, "tidying up", s.tidy) })
	s.chores.Go(s.pollWatched)
	return s, nil
}

// grace lets short runs finish at a shutdown, so that their clients notice nothing.
const grace = 2 * time.Second

// Stop lets each run finish its step, and leaves the rest to the next process.
// When ctx ends it cuts off the steps as well. It is called once.
func (s *Service) Stop(ctx context.Context) error {
	s.stopping.Store(true)
	defer s.cancel()
	defer context.AfterFunc(ctx, s.cancel)()
	draining := time.AfterFunc(grace, func() { close(s.drain) })
	defer draining.Stop()
	err := s.executor.Stop(ctx)
	close(s.stopped)
	s.chores.Wait()
	s.webhooks.Wait()
	return err
}

// Ready returns an error unless the service can accept runs.
func (s *Service) Ready(ctx context.Context) error {
	if s.stopping.Load() {
		return ErrStopped
	}
	if err := s.ledger.Ready(ctx); err != nil {
		s.log.Error("the database does not answer, is locked or is full", "error", err)
		return fault.New(fault.KindUnavailable, "the database does not answer, is locked or is full")
	}
	return nil
}

// QueueDepth counts the runs that wait and those that execute, in all processes.
func (s *Service) QueueDepth(ctx context.Context) (pending, running int, err error) {
	active, err := s.ledger.CountActive(ctx)
	if err != nil {
		return 0, 0, err
	}
	running, err = s.ledger.CountRunning(ctx)
	if err != nil {
		return 0, 0, err
	}
	return max(active-running, 0), running, nil
}

// wake tells the executor of work that is already stored, so failing only delays it.
func (s *Service) wake(ctx context.Context, work ledger.Work) {
	if work.At.IsZero() {
		return
	}
	if err := s.executor.Wake(context.WithoutCancel(ctx), work); err != nil {
		s.log.Warn("waking the executor", "thread", work.Thread, "error", err)
	}
}

// every does a chore at once and then again and again, until the service stops.
func (s *Service) every(period time.Duration, doing string, chore func(context.Context) error) {
	tick := time.Tick(period)
	for {
		if err := chore(s.background); err != nil && s.background.Err() == nil {
			s.log.Error(doing, "error", err)
		}
		select {
		case <-tick:
		case <-s.stopped:
			return
		}
	}
}
