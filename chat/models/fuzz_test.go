package models_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/openai"
)

// FuzzStreams checks that whatever a server sends, the reply can be stored and
// the thread can go on, with any provider. Fuzz it with -fuzzminimizetime=0:
// map order and random IDs make coverage vary, so that minimising seldom ends.
func FuzzStreams(f *testing.F) {
	for i, file := range must(filepath.Glob("testdata/*")) {
		if strings.HasSuffix(file, ".want.json") || filepath.Ext(file) == "" {
			continue
		}
		wire := uint8(slices.Index(wires, wantOf(f, file).Wire))
		f.Add(wire, wire, string(must(os.ReadFile(file))))
		f.Add(wire, uint8(i), string(must(os.ReadFile(file))))
	}
	var body string
	s := &script{respond: func(*http.Request, int) (*http.Response, error) {
		if strings.HasPrefix(body, "{") {
			return response(http.StatusOK, body, "Content-Type", "application/json"), nil
		}
		return response(http.StatusOK, body), nil
	}}
	models := map[string]chat.Model{}
	for _, wire := range wires {
		models[wire] = connect(wire, settings{URL: "http://localhost", Retries: -1, Client: &http.Client{Transport: s}})
	}
	f.Fuzz(func(t *testing.T, from, to uint8, stream string) {
		first, second := wires[int(from)%len(wires)], wires[int(to)%len(wires)]
		body = stream
		s.bodies = nil
		reply, err := chat.Generate(t.Context(), models[first], hello)
		equal(t, "partial", reply.Partial, err != nil)
		var stored chat.Message
		check(t, stored.UnmarshalJSON(must(reply.MarshalJSON())))
		equal(t, "stored reply", stored, reply)

		body = openings[second] + closings[second]
		generate(t, models[second], chat.Request{Messages: chat.Messages{hello.Messages[0], stored}})
	})
}

func wantOf(t testing.TB, file string) (w want) {
	check(t, json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(file, filepath.Ext(file))+".want.json")), &w))
	return w
}

// A stream that breaks off anywhere never passes for a shorter answer.
func TestTruncatedStreams(t *testing.T) {
	for _, file := range must(filepath.Glob("testdata/*.sse")) {
		w := wantOf(t, file)
		body, end := string(must(os.ReadFile(file))), 0
		s := &script{respond: func(*http.Request, int) (*http.Response, error) { return response(http.StatusOK, body[:end]), nil }}
		model := s.model(w.Wire)
		for ; end < len(body); end += 5 {
			reply, err := chat.Generate(t.Context(), model, hello)
			equal(t, "stored reply", checkpointed(t, chat.Messages{reply})[0], reply)
			if !strings.HasPrefix(w.Text, reply.Text()) || err == nil && (reply.Text() != w.Text || len(reply.ToolCalls) != len(w.Calls)) {
				t.Fatalf("%d bytes of %s gave %+v, %v", end, file, reply, err)
			}
		}
	}
}

// FuzzAttachments checks that no block in a tool's result, however a client
// spelt it, keeps a request from being made.
func FuzzAttachments(f *testing.F) {
	f.Add(`{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0KGgo="}}`)
	f.Add(`{"type":"file","mime_type":"text/csv; charset=utf-16","base64":"//5hAA==","filename":"a"}`)
	f.Add(`{"type":"file","file":{"file_data":"data:;base64,AA","filename":1}}`)
	f.Add(string(must(blankPNG(2001, 1).MarshalJSON())))
	f.Fuzz(func(t *testing.T, written string) {
		var block chat.Block
		if json.Unmarshal([]byte(written), &block) != nil {
			return
		}
		for _, wire := range []string{"anthropic", "openai-chat"} {
			generate(t, picky(wire, 0, nil).model(wire), chat.Request{Messages: returning(block)})
		}
	})
}

// FuzzRelay checks that whatever a model gives the tool that stands for others,
// the reply has one call and can be sent back.
func FuzzRelay(f *testing.F) {
	f.Add(`{"name":"shop.tool1","arguments":"{\"a\":1}"}`, `{}`)
	f.Add(`{}`, `{"name":"x","arguments":[1]}`)
	var stream string
	s := &script{respond: func(*http.Request, int) (*http.Response, error) { return response(http.StatusOK, stream), nil }}
	limit := func(p *chat.Profile) { p.MaxTools = 1 }
	model := must(openai.New(openai.Config{Model: "m", BaseURL: "http://localhost", HTTPClient: s.client(), Profile: limit}))
	f.Fuzz(func(t *testing.T, first, second string) {
		s.bodies = nil
		quoted := func(args string) string { return string(must(json.Marshal(args))) }
		stream = events(
			`{"choices":[{"delta":{"tool_calls":[{"id":"c","function":{"name":"call_tool","arguments":`+quoted(first)+`}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":`+quoted(second)+`}}]}}]}`, finishChunk("stop"))
		req := chat.Request{Messages: hello.Messages, Tools: manyTools(2)}
		reply := generate(t, model, req)
		if len(reply.ToolCalls) != 1 || reply.ToolCalls[0].Name == "" {
			t.Fatalf("got %+v", reply.ToolCalls)
		}
		req.Messages = chat.Messages{hello.Messages[0], reply}
		generate(t, model, req)
	})
}
