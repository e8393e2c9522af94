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
	groups = regexp.MustCompile(`\d+(?:[ -]\d+)*`)
	phone  = regexp.MustCompile(`(^|\D)(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}\b)`)
	ip     = regexp.MustCompile(`(?:[[:xdigit:]]{0,4}:){2,7}(?:\d+\.\d+\.\d+\.\d+|[[:xdigit:]]{1,4})|\d+(?:\.\d+){3,}`)
)

const decimal = "0123456789"

// Where each pattern can match.
var (
	emailRuns = runsOf("@", 1, func(c byte) bool { return c > ' ' && c != '"' })
	phoneRuns = runsOf(decimal, 8, among("+ .()-"))
	cardRuns  = runsOf(decimal, shortestCard, among(" -"))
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

const shortestCard, longestCard = 13, 19

// CardNumber replaces payment card numbers with [card]: 13 to 19 digits, in one
// group or several, that start as a card's do and pass the Luhn check.
func CardNumber(text string) string {
	return cardRuns.replace(text, func(run string) string { return groups.ReplaceAllStringFunc(run, hideCards) })
}

// hideCards takes groups of digits, since other numbers, such as an expiry
// date, may stand right beside a card's.
func hideCards(rest string) string {
	var out strings.Builder
	for rest != "" {
		if n := cardLength(rest); n > 0 {
			out.WriteString("[card]")
			rest = rest[n:]
		}
		n := strings.IndexAny(rest, " -") + 1
		if n == 0 {
			n = len(rest)
		}
		out.WriteString(rest[:n])
		rest = rest[n:]
	}
	return out.String()
}

// cardLength returns the length of the longest run of whole groups at the start
// of text that is a card's number, or 0.
func cardLength(text string) int {
	if text[0] < '2' || text[0] > '6' {
		return 0
	}
	length := 0
	digits := make([]byte, 0, longestCard)
	for i := 0; i < len(text) && len(digits) < longestCard; i++ {
		if !isDigit(text[i]) {
			continue
		}
		digits = append(digits, text[i]-'0')
		if endsGroup := i+1 == len(text) || !isDigit(text[i+1]); endsGroup && len(digits) >= shortestCard && luhn(digits) {
			length = i + 1
		}
	}
	return length
}

func luhn(digits []byte) bool {
	sum := 0
	for i, d := range digits {
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d/5
		}
		sum += int(d)
	}
	return sum%10 == 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
