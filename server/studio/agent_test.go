package studio_test

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// support is an agent whose refunds need approval.
func support(g gate) *gyre.Graph[agent.State] {
	type order struct {
		Order int `json:"order"`
	}
	type payment struct {
		Order  int     `json:"order"`
		Amount float64 `json:"amount"`
	}
	find := func(context.Context, order) (string, error) { return "Kettle, $49, delivered on Monday", nil }
	refund := func(_ context.Context, p payment) (string, error) { return fmt.Sprintf("Refunded $%v", p.Amount), nil }
	return must(agent.New[agent.State](agent.Config{
		Name:       "support",
		Model:      clerk{g},
		Tools:      tool.Set{tool.New("find_order", "Finds an order.", find), tool.New("refund", "Pays back.", refund)},
		Middleware: []agent.Middleware{middleware.Approve("refund")},
	}))
}

// A clerk is a model that looks after order 1042, and repeats anything else.
// When it is asked to work "slowly", it waits at the gate after each piece.
type clerk struct{ gate gate }

const orderFound = `I found order **1042**, and it is within the 30-day return window.

| Item | Delivered | Price |
|---|---|--:|
| Gooseneck kettle | Monday | $49.00 |

A refund needs your approval.`

func (clerk) reply(last chat.Message, id string) []chat.Chunk {
	switch text := last.Text(); {
	case last.Name == "find_order":
		return []chat.Chunk{
			{Text: orderFound},
			{Index: 1, Call: &chat.ToolCall{ID: id, Name: "refund", Args: `{"order":1042,"amount":49}`}},
		}
	case last.Role == chat.RoleUser && strings.Contains(text, "1042"):
		return []chat.Chunk{
			{Reasoning: "I should check the order first."},
			{Index: 1, Text: "Sorry to hear that. "},
			{Index: 1, Text: "Let me look it up."},
			{Index: 2, Call: &chat.ToolCall{ID: id, Name: "find_order", Args: `{"order":`}},
			{Index: 2, Call: &chat.ToolCall{Args: `1042}`}},
		}
	default:
		return []chat.Chunk{{Text: "Noted:\n\n" + text}}
	}
}

func (c clerk) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		n := len(req.Messages)
		last := req.Messages[n-1]
		for _, delta := range c.reply(last, fmt.Sprint("call-", n)) {
			if !yield(delta, nil) {
				return
			}
			if strings.Contains(last.Text(), "slowly") && c.gate.wait(ctx) != nil {
				yield(chat.Chunk{}, ctx.Err())
				return
			}
		}
		usage := chat.Usage{Input: 120 + 46*n, Output: 38}
		yield(chat.Chunk{Response: &chat.Response{Finish: chat.FinishStop, Usage: usage}}, nil)
	}
}
