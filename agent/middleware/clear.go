package middleware

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/window"
	"github.com/gyregraph/gyre/chat"
)

const cleared = "[This result was cleared to save space.]"

// ClearToolResults sends the model a short notice in place of older tool
// results, whenever the request has grown past about maxTokens. It spares the last
// keep results and any that the model has yet to read. The thread keeps them all.
//
// Between two such times each request begins as the one before did, so the
// provider's prompt cache stays useful.
func ClearToolResults(maxTokens, keep int) agent.Middleware {
	return agent.Middleware{
		Check: requires(maxTokens > 0 && keep >= 0, "ClearToolResults needs a positive number of tokens, and keep must not be negative"),
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			messages := call.Request.Messages
			if old := resultsToClear(messages, maxTokens, keep); len(old) > 0 {
				messages = slices.Clone(messages)
				for _, i := range old {
					messages[i] = clearResult(messages[i])
				}
			}
			call.Request.Messages = messages
			return next(ctx, call)
		},
	}
}

// resultsToClear returns the indexes of the results to clear. It goes through the
// conversation as it grew, and so comes to the same decisions in every round
// without storing them. The provider's count won't do: it leaves out what was cleared.
func resultsToClear(messages chat.Messages, maxTokens, keep int) []int {
	var results []int // the indexes of the results so far
	read := 0         // how many of them the model had read
	done := 0         // how many of them are cleared
	tokens := 0
	for i := range messages {
		tokens += window.Tokens(&messages[i])
		switch messages[i].Role {
		case chat.RoleAssistant:
			read = len(results)
		case chat.RoleTool:
			results = append(results, i)
		}
		endsRequest := i == len(messages)-1 || messages[i+1].Role == chat.RoleAssistant
		if !endsRequest || tokens <= maxTokens {
			continue
		}
		old := results[done:max(done, min(read, len(results)-keep))]
		saved := 0
		for _, at := range old {
			saved += window.Tokens(&messages[at]) - window.Tokens(new(clearResult(messages[at])))
		}
		// A small saving is not worth the provider's cache.
		if saved >= maxTokens/4 {
			tokens -= saved
			done += len(old)
		}
	}
	return results[:done]
}

func clearResult(m chat.Message) chat.Message {
	if len(m.Plain) > len(cleared) || len(m.Blocks) > 0 {
		m.Plain = cleared
		m.Blocks = nil
	}
	return m
}
