package gyretest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/tool"
)

// A shower writes what is compared as lines of text, without what differs from run to run.
type shower struct {
	ignored []*regexp.Regexp
	// known holds the text of each item of a request by its hash, since most come again and again.
	known map[uint64]string
}

const (
	weekday = `(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?`
	month   = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*`
	date    = `(?:\d{4}-\d\d-\d\d|` + month + ` +\d\d?,? \d{4}|\d\d? ` + month + ` \d{4})`
	zone    = `(?:Z| ?[+-]\d\d:?\d\d)?(?: [A-Z]{2,4}T\b| UTC| GMT)?(?: m=[+-][\d.]+)?`
	clock   = `\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?` + zone
)

var (
	uuids = regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	times = regexp.MustCompile(`\b(?:` + weekday + date + `(?:[T ]` + clock + `)?|` + clock + `)`)
)

func (s *shower) mask(text string) string {
	for _, pattern := range s.ignored {
		text = pattern.ReplaceAllLiteralString(text, "<ignored>")
	}
	if !strings.ContainsAny(text, "0123456789") {
		return text
	}
	text = uuids.ReplaceAllLiteralString(text, "<id>")
	return times.ReplaceAllLiteralString(text, "<time>")
}

func (s *shower) request(req chat.Request) []string {
	whole := calls.FromChat(req).(calls.Request[chat.Message])
	items := []json.RawMessage{encode(whole.Settings), encode(whole.Tools)}
	for i := range whole.Messages {
		items = append(items, encode(&whole.Messages[i]))
	}
	return s.items(items)
}

func (s *shower) items(items []json.RawMessage) []string {
	if s.known == nil {
		s.known = map[uint64]string{}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		hash := threadlog.HashItem(item)
		if _, known := s.known[hash]; !known {
			s.known[hash] = s.show([]string{"", "tools", "message"}[min(i, calls.FirstMessage)], decode(item))
		}
		texts[i] = s.known[hash]
	}
	return texts
}

func (s *shower) toolCall(name, args string) []string {
	return []string{s.show("tool", name) + s.show("args", decode([]byte(args)))}
}

func (s *shower) result(result tool.Result, update *threadlog.Note, failure error) string {
	text := s.show("", decode(encode(result)))
	text += s.show("writes", decode(encode(update.Writes)))
	text += s.show("routes", decode(encode(update.Routes)))
	if failure != nil {
		text += s.show("error", failure.Error())
	}
	return text
}

func (s *shower) question(q *threadlog.Question) string {
	switch {
	case q.Signal != "":
		return s.show("signal", q.Signal)
	case !q.Answerable():
		return "a sleep\n"
	case q.Role != "":
		return s.show("role", q.Role) + s.show("question", decode(q.Value))
	}
	return s.show("question", decode(q.Value))
}

func (s *shower) state(data json.RawMessage, ignored []string) string {
	state := decode(data)
	if fields, ok := state.(map[string]any); ok {
		maps.DeleteFunc(fields, func(name string, _ any) bool { return slices.Contains(ignored, name) })
	}
	return s.show("", state)
}

// show returns a line for each leaf of a JSON value, and for each line of a text.
func (s *shower) show(path string, value any) string {
	var out strings.Builder
	switch v := value.(type) {
	case nil:
	case map[string]any:
		// They are sorted as they read, since a key may be an id too.
		var members []string
		for name, member := range v {
			members = append(members, s.show(strings.TrimPrefix(path+"."+s.mask(name), "."), member))
		}
		slices.Sort(members)
		return strings.Join(members, "")
	case []any:
		for i, item := range v {
			out.WriteString(s.show(fmt.Sprintf("%s[%d]", path, i), item))
		}
	default:
		for line := range strings.SplitSeq(s.mask(fmt.Sprint(v)), "\n") {
			fmt.Fprintf(&out, "%s: %s\n", path, line)
		}
	}
	return out.String()
}

func encode(v any) json.RawMessage {
	data, err := calls.Marshal(v)
	if err != nil {
		return encode(err.Error())
	}
	return data
}

// decode returns what is not JSON as text.
func decode(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return string(data)
	}
	return value
}

func joinParts(parts []string) string { return strings.Join(parts, "") }

// How much of a difference is shown.
const (
	maxDiffLines = 60
	maxLineRunes = 200
)

// differs returns an error that shows how two texts differ.
func differs(what, recorded, replayed string) error {
	diff := udiff.Unified("recorded", "replayed", fold(recorded), fold(replayed))
	lines := strings.Split(strings.TrimSpace(diff), "\n")
	if more := len(lines) - maxDiffLines; more > 0 {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("and %d more lines", more))
	}
	return fmt.Errorf("%w: %s\n%s", ErrDiffers, what, strings.Join(lines, "\n"))
}

// fold breaks long lines, so that a difference far into one is not lost in the rest.
func fold(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		for piece := range slices.Chunk([]rune(strings.TrimSuffix(line, "\n")), maxLineRunes) {
			out.WriteString(string(piece) + "\n")
		}
	}
	return out.String()
}
