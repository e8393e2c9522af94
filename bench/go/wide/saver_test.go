package wide

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/sqlite"
)

// The savers alone, with no graph above them.
func BenchmarkSaver(b *testing.B) {
	b.Run("memory", func(b *testing.B) { benchmarkSaver(b, checkpoint.NewMemory()) })
	b.Run("sqlite-normal", func(b *testing.B) { benchmarkSaver(b, openSQLite(b, sqlite.SyncNormal())) })
	onDatabases(b, func(b *testing.B, open opener) {
		db, _ := open(b)
		benchmarkSaver(b, db)
	})
}

func benchmarkSaver(b *testing.B, saver checkpoint.Saver) {
	data := []byte(prose(10_000_000))
	// write adds rows of these sizes to a thread, in a commit each.
	write := func(thread string, sizes ...int) {
		claim := must(saver.Claim(ctx, thread))
		seq := claim.Thread().Last
		for _, size := range sizes {
			seq++
			check(claim.Append(ctx, []checkpoint.Row{{Seq: seq, Data: data[:size]}}))
		}
		check(claim.Release(ctx, &checkpoint.Summary{Status: checkpoint.Idle}))
	}
	steps := slices.Repeat([]int{300}, 40)
	for _, threads := range []int{1, 16, 256} {
		b.Run("steps/"+strconv.Itoa(threads), func(b *testing.B) {
			for b.Loop() {
				spread(threads, threads, func(int) { write(prose(24), steps...) })
			}
			per(b, threads*len(steps), "step")
		})
	}
	measure(b, "turn", func(*testing.B) { write("chat", 1700, 1500) })
	b.Run("row", func(b *testing.B) {
		atSizes(b, len(data), func(b *testing.B, size int) {
			b.SetBytes(int64(size))
			for b.Loop() {
				thread := prose(24)
				write(thread, size)
				expect(b, len(must(saver.Read(ctx, thread, math.MaxInt64, 1)).Rows[0].Data), size)
			}
		})
	})
}
