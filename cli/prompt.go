package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/term"
)

// A prompter returns the next thing that a person enters, or io.EOF.
type prompter func(ctx context.Context, prompt string) (string, error)

// newPrompter also returns the keyboard if there is a person, who then gets line editing.
func newPrompter(in io.Reader, echo io.Writer) (prompter, *keyboard) {
	input, typed := terminalOf(in)
	screen, seen := terminalOf(echo)
	if !typed || !seen {
		return pipedLines(in), nil
	}
	keys := &keyboard{in: in}
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&pasteReader{in: bufio.NewReader(keys)}, echo}, "")
	return func(ctx context.Context, prompt string) (string, error) {
		before, err := term.MakeRaw(input)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(input, before) }()
		if width, height, err := term.GetSize(screen); err == nil && width > 0 {
			_ = editor.SetSize(width, height)
		}
		editor.SetPrompt(prompt)
		editor.SetBracketedPasteMode(true)
		defer editor.SetBracketedPasteMode(false)
		line, err := await(ctx, editor.ReadLine)
		if err != nil {
			_, _ = io.WriteString(echo, "\r\n")
		}
		return strings.ReplaceAll(line, pastedBreak, "\n"), err
	}, keys
}

func pipedLines(in io.Reader) prompter {
	budget := &io.LimitedReader{R: decoded(in)}
	buffered := bufio.NewReader(budget)
	var rest string // of a text whose lines end in a carriage return alone
	next := func() (line string, err error) {
		if rest == "" {
			budget.N = int64(maxInput)
			switch rest, err = buffered.ReadString('\n'); {
			case err != nil && budget.N == 0:
				return "", usagef("a line of standard input is longer than %v", maxInput)
			case err != nil && (rest == "" || !errors.Is(err, io.EOF)):
				return "", err
			}
		}
		line, rest, _ = strings.Cut(rest, "\r")
		return line, nil
	}
	return func(ctx context.Context, _ string) (string, error) { return await(ctx, next) }
}

// await gives up on read when ctx ends. Nothing may be read after that.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		if errors.Is(err, term.ErrPasteIndicator) {
			err = nil
		}
		return line, err
	case <-ctx.Done():
		return "", errInterrupted
	}
}

// pastedBreak stands for a line break while a message is edited.
const pastedBreak = "␤"

// A pasteReader keeps pasted lines together as one message. Otherwise each would
// be a turn, or the answer to a question that nobody has seen yet.
type pasteReader struct {
	in      *bufio.Reader
	out     bytes.Buffer
	recent  [6]byte // the last bytes, as many as a terminal's mark for a paste has
	pasting bool
}

func (r *pasteReader) Read(p []byte) (int, error) {
	for r.out.Len() == 0 || r.in.Buffered() > 0 {
		b, err := r.in.ReadByte()
		if err != nil {
			return 0, err
		}
		previous := r.recent[5]
		r.recent = [6]byte(append(r.recent[1:], b))
		switch mark := string(r.recent[:]); {
		case mark == "\x1b[200~", mark == "\x1b[201~":
			r.pasting = mark == "\x1b[200~"
			r.out.WriteByte(b)
		case !r.pasting || b != '\r' && b != '\n':
			r.out.WriteByte(b)
		case b == '\r' || previous != '\r':
			r.out.WriteString(pastedBreak)
		}
	}
	return r.out.Read(p)
}
