package trials

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gyregraph/gyre/conformance/errands"
)

// errandEvery says with which visits a client also comes through the inbox or a protocol.
const errandEvery = 5

var (
	soakTime = flag.Duration("soak", 20*time.Minute, "how long the soak's visits take in all")
	soakPace = flag.Duration("pace", 100*time.Millisecond, "the time between two of those visits")
)

// TestSoak sends a server visits at a fixed rate. What it holds must level off,
// and it must let go of everything once they stop.
func TestSoak(t *testing.T) {
	eachDatabase(t, func(t *testing.T, location string) {
		srv := spawn(t, "server", location)
		defer func() { _, _ = srv.Process.Kill(), srv.Wait() }()
		if !srv.output.Scan() {
			t.Fatal("the server did not start")
		}
		base := srv.output.Text()
		ask := func(method, path string) string {
			v := &visitor{ctx: t.Context(), base: base}
			text := v.expect("", method, path, "")
			if v.err != nil {
				t.Fatal(v.err)
			}
			return strings.TrimSpace(text)
		}
		measure := func() (s sample) {
			if err := json.Unmarshal([]byte(ask("GET", "/sample")), &s); err != nil {
				t.Fatal(err)
			}
			s.Disk = diskUse(t, addressOf(location))
			return s
		}

		idle, count := measure(), sized(2*len(visits), int(*soakTime / *soakPace))
		var samples []sample
		var clients sync.WaitGroup
		defer clients.Wait()
		pace := time.Tick(*soakPace)
		runner := &errands.Runner{URL: func() string { return base }}
		for n := range count {
			<-pace
			clients.Go(func() {
				if err := visit(t.Context(), base, n); err != nil {
					t.Error(err)
				}
			})
			if n%errandEvery == 0 {
				clients.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
					defer cancel()
					if err := runner.Run(ctx); err != nil {
						t.Error(err)
					}
				})
			}
			if long && (n+1)%max(count/40, 1) == 0 {
				samples = append(samples, measure())
				t.Logf("after %d visits: %+v", n+1, samples[len(samples)-1])
			}
		}
		clients.Wait()
		if long {
			requireLevel(t, samples)
		}

		const pooled = 8 // the database's connections may each keep a goroutine
		for deadline := time.Now().Add(soakLifetime + time.Minute); ; time.Sleep(time.Second / 2) {
			threads := ask("POST", "/threads/count")
			if threads == "0" && measure().Goroutines <= idle.Goroutines+pooled {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s threads are left, and the server holds %+v, from %+v at first", threads, measure(), idle)
			}
		}
		t.Logf("%d visits and %v; before them %+v, after them %+v", count, runner, idle, measure())
	})
}

// requireLevel compares the last quarter of the samples with the second. Growth
// at a steady rate from nothing would make it 2.3 times as much.
func requireLevel(t *testing.T, samples []sample) {
	for name, of := range map[string]func(sample) int64{
		"goroutines": func(s sample) int64 { return s.Goroutines },
		"heap":       func(s sample) int64 { return s.Heap },
		"disk":       func(s sample) int64 { return s.Disk },
	} {
		median := func(quarter int) int64 {
			var values []int64
			for _, s := range samples[len(samples)*(quarter-1)/4 : len(samples)*quarter/4] {
				values = append(values, of(s))
			}
			slices.Sort(values)
			return values[len(values)/2]
		}
		t.Logf("%s by quarter: %d, %d, %d, %d", name, median(1), median(2), median(3), median(4))
		if median(4) > median(2)*5/4 {
			t.Errorf("%s did not level off", name)
		}
	}
}

func diskUse(t *testing.T, location string) (bytes int64) {
	if !onPostgres(location) {
		for _, file := range must(filepath.Glob(location + "*")) {
			bytes += must(os.Stat(file)).Size()
		}
		return bytes
	}
	conn := must(pgx.Connect(t.Context(), location))
	defer conn.Close(t.Context())
	const query = `SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables`
	if err := conn.QueryRow(t.Context(), query).Scan(&bytes); err != nil {
		t.Fatal(err)
	}
	return bytes
}
