// Research studies several topics at once, each in a subgraph, and keeps its
// progress in the file research.db. Kill it and start it again: it goes on where
// it was, and repeats only the nodes that were cut off.
//
//	go run ./examples/research tides volcanoes comets
package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/sqlite"
)

// Report is the whole job's state.
type Report struct {
	Topics   []string `json:"topics"`
	Findings []string `json:"findings" gyre:"append"`
}

// Study is one topic's state. It shares only its findings with the report.
type Study struct {
	Topic    string   `json:"topic"`
	Draft    string   `json:"draft"`
	Findings []string `json:"findings" gyre:"append"`
}

// read stands for slow and costly work, such as an agent's.
func read(_ context.Context, s *Study) (gyre.Update, error) {
	fmt.Println("reading about", s.Topic)
	time.Sleep(time.Duration(len(s.Topic)) * 200 * time.Millisecond)
	return gyre.Set(&s.Draft, "notes on "+s.Topic), nil
}

func check(_ context.Context, s *Study) (gyre.Update, error) {
	return gyre.Append(&s.Findings, "checked "+s.Draft), nil
}

func eachTopic(s *Report) (route gyre.Route) {
	for _, topic := range s.Topics {
		route = append(route, gyre.Send("study", Study{Topic: topic})...)
	}
	return route
}

func main() { demo.Main("tides volcanoes comets", run) }

func run(ctx context.Context, topics string) error {
	db, err := sqlite.Open("research.db")
	if err != nil {
		return err
	}
	defer db.Close()
	study, err := gyre.New[Study]().
		AddNode("read", read).
		AddNode("check", check).
		AddEdge(gyre.Start, "read").
		AddEdge("read", "check").
		Compile()
	if err != nil {
		return err
	}
	graph, err := gyre.New[Report]().
		AddSubgraph("study", study).
		AddFanOut(gyre.Start, eachTopic, "study").
		Compile(gyre.WithSaver(db))
	if err != nil {
		return err
	}

	input := func(s *Report) gyre.Update { return gyre.Set(&s.Topics, strings.Fields(topics)) }
	out, err := graph.Thread(topics).Invoke(ctx, input, gyre.RunID("research"), gyre.WaitIfBusy())
	if err != nil {
		return err
	}
	fmt.Println(strings.Join(out.Findings, "\n"))
	return nil
}
