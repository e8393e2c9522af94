package middleware

import (
	"context"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
)

const cleared = "[This result was cleared to save space.]"

// ClearToolResults sends the model a short notice in place of older tool
// results, once the conversation is over about maxTokens. It spares the last
// keep results and any that the model has yet to read. The thread keeps them all.
func ClearToolResults(maxTokens, keep int) agent.Middleware {
	var copies sync.Pool // from earlier rounds, so that a round copies only what is new
	return agent.Middleware{
		Check: requires(maxTokens > 0 && keep >= 0, "ClearToolResults needs a positive number of tokens, and keep must not be negative"),
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			messages := call.Request.Messages
			// The provider's count won't do here: it leaves out what was cleared.
			if !longerThan(messages, maxTokens) {
				return next(ctx, call)
			}
			c := new(clearedCopy)
			if immutable(call) {
				if earlier, ok := copies.Get().(*clearedCopy); ok && extends(messages, earlier.source) {
					c = earlier
				}
				defer copies.Put(c)
			}
			call.Request.Messages = c.update(messages, keep)
			return next(ctx, call)
		},
	}
}

// immutable reports whether a call's messages are in an array of the engine's,
// whose items never change. A run's first call may have the caller's.
func immutable(call agent.ModelCall) bool {
	s, err := agent.Embedded[agent.State](call.State)
	return err == nil && !call.First && extends(call.Request.Messages, s.Messages)
}

// extends reports whether messages are start and perhaps more, in the same array.
func extends(messages, start chat.Messages) bool {
	return 0 < len(start) && len(start) <= len(messages) && &messages[0] == &start[0]
}

// A clearedCopy follows a conversation as it grows.
type clearedCopy struct {
	source, messages chat.Messages
	settled          int // no later message can change those before this index
}

func (c *clearedCopy) update(source chat.Messages, keep int) chat.Messages {
	from, read := c.settled, false
	c.source, c.messages = source, append(c.messages[:from], source[from:]...)
	for i := len(source) - 1; i >= from; i-- {
		old := keep <= 0 && read
		if old {
			c.settled = max(c.settled, i+1)
		}
		switch m := &c.messages[i]; m.Role {
		case chat.RoleAssistant:
			read = true
		case chat.RoleTool:
			if keep--; old && (len(m.Plain) > len(cleared) || len(m.Blocks) > 0) {
				m.Plain, m.Blocks = cleared, nil
			}
		}
	}
	return slices.Clip(c.messages)
}
