package model

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
)

// A mortality lets a process die at one of its commits.
type mortality struct {
	dead atomic.Bool
	// lastCommit counts down to the commit at which the process dies, before or after it is stored.
	lastCommit atomic.Int32
	storesLast atomic.Bool
}

func (m *mortality) commit(store func() error) error {
	if m.dead.Load() {
		return errKilled
	}
	if m.lastCommit.Add(-1) != 0 {
		return store()
	}
	m.dead.Store(true)
	if m.storesLast.Load() {
		_ = store()
	}
	return errKilled
}

// A mortalServer is a server that may die at any commit, of checkpoints or of runs.
type mortalServer struct {
	*server.Server
	mortality
}

func newMortalServer(db *sqlite.DB, graph gyre.Hostable) *mortalServer {
	m := new(mortalServer)
	both := struct {
		mortalDB
		ledger.Keeper
	}{mortalDB{db, &m.mortality}, ledger.Keep(mortalLedger{ledger.Of(db), &m.mortality})}
	m.Server = must(server.New(both, []gyre.Hostable{graph}, server.Logger(slog.New(slog.DiscardHandler))))
	return m
}

func (m *mortalServer) stop() {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	must(0, m.Shutdown(now))
}

type mortalDB struct {
	*sqlite.DB
	process *mortality
}

func (db mortalDB) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	if db.process.dead.Load() {
		return nil, errKilled
	}
	claim, err := db.DB.Claim(ctx, thread)
	if err != nil {
		return nil, err
	}
	return lapsingClaim{mortalClaim{claim.(checkpoint.InboxClaim), db.process}}, nil
}

// A lapsingClaim also wakes nobody when its process is dead.
type lapsingClaim struct{ mortalClaim }

func (c lapsingClaim) Thread() checkpoint.Thread { return c.InboxClaim.Thread() }

func (c lapsingClaim) Release(ctx context.Context, summary *checkpoint.Summary) error {
	if c.process.dead.Load() {
		must(c.Items(ctx))
	}
	return c.mortalClaim.Release(ctx, summary)
}

type mortalLedger struct {
	ledger.Ledger
	process *mortality
}

func (l mortalLedger) Change(ctx context.Context, id string, fresh *ledger.Thread, fn func(*ledger.Thread, ledger.Tx) error) error {
	return l.process.commit(func() error { return l.Ledger.Change(ctx, id, fresh, fn) })
}

func (l mortalLedger) ChangeLazily(ctx context.Context, id string, fn func(*ledger.Thread, ledger.Tx) error) error {
	return l.process.commit(func() error { return l.Ledger.ChangeLazily(ctx, id, fn) })
}

// The chores that have nothing to do here would take most of the time, as hours pass.

func (mortalLedger) CountUnfinished(context.Context) (map[string]int, error) { return nil, nil }
func (mortalLedger) LastErasure(context.Context) (string, error)             { return "", nil }
func (mortalLedger) Trim(context.Context, time.Time) error                   { return nil }

func (mortalLedger) Expired(context.Context, time.Time, int) ([]string, error) { return nil, nil }

func (mortalLedger) DueCrons(context.Context, time.Time, int) ([]ledger.Cron, error) { return nil, nil }

func (mortalLedger) DueWebhooks(context.Context, time.Time, int) ([]ledger.Webhook, error) {
	return nil, nil
}
