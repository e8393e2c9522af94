package models_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
)

const leftOut = "A message is left out here"

// filters has the ways in which providers refuse what they are sent.
var filters = []struct {
	wire   string
	status int
	body   string
}{
	{"openai-chat", 400, `{"error":{"code":"content_filter","message":"The prompt was filtered."}}`},
	{"openai-chat", 400, `{"error":{"message":"Content Exists Risk"}}`},
	{"openai-chat", 400, `{"error":{"message":"The request was rejected because it was considered high risk"}}`},
	{"openai-responses", 200, events(`{"type":"error","code":"invalid_prompt","message":"Invalid prompt: your prompt was flagged."}`)},
	{"anthropic", 200, events(`{"type":"message_delta","delta":{"stop_reason":"refusal"}}`)},
	{"gemini", 200, events(`{"promptFeedback":{"blockReason":"OTHER"}}`)},
}

// filtering refuses, in the nth of those ways, a request that has all these words.
func filtering(n int, words ...string) *script {
	f := filters[n]
	s := &script{}
	s.respond = func(*http.Request, int) (*http.Response, error) {
		for _, word := range words {
			if !strings.Contains(s.last().Raw, word) {
				return response(http.StatusOK, openings[f.wire]+closings[f.wire]), nil
			}
		}
		return response(f.status, f.body), nil
	}
	return s
}

// sentWith counts the requests that had this text.
func (s *script) sentWith(text string) (n int) {
	for _, body := range s.bodies {
		if strings.Contains(body.Raw, text) {
			n++
		}
	}
	return n
}

func omitted(reply chat.Message) string {
	return gjson.GetBytes(reply.Response.Extra, "omitted_messages").Raw
}

func TestAThreadGoesOnAfterAFilterRefusedATurn(t *testing.T) {
	for n, f := range filters {
		s := filtering(n, "turnip")
		saver := gyre.WithSaver(checkpoint.NewMemory())
		restart := func() *gyre.Thread[agent.State] {
			return must(agent.New[agent.State](agent.Config{Model: s.model(f.wire)}, saver)).Thread("t")
		}
		thread := restart()
		must(thread.Invoke(t.Context(), agent.Say[agent.State]("I am Ada.")))
		if _, err := thread.Invoke(t.Context(), agent.Say[agent.State]("A turnip.")); !errors.Is(err, chat.ErrRefusal) {
			t.Fatalf("%s: got %v", f.body, err)
		}
		equal(t, "requests with the refused message", s.sentWith("turnip"), 1)

		thread = restart()
		messages := must(thread.Invoke(t.Context(), agent.Say[agent.State]("Who am I?"))).Messages
		sent := s.last().Raw
		if !strings.Contains(sent, "I am Ada.") || !strings.Contains(sent, "Who am I?") || strings.Count(sent, leftOut) != 1 {
			t.Errorf("%s: sent %s", f.body, sent)
		}
		equal(t, "the thread's message", messages[2].Text(), "A turnip.")
		equal(t, "what the reply says was left out", omitted(messages.Last()), `["`+messages[2].ID+`"]`)

		before := s.attempts
		messages = must(thread.Invoke(t.Context(), agent.Say[agent.State]("And now?"))).Messages
		equal(t, "the next turn's requests", s.attempts-before, 1)
		equal(t, "what that left out", omitted(messages.Last()), `["`+messages[2].ID+`"]`)
	}
}

func longHistory(n int) chat.Messages {
	var history chat.Messages
	for len(history) < n {
		call := chat.ToolCall{ID: fmt.Sprint("c", len(history)), Name: "look", Args: "{}"}
		history = append(history, chat.User("Look."), chat.Assistant("", call), call.Result("Nothing."), chat.Assistant("No."))
	}
	return append(history, chat.User("Anything else?"))
}

func TestOnlyWhatAFilterRefusesIsLeftOut(t *testing.T) {
	for _, places := range [][]int{{0}, {401}, {2}, {999}, {3, 500, 998}} {
		history := longHistory(1000)
		for _, i := range places {
			if history[i].ToolCalls != nil {
				history[i].ToolCalls[0].Args = `{"for":"turnip"}`
			} else {
				history[i].Plain = "turnip"
			}
		}
		s := filtering(0, "turnip")
		generate(t, s.model("openai-chat"), chat.Request{Messages: history})
		equal(t, "notes", strings.Count(s.last().Raw, leftOut), len(places))
		equal(t, "messages", int(s.last().Get("messages.#").Int()), len(history))
		if s.attempts > 22*len(places) {
			t.Errorf("%v took %d requests", places, s.attempts)
		}
	}
}

func TestAHistoryFullOfRefusedMessagesTakesFewRequests(t *testing.T) {
	history := longHistory(400)
	for i := 2; i < 400; i += 4 {
		history[i].Plain = "turnip"
	}
	s := filtering(0, "turnip")
	generate(t, s.model("openai-chat"), chat.Request{Messages: history})
	if s.attempts > 70 || s.sentWith("Anything else?") != 2 {
		t.Errorf("it took %d requests, %d with the latest message", s.attempts, s.sentWith("Anything else?"))
	}
}

func TestARefusalOfTheLatestTurnStands(t *testing.T) {
	stored := chat.User("A turnip.")
	stored.ID = "1"
	result := returning()
	result[2].Plain = "turnip"
	earlier := chat.Messages{chat.User("A swede."), chat.Assistant("Yes.")}
	for name, c := range map[string]struct {
		words []string
		req   chat.Request
	}{
		"the message":             {[]string{"turnip"}, chat.Request{Messages: append(earlier, chat.User("A turnip."))}},
		"it, given what preceded": {[]string{"turnip", "swede"}, chat.Request{Messages: append(earlier, chat.User("A turnip."))}},
		"it, before a note":       {[]string{"turnip"}, chat.Request{Messages: chat.Messages{stored, chat.User("Go on.")}}},
		"a result":                {[]string{"turnip"}, chat.Request{Messages: append(earlier, result...)}},
		"the instructions":        {[]string{"turnip"}, chat.Request{System: "turnip", Messages: append(earlier, chat.User("Hi."))}},
		"a system message":        {[]string{"turnip"}, chat.Request{Messages: append(earlier, chat.System("turnip"), chat.User("Hi."))}},
		"a typed answer's source": {[]string{"turnip"}, chat.Request{Messages: chat.Messages{chat.User("turnip"), chat.User("Sum up.")}, Schema: []byte(`{}`)}},
	} {
		for n, f := range filters {
			s := filtering(n, c.words...)
			_, err := chat.Generate(t.Context(), s.model(f.wire), c.req)
			if !errors.Is(err, chat.ErrRefusal) || s.sentWith(leftOut) > 0 {
				t.Errorf("%s, on %s: got %v, and %d requests with a note", name, f.wire, err, s.sentWith(leftOut))
			}
		}
	}
}

func TestAModelsOwnRefusalIsNotSearchedFor(t *testing.T) {
	s := inTurn(events(`{"choices":[{"delta":{"refusal":"I won't."},"finish_reason":"stop"}]}`))
	_, err := chat.Generate(t.Context(), s.model("openai-chat"), chat.Request{Messages: longHistory(4)})
	if !errors.Is(err, chat.ErrRefusal) || s.attempts != 1 {
		t.Errorf("got %v after %d requests", err, s.attempts)
	}
}

func TestARefusalInOneConversationLeavesAnotherWhole(t *testing.T) {
	s := filtering(0, "turnip", "swede")
	model := s.model("openai-chat")
	ask := func(opening string) string {
		history := chat.Messages{chat.User(opening), chat.Assistant("Yes."), chat.User("A turnip."), chat.User("Well?")}
		return omitted(generate(t, model, chat.Request{Messages: history}))
	}
	equal(t, "left out of the first", ask("A swede."), `["2"]`)
	equal(t, "left out of the second", ask("A carrot."), "")
}
