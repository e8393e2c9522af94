package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var errBinary = errors.New("it is a binary file, not text")

// A document is a file's text, and what it takes to save it as it was.
type document struct {
	text    string // in UTF-8, with the file's own line ends unless those are lone carriage returns
	lineEnd string // the usual one, or nothing if the file has none yet
	charset *charset
}

type charset struct {
	name     string
	mark     string // the bytes that such a file starts with
	encoding encoding.Encoding
}

// charsets are tried in order. The last fits any bytes.
var charsets = []charset{
	{"UTF-8", "\xef\xbb\xbf", unicode.UTF8},
	{"UTF-16", "\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"UTF-16", "\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
	{"Windows-1252", "", charmap.Windows1252},
	{"Latin-1", "", charmap.ISO8859_1},
}

// decode reads data in the first charset that gives the same bytes back, so
// that an edit changes no others.
func decode(data []byte) (document, error) {
	doc := document{text: string(data)}
	if !utf8.Valid(data) || hasMark(data) {
		for i, c := range charsets {
			body, marked := bytes.CutPrefix(data, []byte(c.mark))
			if !marked {
				continue
			}
			text, _ := c.encoding.NewDecoder().Bytes(body) // a fault shows in the comparison
			if again, _ := c.encoding.NewEncoder().Bytes(text); bytes.Equal(again, body) {
				doc = document{text: string(text), charset: &charsets[i]}
				break
			}
		}
	}
	if strings.Contains(doc.text, "\x00") {
		return document{}, errBinary
	}
	feeds := strings.Count(doc.text, "\n")
	switch {
	case feeds == 0 && strings.Contains(doc.text, "\r"):
		doc.lineEnd = "\r"
		doc.text = strings.ReplaceAll(doc.text, "\r", "\n")
	case 2*strings.Count(doc.text, "\r\n") > feeds:
		doc.lineEnd = "\r\n"
	case feeds > 0:
		doc.lineEnd = "\n"
	}
	return doc, nil
}

func hasMark(data []byte) bool {
	for _, c := range charsets {
		if c.mark != "" && bytes.HasPrefix(data, []byte(c.mark)) {
			return true
		}
	}
	return false
}

// encode returns the bytes for another text of the same file.
func (d document) encode(text string) ([]byte, error) {
	if d.lineEnd == "\r" {
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	if d.charset == nil {
		return []byte(text), nil
	}
	body, err := d.charset.encoding.NewEncoder().String(text)
	if err != nil {
		return nil, fmt.Errorf("it is in %s, which lacks a character of the new text", d.charset.name)
	}
	return []byte(d.charset.mark + body), nil
}

func withLineFeeds(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// adapt gives new text the document's line ends.
func (d document) adapt(text string) string {
	switch d.lineEnd {
	case "":
		return text
	case "\r\n":
		return strings.ReplaceAll(withLineFeeds(text), "\n", "\r\n")
	}
	return withLineFeeds(text)
}

// replace returns the text with old replaced, once or everywhere. Any line end
// matches any other, and the lines that are not replaced keep theirs.
func (d document) replace(old, replacement string, all bool) (string, error) {
	old = withLineFeeds(old)
	plain := withLineFeeds(d.text)
	switch first := strings.Index(plain, old); {
	case old == "":
		return "", errors.New("old_text is empty")
	case first < 0:
		return "", errors.New("old_text is not in it; copy the text exactly, with its indentation and without line numbers")
	case !all && first != strings.LastIndex(plain, old):
		return "", errors.New("old_text is in it more than once; give more of the lines around it, or set replace_all")
	case strings.Count(plain, old)*(len(replacement)-len(old)) > maxFile:
		return "", errHuge
	}
	replacement = d.adapt(replacement)
	var out strings.Builder
	rest := d.text
	// take returns the part of rest that n bytes of plain stand for.
	take := func(n int) string {
		end := 0
		for range n {
			if strings.HasPrefix(rest[end:], "\r\n") {
				end++
			}
			end++
		}
		taken := rest[:end]
		rest = rest[end:]
		return taken
	}
	for between := range strings.SplitSeq(plain, old) {
		out.WriteString(take(len(between)))
		if rest != "" {
			take(len(old))
			out.WriteString(replacement)
		}
	}
	return out.String(), nil
}
