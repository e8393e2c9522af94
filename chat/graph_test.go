package chat_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
)

type conversation struct {
	Messages chat.Messages `json:"messages"`
}

// asking returns a graph whose one node stores the reply to req.
func asking(t testing.TB, model chat.Model, req chat.Request) *gyre.Graph[conversation] {
	graph, err := gyre.New[conversation]().
		AddNode("ask", func(ctx context.Context, s *conversation) (gyre.Update, error) {
			reply, err := chat.Generate(ctx, model, req)
			return gyre.Append(&s.Messages, reply), err
		}).
		AddEdge(gyre.Start, "ask").
		Compile(gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

// tokens describes a run's token events, which must all be about one message.
func tokens(t *testing.T, graph *gyre.Graph[conversation]) (events []string) {
	ids := map[string]bool{}
	for event, err := range graph.Stream(t.Context(), conversation{}, gyre.Events(gyre.TokenEvents|gyre.ResultEvents)) {
		if err != nil {
			events = append(events, "failed")
		}
		switch data := event.Data.(type) {
		case chat.Delta:
			ids[data.MessageID] = true
			events = append(events, fmt.Sprintf("%d /%s", data.Index, data.Text))
		case chat.ReasoningDelta:
			ids[data.MessageID] = true
			events = append(events, fmt.Sprintf("%d %s/", data.Index, data.Text))
		case chat.CallDelta:
			ids[data.MessageID] = true
			events = append(events, fmt.Sprintf("%d %s/%s/%s", data.Index, data.Call.ID, data.Call.Name, data.Call.Args))
		case chat.Message:
			if ids[data.ID] = true; data.Response != nil {
				events = append(events, string(data.Response.Finish))
			}
			events = append(events, fmt.Sprint(data.Text(), " partial=", data.Partial))
		case gyre.Result[conversation]:
			ids[data.State.Messages.Last().ID] = true
		}
	}
	if len(ids) != 1 || ids[""] {
		t.Errorf("message IDs: %v", ids)
	}
	return events
}

func TestTokenEvents(t *testing.T) {
	model := sending(
		chat.Chunk{Block: &chat.Block{Type: chat.BlockOpaque, Opaque: "secret"}},
		chat.Chunk{Reasoning: "Hm", Text: "Hi"},
		chat.Chunk{Index: 5, Call: &chat.ToolCall{ID: "a", Name: "f", Opaque: "secret"}},
		chat.Chunk{Index: 5, Call: &chat.ToolCall{ID: "a", Name: "f", Args: "{}"}},
		ending(chat.FinishStop),
	)
	failing := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		return chat.Assistant("So"), chat.ErrUnavailable
	})
	for _, c := range []struct {
		graph *gyre.Graph[conversation]
		want  []string
	}{
		{asking(t, model, chat.Request{}), []string{"0 Hm/", "1 /Hi", "2 a/f/", "2 //{}", "tool_calls", "Hi partial=false"}},
		{asking(t, model, chat.Request{Quiet: true}), nil},
		{asking(t, failing, chat.Request{}), []string{"0 /So", "So partial=true", "failed"}},
	} {
		if got := tokens(t, c.graph); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

type named struct{ chat.Model }

func (named) Describe() chat.Info { return chat.Info{Provider: "acme", Model: "one"} }

func TestGenerateIsObserved(t *testing.T) {
	var seen string
	observer := gyre.WithObserver(func(ctx context.Context, op any) (context.Context, func(error)) {
		return ctx, func(err error) {
			if op, ok := op.(*chat.GenerateOp); ok {
				seen = fmt.Sprintln(op.Provider, op.Model, op.Request.System, op.Reply.Text(), errors.Is(err, chat.ErrCutOff), err != nil)
			}
		}
	})
	for want, model := range map[string]chat.Model{
		"acme one Rules Hi true true\n": sending(chat.Chunk{Text: "Hi"}, ending(chat.FinishLength)),
		"acme one Rules  false true\n":  pieces(func(func(chat.Chunk) bool) { panic("oops") }),
	} {
		_, err := asking(t, named{model}, chat.Request{System: "Rules"}).Invoke(t.Context(), conversation{}, observer)
		if err == nil || seen != want {
			t.Errorf("got %q, %v; want %q", seen, err, want)
		}
	}
}

func TestMessagesAreMergedByID(t *testing.T) {
	thread := asking(t, sending(chat.Chunk{Text: "reply"}), chat.Request{}).Thread("t")
	turn := func(want string, messages ...chat.Message) chat.Messages {
		t.Helper()
		out, err := thread.Invoke(t.Context(), func(s *conversation) gyre.Update { return gyre.Append(&s.Messages, messages...) })
		if err != nil || format(out.Messages) != want {
			t.Fatalf("got %s, %v; want %s", format(out.Messages), err, want)
		}
		return out.Messages
	}
	first := turn("one two reply", chat.User("one"), chat.User("two"))
	first[0].Plain = "edited"
	turn("edited reply reply", first[0], chat.Remove(first[1].ID))
	turn("fresh reply", chat.RemoveAll(), chat.User("fresh"))
}

func TestAnySpellingIsInput(t *testing.T) {
	graph := asking(t, sending(chat.Chunk{Text: "reply"}), chat.Request{}).JSON()
	for _, c := range spellings {
		if _, err := graph.Input([]byte(`{"messages":` + c.in + `}`)); err != nil {
			t.Errorf("%s: %v", c.in, err)
		}
	}
	if _, err := graph.Input([]byte(`{"messages":[{"role":"usr"}]}`)); !errors.Is(err, gyre.ErrInput) {
		t.Errorf("got %v", err)
	}
	if got := graph.Schema().Properties["messages"]; got.Items == nil || got.Items.Properties["content"] == nil {
		t.Errorf("the schema of messages is %v", got)
	}
}

func BenchmarkStreamedToken(b *testing.B) {
	const n = 10_000
	graph := asking(b, pieces(func(yield func(chat.Chunk) bool) {
		for i := 0; i < n && yield(chat.Chunk{Text: "tok "}); i++ {
		}
	}), chat.Request{})
	b.ReportAllocs()
	for b.Loop() {
		for _, err := range graph.Stream(context.Background(), conversation{}) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/token")
}
