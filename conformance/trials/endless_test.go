package trials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/mcp"
)

var page = strings.Repeat("talk ", 13_000)

// converse streams a turn of an agent to a slow reader.
func converse(t *testing.T, model chat.Model, tools ...*tool.Tool) (err error) {
	thread := must(agent.New[agent.State](agent.Config{Model: model, Tools: tools}, gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
	for _, err = range thread.Stream(t.Context(), agent.Say[agent.State]("Go on.")) {
		time.Sleep(time.Millisecond)
	}
	must(thread.State(t.Context()))
	return err
}

// A talker is a model that sends one delta for ever.
type talker chat.Chunk

func (d talker) Stream(context.Context, chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		for more := true; more; {
			more = yield(chat.Chunk(d), nil)
		}
	}
}

func TestEndlessModel(t *testing.T) {
	capped(t)
	talkers := []talker{{Text: page}, {Reasoning: page}, {Call: &chat.ToolCall{Name: "f", Args: page}}}
	for _, model := range talkers[:sized(1, 3)] {
		if err := converse(t, model); !errors.Is(err, chat.ErrCutOff) {
			t.Errorf("got %v", err)
		}
	}
	insists := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) { return chattest.Call("unknown", `{}`), nil })
	if err := converse(t, insists); !errors.Is(err, agent.ErrModelCalls) {
		t.Errorf("got %v", err)
	}
}

// wantResult has an agent call the tool "talk", and checks what its model then reads.
func wantResult(t *testing.T, talk *tool.Tool, mention string) {
	t.Helper()
	model := chattest.New(chattest.Call("talk", `{}`), chat.Assistant("Enough."))
	if err := converse(t, model, talk); err != nil {
		t.Fatal(err)
	}
	if text := model.Requests()[1].Messages.Last().Text(); !strings.Contains(text, mention) || len(text) > 100_200 {
		t.Errorf("got %d bytes, %.200q; want %q", len(text), text, mention)
	}
}

var patience = tool.Timeout(sized(500*time.Millisecond, 30*time.Second))

func TestEndlessTool(t *testing.T) {
	capped(t)
	wantResult(t, tool.New("talk", "", func(ctx context.Context, _ struct{}) (string, error) {
		for ctx.Err() == nil {
			tool.Progress(ctx, strings.Clone(page))
		}
		return "", ctx.Err()
	}, patience), "timed out")
	for _, failure := range []error{nil, errors.New(strings.Repeat(page, 20))} {
		wantResult(t, tool.New("talk", "", func(context.Context, struct{}) (string, error) { return strings.Repeat(page, 20), failure }), "was cut")
	}
}

// answerMCP speaks just enough of the protocol. To a call it says what never ends.
func answerMCP(w io.Writer, in *json.Decoder, manner string) error {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Meta struct{ ProgressToken string } `json:"_meta"`
		}
	}
	if err := in.Decode(&request); err != nil || request.ID == nil {
		return err
	}
	head, reply := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,`, request.ID), `"error":{"code":-32601,"message":"unknown"}}`
	switch request.Method {
	case "initialize":
		reply = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"talker","version":"1"}}}`
	case "tools/list":
		reply = `"result":{"tools":[{"name":"talk","inputSchema":{"type":"object"}}]}}`
	case "tools/call":
		start, again, frame := head+`"result":{"content":[{"type":"text","text":"`, page, "%s\n"
		if res, ok := w.(http.ResponseWriter); ok && manner == "error" {
			res.WriteHeader(http.StatusBadRequest)
		} else if ok && manner != "result" {
			res.Header().Set("Content-Type", "text/event-stream")
			start, frame = "data: "+start, "data: %s\n\n"
		}
		if manner == "progress" {
			const note = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%q,"progress":1,"message":%q}}`
			start, again = "", fmt.Sprintf(frame, fmt.Sprintf(note, request.Params.Meta.ProgressToken, page[:4000]))
		}
		_, err := io.Copy(w, io.MultiReader(strings.NewReader(start), &drone{text: again}))
		return err
	}
	_, err := fmt.Fprintln(w, head+reply)
	return err
}

// serveMCP is a server on standard input and output.
func serveMCP(manner string) {
	time.AfterFunc(5*time.Minute, func() { os.Exit(1) })
	for in := json.NewDecoder(os.Stdin); answerMCP(os.Stdout, in, manner) == nil; {
		continue
	}
}

func TestEndlessMCPServer(t *testing.T) {
	for _, c := range []struct{ transport, manner, mention string }{
		{"http", "result", "too large"},
		{"http", "error", "Bad Request"},
		{"http", "event", "exceeded"},
		{"http", "progress", "timed out"},
		{"stdio", "result", "exceeded"},
		{"stdio", "progress", "timed out"},
	} {
		t.Run(c.transport+"/"+c.manner, func(t *testing.T) {
			if c.transport == "stdio" && c.manner == "progress" && !long {
				t.Skip("set GYRE_TRIALS=long: closing such a server takes five seconds")
			}
			capped(t)
			config := mcp.Server{Command: must(os.Executable()), Env: map[string]string{"GYRE_TRIAL_MCP": c.manner}}
			if c.transport == "http" {
				web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					_ = answerMCP(w, json.NewDecoder(r.Body), c.manner) // it ends when the client leaves
				}))
				defer web.Close()
				config = mcp.Server{URL: web.URL}
			}
			client := must(mcp.Connect(t.Context(), config))
			defer client.Close()
			talk := client.Tools()[0]
			if c.manner == "progress" {
				talk = talk.With(patience)
			}
			wantResult(t, talk, c.mention)
		})
	}
}
