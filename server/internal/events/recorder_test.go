package events

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

func TestASteadyStreamIsPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batches, stored atomic.Int64
		recorder := NewRecorder("thread", "run", 0, time.Millisecond, func(batch ledger.Batch) error {
			batches.Add(1)
			stored.Store(batch.Last)
			return nil
		})
		record := func(then time.Duration) {
			if err := recorder.Record(Entry{Kind: Token}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(then)
		}
		const tokens, gap = 1000, 5 * time.Millisecond
		for i := range int64(tokens) {
			if record(gap); i < burst && stored.Load() != i+1 || i-stored.Load() > int64(pace/gap) {
				t.Fatalf("after token %d only %d were stored", i+1, stored.Load())
			}
		}
		if most := burst + int64(tokens*gap/pace); batches.Load() > most {
			t.Errorf("they took %d batches, want at most %d", batches.Load(), most)
		}
		time.Sleep(3 * pace)
		if record(gap); stored.Load() != tokens+1 {
			t.Error("a token after a lull had to wait")
		}
	})
}
