package models_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/openai"
)

func manyTools(n int) []chat.ToolSpec {
	tools := make([]chat.ToolSpec, n)
	for i := range tools {
		tools[i] = chat.ToolSpec{
			Name:        fmt.Sprint("shop.tool", i),
			Description: fmt.Sprint("Does job ", i, "."),
			Schema:      []byte(`{"type":"object","properties":{"city":{"type":"string"}}}`),
		}
	}
	return tools
}

// declaredTools counts the functions in the latest request, on any API.
func declaredTools(s *script) int {
	return int(max(s.last().Get("tools.#").Int(), s.last().Get("tools.0.functionDeclarations.#").Int()))
}

// limited refuses a request with more tools than its limit.
func limited(wire string, limit int, complaint string) *script {
	s := &script{}
	s.respond = func(*http.Request, int) (*http.Response, error) {
		if declaredTools(s) > limit {
			return response(http.StatusBadRequest, fmt.Sprintf(`{"error":{"message":%q}}`, complaint)), nil
		}
		return response(http.StatusOK, openings[wire]+closings[wire]), nil
	}
	return s
}

func TestAnyNumberOfToolsIsTaken(t *testing.T) {
	const tooLong = "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length 600 instead."
	for _, c := range []struct {
		dialect, wire, complaint string
		limit, refusals          int
	}{
		{"openai-chat", "openai-chat", tooLong, 128, 0},
		{"gemini", "gemini", "At most 512 function declarations can be specified.", 512, 0},
		{"openai-responses", "openai-responses", tooLong, 128, 1},
		{"anthropic", "anthropic", "Too many tools.", 128, 1},
		{"unknown", "openai-chat", "Maximum tools limit reached.", 64, 2},
		{"unknown", "openai-chat", "Request contains an invalid argument.", 20, 1},
	} {
		s := limited(c.wire, c.limit, c.complaint)
		tools := manyTools(600)
		generate(t, s.model(c.dialect), chat.Request{Messages: hello.Messages, Tools: tools})
		equal(t, c.dialect+"'s refusals", s.attempts-1, c.refusals)
		for _, tool := range tools {
			if strings.Count(s.last().Raw, tool.Description) != 1 {
				t.Fatalf("%s was not told once of %s", c.dialect, tool.Name)
			}
		}
	}
}

func TestAToolPastTheLimitIsCalledLikeAnyOther(t *testing.T) {
	tools := []chat.ToolSpec{{Name: "call_tool"}, {Name: "near"}, {Name: "far.away"}, {Name: chat.AnswerTool}}
	ask := func(s *script, req chat.Request) (chat.Message, []chat.CallDelta) {
		limit := func(p *chat.Profile) { p.MaxTools = 3 }
		req.Tools = tools
		model := must(openai.New(openai.Config{Model: "m", BaseURL: "http://localhost", HTTPClient: s.client(), Profile: limit}))
		return tokenEvents[chat.CallDelta](t, model, req)
	}
	s := picky("openai-chat", 0, nil)
	ask(s, hello)
	expect(t, s.last(), map[string]string{"tools.#.function.name": `["call_tool","final_answer","call_tool_"]`})
	_, listed, _ := strings.Cut(s.last().Get("messages.0.content").Str, `"name":"far`)
	far, _, _ := strings.Cut("far"+listed, `"`)

	for args, want := range map[string]chat.ToolCall{
		`{"name":"` + far + `","arguments":"{\"a\":1}"}`: {Name: "far.away", Args: `{"a":1}`},
		`{"name":"near","arguments":{"a":1}}`:            {Name: "near", Args: `{"a":1}`},
		`{"name":"near"}`:                                {Name: "near", Args: `{}`},
		`{"name":"near","arguments":"{a"}`:               {Name: "near", Args: `{a`},
		`{"name":"near",`:                                {Name: "call_tool_", Args: `{"name":"near",`},
	} {
		want.ID = "c"
		stream := events(callChunk("c", "call_tool_", args[:5]), callChunk("", "", args[5:]), finishChunk("tool_calls"))
		reply, deltas := ask(inTurn(stream), hello)
		equal(t, "calls", reply.ToolCalls, []chat.ToolCall{want})
		equal(t, "events", deltas, []chat.CallDelta{{MessageID: reply.ID, Call: want}})
	}

	// The model sees its earlier call as it made it, and a tool that it must call is declared.
	call := chat.ToolCall{ID: "c", Name: "near", Args: `{"a":1}`}
	history := chat.Messages{chat.User("Go."), chat.Assistant("", call), call.Result("Done.")}
	ask(s, chat.Request{Messages: history, ToolChoice: "far.away"})
	equal(t, "the earlier call", s.last().Get("messages.2.tool_calls.0.function.arguments").Str, `{"name":"near","arguments":"{\"a\":1}"}`)
	expect(t, s.last(), map[string]string{"tools.#.function.name": `["` + far + `","final_answer","call_tool_"]`})
	equal(t, "the caller's history", history[1].ToolCalls[0], call)
}

func TestStrictServersTakeCallsThroughTheRelay(t *testing.T) {
	tools := manyTools(600)
	call := chat.ToolCall{ID: "c", Name: tools[599].Name, Args: callArgs}
	history := chat.Messages{chat.User("Go."), chat.Assistant("", call), call.Result("Done.")}
	for _, dialect := range []string{"openai-chat", "deepseek", "gemini"} {
		s := newStrict(t, dialect)
		generate(t, s.model(), chat.Request{Tools: tools, Messages: history})
		equal(t, dialect+" has the relay", strings.Contains(s.last().Raw, `"name":"call_tool"`), true)
		equal(t, "refusals", s.refusals, nil)
	}
}
