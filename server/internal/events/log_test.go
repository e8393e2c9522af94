package events

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/ledger"
)

// shelf is a log that gives out one batch at a time.
type shelf struct {
	ledger.Events
	batches []ledger.Batch
}

func (s *shelf) store(batch ledger.Batch) error {
	s.batches = append(s.batches, batch)
	return nil
}

func (s *shelf) Batches(_ context.Context, filter ledger.BatchFilter) ([]ledger.Batch, bool, error) {
	i := slices.IndexFunc(s.batches, func(b ledger.Batch) bool { return b.Last > filter.After })
	if i < 0 {
		return nil, false, nil
	}
	return s.batches[i : i+1], true, nil
}

func TestStatesComeBackWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// These characters share some of their bytes, at either end.
		states := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aéè©世丗🙂")), 1, 6, -1), 1, 20).Draw(t, "states")
		log := &shelf{}
		recorder := NewRecorder("thread", "run", 0, time.Hour, log.store)
		for i, state := range states {
			err := recorder.Record(Entry{Kind: Values, Namespace: make([]string, rapid.IntRange(0, 2).Draw(t, "depth")), State: []byte(state)})
			if err == nil && (i == len(states)-1 || rapid.Bool().Draw(t, "flush")) {
				err = recorder.Flush()
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		lost := rapid.IntRange(-1, len(log.batches)-1).Draw(t, "lost")
		if lost >= 0 {
			log.batches = slices.Delete(log.batches, lost, lost+1)
		}

		read := 0
		_, err := NewReader(log, ledger.BatchFilter{}).Read(context.Background(), func(e *Entry) error {
			if read++; string(e.State) != states[e.Seq-1] {
				t.Fatalf("state %d is %q", e.Seq, e.State)
			}
			return nil
		})
		if err != nil || lost < 0 && read != len(states) {
			t.Fatalf("read %d: %v", read, err)
		}
	})
}

func TestAGrowingStateIsStoredOnce(t *testing.T) {
	log := &shelf{}
	recorder := NewRecorder("thread", "run", 0, time.Hour, log.store)
	for i := range 100 {
		if err := recorder.Record(Entry{Kind: Values, State: []byte(`["` + strings.Repeat("x", 1000*i) + `"]`)}); err != nil {
			t.Fatal(err)
		}
	}
	if batch, err := recorder.Close(); err != nil || log.batches != nil || len(batch.Data) > 120_000 {
		t.Errorf("a state of 100 KB took %d batches and %d bytes: %v", len(log.batches), len(batch.Data), err)
	}
}
