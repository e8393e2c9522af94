package agent

import (
	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

// inputFilters returns the options that put the Input hooks of some agents' middleware on their graph.
func inputFilters[S any, P StatePointer[S]](agents ...Config) (options []gyre.CompileOption) {
	field := func(s *S) *chat.Messages { return &P(s).agentState().Messages }
	for _, config := range agents {
		for _, m := range config.Middleware {
			if m.Input == nil {
				continue
			}
			options = append(options, gyre.FilterInput(field, func(messages chat.Messages) chat.Messages {
				for i := range messages {
					messages[i] = m.Input(messages[i])
				}
				return messages
			}))
		}
	}
	return options
}

// answerFilters returns the options that put the Answer hooks of an agent's middleware on its nodes.
func answerFilters(config Config) (options []gyre.NodeOption) {
	for _, m := range config.Middleware {
		if m.Answer != nil {
			options = append(options, gyre.FilterAnswers(m.Answer))
		}
	}
	return options
}
