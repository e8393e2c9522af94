package wide

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
)

func openSQLite(b *testing.B, options ...sqlite.Option) *sqlite.DB {
	db := must(sqlite.Open(filepath.Join(b.TempDir(), "db"), options...))
	b.Cleanup(func() { check(db.Close()) })
	return db
}

func openPostgres(b *testing.B) *postgres.DB {
	url := os.Getenv("GYRE_TEST_POSTGRES")
	if url == "" {
		b.Skip(`set GYRE_TEST_POSTGRES, as eval "$(.ci/services start)" does`)
	}
	db := must(postgres.Open(ctx, url))
	b.Cleanup(func() { check(db.Close()) })
	return db
}

// A chat of two 1 KB messages a turn, on SQLite.
func BenchmarkLongThread(b *testing.B) {
	atSizes(b, 10_000, func(b *testing.B, turns int) {
		db := openSQLite(b, sqlite.SyncNormal())
		open := func(id string) *gyre.Thread[agent.State] {
			return must(gyre.New[agent.State]().
				AddNode("reply", func(_ context.Context, s *agent.State) (gyre.Update, error) {
					return gyre.Append(&s.Messages, chat.Assistant(prose(1024))), nil
				}).
				AddEdge(gyre.Start, "reply").Compile(gyre.WithSaver(db))).Thread(id)
		}
		say, thread, middle := agent.Say[agent.State](prose(1024)), open("t"), ""
		for i := range turns {
			if must(thread.Invoke(ctx, say)); i == turns/2 {
				middle = must(thread.State(ctx)).ID
			}
		}
		// onCopy times an operation that changes the thread, a few times on each of many copies.
		onCopy := func(name string, times int, op func(*gyre.Thread[agent.State])) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					twin := open("twin")
					check(twin.Delete(ctx))
					check(thread.Copy(ctx, "twin"))
					must(twin.Invoke(ctx, say))
					b.StartTimer()
					for range times {
						op(twin)
					}
				}
				per(b, times, "call")
			})
		}
		onCopy("warm-turn", turns/10, func(t *gyre.Thread[agent.State]) { must(t.Invoke(ctx, say)) })
		onCopy("fork", 1, func(t *gyre.Thread[agent.State]) { must(t.At(middle).Invoke(ctx, say)) })
		onCopy("prune", 1, func(t *gyre.Thread[agent.State]) { check(t.Prune(ctx, 5)) })
		b.Run("cold-load", func(b *testing.B) {
			for b.Loop() {
				expect(b, len(must(open("t").State(ctx)).State.Messages), 2*turns)
			}
		})
		b.Run("history-page", func(b *testing.B) {
			for b.Loop() {
				seen := 0
				for _, err := range thread.History(ctx) {
					if check(err); seen == 9 {
						break
					}
					seen++
				}
			}
		})
	})
}

// Each of so many threads at once takes a turn of 20 steps, with the savers'
// default durability. ../../js/threads.mjs does the same on LangGraph.
func BenchmarkThreadsAtOnce(b *testing.B) {
	const steps = 20
	for _, db := range []struct {
		name string
		open func(*testing.B) checkpoint.Saver
	}{
		{"sqlite", func(b *testing.B) checkpoint.Saver { return openSQLite(b) }},
		{"postgres", func(b *testing.B) checkpoint.Saver { return openPostgres(b) }},
	} {
		for _, threads := range []int{1, 16, 256} {
			b.Run(db.name+"/"+strconv.Itoa(threads), func(b *testing.B) {
				graph := must(loop(steps, func(*Counted) gyre.Update { return nil }).Compile(gyre.WithSaver(db.open(b))))
				var ids []string
				for b.Loop() {
					var turns sync.WaitGroup
					for range threads {
						id := prose(24)
						ids = append(ids, id)
						turns.Go(func() { must(graph.Thread(id).Invoke(ctx, func(*Counted) gyre.Update { return nil })) })
					}
					turns.Wait()
				}
				per(b, threads*steps, "step")
				for _, id := range ids {
					check(graph.Thread(id).Delete(ctx))
				}
			})
		}
	}
}

// Workflows of ten empty steps, on SQLite with and without a key.
func BenchmarkEncryption(b *testing.B) {
	key := sqlite.Key([]byte(prose(32)))
	for _, db := range []struct {
		name    string
		options []sqlite.Option
	}{
		{"full/plain", nil},
		{"full/encrypted", []sqlite.Option{key}},
		{"normal/plain", []sqlite.Option{sqlite.SyncNormal()}},
		{"normal/encrypted", []sqlite.Option{sqlite.SyncNormal(), key}},
	} {
		b.Run(db.name, func(b *testing.B) {
			nothing := func(*Counted) gyre.Update { return nil }
			graph := must(loop(10, nothing).Compile(gyre.WithSaver(openSQLite(b, db.options...))))
			for b.Loop() {
				must(graph.Thread(prose(24)).Invoke(ctx, nothing))
			}
		})
	}
}
