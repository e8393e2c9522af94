package window

import (
	"slices"
	"sort"

	"github.com/gyregraph/gyre/chat"
)

// A result that the model has read may take this fraction of the budget.
const readResultShare = 16

// Fit returns a valid conversation cut down to about budget tokens. Until it
// fits, it shortens the long results that the model has read, then leaves out
// the oldest rounds, and then shortens the longest messages that remain.
//
// As a conversation grows, the beginning of what Fit returns changes only once
// in every half a budget, which keeps the provider's prompt cache useful.
func Fit(messages chat.Messages, budget int) chat.Messages {
	if Total(messages) <= budget {
		return messages
	}
	messages = slices.Clone(messages)
	for i := range latest(messages, chat.RoleAssistant) {
		if messages[i].Role == chat.RoleTool {
			messages[i] = clip(messages[i], budget/readResultShare)
		}
	}
	return Level(dropOldest(messages, budget), budget)
}

// latest returns the index of the last message with a role, or -1.
func latest(messages chat.Messages, role chat.Role) int {
	for i := len(messages) - 1; i >= 0; i-- {
		if messages[i].Role == role {
			return i
		}
	}
	return -1
}

// dropOldest leaves out rounds from the beginning, half a budget at a time. It
// keeps the preamble, a round whose results the model has yet to read, and the
// person's message that the oldest kept reply belongs to.
func dropOldest(messages chat.Messages, budget int) chat.Messages {
	excess := Total(messages) - budget
	if excess <= 0 {
		return messages
	}
	step := max(budget/2, 1)
	toDrop := (excess + step - 1) / step * step

	first := Preamble(messages)
	last := len(messages) - 1
	if reply := latest(messages, chat.RoleAssistant); reply >= 0 && len(messages[reply].ToolCalls) > 0 {
		last = reply
	}
	cut := first
	question := -1 // the person's latest message before the cut
	dropped := 0   // tokens before the cut, without the question
	for cut < last && (dropped < toDrop || messages[cut].Role == chat.RoleTool) {
		if messages[cut].Role != chat.RoleUser {
			dropped += Tokens(&messages[cut])
		} else {
			if question >= 0 {
				dropped += Tokens(&messages[question])
			}
			question = cut
		}
		cut++
	}
	if question < 0 || messages[cut].Role == chat.RoleUser {
		return slices.Concat(messages[:first], messages[cut:])
	}
	return slices.Concat(messages[:first], messages[question:question+1], messages[cut:])
}

// Level shortens the longest messages to one size, the greatest at which all fit
// in budget tokens. Very many short messages may still not fit.
func Level(messages chat.Messages, budget int) chat.Messages {
	if Total(messages) <= budget {
		return messages
	}
	tooLong := sort.Search(budget, func(size int) bool {
		total := 0
		for i := range messages {
			total += min(Tokens(&messages[i]), size)
		}
		return total > budget
	})
	levelled := make(chat.Messages, len(messages))
	for i, m := range messages {
		levelled[i] = clip(m, tooLong-1)
	}
	return levelled
}
