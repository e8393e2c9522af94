package middleware

import "github.com/gyregraph/gyre/chat"

const (
	bytesPerToken = 4
	messageTokens = 4    // for the role and the markers around a message
	mediaTokens   = 1500 // for an image or a file
)

// estimate guesses a message's tokens, since each model counts its own way.
func estimate(m *chat.Message) int {
	tokens := messageTokens + textTokens(m.Plain)
	for i := range m.Blocks {
		if b := &m.Blocks[i]; b.Type == chat.BlockImage || b.Type == chat.BlockFile {
			tokens += mediaTokens
		} else {
			tokens += textTokens(b.Text)
		}
	}
	for i := range m.ToolCalls {
		tokens += messageTokens + textTokens(m.ToolCalls[i].Args)
	}
	return tokens
}

func textTokens(text string) int { return (len(text) + bytesPerToken - 1) / bytesPerToken }

func estimateAll(messages chat.Messages) int {
	tokens := 0
	for i := range messages {
		tokens += estimate(&messages[i])
	}
	return tokens
}

// longerThan reports whether the estimate is over limit, and looks no further.
func longerThan(messages chat.Messages, limit int) bool {
	for i := 0; i < len(messages) && limit >= 0; i++ {
		limit -= estimate(&messages[i])
	}
	return limit < 0
}

// exceeds reports whether a conversation is over limit tokens. It builds on the
// provider's count for the latest reply, and so mostly looks no further back.
func exceeds(messages chat.Messages, limit int) bool {
	tokens := 0
	for i := len(messages) - 1; i >= 0 && tokens <= limit; i-- {
		if r := messages[i].Response; r != nil && r.Usage.Input > 0 {
			return tokens+r.Usage.Total() > limit
		}
		tokens += estimate(&messages[i])
	}
	return tokens > limit
}

// preamble returns the number of system messages that open a conversation.
func preamble(messages chat.Messages) int {
	n := 0
	for n < len(messages) && messages[n].Role == chat.RoleSystem {
		n++
	}
	return n
}

// tailStart returns where the longest ending of at most budget tokens starts.
// It parts no result from its call, and always holds the last message.
func tailStart(messages chat.Messages, budget int) int {
	start := len(messages)
	for i := len(messages) - 1; i >= 0; i-- {
		if budget -= estimate(&messages[i]); budget < 0 {
			return messages.Boundary(min(start, len(messages)-1))
		}
		if messages[i].Role != chat.RoleTool {
			start = i
		}
	}
	return 0
}
