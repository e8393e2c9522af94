package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

const (
	oldPrompt = "Answer at once. Orders usually take three days."
	newPrompt = "Track an order before you say when it arrives."
)

type trackArgs struct {
	Order int `json:"order"`
}

func track(_ context.Context, args trackArgs) (string, error) {
	days := []string{"Monday", "Tuesday", "Wednesday"}
	return fmt.Sprintf("Order %d arrives on %s.", args.Order, days[max(args.Order-7, 0)%len(days)]), nil
}

func newDesk(prompt string, options ...gyre.CompileOption) (*gyre.Graph[agent.State], error) {
	return agent.New[agent.State](agent.Config{
		Name:   "desk",
		Model:  chattest.Func(standIn),
		System: prompt,
		Tools:  tool.Set{tool.New("track", "Says when an order arrives.", track)},
	}, options...)
}

// standIn is a script in the place of a model. It guesses, unless it is told to track.
func standIn(_ context.Context, req chat.Request) (chat.Message, error) {
	last := req.Messages.Last()
	order := regexp.MustCompile(`\d+`).FindString(last.Text())
	switch {
	case last.Role == chat.RoleTool:
		return chat.Assistant(last.Text()), nil
	case order == "":
		return chat.Assistant("You are welcome."), nil
	case strings.Contains(req.System, "Track"):
		return chattest.Call("track", `{"order":`+order+`}`), nil
	}
	return chat.Assistant("In three days."), nil
}
