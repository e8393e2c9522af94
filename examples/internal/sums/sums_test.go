package sums

import (
	"strings"
	"testing"

	"github.com/gyregraph/gyre/examples/internal/calc"
)

func TestRead(t *testing.T) {
	for text, want := range map[string]string{
		"What is 125 * 8 * 3?":                           "3000",
		"125*8*3":                                        "3000",
		"what's 125x8x3=":                                "3000",
		"125 × 8 × 3 = ?":                                "3000",
		"１２５＊８＊３等于多少？":                                   "3000",
		"计算 125 乘以 8，再乘以 3":                              "3000",
		"Multiply 125 by 8 and then by 3":                "3000",
		"Multiply 125 by 8 by 3":                         "3000",
		"Multiply 125, 8 and 3 together.":                "3000",
		"What is the product of 125, 8, and 3?":          "3000",
		"Calculate 125 times 8, then multiply it by 3.":  "3000",
		"one hundred and twenty-five times eight":        "1000",
		"two thousand three hundred and five plus six":   "2311",
		"three point one four times two":                 "6.28",
		"2.5 million divided by a thousand":              "2500",
		"two and a half times 4":                         "10",
		"5k minus a dozen":                               "4988",
		"How much is $1,250.50 + $49.50 in total?":       "1300",
		"What is 1,000,000 / 8?":                         "125000",
		"What is .5 + .25?":                              "0.75",
		"What is 1e3 + 1.":                               "1001",
		"-5 + 3":                                         "-2",
		"What is -5 * -3?":                               "15",
		"negative five minus 3":                          "-8",
		"What is (2 + 3) * 4?":                           "20",
		"2(3 + 4)":                                       "14",
		"[2 + 3] * (4 - 1) (please be exact)":            "15",
		"2 plus 3 times 4":                               "14",
		"2 plus 3, all times 4":                          "20",
		"Add 3 and 4.":                                   "7",
		"add 3 and -4":                                   "-1",
		"Add 3 to 4 and multiply by 2":                   "14",
		"Add 3 and 4. Multiply the output by 2.":         "14",
		"Add 3 and 4, then divide 14 by the result":      "2",
		"Take 5, add 3, double it and subtract 1":        "15",
		"What is 6 * 7? Then subtract that from 100.":    "58",
		"What is 3 * 4 add 5":                            "17",
		"Subtract 3 from 10":                             "7",
		"take 3 away from 10":                            "7",
		"10 take away 3":                                 "7",
		"3 less than 10":                                 "7",
		"Divide 10 by 4":                                 "2.5",
		"Divide the sum of 4 and 6 by 5":                 "2",
		"Multiply 2 + 3 by 4":                            "20",
		"the difference between 10 and 4":                "6",
		"the average of 2, 4 and 9":                      "5",
		"the remainder when 17 is divided by 5":          "2",
		"17 % 5":                                         "2",
		"What is 15% of 200?":                            "30",
		"200 * 15%":                                      "30",
		"3/4 of 20":                                      "15",
		"half of 10 plus a third of 9":                   "8",
		"the square root of 144":                         "12",
		"sqrt(9 + 16) * 2":                               "10",
		"the cube root of 27":                            "3",
		"5 squared plus 2³":                              "33",
		"2 to the power of 10":                           "1024",
		"2 to the 10th power":                            "1024",
		"2**10":                                          "1024",
		"Raise 2 to the power of 10":                     "1024",
		"Quick question - what is 2 + 2 - thanks!":       "4",
		"I'd like to double-check this one: 12 * 12":     "144",
		"Help me with this sum, please: 7 * 6":           "42",
		"What is 7 * 6? Explain it step-by-step.":        "42",
		"What is 7 * 6? Give me the answer of the sum.":  "42",
		"What is 5 + 5? Answer in one word.":             "10",
		"What's 3 and 4 added together?":                 "7",
		"What is 6 and 7 multiplied?":                    "42",
		"What is **12 * 3**?":                            "36",
		"2 ** 3 ** 2":                                    "512",
		"1 000 000 / 1_000":                              "1000",
		"Sum 100 200 300":                                "600",
		"Increase 80 by 5, then reduce it by 1":          "84",
		"How many times does 4 go into 20?":              "5",
		"Calculate - 5 + 3":                              "-2",
		"five - 3":                                       "2",
		"the sum of 3 and the product of 4 and 5":        "23",
		"3 apples plus 4 apples":                         "7",
		"What is 2 + 2 and what is 3 * 3?":               "4 9",
		"What is 99999999999999999999 times 10 plus 10?": "1000000000000000000000",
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
		"two thirds of 9 + 1", strings.Repeat("(", 5000) + "1 + 1",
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
