// Package sums reads arithmetic as people word it, for the stand-in models.
package sums

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/examples/internal/calc"
)

const maxTokens = 2000

// Read returns the sums in a text as expressions for the calculator: "Add 3 and
// 4, then double it" gives (3 + 4) * 2. Rather than guess, it returns none if a
// number or an operator is left over.
func Read(text string) []string {
	r := reader{tokens: tokenize(text)}
	if len(r.tokens) > maxTokens || slices.Contains(r.tokens, unreadable) {
		return nil
	}
	var sums []string
	for r.skip(glue...); len(r.tokens) > 0 && !r.lost; r.skip(glue...) {
		r.usedLast = false
		sum := r.clause()
		if r.last != "" && !r.usedLast {
			sums = append(sums, r.last)
		}
		r.last = bare(sum)
	}
	sums = append(sums, r.last)
	for _, sum := range sums {
		if term, err := calc.Parse(sum); r.lost || err != nil || term.Number != nil {
			return nil
		}
	}
	return sums
}

var (
	glue      = []string{",", "and", "then", "by", "to", "from", "of", "it"}
	operators = []string{"+", "-", "*", "/", "%", "^"}
	verbs     = []string{"add", "subtract", "multiply", "divide", "difference", "remainder", "average", "raise"}
	functions = map[string]string{
		"cube root": "%s ^ (1 / 3)", "square": "%s ^ 2", "cube": "%s ^ 3",
		"half": "%s / 2", "third": "%s / 3", "quarter": "%s / 4", "double": "%s * 2", "triple": "%s * 3",
	}
	endsInFactor = regexp.MustCompile(`\* [\d.]+$`)
	joints       = map[string]string{"add": " + ", "subtract": " - ", "difference": " - ", "multiply": " * ", "divide": " / "}
	prepositions = map[string]string{"add": "to", "subtract": "by", "multiply": "by", "divide": "by", "remainder": "by"}
	suffixes     = map[string]string{"squared": "%s ^ 2", "cubed": "%s ^ 3", "and a half": "(%s + 0.5)"}
)

// A reader turns tokens into an expression, and leaves precedence to the calculator.
type reader struct {
	tokens   []string
	last     string // the previous clause, which "it" means
	usedLast bool
	lost     bool
}

// clause reads a sum, or what is done next to the one before.
func (r *reader) clause() string {
	switch next := r.peek(0); {
	case slices.Contains(verbs, next) && !slices.ContainsFunc(r.tokens, isNumber): // in total
		r.take()
		r.usedLast = true
		return r.last
	case r.last != "" && (slices.Contains(operators, next) || suffixes[next] != ""):
		return r.infix(r.suffixed(group(r.it())))
	}
	return r.sum()
}

func (r *reader) sum() string { return r.infix(r.operand()) }

func (r *reader) infix(left string) string {
	for !r.lost {
		switch next := r.peek(0); {
		case next == "%" && endsInFactor.MatchString(left) && !r.atOperand(1): // 200 * 15%
			r.take()
			left += " / 100"
		case slices.Contains(operators, next):
			left += " " + r.take() + " " + r.operand()
		case next == "less than":
			r.take()
			left = r.operand() + " - " + group(left)
		case next == "(":
			left += " * " + r.operand()
		case next == "of" && isNumber(r.peek(1)): // 3/4 of 20
			r.take()
			left += " * " + r.operand()
		default:
			return left
		}
	}
	return left
}

func (r *reader) operand() string {
	switch token := r.take(); {
	case token == "-":
		return "-" + r.operand()
	case isNumber(token):
		return r.suffixed(token)
	case token == "it":
		return r.suffixed(group(r.it()))
	case token == "(":
		inner := r.sum()
		r.expect(")")
		return r.suffixed("(" + inner + ")")
	case token == "square root":
		return "sqrt(" + bare(r.operandOrIt()) + ")"
	case functions[token] != "":
		return "(" + fmt.Sprintf(functions[token], group(r.operandOrIt())) + ")"
	case slices.Contains(verbs, token):
		return group(r.verb(token))
	}
	r.lost = true
	return ""
}

func (r *reader) operandOrIt() string {
	r.skip("of")
	if r.atOperand(0) {
		return r.operand()
	}
	return r.it()
}

func (r *reader) suffixed(operand string) string {
	for suffixes[r.peek(0)] != "" {
		operand = fmt.Sprintf(suffixes[r.take()], group(operand))
	}
	if r.accept("% of") {
		return "(" + operand + " / 100 * " + r.operand() + ")"
	}
	return operand
}

// verb reads what follows a word such as "add" or "product".
func (r *reader) verb(verb string) string {
	r.skip("of", "then", ",")
	if verb == "raise" {
		base := group(r.operand())
		r.expect("^", "to")
		return base + " ^ " + r.operand()
	}
	var items []string
	if r.accept("by") {
		items = append(items, group(r.it()))
	}
	items = append(items, r.list()...)
	if verb == "subtract" && r.accept("from") {
		items = slices.Insert(items, 0, group(r.sum()))
	}
	for r.leadsTo(prepositions[verb]) {
		more := r.list()
		items = append(items, more...)
		r.lost = r.lost || len(more) > 1 && r.peek(0) == prepositions[verb] // 3 by 4 and 5 by 6
	}
	if len(items) == 1 && r.last != "" && !r.usedLast { // then add 5
		items = slices.Insert(items, 0, group(r.it()))
	}
	switch verb {
	case "average":
		return fmt.Sprintf("(%s) / %d", strings.Join(items, " + "), len(items))
	case "remainder":
		sum := strings.Join(items, " / ")
		r.lost = r.lost || strings.Count(sum, "/") != 1
		return strings.Replace(sum, "/", "%", 1)
	}
	return strings.Join(items, joints[verb])
}

// leadsTo takes a preposition that has an operand, as in "and then by 3".
func (r *reader) leadsTo(preposition string) bool {
	n := r.span(",", "and", "then")
	if r.peek(n) != preposition || !r.atOperand(n+1) {
		return false
	}
	r.tokens = r.tokens[n+1:]
	return true
}

// list reads "1, 2 and 3", and stops before "and multiply by 4".
func (r *reader) list() []string {
	items := []string{group(r.sum())}
	for !r.lost {
		n := r.span(",", "and")
		next := r.peek(n)
		isNoun := r.atOperand(n) && r.peek(n+1) == "of" // and the product of
		if !isNumber(next) && next != "(" && (n == 0 || next != "-" && !isNoun) {
			break
		}
		r.tokens = r.tokens[n:]
		items = append(items, group(r.sum()))
	}
	return items
}

func (r *reader) it() string {
	r.lost = r.lost || r.last == "" || r.usedLast
	r.usedLast = true
	return r.last
}

func (r *reader) atOperand(i int) bool {
	token := r.peek(i)
	return isNumber(token) || functions[token] != "" || slices.Contains(verbs, token) ||
		slices.Contains([]string{"(", "-", "it", "square root"}, token)
}

func (r *reader) peek(i int) string {
	if i >= len(r.tokens) {
		return ""
	}
	return r.tokens[i]
}

func (r *reader) take() string {
	token := r.peek(0)
	r.tokens = r.tokens[min(1, len(r.tokens)):]
	return token
}

func (r *reader) accept(tokens ...string) bool {
	return slices.Contains(tokens, r.peek(0)) && r.take() != ""
}

func (r *reader) expect(tokens ...string) { r.lost = !r.accept(tokens...) || r.lost }

func (r *reader) skip(tokens ...string) { r.tokens = r.tokens[r.span(tokens...):] }

// span counts how many of the next tokens are among these.
func (r *reader) span(tokens ...string) (n int) {
	for slices.Contains(tokens, r.peek(n)) {
		n++
	}
	return n
}

// group puts parentheses around a sum that needs them to be an operand.
func group(sum string) string {
	if isNumber(sum) && !strings.Contains(sum, " ") {
		return sum
	}
	return "(" + bare(sum) + ")"
}

// bare removes the parentheses around a whole sum.
func bare(sum string) string {
	depth := 0
	for i, c := range sum {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			if i > 0 && i == len(sum)-1 {
				return sum[1:i]
			}
			break
		}
	}
	return sum
}
