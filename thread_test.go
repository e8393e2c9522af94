package gyre_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

type conversation struct {
	Messages chat.Messages `json:"messages"`
}

func TestLongChatTakesTheSpaceOfItsText(t *testing.T) {
	saver, text := checkpoint.NewMemory(), strings.Repeat("word ", 200)
	open := restartable(line(func(_ context.Context, s *conversation) (gyre.Update, error) {
		return gyre.Append(&s.Messages, chat.Assistant(text)), nil
	}), saver)
	thread := open()
	for range 200 {
		must(thread.Invoke(t.Context(), func(s *conversation) gyre.Update { return gyre.Append(&s.Messages, chat.User(text)) }))
	}
	if size := len(exported(saver, "t")); size > 700_000 {
		t.Errorf("400 kB of text take %d bytes", size)
	}
	equal(t, must(open().State(t.Context())), must(thread.State(t.Context())))
}

func TestLoadingDoesNotGrowWithTheHistory(t *testing.T) {
	saver := checkpoint.NewMemory()
	b := single(does(func(s *S) gyre.Update { return gyre.Add(&s.Total, 1) })).AddEdge("a", "a")
	wantError(t, second(restartable(b, saver)().Invoke(t.Context(), nothing, gyre.StepLimit(5000))), gyre.ErrStepLimit)
	if read := must(threadlog.Load(t.Context(), saver, "t", "")).Replayed; read > 40_000 {
		t.Errorf("loading a counter read %d bytes", read)
	}
}

func TestWarmTurnsReadNothingAndStepsWriteOnce(t *testing.T) {
	var calls []string
	thread := restartable(line(logs("a"), logs("b")), spy{Saver: checkpoint.NewMemory(), after: func(call string) { calls = append(calls, call) }})()
	must(thread.Invoke(t.Context(), say("one")))
	calls = nil
	must(thread.Invoke(t.Context(), say("two")))
	equal(t, calls, []string{"claim", "append", "append", "append"})
}

func TestPruneAPausedThread(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		thread := restartable(single(does(func(s *S) gyre.Update { return gyre.Updates{gyre.Add(&s.Total, 1), gyre.Append(&s.Log, "x")} })).
			AddNode("ask", asks("q")).
			AddConditionalEdges("a", func(s *S) string { return map[bool]string{true: "a", false: "ask"}[s.Total < 1000] }),
			connectFor(t, address), gyre.StepLimit(2000))
		question := pause(thread().Invoke(t.Context(), nothing)).Questions[0]
		before := must(thread().State(t.Context()))
		if err := thread().Prune(t.Context(), 5); err != nil {
			t.Fatal(err)
		}
		equal(t, must(thread().State(t.Context())), before)
		equal(t, len(must(collect(thread().History(t.Context())))), 5)
		out := must(thread().Invoke(t.Context(), nil, gyre.Answer(question.ID, "yes")))
		equal(t, []any{out.Total, out.Log[1000]}, []any{1000, "q:yes"})
	})
}

func TestCopyRollbackDeleteExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, graph := t.Context(), must(line(asks("q")).Compile(memory()))
		thread, twin := graph.Thread("t"), graph.Thread("twin")
		question := pause(thread.Invoke(ctx, say("in"))).Questions[0]
		wantError(t, errors.Join(thread.Copy(ctx, "twin"), thread.Copy(ctx, "twin")), checkpoint.ErrExists)
		if must(thread.State(ctx)).Tasks[0].ID == must(twin.State(ctx)).Tasks[0].ID {
			t.Error("two threads share an idempotency key")
		}
		time.Sleep(time.Hour)
		must(twin.Invoke(ctx, nil, gyre.Answer(question.ID, "no"), gyre.RunID("regretted")))
		equal(t, threadlog.Rollback(ctx, graph.Saver(), "twin", "regretted"), nil)
		equal(t, must(twin.Invoke(ctx, nil, gyre.Answer(question.ID, "yes"))).Log, []string{"in", "q:yes"})

		equal(t, must(gyre.Expire(ctx, graph.Saver(), time.Now().Add(-time.Minute))), 0) // its question waits
		must(thread.Invoke(ctx, nil, gyre.Answer(question.ID, "late")))
		time.Sleep(time.Hour)
		must(twin.Edit(ctx, say("still in use")))
		equal(t, must(gyre.Expire(ctx, graph.Saver(), time.Now().Add(-time.Minute))), 1)
		equal(t, must(thread.State(ctx)), gyre.Snapshot[S]{})
		equal(t, twin.Delete(ctx), nil)
		wantError(t, second(twin.Invoke(ctx, nil)), gyre.ErrNotFound, `thread "twin"`)
		equal(t, must(graph.Saver().List(ctx, checkpoint.Query{})), nil)
	})
}

func TestAThreadMovesToAnotherSaver(t *testing.T) {
	ctx, from, to := t.Context(), restartable(line(asks("q")), checkpoint.NewMemory())(), restartable(line(asks("q")), checkpoint.NewMemory())()
	wantError(t, second(from.Invoke(ctx, say("in"), gyre.RunID("\xff"))), gyre.ErrInput, "UTF-8")
	question := pause(from.Invoke(ctx, say("in"), gyre.RunID("世界"))).Questions[0]
	var export strings.Builder
	equal(t, from.Export(ctx, &export), nil)
	equal(t, to.Import(ctx, strings.NewReader(export.String())), nil)
	equal(t, must(collect(to.History(ctx))), must(collect(from.History(ctx))))
	equal(t, must(to.Invoke(ctx, nil, gyre.Answer(question.ID, "yes"))).Log, []string{"in", "q:yes"})
	wantError(t, to.Import(ctx, strings.NewReader(export.String())), checkpoint.ErrExists, `thread "t"`)
}

func TestHistoryPagesAndUnknownCheckpoints(t *testing.T) {
	graph := must(line(logs("a")).Compile(memory()))
	thread := graph.Thread("t")
	for range 70 {
		must(thread.Invoke(t.Context(), nothing))
	}
	history := must(collect(thread.History(t.Context())))
	for i, snapshot := range history {
		equal(t, []int{snapshot.Step, len(snapshot.State.Log)}, []int{208 - i, (210 - i) / 3})
	}
	equal(t, must(collect(thread.At(history[100].ID).History(t.Context()))), history[100:])
	equal(t, history[1].Tasks[0].Writes, gyre.Writes{{Field: "log", Value: []string{"a"}}})
	must(graph.Thread("other").Invoke(t.Context(), nothing))
	for _, id := range []string{"nonsense", history[0].ID, history[208].ID} {
		wantError(t, second(graph.Thread("other").At(id).State(t.Context())), gyre.ErrNotFound, `thread "other"`)
		wantError(t, second(graph.Thread("none").At(id).Invoke(t.Context(), nothing)), gyre.ErrNotFound)
	}
	for _, id := range []string{"", "\xff", strings.Repeat("x", 513)} {
		wantError(t, second(graph.Thread(id).Invoke(t.Context(), nothing)), gyre.ErrInput, "thread id")
	}
}

func TestWaitingCallsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thread := must(line(sleeper(time.Second)).Compile(memory())).Thread("t")
		var calls sync.WaitGroup
		for i := range 5 {
			calls.Go(func() { must(thread.Invoke(t.Context(), say(fmt.Sprint(i)), gyre.WaitIfBusy())) })
			synctest.Wait()
		}
		wantError(t, second(thread.Invoke(t.Context(), say("rude"))), gyre.ErrBusy)
		wantError(t, second(thread.Edit(t.Context(), say("rude"))), gyre.ErrBusy)
		calls.Wait()
		equal(t, must(thread.State(t.Context())).State.Log, []string{"0", "1", "2", "3", "4"})
	})
}

func TestChangingAReturnedStateChangesNoStoredOne(t *testing.T) {
	thread := must(line(logs("a")).Compile(memory())).Thread("t")
	spoil := func(s S) { s.Log[0], s.Meta["k"] = "spoilt", -1 }
	given := S{Log: []string{"in"}, Meta: map[string]int{"k": 1}}
	spoil(must(thread.Invoke(t.Context(), func(s *S) gyre.Update {
		return gyre.Updates{gyre.Overwrite(&s.Log, given.Log), gyre.Overwrite(&s.Meta, given.Meta)}
	})))
	spoil(given)
	spoil(must(thread.State(t.Context())).State)
	for event := range thread.Stream(t.Context(), nothing, gyre.Events(everything)) {
		switch data := event.Data.(type) {
		case gyre.Values[S]:
			spoil(data.State)
		case gyre.Snapshot[S]:
			spoil(data.State)
		case gyre.TaskStart:
			spoil(data.Input.(S))
		case gyre.NodeUpdate:
			data.Writes[0].Value.([]string)[0] = "spoilt"
		}
	}
	equal(t, must(thread.State(t.Context())).State, S{Log: []string{"in", "a", "a"}, Meta: map[string]int{"k": 1}})
}

type (
	level int16
	rich  struct {
		When    time.Time
		Wait    time.Duration
		Level   level
		Nested  struct{ Inner *struct{ Bytes []byte } }
		ByInt   map[int]string `gyre:"merge"`
		Big     *big.Int
		Dynamic any
		Score   float64 `gyre:"add"`
		Text    string
	}
)

func TestRestartIsInvisible(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		given := rich{
			When: time.Now().UTC(), Wait: time.Minute, Level: 7, ByInt: map[int]string{-1: "a\x00b"}, Text: "a\x00b",
			Big: new(big.Int).Lsh(big.NewInt(1), 100), Dynamic: map[string]level{"n": 3},
		}
		given.Nested.Inner = &struct{ Bytes []byte }{[]byte{0, 255}}
		var seen []string
		b := line(func(ctx context.Context, s *rich) (gyre.Update, error) {
			seen = append(seen, fmt.Sprintf("%v %v %#v %#v %#v %v %#v %q", s.When, s.Wait, s.Level, *s.Nested.Inner, s.ByInt, s.Big, s.Dynamic, s.Text))
			answer, err := gyre.Interrupt[string](ctx, "a\x00b")
			return gyre.Set(&s.Text, answer), err
		})
		graph := must(b.Compile(gyre.WithSaver(connectFor(t, address))))
		pause(graph.Thread("a\x00b").Invoke(t.Context(), must(graph.Input(given)), gyre.RunID("a\x00b")))
		thread := must(b.Compile(gyre.WithSaver(connectFor(t, address)))).Thread("a\x00b")
		snapshot := must(thread.State(t.Context()))
		out := must(thread.Invoke(t.Context(), nil, gyre.Answer(snapshot.Questions[0].ID, "c\x00d")))
		equal(t, []string{seen[1], snapshot.RunID, string(snapshot.Questions[0].Value), out.Text}, []string{seen[0], "a\x00b", `"a\u0000b"`, "c\x00d"})
		equal(t, []any{out.When, out.ByInt, out.Big.String(), out.Dynamic}, []any{given.When, given.ByInt, given.Big.String(), map[string]any{"n": 3.0}})
	})
}

func TestUnstorableValuesFailTheStep(t *testing.T) {
	var deep any
	for range 1001 {
		deep = []any{deep}
	}
	for words, update := range map[string]func(*rich) gyre.Update{
		"Score NaN":      func(s *rich) gyre.Update { return gyre.Add(&s.Score, math.NaN()) },
		"Score Inf":      func(s *rich) gyre.Update { return gyre.Updates{gyre.Add(&s.Score, 1e308), gyre.Add(&s.Score, 1e308)} },
		"Text UTF-8":     func(s *rich) gyre.Update { return gyre.Set(&s.Text, "\xff") },
		"Dynamic round":  func(s *rich) gyre.Update { return gyre.Set[any](&s.Dynamic, []int64{1<<53 + 1}) },
		"Dynamic chan":   func(s *rich) gyre.Update { return gyre.Set[any](&s.Dynamic, make(chan int)) },
		"Dynamic nested": func(s *rich) gyre.Update { return gyre.Set(&s.Dynamic, deep) },
	} {
		thread := restartable(line(func(_ context.Context, s *rich) (gyre.Update, error) { return update(s), nil }), checkpoint.NewMemory())
		wantError(t, second(thread().Invoke(t.Context(), nothing)), nil, append(strings.Fields(words), `thread "t"`, `node "a"`)...)
		equal(t, must(thread().State(t.Context())).Next, []string{"a"})
	}
}

func TestRenames(t *testing.T) {
	type renamed struct {
		Entries []string `json:"entries" gyre:"append,was=log"`
	}
	type undeclared struct {
		Entries []string `json:"entries" gyre:"append"`
	}
	ctx, saver := t.Context(), checkpoint.NewMemory()
	answer := gyre.Answer(pause(restartable(line(asks("q")), saver)().Invoke(ctx, func(s *S) gyre.Update {
		return gyre.Updates{gyre.Append(&s.Log, "in"), gyre.Set(&s.N, 7)}
	})).Questions[0].ID, "yes")
	review := func(ctx context.Context, s *renamed) (gyre.Update, error) {
		answer, err := gyre.Interrupt[string](ctx, "q")
		return gyre.Append(&s.Entries, answer), err
	}
	before := exported(saver, "t")
	wantError(t, second(restartable(gyre.New[renamed]().AddNode("review", review).AddEdge(gyre.Start, "review"), saver)().Invoke(ctx, nil, answer)),
		gyre.ErrUnknownNode, `FormerName("a")`)
	wantError(t, second(restartable(line(func(context.Context, *undeclared) (gyre.Update, error) { panic("ran") }), saver)().Invoke(ctx, nil, answer)),
		nil, "was=log")
	equal(t, exported(saver, "t"), before)

	thread := restartable(gyre.New[renamed]().AddNode("review", review, gyre.FormerName("a")).AddEdge(gyre.Start, "review"), saver)
	equal(t, must(thread().State(ctx)).Next, []string{"review"})
	must(thread().Invoke(ctx, nil, answer))
	equal(t, must(thread().State(ctx)).State.Entries, []string{"in", "yes"})
	values := must(threadlog.Load(ctx, saver, "t", "")).Graph.Values()
	equal(t, []string{string(values["entries"]), string(values["n"]), string(values["log"])}, []string{`["in","yes"]`, "7", ""})
}

func TestHistoryPrefersAPresentNameToAFormerOne(t *testing.T) {
	type before struct {
		A string `json:"a"`
		B string `json:"b"`
	}
	type after struct {
		B string `json:"b" gyre:"was=a"`
	}
	ctx, saver := t.Context(), checkpoint.NewMemory()
	old := restartable(line(func(context.Context, *before) (gyre.Update, error) { return nil, nil }), saver)()
	must(old.Invoke(ctx, func(s *before) gyre.Update { return gyre.Updates{gyre.Set(&s.A, "a1"), gyre.Set(&s.B, "b1")} }))
	must(old.Invoke(ctx, func(s *before) gyre.Update { return gyre.Set(&s.A, "a2") }))
	thread := restartable(line(func(context.Context, *after) (gyre.Update, error) { return nil, nil }), saver)()
	must(thread.Invoke(ctx, nothing))
	for _, past := range must(collect(thread.History(ctx))) {
		if loaded := must(thread.At(past.ID).State(ctx)); loaded.State != past.State {
			t.Errorf("step %d is %v in the history, and %v when loaded", past.Step, past.State, loaded.State)
		}
	}
}

func TestUpgrade(t *testing.T) {
	type newer struct {
		Words []string `json:"text" gyre:"append"`
	}
	ctx, saver, upgrades := t.Context(), checkpoint.NewMemory(), 0
	old := restartable(line(logs("a")), saver)
	must(old().Invoke(ctx, func(s *S) gyre.Update { return gyre.Set(&s.Text, "one two") }))
	thread := restartable(line(func(_ context.Context, s *newer) (gyre.Update, error) { return gyre.Append(&s.Words, "more"), nil }), saver,
		gyre.Upgrade(1, func(_ int, values map[string]json.RawMessage) (err error) {
			var text string
			upgrades++
			if err = json.Unmarshal(values["text"], &text); err == nil {
				clear(values["text"]) // which must not reach what is stored
				values["text"], err = json.Marshal(strings.Fields(text))
			}
			return err
		}))
	must(thread().Invoke(ctx, nothing))
	equal(t, []any{must(thread().Invoke(ctx, nothing)).Words, upgrades}, []any{[]string{"one", "two", "more", "more"}, 1})
	equal(t, len(must(collect(thread().History(ctx)))), 9)
	wantError(t, second(old().Invoke(ctx, nothing)), nil, "version 1")
}

// rewrite changes the data of one stored row.
func rewrite(t *testing.T, saver checkpoint.Saver, row checkpoint.Row) {
	claim := must(saver.Claim(t.Context(), "t"))
	if err := errors.Join(claim.Rewrite(t.Context(), 1, claim.Thread().Last, []checkpoint.Row{row}), claim.Release(t.Context(), nil)); err != nil {
		t.Fatal(err)
	}
}

func TestDamagedRecords(t *testing.T) {
	saver := checkpoint.NewMemory()
	thread := restartable(line(does(func(s *S) gyre.Update { return gyre.Set(&s.N, 12345) })), saver)()
	must(thread.Invoke(t.Context(), say("in")))
	for _, row := range must(saver.Read(t.Context(), "t", 100, 100)).Rows {
		for i := range row.Data {
			flipped := slices.Clone(row.Data)
			flipped[i] ^= 1
			for _, data := range [][]byte{row.Data[:i], flipped} {
				rewrite(t, saver, checkpoint.Row{Seq: row.Seq, Data: data})
				wantError(t, second(thread.State(t.Context())), checkpoint.ErrDamaged, `thread "t"`, fmt.Sprint("record ", row.Seq))
			}
		}
		if damaged := strings.Replace(string(row.Data), "12345", "12346", 1); damaged != string(row.Data) {
			rewrite(t, saver, checkpoint.Row{Seq: row.Seq, Data: []byte(damaged)})
			wantError(t, second(thread.Invoke(t.Context(), nothing)), checkpoint.ErrDamaged, `thread "t"`, `["n"]`)
		}
		rewrite(t, saver, row)
	}
	type retyped struct {
		N string `json:"n"`
	}
	wantError(t, second(restartable(line(func(context.Context, *retyped) (gyre.Update, error) { return nil, nil }), saver)().State(t.Context())), nil, `thread "t"`, `field "n"`)
}

// tags hides a pointer behind its JSON.
type tags struct{ list *[]string }

func (t tags) MarshalJSON() ([]byte, error)     { return json.Marshal(t.list) }
func (t *tags) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &t.list) }

func TestTypesThatEncodeThemselvesAreCopiedToo(t *testing.T) {
	type state struct{ Tags tags }
	graph := must(line(func(context.Context, *state) (gyre.Update, error) { return nil, nil }).Compile(memory()))
	out := must(graph.Thread("t").Invoke(t.Context(), must(graph.Input(state{tags{&[]string{"kept"}}}))))
	(*out.Tags.list)[0] = "spoilt"
	equal(t, *must(graph.Thread("t").State(t.Context())).State.Tags.list, []string{"kept"})
}
