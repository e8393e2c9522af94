package examples_test

import (
	"testing"
	"time"

	"github.com/gyregraph/gyre/examples/internal/standin"
)

func memory(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Chat) {
		u.run("What is my name?").has("You haven't told me")
		u.run("Hi, I'm Grace Hopper and I like ships.").has("Nice to meet you, Grace Hopper.")
		u.run("What is my name?").is("Your name is Grace Hopper.", "(6 messages in memory.db)")
	}
	u.with().run().has("Nice to meet you, Ada.")
}

func approval(_ *testing.T, u *user) {
	u.exits(1, "7", "yes").warns("no refund of order 7 is waiting")
	waiting := []string{`Waiting for a person: "Refund order 7?"`, `Run this again with "7 yes" or "7 no".`}
	u.run().is(waiting...)
	u.run("7").is(waiting...)
	u.run("8").has("Refund order 8?")
	u.exits(1, "7", "maybe").warns("yes or no")
	u.run("7", "yes").is("Paying the refund for order 7.", "The refund of order 7 was paid.")
	u.exits(1, "7", "yes").is().warns("no refund of order 7 is waiting")
	u.run("7").is("The refund of order 7 was paid.")
	u.run("8", "No").is("The refund of order 8 was declined.")
}

func order(_ *testing.T, u *user) {
	u.run("-wait", "1h", "place", "7").is("Reserving the stock for order 7.", "Order 7 is waiting for its payment.")
	u.run("place", "7").is("Order 7 is waiting for its payment.")
	u.run("wake").is()
	u.run("pay", "7").is()
	u.run("pay", "7").is()
	u.run("wake").is("Shipping the stock for order 7.", "Order 7 is paid by payment-7.")
	u.run("place", "7").is("Order 7 is paid by payment-7.")
	u.run("wake").is()

	// On a slow machine the deadline may pass before the first process has paused.
	said := u.run("-wait", "300ms", "place", "8").stdout
	time.Sleep(300 * time.Millisecond)
	u.run("pay", "8")
	late := u.run("wake")
	late.stdout = said + late.stdout
	late.has("Reserving the stock for order 8.", "Releasing the stock for order 8.", "Order 8 is cancelled")
	u.run("wake").is()
	u.exits(1, "cancel").warns("usage")
}

func timetravel(_ *testing.T, u *user) {
	u.run("Oslo").has(
		"First run:\n  booking a plane to Oslo\nReplay", "\n  booking a plane to Oslo\nFork", "\n  booking a train to Oslo\nHistory",
		`"train to Oslo"`, "update next [book]", `"plane to Oslo"`, `"plane to Oslo"`, "step -1 input")
}

func functional(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Stepwise) {
		u.run().has(`add {"a":3,"b":4}`, `multiply {"a":7,"b":6}`, `divide {"a":42,"b":2}`, "= 21\n")
		u.run("What is 0.1 + 0.2 - 5 * 2?").has("tool add: 0.3\n", "= -9.7\n")
		u.run("99999999999999999999 times 99").has("= 9899999999999999999901\n")
		u.run("Divide 1 by 0, then add 2").has("I can't work out (1 / 0) + 2: division by zero.")
	}
}

func research(_ *testing.T, u *user) {
	findings := []string{"checked notes on owls", "checked notes on ice"}
	u.run("owls", "ice").has("reading about", "reading about").has(findings...)
	u.run("owls", "ice").is(findings...)
}

func batch(_ *testing.T, u *user) {
	u.run().is("168 primes are below 1000. This process tested 1000 numbers.")
	u.run().is("168 primes are below 1000. This process tested 0 numbers.")
	u.exits(1, "many").warns("not a number of items")
}

func debug(_ *testing.T, u *user) {
	u.run().has("-> In three days.", `instructions: "Answer at once.`, "exact: 0.00 -> 1.00",
		`complaint: "In three days." -> "Order 7 arrives on Monday."`, "-system: Track an order", "+system: Answer at once.")
}
