package calc

import (
	"errors"
	"strings"
	"testing"
)

func TestEval(t *testing.T) {
	for expression, want := range map[string]string{
		"125 * 8 * 3":               "3000",
		"2 + 3 * 4 - (1 - 2)":       "15",
		"7 / 2":                     "3.5",
		"0.1 + 0.2":                 "0.3",
		"1.10 * 3":                  "3.3",
		"010 + .5 + 1.":             "11.5",
		"1e3 + 1E-3":                "1000.001",
		"1 / 3 * 3":                 "1",
		"2 / 3":                     "0.666666666666667",
		"-1 / 3e20":                 "-0.00000000000000000000333333333333333",
		"9223372036854775807 + 1":   "9223372036854775808",
		"99999999999999999999 * 99": "9899999999999999999901",
		"2 ^ 100":                   "1267650600228229401496703205376",
		"2 ** 3 ** 2":               "512",
		"-2 ^ 2":                    "-4",
		"(-2) ^ 3":                  "-8",
		"2 ^ -2":                    "0.25",
		"1 ^ 1e100":                 "1",
		"-7 % 3":                    "-1",
		"5.5 % 2":                   "1.5",
		"6 × 7 ÷ 2 − 1":             "20",
		"sqrt(2)":                   "1.41421356237",
		"sqrt(2) ^ 2":               "2",
		"sqrt(12345678901234567^2)": "12345678901234567",
	} {
		if got, err := Eval(expression); got != want || err != nil {
			t.Errorf("%s = %s, %v, want %s", expression, got, err, want)
		}
	}
}

func TestEvalRefuses(t *testing.T) {
	for want, expressions := range map[error][]string{
		errZero:  {"1 / 0", "0 / 0", "1 % 0", "1 / (0.1 + 0.2 - 0.3)", "0 ^ -1"},
		errRange: {"9 ^ 9 ^ 9", "0.5 ^ 1e9", "1e9999 * 1e9999 * 1e9999 * 1e9999", "1e400 ^ 1.5"},
		errRoot:  {"sqrt(-1)"},
		ErrSyntax: {
			"", " ", "1 +", "(1", "1 2", "2(3)", "1,000", "1.2.3", "1..9", "7 // 2", "1 /* 2 */", "0x10", "1e99999", "n0 + 1",
			"sqrt", "sqrt()", "1 < 2", "true", `"a" + "b"`, "len([1])", "now()", "$env", "let x = 1; x",
		},
	} {
		for _, expression := range expressions {
			if got, err := Eval(expression); !errors.Is(err, want) {
				t.Errorf("%q = %.20s, %v, want %v", expression, got, err, want)
			}
		}
	}
	if _, err := Eval(strings.Repeat("1+", maxLength) + "1"); err == nil || !strings.Contains(err.Error(), "longer") {
		t.Errorf("a long expression gave %v", err)
	}
}

func TestOperationsKeepEveryDigit(t *testing.T) {
	multiply := Operations[1]
	got, err := multiply.Call(t.Context(), nil, `{"a": 12345678901234567890123.5, "b": -0.1}`)
	if got.Text != "-1234567890123456789012.35" || err != nil {
		t.Errorf("got %q, %v with the schema %s", got.Text, err, multiply.Spec().Schema)
	}
}

func FuzzEval(f *testing.F) {
	f.Add("-(1.5e3 + 2) ^ 3 % sqrt(7) / .2")
	f.Fuzz(func(t *testing.T, expression string) {
		if value, err := Eval(expression); (value == "") == (err == nil) {
			t.Errorf("%q = %q, %v", expression, value, err)
		}
	})
}
