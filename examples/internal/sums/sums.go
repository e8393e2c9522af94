// Package sums finds arithmetic in a question, for the stand-in models. It reads
// symbols, and only the few English phrases that the examples use.
package sums

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/examples/internal/calc"
)

// symbols holds the words that stand for an operator or a number.
var symbols = map[string]string{
	"plus": "+", "minus": "-", "times": "*", "x": "*", "multiplied by": "*", "divided by": "/", "to the power of": "^",
	"one": "1", "two": "2", "three": "3", "four": "4", "five": "5", "six": "6",
	"seven": "7", "eight": "8", "nine": "9", "ten": "10", "eleven": "11", "twelve": "12",
}

// commands turn a clause into a sum. In both, "it" is the clause before.
var commands = []struct {
	clause *regexp.Regexp
	sum    string
}{
	{regexp.MustCompile(`^add (\S+) (?:and|to) (\S+)$`), "$1 + $2"},
	{regexp.MustCompile(`^subtract (\S+) from (\S+)$`), "$2 - $1"},
	{regexp.MustCompile(`^multiply (\S+) by (\S+)$`), "$1 * $2"},
	{regexp.MustCompile(`^divide (\S+) by (\S+)$`), "$1 / $2"},
	{regexp.MustCompile(`^add (\S+)$`), "it + $1"},
	{regexp.MustCompile(`^subtract (\S+)$`), "it - $1"},
	{regexp.MustCompile(`^multiply by (\S+)$`), "it * $1"},
	{regexp.MustCompile(`^divide by (\S+)$`), "it / $1"},
	{regexp.MustCompile(`^double (\S+)$`), "$1 * 2"},
	{regexp.MustCompile(`^triple (\S+)$`), "$1 * 3"},
}

var commandWords = strings.Fields("add subtract multiply multiplied divide divided double triple by to from and then")

var (
	word      = regexp.MustCompile(`multiplied by|divided by|to the power of|[a-z]+`)
	thousands = regexp.MustCompile(`\b\d{1,3}(?:,\d{3})+\b`)
	earlier   = regexp.MustCompile(`\bthe (?:result|output|temperature)\b`)
	filler    = regexp.MustCompile(`\b(?:what is|what['’]s|how much is|calculate|compute|please|the)\b`)
	clauseEnd = regexp.MustCompile(`[,.?=](?: |$)(?:and )?|(?:\band )?\bthen\b`)
	it        = regexp.MustCompile(`\bit\b`)
)

// Read returns the sums in a text as expressions for the calculator: "Add 3 and
// 4, then double it" gives (3 + 4) * 2. Rather than guess, it returns none if
// there is a clause that it cannot read, other than an opening without numbers.
func Read(text string) []string {
	var sums []string
	for _, clause := range clauseEnd.Split(simplify(text), -1) {
		sum := asSum(strings.Join(strings.Fields(clause), " "))
		if sum == "" || len(sums) == 0 && !strings.ContainsAny(sum, "0123456789") {
			continue
		}
		if last := len(sums) - 1; last >= 0 && len(it.FindAllString(sum, 2)) == 1 {
			sum = it.ReplaceAllLiteralString(sum, "("+sums[last]+")")
			sums = sums[:last]
		}
		if _, err := calc.Parse(sum); err != nil {
			return nil
		}
		sums = append(sums, sum)
	}
	if slices.ContainsFunc(sums, isNumber) {
		return nil
	}
	return sums
}

// simplify writes what it can of a text in symbols, and drops the words that mean nothing.
func simplify(text string) string {
	text = word.ReplaceAllStringFunc(strings.ToLower(text), func(word string) string {
		if symbol, ok := symbols[word]; ok {
			return " " + symbol + " "
		}
		return word
	})
	text = thousands.ReplaceAllStringFunc(text, strings.NewReplacer(",", "").Replace)
	text = earlier.ReplaceAllString(text, "it")
	return filler.ReplaceAllString(text, "")
}

func asSum(clause string) string {
	for _, command := range commands {
		match := command.clause.FindStringSubmatch(clause)
		// An operand that is a sum itself would lose its precedence.
		if match != nil && !slices.ContainsFunc(match[1:], func(s string) bool { return s != "it" && !isNumber(s) }) {
			return command.clause.ReplaceAllString(clause, command.sum)
		}
	}
	return clause
}

func isNumber(text string) bool {
	term, err := calc.Parse(text)
	return err == nil && term.Number != nil
}

// Knows reports whether a word can be part of a sum.
func Knows(text string) bool {
	text = strings.ToLower(text)
	return symbols[text] != "" || slices.Contains(commandWords, text)
}
