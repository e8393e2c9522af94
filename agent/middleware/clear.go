package middleware

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
)

const cleared = "[This result was cleared to save space.]"

// ClearToolResults sends the model a short notice in place of older tool
// results, once the conversation is over about maxTokens. It spares the last
// keep results and any that the model has yet to read. The thread keeps them all.
func ClearToolResults(maxTokens, keep int) agent.Middleware {
	return agent.Middleware{
		Check: requires(maxTokens > 0 && keep >= 0, "ClearToolResults needs a positive number of tokens, and keep must not be negative"),
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			// The provider's count won't do here: it leaves out what was cleared.
			if messages := call.Request.Messages; longerThan(messages, maxTokens) {
				call.Request.Messages = clearResults(messages, keep)
			}
			return next(ctx, call)
		},
	}
}

// clearResults makes a new list each time, since a model or a hook may keep the last one.
func clearResults(messages chat.Messages, keep int) chat.Messages {
	messages = slices.Clone(messages)
	read := false
	for i := len(messages) - 1; i >= 0; i-- {
		switch m := &messages[i]; m.Role {
		case chat.RoleAssistant:
			read = true
		case chat.RoleTool:
			if keep--; keep < 0 && read && (len(m.Plain) > len(cleared) || len(m.Blocks) > 0) {
				m.Plain, m.Blocks = cleared, nil
			}
		}
	}
	return messages
}
