package middleware

import (
	"context"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/window"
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
			call.Request.Messages = window.Trim(call.Request.Messages, maxTokens)
			return next(ctx, call)
		},
	}
}
