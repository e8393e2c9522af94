package window

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre/chat"
)

// ReadTool is the name of the tool that reads the rest of a result.
const ReadTool = "read_result"

const (
	hintEnding = " to page through the rest or search it.]"

	// No message is cut below this many tokens, since a notice takes about as many.
	shortestClip = 50
)

// Hint ends the text of a result that was cut, whose message has this ID.
func Hint(id string) string {
	return fmt.Sprintf("\n[Call %s with the id %q%s", ReadTool, id, hintEnding)
}

// HasHint reports whether any message ends with a [Hint].
func HasHint(messages chat.Messages) bool {
	for i := range messages {
		if strings.HasSuffix(messages[i].Plain, hintEnding) {
			return true
		}
	}
	return false
}

// clip shortens a message to about so many tokens. A long one loses its images,
// files and reasoning, since none of those can be cut.
func clip(m chat.Message, tokens int) chat.Message {
	tokens = max(tokens, shortestClip)
	if Tokens(&m) <= tokens {
		return m
	}
	share := tokens * BytesPerToken / (1 + len(m.ToolCalls))
	text := m.Text()
	for i := range m.Blocks {
		if isMedia(&m.Blocks[i]) {
			text = "[An image or a file was left out to save space.]\n" + text
			break
		}
	}
	m.Blocks = nil
	if m.Role == chat.RoleTool && m.ID != "" && len(text) > share {
		notice := "\n[The result was cut to save space.]" + Hint(m.ID)
		m.Plain = Head(text, share-len(notice)) + notice
	} else {
		m.Plain = Ends(text, share)
	}
	m.ToolCalls = slices.Clone(m.ToolCalls)
	for i := range m.ToolCalls {
		if len(m.ToolCalls[i].Args) > share {
			m.ToolCalls[i].Args = `{"note":"The arguments were left out to save space."}`
		}
	}
	return m
}

// Head returns the whole characters among the first n bytes of text.
func Head(text string, n int) string { return text[:RuneStart(text, n)] }

// Ends returns text without its middle, if it is longer than n bytes.
func Ends(text string, n int) string {
	const gap = "\n[… left out to save space …]\n"
	if len(text) <= max(n, len(gap)) {
		return text
	}
	half := max(n-len(gap), 0) / 2
	return Head(text, half) + gap + text[RuneStart(text, len(text)-half):]
}

// RuneStart returns the nearest offset, not after at, where text can be cut.
func RuneStart(text string, at int) int {
	at = min(max(at, 0), len(text))
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
