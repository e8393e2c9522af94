package gyre_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
)

func Example() {
	type State struct {
		Name  string   `json:"name"`
		Lines []string `json:"lines" gyre:"append"`
	}
	greet := func(_ context.Context, s *State) (gyre.Update, error) {
		return gyre.Append(&s.Lines, "Hello, "+s.Name+"!"), nil
	}
	part := func(_ context.Context, s *State) (gyre.Update, error) {
		return gyre.Append(&s.Lines, "Goodbye!"), nil
	}

	graph, err := gyre.New[State]().
		AddNode("greet", greet).
		AddNode("part", part).
		AddEdge(gyre.Start, "greet").
		AddEdge("greet", "part").
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Invoke(context.Background(), State{Name: "Ada"})
	fmt.Println(out.Lines, err)
	// Output: [Hello, Ada! Goodbye!] <nil>
}

// Job is the state of the examples.
type Job struct {
	Text  string   `json:"text"`
	Best  int      `json:"best"`
	Words int      `json:"words" gyre:"add"`
	Notes []string `json:"notes" gyre:"append"`
}

// note returns a node that appends a note.
func note(text string) gyre.NodeFunc[Job] {
	return func(_ context.Context, s *Job) (gyre.Update, error) { return gyre.Append(&s.Notes, text), nil }
}

func ExampleBuilder_Compile() {
	_, err := gyre.New[Job]().
		AddNode("search", note("found")).
		AddNode("answer", note("done")).
		AddEdge(gyre.Start, "search").
		AddEdge("search", "anwser").
		Compile()
	fmt.Println(err)
	// Output:
	// the graph does not compile:
	//   - the edge from "search" to "anwser" names the unknown node "anwser" (did you mean "answer"?)
	//   - nothing leads to node "answer": add an edge, or declare it with gyre.To on the node that goes there
}

func ExampleBuilder_AddSwitch() {
	kind := func(s *Job) string { return strings.Fields(s.Text)[0] }
	graph := must(gyre.New[Job]().
		AddNode("billing", note("to billing")).
		AddNode("person", note("to a person")).
		AddSwitch(gyre.Start, kind, map[string]string{"refund": "billing", gyre.Otherwise: "person"}).
		Compile())

	for _, text := range []string{"refund me", "hello"} {
		fmt.Println(must(graph.Invoke(context.Background(), Job{Text: text})).Notes)
	}
	// Output:
	// [to billing]
	// [to a person]
}

func ExampleNewWorker() {
	count := gyre.NewWorker("count", func(_ context.Context, s *Job, line string) (gyre.Update, error) {
		return gyre.Add(&s.Words, len(strings.Fields(line))), nil
	})
	lines := func(s *Job) gyre.Route { return count.Send(strings.Split(s.Text, "\n")...) }
	graph, err := gyre.New[Job]().AddWorker(count).AddFanOut(gyre.Start, lines, "count").Compile()

	fmt.Println(must(must(graph, err).Invoke(context.Background(), Job{Text: "one two\nthree"})).Words)
	// Output: 3
}

func ExampleDefer() {
	graph := must(gyre.New[Job]().
		AddNode("quick", note("quick")).
		AddNode("slow", note("slow")).
		AddNode("slower", note("slower")).
		AddNode("merge", note("merge"), gyre.Defer()).
		AddEdge(gyre.Start, "quick").AddEdge("quick", "merge").
		AddEdge(gyre.Start, "slow").AddEdge("slow", "slower").AddEdge("slower", "merge").
		Compile())

	fmt.Println(must(graph.Invoke(context.Background(), Job{})).Notes)
	// Output: [quick slow slower merge]
}

func ExampleReducer() {
	bid := func(n int) gyre.NodeFunc[Job] {
		return func(_ context.Context, s *Job) (gyre.Update, error) { return gyre.Add(&s.Best, n), nil }
	}
	highest := gyre.Reducer(
		func(s *Job) *int { return &s.Best },
		func(best, bid int) (int, error) { return max(best, bid), nil })
	graph := must(gyre.New[Job]().
		AddNode("a", bid(7)).AddEdge(gyre.Start, "a").
		AddNode("b", bid(4)).AddEdge(gyre.Start, "b").
		Compile(highest))

	fmt.Println(must(graph.Invoke(context.Background(), Job{})).Best)
	// Output: 7
}

func ExampleOnError() {
	fetch := func(context.Context, *Job) (gyre.Update, error) { return nil, errors.New("no route to host") }
	giveUp := func(_ context.Context, s *Job, err error) (gyre.Update, error) {
		return gyre.Updates{gyre.Append(&s.Notes, err.Error()), gyre.Goto("apologise")}, nil
	}
	graph := must(gyre.New[Job]().
		AddNode("fetch", fetch,
			gyre.Timeout(10*time.Second),
			gyre.Retry(gyre.RetryPolicy{Attempts: 3, Backoff: time.Millisecond}),
			gyre.OnError(giveUp), gyre.To("apologise")).
		AddNode("apologise", note("sorry")).
		AddEdge(gyre.Start, "fetch").
		Compile())

	fmt.Printf("%q\n", must(graph.Invoke(context.Background(), Job{})).Notes)
	// Output: ["no route to host" "sorry"]
}

func ExampleCache() {
	lookups := 0
	lookup := func(_ context.Context, s *Job) (gyre.Update, error) {
		lookups++
		return gyre.Set(&s.Best, len(s.Text)), nil
	}
	graph := must(gyre.New[Job]().
		AddNode("lookup", lookup, gyre.Cache(time.Hour), gyre.CacheKey(func(s *Job) any { return s.Text })).
		AddEdge(gyre.Start, "lookup").
		Compile())

	for _, text := range []string{"go", "rust", "go"} {
		must(graph.Invoke(context.Background(), Job{Text: text}))
	}
	fmt.Println(lookups)
	// Output: 2
}

func ExampleBuilder_AddSubgraph() {
	type Research struct {
		Notes   []string `json:"notes" gyre:"append"` // shared with Job
		Sources int      `json:"sources"`             // its own
	}
	search := func(_ context.Context, s *Research) (gyre.Update, error) {
		return gyre.Updates{gyre.Set(&s.Sources, 3), gyre.Append(&s.Notes, "found")}, nil
	}
	research := must(gyre.New[Research]().AddNode("search", search).AddEdge(gyre.Start, "search").Compile())
	graph := must(gyre.New[Job]().AddSubgraph("research", research).AddEdge(gyre.Start, "research").Compile())

	fmt.Println(must(graph.Invoke(context.Background(), Job{Notes: []string{"asked"}})).Notes)
	// Output: [asked found]
}

func ExampleGraph_Stream() {
	work := func(ctx context.Context, s *Job) (gyre.Update, error) {
		gyre.Emit(ctx, "half way")
		return gyre.Add(&s.Words, 2), nil
	}
	ctx, graph := context.Background(), must(gyre.New[Job]().AddNode("work", work).AddEdge(gyre.Start, "work").Compile())

	for event, err := range graph.Stream(ctx, Job{}) {
		if err != nil {
			log.Fatal(err)
		}
		switch data := event.Data.(type) {
		case string: // from gyre.Emit
			fmt.Println(event.Path, "says", data)
		case gyre.NodeUpdate:
			fmt.Println(data.Node, "wrote", data.Writes[0].Field)
		case gyre.Result[Job]:
			fmt.Println("words:", data.State.Words)
		}
	}
	// Output:
	// work says half way
	// work wrote words
	// words: 2
}

func ExampleGraph_Topology() {
	graph := must(gyre.New[Job]().AddNode("work", note("")).AddEdge(gyre.Start, "work").AddEdge("work", gyre.End).Compile())

	for _, edge := range graph.Topology().Edges {
		fmt.Println(edge.From, "->", edge.To)
	}
	// Output:
	// __start__ -> work
	// work -> __end__
}
