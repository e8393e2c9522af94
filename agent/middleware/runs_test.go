package middleware

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRunsHideNoMatch(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"ada@example.com", "josé@bücher.example", "555-010-0199", "(555) 010-0199", "+44 20 7946 0958", "+1 (555) 010.0199", "+12345678",
		"4111 1111 1111 1111", "4222222222222", "192.0.2.1", "2001:db8::1", "::1", "::ffff:192.0.2.1",
		" ", "-", ".", ":", "+", "(", ")", "@", `"`, `\n`, "\n", "_", "%", "7", "12", "a", "F", "x", "é", "谢", "\xff",
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 0, 40).Draw(t, "pieces"), "")
		for _, pair := range [][2]string{
			{Email(text), email.ReplaceAllString(text, "${1}[email]")},
			{Phone(text), phone.ReplaceAllString(text, "${1}[phone]")},
			{CardNumber(text), groups.ReplaceAllStringFunc(text, hideCards)},
			{IPAddress(text), ip.ReplaceAllStringFunc(text, hideAddress)},
		} {
			if pair[0] != pair[1] {
				t.Fatalf("%q became %q, but the pattern alone gives %q", text, pair[0], pair[1])
			}
		}
	})
}
