package gyretest_test

import (
	"context"
	"fmt"
	"log"
	"reflect"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/gyretest"
)

type Order struct {
	Amount int      `json:"amount"`
	Log    []string `json:"log" gyre:"append"`
	Risk   int      `json:"risk" gyre:"private"`
}

func review(ctx context.Context, s *Order) (gyre.Update, error) {
	gyre.Emit(ctx, "reviewing")
	ok, err := gyre.Interrupt[bool](ctx, s.Amount)
	if err != nil || !ok {
		return nil, err
	}
	return gyre.Updates{gyre.Append(&s.Log, "approved"), gyre.Set(&s.Risk, 2), gyre.Goto("pay")}, nil
}

func mustNotRun(context.Context, *Order) (gyre.Update, error) { panic("this node must not run") }

func orders() *gyre.Graph[Order] {
	graph, err := gyre.New[Order]().
		AddNode("load", mustNotRun).
		AddNode("review", review, gyre.To("pay")).
		AddNode("pay", mustNotRun).
		AddEdge(gyre.Start, "load").
		AddEdge("load", "review").
		Compile(gyre.BreakBefore("review"))
	if err != nil {
		log.Fatal(err)
	}
	return graph
}

func ExampleRun() {
	ctx, graph := context.Background(), orders()

	result, err := gyretest.Run(ctx, graph, gyre.Goto("review"), Order{Amount: 70}, true)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Writes[0].Field, result.Writes[0].Value, result.Next[0].Node)
	// Output: log [approved] pay
}

func TestQuestionsAndAnswers(t *testing.T) {
	result, err := gyretest.Run(t.Context(), orders(), gyre.Goto("review"), Order{Amount: 7})
	if err != nil || len(result.Questions) != 1 || string(result.Questions[0].Value) != "7" {
		t.Errorf("unanswered: %+v, %v", result, err)
	}
	result, err = gyretest.Run(t.Context(), orders(), gyre.Goto("review"), Order{Log: []string{"old"}}, true)
	if want := (Order{Log: []string{"old", "approved"}, Risk: 2}); err != nil || !reflect.DeepEqual(result.State, want) || len(result.Emitted) != 1 {
		t.Errorf("answered: %+v, %v", result, err)
	}
	if _, err = gyretest.Run(t.Context(), orders(), gyre.Goto("review"), Order{}, true, true); err == nil {
		t.Error("a spare answer was taken")
	}
	if _, err = gyretest.Run(t.Context(), orders(), gyre.Goto("reviw"), Order{}); err == nil || !strings.Contains(err.Error(), `"review"`) {
		t.Errorf("a mistyped node: %v", err)
	}
}

func TestWorkerWithAStateThatCannotBeSaved(t *testing.T) {
	type state struct {
		Sum  int `gyre:"add"`
		Hook func()
	}
	double := gyre.NewWorker("double", func(_ context.Context, s *state, n int) (gyre.Update, error) {
		return gyre.Updates{gyre.Add(&s.Sum, 2*n), gyre.GotoParent("outside")}, nil
	})
	graph, err := gyre.New[state]().AddWorker(double).AddFanOut(gyre.Start, func(*state) gyre.Route { return nil }).Compile()
	if err != nil {
		t.Fatal(err)
	}
	result, err := gyretest.Run(t.Context(), graph, double.Send(4), state{Sum: 1})
	if want := []gyre.Destination{{Node: "outside", Parent: true}}; err != nil || result.State.Sum != 9 || !reflect.DeepEqual(result.Next, want) {
		t.Errorf("%+v, %v", result, err)
	}
}
