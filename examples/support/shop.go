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
	customer string
	item     product
	status   string
}

// A shop is one tenant of the desk.
type shop struct {
	products []product
	orders   map[string]order
}

var (
	kettle = product{"kettle", 40, 12}
	teapot = product{"teapot", 25, 3}
	mug    = product{"mug", 8, 0}
	tent   = product{"tent", 120, 5}
)

var shops = map[string]shop{
	"acme": {
		products: []product{kettle, teapot, mug},
		orders: map[string]order{
			"1001": {"acme/customer", kettle, "delivered"},
			"1002": {"acme/customer", teapot, "on its way"},
			"1003": {"acme/customer", mug, "delivered"},
			"1004": {"acme/neighbour", teapot, "delivered"},
		},
	},
	"globex": {
		products: []product{tent},
		orders:   map[string]order{"2001": {"globex/customer", tent, "delivered"}},
	},
}

// shopOf returns the customer's shop. A run acts as the thread's user, also once the staff have answered.
func shopOf(ctx context.Context) shop { return shops[tenantOf(gyre.Identity(ctx))] }

var tools = tool.Set{
	tool.New("search_products", "Finds products by name.", searchProducts),
	tool.WithState("look_up_order", "Gives an order's item, price and status.", lookUpOrder),
	tool.WithState("plan_return", "Gives the steps for returning a delivered order.", planReturn),
	tool.WithState("refund", "Pays an order back in full.", refund, tool.Approval(staff, isLarge)),
	tool.WithState("hand_over", "Passes the conversation to a person.", handOver),
}

type searchArgs struct {
	Query string `json:"query"`
}

func searchProducts(ctx context.Context, args searchArgs) (string, error) {
	var all, found []string
	for _, p := range shopOf(ctx).products {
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

func (s *State) find(ctx context.Context, id string) (order, error) {
	o := shopOf(ctx).orders[id]
	if o.customer != gyre.Identity(ctx) {
		return order{}, fmt.Errorf("there is no order %s", id)
	}
	if slices.Contains(s.Refunded, id) {
		o.status = "refunded"
	}
	return o, nil
}

// An error goes to the model, which can explain it or try something else.
func lookUpOrder(ctx context.Context, s *State, args orderArgs) (string, gyre.Update, error) {
	o, err := s.find(ctx, args.Order)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("Order %s, a %s for $%d, is %s.", args.Order, o.item.name, o.item.dollars, o.status), nil, nil
}

func planReturn(ctx context.Context, s *State, args orderArgs) (string, gyre.Update, error) {
	o, err := s.find(ctx, args.Order)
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

// isLarge says which refunds wait for the staff.
func isLarge(ctx context.Context, args refundArgs) bool {
	return shopOf(ctx).orders[args.Order].item.dollars > 10
}

func refund(ctx context.Context, s *State, args refundArgs) (string, gyre.Update, error) {
	o, err := s.find(ctx, args.Order)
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
