package workspace

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre"
)

// Files are what was written to a thread's files, oldest first. Being a list that
// only grows, it costs the thread each edit and never a file again. Add to it with
// [gyre.Append], and get a file as it is now with [Files.Read].
type Files []Write

// A Write makes or replaces a file, or a part of one.
type Write struct {
	Path string `json:"path"` // such as "src/main.go"

	// The content is a text in UTF-8, or any other bytes.
	Text   string `json:"text,omitzero"`
	Base64 string `json:"base64,omitzero"`

	// Part, if set, says which of the file's bytes the content replaces.
	Part *Part `json:"part,omitzero"`
}

// A Part is the bytes from Start up to End.
type Part struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Paths returns the paths of the files, sorted.
func (f Files) Paths() []string { return slices.Sorted(maps.Keys(f.byPath())) }

// Read returns a file's content, or an error that is [fs.ErrNotExist].
func (f Files) Read(path string) ([]byte, error) { return replay(path, f.byPath()[rooted(path)], nil) }

// byPath returns for each file the writes since it was last replaced.
func (f Files) byPath() map[string][]Write {
	files := map[string][]Write{}
	for _, w := range f {
		switch name := rooted(w.Path); {
		case name == "":
		case w.Part == nil:
			files[name] = []Write{w}
		default:
			files[name] = append(files[name], w)
		}
	}
	return files
}

// rooted cleans a path that a client wrote, to which "/a" and "./a" are "a".
func rooted(name string) string { return path.Clean("/" + name)[1:] }

func replay(name string, writes []Write, buffer []byte) ([]byte, error) {
	if len(writes) == 0 {
		return nil, fileError(name, fs.ErrNotExist)
	}
	data := buffer[:0]
	for _, w := range writes {
		content, err := base64.StdEncoding.AppendDecode([]byte(w.Text), []byte(w.Base64))
		if err != nil {
			return nil, fileError(name, err)
		}
		part := Part{End: len(data)}
		if w.Part != nil {
			part = *w.Part
		}
		if part.Start < 0 || part.Start > part.End || part.End > len(data) {
			return nil, fileError(name, errors.New("a write names a part that the file does not have"))
		}
		data = slices.Replace(data, part.Start, part.End, content...)
	}
	return data, nil
}

// difference returns the write that turns before into after. A replacement of
// every byte lets readers skip the earlier writes.
func difference(name string, before, after []byte) Write {
	shorter := min(len(before), len(after))
	start := 0
	for start < shorter && before[start] == after[start] {
		start++
	}
	kept := 0 // bytes at the end
	for start+kept < shorter && before[len(before)-kept-1] == after[len(after)-kept-1] {
		kept++
	}
	w := Write{Path: name}
	if start+kept > 0 {
		w.Part = &Part{Start: start, End: len(before) - kept}
	}
	if content := after[start : len(after)-kept]; utf8.Valid(content) {
		w.Text = string(content)
	} else {
		w.Base64 = base64.StdEncoding.EncodeToString(content)
	}
	return w
}

// A threadFolder is the files in a state whose paths have a prefix.
type threadFolder struct {
	state  *FileState
	files  map[string][]Write
	paths  []string // of all files, sorted
	prefix string   // empty, or ending in a slash
}

func newThreadFolder(s *FileState) threadFolder {
	files := s.Files.byPath()
	return threadFolder{state: s, files: files, paths: slices.Sorted(maps.Keys(files))}
}

func (threadFolder) close() {}

// under returns the paths that start with a prefix that is empty or ends in a slash.
func (t threadFolder) under(prefix string) []string {
	if prefix == "" {
		return t.paths
	}
	from, _ := slices.BinarySearch(t.paths, prefix)
	to, _ := slices.BinarySearch(t.paths, strings.TrimSuffix(prefix, "/")+"0") // which follows the slash
	return t.paths[from:to]
}

func (t threadFolder) enter(name string) (folder, error) {
	if name == "." {
		return t, nil
	}
	t.prefix += name + "/"
	if len(t.under(t.prefix)) == 0 {
		return nil, fs.ErrNotExist
	}
	return t, nil
}

func (t threadFolder) list() ([]entry, error) {
	var entries []entry
	for _, file := range t.under(t.prefix) {
		name, _, deeper := strings.Cut(file[len(t.prefix):], "/")
		if deeper {
			entries = append(entries, entry{name, fs.ModeDir})
		} else {
			entries = append(entries, entry{name: name})
		}
	}
	entries = slices.Compact(entries)
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

func (t threadFolder) read(name string, buffer []byte) ([]byte, error) {
	writes := t.files[t.prefix+name]
	if writes == nil && (name == "." || len(t.under(t.prefix+name+"/")) > 0) {
		return nil, fileError(name, errIsFolder)
	}
	data, err := replay(name, writes, buffer)
	if len(data) > maxFile {
		return nil, fileError(name, errHuge)
	}
	return data, err
}

func (t threadFolder) write(name string, data []byte) (gyre.Update, error) {
	before, _ := t.read(name, nil) // nothing, if the file is new
	name = t.prefix + name
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		if t.files[above] != nil {
			return nil, fileError(above, errors.New("it is a file, not a folder"))
		}
	}
	return gyre.Append(&t.state.Files, difference(name, before, data)), nil
}
