// Package window measures conversations and fits them into a model's context.
package window

import (
	"slices"

	"github.com/gyregraph/gyre/chat"
)

// BytesPerToken is the estimate for text, since each model counts in its own way.
const BytesPerToken = 4

const (
	messageTokens = 4    // for the role and the markers around a message
	mediaTokens   = 1500 // for an image or a file
)

// Tokens estimates the size of a message.
func Tokens(m *chat.Message) int {
	tokens := messageTokens + TextTokens(m.Plain)
	for i := range m.Blocks {
		if isMedia(&m.Blocks[i]) {
			tokens += mediaTokens
		} else {
			tokens += TextTokens(m.Blocks[i].Text)
		}
	}
	for i := range m.ToolCalls {
		tokens += messageTokens + TextTokens(m.ToolCalls[i].Args)
	}
	return tokens
}

func isMedia(b *chat.Block) bool { return b.Type == chat.BlockImage || b.Type == chat.BlockFile }

// TextTokens estimates the size of a text.
func TextTokens(text string) int { return (len(text) + BytesPerToken - 1) / BytesPerToken }

// Total estimates the size of a conversation.
func Total(messages chat.Messages) int {
	tokens := 0
	for i := range messages {
		tokens += Tokens(&messages[i])
	}
	return tokens
}

// Exceeds reports whether a conversation is over limit tokens. It builds on the
// provider's count for the latest reply, and so mostly looks no further back.
func Exceeds(messages chat.Messages, limit int) bool {
	tokens := 0
	for i := len(messages) - 1; i >= 0 && tokens <= limit; i-- {
		if r := messages[i].Response; r != nil && r.Usage.Input > 0 {
			return tokens+r.Usage.Total() > limit
		}
		tokens += Tokens(&messages[i])
	}
	return tokens > limit
}

// Preamble returns the number of system messages that open a conversation.
func Preamble(messages chat.Messages) int {
	n := 0
	for n < len(messages) && messages[n].Role == chat.RoleSystem {
		n++
	}
	return n
}

// TailStart returns where the longest ending of at most budget tokens starts.
// It parts no result from its call, and always holds the last message.
func TailStart(messages chat.Messages, budget int) int {
	start := len(messages)
	for i := len(messages) - 1; i >= 0; i-- {
		budget -= Tokens(&messages[i])
		if budget < 0 {
			return messages.Boundary(min(start, len(messages)-1))
		}
		if messages[i].Role != chat.RoleTool {
			start = i
		}
	}
	return 0
}

// Trim returns the newest messages that fit in budget tokens. Whatever their
// size, it keeps the preamble, the latest round, and the person's message that
// the oldest kept reply belongs to.
func Trim(messages chat.Messages, budget int) chat.Messages {
	n := Preamble(messages)
	system, rest := messages[:n], messages[n:]
	budget -= Total(system)
	start := TailStart(rest, budget)
	if start == 0 {
		return messages
	}
	// Providers want a person to speak first, so a whole turn is best if one fits.
	for i := start; i < len(rest); i++ {
		if rest[i].Role == chat.RoleUser && rest.Boundary(i) == i {
			return slices.Concat(system, rest[i:])
		}
	}
	for i := start - 1; i >= 0; i-- {
		if rest[i].Role == chat.RoleUser {
			start = max(start, TailStart(rest, budget-Tokens(&rest[i])))
			return slices.Concat(system, rest[i:i+1], rest[start:])
		}
	}
	return slices.Concat(system, rest[start:])
}
