//go:build unix

package temporal_test

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/temporal/internal/rig"
)

// Each benchmark does a fixed amount of work: run them with -benchtime 1x.

// BenchmarkWorkers measures the throughput of runs that wait 3 s, on workers with four slots each.
func BenchmarkWorkers(b *testing.B) {
	const slots, waves = 4, 8
	var one float64
	for _, workers := range []int{1, 4} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			c := newServices(b).populate(workers, slots)
			c.ok(b, "POST /runs/wait", order(job{}))
			clients := 2 * workers * slots // so that a run is always waiting
			var left atomic.Int64
			left.Store(int64(workers * slots * waves))
			began := time.Now()
			var load sync.WaitGroup
			for range clients {
				load.Go(func() {
					for left.Add(-1) >= 0 {
						if out, err := call[reply](b.Context(), c.api, "POST /runs/wait", order(job{MS: 1000})); len(out.Log) != stepCount {
							b.Error(out, err)
						}
					}
				})
			}
			load.Wait()
			rate := float64(workers*slots*waves) / time.Since(began).Seconds()
			b.ReportMetric(0, "ns/op")
			if b.ReportMetric(rate, "runs/s"); workers == 1 {
				one = rate
			} else if one > 0 {
				b.ReportMetric(rate/one, "times-one")
			}
		})
	}
}

// turn streams a reply on a new thread, and returns when its first token and its end came.
func (a api) turn(b *testing.B, words, tokenMS int) (first, end time.Duration) {
	body := fmt.Sprintf(`{"assistant_id": "echo", "if_not_exists": "create", "stream_mode": ["messages-tuple"], "context": {"token_ms": %d},
		"input": {"messages": [{"type": "human", "content": %q}]}}`, tokenMS, strings.Repeat("word ", words))
	began := time.Now()
	err := a.stream(b.Context(), "POST /threads/"+uid.Ordered()+"/runs/stream", body, "", func(e event) bool {
		if e.Name == "messages" && first == 0 {
			first = time.Since(began)
		}
		return e.Name != "end"
	})
	if err != nil || first == 0 {
		b.Error("the stream broke or had no token: ", err)
	}
	return first, time.Since(began)
}

// BenchmarkLatency compares a run that takes no time of its own in one process
// on Postgres, and with an API process, Temporal and a worker.
func BenchmarkLatency(b *testing.B) {
	for _, name := range []string{"local", "temporal"} {
		b.Run(name, func(b *testing.B) {
			c, temporal := newServices(b), ""
			if name == "temporal" {
				temporal = c.temporal.Addr
				c.spawn(temporal, 100)
			}
			_, addr := c.spawn(temporal, 0)
			var firsts, ends []time.Duration
			for range 200 {
				first, end := api("http://"+addr).turn(b, 3, 0)
				firsts, ends = append(firsts, first), append(ends, end)
				time.Sleep(20 * time.Millisecond)
			}
			b.ReportMetric(0, "ns/op")
			for what, times := range map[string][]time.Duration{"first-token": firsts, "run": ends} {
				slices.Sort(times)
				for _, percent := range []int{50, 95} {
					b.ReportMetric(times[len(times)*percent/100].Seconds()*1000, fmt.Sprintf("%s-p%d-ms", what, percent))
				}
			}
		})
	}
}

// BenchmarkCost counts what a run on a new thread asks of Postgres and Temporal.
func BenchmarkCost(b *testing.B) {
	for _, workload := range []struct {
		name string
		run  func(*testing.B, api)
	}{
		{"three-steps", func(b *testing.B, a api) {
			path := "POST /threads/" + uid.Ordered() + "/runs/wait"
			if out, err := call[reply](b.Context(), a, path, order(job{}, `"if_not_exists": "create"`)); len(out.Log) != stepCount {
				b.Error(out, err)
			}
		}},
		{"100-tokens", func(b *testing.B, a api) { a.turn(b, 98, 20) }},
	} {
		for _, clients := range []int{8, 64} {
			b.Run(fmt.Sprintf("%s/%d-at-once", workload.name, clients), func(b *testing.B) { measureCost(b, clients, workload.run) })
		}
	}
}

// measureCost shares out some runs among the clients.
func measureCost(b *testing.B, clients int, run func(*testing.B, api)) {
	const runs = 192
	c := newServices(b, "shared_preload_libraries=pg_stat_statements").populate(1, 100)
	conn := must(pgx.Connect(b.Context(), c.postgres.URL))
	defer conn.Close(b.Context())
	must(conn.Exec(b.Context(), `CREATE EXTENSION pg_stat_statements`))
	run(b, c.api)

	before := c.counters(conn)
	var load sync.WaitGroup
	for range clients {
		load.Go(func() {
			for range runs / clients {
				run(b, c.api)
			}
		})
	}
	load.Wait()
	b.ReportMetric(0, "ns/op")
	for unit, after := range c.counters(conn) {
		b.ReportMetric((after-before[unit])/runs, unit+"/run")
	}
}

// counters reads running totals, by unit.
func (c *cluster) counters(conn *pgx.Conn) map[string]float64 {
	ctx, totals := c.t.Context(), map[string]float64{}
	time.Sleep(2 * time.Second) // for the last workflows to close, and Temporal to report
	for unit, query := range map[string]string{
		"statements":   `SELECT sum(calls) FROM pg_stat_statements`,
		"notifies":     `SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query LIKE 'SELECT pg_notify%'`,
		"commits":      `SELECT pg_snapshot_xmax(pg_current_snapshot())::text::numeric`, // of transactions that wrote or notified
		"WAL-B":        `SELECT pg_current_wal_insert_lsn() - '0/0'`,
		"event-rows":   `SELECT count(*) FROM gyre_ledger_events`,
		"event-disk-B": `SELECT pg_total_relation_size('gyre_ledger_events')`,
		"other-disk-B": `SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname <> 'gyre_ledger_events'`,
	} {
		var total float64
		check(c.t, conn.QueryRow(ctx, query).Scan(&total))
		totals[unit] = total
	}

	metrics := must(api("http://"+c.temporal.Metrics).send(ctx, "GET /metrics", "", ""))
	defer metrics.Close()
	for lines := bufio.NewScanner(metrics); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, "action{") && strings.Contains(line, `namespace="default"`) {
			totals["actions"] += must(strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64))
		}
	}

	temporal := must(rig.Dial(ctx, c.temporal.Addr))
	defer temporal.Close()
	closed := &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000, Query: `ExecutionStatus = "Completed"`}
	for _, w := range must(temporal.ListWorkflow(ctx, closed)).Executions {
		totals["history-events"] += float64(w.HistoryLength)
		totals["history-B"] += float64(w.HistorySizeBytes)
		totals["transitions"] += float64(w.StateTransitionCount)
	}
	return totals
}
