package gyre_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

func ExampleGraph_Thread() {
	ctx, builder := context.Background(), gyre.New[Job]().AddNode("reply", note("noted")).AddEdge(gyre.Start, "reply")

	graph, err := builder.Compile(gyre.WithSaver(checkpoint.NewMemory())) // or sqlite.Open, postgres.Open
	if err != nil {
		log.Fatal(err)
	}
	thread := graph.Thread("user-a")
	for _, text := range []string{"first", "second"} {
		out, err := thread.Invoke(ctx, func(s *Job) gyre.Update { return gyre.Append(&s.Notes, text) })
		fmt.Println(out.Notes, err)
	}
	// Output:
	// [first noted] <nil>
	// [first noted second noted] <nil>
}

func ExampleThread_At() {
	ctx := context.Background()
	publish := func(_ context.Context, s *Job) (gyre.Update, error) {
		return gyre.Append(&s.Notes, "published "+s.Text), nil
	}
	thread := must(gyre.New[Job]().AddNode("draft", note("drafted")).AddNode("publish", publish).
		AddEdge(gyre.Start, "draft").AddEdge("draft", "publish").Compile(gyre.WithSaver(checkpoint.NewMemory()))).Thread("post")
	must(thread.Invoke(ctx, func(s *Job) gyre.Update { return gyre.Set(&s.Text, "v1") }))

	for snapshot, err := range thread.History(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if len(snapshot.Next) == 1 && snapshot.Next[0] == "publish" {
			// The edit branches off here, and becomes the head.
			_, err = thread.At(snapshot.ID).Edit(ctx, func(s *Job) gyre.Update { return gyre.Set(&s.Text, "v2") })
			if err != nil {
				log.Fatal(err)
			}
			break
		}
	}
	out, err := thread.Invoke(ctx, nil)
	fmt.Println(out.Notes, err)
	// Output: [drafted published v2] <nil>
}

func ExampleInterrupt() {
	review := func(ctx context.Context, s *Job) (gyre.Update, error) {
		ok, err := gyre.Interrupt[bool](ctx, "Send "+s.Text+"?")
		if err != nil || !ok {
			return nil, err
		}
		return gyre.Append(&s.Notes, "sent"), nil
	}
	graph := must(gyre.New[Job]().AddNode("review", review).AddEdge(gyre.Start, "review").Compile(gyre.WithSaver(checkpoint.NewMemory())))
	ctx, thread := context.Background(), graph.Thread("mail")

	out, err := thread.Invoke(ctx, func(s *Job) gyre.Update { return gyre.Set(&s.Text, "the invoice") })
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		question := paused.Questions[0]
		fmt.Printf("%s %s\n", question.Value, question.Schema)
		out, err = thread.Invoke(ctx, nil, gyre.Answer(question.ID, true))
	}
	fmt.Println(out.Notes, err)
	// Output:
	// "Send the invoice?" {"type":"boolean"}
	// [sent] <nil>
}

func ExampleInterruptWithin() {
	const patience = 10 * time.Millisecond
	review := func(ctx context.Context, s *Job) (gyre.Update, error) {
		verdict, err := gyre.InterruptWithin(ctx, patience, "Approve?", "nobody answered")
		return gyre.Append(&s.Notes, verdict), err
	}
	graph := must(gyre.New[Job]().AddNode("review", review).AddEdge(gyre.Start, "review").Compile(gyre.WithSaver(checkpoint.NewMemory())))
	ctx, thread := context.Background(), graph.Thread("refund")

	out, err := thread.Invoke(ctx, func(*Job) gyre.Update { return nil })
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		time.Sleep(time.Until(paused.Due))
		out, err = thread.Invoke(ctx, nil)
	}
	fmt.Println(out.Notes, err)
	// Output: [nobody answered] <nil>
}

func ExampleNewEntrypoint() {
	ctx, saver := context.Background(), checkpoint.NewMemory()

	price := gyre.NewTask("price", func(_ context.Context, item string) (int, error) {
		return 10 * len(item), nil
	}, gyre.Retry(gyre.RetryPolicy{}))

	order, err := gyre.NewEntrypoint("order", func(ctx context.Context, items []string) (string, error) {
		prices, err := price.Map(ctx, items) // in parallel, and not again after the pause
		if err != nil {
			return "", err
		}
		ok, err := gyre.Interrupt[bool](ctx, prices)
		return fmt.Sprint(prices, " accepted: ", ok), err
	}, gyre.WithSaver(saver))
	if err != nil {
		log.Fatal(err)
	}

	thread := order.Thread("order-7")
	receipt, err := thread.Invoke(ctx, order.Input([]string{"tea", "scone"}))
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		receipt, err = thread.Invoke(ctx, nil, gyre.Answer(paused.Questions[0].ID, true))
	}
	fmt.Println(receipt, err)
	// Output: [30 50] accepted: true <nil>
}

func ExampleKeep() {
	tally := must(gyre.NewEntrypoint("tally", func(ctx context.Context, n int) (int, error) {
		sum, err := gyre.Kept[int](ctx)
		if err != nil {
			return 0, err
		}
		return sum + n, gyre.Keep(ctx, sum+n)
	}, gyre.WithSaver(checkpoint.NewMemory())))

	for _, n := range []int{2, 3} {
		fmt.Println(must(tally.Thread("t").Invoke(context.Background(), tally.Input(n))))
	}
	// Output:
	// 2
	// 5
}

func ExampleSplit() {
	both := func(ctx context.Context, _ *Job) (gyre.Update, error) {
		return gyre.Split(ctx,
			gyre.Subtask[Job]{Name: "web", Run: note("from the web")},
			gyre.Subtask[Job]{Name: "wiki", Run: note("from the wiki")})
	}
	graph := must(gyre.New[Job]().AddNode("search", both).AddEdge(gyre.Start, "search").Compile())

	fmt.Printf("%q\n", must(graph.Invoke(context.Background(), Job{})).Notes)
	// Output: ["from the web" "from the wiki"]
}
