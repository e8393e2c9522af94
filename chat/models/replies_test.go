package models_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

// events returns a stream of events with these data.
func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// inTurn responds with each stream in turn, and from then on with the last.
func inTurn(streams ...string) *script {
	return &script{respond: func(_ *http.Request, attempt int) (*http.Response, error) {
		return response(http.StatusOK, streams[min(attempt, len(streams))-1]), nil
	}}
}

func contentChunk(text string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"content":%q}}]}`, text)
}

func callChunk(id, name, args string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}`, id, name, args)
}

func finishChunk(reason string) string {
	return fmt.Sprintf(`{"choices":[{"finish_reason":%q}]}`, reason)
}

// callDeltas returns a reply, with the pieces of its calls that a run's stream shows.
func callDeltas(t *testing.T, model chat.Model) (reply chat.Message, pieces []chat.ToolCall) {
	reply, deltas := tokenEvents[chat.CallDelta](t, model, hello)
	for _, delta := range deltas {
		pieces = append(pieces, delta.Call)
	}
	return reply, pieces
}

// tokenEvents returns a reply that is asked for in a graph, and its events of one type.
func tokenEvents[E any](t *testing.T, model chat.Model, req chat.Request) (reply chat.Message, deltas []E) {
	type state struct{}
	graph := must(gyre.New[state]().AddNode("ask", func(ctx context.Context, _ *state) (gyre.Update, error) {
		var err error
		reply, err = chat.Generate(ctx, model, req)
		return nil, err
	}).AddEdge(gyre.Start, "ask").AddEdge("ask", gyre.End).Compile())
	for event, err := range graph.Stream(t.Context(), state{}) {
		check(t, err)
		if delta, ok := event.Data.(E); ok {
			deltas = append(deltas, delta)
		}
	}
	return reply, deltas
}

func TestOnlyAKnownEndingMakesAWholeReply(t *testing.T) {
	kinds := map[string]error{
		"sensitive": chat.ErrRefusal, "network_error": chat.ErrUnavailable, "insufficient_system_resource": chat.ErrUnavailable,
		"model_context_window_exceeded": chat.ErrContextLength, "aborted": nil, "never_heard_of": nil,
	}
	for reason, kind := range kinds {
		streams := map[string]string{
			"openai-chat":      events(callChunk("c", "pay", ""), finishChunk(reason), finishChunk("stop")),
			"deepseek":         events(contentChunk("It is"), finishChunk(reason)),
			"anthropic":        openings["anthropic"] + strings.Replace(closings["anthropic"], "end_turn", reason, 1),
			"gemini":           openings["gemini"] + strings.Replace(closings["gemini"], "STOP", reason, 1),
			"openai-responses": openings["openai-responses"] + events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"`+reason+`"}}}`),
		}
		for wire, stream := range streams {
			reply, err := chat.Generate(t.Context(), replying(wire, stream), hello)
			rightKind := kind == nil && !chat.Retryable(err) || kind != nil && errors.Is(err, kind)
			if !strings.Contains(fmt.Sprint(err), reason) || !rightKind || !reply.Partial || reply.ToolCalls != nil {
				t.Errorf("%s on %s: got %+v, %v", reason, wire, reply, err)
			}
		}
	}
	equal(t, "eos", generate(t, replying("together", events(contentChunk("Hi"), finishChunk("eos"))), hello).Text(), "Hi")
}

func TestNothingEmptyPassesForAnAnswer(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		s := inTurn(closings[wire], openings[wire]+closings[wire])
		equal(t, "the second try", generate(t, s.model(wire), hello).Text(), "Hi")

		s = inTurn(strings.Replace(openings[wire], "Hi", " ", 1) + closings[wire])
		reply, err := chat.Generate(t.Context(), s.model(wire), hello)
		if !strings.Contains(fmt.Sprint(err), "empty") || !reply.Partial || s.attempts != 3 {
			t.Errorf("got %+v, %v after %d attempts", reply, err, s.attempts)
		}
	})
}

func TestThinkingThatLedNowhereIsNotSentBack(t *testing.T) {
	thinking := events(
		`{"type":"content_block_start","content_block":{"type":"thinking","thinking":"Hm.","signature":"first"}}`,
		`{"type":"content_block_stop"}`)
	s := inTurn(thinking+closings["anthropic"], openings["anthropic"]+closings["anthropic"])
	reply := generate(t, s.model("anthropic"), hello)
	equal(t, "blocks", reply.Blocks, []chat.Block{{Type: chat.BlockReasoning, Text: "Hm."}, chat.Text("Hi")})
}

func TestAMalformedCallIsMadeAgain(t *testing.T) {
	s := inTurn(
		events(`{"candidates":[{"content":{"parts":[{"text":"I will look."}]},"finishReason":"MALFORMED_FUNCTION_CALL"}]}`),
		events(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f"}}]},"finishReason":"STOP"}]}`))
	reply := generate(t, s.model("gemini"), hello)
	equal(t, "text", reply.Text(), "I will look.")
	equal(t, "calls", len(reply.ToolCalls), 1)
	equal(t, "what the model had said", s.bodies[1].Get("contents.1.parts.0.text").Str, "I will look.")
	equal(t, "it is told", strings.Contains(s.bodies[1].Get("contents.2").Raw, "malformed"), true)
}

func TestAnUnfinishedReplyGoesOn(t *testing.T) {
	s := inTurn(
		events(`{"candidates":[{"content":{"parts":[{"text":"Oh, "}]},"finishReason":"CONTINUATION","continuationToken":"dG9r"}],"usageMetadata":{"promptTokenCount":3}}`),
		openings["gemini"]+closings["gemini"]+events(`{"usageMetadata":{"promptTokenCount":4}}`))
	reply := generate(t, s.model("gemini"), hello)
	equal(t, "text", reply.Text(), "Oh, Hi")
	equal(t, "usage", reply.Usage().Input, 7)
	expect(t, s.bodies[1], map[string]string{"continuationToken": `"dG9r"`, "contents.#": "1"})

	const search = `{"id":"srv","input":{},"name":"web_search","type":"server_tool_use"}`
	paused := events(
		`{"type":"content_block_start","content_block":`+search+`}`,
		`{"type":"content_block_stop"}`,
		`{"type":"message_delta","delta":{"stop_reason":"pause_turn","container":{"id":"box"}}}`)
	s = inTurn(paused, paused, openings["anthropic"]+closings["anthropic"])
	reply = generate(t, s.model("anthropic"), hello)
	equal(t, "text", reply.Text(), "Hi")
	equal(t, "blocks", len(reply.Blocks), 3)
	expect(t, s.bodies[2], map[string]string{"messages.#": "2", "messages.1.content": "[" + search + "," + search + "]", "container": `"box"`})

	reply, err := chat.Generate(t.Context(), replying("anthropic", paused), hello)
	if !errors.Is(err, chat.ErrCutOff) || !strings.Contains(err.Error(), "pause_turn") || !reply.Partial {
		t.Errorf("a turn that pauses for ever gave %v", err)
	}
}

func TestAStreamThatFailsBeforeItsFirstTokenIsRepeated(t *testing.T) {
	overload := events(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)
	eachWire(t, func(t *testing.T, wire string) {
		s := inTurn(overload, "", openings[wire]+closings[wire])
		equal(t, "reply", generate(t, s.model(wire), hello).Text(), "Hi")

		s = inTurn(openings[wire] + overload)
		if _, err := chat.Generate(t.Context(), s.model(wire), hello); !errors.Is(err, chat.ErrUnavailable) || s.attempts != 1 {
			t.Errorf("after a token: got %v after %d attempts", err, s.attempts)
		}
	})
}

func TestLongThinkingIsWaitedFor(t *testing.T) {
	thinksFor := func(minutes int) *script {
		return streaming(func(ctx context.Context, w io.Writer) {
			fmt.Fprint(w, events(`{"type":"content_block_start","index":1,"content_block":{"type":"thinking"}}`))
			for range minutes {
				select {
				case <-ctx.Done():
					return
				case <-time.After(time.Minute):
					fmt.Fprint(w, "event: ping\ndata: {\"type\":\"ping\"}\n\n")
				}
			}
			fmt.Fprint(w, openings["anthropic"]+closings["anthropic"])
		})
	}
	synctest.Test(t, func(t *testing.T) {
		equal(t, "reply", generate(t, thinksFor(50).model("anthropic"), hello).Text(), "Hi")
		if _, err := chat.Generate(t.Context(), thinksFor(70).model("anthropic"), hello); !errors.Is(err, chat.ErrStalled) {
			t.Errorf("after more than an hour: got %v", err)
		}
	})
}

func TestThinkTagsAreReasoning(t *testing.T) {
	for _, c := range []struct{ content, reasoning, text string }{
		{"\n<think>1 < 2 </b></think>\n\nOslo <think>", "1 < 2 </b>", "Oslo <think>"},
		{"<think></think>Oslo", "", "Oslo"},
		{" <thing>", "", " <thing>"},
		{"<th", "", "<th"},
		{"Use <think>a</think>", "", "Use <think>a</think>"},
	} {
		for size := 1; size <= len(c.content); size++ {
			var chunks []string
			for piece := range slices.Chunk([]byte(c.content), size) {
				chunks = append(chunks, contentChunk(string(piece)))
			}
			reply := generate(t, replying("groq", events(append(chunks, finishChunk("stop"))...)), hello)
			equal(t, "reasoning and text", []string{reply.Reasoning(), reply.Text()}, []string{c.reasoning, c.text})
		}
	}
	model := replying("ollama", events(contentChunk(`<think>Hm.</think>{"City":"Oslo"}`), finishChunk("stop")))
	equal(t, "extracted", must(chat.Extract[struct{ City string }](t.Context(), model, hello)).City, "Oslo")
}

func TestThinkingThatIsNeverClosedIsNoAnswer(t *testing.T) {
	whole := `{"choices":[{"message":{"content":"<think>Oslo, or Bergen?"},"finish_reason":"stop"}]}`
	s := &script{respond: func(*http.Request, int) (*http.Response, error) {
		return response(http.StatusOK, whole, "Content-Type", "application/json"), nil
	}}
	reply, err := chat.Generate(t.Context(), s.model("unknown"), hello)
	if !errors.Is(err, chat.ErrUnavailable) || reply.Text() != "" || !strings.HasPrefix(reply.Reasoning(), "Oslo") {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestRestatedArgumentsAreOneCall(t *testing.T) {
	const args = `{"a":"}{\""}`
	for name, chunks := range map[string][]string{
		"twice":            {callChunk("c", "f", args), callChunk("c", "f", args)},
		"twice without ID": {callChunk("", "f", args), callChunk("", "f", args)},
		"pieces and whole": {callChunk("c", "f", args[:7]), callChunk("", "", args[7:]), callChunk("", "f", `{"a": "}{\""}`)},
		"in one fragment":  {callChunk("c", "f", args+args)},
		"after {}":         {callChunk("c", "f", "{}"), callChunk("", "f", args[:3]), callChunk("", "", args[3:])},
		"after { and }":    {callChunk("c", "f", "{"), callChunk("", "", " }"), callChunk("", "", args)},
		"before {}":        {callChunk("c", "f", args), callChunk("", "", "{}")},
	} {
		reply, pieces := callDeltas(t, replying("groq", events(append(chunks, finishChunk("tool_calls"))...)))
		streamed := ""
		for _, piece := range pieces {
			streamed += piece.Args
		}
		if len(reply.ToolCalls) != 1 || reply.ToolCalls[0].Args != args || streamed != args {
			t.Errorf("%s: got %+v, streamed as %s", name, reply.ToolCalls, streamed)
		}
	}

	// Neither of two different sets is picked, so the tool refuses them.
	model := replying("groq", events(callChunk("c", "f", `{"a":1}`), callChunk("c", "", `{"a":2}`), finishChunk("stop")))
	equal(t, "arguments", generate(t, model, hello).ToolCalls[0].Args, `{"a":1}{"a":2}`)
}

func TestAReplyWithoutAReasonIsWholeIfItsCallsAre(t *testing.T) {
	const usage = `{"choices":[],"usage":{"prompt_tokens":1,"completion_tokens":1}}`
	for args, whole := range map[string]bool{`{"a":1}`: true, `{}`: true, `{"a":`: false, ``: false} {
		reply, err := chat.Generate(t.Context(), replying("groq", events(contentChunk("Hi"), callChunk("c", "f", args), usage, "[DONE]")), hello)
		if (err == nil) != whole || reply.Partial == whole {
			t.Errorf("%s: got %+v, %v", args, reply, err)
		}
	}
}

func TestACallsFirstEventHasItsIDAndName(t *testing.T) {
	for name, chunks := range map[string][]string{
		"no ID":     {callChunk("", "f", ""), callChunk("", "", `{"a":1}`)},
		"only name": {callChunk("", "f", "")},
		"late ID":   {callChunk("", "f", ""), callChunk("c", "", `{"a":1}`)},
		"late name": {callChunk("c", "", `{"a"`), callChunk("", "f", `:1}`)},
	} {
		reply, pieces := callDeltas(t, replying("groq", events(append(chunks, finishChunk("stop"))...)))
		if pieces[0].ID == "" || pieces[0].ID != reply.ToolCalls[0].ID || pieces[0].Name != "f" {
			t.Errorf("%s: got %+v for %+v", name, pieces, reply.ToolCalls)
		}
	}
}

func TestAReplyKnowsItsIDAndAModelItsAddress(t *testing.T) {
	ids := map[string]string{
		"openai-chat":      `{"id":"r1"}`,
		"openai-responses": `{"type":"response.created","response":{"id":"r1"}}`,
		"anthropic":        `{"type":"message_start","message":{"id":"r1"}}`,
		"gemini":           `{"responseId":"r1"}`,
	}
	for wire, event := range ids {
		model := replying(wire, events(event)+openings[wire]+closings[wire])
		stored := checkpointed(t, chat.Messages{generate(t, model, hello)})[0]
		equal(t, wire+"'s ID", stored.Response.ID, "r1")
		equal(t, wire+"'s address", chat.Describe(model).Address, "localhost:80")
	}
}

// A chunk that looks like the one before it, but says more, is still read whole.
func TestChunksThatRepeatTheirShapeLoseNothing(t *testing.T) {
	reply := generate(t, replying("groq", events(
		contentChunk("a"),
		contentChunk("\"b\n"),
		`{"choices":[{"delta":{"content":"\u00e9"}}]}`,
		`{"choices":[{"delta":{"content":null}}]}`,
		`{"choices":[{"delta":{"content":"c","reasoning":"Hm."}}]}`,
		`{"choices":[{"delta":{"content":"d","reasoning":"Hm."}}]}`,
		`{"other":{"content":"e"},"choices":[{"delta":{"content":"e"}}]}`,
		`{"other":{"content":"x"},"choices":[{"delta":{"content":"e"}}]}`,
		finishChunk("stop"),
	)), hello)
	equal(t, "text and reasoning", []string{reply.Text(), reply.Reasoning()}, []string{"a\"b\n\u00e9cdee", "Hm.Hm."})
}
