package workspace

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/tool"
)

// A rewrite is the arguments of a tool that changes a file.
type rewrite interface {
	file() string
	// apply returns the file's new text. The document is nil if there is no such file.
	apply(doc *document) (string, error)
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (a writeArgs) file() string { return a.Path }

func (a writeArgs) apply(doc *document) (string, error) {
	if doc == nil {
		return a.Content, nil
	}
	return doc.adapt(a.Content), nil
}

type editArgs struct {
	Path       string `json:"path"`
	OldText    string `json:"old_text" jsonschema:"The exact text to replace, without line numbers."`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence. Otherwise there must be exactly one."`
}

func (a editArgs) file() string { return a.Path }

func (a editArgs) apply(doc *document) (string, error) {
	if doc == nil {
		return "", fs.ErrNotExist
	}
	return doc.replace(a.OldText, a.NewText, a.ReplaceAll)
}

// A change is a rewrite that was found to be possible.
type change struct {
	name          string
	target        string // where the name leads through any links, which must stay
	before, after string // as texts
	data          []byte // to write
	needless      bool   // the file holds that already
}

var (
	errUnread  = errors.New("read it before you change it")
	errChanged = errors.New("it has changed since you read it; read it again")
)

// plan works out what a rewrite would do, or why it must not be done.
func (w *Workspace) plan(files folder, s *FileState, r rewrite) (change, error) {
	name, err := w.clean(r.file())
	if err != nil {
		return change{}, err
	}
	if w.isGitFile(name) {
		return change{}, fileError(name, errGitFile)
	}
	old, err := files.read(name, nil)
	var c change
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.after, err = r.apply(nil)
		c.data = []byte(c.after)
	case err != nil:
		return change{}, err
	default:
		c, err = planOver(old, s.Seen[name], r)
	}
	if err == nil && len(c.data) > maxFile {
		err = errHuge
	}
	if err != nil {
		return change{}, fileError(name, err)
	}
	c.name = name
	c.target = w.resolve(name)
	return c, nil
}

// planOver plans for a file that holds old, and whose digest the model knows as seen.
func planOver(old []byte, seen string, r rewrite) (change, error) {
	doc, err := decode(old)
	if err != nil {
		return change{}, err
	}
	c := change{before: doc.text}
	c.after, err = r.apply(&doc)
	if err == nil {
		c.data, err = doc.encode(c.after)
	}
	c.needless = err == nil && bytes.Equal(c.data, old)
	switch {
	case c.needless:
		return c, nil
	case seen == "":
		return change{}, errUnread
	case seen != digest(old):
		return change{}, errChanged
	case strings.Count(c.after, hiddenKey) > strings.Count(c.before, hiddenKey) && hideKeys(c.before) != c.before:
		return change{}, errors.New("that would overwrite a key that is hidden from you; edit only the other lines")
	}
	return c, err
}

// rewriteFile returns the function of a tool that changes a file.
func rewriteFile[R rewrite](w *Workspace) func(context.Context, *FileState, R) (string, gyre.Update, error) {
	return func(ctx context.Context, s *FileState, r R) (string, gyre.Update, error) {
		if w.root != nil {
			return w.rewriteOnDisk(ctx, s, r)
		}
		files := w.files(s)
		c, err := w.plan(files, s, r)
		if err != nil {
			return "", nil, err
		}
		return c.save(files, s)
	}
}

// A savedFile is what a call was about to write.
type savedFile struct{ Name, Digest string }

// rewriteOnDisk journals a change before it makes it. A call that a crash cut off
// then knows its own work, and does not take it for someone else's change.
func (w *Workspace) rewriteOnDisk(ctx context.Context, s *FileState, r rewrite) (string, gyre.Update, error) {
	journal, earlier, err := gyre.OpenJournal[savedFile](ctx, "saving")
	if err != nil {
		return "", nil, tool.Fatal(err)
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	files := w.files(s)
	for _, saved := range earlier {
		if data, err := files.read(saved.Name, nil); err == nil && digest(data) == saved.Digest {
			return "Saved " + saved.Name + ".", s.see(saved.Name, data), nil
		}
	}
	c, err := w.plan(files, s, r)
	if err != nil {
		return "", nil, err
	}
	if err := journal.Add(savedFile{c.name, digest(c.data)}, nil); err != nil {
		return "", nil, tool.Fatal(err)
	}
	return c.save(files, s)
}

func (c change) save(files folder, s *FileState) (string, gyre.Update, error) {
	if c.needless {
		return c.name + " holds that already.", s.see(c.name, c.data), nil
	}
	update, err := files.write(c.target, c.data)
	if err != nil {
		return "", nil, err
	}
	return "Saved " + c.name + ".", gyre.Updates{update, s.see(c.name, c.data)}, nil
}

// diff shows the change as a unified diff. A lone carriage return is spelled
// out, since it ends a line for some compilers but not on the screen.
func (c change) diff() string {
	diff := udiff.Unified("a/"+c.name, "b/"+c.name, withLineFeeds(c.before), withLineFeeds(c.after))
	return hideKeys(strings.ReplaceAll(diff, "\r", `\r`))
}
