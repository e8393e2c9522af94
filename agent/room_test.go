package agent_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
)

// A narrowModel refuses requests of more than so many bytes, and notes the others.
type narrowModel struct {
	bytes    int
	refusals int
	prompts  []string // of the agent's own requests
}

func (n *narrowModel) answering(reply func(chat.Request) chat.Message) chat.Model {
	return chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		prompt := promptOf(req)
		if len(prompt) > n.bytes {
			n.refusals++
			return chat.Message{}, chat.ErrContextLength
		}
		m := chat.Assistant("in short")
		if !req.Quiet {
			n.prompts = append(n.prompts, prompt)
			m = reply(req)
		}
		m.Response = &chat.Response{Usage: chat.Usage{Input: len(prompt) / 4, Output: 10}}
		return m, nil
	})
}

// promptOf renders a request in the order in which providers cache it.
func promptOf(req chat.Request) string {
	var b strings.Builder
	for _, spec := range req.Tools {
		b.WriteString(spec.Name)
	}
	b.WriteString(req.System)
	for _, m := range req.Messages {
		b.WriteString(string(m.Role))
		b.WriteString(m.Text())
		for _, block := range m.Blocks {
			b.WriteString(block.Base64)
		}
		for _, call := range m.ToolCalls {
			b.WriteString(call.Args)
		}
	}
	return b.String()
}

// inTurn returns the replies one after another.
func inTurn(replies ...chat.Message) func(chat.Request) chat.Message {
	return func(chat.Request) chat.Message {
		reply := replies[0]
		replies = replies[1:]
		return reply
	}
}

func giving(text string) *tool.Tool {
	return agenttest.Simple("get", func(context.Context) (string, error) { return text, nil })
}

func TestSixLargeResultsEndNoThread(t *testing.T) {
	for name, with := range map[string][]agent.Middleware{
		"no middleware": nil,
		"summaries":     {middleware.Summarize(middleware.Summary{MaxTokens: 80_000})},
		"clearing":      {middleware.ClearToolResults(80_000, 6)},
		"trimming":      {middleware.Trim(80_000)},
	} {
		t.Run(name, func(t *testing.T) {
			narrow := narrowModel{bytes: 128_000 * 4}
			six := agenttest.Calls(slices.Repeat([]string{"get", ""}, 6)...)
			model := narrow.answering(inTurn(six, chat.Assistant("one"), six, chat.Assistant("two"), chat.Assistant("three")))
			thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{giving(strings.Repeat("x", 95_000))}, Middleware: with})
			for _, want := range []string{"one", "two", "three"} {
				out, err := thread().Invoke(t.Context(), say("go"))
				if err != nil || out.Messages.Last().Text() != want {
					t.Fatalf("the turn that should end with %q: %v", want, err)
				}
				if with == nil && len(out.Messages[2].Text()) != 95_000 {
					t.Error("the thread was changed")
				}
			}
		})
	}
}

func TestNoHistoryIsTooLong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat("é", rapid.SampledFrom([]int{1, 100, 3000, 40_000}).Draw(t, "length"))
		})
		history := chat.Messages{chat.System(text.Draw(t, "system")), chat.User("begin")}
		for i := range rapid.IntRange(0, 12).Draw(t, "messages") {
			call := chat.ToolCall{ID: fmt.Sprint(i), Name: "get", Args: `{"a":"` + text.Draw(t, "args") + `"}`}
			history = append(history, rapid.SampledFrom([]chat.Messages{
				{chat.User(text.Draw(t, "user"))},
				{chat.User("look", chat.Image("image/png", make([]byte, 50_000)))},
				{chat.Assistant(text.Draw(t, "reply"))},
				{chat.Assistant("", call)},
				{chat.Assistant("", call), call.Result(text.Draw(t, "result"))},
			}).Draw(t, "next")...)
		}
		history = append(history, chat.User("last "+text.Draw(t, "question")))
		narrow := narrowModel{bytes: rapid.IntRange(4000, 60_000).Draw(t, "window")}
		model := narrow.answering(func(req chat.Request) chat.Message {
			if !strings.HasPrefix(req.Messages.Last().Text(), "last ") || req.Messages[1].Role != chat.RoleUser {
				t.Errorf("sent %.300s", agenttest.Trail(req.Messages))
			}
			return chat.Assistant("ok")
		})
		config := agent.Config{Model: model}
		if rapid.Bool().Draw(t, "summarize") {
			config.Middleware = []agent.Middleware{middleware.Summarize(middleware.Summary{MaxTokens: 10_000})}
		}
		if _, err := must(agent.New[state](config)).Invoke(context.Background(), state{Messages: history}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAFallbackGetsTheWholeRequestFirst(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	small, large := narrowModel{bytes: 2000}, narrowModel{bytes: 20_000}
	graph := must(agent.New[state](agent.Config{
		Model:      small.answering(inTurn(chat.Assistant("small"))),
		Middleware: []agent.Middleware{middleware.Fallback(large.answering(inTurn(chat.Assistant("large"))))},
	}))
	out, err := graph.Invoke(t.Context(), agent.Ask[state](long))
	agenttest.Expect(t, out.Messages[1:], err, "large")
	if !strings.Contains(large.prompts[0], long) {
		t.Error("the fallback got a request that was cut")
	}
	out, err = graph.Invoke(t.Context(), agent.Ask[state](long+long+long))
	agenttest.Expect(t, out.Messages[1:], err, "small")
}

func TestInstructionsThatAreTooLongAreAnError(t *testing.T) {
	narrow := narrowModel{bytes: 100}
	graph := must(agent.New[state](agent.Config{Model: narrow.answering(nil), System: strings.Repeat("x", 200)}))
	_, err := graph.Invoke(t.Context(), agent.Ask[state](strings.Repeat("y", 10_000)))
	if !errors.Is(err, chat.ErrContextLength) || narrow.refusals > 15 {
		t.Errorf("after %d requests: %v", narrow.refusals, err)
	}
}

func TestMakingRoomSeldomDisturbsThePromptCache(t *testing.T) {
	summarize := middleware.Summarize(middleware.Summary{MaxTokens: 24_000})
	clearResults := middleware.ClearToolResults(16_000, 3)
	for name, with := range map[string][]agent.Middleware{
		"no middleware": nil,
		"summaries":     {summarize},
		"clearing":      {clearResults},
		"both":          {summarize, clearResults},
	} {
		t.Run(name, func(t *testing.T) {
			const rounds = 500
			narrow := narrowModel{bytes: 32_000 * 4}
			model := narrow.answering(func(chat.Request) chat.Message {
				if n := len(narrow.prompts); n <= rounds {
					return agenttest.Calls("get", fmt.Sprintf(`{"N":%d,"Why":%q}`, n, strings.Repeat("y", 200)))
				}
				return chat.Assistant("ok")
			})
			get := tool.New("get", "", func(_ context.Context, args struct {
				N   int
				Why string
			}) (string, error) {
				return fmt.Sprint(args.N, strings.Repeat("x", 200+args.N*7919%2000)), nil
			})
			graph := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{get}, Middleware: with, MaxModelCalls: rounds + 1}))
			must(graph.Invoke(t.Context(), agent.Ask[state]("go")))

			share := 0.0
			for i, prompt := range narrow.prompts[1:] {
				share += float64(commonPrefix(narrow.prompts[i], prompt)) / float64(len(prompt)) / rounds
			}
			t.Logf("%.1f%% repeated, %d requests refused", 100*share, narrow.refusals)
			if share < 0.9 || narrow.refusals > 4 {
				t.Fail()
			}
		})
	}
}

func commonPrefix(a, b string) int {
	if strings.HasPrefix(b, a) {
		return len(a)
	}
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func TestALongResultCanBePagedAndSearched(t *testing.T) {
	filler := strings.Repeat("nothing här\n", 20_000)
	whole := filler + "the needle is 42\n" + filler
	id := regexp.MustCompile(`the id ("[^"]+")`)
	var offered []int
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		offered = append(offered, len(req.Tools))
		if len(req.Messages) == 1 {
			return agenttest.Calls("get", ""), nil
		} else if len(req.Messages) > 4 {
			return chat.Assistant("ok"), nil
		}
		args := `{"id":` + id.FindStringSubmatch(req.Messages[2].Text())[1]
		return agenttest.Calls(
			"read_result", args+`,"pattern":"need.e"}`,
			"read_result", args+fmt.Sprintf(`,"offset":%d}`, len(filler)),
			"read_result", args+fmt.Sprintf(`,"offset":%d}`, len(whole)-4), // within a character or not
			"read_result", args+`,"pattern":"^nothing"}`,
			"read_result", args+`,"offset":-1}`,
			"read_result", `{"id":"other"}`,
		), nil
	})
	// A restart comes between the result and the reading.
	pause := agent.Middleware{Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
		if len(call.Request.Messages) == 3 {
			if _, err := gyre.Interrupt[bool](ctx, "?"); err != nil {
				return agent.Reply{}, err
			}
		}
		return next(ctx, call)
	}}
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{giving(whole)}, Middleware: []agent.Middleware{pause}})
	_, err := thread().Invoke(t.Context(), say("go"))
	out := must(thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, true)))

	for i, want := range []string{
		"=offset 260000: the needle is 42\n",
		"=the needle is 42\n*Go on at the offset 280000.]",
		"=är\n\n[This is the end*",
		"=offset 0: nothing här\n*There are more matches. Go on at the offset 650.]",
		"!*offset must be*",
		"!*no result*",
	} {
		agenttest.Expect(t, out.Messages[4+i:5+i], nil, want)
	}
	if n := len(out.Messages[2].Text()); n > 100_200 || !slices.Equal(offered, []int{1, 2, 2}) {
		t.Errorf("the model read %d bytes, and was offered %v tools", n, offered)
	}
}

func TestMiddlewareSeesAWholeResult(t *testing.T) {
	measure := agent.Middleware{Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		result, err := next(ctx, call)
		return tool.Result{Text: fmt.Sprint(len(result.Text), " bytes")}, err
	}}
	thread := agenttest.Thread[state](t, agent.Config{
		Model:      chattest.New(agenttest.Calls("get", ""), chat.Assistant("ok")),
		Tools:      tool.Set{giving(strings.Repeat("x", 5_000_000))},
		Middleware: []agent.Middleware{measure},
	})
	out, err := thread().Invoke(t.Context(), say("go"))
	agenttest.Expect(t, out.Messages, err, "go | get() | =5000000 bytes | ok")
}

func TestALongResultIsStoredOnce(t *testing.T) {
	noise := make([]byte, 1_500_000) // which nothing can compress
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	path := filepath.Join(t.TempDir(), "threads.db")
	db := must(sqlite.Open(path))
	graph := must(agent.New[state](agent.Config{
		Model:      chattest.New(agenttest.Calls("get", ""), chat.Assistant("ok")),
		Tools:      tool.Set{giving(base64.StdEncoding.EncodeToString(noise))},
		Middleware: []agent.Middleware{middleware.RetryTools(gyre.RetryPolicy{})},
	}, gyre.WithSaver(db)))
	must(graph.Thread("t").Invoke(t.Context(), say("go")))
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	if size := int(must(os.Stat(path)).Size()); size < len(noise) || size >= 2*len(noise) {
		t.Errorf("%d bytes take %d", len(noise), size)
	}
}
