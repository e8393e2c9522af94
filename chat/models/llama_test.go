package models_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/models"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/store"
	"github.com/gyregraph/gyre/tool"
)

// These tests run a real model of 135 million parameters on llama.cpp's server.
// It is not clever, so they check the exchange and hardly what it says.

// llama starts the model with a context of 1,024 tokens and a chat template.
func llama(t *testing.T, template string) string {
	return testenv.Llama(t, "chat.gguf", "--ctx-size", "1024", "--temp", "0", "--chat-template-file", testenv.ModelFile(t, template))
}

// llamaAPIs are those of the adapters that llama.cpp speaks.
var llamaAPIs = []string{"completions", "responses", "messages"}

func llamaModel(api, url string) chat.Model {
	config := openai.Config{Provider: "llamacpp", Model: "small", BaseURL: url + "/v1"}
	switch api {
	case "completions":
		return must(openai.New(config))
	case "responses":
		return must(openai.NewResponses(config))
	}
	noNamedTool := func(p *chat.Profile) { p.NamedTool = false }
	return must(anthropic.New(anthropic.Config{Model: "small", BaseURL: url, APIKey: "none", Profile: noNamedTool}))
}

type cityArgs struct {
	City string `json:"city"`
}

var weatherSpec = chat.ToolSpec{
	Name:   "weather",
	Schema: []byte(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`),
}

// dictate spells out a call for each city in the form of Qwen's template. llama.cpp
// lets text come before a forced call, and left to itself this model writes only text.
func dictate(tool string, cities ...string) string {
	text := "Repeat this exactly:"
	for _, city := range cities {
		text += fmt.Sprintf("\n<tool_call>\n{\"name\": %q, \"arguments\": {\"city\": %q}}\n</tool_call>", tool, city)
	}
	return text
}

func asking(text string) chat.Request {
	return chat.Request{Messages: chat.Messages{chat.User(text)}, MaxTokens: 100}
}

func TestRealModel(t *testing.T) {
	url := llama(t, "Qwen-Qwen2.5-7B-Instruct.jinja")
	// The APIs take turns within each part, since the server then has its prompt cached.
	run := func(name string, test func(*testing.T, chat.Model)) {
		for _, api := range llamaAPIs {
			t.Run(name+"/"+api, func(t *testing.T) { test(t, llamaModel(api, url)) })
		}
	}
	run("streams", realModelStreams)
	run("is cancelled", realModelIsCancelled)
	run("makes a forced call", realModelMakesAForcedCall)
	run("makes parallel calls", realModelMakesParallelCalls)
	run("runs an agent", realModelRunsAnAgent)
	run("extracts", realModelExtracts)
	run("overflows", realModelOverflows)
	t.Run("opens by name with no key", func(t *testing.T) {
		clearEnvironment(t)
		t.Setenv("LLAMACPP_BASE_URL", url+"/v1")
		realModelStreams(t, must(models.Open("llamacpp:small")))
	})
}

func realModelStreams(t *testing.T, model chat.Model) {
	req := asking("Count from one to twenty.")
	req.MaxTokens = 6
	pieces := 0
	for chunk, err := range model.Stream(t.Context(), req) {
		check(t, err)
		if chunk.Text != "" {
			pieces++
		}
	}
	reply, err := chat.Generate(t.Context(), model, req)
	if pieces < 2 || !errors.Is(err, chat.ErrCutOff) || !reply.Partial || reply.Text() == "" {
		t.Errorf("got %d pieces, and then %+v, %v", pieces, reply, err)
	}
	if usage := reply.Usage(); usage.Input == 0 || usage.Output != req.MaxTokens || reply.Response.ID == "" {
		t.Errorf("got %+v", reply.Response)
	}
}

func realModelIsCancelled(t *testing.T, model chat.Model) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req := asking("Tell a long story.")
	req.MaxTokens = 900
	req.Options = []chat.Options{{Extra: object{"ignore_eos": true}}}
	var last error
	pieces := 0
	for chunk, err := range model.Stream(ctx, req) {
		last = err
		if chunk.Text != "" {
			pieces++
			cancel()
		}
	}
	if !errors.Is(last, context.Canceled) || pieces == 0 || pieces >= req.MaxTokens {
		t.Errorf("got %v after %d pieces", last, pieces)
	}
}

func realModelMakesAForcedCall(t *testing.T, model chat.Model) {
	req := asking(dictate("weather", "Oslo"))
	req.Tools = []chat.ToolSpec{{Name: "time"}, weatherSpec}
	req.ToolChoice = "weather"
	calls := generate(t, model, req).ToolCalls
	if len(calls) != 1 || calls[0].ID == "" || calls[0].Name != "weather" || calls[0].Args != `{"city":"Oslo"}` {
		t.Errorf("got %+v", calls)
	}
}

func realModelMakesParallelCalls(t *testing.T, model chat.Model) {
	req := asking(dictate("weather", "Oslo", "Rome"))
	req.Tools = []chat.ToolSpec{weatherSpec}
	req.ToolChoice = chat.ToolsRequired
	reply := generate(t, model, req)
	calls := reply.ToolCalls
	if len(calls) != 2 || calls[0].ID == calls[1].ID || calls[0].Args != `{"city":"Oslo"}` || calls[1].Args != `{"city":"Rome"}` {
		t.Fatalf("got %+v", calls)
	}

	req.Messages = append(req.Messages, reply, calls[1].Result("sun"), calls[0].Result("rain"))
	req.ToolChoice = chat.ToolsAuto
	req.MaxTokens = 2
	if reply, err := chat.Generate(t.Context(), model, req); reply.Usage().Output == 0 {
		t.Errorf("their results got %v", err)
	}
}

func realModelExtracts(t *testing.T, model chat.Model) {
	req := asking("Ada lives in the city of Oslo. Which city does Ada live in?")
	if !chat.Describe(model).Schemas {
		req = asking(dictate(chat.AnswerTool, "Oslo"))
		req.ToolChoice = chat.AnswerTool
	}
	answer, err := chat.Extract[cityArgs](t.Context(), model, req)
	if err != nil || answer.City == "" {
		t.Errorf("got %+v, %v", answer, err)
	}
}

// briefly has an agent's model stop at the end of its first sentence or tag.
func briefly(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	call.Request.MaxTokens = 100
	ends := []string{".", "!", ">", ":"}
	call.Request.Options = []chat.Options{{Extra: object{"stop": ends, "stop_sequences": ends}}}
	return next(ctx, call)
}

// An agent calls a tool, pauses for approval, is restarted, and answers.
func realModelRunsAnAgent(t *testing.T, model chat.Model) {
	callFirst := func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
		if call.Request.Messages.Last().Role == chat.RoleTool {
			call.Request.Tools = nil
			return briefly(ctx, call, next)
		}
		call.Request.ToolChoice = chat.ToolsRequired
		call.Request.MaxTokens = 100
		return next(ctx, call)
	}
	var asked []string
	weather := tool.New("weather", "", func(_ context.Context, in cityArgs) (string, error) {
		asked = append(asked, in.City)
		return "It rains.", nil
	})
	path := filepath.Join(t.TempDir(), "threads.db")
	start := func() (*gyre.Thread[agent.State], *sqlite.DB) {
		db := must(sqlite.Open(path, sqlite.SyncNormal()))
		config := agent.Config{Model: model, Tools: tool.Set{weather}, Middleware: []agent.Middleware{middleware.Approve("weather"), {Model: callFirst}}}
		return must(agent.New[agent.State](config, gyre.WithSaver(db))).Thread("t"), db
	}

	thread, db := start()
	_, err := thread.Invoke(t.Context(), agent.Say[agent.State](dictate("weather", "Oslo")))
	paused, ok := errors.AsType[*gyre.Paused](err)
	if !ok || asked != nil {
		t.Fatalf("got %v after asking about %v, want a pause", err, asked)
	}
	check(t, db.Close())

	thread, db = start()
	defer db.Close()
	out, err := thread.Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, middleware.Approval{Decision: middleware.Approved}))
	check(t, err)
	if len(asked) != 1 || len(out.Messages) != 4 || out.Messages[2].Text() != "It rains." || out.Messages[3].Text() == "" {
		t.Errorf("it asked about %v, and left %+v", asked, out.Messages)
	}
}

func realModelOverflows(t *testing.T, model chat.Model) {
	var history chat.Messages
	for range 8 {
		history = append(history, chat.User(strings.Repeat("1 2 3 4 ", 25)), chat.Assistant("I see."))
	}
	history = append(history, chat.User("Say hello."))
	if _, err := chat.Generate(t.Context(), model, chat.Request{Messages: history}); !errors.Is(err, chat.ErrContextLength) {
		t.Fatalf("got %v", err)
	}
	graph := must(agent.New[agent.State](agent.Config{Model: model, Middleware: []agent.Middleware{{Model: briefly}}}))
	out, err := graph.Invoke(t.Context(), agent.State{Messages: history})
	check(t, err)
	if len(out.Messages) != len(history)+1 || out.Messages.Last().Text() == "" {
		t.Errorf("the agent ended with %+v", out.Messages.Last())
	}
}

// statuses is a transport that notes the status of each response.
type statuses []int

func (s *statuses) RoundTrip(r *http.Request) (*http.Response, error) {
	res, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		*s = append(*s, res.StatusCode)
	}
	return res, err
}

func TestRealChatTemplatesTakeAnyHistory(t *testing.T) {
	history := chat.Messages{chat.Assistant("Welcome."), chat.User("A summary."), chat.System("Be brief.")}
	history = append(history, returning(chat.Image("image/png", []byte("png")))...)
	history = append(history, chat.User("Stop."), chat.User("Hello?"), chat.Assistant("Yes."), chat.Assistant("Well?"))
	odd := chat.ToolSpec{Name: "look", Schema: []byte(`{"anyOf":[{"properties":{"a":true,"b":{"type":["null","array"]},"c":{"type":"string","pattern":"x"}}}]}`)}
	req := chat.Request{System: "Help.", Messages: history, Tools: []chat.ToolSpec{odd}, MaxTokens: 1}

	for _, template := range []string{"Qwen3.5-4B.jinja", "google-gemma-2-2b-it.jinja", "mistralai-Mistral-Nemo-Instruct-2407.jinja"} {
		t.Run(template, func(t *testing.T) {
			url := llama(t, template)
			ask := func(req chat.Request, profile func(*chat.Profile)) statuses {
				var seen statuses
				config := openai.Config{Model: "small", BaseURL: url + "/v1", Profile: profile, HTTPClient: &http.Client{Transport: &seen}}
				reply, err := chat.Generate(t.Context(), must(openai.New(config)), req)
				if !errors.Is(err, chat.ErrCutOff) || reply.Usage().Output == 0 {
					t.Errorf("got %+v, %v after the statuses %v", reply, err, seen)
				}
				return seen
			}
			// Neither the server nor the model is named, so their ways have to be found out.
			ask(req, nil)

			// The template does have rules, and the usual profile keeps them.
			turns := chat.Request{Messages: slices.Concat(history[1:4], hello.Messages, hello.Messages), MaxTokens: 1}
			equal(t, "the first status", ask(turns, nil)[0], http.StatusOK)
			unfitted := ask(turns, func(p *chat.Profile) {
				p.LateSystem = true
				p.Alternate = false
			})
			equal(t, "it takes the turns as they are", unfitted[0] == http.StatusOK, false)
		})
	}
}

func TestRealEmbedderSearchesByMeaning(t *testing.T) {
	url := testenv.Llama(t, "embedder.gguf", "--embeddings")
	embedder := must(openai.NewEmbedder(openai.Config{Model: "minilm", BaseURL: url + "/v1"}))
	memory := store.NewMemory(store.WithEmbedder(embedder, "text"))
	for key, text := range map[string]string{
		"pets":   "My dog loves chasing a ball.",
		"money":  "Interest rates rose again this quarter.",
		"baking": strings.Repeat("Knead the dough, and let the loaf rise before it goes in the oven. ", 60), // past its 512 tokens
	} {
		check(t, memory.Put(t.Context(), []string{"notes"}, key, object{"text": text}))
	}
	for query, want := range map[string]string{"a playful puppy": "pets", "central bank policy": "money", "how to make bread": "baking"} {
		found := must(memory.Search(t.Context(), store.Query{Prefix: []string{"notes"}, Text: query}))
		if at := slices.IndexFunc(found, func(item store.Item) bool { return item.Key == want }); at != 0 {
			t.Errorf("%q: %s came at %d", query, want, at)
		}
	}
}
