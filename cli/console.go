package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
)

// A style is the parameter of a terminal's escape sequence for colour.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// A console writes for people. Whatever it is given stays text.
type console struct {
	w       io.Writer
	colour  bool
	midLine bool
	err     error // of the first write that failed
}

func newConsole(w io.Writer) *console {
	_, terminal := terminalOf(w)
	return &console{w: w, colour: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func terminalOf(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func (c *console) write(s style, text string) {
	if text = harmless(text); text == "" || c.err != nil {
		return
	}
	c.midLine = !strings.HasSuffix(text, "\n")
	if c.colour && s != plain {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	_, c.err = io.WriteString(c.w, text)
}

func (c *console) endLine() {
	if c.midLine {
		c.write(plain, "\n")
	}
}

func (c *console) line(s style, format string, args ...any) {
	c.endLine()
	c.write(s, fmt.Sprintf(format, args...))
	c.write(plain, "\n")
}

func (c *console) failure(err error) {
	c.line(red, "Error: %s", clip(err.Error(), 10_000)) // it may quote input of any length
	if panicked, ok := errors.AsType[*gyre.PanicError](err); ok {
		c.line(dim, "%s", bytes.TrimSpace(panicked.Stack))
	}
}

// harmless spells out the characters with which text could drive a terminal or
// disguise itself, as in a call that awaits approval. The result is JSON if the text was.
func harmless(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\r':
		case r == '\n', r == '\t', !unicode.IsControl(r) && !isBidiOverride(r):
			b.WriteRune(r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// isBidiOverride leaves out the mere marks of direction, which ordinary text has.
func isBidiOverride(r rune) bool { return r > '\u200f' && unicode.Is(unicode.Bidi_Control, r) }

// brief fits text on part of one line.
func brief(text string) string { return strings.Join(strings.Fields(clip(text, 120)), " ") }

func clip(text string, characters int) string {
	short := fmt.Sprintf("%.*s", characters, text)
	if len(short) < len(text) {
		short += "…"
	}
	return short
}

// describe returns a string as it is, and any other value as JSON if it can be.
func describe(value any) string {
	data, err := codec.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	if text := ""; data[0] == '"' && codec.Unmarshal(data, &text) == nil {
		return text
	}
	return string(data)
}

// printJSON writes a value on one line, or indented.
func printJSON(w io.Writer, value any, indented bool) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	if indented {
		var b bytes.Buffer
		if err := json.Indent(&b, data, "", "  "); err != nil {
			return err
		}
		data = b.Bytes()
	}
	_, err = fmt.Fprintln(w, harmless(string(data)))
	return err
}
