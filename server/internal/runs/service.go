// Package runs is the life cycle of runs, and of the threads that they run on.
//
// All state is in the database, and every transition is made with the thread's
// row locked, so any number of processes may call anything. A run is executed
// by whoever holds its thread's claim in the checkpoint saver. The claim keeps
// others out while its holder lives, and the run's attempt number keeps a
// holder that stalled from writing once another has taken over.
package runs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/executor"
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

	Queue, ThreadQueue int   // how many runs may be active in all, and on one thread
	RunEvents          int64 // how many bytes one run may add to its log
	KeepEvents         time.Duration
	ThreadTTL          time.Duration
	WebhookHosts       []string
}

// A Service accepts runs and, as an [executor.Host], executes them.
type Service struct {
	Config
	hub    events.Hub
	queued atomic.Int64 // active runs as last counted, plus those accepted since

	drain   chan struct{} // closed when runs are to stop after their step
	stopped chan struct{} // closed when none is left

	background context.Context // of the janitor and webhooks
	cancel     context.CancelFunc
	chores     sync.WaitGroup
}

// Start starts the executor and the janitor.
func Start(config Config) (*Service, error) {
	s := &Service{Config: config, drain: make(chan struct{}), stopped: make(chan struct{})}
	s.background, s.cancel = context.WithCancel(context.Background())
	if notifier, ok := config.Executor.(executor.Notifier); ok {
		s.hub.Relay = notifier.Notify
		notifier.Listen(s.hub.Wake)
	}
	if err := s.Executor.Start(s, s.Log); err != nil {
		s.cancel()
		return nil, err
	}
	s.chores.Go(s.janitor)
	s.chores.Go(s.lookOut)
	return s, nil
}

// grace lets short runs finish at a shutdown, so that their clients notice nothing.
const grace = 2 * time.Second

// Stop lets each run finish its step, and leaves the rest to the next process.
// When ctx ends it cuts off the steps as well. It is called once.
func (s *Service) Stop(ctx context.Context) error {
	defer s.cancel()
	defer context.AfterFunc(ctx, s.cancel)()
	draining := time.AfterFunc(grace, func() { close(s.drain) })
	defer draining.Stop()
	err := s.Executor.Stop(ctx)
	close(s.stopped)
	s.chores.Wait()
	return err
}

// StoreOf returns the part of the store that an owner's requests and runs see.
func (s *Service) StoreOf(owner string) *store.Store {
	if owner == "" {
		return s.Store
	}
	return s.Store.Within("users", owner)
}

// wake tells the executor of work that is already stored, so failing only delays it.
func (s *Service) wake(ctx context.Context, work ledger.Work) {
	if work.At.IsZero() {
		return
	}
	if err := s.Executor.Wake(context.WithoutCancel(ctx), work); err != nil {
		s.Log.Warn("waking the executor", "thread", work.Thread, "error", err)
	}
}

// clock is the time as the ledger will give it back.
func clock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
