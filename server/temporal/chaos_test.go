//go:build unix

package temporal_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gyregraph/gyre/conformance/errands"
	"github.com/gyregraph/gyre/internal/sqldb"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/temporal/internal/rig"
)

const (
	runsPerThread = 3
	maxThreads    = 40 // under way at once, so that a slow machine builds no endless backlog
	maxRecovery   = 30 * time.Second
	errandsAtOnce = 16
)

var chaosRounds = flag.Int("rounds", 1, "how often TestChaos does each fault; with more than one, it makes 400 runs for each")

// A trial is a cluster under load, and what has been seen of it.
type trial struct {
	*cluster
	kills, freezes []blow

	mu      sync.Mutex
	threads []reply
	streams map[string][]event // of the acknowledged runs, by id
	rejoins int
}

// A blow is what was done to a worker, and when.
type blow struct {
	pid int
	at  time.Time
}

// TestChaos breaks each part of a cluster in turn while runs arrive at a steady
// rate, also through the inbox and each protocol. Its database is encrypted.
func TestChaos(t *testing.T) {
	rounds := *chaosRounds
	least, pace := 100, 500*time.Millisecond
	if rounds > 1 {
		least, pace = 400*rounds, 250*time.Millisecond
	}
	c := &trial{cluster: newServices(t), streams: map[string][]event{}}
	c.key = []byte("not a secret: it is for a trial.")
	c.populate(3, 100)
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(rounds)*3*time.Minute)
	var load sync.WaitGroup
	defer load.Wait()
	defer cancel()

	over, room := make(chan struct{}), semaphore.NewWeighted(maxThreads)
	load.Go(func() {
		for tick := time.Tick(pace); ctx.Err() == nil; <-tick {
			select {
			case <-over:
				if c.acknowledged() >= least {
					return
				}
			default:
			}
			if room.TryAcquire(1) {
				load.Go(func() {
					defer room.Release(1)
					c.converse(ctx)
				})
			}
		}
	})
	runner := &errands.Runner{URL: func() string { return string(c.api) }}
	for range errandsAtOnce {
		load.Go(func() { runErrands(ctx, t, runner, over) })
	}
	for round := range rounds {
		// The load builds up, and a killed worker's runs don't queue behind the last outage's.
		time.Sleep(time.Duration(min(3+12*round, 15)) * time.Second)
		c.breakEverything(round)
	}
	close(over)
	load.Wait()
	check(t, ctx.Err())
	c.verify()
	t.Log(runner)
}

func runErrands(ctx context.Context, t *testing.T, runner *errands.Runner, over <-chan struct{}) {
	for ctx.Err() == nil {
		if err := runner.Run(ctx); err != nil {
			t.Error(err)
		}
		select {
		case <-over:
			return
		case <-time.After(time.Second):
		}
	}
}

func (c *trial) acknowledged() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.streams)
}

// converse queues some runs on a new thread, and follows those that are acknowledged.
func (c *trial) converse(ctx context.Context) {
	thread := reply{Thread: uid.Ordered()}
	var following sync.WaitGroup
	defer following.Wait()
	for i := range runsPerThread {
		body := order(job{Label: fmt.Sprint(thread.Thread, "/", i), MS: 500}, `"if_not_exists": "create"`)
		run, err := call[reply](ctx, c.api, "POST "+thread.threadPath()+"/runs", body)
		if err != nil {
			continue
		}
		following.Go(func() {
			events, rejoins := c.follow(ctx, run)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.streams[run.Run], c.rejoins = events, c.rejoins+rejoins
			if !slices.ContainsFunc(c.threads, func(other reply) bool { return other.Thread == thread.Thread }) {
				c.threads = append(c.threads, thread)
			}
		})
	}
}

// breakEverything does each fault once. The second round's outage of Postgres
// outlasts all claims, and in the third Temporal loses its data.
func (c *trial) breakEverything(round int) {
	t, ctx := c.t, c.t.Context()
	victim := c.busyWorker()
	victim.Stop(syscall.SIGKILL)
	c.kills = append(c.kills, blow{victim.PID(), time.Now()})
	check(t, victim.Start(ctx))

	victim = c.busyWorker()
	victim.Signal(syscall.SIGSTOP)
	c.freezes = append(c.freezes, blow{victim.PID(), time.Now()})
	thaw := time.After(sqldb.DefaultClaimLifetime + 8*time.Second)
	for _, api := range c.apis {
		time.Sleep(3 * time.Second)
		api.Stop(syscall.SIGKILL)
		check(t, api.Start(ctx))
	}
	<-thaw
	victim.Signal(syscall.SIGCONT)

	c.busyWorker()
	c.postgres.Crash()
	if round == 1 {
		time.Sleep(sqldb.DefaultClaimLifetime + 2*time.Second)
	}
	check(t, c.postgres.Start(ctx))

	victim = c.busyWorker()
	victim.Stop(syscall.SIGTERM)
	check(t, victim.Start(ctx))

	c.busyWorker()
	if c.temporal.Stop(syscall.SIGKILL); round == 2 {
		check(t, c.temporal.Wipe())
	}
	check(t, c.temporal.Start(ctx))
	c.busyWorker()
}

// busyWorker waits for a worker to begin a run, and returns it.
func (c *trial) busyWorker() (worker *rig.Process) {
	time.Sleep(time.Second)
	seen := len(c.journal.read())
	eventually(c.t, "a worker begins a run", func() bool {
		for _, s := range slices.Backward(c.journal.read()[seen:]) {
			if i := slices.IndexFunc(c.workers, func(p *rig.Process) bool { return p.PID() == s.PID }); i >= 0 && s.Step == 1 {
				worker = c.workers[i]
				return true
			}
		}
		return false
	})
	return worker
}

// tally counts what the faults did.
type tally struct {
	stored, resumed, cutOff, stale, orphaned int
	slowest                                  []time.Duration // recovery after each kill
}

func (c *trial) verify() {
	t := c.t
	starts := map[string][]start{}
	for _, s := range c.journal.read() {
		starts[s.Label] = append(starts[s.Label], s)
	}
	n := tally{slowest: make([]time.Duration, len(c.kills))}
	found := 0
	for _, thread := range c.threads {
		// A run whose acknowledgement was lost may be there too, but then whole.
		eventually(t, "the thread is idle", func() bool { return c.ok(t, "GET "+thread.threadPath(), "").Status == "idle" })
		log := c.ok(t, "GET "+thread.threadPath(), "").Values.Log
		runs := must(call[[]reply](t.Context(), c.api, "GET "+thread.threadPath()+"/runs", ""))
		if len(log) != stepCount*len(runs) {
			t.Errorf("%d runs left the log %q", len(runs), log)
			continue
		}
		slices.Reverse(runs)
		for i, run := range runs {
			entries := log[i*stepCount:][:stepCount]
			if n.stored++; run.Status != "success" {
				t.Errorf("%s ended as %s", run.runPath(), run.Status)
			}
			c.verifySteps(&n, run, entries, starts[run.Kwargs.Input.Label])
			if events, ok := c.streams[run.Run]; ok {
				found++
				c.verifyStream(&n, run, entries, events)
			}
		}
	}
	if found != len(c.streams) {
		t.Errorf("%d runs were acknowledged, but only %d are there", len(c.streams), found)
	}
	if n.orphaned == 0 || n.cutOff == 0 || c.rejoins == 0 {
		t.Error("the faults missed the runs")
	}
	t.Logf("%d runs acknowledged and %d stored, %d taken up again, %d steps cut off, %d begun late by a thawed worker, %d streams rejoined midway; "+
		"the %d runs of killed workers went on within %v",
		len(c.streams), n.stored, n.resumed, n.cutOff, n.stale, c.rejoins, n.orphaned, n.slowest)
}

// verifySteps checks that each step is in the state once, in order, and never began again after the start that counted.
func (c *trial) verifySteps(n *tally, run reply, entries []string, starts []start) {
	done, stale := 0, 0
	for _, s := range starts {
		switch {
		case done < stepCount && s.entry() == entries[done] && s.Step == done+1:
			done++
		case s.Step == done+1:
			n.cutOff++
		case stale == 0 && slices.ContainsFunc(c.freezes, func(b blow) bool { return b.pid == s.PID && b.at.After(run.Created) && b.at.Before(run.Updated) }):
			stale++ // it was frozen between two steps, and can't commit this one
		default:
			c.t.Errorf("step %d of %s began after step %d had finished: %v", s.Step, s.Label, done, starts)
		}
	}
	if n.stale += stale; done != stepCount {
		c.t.Errorf("%s left %q after the starts %v", run.runPath(), entries, starts)
	}

	for i, kill := range c.kills {
		next := slices.IndexFunc(starts, func(s start) bool { return s.At.After(kill.at) })
		before, wentOn := starts, run.Updated
		if next >= 0 {
			before, wentOn = starts[:next], starts[next].At
		}
		if len(before) > 0 && before[len(before)-1].PID == kill.pid && wentOn.After(kill.at) {
			n.orphaned++
			n.slowest[i] = max(n.slowest[i], wentOn.Sub(kill.at).Round(100*time.Millisecond))
			if wentOn.Sub(kill.at) > maxRecovery {
				c.t.Errorf("%s went on only %v after its worker was killed", run.runPath(), wentOn.Sub(kill.at))
			}
		}
	}
}

// verifyStream checks that what a client saw, however often it rejoined, is the unbroken stream and tells of each step once.
func (c *trial) verifyStream(n *tally, run reply, entries []string, events []event) {
	if replay, _ := c.follow(c.t.Context(), run); !slices.Equal(events, replay) {
		c.t.Errorf("%s streamed\n%v\nbut replays as\n%v", run.runPath(), events, replay)
	}
	var got, want []string
	for i, entry := range entries {
		want = append(want, fmt.Sprintf(`{"%d":{"log":[%q]}}`, i+1, entry))
	}
	resumed := false
	for _, e := range events {
		switch e.Name {
		case "metadata":
			resumed = !strings.Contains(e.Data, `"attempt":1,`) && !strings.Contains(e.Data, `"attempt":1}`)
		case "end":
		default:
			got = append(got, e.Data)
		}
	}
	if resumed {
		n.resumed++
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("%s streamed %q, want %q", run.runPath(), got, want)
	}
}
