package standin

import (
	"regexp"
	"strings"

	"github.com/gyregraph/gyre/chat"
)

var (
	orderID     = regexp.MustCompile(`(?i)(?:order|#)\W*(?:number |no\. |id )?(?:is )?#?([a-z]*-?\d+)|\b(\d{4,})\b`)
	wantsPerson = regexp.MustCompile(`(?i)\b(?:person|human|manager|someone|somebody|representative|complain\w*)\b`)
	wantsRefund = regexp.MustCompile(`(?i)refund|money back`)
	wantsReturn = regexp.MustCompile(`(?i)return|send\b.*\bback`)
	aboutOrder  = regexp.MustCompile(`(?i)\b(?:my order|parcel|package|deliver\w*|arrive\w*|shipped|status)\b`)
)

// Shop serves a shop's customers with the tools of the support example.
var Shop = model(func(t turn) chat.Message {
	if result := t.since.Last(); result.Role == chat.RoleTool {
		return afterShopTool(t, result)
	}
	switch id := t.order(); {
	case wantsPerson.MatchString(t.question):
		return ask("hand_over", object{"summary": t.question})
	case !orderID.MatchString(t.question) && !t.asks(wantsRefund) && !t.asks(wantsReturn) && !t.asks(aboutOrder):
		return ask("search_products", object{"query": t.question})
	case id == "":
		return say("What is the number of your order?")
	default:
		return ask("look_up_order", object{"order": id})
	}
})

func afterShopTool(t turn, result chat.Message) chat.Message {
	switch {
	case result.IsError:
		return say("I'm sorry, that did not work: %s.", reason(result))
	case result.Name == "look_up_order" && t.asks(wantsRefund):
		return ask("refund", object{"order": t.order(), "reason": t.question})
	case result.Name == "look_up_order" && t.asks(wantsReturn):
		return ask("plan_return", object{"order": t.order()})
	}
	return chat.Assistant(result.Text())
}

// order returns the order that the customer named last.
func (t turn) order() (id string) {
	for _, m := range t.Messages {
		if match := orderID.FindStringSubmatch(m.Text()); match != nil && m.Role == chat.RoleUser {
			id = match[1] + match[2]
		}
	}
	return id
}

// asks tests the question, and the one before if this only supplies an order's number.
func (t turn) asks(wish *regexp.Regexp) bool {
	earlier := t.Messages[:len(t.Messages)-len(t.since)-1]
	if strings.HasPrefix(earlier.Last().Text(), "What is the number") && orderID.MatchString(t.question) {
		return wish.MatchString(earlier[len(earlier)-2].Text() + " " + t.question)
	}
	return wish.MatchString(t.question)
}
