package workspace

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A matcher finds the lines that match a regular expression. Package regexp
// reads some tens of megabytes a second, so it is shown only the lines that hold
// one of the words without which there can be no match, or else its shape.
type matcher struct {
	expression *regexp.Regexp
	words      [][]byte // if the expression has none, the empty word
	folded     bool     // they are in lower case, and the text must be too
	shape      *shape   // stands in for the empty word; may be nil
}

func newMatcher(pattern string, ignoreCase bool) (*matcher, error) {
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%w; put a backslash before a special character that is meant as it is", err)
	}
	tree, _ := syntax.Parse(pattern, syntax.Perl) // it has parsed before
	m := &matcher{expression: expression}
	for _, word := range m.neededWords(tree) {
		if m.folded {
			word = string(lowerASCII(nil, []byte(word)))
		}
		m.words = append(m.words, []byte(word))
	}
	if len(m.words[0]) == 0 {
		m.shape = newShape(tree)
		m.folded = false
	}
	return m, nil
}

// neededWords returns words of which every match holds at least one.
func (m *matcher) neededWords(re *syntax.Regexp) []string {
	best := []string{""}
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		m.folded = m.folded || fold
		// A file is searched before it is decoded, and only ASCII is the same in all.
		for word := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool { return r >= utf8.RuneSelf }) {
			if len(word) > len(best[0]) {
				best[0] = word
			}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return m.neededWords(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return m.neededWords(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range re.Sub {
			if words := m.neededWords(part); shortest(words) > shortest(best) {
				best = words
			}
		}
	case syntax.OpAlternate:
		var words []string
		for _, alternative := range re.Sub {
			words = append(words, m.neededWords(alternative)...)
		}
		if shortest(words) > 0 {
			return words
		}
	}
	return best
}

func shortest(words []string) int {
	return len(slices.MinFunc(words, func(a, b string) int { return len(a) - len(b) }))
}

// lowerASCII keeps every byte in its place, unlike [bytes.ToLower].
func lowerASCII(buffer, text []byte) []byte {
	buffer = slices.Grow(buffer[:0], len(text))[:len(text)]
	for i, c := range text {
		buffer[i] = lowerCase[c]
	}
	return buffer
}

var lowerCase = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(c)
		if 'A' <= c && c <= 'Z' {
			table[c] += 'a' - 'A'
		}
	}
	return table
}()

// searchable returns what to look for the words in.
func (m *matcher) searchable(text []byte, b *buffers) []byte {
	if !m.folded {
		return text
	}
	b.lower = lowerASCII(b.lower, text)
	return b.lower
}

// lines yields the matching lines of the file in b, with their numbers. A binary file has none.
func (m *matcher) lines(b *buffers) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		text := b.file
		haystack := m.searchable(text, b)
		mayMatch := slices.ContainsFunc(m.words, func(word []byte) bool { return bytes.Contains(haystack, word) })
		if !mayMatch && !hasMark(text) {
			return
		}
		if !isPlain(text) {
			doc, _ := decode(text) // the text of a binary file is empty
			text = []byte(doc.text)
			haystack = m.searchable(text, b)
		}
		number, counted := 1, 0
		for start, end := range m.candidates(haystack) {
			line := bytes.TrimSuffix(text[start:end], []byte("\r"))
			if !m.expression.Match(line) {
				continue
			}
			number += bytes.Count(text[counted:start], []byte("\n"))
			counted = start
			if !yield(number, line) {
				return
			}
		}
	}
}

// isPlain reports whether decoding would change nothing.
func isPlain(data []byte) bool {
	return bytes.IndexByte(data, 0) < 0 && bytes.IndexByte(data, '\n') >= 0 && utf8.Valid(data) && !hasMark(data)
}

// candidates yields the start and end of each line that holds one of the words.
func (m *matcher) candidates(text []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		// find returns where word next is, or the end of the text.
		find := func(word []byte, from int) int {
			if at := bytes.Index(text[from:], word); at >= 0 {
				return from + at
			}
			return len(text)
		}
		seek := find
		if m.shape != nil {
			seek = func(_ []byte, from int) int { return m.shape.next(text, from) }
		}
		next := slices.Repeat([]int{-1}, len(m.words))
		for from := 0; from < len(text); {
			for i, word := range m.words {
				if next[i] < from {
					next[i] = seek(word, from)
				}
			}
			at := slices.Min(next)
			if at == len(text) {
				return
			}
			end := find([]byte("\n"), at)
			if !yield(from+bytes.LastIndexByte(text[from:at], '\n')+1, end) {
				return
			}
			from = end + 1
		}
	}
}
