package peers

import (
	"context"
	"iter"
	"strconv"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
)

// Gyre is used as its docs show, with every default check on. Its peers do not
// wait for the disk, so gyre_full adds the default of synchronous=FULL.
func init() {
	peers = append(peers,
		peer{
			name:   "gyre",
			chain:  func(n int) func() int { return gyreChain(n, nil) },
			parked: func(wait func()) func() int { return gyreChain(3, wait) },
			loop:   gyreLoop, fanout: gyreFanout, send: gyreSend, react: gyreReact, stream: gyreStream,
			loopMem:    func(n int) durable { return gyreDurable(n, checkpoint.NewMemory(), func() {}) },
			loopSQLite: gyreLoopSQLite(sqlite.SyncNormal()),
			thread:     gyreThread(sqlite.SyncNormal()),
		},
		peer{name: "gyre_full", loopSQLite: gyreLoopSQLite(), thread: gyreThread()})
}

type counter struct {
	N int `json:"n"`
}

func gyreInc(wait func()) gyre.NodeFunc[counter] {
	return func(_ context.Context, s *counter) (gyre.Update, error) {
		if wait != nil && s.N == 1 {
			wait()
		}
		return gyre.Set(&s.N, s.N+1), nil
	}
}

func gyreChain(n int, wait func()) func() int {
	b, prev := gyre.New[counter](), gyre.Start
	for i := range n {
		b.AddNode(nodeName(i), gyreInc(wait)).AddEdge(prev, nodeName(i))
		prev = nodeName(i)
	}
	g := must(b.AddEdge(prev, gyre.End).Compile())
	return func() int { return must(g.Invoke(ctx, counter{})).N }
}

func loopGraph(n int, options ...gyre.CompileOption) *gyre.Graph[counter] {
	return must(gyre.New[counter]().
		AddNode("inc", gyreInc(nil)).
		AddEdge(gyre.Start, "inc").
		AddConditionalEdges("inc", func(s *counter) string {
			if s.N < n {
				return "inc"
			}
			return gyre.End
		}, "inc", gyre.End).
		Compile(append(options, gyre.StepLimit(n+10))...))
}

func gyreLoop(n int) func() int {
	g := loopGraph(n)
	return func() int { return must(g.Invoke(ctx, counter{})).N }
}

type list struct {
	Items []int `json:"items" gyre:"append"`
}

func pass[S any](context.Context, *S) (gyre.Update, error) { return nil, nil }

func noInput[S any](*S) gyre.Update { return nil }

func gyreFanout(n int) func() []int {
	b := gyre.New[list]().AddNode("join", pass[list]).AddEdge("join", gyre.End)
	for i := range n {
		b.AddNode(nodeName(i), func(_ context.Context, s *list) (gyre.Update, error) { return gyre.Append(&s.Items, i), nil })
		b.AddEdge(gyre.Start, nodeName(i)).AddEdge(nodeName(i), "join")
	}
	g := must(b.Compile())
	return func() []int { return must(g.Invoke(ctx, list{})).Items }
}

func sendGraph(n int, options ...gyre.CompileOption) *gyre.Graph[list] {
	work := gyre.NewWorker("work", func(_ context.Context, s *list, i int) (gyre.Update, error) {
		return gyre.Append(&s.Items, i), nil
	})
	return must(gyre.New[list]().
		AddWorker(work).
		AddNode("join", pass[list]).
		AddFanOut(gyre.Start, func(*list) gyre.Route {
			items := make([]int, n)
			for i := range items {
				items[i] = i
			}
			return work.Send(items...)
		}, "work").
		AddEdge("work", "join").
		AddEdge("join", gyre.End).
		Compile(options...))
}

func gyreSend(n int) func() []int {
	g := sendGraph(n)
	return func() []int { return must(g.Invoke(ctx, list{})).Items }
}

// gyreModel plays the script of the react workloads.
type gyreModel struct{ rounds int }

func (m gyreModel) Stream(_ context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		round, done := script(len(req.Messages), m.rounds)
		if done {
			yield(chat.Chunk{Text: req.Messages[len(req.Messages)-1].Text()}, nil)
			return
		}
		yield(chat.Chunk{Call: &chat.ToolCall{ID: "c" + strconv.Itoa(round), Name: "add", Args: addJSON(round)}}, nil)
	}
}

func gyreReact(rounds int) func() string {
	add := tool.New("add", "Adds two integers.", func(_ context.Context, in addArgs) (int, error) { return in.A + in.B, nil })
	g := must(agent.New[agent.State](agent.Config{Model: gyreModel{rounds}, Tools: tool.Set{add}, MaxModelCalls: rounds + 10}))
	return func() string {
		out := must(g.Invoke(ctx, agent.State{Messages: chat.Messages{chat.User("go")}}))
		return out.Messages[len(out.Messages)-1].Text()
	}
}

// gyreTokens is a model that yields so many tokens.
type gyreTokens int

func (n gyreTokens) Stream(context.Context, chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		for i := 0; i < int(n) && yield(chat.Chunk{Text: token}, nil); i++ {
		}
	}
}

func gyreStream(n int) func(func(string)) {
	g := must(gyre.New[agent.State]().
		AddNode("model", func(ctx context.Context, s *agent.State) (gyre.Update, error) {
			reply, err := chat.Generate(ctx, gyreTokens(n), chat.Request{Messages: s.Messages})
			return gyre.Append(&s.Messages, reply), err
		}).
		AddEdge(gyre.Start, "model").
		AddEdge("model", gyre.End).
		Compile())
	return func(onChunk func(string)) {
		for event, err := range g.Stream(ctx, agent.State{Messages: chat.Messages{chat.User("go")}}) {
			if delta, ok := must(event, err).Data.(chat.Delta); ok {
				onChunk(delta.Text)
			}
		}
	}
}

func gyreDurable(n int, saver checkpoint.Saver, close func()) durable {
	g := loopGraph(n, gyre.WithSaver(saver))
	return durable{
		run: func(id string) int { return must(g.Thread(id).Invoke(ctx, noInput[counter])).N },
		saved: func(id string) (checkpoints int) {
			for _, err := range g.Thread(id).History(ctx) {
				check(err)
				checkpoints++
			}
			check(g.Thread(id).Delete(ctx))
			return checkpoints
		},
		close: close,
	}
}

func gyreLoopSQLite(options ...sqlite.Option) func(int, string) durable {
	return func(n int, path string) durable {
		db := must(sqlite.Open(path, options...))
		return gyreDurable(n, db, func() { check(db.Close()) })
	}
}

func chatGraph(saver checkpoint.Saver, reply func(seen int) string) *gyre.Graph[agent.State] {
	return must(gyre.New[agent.State]().
		AddNode("reply", func(_ context.Context, s *agent.State) (gyre.Update, error) {
			return gyre.Append(&s.Messages, chat.Assistant(reply(len(s.Messages)))), nil
		}).
		AddEdge(gyre.Start, "reply").
		AddEdge("reply", gyre.End).
		Compile(gyre.WithSaver(saver)))
}

func gyreThread(options ...sqlite.Option) func(string, func() string) thread {
	return func(path string, reply func() string) thread {
		db, seen := must(sqlite.Open(path, options...)), 0
		t := chatGraph(db, func(n int) string { seen = n; return reply() }).Thread("chat")
		return thread{
			turn:  func(user string) int { must(t.Invoke(ctx, agent.Say[agent.State](user))); return seen },
			close: func() { check(db.Close()) },
		}
	}
}
