package middleware

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
)

// Trim sends the model only the newest messages that fit in about maxTokens,
// at four bytes a token. The thread keeps them all.
//
// Whatever their size, it keeps the opening system messages, the latest round,
// and the person's message that the oldest kept reply belongs to.
func Trim(maxTokens int) agent.Middleware {
	return agent.Middleware{
		Check: requires(maxTokens > 0, "Trim needs a positive number of tokens"),
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			call.Request.Messages = trim(call.Request.Messages, maxTokens)
			return next(ctx, call)
		},
	}
}

func trim(messages chat.Messages, budget int) chat.Messages {
	n := preamble(messages)
	system, rest := messages[:n], messages[n:]
	budget -= estimateAll(system)
	start := tailStart(rest, budget)
	if start == 0 {
		return messages
	}
	// Providers want a person to speak first: start with a whole turn if one fits.
	for i := start; i < len(rest); i++ {
		if rest[i].Role == chat.RoleUser && rest.Boundary(i) == i {
			return slices.Concat(system, rest[i:])
		}
	}
	for i := start - 1; i >= 0; i-- {
		if rest[i].Role == chat.RoleUser {
			start = max(start, tailStart(rest, budget-estimate(&rest[i])))
			return slices.Concat(system, rest[i:i+1], rest[start:])
		}
	}
	return slices.Concat(system, rest[start:])
}
