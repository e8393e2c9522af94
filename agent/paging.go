package agent

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent/internal/window"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

const (
	maxKeptBytes = 16 << 20 // of one result
	pageBytes    = 20_000
	maxMatches   = 50
	matchMargin  = 150 // the bytes of its line that are shown on each side of a match
)

// uncut returns a copy of a tool that gives as much of a result as is kept.
func uncut(t *tool.Tool) *tool.Tool {
	if t.MaxText() <= 0 {
		return t
	}
	return t.With(tool.MaxText(max(t.MaxText(), maxKeptBytes)))
}

// keepWhole cuts the text of a result whose message will have this ID to limit
// bytes, with a hint at how to read on. It returns the whole text, or nil if
// that was short enough.
func keepWhole(result *tool.Result, id string, limit int) any {
	text := result.Text
	if len(result.Blocks) > 0 {
		text = chat.Message{Plain: result.Text, Blocks: result.Blocks}.Text()
	}
	if limit <= 0 || len(text) <= limit {
		return nil
	}
	whole := strings.ToValidUTF8(text, "\uFFFD")
	start := tool.Result{Text: whole}
	start.Cut(limit)
	result.Text = start.Text + window.Hint(id)
	result.Blocks = slices.DeleteFunc(slices.Clone(result.Blocks), func(b chat.Block) bool { return b.Type == chat.BlockText })
	return whole
}

type readArgs struct {
	ID      string `json:"id" jsonschema:"The id that the cut result names."`
	Offset  int    `json:"offset,omitzero" jsonschema:"The byte at which to start reading or searching."`
	Pattern string `json:"pattern,omitzero" jsonschema:"A regular expression. With it you get the matches and their offsets."`
}

// readResult returns the tool with which a model reads a result that was cut.
var readResult = sync.OnceValue(func() *tool.Tool {
	const description = "Reads a page of a tool's result that was cut, or searches all of it."
	return tool.WithState(window.ReadTool, description, func(_ context.Context, s *State, args readArgs) (string, gyre.Update, error) {
		text, err := args.read(s.Messages)
		return text, nil, err
	})
})

func (a readArgs) read(messages chat.Messages) (string, error) {
	at := slices.IndexFunc(messages, func(m chat.Message) bool { return m.ID == a.ID && m.Role == chat.RoleTool })
	if at < 0 {
		return "", fmt.Errorf("the conversation has no result with the id %q", a.ID)
	}
	whole := messages[at].Text()
	if kept, ok := marksOf(&messages[at]).Artifact.(string); ok && window.HasHint(messages[at:at+1]) {
		whole = kept
	}
	if a.Offset < 0 || a.Offset > len(whole) {
		return "", fmt.Errorf("the offset must be from 0 to %d", len(whole))
	}
	from := window.RuneStart(whole, a.Offset)
	if a.Pattern == "" {
		return page(whole, from), nil
	}
	pattern, err := regexp.Compile("(?m)" + a.Pattern)
	if err != nil {
		return "", err
	}
	return search(whole, from, pattern), nil
}

func page(whole string, from int) string {
	to := window.RuneStart(whole, from+pageBytes)
	if to == len(whole) {
		return whole[from:] + "\n[This is the end of the result.]"
	}
	return fmt.Sprintf("%s\n[The result has %d bytes. Go on at the offset %d.]", whole[from:to], len(whole), to)
}

// search lists the matches from an offset on, each within its line.
func search(whole string, from int, pattern *regexp.Regexp) string {
	matches := pattern.FindAllStringIndex(whole[from:], maxMatches+1)
	if len(matches) == 0 {
		return "Nothing matches."
	}
	var out strings.Builder
	for i, match := range matches {
		at := from + match[0]
		if i == maxMatches {
			fmt.Fprintf(&out, "[There are more matches. Go on at the offset %d.]", at)
			break
		}
		before := whole[window.RuneStart(whole, at-matchMargin):at]
		before = before[strings.LastIndexByte(before, '\n')+1:]
		after, _, _ := strings.Cut(window.Head(whole[at:], 2*matchMargin), "\n")
		fmt.Fprintf(&out, "offset %d: %s%s\n", at-len(before), before, after)
	}
	return out.String()
}
