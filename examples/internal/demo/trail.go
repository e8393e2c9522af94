package demo

import (
	"fmt"
	"strings"

	"github.com/gyregraph/gyre/chat"
)

// PrintTrail prints who said what in a conversation, tool calls included.
func PrintTrail(messages chat.Messages) {
	for _, m := range messages {
		speaker := strings.TrimSpace(string(m.Role) + " " + m.Name)
		if text := m.Text(); text != "" {
			fmt.Printf("%s: %s\n", speaker, text)
		}
		for _, call := range m.ToolCalls {
			fmt.Printf("%s calls %s %s\n", speaker, call.Name, call.Args)
		}
	}
}
