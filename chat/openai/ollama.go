package openai

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// surelyFits is a size of request in bytes that Ollama's smallest default
// context, of 2,048 tokens, has room for.
const surelyFits = 4096

// Check implements [wire.Checker]. On this API Ollama drops old messages that
// don't fit, and only on its own can it be told not to. So a long request is
// first sent there for one token, and Ollama keeps the work for the real one.
func (a *completions) Check(ctx context.Context, v *wire.Conversation) error {
	if !v.Profile.Truncates {
		return nil
	}
	body := wire.Object{
		"model":    a.model,
		"messages": ollamaMessages(v),
		"tools":    a.tools(v),
		"stream":   false,
		"truncate": false,
		"options":  wire.Object{"num_predict": 1},
	}
	if len(wire.Pack(body)) <= surelyFits {
		return nil
	}
	err := a.client.Fetch(ctx, wire.Post{Path: "../api/chat", Body: body}, new(wire.Raw))
	if errors.Is(err, chat.ErrContextLength) {
		return err
	}
	return nil // the real request will meet any other fault
}

func ollamaMessages(v *wire.Conversation) []wire.Object {
	roles := map[chat.Role]string{chat.RoleSystem: "system", chat.RoleUser: "user", chat.RoleAssistant: "assistant", chat.RoleTool: "tool"}
	var out []wire.Object
	if v.System != "" {
		out = append(out, wire.Object{"role": "system", "content": v.System})
	}
	for i := range v.Messages {
		m := &v.Messages[i]
		var images []string
		for _, b := range m.Blocks {
			if b.Type == chat.BlockImage {
				images = append(images, b.Base64)
			}
		}
		var calls []wire.Object
		for _, call := range m.ToolCalls {
			calls = append(calls, wire.Object{"id": call.ID, "function": wire.Object{"name": call.Name, "arguments": wire.Raw(call.Args)}})
		}
		message := wire.Object{"role": roles[m.Role], "content": resultText(m), "images": images, "tool_calls": calls}
		wire.Set(message, "thinking", m.Reasoning())
		if m.Role == chat.RoleTool {
			message["tool_name"] = m.Name
			message["tool_call_id"] = m.ToolCallID
		}
		out = append(out, message)
	}
	return out
}
