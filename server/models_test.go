package server_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

// thinker has a model that reasons and counts tokens, and then a node that writes a message itself.
func thinker() []gyre.Hostable {
	model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		return chat.Message{
			Role: chat.RoleAssistant, Blocks: []chat.Block{{Type: chat.BlockReasoning, Text: "let me"}, chat.Text("Yes")},
			Response: &chat.Response{Finish: chat.FinishStop, Usage: chat.Usage{Input: 3, Output: 4}},
		}, nil
	})
	return []gyre.Hostable{must(gyre.New[agent.State]().
		AddNode("model", func(ctx context.Context, s *agent.State) (gyre.Update, error) {
			reply, err := chat.Generate(ctx, model, chat.Request{Messages: s.Messages})
			return gyre.Append(&s.Messages, reply), err
		}).
		AddNode("sign", func(ctx context.Context, s *agent.State) (gyre.Update, error) {
			gyre.Emit(ctx, func() {}) // has no JSON, and is left out
			gyre.Emit(ctx, map[string]any{"name": "mood", "payload": "calm"})
			return gyre.Append(&s.Messages, chat.Assistant("Bye")), nil
		}).
		AddEdge(gyre.Start, "model").AddEdge("model", "sign").
		Compile(gyre.WithName("thinker")))}
}

func listOf(data []string) doc { return doc("[" + strings.Join(data, ",") + "]") }

func TestReasoningUsageAndWrittenMessagesAreStreamed(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), thinker())
	thread := s.thread()
	body := `{"assistant_id": "thinker", "input": {}, "stream_mode": "messages-tuple"}`
	tuples := listOf(dataOf(slices.Collect(s.events("POST "+thread+"/runs/stream", body)), "messages"))
	tuples.is(t, "*.0.content", `[
		[{"type": "reasoning", "reasoning": "let ", "index": 0}], [{"type": "reasoning", "reasoning": "me", "index": 0}],
		[{"type": "text", "text": "Yes", "index": 1}], "", "Bye"]`)
	tuples.is(t, "3.0.usage_metadata.total_tokens", "7")

	var data []string
	for e := range s.events("POST "+thread+"/stream/events", `{"channels": ["messages", "custom:mood"]}`) {
		if data = append(data, string(e.Data)); len(data) == 15 {
			break
		}
	}
	events := listOf(data)
	events.is(t, "*.params.data.event", `[
		"message-start", "content-block-start", "content-block-delta", "content-block-delta",
		"content-block-start", "content-block-delta", "content-block-finish", "content-block-finish", "message-finish", null,
		"message-start", "content-block-start", "content-block-delta", "content-block-finish", "message-finish"]`)
	events.is(t, "6.params.data.content", `{"type": "reasoning", "reasoning": "let me"}`)
	events.is(t, "8.params.data.usage.total_tokens", "7")
	events.is(t, "9.params.data.payload", `"calm"`)
}

func TestCitationsAreStreamed(t *testing.T) {
	t.Parallel()
	const annotations = `[{"type":"citation","url":"https://example.com"}]`
	model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		cited := chat.Text("Oslo")
		cited.Extra = []byte(`{"annotations":` + annotations + `}`)
		return chat.Message{Role: chat.RoleAssistant, Blocks: []chat.Block{chat.Text("Try:"), cited}}, nil
	})
	s := start(t, newFile(t), []gyre.Hostable{must(agent.New[agent.State](agent.Config{Model: model}, gyre.WithName("citer")))})
	thread := s.thread()
	body := `{"assistant_id": "citer", "input": {}, "stream_mode": "messages-tuple"}`
	tuples := listOf(dataOf(slices.Collect(s.events("POST "+thread+"/runs/stream", body)), "messages"))
	tuples.is(t, "2.0.content", `[{"type": "text", "text": "", "index": 1, "annotations": `+annotations+`}]`)

	var finished []string
	for e := range s.events("POST "+thread+"/stream/events", `{"channels": ["messages"]}`) {
		if strings.Contains(string(e.Data), "message-finish") {
			break
		}
		if strings.Contains(string(e.Data), "content-block-finish") {
			finished = append(finished, string(e.Data))
		}
	}
	listOf(finished).is(t, "*.params.data.content",
		`[{"type": "text", "text": "Try:"}, {"type": "text", "text": "Oslo", "annotations": `+annotations+`}]`)
}
