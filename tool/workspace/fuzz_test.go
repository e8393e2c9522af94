package workspace

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func checkMatcher(t rapid.TB, pattern, text string) {
	m, err := newMatcher(pattern, false)
	// Under Unicode's folding the signs for kelvin and the long s are ASCII letters too.
	if err != nil || strings.ContainsAny(text, "\u212a\u017f") {
		return
	}
	var got, want []string
	for number, line := range m.lines(&buffers{file: []byte(text)}) {
		got = append(got, fmt.Sprint(number, string(line)))
	}
	doc, _ := decode([]byte(text))
	for i, line := range slices.Collect(strings.Lines(doc.text)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if m.expression.MatchString(line) {
			want = append(want, fmt.Sprint(i+1, line))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q in %q finds %q, want %q", pattern, text, got, want)
	}
}

func joined(parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 12), func(s []string) string { return strings.Join(s, "") })
}

var texts = joined("a", "b", "AB", "é", "è", "\n", "\r\n", "\r", " ")

func TestSkippingLinesLosesNoMatch(t *testing.T) {
	patterns := joined("a", "b", "ab", "é", "|", "(a|b)", "(?i)", "?", "*", "+", "{0,2}", "^", "$", ".", `\r`)
	rapid.Check(t, func(t *rapid.T) { checkMatcher(t, patterns.Draw(t, "pattern"), texts.Draw(t, "text")) })
}

func TestAShapeLosesNoMatch(t *testing.T) {
	patterns := joined("[ab]", "[^a]", `\s`, `\pL`, "é", "|", "([aé]|.[Bb])", "(?i)", "?", "*", "+", "{2}", "{1,3}", "{70}", "^", "$", ".")
	rapid.Check(t, func(t *rapid.T) {
		pattern := patterns.Draw(t, "pattern")
		for _, text := range rapid.SliceOfN(texts, 10, 10).Draw(t, "texts") {
			checkMatcher(t, pattern, text)
		}
	})
}

func FuzzGrep(f *testing.F) {
	f.Add(`(?i)ab+|c$`, "x\r\nABB\nc")
	f.Fuzz(func(t *testing.T, pattern, text string) { checkMatcher(t, pattern, text) })
}

func TestADifferenceGivesTheNewText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := texts.Draw(t, "before"), texts.Draw(t, "after")
		write := difference("f", []byte(before), []byte(after))
		got, err := Files{{Path: "f", Text: before}, write}.Read("f")
		if err != nil || string(got) != after || !utf8.ValidString(write.Text) {
			t.Errorf("got %q, %v by %+v", got, err, write)
		}
	})
}

func FuzzEdit(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"), "a\n", "b")
	f.Add([]byte("a\r\r\nb\n"), "\nb", "\r\n")
	f.Fuzz(func(t *testing.T, data []byte, old, replacement string) {
		doc, err := decode(data)
		if err != nil {
			return
		}
		if again, err := doc.encode(doc.text); !bytes.Equal(again, data) {
			t.Errorf("%q is saved as %q, %v", data, again, err)
		}
		got, err := doc.replace(old, replacement, true)
		plain := !strings.Contains(doc.text+old+replacement, "\r")
		if err == nil && plain && got != strings.ReplaceAll(doc.text, old, replacement) {
			t.Errorf("replacing %q with %q in %q gives %q", old, replacement, doc.text, got)
		}
	})
}

// A client may give a thread any writes, and an edit's write must lead to the edited file.
func FuzzWrites(f *testing.F) {
	f.Add([]byte("one two"), []byte("one \xff two"), "./a", "QQ==", 1, 2)
	f.Fuzz(func(t *testing.T, before, after []byte, path, base64 string, start, end int) {
		files := Files{difference("a", nil, before), difference("a", before, after)}
		if got, err := files.Read("a"); err != nil || !bytes.Equal(got, after) {
			t.Errorf("got %q, %v", got, err)
		}
		files = append(files, Write{Path: path, Base64: base64, Part: &Part{start, end}})
		for _, name := range files.Paths() {
			if got, err := files.Read(name); err == nil && len(got) > len(after)+len(base64) {
				t.Errorf("%s has grown to %q", name, got)
			}
		}
	})
}
