// Package server serves graphs over HTTP in LangGraph's protocol, so that its
// SDKs and front ends work unchanged. A [Server] is an http.Handler that also
// executes the runs that it accepts, durably, on SQLite or Postgres.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/executor"
	"github.com/gyregraph/gyre/server/internal/gate"
	"github.com/gyregraph/gyre/server/internal/inspect"
	"github.com/gyregraph/gyre/server/internal/langgraph"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/store"
)

// A Database is what package sqlite or postgres opens. No other type can be
// one, except by embedding it.
type Database interface {
	checkpoint.Saver
	ledger.Keeper
	Store(...store.Option) *store.Store
}

// A Server serves graphs. Without [Key] or [Authenticate] it answers only
// requests from its own machine.
type Server struct {
	config
	handler  http.Handler
	gate     *gate.Gate
	runs     *runs.Service
	graphs   []Graph
	shutdown sync.Once
	stopErr  error
}

// New returns a server for graphs and entrypoints, which clients know by their
// names. It replaces their savers with db, and goes on at once with any runs
// that db holds. End it with [Server.Shutdown], and only then close db.
func New(db Database, graphs []gyre.Hostable, options ...Option) (*Server, error) {
	s := &Server{config: config{log: slog.Default()}}
	for _, option := range options {
		option(&s.config)
	}
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("server: %w", err)
	}
	saver := runs.Lend(db, ledger.Of(db).Inbox())
	hosted, err := catalog.New(ledger.Of(db), graphs, append(s.compile, gyre.WithSaver(saver))...)
	if err != nil {
		return nil, fmt.Errorf("server: %w", err)
	}
	s.graphs, err = describeAll(hosted, s.descriptions)
	if err != nil {
		return nil, fmt.Errorf("server: %w", err)
	}
	if s.executor == nil {
		s.executor = executor.Local(s.limits.Running)
	}
	s.runs, err = runs.Start(runs.Config{
		Ledger:       ledger.Of(db),
		Saver:        saver,
		Catalog:      hosted,
		Executor:     s.executor,
		Store:        cmp.Or(s.store, db.Store()),
		Log:          s.log,
		Roles:        s.roles,
		Limits:       s.limits.forRuns(),
		WebhookHosts: s.webhookHosts,
		WebhookBody:  langgraph.WebhookBody,
	})
	if err != nil {
		return nil, fmt.Errorf("server: starting the executor: %w", err)
	}
	s.gate = &gate.Gate{
		Key:          s.key,
		Authenticate: s.authenticate,
		Roles:        s.roles,
		Ready:        s.runs.Ready,
		Origins:      s.origins,
		Log:          s.log,
		MaxRequests:  s.limits.Requests,
		MaxBody:      s.limits.Body,
		MaxNesting:   s.limits.Nesting,
		UserRequests: s.limits.UserRequests,
		UserRate:     s.limits.UserRate,
	}
	s.handler = langgraph.New(langgraph.Config{
		Runs:      s.runs,
		Gate:      s.gate,
		Inspector: &inspect.Inspector{Saver: saver, Catalog: hosted, Models: s.models, Prices: s.prices, Reports: db},
		Page:      s.page,
		PageSize:  s.limits.PageSize,
	})
	s.handler = s.withProtocols(s.handler)
	return s, nil
}

// ServeHTTP implements http.Handler. To mount it below a path, use http.StripPrefix.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// QueueDepth counts the runs that wait and those that execute, in all processes.
func (s *Server) QueueDepth(ctx context.Context) (pending, running int, err error) {
	return s.runs.QueueDepth(ctx)
}

// Shutdown drains the server. It starts no more runs, gives those under way two
// seconds to finish and then stops each after its step, and ends all streams.
// When ctx ends, it cancels the steps too. The next server on the database goes
// on with whatever is left, so nothing is lost either way.
func (s *Server) Shutdown(ctx context.Context) error {
	s.shutdown.Do(func() { s.stopErr = s.runs.Stop(ctx) })
	return s.stopErr
}

func (c *config) check() error {
	if c.roles != nil && c.authenticate == nil {
		c.mistakes = append(c.mistakes, errors.New("the option Roles needs Authenticate, which names the users"))
	}
	return errors.Join(append(c.mistakes, c.limits.complete())...)
}
