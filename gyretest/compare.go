package gyretest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/tool"
)

// A comparer compares JSON values, apart from what differs from run to run.
type comparer struct {
	origin
	ignored []*regexp.Regexp
	// agreed holds the verdict on each pair of a request's items by their hashes, since most come again and again.
	agreed map[[2]uint64]bool
}

func (c *comparer) same(recorded, replayed json.RawMessage) bool {
	if bytes.Equal(recorded, replayed) {
		return true
	}
	want := c.read("", decode(recorded))
	got := c.read("", decode(replayed))
	return want.lines == got.lines && slices.EqualFunc(want.stamps, got.stamps, c.explains)
}

// sameRequest encodes only the items that it has not met, so a request costs little more than what is new in it.
func (c *comparer) sameRequest(recorded []*threadlog.CallPart, replayed threadlog.Request) bool {
	if len(recorded) != len(replayed.Hashes) {
		return false
	}
	for i, part := range recorded {
		pair := [2]uint64{part.Hash, replayed.Hashes[i]}
		if pair[0] == pair[1] {
			continue
		}
		if _, known := c.agreed[pair]; !known {
			c.agreed[pair] = c.same(part.Value, replayed.Item(i))
		}
		if !c.agreed[pair] {
			return false
		}
	}
	return true
}

// A text is a value as it is compared and shown. Its lines have a placeholder for each of its stamps.
type text struct {
	lines  string
	stamps []string
}

const placeholder = "\x00"

func join(texts []text) text {
	var lines strings.Builder
	var stamps []string
	for _, t := range texts {
		lines.WriteString(t.lines)
		stamps = append(stamps, t.stamps...)
	}
	return text{lines.String(), stamps}
}

// read returns a line for each leaf of a decoded value, and for each line of a string.
func (c *comparer) read(path string, value any) text {
	var parts []text
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for name, member := range v {
			parts = append(parts, c.read(strings.TrimPrefix(path+"."+name, "."), member))
		}
		// They are sorted as they read, since a key may be an id too.
		slices.SortFunc(parts, func(a, b text) int {
			return cmp.Or(strings.Compare(a.lines, b.lines), slices.Compare(a.stamps, b.stamps))
		})
	case []any:
		for i, item := range v {
			parts = append(parts, c.read(fmt.Sprintf("%s[%d]", path, i), item))
		}
	default:
		label := mask(c.ignore(path))
		for line := range strings.SplitSeq(c.ignore(fmt.Sprint(v)), "\n") {
			parts = append(parts, label, text{lines: ": "}, mask(line), text{lines: "\n"})
		}
	}
	return join(parts)
}

func (c *comparer) ignore(s string) string {
	for _, pattern := range c.ignored {
		s = pattern.ReplaceAllLiteralString(s, "<ignored>")
	}
	return s
}

// mask takes the stamps out of a string.
func mask(s string) text {
	t := text{lines: strings.ReplaceAll(s, placeholder, `\0`)}
	if strings.ContainsAny(s, "0123456789") {
		t.lines = stampPattern.ReplaceAllStringFunc(t.lines, func(stamp string) string {
			t.stamps = append(t.stamps, stamp)
			return placeholder
		})
	}
	return t
}

// How much of a difference is shown.
const (
	maxDiffLines = 60
	maxLineRunes = 200
)

// differs returns an error that shows how two values differ. Either may be empty.
func (c *comparer) differs(what string, recorded, replayed json.RawMessage) error {
	want := c.read("", decode(recorded))
	got := c.read("", decode(replayed))
	// A stamp is spelled out only if it is the difference.
	shown := func(i int) bool { return want.lines == got.lines && !c.explains(want.stamps[i], got.stamps[i]) }
	diff := udiff.Unified("recorded", "replayed", fold(want.spell(shown)), fold(got.spell(shown)))
	lines := strings.Split(strings.TrimSpace(diff), "\n")
	if more := len(lines) - maxDiffLines; more > 0 {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("and %d more lines", more))
	}
	return fmt.Errorf("%w: %s\n%s", ErrDiffers, what, strings.Join(lines, "\n"))
}

// spell returns the lines with the stamps that are to be shown, and the kinds of the others.
func (t text) spell(shown func(int) bool) string {
	pieces := strings.Split(t.lines, placeholder)
	for i, stamp := range t.stamps {
		switch {
		case shown(i):
			pieces[i] += stamp
		case wholeUUID.MatchString(stamp):
			pieces[i] += "<id>"
		default:
			pieces[i] += "<time>"
		}
	}
	return strings.Join(pieces, "")
}

// fold breaks long lines, so that a difference far into one is not lost in the rest.
func fold(lines string) string {
	var out strings.Builder
	for line := range strings.Lines(lines) {
		for piece := range slices.Chunk([]rune(strings.TrimSuffix(line, "\n")), maxLineRunes) {
			out.WriteString(string(piece) + "\n")
		}
	}
	return out.String()
}

// The rest gives each thing that is compared its JSON.

type object = map[string]any

// requestJSON joins the n items of a request.
func requestJSON(n int, item func(int) json.RawMessage) json.RawMessage {
	whole := map[string]json.RawMessage{"tools": item(1)}
	_ = json.Unmarshal(item(0), &whole) // the settings, which are always an object
	var messages []json.RawMessage
	for i := calls.FirstMessage; i < n; i++ {
		messages = append(messages, item(i))
	}
	whole["messages"] = encode(messages)
	return encode(whole)
}

func toolCallJSON(name, args string) json.RawMessage {
	if json.Valid([]byte(args)) {
		return encode(object{"tool": name, "args": json.RawMessage(args)})
	}
	return encode(object{"tool": name, "args": args})
}

func resultJSON(result tool.Result, update *threadlog.Note, failure error) json.RawMessage {
	whole := object{"result": result, "writes": update.Writes, "routes": update.Routes}
	if failure != nil {
		whole["error"] = failure.Error()
	}
	return encode(whole)
}

func questionJSON(q *threadlog.Question) json.RawMessage {
	switch {
	case q.Signal != "":
		return encode(object{"signal": q.Signal})
	case !q.Answerable():
		return encode(object{"waits": "in a sleep"})
	case q.Role != "":
		return encode(object{"role": q.Role, "question": q.Value})
	}
	return encode(object{"question": q.Value})
}

func encode(v any) json.RawMessage {
	data, err := calls.Marshal(v)
	if err != nil {
		return encode(err.Error())
	}
	return data
}

// decode returns nil for nothing.
func decode(data json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // all else came from an encoder
	return value
}
