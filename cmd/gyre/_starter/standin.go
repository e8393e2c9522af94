package main

import (
	"context"
	"encoding/json"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

// standIn plays the model, so that the project runs without a key.
// README.md says how to use a real one.
var standIn = chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
	last := req.Messages.Last()
	if last.Role == chat.RoleTool {
		return chat.Assistant("Words in your message: " + last.Text()), nil
	}
	args, err := json.Marshal(countArgs{Text: last.Text()})
	return chattest.Call("count_words", string(args)), err
})
