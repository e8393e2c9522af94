package checkpointtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/uid"
)

// Benchmark measures a saver in sub-benchmarks of b: small steps on 1 to 256
// threads at once, whole turns of a chat, and a large row written and read.
func Benchmark(b *testing.B, saver checkpoint.Saver) {
	data := make([]byte, 10<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	for _, threads := range []int{1, 4, 16, 64, 256} {
		b.Run(fmt.Sprintf("step/threads=%d", threads), func(b *testing.B) { benchmarkSteps(b, saver, threads, data[:300]) })
	}
	b.Run("turn", func(b *testing.B) {
		thread := uid.New()
		for b.Loop() {
			if err := chatTurn(b.Context(), saver, thread, data); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("10MB", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			thread := uid.New()
			claim, err := saver.Claim(b.Context(), thread)
			if err != nil {
				b.Fatal(err)
			}
			wrote := claim.Append(b.Context(), []checkpoint.Row{{Seq: 1, Data: data}})
			_, read := saver.Read(b.Context(), thread, math.MaxInt64, 1)
			if err := errors.Join(wrote, read, claim.Release(b.Context(), nil)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// benchmarkSteps shares b.N steps among threads, each of which is a run of up to 1,000.
func benchmarkSteps(b *testing.B, saver checkpoint.Saver, threads int, data []byte) {
	ctx := b.Context()
	var left atomic.Int64
	left.Store(int64(b.N))
	run := func() error {
		claim, err := saver.Claim(ctx, uid.New())
		if err != nil {
			return err
		}
		rows := []checkpoint.Row{{Seq: 1, Data: data}}
		for ; err == nil && rows[0].Seq <= 1000 && left.Add(-1) >= 0; rows[0].Seq++ {
			err = claim.Append(ctx, rows)
		}
		return errors.Join(err, claim.Release(ctx, nil))
	}
	var group sync.WaitGroup
	for range threads {
		group.Go(func() {
			for left.Load() > 0 {
				if err := run(); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "steps/s")
}

// chatTurn writes what a question and an answer of 1 KB each do.
func chatTurn(ctx context.Context, saver checkpoint.Saver, thread string, data []byte) error {
	claim, err := saver.Claim(ctx, thread)
	if err != nil {
		return err
	}
	last := claim.Thread().Last
	return errors.Join(
		claim.Append(ctx, []checkpoint.Row{{Seq: last + 1, Data: data[:1400]}, {Seq: last + 2, Data: data[:300]}}),
		claim.Append(ctx, []checkpoint.Row{{Seq: last + 3, Data: data[:1500]}}),
		claim.Release(ctx, &checkpoint.Summary{Status: checkpoint.Idle}),
	)
}
