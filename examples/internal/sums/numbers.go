package sums

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/examples/internal/calc"
)

var (
	units = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve " +
		"thirteen fourteen fifteen sixteen seventeen eighteen nineteen")
	tens   = strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety")
	scales = map[string]int64{"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
)

func isNumber(token string) bool {
	return strings.IndexAny(strings.TrimPrefix(token, "."), "0123456789") == 0
}

// readNumber reads a number in digits, words or both, such as "2.5 million" or
// "one hundred and five". It returns the digits and how many words it took.
func readNumber(words []string) (digits string, n int) {
	var total, group big.Rat // group is what the next scale multiplies
	room := int64(100)       // a word for less than this may come next
	if isNumber(words[0]) {
		digits = strings.ReplaceAll(words[0], ",", "")
		if len(words) == 1 || scales[words[1]] == 0 || strings.Contains(digits, "e") {
			return digits, 1
		}
		group.SetString(digits)
		n = 1
	}
	for ; n < len(words); n++ {
		value, isSmall := small(words[n])
		switch scale := scales[words[n]]; {
		case isSmall && value < room:
			group.Add(&group, big.NewRat(value, 1))
			if room = 0; value >= 20 {
				room = 10
			}
		case scale > 0:
			if n == 0 {
				group.SetInt64(1)
			}
			if group.Sign() == 0 { // a thousand million
				return unreadable, n + 1
			}
			group.Mul(&group, big.NewRat(scale, 1))
			if room = 100; scale >= 1000 {
				total.Add(&total, &group)
				group.SetInt64(0)
			}
		case words[n] == "and" && n > 0 && room == 100 && startsSmall(words[n+1:]):
		case words[n] == "point" && startsSmall(words[n+1:]):
			decimals := "0."
			for ; startsSmall(words[n+1:]); n++ {
				value, _ := small(words[n+1])
				decimals += strconv.FormatInt(value, 10)
			}
			fraction, _ := new(big.Rat).SetString(decimals)
			group.Add(&group, fraction)
		default:
			return calc.Format(total.Add(&total, &group)), n
		}
	}
	return calc.Format(total.Add(&total, &group)), n
}

func small(word string) (int64, bool) {
	if i := slices.Index(tens, word); i >= 0 {
		return int64(20 + 10*i), true
	}
	i := slices.Index(units, word)
	return int64(i), i >= 0
}

func startsSmall(words []string) bool {
	if len(words) == 0 {
		return false
	}
	_, ok := small(words[0])
	return ok
}
