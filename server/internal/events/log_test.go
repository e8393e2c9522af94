package events

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/internal/ledger"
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
		for i := range states {
			states[i] = strings.ReplaceAll(states[i], "a", strings.Repeat("a", 700))
		}
		log := &shelf{}
		recorder := NewRecorder("thread", "run", 0, time.Hour, log.store)
		for i, state := range states {
			err := recorder.Record(Entry{Kind: Values, Namespace: make([]string, rapid.IntRange(0, 2).Draw(t, "depth")), State: NewState([]byte(state), "")})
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
		_, err := NewReader(log, ledger.BatchFilter{}, nil).Read(context.Background(), func(e *Entry) error {
			if state, err := e.State.MarshalJSON(); errors.Is(err, ErrGone) {
				return nil
			} else if string(state) != states[e.Seq-1] {
				t.Fatalf("state %d is %q: %v", e.Seq, state, err)
			}
			read++
			return nil
		})
		if err != nil || lost < 0 && read != len(states) {
			t.Fatalf("read %d: %v", read, err)
		}
	})
}

func TestLargeStatesAreLeftInTheirCheckpoints(t *testing.T) {
	state := func(i int) string { return strings.Repeat("x", 100_000) + strings.Repeat("y", 10*i) }
	log := &shelf{}
	recorder := NewRecorder("thread", "run", 0, time.Hour, log.store)
	for i := range 20 {
		if err := recorder.Record(Entry{Kind: Values, State: NewState([]byte(state(i)), strconv.Itoa(i))}); err != nil {
			t.Fatal(err)
		}
	}
	if err := recorder.Flush(); err != nil || len(log.batches[0].Data) > 4000 {
		t.Fatalf("the log has %d bytes: %v", len(log.batches[0].Data), err)
	}

	for name, c := range map[string]struct {
		newField      string // that the state's type has gained since
		pruned, shown int    // the first checkpoint that is left, and the first entry that a client wants
		loads         int
	}{
		"as recorded": {loads: 1},
		"unwanted":    {shown: 20},
		"late":        {shown: 19, loads: 1},
		"new type":    {newField: "z", loads: 20},
		"pruned":      {pruned: 5, loads: 6},
	} {
		loads := 0
		load := func(_, checkpoint string) ([]byte, error) {
			loads++
			if i, _ := strconv.Atoi(checkpoint); i >= c.pruned {
				return []byte(c.newField + state(i)), nil
			}
			return nil, ErrGone
		}
		_, err := NewReader(log, ledger.BatchFilter{}, load).Read(t.Context(), func(e *Entry) error {
			i := int(e.Seq - 1)
			if i < c.shown {
				return nil
			}
			if got, err := e.State.MarshalJSON(); errors.Is(err, ErrGone) != (i < c.pruned) || err == nil && string(got) != c.newField+state(i) {
				t.Errorf("%s: state %d is wrong: %v", name, i, err)
			}
			return nil
		})
		if err != nil || loads != c.loads {
			t.Errorf("%s: %d loads, want %d: %v", name, loads, c.loads, err)
		}
	}
}
