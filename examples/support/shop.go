package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/tool"
)

type product struct {
	name           string
	dollars, stock int
}

type order struct {
	item   product
	status string
}

var (
	kettle, teapot, mug = product{"kettle", 40, 12}, product{"teapot", 25, 3}, product{"mug", 8, 0}

	products = []product{kettle, teapot, mug}
	orders   = map[string]order{"1001": {kettle, "delivered"}, "1002": {teapot, "on its way"}, "1003": {mug, "delivered"}}
)

var tools = tool.Set{
	tool.New("search_products", "Finds products by name.", searchProducts),
	tool.WithState("look_up_order", "Gives an order's item, price and status.", lookUpOrder),
	tool.WithState("plan_return", "Gives the steps for returning a delivered order.", planReturn),
	tool.WithState("refund", "Pays an order back in full.", refund),
	tool.WithState("hand_over", "Passes the conversation to a person.", handOver),
}

type searchArgs struct {
	Query string `json:"query"`
}

func searchProducts(_ context.Context, args searchArgs) (string, error) {
	var all, found []string
	for _, p := range products {
		line := fmt.Sprintf("The %s costs $%d, with %d in stock.", p.name, p.dollars, p.stock)
		all = append(all, line)
		if strings.Contains(strings.ToLower(args.Query), p.name) {
			found = append(found, line)
		}
	}
	if len(found) == 0 {
		return "This is all that we sell. " + strings.Join(all, " "), nil
	}
	return strings.Join(found, " "), nil
}

type orderArgs struct {
	Order string `json:"order" jsonschema:"The order's number."`
}

func (s *State) find(id string) (order, error) {
	o, ok := orders[id]
	if !ok {
		return o, fmt.Errorf("there is no order %s", id)
	}
	if slices.Contains(s.Refunded, id) {
		o.status = "refunded"
	}
	return o, nil
}

// An error goes to the model, which can explain it or try something else.
func lookUpOrder(_ context.Context, s *State, args orderArgs) (string, gyre.Update, error) {
	o, err := s.find(args.Order)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("Order %s, a %s for $%d, is %s.", args.Order, o.item.name, o.item.dollars, o.status), nil, nil
}

func planReturn(_ context.Context, s *State, args orderArgs) (string, gyre.Update, error) {
	o, err := s.find(args.Order)
	if err != nil {
		return "", nil, err
	}
	if o.status != "delivered" {
		return "", nil, fmt.Errorf("order %s is %s, so it can't be returned", args.Order, o.status)
	}
	return fmt.Sprintf("1. Pack the %s.\n2. Write R-%s on the box.\n3. Post it within 14 days.", o.item.name, args.Order), nil, nil
}

type refundArgs struct {
	orderArgs
	Reason string `json:"reason" jsonschema:"For the person who approves the refund."`
}

func refund(_ context.Context, s *State, args refundArgs) (string, gyre.Update, error) {
	o, err := s.find(args.Order)
	if err != nil {
		return "", nil, err
	}
	if o.status == "refunded" {
		return "", nil, fmt.Errorf("order %s has been refunded already", args.Order)
	}
	return fmt.Sprintf("Refunded $%d for order %s.", o.item.dollars, args.Order), gyre.Append(&s.Refunded, args.Order), nil
}

type handOverArgs struct {
	Summary string `json:"summary" jsonschema:"What the person needs to know."`
}

// handOver ends the loop, so its result is the last word of the turn.
func handOver(_ context.Context, s *State, args handOverArgs) (tool.Result, gyre.Update, error) {
	text := fmt.Sprintf("A person will take over from here. Your ticket is number %d.", len(s.Tickets)+1)
	return tool.Result{Text: text, EndLoop: true}, gyre.Append(&s.Tickets, args.Summary), nil
}
