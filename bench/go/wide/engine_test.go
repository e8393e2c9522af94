package wide

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// withAndWithoutThread times a graph alone, and on a new thread in memory.
func withAndWithoutThread[S any](b *testing.B, builder *gyre.Builder[S], input S, units int, unit string, options ...gyre.CompileOption) {
	graph := must(builder.Compile(append(options, gyre.WithSaver(checkpoint.NewMemory()), gyre.StepLimit(1e6))...))
	b.Run("alone", func(b *testing.B) {
		for b.Loop() {
			must(graph.Invoke(ctx, input))
		}
		per(b, units, unit)
	})
	b.Run("thread", func(b *testing.B) {
		for b.Loop() {
			must(graph.Thread("t").Invoke(ctx, must(graph.Input(input))))
			check(graph.Thread("t").Delete(ctx))
		}
		per(b, units, unit)
	})
}

// Counted is embedded in the states of loops.
type Counted struct {
	Step int `gyre:"add"`
}

func (c *Counted) counter() *int { return &c.Step }

// loop returns a graph that takes so many steps, each with this update.
func loop[S any, P interface {
	*S
	counter() *int
}](steps int, update func(*S) gyre.Update) *gyre.Builder[S] {
	return gyre.New[S]().
		AddNode("step", func(_ context.Context, s *S) (gyre.Update, error) {
			return gyre.Updates{gyre.Add(P(s).counter(), 1), update(s)}, nil
		}).
		AddEdge(gyre.Start, "step").
		AddConditionalEdges("step", func(s *S) string {
			if *P(s).counter()%steps != 0 {
				return "step"
			}
			return gyre.End
		})
}

type manyFields struct {
	Counted
	A0, A1, A2, A3, A4, A5, A6, A7, A8, A9, B0, B1, B2, B3, B4, B5, B6, B7, B8, B9 string
	C0, C1, C2, C3, C4, C5, C6, C7, C8, C9, D0, D1, D2, D3, D4, D5, D6, D7, D8, D9 int
	E0, E1, E2, E3, E4, E5, E6, E7, E8, E9, F0, F1, F2, F3, F4, F5, F6, F7, F8, F9 []string
	G0, G1, G2, G3, G4, G5, G6, G7, G8, G9, H0, H1, H2, H3, H4, H5, H6, H7, H8, H9 map[string]int
	I0, I1, I2, I3, I4, I5, I6, I7, I8, I9, J0, J1, J2, J3, J4, J5, J6, J7, J8     float64
}

func BenchmarkHundredFields(b *testing.B) {
	atSizes(b, 10_000, func(b *testing.B, steps int) {
		withAndWithoutThread(b, loop(steps, func(s *manyFields) gyre.Update { return gyre.Set(&s.B5, "text") }), manyFields{}, steps, "step")
	})
}

type bulky struct {
	Counted
	Text   string
	Index  map[string]int `gyre:"merge"`
	Window []int
}

// The field is written once, and the later turns of 1,000 steps are timed.
func BenchmarkUntouchedField(b *testing.B) {
	atSizes(b, 10_000_000, func(b *testing.B, size int) {
		graph := must(loop(1000, func(*bulky) gyre.Update { return nil }).Compile(gyre.WithSaver(checkpoint.NewMemory()), gyre.StepLimit(2000)))
		thread := graph.Thread("t")
		must(thread.Invoke(ctx, must(graph.Input(bulky{Text: prose(size)}))))
		for b.Loop() {
			expect(b, len(must(thread.Invoke(ctx, func(*bulky) gyre.Update { return nil })).Text), size)
		}
		per(b, 1000, "step")
	})
}

func BenchmarkMergeIntoLargeMap(b *testing.B) {
	atSizes(b, 100_000, func(b *testing.B, size int) {
		input := bulky{Index: map[string]int{}}
		for i := range size {
			input.Index[strconv.Itoa(i)] = i
		}
		withAndWithoutThread(b, loop(100, func(s *bulky) gyre.Update { return gyre.Add(&s.Index, map[string]int{"last": s.Step}) }), input, 100, "step")
	})
}

func BenchmarkCustomReducer(b *testing.B) {
	atSizes(b, 10_000, func(b *testing.B, size int) {
		input := bulky{Window: make([]int, size)}
		for i := range size {
			input.Window[i] = -i
		}
		slide := gyre.Reducer(func(s *bulky) *[]int { return &s.Window }, func(window, more []int) ([]int, error) {
			window = append(window, more...)
			return window[max(0, len(window)-size):], nil
		})
		withAndWithoutThread(b, loop(100, func(s *bulky) gyre.Update { return gyre.Append(&s.Window, s.Step+1) }), input, 100, "step", slide)
	})
}

type items struct {
	Items []int `gyre:"append"`
}

func appendOne(_ context.Context, s *items) (gyre.Update, error) {
	return gyre.Append(&s.Items, 1), nil
}

func BenchmarkCompile(b *testing.B) {
	atSizes(b, 10_000, func(b *testing.B, nodes int) {
		for b.Loop() {
			builder, last := gyre.New[items](), gyre.Start
			for i := range nodes {
				name := strconv.Itoa(i)
				builder.AddNode(name, appendOne).AddEdge(last, name).AddConditionalEdges(name, func(*items) string { return gyre.End }, "0", gyre.End)
				last = name
			}
			must(builder.Compile())
		}
		per(b, nodes, "node")
	})
}

func BenchmarkSends(b *testing.B) {
	atSizes(b, 100_000, func(b *testing.B, sends int) {
		work := gyre.NewWorker("work", func(_ context.Context, s *items, i int) (gyre.Update, error) { return gyre.Append(&s.Items, i), nil })
		builder := gyre.New[items]().AddWorker(work).AddFanOut(gyre.Start, func(*items) gyre.Route { return work.Send(make([]int, sends)...) })
		withAndWithoutThread(b, builder, items{}, sends, "send")
	})
}

// Each sent task has a router, which must see that task's own write.
func BenchmarkRoutedSends(b *testing.B) {
	atSizes(b, 100_000, func(b *testing.B, sends int) {
		work := gyre.NewWorker("work", func(_ context.Context, s *items, i int) (gyre.Update, error) { return gyre.Append(&s.Items, i), nil })
		builder := gyre.New[items]().AddWorker(work).AddFanOut(gyre.Start, func(*items) gyre.Route { return work.Send(make([]int, sends)...) }).
			AddConditionalEdges("work", func(*items) string { return gyre.End })
		withAndWithoutThread(b, builder, items{}, sends, "send")
	})
}

func BenchmarkNestedSubgraphs(b *testing.B) {
	atSizes(b, 100, func(b *testing.B, depth int) {
		builder := gyre.New[items]().AddNode("leaf", appendOne).AddEdge(gyre.Start, "leaf")
		for range depth {
			builder = gyre.New[items]().AddSubgraph("sub", must(builder.Compile())).AddEdge(gyre.Start, "sub")
		}
		withAndWithoutThread(b, builder, items{}, depth, "level")
	})
}

// The entrypoint maps its tasks and pauses. The resume loads them all and runs none.
func BenchmarkEntrypointTasks(b *testing.B) {
	atSizes(b, 100_000, func(b *testing.B, tasks int) {
		square := gyre.NewTask("square", func(_ context.Context, n int) (int, error) { return n * n, nil })
		saver, inputs := checkpoint.NewMemory(), make([]int, tasks)
		for i := range inputs {
			inputs[i] = i
		}
		open := func() *gyre.Entrypoint[[]int, int] {
			return must(gyre.NewEntrypoint("batch", func(ctx context.Context, inputs []int) (int, error) {
				outputs := must(square.Map(ctx, inputs))
				_, err := gyre.Interrupt[bool](ctx, "publish?")
				return len(outputs), err
			}, gyre.WithSaver(saver)))
		}
		start := func() gyre.RunOption {
			flow := open()
			check(flow.Thread("t").Delete(ctx))
			_, err := flow.Thread("t").Invoke(ctx, flow.Input(inputs))
			paused, _ := errors.AsType[*gyre.Paused](err)
			return gyre.Answer(paused.Questions[0].ID, true)
		}
		b.Run("run", func(b *testing.B) {
			for b.Loop() {
				start()
			}
			per(b, tasks, "task")
		})
		b.Run("resume", func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				answer := start()
				b.StartTimer()
				expect(b, must(open().Thread("t").Invoke(ctx, nil, answer)), tasks)
			}
			per(b, tasks, "task")
		})
	})
}
