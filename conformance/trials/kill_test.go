package trials

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

var killCount = flag.Int("kills", 500, "how many processes TestKill kills on each database; other trials kill a quarter as many")

const victimClaims = 500 * time.Millisecond

// victim goes on with jobs, each given as KIND-NUMBER:CALL, and prints what happens.
func victim(location string, args []string) {
	db := open(location, must(time.ParseDuration(args[0])))
	jobs := newJobs(db, db, printWork)
	var all sync.WaitGroup
	for _, arg := range args[1:] {
		thread, first, _ := strings.Cut(arg, ":")
		all.Go(func() {
			for _, call := range jobs[kindOf(thread)][must(strconv.Atoi(first)):] {
				outcome, err := call(context.Background(), thread)
				if errors.Is(err, checkpoint.ErrClaimLost) {
					return // a busy machine can outlast so short a claim
				} else if err != nil {
					outcome = strconv.Quote(err.Error())
				}
				fmt.Println("outcome", thread, "-", outcome)
			}
		})
	}
	all.Wait()
}

func printWork(thread, name, taskID string, recorded bool) {
	fmt.Println(map[bool]string{false: "start", true: "repeat"}[recorded], thread, name, taskID)
}

func kindOf(thread string) string { return thread[:strings.IndexByte(thread, '-')] }

// A tally is what the victims have printed.
type tally struct {
	*testing.T
	want         map[string][]string
	acknowledged map[string]int    // calls, by thread
	taskIDs      map[string]string // by thread and name of work
	restarts     int
	address      *atomic.Value // of a victim that serves
}

func (t *tally) read(line string) {
	fields := strings.SplitN(line, " ", 4)
	what, thread, name, detail := fields[0], fields[1], fields[2], fields[3]
	switch what {
	case "address":
		t.address.Store(detail)
	case "repeat":
		t.Errorf("%s: %s ran again though its result was stored", thread, name)
	case "start":
		if id, seen := t.taskIDs[thread+name]; seen {
			if t.restarts++; id != detail {
				t.Errorf("%s: the id of %s changed from %s to %s", thread, name, id, detail)
			}
		}
		t.taskIDs[thread+name] = detail
	case "outcome":
		call := t.acknowledged[thread]
		if want := t.want[kindOf(thread)][call]; detail != want {
			t.Errorf("%s, call %d:\n got %s\nwant %s", thread, call, detail, want)
		}
		t.acknowledged[thread]++
	}
}

func (t *tally) finished(thread string) bool {
	return t.acknowledged[thread] == len(t.want[kindOf(thread)])
}

func (t *tally) job(thread string) string { return fmt.Sprint(thread, ":", t.acknowledged[thread]) }

// TestKill kills processes in the midst of several jobs, which later ones take
// over. Each call must end as it does in an unbroken run.
func TestKill(t *testing.T) {
	eachDatabase(t, func(t *testing.T, location string) {
		seen := &tally{T: t, want: unbroken(t), acknowledged: map[string]int{}, taskIDs: map[string]string{}}
		moments := rand.New(rand.NewPCG(1, 2))
		cutOff := map[string]time.Time{} // when each unfinished thread's process died
		threads, kills := 0, 0
		for kills < sized(8, *killCount) && !t.Failed() {
			var batch []string
			for thread, at := range cutOff {
				if len(batch) < 3 && time.Since(at) > victimClaims {
					batch = append(batch, thread)
				}
			}
			for ; len(batch) < 3; threads++ {
				batch = append(batch, fmt.Sprint(jobKinds[threads%len(jobKinds)], "-", threads))
			}
			args := []string{victimClaims.String()}
			for _, thread := range batch {
				args = append(args, seen.job(thread))
			}
			process := spawn(t, "victim", location, args...)
			for lines := 1 + moments.IntN(16); lines > 0 && process.output.Scan(); lines-- {
				seen.read(process.output.Text())
			}
			time.Sleep(time.Duration(moments.IntN(2000)) * time.Microsecond)
			_ = process.Process.Kill() // it may have finished
			if !seen.outlive(process) {
				kills++
			}
			for _, thread := range batch {
				if cutOff[thread] = time.Now(); seen.finished(thread) {
					delete(cutOff, thread)
				}
			}
		}

		args := []string{"30s"}
		for thread := range cutOff {
			args = append(args, seen.job(thread))
		}
		seen.outlive(spawn(t, "victim", location, args...))
		for thread := range cutOff {
			if !seen.finished(thread) {
				t.Errorf("%s did not finish", thread)
			}
		}
		t.Logf("%d kills, %d threads, %d pieces of work, %d restarts of one in flight", kills, threads, len(seen.taskIDs), seen.restarts)
	})
}

// outlive reads the rest of a process's output, and reports whether it ended by itself.
func (t *tally) outlive(process child) bool {
	for process.output.Scan() {
		t.read(process.output.Text())
	}
	err := process.Wait()
	if process.ProcessState.Exited() && err != nil {
		t.Errorf("the process failed: %v", err)
	}
	return process.ProcessState.Exited()
}
