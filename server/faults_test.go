package server_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/agui"
)

// flaky is a database whose nth write from now, of checkpoints or of runs, fails.
type flaky struct {
	database
	countdown atomic.Int32
}

func (f *flaky) fail() error {
	if f.countdown.Add(-1) == 0 {
		return errors.New("the database is away")
	}
	return nil
}

func (f *flaky) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	claim, err := f.database.Claim(ctx, thread)
	return flakyClaim{claim, f}, err
}

type flakyClaim struct {
	checkpoint.Claim
	db *flaky
}

func (c flakyClaim) Append(ctx context.Context, rows []checkpoint.Row) error {
	if err := c.db.fail(); err != nil {
		return err
	}
	return c.Claim.Append(ctx, rows)
}

// withLedger is a database with another ledger than its own.
type withLedger struct {
	*flaky
	ledger.Keeper
}

type flakyLedger struct {
	ledger.Ledger
	db *flaky
}

func (l flakyLedger) Change(ctx context.Context, id string, fresh *ledger.Thread, fn func(*ledger.Thread, ledger.Tx) error) error {
	if err := l.db.fail(); err != nil {
		return err
	}
	return l.Ledger.Change(ctx, id, fresh, fn)
}

func startFlaky(t *testing.T) (client, *flaky, *manual) {
	db, host := &flaky{database: must(openDB(newFile(t), 10*time.Second))}, &manual{}
	both := withLedger{db, ledger.Keep(flakyLedger{ledger.Of(db), db})}
	return startOn(t, both, chain("steps", say("a"), say("b"), say("c")), host.option()).client, db, host
}

func TestARunThatKeepsFailingBacksOffAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	c, db, host := startFlaky(t)
	thread := c.thread()
	run := c.run(thread, `{"assistant_id": "steps", "input": {}}`)
	behind := c.run(thread, `{"assistant_id": "steps", "input": {}}`)
	for losses := 0; ; losses++ {
		db.countdown.Store(1)
		if next, err := host.Advance(t.Context(), idOf(thread)); err == nil {
			same(t, []any{losses, next.At.IsZero()}, []any{4, false})
			break
		}
	}
	db.countdown.Store(0)
	c.ok("GET "+thread+"/runs", "").is(t, "*.status", `["pending", "pending"]`)
	c.ok("POST "+run+"/cancel", "")
	must(host.Advance(t.Context(), idOf(thread)))
	must(host.Advance(t.Context(), idOf(thread)))
	c.ok("GET "+run, "").is(t, "status", `"interrupted"`)
	c.ok("GET "+behind, "").is(t, "status", `"success"`)
}

func TestARunOutlastsAFailureOfAnyWrite(t *testing.T) {
	t.Parallel()
	c, db, host := startFlaky(t)
	for n := int32(1); ; n++ {
		thread := c.thread()
		run := c.run(thread, `{"assistant_id": "steps", "input": {}, "interrupt_before": "3", "stream_mode": ["updates", "values"]}`)
		db.countdown.Store(n)
		_, err := host.Advance(t.Context(), idOf(thread))
		if err == nil {
			same(t, n > 4, true)
			return
		}
		same(t, must(host.Advance(t.Context(), idOf(thread))).At.IsZero(), true)
		c.ok("GET "+run, "").is(t, "status", `"success"`)
		c.ok("GET "+thread+"/state", "").is(t, "next", `["3"]`)
		events := c.replay(run, "-1")
		listOf(dataOf(events, "updates")).is(t, "", `[{"1": {"log": ["a"]}}, {"2": {"log": ["b"]}}, {"__interrupt__": []}]`)
		values := dataOf(events, "values")
		listOf(values[max(len(values)-3, 0):]).is(t, "*.log", `[["a"], ["a", "b"], null]`)
	}
}

// A fullLedger has no room for a change.
type fullLedger struct {
	ledger.Ledger
	ready error
}

func (fullLedger) Change(context.Context, string, *ledger.Thread, func(*ledger.Thread, ledger.Tx) error) error {
	return errors.New("no space left on /dev/hunter2")
}

func (l fullLedger) Ready(context.Context) error { return l.ready }

func TestARunThatAFullDatabaseRefusesGets503(t *testing.T) {
	t.Parallel()
	for status, ready := range map[int]error{503: errors.New("the disk is full"), 500: nil} {
		db := &flaky{database: must(openDB(newFile(t), 10*time.Second))}
		s := startOn(t, withLedger{db, ledger.Keep(fullLedger{ledger.Of(db), ready})}, nil, agui.Serve())
		for route, body := range map[string]string{
			"POST /runs":       hello,
			"POST /ag-ui/slow": `{"threadId": "t", "runId": "r"}`,
		} {
			if got, text, _ := s.try(route, body); got != status || strings.Contains(text, "hunter2") {
				t.Errorf("%s: got %d %s, want %d", route, got, text, status)
			}
		}
	}
}
