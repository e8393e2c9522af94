package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPool(t testing.TB, url string, size int32) *pgxpool.Pool {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	must(t, err)
	config.MaxConns = size
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func mustOpenPool(t testing.TB, pool *pgxpool.Pool, options ...Option) *DB {
	t.Helper()
	db, err := OpenPool(t.Context(), pool, options...)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func execute(t *testing.T, pool *pgxpool.Pool, statement string) {
	t.Helper()
	_, err := pool.Exec(context.Background(), statement)
	must(t, err)
}

func mustClaim(t *testing.T, db *DB, thread string) checkpoint.Claim {
	t.Helper()
	claim, err := db.Claim(t.Context(), thread)
	must(t, err)
	return claim
}

// letters makes a row of each letter.
func letters(first int64, text string) (rows []checkpoint.Row) {
	for i := range len(text) {
		rows = append(rows, checkpoint.Row{Seq: first + int64(i), Data: []byte{text[i]}})
	}
	return rows
}

func wantLetters(t *testing.T, db *DB, thread, want string) {
	t.Helper()
	page, err := db.Read(t.Context(), thread, math.MaxInt64, 100)
	must(t, err)
	var got string
	for _, row := range page.Rows {
		got = string(row.Data) + got
	}
	if got != want {
		t.Errorf("thread %s holds %q, want %q", thread, got, want)
	}
}

func TestAppendIsOneRoundTrip(t *testing.T) {
	t.Parallel()
	network := newProxy(t, testenv.Postgres(t))
	claim := mustClaim(t, mustOpen(t, network.url, ClaimLifetime(time.Hour)), "t")
	must(t, claim.Append(t.Context(), letters(1, "a")))
	time.Sleep(1100 * time.Millisecond) // after a second's rest, pgx's default is to ping
	before := network.roundTrips.Load()
	must(t, claim.Append(t.Context(), letters(2, "b")))
	must(t, claim.Append(t.Context(), letters(3, "cde")))
	if n := network.roundTrips.Load() - before; n != 2 {
		t.Errorf("two appends took %d round trips", n)
	}
}

func TestEveryReplyCanBeLost(t *testing.T) {
	t.Parallel()
	network := newProxy(t, testenv.Postgres(t))
	db, ctx := mustOpen(t, network.url, ClaimLifetime(time.Minute)), t.Context()
	for n := int64(1); network.loseReply.Load() <= 0; n++ {
		thread := strconv.FormatInt(n, 10)
		network.loseReply.Store(n)
		claim := mustClaim(t, db, thread)
		must(t, claim.Append(ctx, letters(1, "ab")))
		must(t, claim.Release(ctx, &checkpoint.Summary{Status: checkpoint.Paused}))

		claim = mustClaim(t, db, thread)
		if got := claim.Thread(); got.Last != 2 || got.Status != checkpoint.Paused {
			t.Errorf("with reply %d lost, the thread is %+v", n, got)
		}
		must(t, claim.Append(ctx, letters(3, "c")))
		must(t, claim.Rewrite(ctx, 2, 3, letters(2, "B")))
		wantLetters(t, db, thread, "Bc")
		must(t, claim.Rewrite(ctx, 1, 0, nil))
		must(t, claim.Release(ctx, nil))
		wantLetters(t, db, thread, "")
		must(t, db.Store().Put(ctx, []string{"n"}, thread, 1))
	}
	if replies, err := db.Store().Search(ctx, store.Query{Limit: 100}); err != nil || len(replies) < 15 {
		t.Errorf("only %d replies were lost (%v)", len(replies), err)
	}
}

func TestEveryReplyAboutTheInboxCanBeLost(t *testing.T) {
	t.Parallel()
	network := newProxy(t, testenv.Postgres(t))
	db := mustOpen(t, network.url, ClaimLifetime(time.Minute))
	ctx := t.Context()
	for n := int64(1); network.loseReply.Load() <= 0; n++ {
		thread := strconv.FormatInt(n, 10)
		network.loseReply.Store(n)
		claim := mustClaim(t, db, thread).(checkpoint.InboxClaim)
		both := func() []checkpoint.Item {
			news := claim.HasNews()
			items, err := claim.Items(ctx)
			if err != nil || len(items) != 2 || !news {
				t.Fatalf("with reply %d lost, the inbox has %v (%v), and HasNews was %v", n, items, err, news)
			}
			return items
		}
		must(t, db.Send(ctx, thread, checkpoint.Item{}))
		must(t, db.Send(ctx, thread, checkpoint.Item{Key: "k"}))
		items := both()
		receipt := checkpoint.Receipt{Used: []int64{items[0].ID, items[1].ID}, Closed: []string{"c"}}
		must(t, claim.Commit(ctx, letters(1, "ab"), receipt))
		wantLetters(t, db, thread, "ab")
		must(t, claim.Rewrite(ctx, 1, 1, nil))
		both()
		idle := &checkpoint.Summary{Status: checkpoint.Idle}
		must(t, claim.(checkpoint.Finisher).Finish(ctx, letters(2, "c"), idle))
		must(t, claim.Release(ctx, idle))
		wantLetters(t, db, thread, "ac")
	}
}

func TestALockedThreadDoesNotEndOtherClaims(t *testing.T) {
	t.Parallel()
	const lifetime = 2 * time.Second
	url := testenv.Postgres(t)
	db := mustOpen(t, url, ClaimLifetime(lifetime))
	locked := mustClaim(t, db, "locked")
	other := mustClaim(t, db, "other")
	lost := make(chan struct{})
	locked.OnLost(func() { close(lost) })
	sender, err := newPool(t, url, 1).Begin(t.Context())
	must(t, err)
	defer sender.Rollback(context.Background()) //nolint:errcheck // it has changed nothing
	_, err = sender.Exec(t.Context(), `SELECT FROM gyre_threads WHERE id = 'locked' FOR NO KEY UPDATE`)
	must(t, err)
	<-lost
	must(t, other.Append(t.Context(), letters(1, "a")))
}

func TestAFailOverThatLosesRowsLeavesNoGap(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	db := mustOpen(t, url)
	claim := mustClaim(t, db, "t")
	must(t, claim.Append(t.Context(), letters(1, "ab")))
	execute(t, newPool(t, url, 1), `DELETE FROM gyre_rows WHERE data = 'b'`)
	if err := claim.Append(t.Context(), letters(3, "c")); !errors.Is(err, checkpoint.ErrClaimLost) {
		t.Errorf("got %v, want ErrClaimLost", err)
	}
	wantLetters(t, db, "t", "a")
}

func TestConnectionsDropBetweenSteps(t *testing.T) {
	network := newProxy(t, testenv.Postgres(t))
	db := mustOpen(t, network.url)
	claim := mustClaim(t, db, "t")
	must(t, claim.Append(t.Context(), letters(1, "a")))
	network.down.Store(true)
	network.dropConnections()
	time.AfterFunc(200*time.Millisecond, func() { network.down.Store(false) })
	must(t, claim.Append(t.Context(), letters(2, "b")))
	network.dropConnections()
	wantLetters(t, db, "t", "ab")
}

func TestLongOutageEndsTheClaim(t *testing.T) {
	t.Parallel()
	network := newProxy(t, testenv.Postgres(t))
	db := mustOpen(t, network.url, ClaimLifetime(time.Second))
	claim := mustClaim(t, db, "t")
	lost := make(chan struct{})
	claim.OnLost(func() { close(lost) })
	network.down.Store(true)
	network.dropConnections()
	if _, err := db.Read(t.Context(), "t", 2, 1); err == nil {
		t.Error("a thread that can't be read was taken for empty")
	}
	<-lost
	network.down.Store(false)
	if err := claim.Append(t.Context(), letters(1, "a")); !errors.Is(err, checkpoint.ErrClaimLost) {
		t.Errorf("got %v, want ErrClaimLost", err)
	}
}

// holdInserts makes appends hang after their claim was checked. It returns
// functions to wait until so many do, and to let them commit.
func holdInserts(t *testing.T, admin *pgxpool.Pool) (await func(int), release func()) {
	execute(t, admin, `
		CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
		CREATE TRIGGER hold AFTER INSERT ON gyre_rows FOR EACH ROW EXECUTE FUNCTION hold();
		SELECT pg_advisory_lock(1)`)
	await = func(want int) {
		const waiting = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		for n := 0; n < want; time.Sleep(5 * time.Millisecond) {
			must(t, admin.QueryRow(ctx, waiting).Scan(&n))
		}
	}
	return await, func() { execute(t, admin, `SELECT pg_advisory_unlock(1)`) }
}

func TestNextHolderSeesASlowCommit(t *testing.T) {
	url := testenv.Postgres(t)
	db, admin := mustOpen(t, url), newPool(t, url, 1)
	slow := mustClaim(t, db, "t")
	await, release := holdInserts(t, admin)
	appended := make(chan error)
	go func() { appended <- slow.Append(t.Context(), letters(1, "a")) }()
	await(1)
	execute(t, admin, `UPDATE gyre_threads SET expires = 1`)
	if _, err := db.Claim(t.Context(), "t"); !errors.Is(err, checkpoint.ErrBusy) {
		t.Errorf("claiming during a commit gave %v, want ErrBusy", err)
	}
	release()
	must(t, <-appended)
	if last := mustClaim(t, db, "t").Thread().Last; last != 1 {
		t.Errorf("the next holder starts after row %d, want 1", last)
	}
}

func TestAppendsThatShareAStatementHaveTheirOwnOutcomes(t *testing.T) {
	t.Parallel()
	for _, withFault := range []bool{false, true} {
		url := testenv.Postgres(t)
		db, admin := mustOpenPool(t, newPool(t, url, 1)), newPool(t, url, 1)
		stale := mustClaim(t, db, "taken")
		execute(t, admin, `UPDATE gyre_threads SET expires = 1; ALTER TABLE gyre_rows ADD CHECK (data <> 'x')`)
		first, heir, other := mustClaim(t, db, "first"), mustClaim(t, db, "taken"), mustClaim(t, db, "other")
		await, release := holdInserts(t, admin)
		var group sync.WaitGroup
		try := func(claim checkpoint.Claim, text, want string) {
			group.Go(func() {
				if err := claim.Append(t.Context(), letters(1, text)); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("appending %q gave %v, want %s", text, err, want)
				}
			})
		}
		try(first, "a", "<nil>")
		await(1)
		try(stale, "old", "lost")
		try(heir, "bc", "<nil>")
		if withFault {
			try(other, "x", "check constraint")
		}
		time.Sleep(100 * time.Millisecond) // they pass apart too, if they have not queued by then
		release()
		group.Wait()
		var stored string
		must(t, admin.QueryRow(t.Context(), `SELECT string_agg(convert_from(data, 'UTF8'), '' ORDER BY data) FROM gyre_rows`).Scan(&stored))
		if stored != "abc" {
			t.Errorf("the rows are %q", stored)
		}
	}
}

func TestThreadsUseTheWholePoolAndClaimsSurviveIt(t *testing.T) {
	t.Parallel()
	const size, lifetime = 8, 5 * time.Second
	url := testenv.Postgres(t)
	pool := newPool(t, url, size)
	db := mustOpenPool(t, pool, ClaimLifetime(lifetime))
	var claims []checkpoint.Claim
	for i := range 100 {
		claims = append(claims, mustClaim(t, db, strconv.Itoa(i)))
	}
	await, release := holdInserts(t, newPool(t, url, 1))
	var group sync.WaitGroup
	for i, claim := range claims {
		group.Go(func() {
			if err := claim.Append(t.Context(), letters(1, "a")); err != nil {
				t.Error(err)
			}
		})
		if i < size {
			await(i + 1) // each overtakes those that hang
		}
	}
	time.Sleep(lifetime + lifetime/4)
	release()
	group.Wait()
	var rows, commits int
	must(t, pool.QueryRow(t.Context(), `SELECT count(*), count(DISTINCT xmin::text) FROM gyre_rows`).Scan(&rows, &commits))
	if rows != len(claims) || commits != size+1 {
		t.Errorf("%d rows took %d commits, want one for all that waited", rows, commits)
	}
	must(t, db.Close())
	must(t, pool.Ping(t.Context())) // it is still the caller's
}

func TestNewerSchemaIsRefused(t *testing.T) {
	url := testenv.Postgres(t)
	pool := newPool(t, url, 1)
	mustOpenPool(t, pool)
	execute(t, pool, `DROP TABLE gyre_rows; INSERT INTO gyre_migrations (version_id, is_applied) VALUES (999, true)`)
	if _, err := Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), "newer version of Gyre") {
		t.Errorf("got %v, want a refusal", err)
	}
	execute(t, pool, `CREATE TABLE gyre_rows ()`) // Open didn't
}

type flatEmbedder struct{}

func (flatEmbedder) Name() string { return "flat" }

func (flatEmbedder) Embed(context.Context, []string) ([][]float32, error) {
	return [][]float32{{1, 1}}, nil
}

func TestOnlySearchByMeaningNeedsPgvector(t *testing.T) {
	url := testenv.Postgres(t)
	admin := newPool(t, url, 1)
	execute(t, admin, `GRANT CREATE ON SCHEMA public TO pg_monitor`)
	// This built-in role may not install extensions.
	pool := newPool(t, url, 1)
	execute(t, pool, `SET ROLE pg_monitor`)
	memory := mustOpenPool(t, pool).Store(store.WithEmbedder(flatEmbedder{}))
	must(t, memory.Put(t.Context(), []string{"n"}, "k", "text"))
	if _, err := memory.Search(t.Context(), store.Query{Text: "text"}); err == nil || !strings.Contains(err.Error(), "pgvector") {
		t.Errorf("got %v, want an error that names pgvector", err)
	}
	for _, text := range []string{"", "text"} {
		if text != "" {
			execute(t, admin, `CREATE SCHEMA "Extras"; GRANT USAGE ON SCHEMA "Extras" TO PUBLIC; CREATE EXTENSION vector SCHEMA "Extras"`)
		}
		if items, err := memory.Search(t.Context(), store.Query{Text: text}); err != nil || len(items) != 1 {
			t.Errorf("searching for %q found %v (%v)", text, items, err)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	host, port, _ := net.SplitHostPort(closed.Addr().String())
	for url, want := range map[string]string{
		"":                               "empty",
		"postgres://ada:hunter2@ADDR/db": "refused",
		"postgres://ADDR/db?user=a@b&password=hunter2": "refused",
		"postgres://ada:hunter2@ADDR/db?sslmode=maybe": "TLS",
		"postgres://ada:hunter2%zz@ADDR/db":            "not valid",
		"postgres://ada:1/hunter2@ADDR/db":             "%2F",
		"postgres://ada:x@hunter2@ADDR/db":             "%40",
		"postgres://ada:hunter2#x@ADDR/db":             "%23",
		"mysql://ada:hunter2@ADDR/db":                  "postgres://",
		"host=HOST port=PORT password=hunter2":         "refused",
		"host=HOST port=PORT password='x hunter2":      "not valid",
		"host=HOST port=PORT password = x hunter2":     "not valid",
	} {
		filled := strings.NewReplacer("ADDR", closed.Addr().String(), "HOST", host, "PORT", port).Replace(url)
		_, err := Open(t.Context(), filled)
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error that says %q and has no password", url, err, want)
		}
	}
}
