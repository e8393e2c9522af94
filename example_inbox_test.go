package gyre_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

func ExampleThread_Answer() {
	ctx := context.Background()
	graph, _ := gyre.New[Job]().
		AddNode("review", func(ctx context.Context, s *Job) (gyre.Update, error) {
			verdict, err := gyre.Interrupt[string](ctx, "Send it?")
			return gyre.Set(&s.Text, verdict), err
		}).
		AddEdge(gyre.Start, "review").
		Compile(gyre.WithSaver(checkpoint.NewMemory()))
	thread := graph.Thread("letter")
	_, err := thread.Invoke(ctx, func(*Job) gyre.Update { return nil })
	paused, _ := errors.AsType[*gyre.Paused](err)
	question := paused.Questions[0]

	err = thread.Answer(ctx, question.ID, "yes") // returns once it is stored
	fmt.Println(err)
	err = thread.Answer(ctx, question.ID, "no")
	fmt.Println(errors.Is(err, gyre.ErrNoQuestion))

	out, err := thread.Invoke(ctx, nil, gyre.Wake())
	fmt.Println(out.Text, err)
	// Output:
	// <nil>
	// true
	// yes <nil>
}

func ExampleThread_Post() {
	ctx := context.Background()
	started, posted := make(chan struct{}), make(chan struct{})
	graph, _ := gyre.New[Job]().
		AddNode("build", func(context.Context, *Job) (gyre.Update, error) {
			close(started)
			<-posted
			return nil, nil
		}).
		AddNode("deploy", func(_ context.Context, s *Job) (gyre.Update, error) {
			fmt.Println("deploying, with the notes", s.Notes)
			return nil, nil
		}).
		AddEdge(gyre.Start, "build").
		AddEdge("build", "deploy").
		Compile(gyre.WithSaver(checkpoint.NewMemory()))
	thread := graph.Thread("release")

	go func() {
		defer close(posted)
		<-started
		err := thread.Post(ctx, func(s *Job) gyre.Update { return gyre.Append(&s.Notes, "Use staging.") })
		fmt.Println("posted:", err)
	}()
	_, _ = thread.Invoke(ctx, func(*Job) gyre.Update { return nil })
	// Output:
	// posted: <nil>
	// deploying, with the notes [Use staging.]
}

func ExampleReceive() {
	ctx := context.Background()
	invoice, _ := gyre.NewEntrypoint("invoice", func(ctx context.Context, due int) (string, error) {
		paid, err := gyre.Receive[int](ctx, "paid")
		return fmt.Sprint(due-paid, " left to pay"), err
	}, gyre.WithSaver(checkpoint.NewMemory()))
	thread := invoice.Thread("invoice-7")

	// The signal may come first. With a key, sending it twice sends it once.
	for range 2 {
		_ = thread.Signal(ctx, "paid", 30, gyre.IdempotencyKey("transfer-1"))
	}
	fmt.Println(thread.Invoke(ctx, invoice.Input(100)))
	_, err := thread.Invoke(ctx, invoice.Input(70))
	fmt.Println(err)
	// Output:
	// 70 left to pay <nil>
	// paused for the signal "paid"
}

func ExampleOpenJournal() {
	ctx := context.Background()
	job, _ := gyre.NewEntrypoint("count", func(ctx context.Context, _ int) (int, error) {
		journal, earlier, err := gyre.OpenJournal[string](ctx, "executions")
		if err != nil {
			return 0, err
		}
		if err := journal.Add("began", nil); err != nil {
			return 0, err
		}
		if len(earlier) < 2 {
			return 0, errors.New("not yet")
		}
		return len(earlier) + 1, nil
	}, gyre.WithSaver(checkpoint.NewMemory()))

	thread := job.Thread("t")
	executions, err := thread.Invoke(ctx, job.Input(0))
	for err != nil {
		executions, err = thread.Invoke(ctx, nil)
	}
	fmt.Println(executions)
	// Output: 3
}
