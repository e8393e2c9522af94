// Package calc is the examples' calculator. It works in exact fractions, so
// 0.1 + 0.2 is 0.3 and 2^100 has all its digits.
package calc

import (
	"errors"
	"math"
	"math/big"
)

const (
	maxBits = 100_000 // about 30,000 digits
	digits  = 15      // of a fraction that never ends
)

var (
	errZero  = errors.New("division by zero")
	errRange = errors.New("the result has too many digits")
	errRoot  = errors.New("a negative number has no real root or fractional power")

	half = big.NewRat(1, 2)
)

// Eval returns the value of an expression in decimal. It is exact, unless its
// digits never end or a fractional power went into it.
func Eval(expression string) (string, error) {
	term, err := Parse(expression)
	if err != nil {
		return "", err
	}
	var e evaluation
	value, err := e.value(term)
	if err != nil {
		return "", err
	}
	if e.rounded {
		return new(big.Float).SetRat(value).Text('g', 12), nil
	}
	return Format(value), nil
}

// Format writes a number in decimal.
func Format(x *big.Rat) string {
	places, ends := x.FloatPrec()
	if !ends {
		leadingZeros := len(x.Denom().String()) - len(new(big.Int).Abs(x.Num()).String())
		places = digits + max(leadingZeros, 0)
	}
	return x.FloatString(places)
}

type evaluation struct{ rounded bool }

func (e *evaluation) value(t *Term) (*big.Rat, error) {
	if t.Number != nil {
		return t.Number, nil
	}
	a, err := e.value(t.Left)
	if err != nil {
		return nil, err
	}
	b, err := e.value(t.Right)
	if err != nil {
		return nil, err
	}
	if bits(a)+bits(b) > maxBits {
		return nil, errRange
	}
	switch z := new(big.Rat); {
	case t.Operator == "+":
		return z.Add(a, b), nil
	case t.Operator == "-":
		return z.Sub(a, b), nil
	case t.Operator == "*":
		return z.Mul(a, b), nil
	case t.Operator == "^":
		return e.power(a, b)
	case b.Sign() == 0:
		return nil, errZero
	case t.Operator == "/":
		return z.Quo(a, b), nil
	default: // the remainder, which as in Go has the sign of a
		z.Quo(a, b)
		z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))
		return z.Sub(a, z.Mul(z, b)), nil
	}
}

func (e *evaluation) power(base, exponent *big.Rat) (*big.Rat, error) {
	if exponent.Sign() < 0 {
		if base.Sign() == 0 {
			return nil, errZero
		}
		return e.power(new(big.Rat).Inv(base), new(big.Rat).Neg(exponent))
	}
	y, _ := exponent.Float64()
	if float64(bits(base)-1)*y > maxBits {
		return nil, errRange
	}
	if n := exponent.Num(); exponent.IsInt() {
		return new(big.Rat).SetFrac(new(big.Int).Exp(base.Num(), n, nil), new(big.Int).Exp(base.Denom(), n, nil)), nil
	}
	if base.Sign() < 0 {
		return nil, errRoot
	}
	if exponent.Cmp(half) == 0 {
		root := new(big.Rat).SetFrac(new(big.Int).Sqrt(base.Num()), new(big.Int).Sqrt(base.Denom()))
		if new(big.Rat).Mul(root, root).Cmp(base) == 0 {
			return root, nil
		}
	}
	e.rounded = true
	x, _ := base.Float64()
	z := math.Pow(x, y)
	if math.IsInf(z, 0) || z == 0 && base.Sign() != 0 {
		return nil, errRange
	}
	return new(big.Rat).SetFloat64(z), nil
}

func bits(x *big.Rat) int { return max(x.Num().BitLen(), x.Denom().BitLen()) }
