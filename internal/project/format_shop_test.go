package project

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/tool"
)

const distant = 99 * 365 * 24 * time.Hour

type order struct {
	Item   string         `json:"item"`
	Log    []string       `json:"log" gyre:"append"`
	Steps  int            `json:"steps" gyre:"add"`
	Seen   map[string]int `json:"seen" gyre:"merge"`
	Margin int            `json:"margin" gyre:"private"`
}

// A shop is the program whose threads are stored. Add to it, but change nothing
// that the stored threads depend on.
type shop struct {
	*testing.T
	db     database
	orders *gyre.Graph[order]
	quotes *gyre.Entrypoint[[]string, string]
	desk   *gyre.Graph[agent.State]

	mu  sync.Mutex
	ran []string
}

func newShop(t *testing.T, db database) *shop {
	s := &shop{T: t, db: db}
	t.Cleanup(func() { succeed(t, db.Close()) })
	work := func(name string) string {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ran = append(s.ran, name)
		return name
	}
	step := func(name string) gyre.NodeFunc[order] {
		return func(ctx context.Context, o *order) (gyre.Update, error) {
			var answer string
			var err error
			if name == "sign" {
				answer, err = gyre.InterruptWithin(ctx, map[bool]time.Duration{true: time.Hour, false: distant}[o.Item == "milk"], o.Item, "nobody")
			}
			if err != nil {
				return nil, err
			}
			return gyre.Updates{
				gyre.Append(&o.Log, work(name)+":"+o.Item+answer), gyre.Add(&o.Steps, 1), gyre.Add(&o.Seen, map[string]int{name: o.Margin}),
			}, nil
		}
	}
	review := must(gyre.New[order]().AddNode("check", step("check")).AddNode("sign", step("sign")).
		AddEdge(gyre.Start, "check").AddEdge("check", "sign").Compile())
	s.orders = must(gyre.New[order]().
		AddNode("take", step("take")).AddSubgraph("review", review).AddNode("pack", step("pack")).AddNode("ship", step("ship")).
		AddEdge(gyre.Start, "take").AddEdge("take", "review").AddEdge("take", "pack").AddJoin([]string{"review", "pack"}, "ship").
		Compile(gyre.WithName("orders"), gyre.WithSaver(db), gyre.Defaults(func(o *order) { o.Margin = 7 })))

	price := gyre.NewTask("price", func(_ context.Context, item string) (int, error) { return len(work(item)), nil })
	s.quotes = must(gyre.NewEntrypoint("quotes", func(ctx context.Context, items []string) (string, error) {
		prices, err := price.Map(ctx, items)
		if err != nil {
			return "", err
		}
		if _, err := gyre.Interrupt[bool](ctx, prices); err != nil {
			return "", err
		}
		earlier, err := gyre.Kept[[]int](ctx)
		return fmt.Sprint(earlier, prices), errors.Join(err, gyre.Keep(ctx, prices))
	}, gyre.WithSaver(db)))

	named := func(name string) *tool.Tool {
		return tool.New(name, "", func(context.Context, struct{}) (string, error) { return work(name), nil })
	}
	s.desk = must(agent.New[agent.State](agent.Config{
		Tools: tool.Set{named("look"), named("refund")}, Middleware: []agent.Middleware{middleware.Approve("refund")},
		Model: chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
			if work("model"); len(req.Messages) > 1 {
				return chat.Assistant("Done."), nil
			}
			return chat.Assistant("Wait.", chat.ToolCall{ID: "1", Name: "look", Args: "{}"}, chat.ToolCall{ID: "2", Name: "refund", Args: "{}"}), nil
		}),
	}, gyre.WithSaver(db), gyre.Record()))
	return s
}

// lengths embeds a text by its length.
type lengths struct{}

func (lengths) Name() string { return "lengths" }

func (lengths) Embed(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	for _, text := range texts {
		vectors = append(vectors, []float32{30, float32(len(text))})
	}
	return vectors, nil
}

func answer[S any](s *shop, thread *gyre.Thread[S], value any) S {
	return must(thread.Invoke(s.Context(), nil, gyre.Answer(must(thread.State(s.Context())).Questions[0].ID, value)))
}

func history(thread *gyre.Thread[order]) (states []string) {
	for snapshot, err := range thread.History(context.Background()) {
		states = append(states, fmt.Sprint(must(snapshot, err).State.Item, ":", snapshot.State.Steps))
	}
	return states
}

func (s *shop) pauses(_ any, err error) {
	s.Helper()
	if _, ok := errors.AsType[*gyre.Paused](err); !ok {
		s.Fatalf("got %v, want a pause", err)
	}
}

func (s *shop) equal(got any, want string) {
	s.Helper()
	if fmt.Sprint(got) != want {
		s.Errorf("got  %v\nwant %s", got, want)
	}
}

// only checks what work has run since it was last called.
func (s *shop) only(sorted ...string) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.equal(slices.Sorted(slices.Values(s.ran)), fmt.Sprint(sorted))
	s.ran = nil
}

type counter struct {
	*server.Server
	t *testing.T
}

func (s *shop) serve(options ...server.Option) counter {
	options = append(options, server.WithLimits(server.Limits{KeepEvents: distant}))
	return counter{must(server.New(s.db, []gyre.Hostable{s.orders}, options...)), s.T}
}

func (c counter) want(route, body string, mentions ...string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	method, path, _ := strings.Cut(route, " ")
	request, response := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body)), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	request.Header.Set("Last-Event-ID", "-1")
	c.ServeHTTP(response, request)
	text := response.Body.String()
	if response.Code != http.StatusOK || slices.ContainsFunc(mentions, func(m string) bool { return !strings.Contains(text, m) }) {
		c.t.Fatalf("%s: got %d %s, want %q", route, response.Code, text, mentions)
	}
	return text
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
