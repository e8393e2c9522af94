package agent

import (
	"github.com/gyregraph/gyre/agent/internal/window"
	"github.com/gyregraph/gyre/chat"
)

// EstimateUsage guesses the tokens of a model call, for middleware that counts
// them when a provider has not. It takes four bytes of text for a token, and an
// image or a file for 1,500.
func EstimateUsage(req chat.Request, reply chat.Message) chat.Usage {
	return chat.Usage{
		Input:  window.TextTokens(req.System) + window.Total(req.Messages),
		Output: window.Tokens(&reply),
	}
}
