package eval

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/store"
	"github.com/gyregraph/gyre/tool"
)

func openDB(t testing.TB) *sqlite.DB {
	db := must(sqlite.Open(filepath.Join(t.TempDir(), "gyre.db"), sqlite.SyncNormal()))
	t.Cleanup(func() { db.Close() })
	return db
}

func casesOf(graph gyre.Hostable, csv string) []Case {
	return must(Read(strings.NewReader(csv), graph))
}

// billed gives a reply ten tokens.
func billed(m chat.Message) chat.Message {
	m.Response = &chat.Response{Model: "small", Usage: chat.Usage{Input: 7, Output: 3}}
	return m
}

// clerk looks up what it is asked, and answers with the result. It calls asked before each reply.
func clerk(asked func(ctx context.Context, last chat.Message) error) *gyre.Graph[agent.State] {
	type query struct {
		Text string `json:"text"`
	}
	lookup := tool.New("lookup", "Looks up.", func(_ context.Context, q query) (string, error) { return strings.ToUpper(q.Text), nil })
	model := chattest.Func(func(ctx context.Context, req chat.Request) (chat.Message, error) {
		last := req.Messages.Last()
		if err := asked(ctx, last); err != nil {
			return chat.Message{}, err
		}
		if last.Role == chat.RoleUser {
			return billed(chattest.Call("lookup", fmt.Sprintf(`{"text":%q}`, last.Text()))), nil
		}
		return billed(chat.Assistant(last.Text())), nil
	})
	return must(agent.New[agent.State](agent.Config{Name: "clerk", Model: model, Tools: tool.Set{lookup}}))
}

func TestAnAgentIsScoredAndCosted(t *testing.T) {
	db := openDB(t)
	graph := clerk(func(context.Context, chat.Message) error { return nil })
	judge := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		verdict := fmt.Sprintf(`{"reason":"So it is.","pass":%t}`, strings.Contains(req.Messages[0].Text(), `"answer":"TEA"`))
		if len(req.Tools) > 0 {
			return billed(chattest.Call(chat.AnswerTool, verdict)), nil
		}
		return billed(chat.Assistant(verdict)), nil
	})
	cases := casesOf(graph, "id,input,expected,tools\na,tea,TEA,lookup\nb,milk,cream,none\nc,jam,,\n")
	report := must(Run(t.Context(), db, graph, cases, Config{
		Name:    "first",
		Scorers: []Scorer{Exact(), Tools(), Judge(judge, "It is tea.")},
		Prices:  chat.Prices{"small": {Input: 500_000, Output: 500_000}},
	}))
	s := report.Summary
	if s.Scores["exact"] != (Mean{Value: 0.5, Cases: 2}) || s.Scores["tools"] != (Mean{Value: 0.5, Cases: 2}) || s.Scores["judge"] != (Mean{Value: 1.0 / 3, Cases: 3}) {
		t.Errorf("scores %+v", report.Results)
	}
	if s.Spent.Calls != 6 || s.Spent.Usage.Total() != 60 || s.Spent.Cost != 30 || s.Scoring.Cost != 15 || s.Median <= 0 {
		t.Errorf("spending %+v", s)
	}
	if loaded := must(Load(t.Context(), db, "first")); fmt.Sprint(loaded) != fmt.Sprint(report) {
		t.Errorf("loaded %v\nwant   %v", loaded, report)
	}

	id := report.Results[1].Thread
	thread := must(graph.With(gyre.WithSaver(db))).Thread(id)
	if got := must(thread.State(t.Context())).State.Messages.Last().Text(); got != "MILK" {
		t.Errorf("the case's thread ends in %q", got)
	}
	if listed := must(ledger.Of(db).Thread(t.Context(), id)); listed.Graph != "clerk" || !strings.Contains(string(listed.Metadata), `"case":"b"`) {
		t.Errorf("listed as %+v", listed)
	}

	if err := Delete(t.Context(), db, "first"); err != nil {
		t.Fatal(err)
	}
	threads := must(db.List(t.Context(), checkpoint.Query{Limit: 10}))
	if items := must(db.Store().Search(t.Context(), store.Query{})); len(threads)+len(items) > 0 {
		t.Errorf("left %v and %v", threads, items)
	}
}

func TestAResultGoesWithItsThread(t *testing.T) {
	for name, open := range map[string]func(*testing.T) Database{
		"sqlite": func(t *testing.T) Database { return openDB(t) },
		"postgres": func(t *testing.T) Database {
			db := must(postgres.Open(t.Context(), testenv.Postgres(t)))
			t.Cleanup(func() { db.Close() })
			return db
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t)
			graph := must(clerk(func(context.Context, chat.Message) error { return nil }).With(gyre.WithSaver(db)))
			cases := casesOf(graph, "id,input,expected\na,secret,SECRET\nb,tea,TEA\n")
			report := must(Run(t.Context(), db, graph, cases, Config{Name: "e"}))
			if err := graph.Thread(report.Results[0].Thread).Delete(t.Context()); err != nil {
				t.Fatal(err)
			}
			for _, item := range must(db.Store().Search(t.Context(), store.Query{Limit: 100})) {
				if strings.Contains(strings.ToLower(string(item.Value)), "secret") {
					t.Errorf("left %s", item.Value)
				}
			}
			if left := must(Load(t.Context(), db, "e")).Results; len(left) != 1 || left[0].Answer != "TEA" {
				t.Errorf("loaded %+v", left)
			}
			if again := must(Run(t.Context(), db, graph, cases, Config{Name: "e", Retry: true})); again.Summary.Done != 2 {
				t.Errorf("a retry gave %+v", again)
			}
		})
	}
}

func TestAStoppedEvaluationPaysForNothingTwice(t *testing.T) {
	db := openDB(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	replies := map[string]int{}
	graph := clerk(func(_ context.Context, last chat.Message) error {
		if last.Text() == "MILK" && ctx.Err() == nil { // half-way through the second case
			stop()
			return context.Canceled
		}
		replies[last.Text()]++
		return nil
	})
	cases := casesOf(graph, "input,expected,tools\ntea,TEA,lookup\nmilk,MILK,lookup\njam,JAM,lookup\n")
	var progress []int
	config := Config{Name: "e", Parallel: 1}
	if _, err := Run(ctx, db, graph, cases, config); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	config.Settings = map[string]any{"prompt": "other"}
	if _, err := Run(t.Context(), db, graph, cases, config); !errors.Is(err, ErrInvalid) {
		t.Errorf("went on with other settings: %v", err)
	}
	config.Settings = nil
	config.Progress = func(done, _, _ int) { progress = append(progress, done) }
	s := must(Run(t.Context(), db, graph, cases, config)).Summary
	if got := fmt.Sprint(replies); got != "map[JAM:1 MILK:1 TEA:1 jam:1 milk:1 tea:1]" {
		t.Errorf("replies: %s", got)
	}
	if fmt.Sprint(progress) != "[1 2 3]" || s.Scores["exact"].Value != 1 || s.Scores["tools"].Value != 1 || s.Spent.Usage.Total() != 60 {
		t.Errorf("%+v after %+v", s, progress)
	}
	if _, err := Run(t.Context(), db, graph, cases, config); !errors.Is(err, ErrFinished) {
		t.Errorf("old results passed for new: %v", err)
	}
}

func TestFailuresCountAndCanBeRetried(t *testing.T) {
	db := openDB(t)
	var mended atomic.Bool
	var runs atomic.Int32
	graph := must(gyre.NewEntrypoint("moody", func(ctx context.Context, mood string) (string, error) {
		runs.Add(1)
		switch {
		case mood == "ask":
			return gyre.Interrupt[string](ctx, "Sure?")
		case mended.Load():
		case mood == "fail":
			return "", errors.New("no \xff luck")
		case mood == "panic":
			panic("oh")
		}
		return "ok", nil
	}))
	picky := Scorer{Name: "picky", Score: func(_ context.Context, c Case, out Output) (Score, error) {
		if !mended.Load() && c.ID == "odd" {
			panic("no verdict")
		}
		return Score{Value: float64(len(out.Answer)) / 2}, nil
	}}
	cases := casesOf(graph, "id,input,expected\nfine,fine,ok\nodd,odd,ok\nfail,fail,ok\npanic,panic,ok\nask,ask,ok\n")
	config := Config{Name: "e", Scorers: []Scorer{Exact(), picky}}
	s := must(Run(t.Context(), db, graph, cases, config)).Summary
	if s.Done != 2 || s.Failed != 2 || s.Paused != 1 || s.Scores["exact"].Value != 0.4 || s.Scores["picky"] != (Mean{0.2, 5, 1}) {
		t.Errorf("%+v", s)
	}

	mended.Store(true)
	runs.Store(0)
	config.Retry = true
	cases = casesOf(graph, "id,input,expected\nodd,odd,ok\nfine,fine,other\nfail,fail,ok\npanic,changed,ok\nnew,new,ok\n")
	must(Run(t.Context(), db, graph, cases, config))
	s = must(Load(t.Context(), db, "e")).Summary
	if runs.Load() != 3 || s.Done != 5 || s.Paused != 0 || s.Scores["exact"].Value != 0.8 || s.Scores["picky"] != (Mean{1, 5, 0}) {
		t.Errorf("%d runs: %+v", runs.Load(), s)
	}
}

func TestASlowCaseFails(t *testing.T) {
	graph := must(gyre.NewEntrypoint("slow", func(ctx context.Context, _ string) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}))
	report := must(Run(t.Context(), openDB(t), graph, casesOf(graph, "input,expected\na,b\n"), Config{Name: "e", Timeout: 20 * time.Millisecond}))
	if r := report.Results[0]; r.Status != Failed || r.Error != "it took longer than 20ms" {
		t.Errorf("%+v", r)
	}
}

func TestCasesOverlap(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3)
	graph := must(gyre.NewEntrypoint("meet", func(_ context.Context, name string) (string, error) {
		together.Done()
		together.Wait()
		return name, nil
	}))
	report := must(Run(t.Context(), openDB(t), graph, casesOf(graph, "input,expected\na,a\nb,b\nc,c\n"), Config{Name: "e", Parallel: 3}))
	if report.Summary.Scores["exact"].Value != 1 {
		t.Errorf("%+v", report)
	}
}

func TestMistakesAreRefusedBeforeAnythingRuns(t *testing.T) {
	db := openDB(t)
	good := Case{ID: "a", Input: []byte(`{"count":1}`), Expected: []byte("1")}
	for want, cases := range map[string][]Case{
		"no cases":          nil,
		"has this id":       {good, good},
		`case 2 ("b")`:      {good, {ID: "b", Input: []byte(`{"count":"x"}`)}},
		"no scorer applies": {{ID: "a", Input: good.Input}},
	} {
		if _, err := Run(t.Context(), db, orders, cases, Config{Name: "e"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
	if kept := must(List(t.Context(), db)); len(kept) > 0 {
		t.Error(kept)
	}
}

func TestExact(t *testing.T) {
	for _, c := range []struct {
		input, state, expected string
		want                   float64
	}{
		{`{}`, `" Paris\n"`, `"Paris"`, 1},
		{`{}`, `"paris"`, `"Paris"`, 0},
		{`{}`, `4.5`, `"4.50"`, 1},
		{`{}`, `true`, `"TRUE"`, 1},
		{`{}`, `9007199254740993`, `9007199254740992`, 0},
		{`{"q":"?"}`, `{"q":"?","city":"Paris"}`, `"Paris"`, 1},
		{`{}`, `{"notes":"x","answer":"Paris"}`, `"Paris"`, 1},
		{`{}`, `{"a":[1,2],"b":2,"c":3}`, `{"b":2.0,"a":[1, 2]}`, 1},
		{`{}`, `{"a":1,"b":2}`, `{"z":null}`, 0},
	} {
		out := Output{State: []byte(c.state), Answer: answerIn([]byte(c.state), []byte(c.input))}
		if score := must(Exact().Score(t.Context(), Case{Expected: []byte(c.expected)}, out)); score.Value != c.want {
			t.Errorf("%+v: %+v", c, score)
		}
	}
}

// BenchmarkRun shows that a case costs the same in a dataset of any size.
func BenchmarkRun(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var csv strings.Builder
			csv.WriteString("count,expected\n")
			for i := range n {
				fmt.Fprintf(&csv, "%d,%d\n", i, i)
			}
			var memory runtime.MemStats
			for b.Loop() {
				db := openDB(b)
				report := must(Run(b.Context(), db, orders, casesOf(orders, csv.String()), Config{Name: "e"}))
				must(Compare(report, must(Load(b.Context(), db, "e"))))
				runtime.GC()
				runtime.ReadMemStats(&memory)
				runtime.KeepAlive(report)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/case")
			b.ReportMetric(float64(memory.HeapAlloc)/float64(n), "heap-B/case")
		})
	}
}
