package middleware

import (
	"net/netip"
	"regexp"
	"strings"
)

// A Detector returns text with one kind of personal data replaced.
type Detector func(text string) string

// Pattern returns a detector that replaces each match with [label].
func Pattern(label string, pattern *regexp.Regexp) Detector {
	return func(text string) string { return pattern.ReplaceAllLiteralString(text, "["+label+"]") }
}

// Scripts written without spaces are left out, or an address would take its
// whole sentence with it.
const letters = `\p{Latin}\p{Greek}\p{Cyrillic}`

// Tool results are mostly JSON, where a line's first word follows the n of \n.
// So a pattern cannot open with \b. Its first group is what comes before, and stays.
var (
	email  = regexp.MustCompile(`(\\[nrt])?[` + letters + `\d._%+-]+@(?:[` + letters + `\d-]+\.)+[` + letters + `]{2,}`)
	groups = regexp.MustCompile(`\d+(?:[ .-]\d+)*`)
	phone  = regexp.MustCompile(`(^|\D)(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}\b)`)
	ip     = regexp.MustCompile(`(?:[[:xdigit:]]{0,4}:){2,7}(?:\d+\.\d+\.\d+\.\d+|[[:xdigit:]]{1,4})|\d+(?:\.\d+){3,}`)
)

const (
	decimal    = "0123456789"
	separators = " .-" // between groups of digits
)

// Where each pattern can match.
var (
	emailRuns = runsOf("@", 1, func(c byte) bool { return c > ' ' && c != '"' })
	phoneRuns = runsOf(decimal, 8, among("+ .()-"))
	cardRuns  = runsOf(decimal, shortestCard, among(separators))
	ipRuns    = runsOf(".:", 2, among(decimal+"abcdefABCDEF"))
)

// Email replaces email addresses with [email].
func Email(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return emailRuns.replace(text, func(run string) string { return email.ReplaceAllString(run, "${1}[email]") })
}

// Phone replaces phone numbers with [phone]: international ones that start with
// a plus, and North American ones written in groups.
func Phone(text string) string {
	return phoneRuns.replace(text, func(run string) string { return phone.ReplaceAllString(run, "${1}[phone]") })
}

// IPAddress replaces IPv4 and IPv6 addresses with [ip].
func IPAddress(text string) string {
	return ipRuns.replace(text, func(run string) string { return ip.ReplaceAllStringFunc(run, hideAddress) })
}

func hideAddress(match string) string {
	// The digit keeps Go::Def and the like.
	if _, err := netip.ParseAddr(match); err != nil || !strings.ContainsAny(match, decimal) {
		return match
	}
	return "[ip]"
}

// The digits of a card's number.
const (
	shortestCard = 13
	longestCard  = 19
	cardGroup    = 4
)

// CardNumber replaces payment card numbers with [card]: 13 to 19 digits, in one
// group or several, that start as a card's do and pass the Luhn check. The
// digits of a decimal number, such as a score, are left alone.
func CardNumber(text string) string {
	return cardRuns.replace(text, func(run string) string { return groups.ReplaceAllStringFunc(run, hideCards) })
}

// hideCards takes groups of digits, since other numbers, such as an expiry
// date, may stand right beside a card's.
func hideCards(text string) string {
	var out strings.Builder
	for at := 0; at < len(text); {
		if end := cardEnd(text, at); end > at {
			out.WriteString("[card]")
			at = end
		}
		next := min(groupEnd(text, at)+1, len(text))
		out.WriteString(text[at:next])
		at = next
	}
	return out.String()
}

// cardEnd returns the end of the longest run of whole groups from start on that
// is a card's number, or start if there is none.
func cardEnd(text string, start int) int {
	found := start
	if text[start] < '2' || text[start] > '6' {
		return found
	}
	digits := make([]byte, 0, longestCard)
	for at := start; at < len(text); {
		end := groupEnd(text, at)
		pointBefore := at > 0 && text[at-1] == '.'
		pointAfter := end < len(text) && text[end] == '.'
		// Beside a point a group is part of a decimal number, unless it is
		// written as on a card, as in the list item "1.4111 1111 1111 1111".
		if (pointBefore || pointAfter) && end-at != cardGroup || len(digits)+end-at > longestCard {
			break
		}
		digits = append(digits, text[at:end]...)
		if len(digits) >= shortestCard && luhn(digits) {
			found = end
		}
		if pointAfter {
			break
		}
		at = end + 1
	}
	return found
}

// groupEnd returns the end of the digits that start at an offset.
func groupEnd(text string, at int) int {
	for at < len(text) && isDigit(text[at]) {
		at++
	}
	return at
}

func luhn(digits []byte) bool {
	sum := 0
	for i, digit := range digits {
		d := digit - '0'
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d/5
		}
		sum += int(d)
	}
	return sum%10 == 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
