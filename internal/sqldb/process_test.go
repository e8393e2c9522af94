//go:build unix

package sqldb_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/store"
)

// lifetime is short enough to wait out, and long enough for a busy machine to renew.
const lifetime = 2 * time.Second

type database interface {
	checkpoint.Inbox
	ledger.Keeper
	io.Closer
	Store(...store.Option) *store.Store
}

func open(address string) (database, error) {
	lifetime := lifetime
	if os.Getenv("CHILD_ROLE") == "turns" {
		lifetime = time.Minute // eight processes can keep each other from a file for seconds
	}
	if strings.Contains(address, "://") {
		return postgres.Open(context.Background(), address, postgres.ClaimLifetime(lifetime))
	}
	return sqlite.Open(address, sqlite.ClaimLifetime(lifetime))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, address string) database {
	t.Helper()
	db, err := open(address)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// onEach runs a test on an empty database of each kind.
func onEach(t *testing.T, test func(t *testing.T, address string)) {
	t.Parallel()
	var kinds sync.WaitGroup // they mostly wait, so they overlap however few the cores
	for name, create := range map[string]func(testing.TB) string{
		"sqlite":    func(t testing.TB) string { return filepath.Join(t.TempDir(), "gyre.db") },
		"postgres":  testenv.Postgres,
		"pgbouncer": testenv.PgBouncer,
	} {
		kinds.Go(func() { t.Run(name, func(t *testing.T) { test(t, create(t)) }) })
	}
	kinds.Wait()
}

func row(seq int64) []checkpoint.Row {
	return []checkpoint.Row{{Seq: seq, Data: strconv.AppendInt(nil, seq, 10)}}
}

// await claims a thread as soon as it is free.
func await(ctx context.Context, db database, thread string) (checkpoint.Claim, error) {
	for {
		claim, err := db.Claim(ctx, thread)
		if !errors.Is(err, checkpoint.ErrBusy) {
			return claim, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// count returns the length of a thread, which must have no gap.
func count(t *testing.T, db database, thread string) int64 {
	t.Helper()
	page, err := db.Read(t.Context(), thread, math.MaxInt64, math.MaxInt)
	must(t, err)
	for i, row := range page.Rows {
		if want := strconv.Itoa(len(page.Rows) - i); string(row.Data) != want {
			t.Fatalf("row %s of %s holds %q", want, thread, row.Data)
		}
	}
	return int64(len(page.Rows))
}

// A child is this test program in another process, playing one of the roles.
type child struct {
	*exec.Cmd
	in  io.Writer
	out *bufio.Scanner
}

func start(t *testing.T, role, address string) *child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	cmd.Env = append(os.Environ(), "CHILD_ROLE="+role, "CHILD_DATABASE="+address, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	c := &child{cmd, in, bufio.NewScanner(out)}
	c.expect(t, "ready")
	return c
}

func (c *child) expect(t *testing.T, line string) {
	t.Helper()
	if !c.out.Scan() || c.out.Text() != line {
		t.Fatalf("the child said %q, want %q", c.out.Text(), line)
	}
}

func (c *child) proceed() { fmt.Fprintln(c.in) }

const turnsEach = 20

var roles = map[string]func(*testing.T, database){
	"encrypter": encryptHalf,
	// It takes turns on a thread of its own, and on one that all share.
	"turns": func(t *testing.T, db database) {
		for range turnsEach {
			for _, thread := range []string{strconv.Itoa(os.Getpid()), "shared"} {
				claim, err := await(t.Context(), db, thread)
				must(t, err)
				must(t, claim.Append(t.Context(), row(claim.Thread().Last+1)))
				must(t, claim.Release(t.Context(), nil))
			}
		}
		fmt.Println("done")
	},
	// It appends pairs of rows for ever, and reports each.
	"writer": func(t *testing.T, db database) {
		claim, err := db.Claim(t.Context(), "t")
		must(t, err)
		for seq := int64(2); ; seq += 2 {
			must(t, claim.Append(t.Context(), append(row(seq-1), row(seq)...)))
			fmt.Println(seq)
		}
	},
	// It holds three claims, and tries a write with each when told to.
	"holder": func(t *testing.T, db database) {
		var claims []checkpoint.Claim
		for _, thread := range []string{"taken", "lapsed", "idle"} {
			claim, err := db.Claim(t.Context(), thread)
			must(t, err)
			must(t, claim.Append(t.Context(), row(1)))
			claims = append(claims, claim)
		}
		lost := make(chan struct{})
		claims[2].OnLost(func() { close(lost) })
		fmt.Println("holding")
		_, _ = fmt.Scanln()
		fmt.Println(claims[0].Append(t.Context(), row(2)))
		fmt.Println(claims[1].Rewrite(t.Context(), 1, 0, nil))
		<-lost
		fmt.Println(claims[2].Release(t.Context(), nil))
	},
}

func TestChild(t *testing.T) {
	role := roles[os.Getenv("CHILD_ROLE")]
	if role == nil {
		return // the other tests run it, in processes of their own
	}
	fmt.Println("ready")
	_, _ = fmt.Scanln()
	role(t, mustOpen(t, os.Getenv("CHILD_DATABASE")))
}

func TestEightProcessesSetUpAndWriteAtOnce(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		var children []*child
		for range 8 {
			children = append(children, start(t, "turns", address))
		}
		for _, c := range children {
			c.proceed()
		}
		for _, c := range children {
			c.expect(t, "done")
		}
		db := mustOpen(t, address)
		if n := count(t, db, "shared"); n != 8*turnsEach {
			t.Errorf("the shared thread has %d turns, want %d", n, 8*turnsEach)
		}
		for _, c := range children {
			if n := count(t, db, strconv.Itoa(c.Process.Pid)); n != turnsEach {
				t.Errorf("a child's thread has %d turns, want %d", n, turnsEach)
			}
		}
	})
}

func TestKilledHolder(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		writer := start(t, "writer", address)
		writer.proceed()
		var acknowledged int64
		for writer.out.Scan() {
			if acknowledged += 2; acknowledged == 50 {
				must(t, writer.Process.Kill())
			}
		}
		db := mustOpen(t, address)
		claim, err := await(t.Context(), db, "t")
		must(t, err)
		last := claim.Thread().Last
		if acknowledged < 50 || last != acknowledged && last != acknowledged+2 || count(t, db, "t") != last {
			t.Errorf("%d rows were acknowledged, and the last is %d", acknowledged, last)
		}
		must(t, claim.Append(t.Context(), row(last+1)))
	})
}

func TestStalledHolderCannotCommit(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		db := mustOpen(t, address)
		holder := start(t, "holder", address)
		holder.proceed()
		holder.expect(t, "holding")
		must(t, holder.Process.Signal(syscall.SIGSTOP))
		time.Sleep(lifetime + lifetime/10)
		claim, err := await(t.Context(), db, "taken")
		must(t, err)

		holder.proceed()
		must(t, holder.Process.Signal(syscall.SIGCONT))
		for range 3 {
			holder.expect(t, checkpoint.ErrClaimLost.Error())
		}
		if taken, lapsed := count(t, db, "taken"), count(t, db, "lapsed"); taken != 1 || lapsed != 1 {
			t.Errorf("the threads have %d and %d rows, want 1 each", taken, lapsed)
		}
		must(t, claim.Append(t.Context(), row(2)))
	})
}

func TestClaimOutlastsThreeLifetimes(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		claim, err := mustOpen(t, address).Claim(t.Context(), "t")
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 3*lifetime)
		defer cancel()
		if _, err := await(ctx, mustOpen(t, address), "t"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("waiting for the thread ended with %v", err)
		}
		must(t, claim.Append(t.Context(), row(1)))
	})
}

func TestClosedDatabaseFails(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		db := mustOpen(t, address)
		claim, err := db.Claim(t.Context(), "t")
		must(t, err)
		must(t, db.Close())
		lost := make(chan struct{})
		claim.OnLost(func() { close(lost) })
		<-lost
		_, read := db.Read(t.Context(), "t", 2, 1)
		_, claimed := db.Claim(t.Context(), "other")
		for _, err := range []error{read, claimed, claim.Append(t.Context(), row(1))} {
			if err == nil || !strings.Contains(err.Error(), "closed") {
				t.Errorf("got %v, want an error that says closed", err)
			}
		}
	})
}

func TestNewsFromAnotherProcess(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		ctx := t.Context()
		sender := mustOpen(t, address)
		taken, err := mustOpen(t, address).Claim(ctx, "t")
		must(t, err)
		claim := taken.(checkpoint.InboxClaim)
		read := func(want int) {
			t.Helper()
			if !claim.HasNews() {
				t.Error("the claim has no news")
			}
			items, err := claim.Items(ctx)
			if err != nil || len(items) != want || claim.HasNews() {
				t.Errorf("read %d items (%v), want %d and no more news", len(items), err, want)
			}
		}

		must(t, sender.Send(ctx, "t", checkpoint.Item{}))
		must(t, claim.Append(ctx, append(row(1), row(2)...)))
		read(1)

		for want := 2; want <= 3; want++ { // the poll goes to sleep in between
			heard := make(chan struct{})
			stop := claim.Watch(func() { close(heard) })
			must(t, sender.Send(ctx, "t", checkpoint.Item{}))
			<-heard
			stop()
			read(want)
			time.Sleep(60 * time.Millisecond)
		}

		must(t, sender.Send(ctx, "t", checkpoint.Item{}))
		idle := &checkpoint.Summary{Status: checkpoint.Idle}
		must(t, claim.(checkpoint.Finisher).Finish(ctx, row(3), idle))
		must(t, claim.Release(ctx, idle))
		due, err := sender.List(ctx, checkpoint.Query{DueBy: time.Now()})
		if err != nil || len(due) != 1 || count(t, sender, "t") != 3 {
			t.Errorf("the threads that are due are %v (%v)", due, err)
		}
	})
}

func TestAnItemWakesTheServersThread(t *testing.T) {
	onEach(t, func(t *testing.T, address string) {
		const id = "00000000-0000-4000-8000-000000000001"
		ctx := t.Context()
		db := mustOpen(t, address)
		served := ledger.Of(db)
		now := time.Now()
		must(t, served.CreateThread(ctx, ledger.Thread{ID: id, Graph: "g", Created: now, Updated: now, StateUpdated: now}))
		wantWaking := func(when string) {
			t.Helper()
			work, err := served.Waking(ctx, time.Now())
			if err != nil || len(work) != 1 || work[0].Graph != "g" {
				t.Errorf("%s, the work is %v (%v)", when, work, err)
			}
		}
		must(t, db.Send(ctx, id, checkpoint.Item{}))
		wantWaking("after a send")

		claim, err := db.Claim(ctx, id)
		must(t, err)
		must(t, served.Change(ctx, id, nil, func(thread *ledger.Thread, _ ledger.Tx) error {
			thread.Due = time.Time{}
			thread.Next.At = time.Time{}
			return nil
		}))
		must(t, claim.Release(ctx, nil))
		wantWaking("after a run that did not see the item")
	})
}
