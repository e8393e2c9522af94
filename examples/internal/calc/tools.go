package calc

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/gyregraph/gyre/tool"
)

// Args are the arguments of [Tool].
type Args struct {
	Expression string `json:"expression" jsonschema:"Arithmetic with numbers, + - * / % ^, parentheses and sqrt(), such as (2.5 + 3) * 4."`
}

// Tool evaluates a whole expression.
var Tool = tool.New("calculator", "Evaluates an arithmetic expression exactly.",
	func(_ context.Context, args Args) (string, error) {
		return Eval(args.Expression)
	})

// The operands are kept as written, since a float64 would lose a long one's digits.
type operands struct {
	A json.Number `json:"a"`
	B json.Number `json:"b"`
}

// Operations are tools that take one step each, so a longer sum takes several rounds.
var Operations = tool.Set{
	operation("add", "Adds a and b. To subtract, add a negative number.", "+"),
	operation("multiply", "Multiplies a by b.", "*"),
	operation("divide", "Divides a by b.", "/"),
}

func operation(name, description, operator string) *tool.Tool {
	return tool.New(name, description, func(_ context.Context, args operands) (string, error) {
		return Eval(fmt.Sprintf("%s %s %s", args.A, operator, args.B))
	})
}
