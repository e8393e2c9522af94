package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// The limits on what one call shows.
const (
	defaultLines = 2000
	maxLine      = 2000 // characters
	maxShown     = 40_000
	maxEntries   = 1000
)

type listArgs struct {
	Path string `json:"path,omitempty" jsonschema:"The folder. By default the top of the workspace."`
}

func (w *Workspace) listFiles(_ context.Context, s *FileState, args listArgs) (string, gyre.Update, error) {
	name, err := w.clean(args.Path)
	if err != nil {
		return "", nil, err
	}
	dir, err := w.files(s).enter(name)
	if err != nil {
		return "", nil, fmt.Errorf("%s is not a folder in the workspace", name)
	}
	defer dir.close()
	entries, err := dir.list()
	if err != nil {
		return "", nil, fileError(name, err)
	}
	var lines []string
	for _, e := range entries {
		if e.kind.IsDir() {
			e.name += "/"
		}
		lines = append(lines, e.name)
	}
	return firstOf(lines, maxEntries, "The folder is empty."), nil, nil
}

// firstOf joins up to limit lines, and says if there are more or none.
func firstOf(lines []string, limit int, none string) string {
	switch {
	case len(lines) == 0:
		return none
	case len(lines) > limit:
		return strings.Join(lines[:limit], "\n") + fmt.Sprintf("\n[These are the first %d. Narrow the search for the rest.]", limit)
	}
	return strings.Join(lines, "\n")
}

type readArgs struct {
	Path   string `json:"path"`
	Offset uint32 `json:"offset,omitempty" jsonschema:"The first line to show, counting from 1."`
	Limit  uint32 `json:"limit,omitempty" jsonschema:"How many lines to show."`
}

func (w *Workspace) readFile(_ context.Context, s *FileState, args readArgs) (tool.Result, gyre.Update, error) {
	name, err := w.clean(args.Path)
	if err != nil {
		return tool.Result{}, nil, err
	}
	files := w.files(s)
	data, err := files.read(name, nil)
	if err != nil {
		return tool.Result{}, nil, err
	}
	seen := s.see(name, data)
	switch kind := http.DetectContentType(data); kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return tool.Result{Blocks: []chat.Block{chat.Image(kind, data)}}, seen, nil
	case "application/pdf":
		return tool.Result{Blocks: []chat.Block{chat.File(path.Base(name), kind, data)}}, seen, nil
	}
	doc, err := decode(data)
	if err != nil {
		return tool.Result{Text: fmt.Sprintf("[%s is a binary file of %d bytes.]", name, len(data))}, seen, nil
	}
	text := numbered(hideKeys(doc.text), max(int(args.Offset), 1), cmp.Or(int(args.Limit), defaultLines))
	return tool.Result{Text: text + s.unreadInstructions(files, name)}, seen, nil
}

// numbered shows some lines of a text, each after its number.
func numbered(text string, first, limit int) string {
	var out strings.Builder
	total, last := 0, 0
	for line := range strings.Lines(text) {
		total++
		if total >= first && total-first < limit && out.Len() < maxShown {
			fmt.Fprintf(&out, "%d\t%s\n", total, shorten(line, maxLine))
			last = total
		}
	}
	switch {
	case total == 0:
		return "[The file is empty.]"
	case last == 0:
		return fmt.Sprintf("[The file has only %d lines.]", total)
	case last < total:
		fmt.Fprintf(&out, "[The file has %d lines. Go on with offset %d.]", total, last+1)
	}
	return out.String()
}

// shorten returns a line without its end, and cut after some characters.
func shorten(line string, characters int) string {
	line = strings.TrimRight(line, "\r\n")
	if len(line) <= characters {
		return line
	}
	start := fmt.Sprintf("%.*s", characters, line)
	if len(start) == len(line) {
		return line
	}
	return fmt.Sprintf("%s[%d more bytes]", start, len(line)-len(start))
}

// InstructionsFile is the file in which a project tells agents how to work on
// the folder that it is in.
const InstructionsFile = "AGENTS.md"

// unreadInstructions points the model to those between the top and a file.
func (s *FileState) unreadInstructions(files folder, name string) string {
	var notes string
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		instructions := path.Join(dir, InstructionsFile)
		if instructions == name || s.Seen[instructions] != "" {
			continue
		}
		if _, err := files.read(instructions, nil); err == nil {
			notes += fmt.Sprintf("\n[%s has instructions for this folder. Read it before you change anything here.]", instructions)
		}
	}
	return notes
}

// see returns the update that records what the model knows a file to hold.
func (s *FileState) see(name string, data []byte) gyre.Update {
	return gyre.Add(&s.Seen, map[string]string{name: digest(data)})
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// fileError words an error for a model, which has no use for the system call's name.
func fileError(name string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fs.ErrNotExist
	}
	return fmt.Errorf("%s: %w", name, err)
}
