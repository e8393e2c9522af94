package server_test

import (
	"io"
	"slices"
	"testing"

	"github.com/gyregraph/gyre/server"
)

func TestABatchTakesOptionsInCamelCase(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	const both = `"assistantId": "slow", "assistant_id": "slow", "input": {"label": "a"}, `
	view := s.ok("POST /runs/batch", `[{`+both+`"interruptBefore": ["work"], "onCompletion": "keep", "metadata": {"myKey": 1}}]`)
	view.is(t, "0.metadata.myKey", "1")
	thread := "/threads/" + view.text("0.thread_id")
	s.until(thread, "status", `"interrupted"`)
	s.ok("GET "+thread+"/state", "").is(t, "next", `["work"]`)
	s.refused(422, "0.feedbackKeys: not supported", "POST /runs/batch", `[{`+both+`"feedbackKeys": ["k"]}]`)
	s.refused(422, "0.afterSeconds: must be a number", "POST /runs/batch", `[{`+both+`"afterSeconds": "soon"}]`)
	s.refused(422, "afterSeconds: not supported", "POST /runs", `{"assistant_id": "slow", "input": {}, "afterSeconds": 1}`)
}

func TestSuperstepsMayBeginWithTheInput(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	const input, first = `{"updates": [{"values": {"log": ["in"]}, "as_node": "__input__"}]}`, `{"updates": [{"values": {"log": ["in"]}, "as_node": "__start__"}]}`
	for _, steps := range []string{input, input + "," + first} {
		thread := "/threads/" + s.ok("POST /threads", `{"metadata": {"graph_id": "slow"}, "supersteps": [`+steps+`]}`).text("thread_id")
		s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow"}`).is(t, "log", `["in", "begin:", "work:", "finish:"]`)
	}
}

func TestTheEventsModeTellsOfNodesModelsAndTools(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), thinker())
	stream := func(body string) doc {
		return listOf(dataOf(slices.Collect(s.events("POST /runs/stream", `{"stream_mode": "events", `+body+`}`)), "events"))
	}
	events := stream(`"assistant_id": "thinker", "input": {}`)
	events.is(t, "*.event", `["on_chain_start", "on_chain_start", "on_chat_model_start",
		"on_chat_model_stream", "on_chat_model_stream", "on_chat_model_stream", "on_chat_model_stream", "on_chat_model_end", "on_chain_end",
		"on_chain_start", "on_custom_event", "on_chain_end", "on_chain_end"]`)
	events.is(t, "*.name", `["thinker", "model", "ChatModel", "ChatModel", "ChatModel", "ChatModel", "ChatModel", "ChatModel", "model", "sign", "mood", "sign", "thinker"]`)
	events.is(t, "0.parent_ids", "[]")
	same(t, events.get("5.parent_ids"), any([]any{events.get("0.run_id"), events.get("1.run_id")}))
	events.is(t, "5.metadata.langgraph_node", `"model"`)
	events.is(t, "5.data.chunk.content.0.text", `"Yes"`)
	same(t, events.get("6.data.chunk.usage_metadata"), events.get("7.data.output.usage_metadata"))
	events.is(t, "10.data", `"calm"`)
	events.is(t, "12.data.output.messages.1.content", `"Bye"`)

	var tool []any
	for _, e := range stream(`"assistant_id": "tools", "input": {"messages": "1+2"}`).get("").([]any) {
		if kind := walk(e, []string{"event"}); kind == "on_tool_start" {
			tool = append(tool, walk(e, []string{"data", "input"}))
		} else if kind == "on_tool_end" {
			tool = append(tool, walk(e, []string{"data", "output", "content"}))
		}
	}
	same(t, tool, []any{map[string]any{"a": 1.0, "b": 2.0}, "3"})
}

func TestAnUnfinishedStreamBreaksAndSaysWhereToRejoin(t *testing.T) {
	t.Parallel()
	location := newFile(t)
	first := start(t, location, nil, server.APIOnly())
	header, started := first.open("POST /runs/stream", `{"assistant_id": "slow", "input": {"label": "a"}, "stream_mode": ["values", "updates"]}`)
	defer started.Close()
	again, joined := first.open("GET "+header.Get("Content-Location")+"/stream?stream_mode=updates", "")
	defer joined.Close()
	same(t, first.Shutdown(t.Context()), nil)
	for _, stream := range []io.Reader{started, joined} {
		if _, err := io.ReadAll(stream); err == nil {
			t.Error("a stream ended as if it were whole")
		}
	}

	second := start(t, location, nil)
	whole := slices.Collect(second.events("GET "+header.Get("Location"), ""))
	same(t, []int{len(dataOf(whole, "values")), len(dataOf(whole, "updates"))}, []int{4, 3})
	updates := slices.Collect(second.events("GET "+again.Get("Location"), "")) // the run is over by now
	same(t, []int{len(dataOf(updates, "values")), len(dataOf(updates, "updates"))}, []int{0, 3})
}
