package gyre_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

const (
	// childRole makes the test binary a process for a test to kill. Its
	// arguments are a database, a thread and a number.
	childRole     = "GYRE_TEST_CHILD"
	claimLifetime = 2 * time.Second
)

// workflow has five steps, with parallel nodes, tasks and a subgraph. Each piece
// of work reports its name and id.
func workflow(report func(name, id string)) *gyre.Builder[S] {
	work := func(name string) gyre.NodeFunc[S] {
		return func(ctx context.Context, s *S) (gyre.Update, error) {
			report(name, gyre.TaskID(ctx))
			return gyre.Append(&s.Log, "done:"+name), nil
		}
	}
	task := gyre.NewTask("task", func(ctx context.Context, name string) (string, error) {
		report(name, gyre.TaskID(ctx))
		return "done:" + name, nil
	})
	return line(work("one"), work("two")).
		AddNode("tasks", func(ctx context.Context, s *S) (gyre.Update, error) {
			results, err := task.Map(ctx, []string{"x", "y"})
			return gyre.Append(&s.Log, results...), err
		}).
		AddSubgraph("sub", must(line(work("inner1"), work("inner2")).Compile())).
		AddNode("four", work("four")).AddNode("five", work("five")).
		AddEdge("b", "tasks").AddEdge("b", "sub").AddJoin([]string{"tasks", "sub"}, "four").AddEdge("four", "five")
}

var unbroken = []string{"in", "done:one", "done:two", "done:inner1", "done:inner2", "done:x", "done:y", "done:four", "done:five"}

func childMain(role string) int {
	ctx, db, id := context.Background(), connect(os.Args[1]), os.Args[2]
	n := must(strconv.Atoi(os.Args[3]))
	die := func() { _ = must(os.FindProcess(os.Getpid())).Kill(); select {} }
	var err error
	switch role {
	case "dies": // before or after its nth storage call, or in node four if n is 0
		var calls atomic.Int32
		count := func(string) {
			if int(calls.Add(1)) == n {
				die()
			}
		}
		graph := must(workflow(func(name, id string) {
			if fmt.Println(name, id); n == 0 && name == "four" {
				die()
			}
		}).Compile(gyre.WithSaver(spy{db, func(call string) error { count(call); return nil }, count})))
		_, err = graph.Thread(id).Invoke(ctx, say("in"), gyre.RunID("job"))
	case "pauses":
		pause(must(line(asks("q")).Compile(gyre.WithSaver(db))).Thread(id).Invoke(ctx, nothing))
		die()
	case "chats":
		thread := must(line(logs("reply")).Compile(gyre.WithSaver(db))).Thread(id)
		for i := 0; i < 25 && err == nil; i++ {
			_, err = thread.Invoke(ctx, say(fmt.Sprint(n, "-", i)), gyre.WaitIfBusy())
		}
	case "stalls":
		_, err = must(line(does(func(s *S) gyre.Update {
			fmt.Println("working")
			_, _ = io.ReadAll(os.Stdin)
			return gyre.Append(&s.Log, "stale")
		})).Compile(gyre.WithSaver(db))).Thread(id).Invoke(ctx, nothing)
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

func child(t *testing.T, role, address, thread string, n int) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), address, thread, strconv.Itoa(n))
	cmd.Env, cmd.Stderr = append(os.Environ(), childRole+"="+role, "GORACE=atexit_sleep_ms=0"), os.Stderr
	return cmd
}

// finishWorkflow finishes an interrupted run. What was recorded must not run
// again, and what was cut off must have the id that it had.
func finishWorkflow(t *testing.T, saver checkpoint.Saver, thread string, started map[string]string) {
	var recorded strings.Builder
	if err := threadlog.Export(t.Context(), saver, thread, &recorded); err != nil && !errors.Is(err, gyre.ErrNotFound) {
		t.Error(err)
	}
	graph := must(workflow(func(name, id string) {
		if strings.Contains(recorded.String(), `"done:`+name+`"`) || started[name] != "" && started[name] != id {
			t.Errorf("thread %s: %s ran again as %s, after %q", thread, name, id, started[name])
		}
	}).Compile(gyre.WithSaver(saver)))
	equal(t, must(graph.Thread(thread).Invoke(t.Context(), say("in"), gyre.RunID("job"), gyre.WaitIfBusy())).Log, unbroken)
}

func TestKilledAtEveryStorageCall(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		db := connectFor(t, address)
		var recoveries sync.WaitGroup
		defer recoveries.Wait()
		for n := 0; ; n++ {
			out, err := child(t, "dies", address, strconv.Itoa(n), n).Output()
			if err == nil && n > 12 {
				return
			}
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.Exited() {
				t.Fatalf("child %d was not killed: %v\n%s", n, err, out)
			}
			started := map[string]string{}
			for line := range strings.Lines(string(out)) {
				name, id, _ := strings.Cut(strings.TrimSpace(line), " ")
				started[name] = id
			}
			recoveries.Go(func() {
				// Once the dead holder's claim has ended, nothing of its can still land.
				_, _ = must(line(fails).Compile(gyre.WithSaver(db))).Thread(strconv.Itoa(n)).Invoke(t.Context(), nil, gyre.Answer("none", 0), gyre.WaitIfBusy())
				finishWorkflow(t, db, strconv.Itoa(n), started)
			})
		}
	})
}

func TestEveryStorageCallFailsInTurn(t *testing.T) {
	errDisk := errors.New("the disk is full")
	for n := 1; ; n++ {
		saver, started := checkpoint.NewMemory(), map[string]string{}
		var mu sync.Mutex
		var calls atomic.Int32
		graph := must(workflow(func(name, id string) { mu.Lock(); started[name] = id; mu.Unlock() }).Compile(gyre.WithSaver(spy{Saver: saver, before: func(string) error {
			return map[bool]error{true: errDisk}[int(calls.Add(1)) == n]
		}})))
		_, err := graph.Thread("t").Invoke(t.Context(), say("in"), gyre.RunID("job"))
		if int(calls.Load()) < n {
			return
		}
		wantError(t, err, errDisk, `thread "t"`)
		finishWorkflow(t, saver, "t", started)
	}
}

func TestFailedReadIsNotAnEmptyThread(t *testing.T) {
	saver := checkpoint.NewMemory()
	must(restartable(line(logs("a")), saver)().Invoke(t.Context(), nothing))
	before := exported(saver, "t")
	thread := restartable(line(does(func(*S) gyre.Update { t.Error("a node ran"); return nil })), spy{Saver: saver, before: func(call string) error {
		return map[string]error{"read": errBoom}[call]
	}})()
	for _, err := range []error{second(thread.Invoke(t.Context(), nothing)), second(thread.State(t.Context())), second(collect(thread.History(t.Context())))} {
		wantError(t, err, errBoom, `thread "t"`)
	}
	equal(t, exported(saver, "t"), before)
}

func TestQuestionOutlivesItsProcess(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		wantError(t, child(t, "pauses", address, "t", 0).Run(), nil)
		thread := restartable(line(asks("q")), connectFor(t, address))()
		equal(t, must(thread.Invoke(t.Context(), nil, gyre.Answer(must(thread.State(t.Context())).Questions[0].ID, "yes"))).Log, []string{"q:yes"})
	})
}

func TestTwoProcessesLoseNoTurn(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		var children sync.WaitGroup
		for n := range 2 {
			children.Go(func() {
				if out, err := child(t, "chats", address, "t", n).Output(); err != nil {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
		children.Wait()
		next := map[byte]int{}
		for turn := range slices.Chunk(must(restartable(line(fails), connectFor(t, address))().State(t.Context())).State.Log, 2) {
			equal(t, turn, []string{fmt.Sprintf("%c-%d", turn[0][0], next[turn[0][0]]), "reply"})
			next[turn[0][0]]++
		}
		equal(t, next, map[byte]int{'0': 25, '1': 25})
	})
}

func TestLongNodeKeepsItsClaim(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		rival := restartable(line(fails), connectFor(t, address))()
		out := must(restartable(line(does(func(s *S) gyre.Update {
			for range 7 {
				time.Sleep(claimLifetime / 2)
				wantError(t, second(rival.Invoke(t.Context(), nil)), gyre.ErrBusy)
			}
			return gyre.Add(&s.Total, 1)
		})), connectFor(t, address))().Invoke(t.Context(), nothing))
		equal(t, out.Total, 1)
	})
}

func TestStalledProcessCannotCommit(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		db, cmd := connectFor(t, address), child(t, "stalls", address, "t", 0)
		release, output := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
		equal(t, cmd.Start(), nil)
		equal(t, must(output.ReadString('\n')), "working\n")
		equal(t, cmd.Process.Signal(syscall.SIGSTOP), nil)
		thread := restartable(line(logs("fresh")), db)
		must(thread().Invoke(t.Context(), nil, gyre.WaitIfBusy()))
		equal(t, errors.Join(cmd.Process.Signal(syscall.SIGCONT), release.Close()), nil)
		wantError(t, errors.Join(errors.New(string(must(io.ReadAll(output)))), cmd.Wait()), nil, checkpoint.ErrClaimLost.Error())
		equal(t, must(thread().State(t.Context())).State.Log, []string{"fresh"})
	})
}
