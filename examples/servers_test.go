package examples_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
)

type object = map[string]any

// offlineAndOnline returns a user with no key, and one whose key is for a local
// OpenAI-compatible server that answers as model does.
func (u *user) offlineAndOnline(t *testing.T, model chat.Model) []*user {
	return []*user{u.with(), u.with("OPENAI_API_KEY=sk-test", "OPENAI_BASE_URL="+openAIServer(t, "sk-test", model))}
}

// listen returns the URL of a server for JSON requests that carry a key.
func listen[Request any](t *testing.T, path, key string, handle func(http.ResponseWriter, Request)) string {
	mux, calls := http.NewServeMux(), make(chan struct{}, 1)
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		select {
		case calls <- struct{}{}:
		default:
		}
		got := r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer")
		if strings.TrimSpace(got) != key {
			http.Error(w, `{"error": {"message": "Incorrect API key: `+got+`"}}`, http.StatusUnauthorized)
			return
		}
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		handle(w, request)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		if server.Close(); len(calls) == 0 {
			t.Errorf("nothing called %s", path)
		}
	})
	return server.URL
}

func send(w http.ResponseWriter, event object) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name, ok := event["type"]; ok {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	data, _ := json.Marshal(event)
	fmt.Fprintf(w, "data: %s\n\n", data)
}

type completionRequest struct {
	Messages chat.Messages
	Tools    []struct{ Function struct{ Name string } }
}

func (c completionRequest) forModel() (req chat.Request) {
	for _, tool := range c.Tools {
		req.Tools = append(req.Tools, chat.ToolSpec{Name: tool.Function.Name})
	}
	called := map[string]string{}
	for _, m := range c.Messages {
		for _, call := range m.ToolCalls {
			called[call.ID] = call.Name
		}
		switch m.Role {
		case chat.RoleSystem:
			req.System = m.Text()
			continue
		case chat.RoleTool: // this API has no field for a result's tool, or for its failure
			m.Name, m.IsError = called[m.ToolCallID], strings.HasPrefix(m.Text(), "Error")
		}
		req.Messages = append(req.Messages, m)
	}
	return req
}

func openAIServer(t *testing.T, key string, model chat.Model) string {
	return listen(t, "/v1/chat/completions", key, func(w http.ResponseWriter, request completionRequest) {
		finish := "stop"
		for d, err := range model.Stream(t.Context(), request.forModel()) {
			if err != nil {
				t.Error(err)
			}
			delta := object{"content": d.Text, "reasoning_content": d.Reasoning}
			if d.Call != nil {
				finish = "tool_calls"
				delta["tool_calls"] = []object{{
					"index": d.Index, "id": fmt.Sprintf("call_%d_%d", len(request.Messages), d.Index), "type": "function",
					"function": object{"name": d.Call.Name, "arguments": d.Call.Args},
				}}
			}
			send(w, object{"choices": []object{{"index": 0, "delta": delta}}})
		}
		send(w, object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}})
		fmt.Fprint(w, "data: [DONE]\n\n")
	}) + "/v1"
}

// anthropicServer asks for 9 divided by 4, and then reports the tool's result.
func anthropicServer(t *testing.T, key string) string {
	type request struct {
		Messages []struct {
			Content []struct{ Content []struct{ Text string } }
		}
	}
	return listen(t, "/v1/messages", key, func(w http.ResponseWriter, r request) {
		block := object{"type": "tool_use", "id": "toolu_1", "name": "divide", "input": object{}}
		delta, stop := object{"type": "input_json_delta", "partial_json": `{"a":9,"b":4}`}, "tool_use"
		if result := r.Messages[len(r.Messages)-1].Content[0].Content; len(result) > 0 {
			block = object{"type": "text", "text": ""}
			delta, stop = object{"type": "text_delta", "text": "It is " + result[0].Text + "."}, "end_turn"
		}
		send(w, object{"type": "message_start", "message": object{"role": "assistant", "content": []object{}}})
		send(w, object{"type": "content_block_start", "index": 0, "content_block": block})
		send(w, object{"type": "content_block_delta", "index": 0, "delta": delta})
		send(w, object{"type": "content_block_stop", "index": 0})
		send(w, object{"type": "message_delta", "delta": object{"stop_reason": stop}})
		send(w, object{"type": "message_stop"})
	})
}

func tavilyServer(t *testing.T, key string) string {
	return listen(t, "/search", key, func(w http.ResponseWriter, r struct{ Query string }) {
		fmt.Fprintf(w, `{"results": [{"title": "Found", "url": "https://example.com/found", "content": %q}]}`, "All about "+r.Query+".")
	})
}
