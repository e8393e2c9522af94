package samples

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/tool"
)

type order struct {
	ID     int    `json:"order"`
	Item   string `json:"item"`
	Price  int    `json:"price"`
	Status string `json:"status"`
}

type lookUpArgs struct {
	Order int `json:"order" jsonschema:"the order's number"`
}

type refundArgs struct {
	lookUpArgs
	Amount int `json:"amount" jsonschema:"in dollars"`
}

func lookUp(_ context.Context, args lookUpArgs) (order, error) {
	if args.Order < 1 || args.Order > 999 {
		return order{}, fmt.Errorf("there is no order %d", args.Order)
	}
	items, statuses := []string{"desk lamp", "kettle", "backpack", "keyboard"}, []string{"on its way", "delivered", "being packed"}
	return order{args.Order, items[args.Order%len(items)], 21 + args.Order%10*4, statuses[args.Order%len(statuses)]}, nil
}

func refund(_ context.Context, args refundArgs) (string, error) {
	return fmt.Sprintf("Refunded $%d for order %d.", args.Amount, args.Order), nil
}

// newSupport returns an agent whose refunds need approval.
func newSupport(p pace) (*gyre.Graph[agent.State], error) {
	return agent.New[agent.State](agent.Config{
		Name:       "agent",
		Model:      clerk{p},
		Tools:      tool.Set{tool.New("look_up_order", "Finds an order.", lookUp), tool.New("refund", "Pays money back.", refund)},
		Middleware: []agent.Middleware{middleware.Approve("refund")},
	}, gyre.Record())
}

// A clerk is a scripted model that handles orders.
type clerk struct{ pace }

// Model returns the script that the agent has in the place of a model.
func Model() chat.Model { return clerk{} }

func (clerk) Describe() chat.Info { return chat.Info{Model: "scripted clerk"} }

func (c clerk) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		for chunk, err := range chattest.Func(decide).Stream(ctx, req) {
			if err == nil {
				err = c.wait(ctx, 1)
			}
			if !yield(chunk, err) || err != nil {
				return
			}
		}
	}
}

func decide(_ context.Context, req chat.Request) (chat.Message, error) {
	var request, number string
	for _, m := range req.Messages {
		if m.Role == chat.RoleUser {
			request = strings.ToLower(m.Text())
			if n := regexp.MustCompile(`[1-9]\d{0,5}`).FindString(request); n != "" {
				number = n
			}
		}
	}
	wantsRefund := strings.Contains(request, "refund")
	if wantsRefund && number == "" {
		number = "7"
	}
	var found order
	switch last := req.Messages.Last(); {
	case last.Role != chat.RoleTool && number != "" && (wantsRefund || strings.Contains(request, number)):
		return thinkAndCall("I need the order's details first.", "look_up_order", `{"order":`+number+`}`), nil
	case last.Role != chat.RoleTool:
		return chat.Assistant("I am a scripted stand-in for a model, and I know only about orders. Try:\n\n" +
			"- **Where is order 12?**\n- **Refund order 7**, which needs your approval"), nil
	case last.IsError:
		return chat.Assistant("That did not go through. " + last.Text()), nil
	case last.Name == "refund" || codec.Unmarshal([]byte(last.Text()), &found) != nil:
		return chat.Assistant("Done. " + last.Text()), nil
	case wantsRefund:
		thought := fmt.Sprintf("The %s cost $%d, so that is the amount to pay back.", found.Item, found.Price)
		return thinkAndCall(thought, "refund", fmt.Sprintf(`{"order":%d,"amount":%d}`, found.ID, found.Price)), nil
	}
	return chat.Assistant(fmt.Sprintf("Order %d is a **%s** for $%d. It is %s.", found.ID, found.Item, found.Price, found.Status)), nil
}

func thinkAndCall(thought, name, args string) chat.Message {
	reply := chattest.Call(name, args)
	reply.Blocks = []chat.Block{{Type: chat.BlockReasoning, Text: thought}}
	return reply
}
