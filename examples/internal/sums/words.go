package sums

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// unreadable is the token for mathematics that the reader does not know, and
// must not skip as it does other words.
const unreadable = "?"

// meanings lists, for each token, the phrases that stand for it.
var meanings = map[string]string{
	"+":         "+, plus, added to, increased by, more than, 加, 加上",
	"-":         "-, −, –, minus, less, negative, decreased by, reduced by, 减, 减去",
	"*":         "*, ×, ·, ⋅, ∗, ✕, x, times, multiplied by, multiplied with, lots of, 乘, 乘以",
	"/":         "/, ÷, over, divided by, 除以",
	"^":         "^, * *, to the power, to the power of, raised to, raised to the power, raised to the power of",
	"%":         "%, mod, modulo, percent, per cent",
	"% of":      "% of, percent of, per cent of",
	"less than": "less than, fewer than, subtracted from",
	"(":         "(, [, {",
	")":         "), ], }",

	"add":         "add, adding, sum, total",
	"subtract":    "subtract, subtracting, take away, deduct",
	"multiply":    "multiply, multiplying, product",
	"divide":      "divide, dividing, quotient, split",
	"difference":  "difference",
	"remainder":   "remainder",
	"average":     "average, mean of",
	"raise":       "raise",
	"square root": "square root, sqrt, √",
	"cube root":   "cube root",
	"square":      "square",
	"cube":        "cube",
	"squared":     "squared, ²",
	"cubed":       "cubed, ³",
	"half":        "half, halve, halved, one half",
	"third":       "a third, one third",
	"quarter":     "a quarter, one quarter",
	"double":      "double, doubled, twice",
	"triple":      "triple, tripled, thrice",

	"and a half": "and a half",
	"and":        "and, with",
	"by":         "by",
	"to":         "to",
	"from":       "from",
	"of":         "of",
	"it":         "it, that, result, output, answer, temperature",
	"then":       "then, all, ., ;, ?, !, 再, 然后",

	"": "double check, this one, quick one, easy one, hard one, another one, one more, one word, one line, one sentence, one number",
	unreadable: "sin, sine, cos, cosine, tan, tangent, log, logarithm, ln, exp, pi, π, abs, absolute, root, factorial, " +
		"power, reciprocal, inverse, round, rounded, floor, ceil, off, thirds, quarters, fifth, fifths, tenth, tenths, " +
		"quadruple, binary, hex, quadrillion, 万, 亿, 平, 方, 除",
}

const longestPhrase = 5

var (
	word = regexp.MustCompile(`(?:\d{1,3}(?:,\d{3})+\b(?:\.\d+)?|\d+(?:\.\d+)?|\B\.\d+)(?:e[-+]?\d+)?|[a-z']+|\S`)

	tokenOf = func() map[string]string {
		tokens := map[string]string{",": ","}
		for token, phrases := range meanings {
			for phrase := range strings.SplitSeq(phrases, ", ") {
				tokens[strings.Join(word.FindAllString(phrase, -1), " ")] = token
			}
		}
		return tokens
	}()

	// rewrites turn wordings that depend on their surroundings into plainer ones.
	rewrites = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		{regexp.MustCompile(`([a-z])-([a-z])`), "$1 $2"},
		{regexp.MustCompile(`\b(question|this|one for you|me|please|hi|hello|hey) [-–] `), "$1 "},
		{regexp.MustCompile(` [-–] (what|how|can|could|please|thank)`), " $1"},
		{regexp.MustCompile(`\([^\d()]*(?:please|thank|exact)[^\d()]*\)`), ""},
		{regexp.MustCompile(`(^|\s)\*\*(\S.*\S)\*\*($|[\s.?!])`), "$1$2$3"},
		{regexp.MustCompile(`(?:raised )?to the (\d+)(?:st|nd|rd|th)(?: power)?`), "^$1"},
		{regexp.MustCompile(`(\d)!\s*[-+*/^?]`), "$1 factorial "},
		{regexp.MustCompile(`(\d) ?k\b`), "$1 thousand"},
		{regexp.MustCompile(`\btake (\S+) (?:away )?from\b`), "subtract $1 from"},
		{regexp.MustCompile(`\bincrease (.+?) by\b`), "$1 +"},
		{regexp.MustCompile(`\b(?:decrease|reduce) (.+?) by\b`), "$1 -"},
		{regexp.MustCompile(`^(.+ and \S+) added(?: together| up)?[.?!]*$`), "add $1"},
		{regexp.MustCompile(`^(.+ and \S+) multiplied(?: together)?[.?!]*$`), "multiply $1"},
		{regexp.MustCompile(`how many times does (\S+) (?:go|fit) into ([^\s?]+)`), "$2 / $1"},
	}

	// spacedThousands is 1_250 or 1 000 000, but not the list 100 200 300.
	spacedThousands = regexp.MustCompile(`\b\d{1,3}(?:(?:_\d{3})+|(?: \d{3})* 0\d\d(?: \d{3})*)\b`)
)

// tokenize returns the numbers and the known phrases in a text.
func tokenize(text string) []string {
	text = strings.ToLower(width.Fold.String(text))
	text = spacedThousands.ReplaceAllStringFunc(text, strings.NewReplacer(" ", "", "_", "").Replace)
	for _, r := range rewrites {
		text = r.pattern.ReplaceAllString(text, r.with)
	}
	var tokens []string
	for words := word.FindAllString(text, -1); len(words) > 0; {
		token, n := nextToken(words)
		if words = words[n:]; token != "" {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// nextToken returns the token that words start with, if any, and how many it takes.
func nextToken(words []string) (token string, n int) {
	for n := min(longestPhrase, len(words)); n > 0; n-- {
		if token, ok := tokenOf[strings.Join(words[:n], " ")]; ok {
			return token, n
		}
	}
	if number, n := readNumber(words); n > 0 {
		return number, n
	}
	if first := []rune(words[0])[0]; first != '=' && unicode.In(first, unicode.Sm, unicode.N) {
		return unreadable, 1
	}
	return "", 1
}

// Knows reports whether a word can be part of a sum.
func Knows(text string) bool {
	return len(tokenize(text)) > 0 || slices.Contains([]string{"multiplied", "divided", "raised"}, strings.ToLower(text))
}
