package sums

import (
	"strings"
	"testing"

	"github.com/gyregraph/gyre/examples/internal/calc"
)

func TestRead(t *testing.T) {
	for text, want := range map[string]string{
		"What is 125 * 8 * 3?":        "3000",
		"125*8*3":                     "3000",
		"what's 125x8x3=":             "3000",
		"125 × 8 × 3 = ?":             "3000",
		"Hello. What is 2 + 2?":       "4",
		"What is 1,000,000 / 8?":      "125000",
		"What is .5 + .25?":           "0.75",
		"What is 1e3 + 1.":            "1001",
		"What is -5 * -3?":            "15",
		"What is (2 + 3) * 4?":        "20",
		"two plus 3 times 4":          "14",
		"Add 3 and 4, then double it": "14",
		"Add 3 and 4, multiply the result by 6, then divide by 2.": "21",
		"Add 3 and 4, then divide 14 by the result":                "2",
		"Multiply 125 by 8 and then subtract 1":                    "999",
		"Subtract 3 from 10":                                       "7",
		"What is 2 to the power of 10?":                            "1024",
		"sqrt(9 + 16) * 2":                                         "10",
		"What is 2 + 2, and what is 3 * 3?":                        "4 9",
	} {
		var got []string
		for _, sum := range Read(text) {
			value, err := calc.Eval(sum)
			if err != nil {
				t.Errorf("%q: %s: %v", text, sum, err)
			}
			got = append(got, value)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q was read as %q, which is %s, want %s", text, Read(text), got, want)
		}
	}
}

func TestReadDoesNotGuess(t *testing.T) {
	for _, text := range []string{
		"", "Hello there", "42", "2 +", "(2 + 3", "2 + 3)", "1,5 + 2", "1 250 * 3", "multiply 3 by 4 and 5 by 6", "Increase 80 by 25%", "1.000.000 / 8", "2x + 3 = 7",
		"sin 30 + 1", "5! + 1", "200 + 10%", "2 * 100 + 10%", "20% off 50 + 1", "2½ * 2", "7 // 2", "1 < 2 + 3", "double it",
		"two thirds of 9 + 1", "Add 3 and 4, then square it", "multiply 2+3 by 4", "twenty-one plus 1", strings.Repeat("(", 5000) + "1 + 1",
	} {
		if got := Read(text); got != nil {
			t.Errorf("%.40q was read as %q", text, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Add 3 and four point two, then divide (14 - 2)² by the result")
	f.Fuzz(func(t *testing.T, text string) {
		for _, sum := range Read(text) {
			if _, err := calc.Parse(sum); err != nil {
				t.Errorf("%q was read as %q: %v", text, sum, err)
			}
		}
	})
}
