package gyretest_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/gyretest"
	"github.com/gyregraph/gyre/tool"
)

type memo struct {
	Topic string `json:"topic"`
	Text  string `json:"text"`
}

// fickle never gives the same reply twice.
var fickle = chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
	return chat.Assistant(fmt.Sprint(rand.Int())), nil
})

func write(ctx context.Context, prompt string) (string, error) {
	reply, err := chat.Generate(ctx, fickle, chat.Request{Messages: chat.Messages{chat.User(prompt)}})
	return reply.Text(), err
}

func memoGraph(text func(context.Context, string) (string, error), options ...gyre.NodeOption) *gyre.Graph[memo] {
	node := func(ctx context.Context, m *memo) (gyre.Update, error) {
		written, err := text(ctx, m.Topic)
		return gyre.Set(&m.Text, written), err
	}
	return must(gyre.New[memo]().AddNode("write", node, options...).AddEdge(gyre.Start, "write").Compile())
}

func about(topic string) func(*memo) gyre.Update {
	return func(m *memo) gyre.Update { return gyre.Set(&m.Topic, topic) }
}

func TestACacheAnswersAsItDidInTheRecord(t *testing.T) {
	for name, build := range map[string]func() *gyre.Graph[memo]{
		"node": func() *gyre.Graph[memo] {
			return memoGraph(write, gyre.Cache(time.Hour), gyre.CacheKey(func(m *memo) any { return m.Topic }))
		},
		"task": func() *gyre.Graph[memo] { return memoGraph(gyre.NewTask("draft", write, gyre.Cache(time.Hour)).Call) },
	} {
		t.Run(name, func(t *testing.T) {
			graph := build()
			must(graph.Invoke(t.Context(), memo{Topic: "warm"}))
			thread := recording(graph)
			for _, topic := range []string{"warm", "cold", "cold"} {
				must(thread.Invoke(t.Context(), about(topic)))
			}
			file := export(t, thread)
			wantSame(t, gyretest.Replay(t.Context(), build(), file))
			wantSame(t, gyretest.Replay(t.Context(), graph, file))
		})
	}
}

func TestACallThatWasRepeatedGetsTheReplyThatCounted(t *testing.T) {
	errDisk := errors.New("disk full")
	// Both samples have the same request, and the node fails after them so many times.
	failing := func(times int) func(context.Context, string) (string, error) {
		return func(ctx context.Context, topic string) (string, error) {
			text := must(write(ctx, topic)) + must(write(ctx, topic))
			if times > 0 {
				times--
				return "", errDisk
			}
			return text, nil
		}
	}
	retry := gyre.Retry(gyre.RetryPolicy{Attempts: 3, Backoff: time.Microsecond})
	for name, build := range map[string]func(times int) *gyre.Graph[memo]{
		"continued": func(times int) *gyre.Graph[memo] { return memoGraph(failing(times)) },
		"retried":   func(times int) *gyre.Graph[memo] { return memoGraph(failing(times), retry) },
		"retried subgraph": func(times int) *gyre.Graph[memo] {
			return must(gyre.New[memo]().AddSubgraph("inner", memoGraph(failing(times)), retry).AddEdge(gyre.Start, "inner").Compile())
		},
	} {
		t.Run(name, func(t *testing.T) {
			thread := recording(build(2))
			_, err := thread.Invoke(t.Context(), about("tea"))
			for errors.Is(err, errDisk) {
				_, err = thread.Invoke(t.Context(), nil)
			}
			wantSame(t, err)
			wantSame(t, gyretest.Replay(t.Context(), build(0), export(t, thread)))
		})
	}
}

func TestAQuestionThatWasAskedTwiceGetsTheRepliesThatCounted(t *testing.T) {
	graph := memoGraph(func(ctx context.Context, topic string) (string, error) {
		draft := must(write(ctx, topic))
		answer, err := gyre.Interrupt[string](ctx, "Send it?")
		return draft + answer, err
	})
	thread := recording(graph)
	_, _ = thread.Invoke(t.Context(), about("tea"))
	_, err := thread.Invoke(t.Context(), nil)
	must(thread.Invoke(t.Context(), nil, gyre.Answer(pausedAt(t, err).Questions[0].ID, "yes")))
	wantSame(t, gyretest.Replay(t.Context(), graph, export(t, thread)))
}

func TestANodeThatRejectsAReplyDoesSoAgain(t *testing.T) {
	build := func(model chat.Model) *gyre.Graph[memo] {
		return memoGraph(func(ctx context.Context, topic string) (string, error) {
			reply, err := chat.Generate(ctx, model, chat.Request{Messages: chat.Messages{chat.User(topic)}})
			if err == nil && reply.Text() == "bad" {
				err = errors.New("no use")
			}
			return reply.Text(), err
		})
	}
	thread := recording(build(chattest.New(chat.Assistant("bad"), chat.Assistant("good"))))
	for _, input := range []func(*memo) gyre.Update{about("tea"), nil} {
		_, _ = thread.Invoke(t.Context(), input)
		wantSame(t, gyretest.Replay(t.Context(), build(chattest.New()), export(t, thread)))
	}
}

func TestOnlyChanceAndTheClockExcuseAStamp(t *testing.T) {
	first, second := uuid.NewString(), uuid.NewString()
	// The clock of a bubble starts in the year 2000.
	record := func(prompt func() string) (file string) {
		saver := checkpoint.NewMemory()
		graph := memoGraph(func(ctx context.Context, _ string) (string, error) { return write(ctx, prompt()) })
		thread := must(graph.With(gyre.WithSaver(saver), gyre.Record())).Thread("t")
		synctest.Test(t, func(t *testing.T) { must(thread.Invoke(t.Context(), about(first+" "+second))) })
		return export(t, thread)
	}
	replay := func(file string, prompt func() string) error {
		return gyretest.Replay(t.Context(), memoGraph(func(ctx context.Context, _ string) (string, error) { return write(ctx, prompt()) }), file)
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly, time.RFC1123, time.UnixDate, time.Kitchen, "Monday, January 2, 2006"} {
		prompt := func() string {
			return fmt.Sprintf("Now: %s. Due: %s. Id: %s", time.Now().Format(layout), time.Now().AddDate(0, 0, 30).Format(layout), uuid.New())
		}
		wantSame(t, replay(record(prompt), prompt))
	}
	fixed := func(text string) func() string { return func() string { return text } }
	for _, change := range [][2]string{
		{"Book 2000-01-05", "Book 2000-01-06"},
		{"Book March 1, 2031", "Book April 1, 2031"},
		{"Refund " + first, "Refund " + second},
	} {
		wantDifference(t, replay(record(fixed(change[0])), fixed(change[1])), change[0], change[1])
	}
}

func TestAStateThatDiffersOnlyInAnEarlyTurnIsFound(t *testing.T) {
	echo := func(_ context.Context, topic string) (string, error) { return topic, nil }
	thread := recording(memoGraph(echo))
	for _, topic := range []string{"TEA", "milk"} {
		must(thread.Invoke(t.Context(), about(topic)))
	}
	lower := func(_ context.Context, topic string) (string, error) { return strings.ToLower(topic), nil }
	file := export(t, thread)
	wantDifference(t, gyretest.Replay(t.Context(), memoGraph(lower), file), "part 1 of 2", "+text: tea")
	wantSame(t, gyretest.Replay(t.Context(), memoGraph(lower), file, gyretest.IgnoreFields("text")))
}

// BenchmarkReplay shows that a turn costs about the same in a conversation of any length.
func BenchmarkReplay(b *testing.B) {
	read := tool.New("read", "Reads.", func(context.Context, struct{}) (string, error) {
		return strings.Repeat(fmt.Sprint(rand.Int(), " "), 200), nil
	})
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if req.Messages.Last().Role == chat.RoleUser {
			return chat.Assistant("", callOf("read", "{}")), nil
		}
		return chat.Assistant("Done."), nil
	})
	graph := must(agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{read}}))
	for _, turns := range []int{30, 300} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			thread := recording(graph)
			for range turns {
				must(thread.Invoke(b.Context(), agent.Say[agent.State]("go")))
			}
			file := export(b, thread)
			for b.Loop() {
				wantSame(b, gyretest.Replay(b.Context(), graph, file))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*turns), "µs/turn")
		})
	}
}
