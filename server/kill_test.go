package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre/server"
)

const victimSteps = 4

func TestMain(m *testing.M) {
	if location := os.Getenv("GYRE_VICTIM_DB"); location != "" {
		victim(location, os.Getenv("GYRE_VICTIM_JOURNAL"), must(time.ParseDuration(os.Getenv("GYRE_VICTIM_CLAIMS"))))
	}
	os.Exit(m.Run())
}

// victim serves until it is killed, and notes each start of a node in a file.
func victim(location, journal string, claimLifetime time.Duration) {
	file := must(os.OpenFile(journal, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	var steps []func(context.Context, *notes) (string, error)
	for i := range victimSteps {
		steps = append(steps, func(_ context.Context, s *notes) (string, error) {
			line := fmt.Sprint(s.Label, ":", i+1)
			_, err := fmt.Fprintln(file, line)
			time.Sleep(rand.N(10 * time.Millisecond))
			return line, err
		})
	}
	srv := must(server.New(must(openDB(location, claimLifetime)), chain("steps", steps...), server.Logger(slog.New(slog.DiscardHandler))))
	listener := must(srv.Listen("127.0.0.1:0"))
	fmt.Printf("http://%s\n", listener.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends with the test, however that does
		os.Exit(1)
	}()
	panic(srv.Serve(context.Background(), listener))
}

func spawn(t *testing.T, location, journal, claimLifetime string) (c client, kill func()) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), "GYRE_VICTIM_DB="+location, "GYRE_VICTIM_JOURNAL="+journal, "GYRE_VICTIM_CLAIMS="+claimLifetime)
	cmd.Stderr = os.Stderr
	must(cmd.StdinPipe())
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	return client{t: t, url: strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))}, kill
}

// TestKill kills a server at random moments while clients queue runs on a few
// threads. GYRE_KILLS sets how often.
func TestKill(t *testing.T) {
	kills, err := strconv.Atoi(os.Getenv("GYRE_KILLS"))
	if err != nil {
		kills = 5
	}
	onBoth(t, func(t *testing.T, location string) {
		journal := filepath.Join(t.TempDir(), "journal")
		moments := rand.New(rand.NewPCG(1, 2))
		var mu sync.Mutex
		acknowledged := map[string][]string{} // the paths of runs, by thread
		var labels atomic.Int32
		var cutOff bool // an acknowledged run, which on a slow machine may take more kills

		for n := 0; n < kills || !cutOff && n < kills+50; n++ {
			var owed []string // the labels of this round's acknowledged runs
			c, kill := spawn(t, location, journal, "500ms")
			threads := []string{c.thread(), c.thread(), c.thread(), c.thread()}
			var load sync.WaitGroup
			underWay := make(chan struct{}, len(threads))
			for _, thread := range threads {
				load.Go(func() {
					for i := range 6 {
						label := fmt.Sprint("r", labels.Add(1))
						body := fmt.Sprintf(`{"assistant_id": "steps", "input": {"label": %q}, "stream_mode": ["updates"]}`, label)
						status, text, err := c.try("POST "+thread+"/runs", body)
						if i == 0 {
							underWay <- struct{}{}
						}
						if err != nil || status != 200 {
							return
						}
						mu.Lock()
						acknowledged[thread] = append(acknowledged[thread], thread+"/runs/"+doc(text).text("run_id"))
						owed = append(owed, label)
						mu.Unlock()
						time.Sleep(15 * time.Millisecond)
					}
				})
			}
			<-underWay
			time.Sleep(time.Duration(moments.IntN(150)) * time.Millisecond)
			kill()
			load.Wait()
			starts := string(must(os.ReadFile(journal)))
			cutOff = cutOff || slices.ContainsFunc(owed, func(label string) bool {
				return strings.Contains(starts, label+":1") && !strings.Contains(starts, fmt.Sprint(label, ":", victimSteps))
			})
		}

		c, _ := spawn(t, location, journal, "10s")
		resumed := 0
		for thread, runs := range acknowledged {
			c.until(thread, "status", `"idle"`)
			// A run whose acknowledgement was lost may be there too, but then whole.
			stored := c.ok("GET "+thread+"/runs?limit=100", "")
			var want []any
			for _, label := range slices.Backward(stored.get("*.kwargs.input.label").([]any)) {
				for i := range victimSteps {
					want = append(want, fmt.Sprint(label, ":", i+1))
				}
			}
			same(t, c.ok("GET "+thread, "").get("values.log"), any(want))
			for _, run := range runs {
				resumed += checkSurvivor(t, c, run)
			}
		}
		if resumed == 0 {
			t.Error("no kill hit a run that was under way")
		}

		// The node that a kill cut off starts again, but none before it.
		reached := map[string]string{}
		for line := range strings.FieldsSeq(string(must(os.ReadFile(journal)))) {
			label, step, _ := strings.Cut(line, ":")
			if step < reached[label] {
				t.Errorf("%s ran again after step %s", line, reached[label])
			}
			reached[label] = step
		}
	})
}

// checkSurvivor checks a run and its stream, and returns 1 if it took several attempts.
func checkSurvivor(t *testing.T, c client, run string) int {
	view, events := c.ok("GET "+run, ""), c.replay(run, "-1")
	view.is(t, "status", `"success"`)
	var want []string
	for i := range victimSteps {
		want = append(want, fmt.Sprintf(`{"%d":{"log":["%s:%[1]d"]}}`, i+1, view.text("kwargs.input.label")))
	}
	same(t, dataOf(events, "updates"), want)
	starts := dataOf(events, "metadata")
	if doc(starts[len(starts)-1]).text("attempt") == "1" {
		return 0
	}
	return 1
}
