package events

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// memory is a database of events that gives out one batch at a time.
type memory struct {
	ledger.Events
	mu      sync.Mutex
	batches []ledger.Batch
	commits int
}

func (m *memory) Append(_ context.Context, batches []ledger.Batch) (map[string]bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.commits++
	m.batches = append(m.batches, batches...)
	added := map[string]bool{}
	for _, batch := range batches {
		added[batch.Run] = true
	}
	return added, nil
}

func (m *memory) Batches(_ context.Context, f ledger.BatchFilter) ([]ledger.Batch, bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.batches, func(b ledger.Batch) bool { return b.Thread == f.Thread && b.Last > f.After })
	if i < 0 {
		return nil, false, nil
	}
	return m.batches[i : i+1], true, nil
}

func (m *memory) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.commits
}

func newLog(db *memory) *Log {
	return NewLog(db, nil, func(string) *engine.Program { return nil }, new(Hub))
}

func record(l *Log, thread string, attempt int, after int64) *Recorder {
	return l.Record(&ledger.Run{ID: "run of " + thread, Thread: thread, Attempt: attempt}, after, 0, true)
}

func follow(l *Log, thread string, after int64) *Reader {
	return l.NewReader(ledger.BatchFilter{Thread: thread, After: after}, func() {})
}

func token(text string) *Entry { return &Entry{Kind: Token, Token: &Piece{Message: "m", Text: text}} }

func add(t rapid.TB, r *Recorder, entries ...*Entry) {
	for _, e := range entries {
		if err := r.Add(e); err != nil {
			t.Fatal(err)
		}
	}
}

// read returns a line for each new entry.
func read(t rapid.TB, r *Reader) (lines []string) {
	_, err := r.Read(context.Background(), func(e *Entry) error {
		data, err := json.Marshal(e)
		lines = append(lines, fmt.Sprint(e.Seq, " ", string(data)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestTokensComeFromMemoryAndStepsOnlyOnceStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := new(memory)
		log := newLog(db)
		recorder := record(log, "a", 1, 0)
		reader := follow(log, "a", 0)
		read(t, reader)
		add(t, recorder, token("one"), &Entry{Kind: Update}, token("two"))
		if got := read(t, reader); len(got) != 1 || db.count() != 0 {
			t.Fatalf("after %d commits it read %q", db.count(), got)
		}
		time.Sleep(2 * linger)
		if got := read(t, reader); len(got) != 2 || db.count() != 1 {
			t.Fatalf("after %d commits it read %q", db.count(), got)
		}
	})
}

func TestATokenDoesNotWaitForTheTickOfAStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog(new(memory))
		recorder := record(log, "a", 1, 0)
		reader := follow(log, "a", 0)
		for range promptBatches + 1 {
			add(t, recorder, &Entry{Kind: Update})
			time.Sleep(2 * linger)
			read(t, reader)
		}
		add(t, recorder, token("one"))
		time.Sleep(2 * linger)
		if got := read(t, reader); len(got) != 2 {
			t.Errorf("it read %q, want the last step and the token", got)
		}
	})
}

func TestRunsShareTheirCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := new(memory)
		log := newLog(db)
		const runs, tokens, gap = 20, 1000, 5 * time.Millisecond
		var group sync.WaitGroup
		for i := range runs {
			group.Go(func() {
				time.Sleep(time.Duration(i) * 7 * time.Microsecond)
				recorder := record(log, fmt.Sprint(i), 1, 0)
				for range tokens {
					add(t, recorder, token("word"))
					time.Sleep(gap)
				}
			})
		}
		group.Wait()
		time.Sleep(tick)
		if most := runs*promptBatches + int(tokens*gap/tick) + 1; db.count() > most {
			t.Errorf("they took %d commits, want at most %d", db.count(), most)
		}
		if got := len(read(t, follow(newLog(db), "7", 0))); got != tokens {
			t.Errorf("another process read %d tokens", got)
		}
	})
}

func TestNoNumberIsUsedTwiceAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := int64(0)
		for attempt := 1; attempt <= 3; attempt++ {
			log := newLog(new(memory)) // nothing of the attempts before was stored
			recorder := record(log, "a", attempt, 0)
			reader := follow(log, "a", seen)
			read(t, reader)
			for range maxUnstored {
				add(t, recorder, token("word"))
			}
			if got := len(read(t, reader)); got != maxUnstored {
				t.Fatalf("a client that rejoined attempt %d got %d tokens", attempt, got)
			}
			seen = reader.filter.After
			recorder.Release(false)
		}
	})
}

func TestEveryReaderGetsTheSameEntries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		db := new(memory)
		log := newLog(db)
		recorder := record(log, "a", 1, 0)
		eager, slow := follow(log, "a", 0), follow(log, "a", 0)
		var eagerly, slowly []string
		for range rapid.IntRange(1, 30).Draw(t, "entries") {
			text := strings.Repeat(rapid.StringN(0, 5, -1).Draw(t, "text"), rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 1, 1000}).Draw(t, "times"))
			value, _ := json.Marshal(map[string]string{"field": text})
			e := rapid.SampledFrom([]*Entry{
				token(text), token(text), {Kind: Token, Token: &Piece{Index: 1, Text: text, Call: &Call{ID: "c"}}},
				{Kind: Update, Data: value}, {Kind: Custom, Data: value, Namespace: []string{"a:b"}}, {Kind: TaskEnd, Result: &Result{Output: value}},
			}).Draw(t, "entry")
			add(t, recorder, e)
			if rapid.Bool().Draw(t, "store") {
				log.commits.Wait(recorder.enqueue())
			}
			eagerly = append(eagerly, read(t, eager)...)
		}
		slowly = read(t, slow)
		batch, err := recorder.Close()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = db.Append(context.Background(), []ledger.Batch{batch})
		recorder.Release(true)
		stored := read(t, follow(newLog(db), "a", 0))
		if int64(len(stored)) != batch.Last || !slices.Equal(append(eagerly, read(t, eager)...), stored) || !slices.Equal(append(slowly, read(t, slow)...), stored) {
			t.Fatalf("of %d entries, %d were stored, or the readers differ", batch.Last, len(stored))
		}
	})
}

func TestAReaderThatFallsBehindReadsTheDatabase(t *testing.T) {
	log := newLog(new(memory))
	recorder := record(log, "a", 1, 0)
	defer recorder.Release(false)
	reader := follow(log, "a", 0)
	read(t, reader)
	const tokens = 4 * maxUnstored // more than the recorder keeps for it
	for range tokens {
		add(t, recorder, token("word"))
	}
	next := int64(1)
	_, err := reader.Read(t.Context(), func(e *Entry) error {
		if e.Seq != next {
			t.Fatalf("entry %d came in place of %d", e.Seq, next)
		}
		next++
		return nil
	})
	if err != nil || next != tokens+1 {
		t.Errorf("it read %d: %v", next-1, err)
	}
}

func TestFormat1Replays(t *testing.T) {
	const lines = `{"kind":"begin","time":1,"begin":{"attempt":1,"graph":"g","assistant":"a","modes":["values"]}}
{"kind":"checkpoint","time":1,"patch":{"middle":"{\"log\":[]}"},"snapshot":{"next":["n"],"tasks":[{"id":"t","name":"n","result":null}],"metadata":{"source":"loop","step":0},"checkpoint":{"checkpoint_id":"c"},"parent_checkpoint":null}}
{"kind":"values","time":1,"patch":{"head":8,"middle":"\"é\"","tail":2}}
{"kind":"end","time":1,"outcome":{"status":"error","failure":{"error":"GraphRecursionError","message":"too far"}}}
`
	db := &memory{batches: []ledger.Batch{{Thread: "a", First: 1, Last: 4, Data: []byte(lines)}}}
	var got []string
	_, err := follow(newLog(db), "a", 0).Read(t.Context(), func(e *Entry) error {
		switch e.Kind {
		case Begin:
			got = append(got, string(e.Begin.Extra["modes"]))
		case Checkpoint:
			got = append(got, e.Position.ID+" "+e.Position.Tasks[0].Node)
		case Values:
			state, err := e.State.MarshalJSON()
			got = append(got, string(state))
			return err
		case End:
			got = append(got, string(e.Outcome.Failure.Kind))
		}
		return nil
	})
	if diff := cmp.Diff([]string{`["values"]`, "c n", `{"log":["é"]}`, "step_limit"}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

// FuzzDecodeBatch checks that no stored bytes make a reader panic.
func FuzzDecodeBatch(f *testing.F) {
	large := json.RawMessage(`"` + strings.Repeat("x", minCompressed) + `"`)
	for _, last := range []*Entry{token("two"), {Kind: Custom, Data: large}} {
		data, _ := encodeBatch([]*Entry{token("one"), last}, func([]threadlog.Part) {})
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		next := int64(1)
		_ = decodeBatch(ledger.Batch{First: next, Data: data}, func(e *storedEntry, _ []threadlog.Part) error {
			if e.Seq != next {
				t.Fatalf("entry %d has the number %d", next, e.Seq)
			}
			next++
			return nil
		})
	})
}
