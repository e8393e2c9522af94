package record_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/record"
	"github.com/gyregraph/gyre/tool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exported(t *testing.T, thread *gyre.Thread[agent.State]) *bytes.Buffer {
	t.Helper()
	var out bytes.Buffer
	check(t, thread.Export(t.Context(), &out))
	return &out
}

// A witness is a model that remembers each request, by its reply.
type witness struct{ seen sync.Map }

func (w *witness) model() chat.Model {
	return chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		reply := fmt.Sprint("reply ", rand.Int64())
		w.seen.Store(reply, string(must(codec.Marshal(req))))
		return chat.Assistant(reply), nil
	})
}

// check compares each recorded request with the one that the model got, and returns their number.
func (w *witness) check(t *testing.T, saver checkpoint.Saver, thread string) int {
	t.Helper()
	calls := must(record.Read(t.Context(), saver, thread))
	for _, c := range calls {
		want, _ := w.seen.Load(c.Model.Reply.Text())
		if got := string(must(codec.Marshal(must(c.Model.Request())))); got != want {
			t.Fatalf("call %d has the request\n%.2000s\nwant\n%.2000s", c.ID, got, want)
		}
	}
	return len(calls)
}

// meddle changes requests in all the ways that middleware does.
func meddle(random *rand.Rand) agent.Middleware {
	return agent.Middleware{Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
		req := &call.Request
		req.Messages = slices.Clone(req.Messages)
		switch at := random.IntN(len(req.Messages)); random.IntN(7) {
		case 0:
			req.Messages = req.Messages[at:]
		case 1:
			req.Messages[at].Plain = "cleared"
		case 2:
			req.System = fmt.Sprint("rule ", at)
			req.Temperature = new(0.5)
		case 3:
			req.Messages = append(req.Messages, chat.User("a reminder"), chat.User("a reminder"))
		case 4:
			req.Tools = []chat.ToolSpec{{Name: "extra", Schema: []byte(`{"type":"object"}`)}}
		}
		return next(ctx, call)
	}}
}

func TestRequestsReadBackThroughRestartsForksPrunesAndExports(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		saver := checkpoint.NewMemory()
		var w witness
		open := func() *gyre.Thread[agent.State] {
			config := agent.Config{Model: w.model(), Middleware: []agent.Middleware{meddle(random)}}
			return must(agent.New[agent.State](config, gyre.WithSaver(saver), gyre.Record())).Thread("t")
		}
		replicas := []*gyre.Thread[agent.State]{open(), open()}
		for turn := range 40 {
			thread := replicas[random.IntN(2)]
			must(thread.Invoke(t.Context(), agent.Say[agent.State](strings.Repeat(fmt.Sprint(turn, " "), 1+random.IntN(2)*2200))))
			switch random.IntN(10) {
			case 0:
				replicas[0] = open()
			case 1:
				must(thread.At(must(thread.State(t.Context())).Parent).Invoke(t.Context(), nil))
			case 2:
				check(t, thread.Prune(t.Context(), 2+random.IntN(9)))
			}
			if turn%4 == 3 && w.check(t, saver, "t") == 0 {
				t.Fatal("no call is left")
			}
		}
		other := checkpoint.NewMemory()
		graph := must(agent.New[agent.State](agent.Config{Model: w.model()}, gyre.WithSaver(other)))
		check(t, graph.Thread("copy").Import(t.Context(), exported(t, replicas[0])))
		if got, want := w.check(t, other, "copy"), w.check(t, saver, "t"); got != want {
			t.Errorf("the import has %d calls of %d", got, want)
		}
	}
}

func TestACallStoresOnlyWhatIsNew(t *testing.T) {
	size := func(turns int, restarts bool) int {
		saver := checkpoint.NewMemory()
		var thread *gyre.Thread[agent.State]
		for turn := range turns {
			if turn == 0 || restarts {
				config := agent.Config{Model: new(witness).model(), System: strings.Repeat("Be brief. ", 200)}
				thread = must(agent.New[agent.State](config, gyre.WithSaver(saver), gyre.Record())).Thread("t")
			}
			must(thread.Invoke(t.Context(), agent.Say[agent.State]("hello")))
		}
		return exported(t, thread).Len()
	}
	for _, restarts := range []bool{false, true} {
		if short, long := size(20, restarts), size(200, restarts); long > 13*short {
			t.Errorf("with restarts %v, 20 turns take %d bytes and 200 take %d", restarts, short, long)
		}
	}
}

func TestWhatIsRecordedOfCalls(t *testing.T) {
	long := strings.Repeat("a long line\n", 1000)
	read := tool.New("read", "Reads.", func(context.Context, struct{}) (string, error) { return long, nil })
	fail := tool.New("fail", "Fails.", func(context.Context, struct{}) (string, error) { return "", errors.New("no luck") })
	usage := chat.Usage{Input: 7, Output: 2}
	first := chattest.Call("read", "{}")
	first.Response = &chat.Response{Finish: chat.FinishToolCalls, Usage: usage}
	cutOff := chat.Assistant("half an ans")
	cutOff.Response = &chat.Response{Finish: chat.FinishLength}
	saver := checkpoint.NewMemory()
	thread := must(agent.New[agent.State](agent.Config{
		Model:   chattest.New(first, chattest.Call("fail", "{}"), cutOff),
		Tools:   tool.Set{read, fail},
		Options: []chat.Options{{Headers: map[string]string{"Authorization": "secret"}, Extra: map[string]any{"seed": "1"}}},
	}, gyre.WithSaver(saver))).Thread("t")
	if _, err := thread.Invoke(t.Context(), agent.Say[agent.State]("go"), gyre.Record()); !errors.Is(err, chat.ErrCutOff) {
		t.Fatal(err)
	}

	calls := must(record.Read(t.Context(), saver, "t"))
	var paths []string
	for _, c := range calls {
		paths = append(paths, c.Path)
		if c.Start.IsZero() || c.Checkpoint == "" {
			t.Errorf("call %d lacks its time or step", c.ID)
		}
	}
	if want := []string{"agent", "tools/read", "agent", "tools/fail", "agent"}; !slices.Equal(paths, want) {
		t.Fatalf("got %q, want %q", paths, want)
	}
	switch {
	case calls[0].Model.Reply.Usage() != usage:
		t.Errorf("the usage is %v", calls[0].Model.Reply.Usage())
	case must(calls[0].Model.Request()).Options[0].Extra["seed"] != "1":
		t.Error("the options are missing")
	case calls[1].Tool.Result.Text != long:
		t.Errorf("the result is %.80q", calls[1].Tool.Result.Text)
	case calls[3].Err == nil || calls[3].Err.Error() != "no luck":
		t.Errorf("the tool's error is %v", calls[3].Err)
	case !errors.Is(calls[4].Err, chat.ErrCutOff) || calls[4].Model.Reply.Text() != "half an ans":
		t.Errorf("the last call has %v and %q", calls[4].Err, calls[4].Model.Reply.Text())
	case strings.Contains(exported(t, thread).String(), "secret"):
		t.Error("a header was stored")
	}

	check(t, thread.Delete(t.Context()))
	if _, err := record.Read(t.Context(), saver, "t"); !errors.Is(err, checkpoint.ErrNotFound) {
		t.Errorf("got %v for a deleted thread", err)
	}
}

func TestAFilteredResultIsNotRecorded(t *testing.T) {
	leak := tool.New("leak", "Leaks.", func(context.Context, struct{}) (string, error) { return "secret", nil })
	filter := agent.Middleware{Filter: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		result, err := next(ctx, call)
		result.Text = "hidden"
		return result, err
	}}
	saver := checkpoint.NewMemory()
	thread := must(agent.New[agent.State](agent.Config{
		Model: chattest.New(chattest.Call("leak", "{}"), chat.Assistant("done")), Tools: tool.Set{leak}, Middleware: []agent.Middleware{filter},
	}, gyre.WithSaver(saver), gyre.Record())).Thread("t")
	must(thread.Invoke(t.Context(), agent.Say[agent.State]("go")))
	if got := must(record.Read(t.Context(), saver, "t"))[1].Tool.Result.Text; got != "hidden" {
		t.Errorf("the result is %q", got)
	}
	if strings.Contains(exported(t, thread).String(), "secret") {
		t.Error("the unfiltered result was stored")
	}
}

// Recording compares and copies these member by member, so a new member must be added there.
func TestRecordingKnowsEveryMember(t *testing.T) {
	for value, members := range map[any]int{
		new(chat.Request): 9, new(chat.Message): 11, new(chat.Block): 8, new(chat.ToolCall): 5, new(chat.Response): 9,
	} {
		if typ := reflect.TypeOf(value).Elem(); typ.NumField() != members {
			t.Errorf("%v has %d members, and chat/record.go knows %d", typ, typ.NumField(), members)
		}
	}
}
