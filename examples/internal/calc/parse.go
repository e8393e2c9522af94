package calc

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

const maxLength = 10_000

// ErrSyntax means that a text is something other than arithmetic.
var ErrSyntax = errors.New("not arithmetic: use numbers, + - * / % ^, parentheses and sqrt()")

// A Term is a number, or an operator with its two operands.
type Term struct {
	Number      *big.Rat
	Operator    string // one of + - * / % ^
	Left, Right *Term
}

const literalPattern = `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?`

var (
	literal  = regexp.MustCompile(literalPattern)
	alphabet = regexp.MustCompile(`^(?:` + literalPattern + `|[-+*/%^()\s]|sqrt)+$`)
	comment  = regexp.MustCompile(`/[/*]`) // expr would take 7 // 2 for 7
	symbols  = strings.NewReplacer("×", "*", "÷", "/", "−", "-", "**", "^")
)

// Parse reads an expression. Expr does the grammar, but its own numbers would
// overflow and round, so it is given a name in place of each.
func Parse(expression string) (*Term, error) {
	if len(expression) > maxLength {
		return nil, fmt.Errorf("the expression is longer than %d characters", maxLength)
	}
	expression = symbols.Replace(expression)
	if !alphabet.MatchString(expression) || comment.MatchString(expression) {
		return nil, ErrSyntax
	}
	known := numbers{}
	tree, err := parser.Parse(literal.ReplaceAllStringFunc(expression, known.add))
	if err != nil {
		return nil, ErrSyntax
	}
	return known.term(tree.Node)
}

// numbers holds the literals of an expression by the names that replace them.
type numbers map[string]*big.Rat

func (n numbers) add(literal string) string {
	name := "n" + strconv.Itoa(len(n))
	n[name], _ = new(big.Rat).SetString(literal)
	return " " + name + " "
}

func (n numbers) term(node ast.Node) (*Term, error) {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		if number := n[node.Value]; number != nil {
			return &Term{Number: number}, nil
		}
	case *ast.UnaryNode:
		operand, err := n.term(node.Node)
		if err != nil || node.Operator == "+" {
			return operand, err
		}
		return operand.Negated(), nil
	case *ast.BinaryNode:
		left, err := n.term(node.Left)
		if err != nil {
			return nil, err
		}
		right, err := n.term(node.Right)
		return &Term{Operator: node.Operator, Left: left, Right: right}, err
	case *ast.CallNode:
		if node.Callee.String() == "sqrt" && len(node.Arguments) == 1 {
			operand, err := n.term(node.Arguments[0])
			return &Term{Operator: "^", Left: operand, Right: &Term{Number: half}}, err
		}
	}
	return nil, ErrSyntax
}

// Negated returns the term with the opposite sign.
func (t *Term) Negated() *Term {
	if t.Number != nil {
		return &Term{Number: new(big.Rat).Neg(t.Number)}
	}
	return &Term{Operator: "*", Left: t, Right: &Term{Number: big.NewRat(-1, 1)}}
}
