package main

import (
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

func TestTheModelGetsTheToolsResult(t *testing.T) {
	model := chattest.New(chattest.Call("count_words", `{"text": "one two three"}`), chat.Assistant("Three."))
	graph, err := newGraph(model)
	if err != nil {
		t.Fatal(err)
	}

	var in State
	in.Messages = chat.Messages{chat.User("How many words are in 'one two three'?")}
	out, err := graph.Invoke(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}

	if got := model.Requests()[1].Messages.Last().Text(); got != "3" {
		t.Errorf("the tool's result is %q, want 3", got)
	}
	if got := out.Messages.Last().Text(); got != "Three." || out.ModelCalls != 2 {
		t.Errorf("the answer is %q after %d model calls", got, out.ModelCalls)
	}
}
