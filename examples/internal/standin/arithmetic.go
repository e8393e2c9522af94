package standin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/sums"
)

const noSum = `I am only a stand-in, and found no sum that I can read for certain. Try one like "(2.5 + 3) * 4".`

// Calculator hands the sums in a question to the tool calculator.
var Calculator = model(func(t turn) chat.Message { return calculate(t, sums.Read(t.question), "") })

func calculate(t turn, expressions []string, preface string) chat.Message {
	// An MCP server's tool may have the server's name in front.
	i := slices.IndexFunc(t.Tools, func(spec chat.ToolSpec) bool { return strings.HasSuffix(spec.Name, "calculator") })
	if i < 0 {
		return say("I am only a stand-in, and can use no tool but a calculator.")
	}
	tool := t.Tools[i].Name
	results := t.results(tool)
	switch {
	case len(expressions) == 0:
		return say(noSum)
	case len(results) == 0:
		var calls []chat.ToolCall
		for _, expression := range expressions {
			calls = append(calls, call(tool, object{"expression": expression}))
		}
		return chat.Assistant("", calls...)
	}
	var lines []string
	for i, result := range results {
		lines = append(lines, equation(expressions[i], result))
	}
	return chat.Assistant(preface + strings.Join(lines, "\n"))
}

func equation(expression string, result chat.Message) string {
	if result.IsError {
		return fmt.Sprintf("I can't work out %s: %s.", expression, reason(result))
	}
	return expression + " = " + result.Text()
}

// Stepwise works through a sum with the tools add, multiply and divide, one call a round.
var Stepwise = model(func(t turn) chat.Message {
	expressions := sums.Read(t.question)
	if len(expressions) == 0 {
		return say(noSum)
	}
	s := steps{done: t.results("add", "multiply", "divide")}
	var lines []string
	for _, expression := range expressions {
		term, _ := calc.Parse(expression) // sums.Read has parsed it too
		value := s.value(term)
		if len(value.ToolCalls) > 0 {
			return value
		}
		lines = append(lines, equation(expression, value))
	}
	return chat.Assistant(strings.Join(lines, "\n"))
})

// steps holds the results so far, in the order in which value asked for them.
type steps struct{ done chat.Messages }

// value returns a message that has the term's value, a failure, or the next call.
func (s *steps) value(term *calc.Term) chat.Message {
	if term.Number != nil {
		return chat.Assistant(calc.Format(term.Number))
	}
	if term.Operator == "-" {
		return s.value(&calc.Term{Operator: "+", Left: term.Left, Right: term.Right.Negated()})
	}
	tool, ok := map[string]string{"+": "add", "*": "multiply", "/": "divide"}[term.Operator]
	if !ok {
		return chat.Message{IsError: true, Plain: "my tools only add, multiply and divide"}
	}
	args := object{}
	for i, operand := range []*calc.Term{term.Left, term.Right} {
		value := s.value(operand)
		if value.IsError || len(value.ToolCalls) > 0 {
			return value
		}
		args["ab"[i:i+1]] = json.Number(value.Text())
	}
	if len(s.done) == 0 {
		return ask(tool, args)
	}
	result := s.done[0]
	s.done = s.done[1:]
	return result
}
