// Package workspace gives an agent files: tools to list, read, write, edit and
// search them, and one to run commands on them.
//
// The files are those of a directory, from [Open], or are kept in the thread,
// from [InThread]. Either way the graph's state must embed [FileState].
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gyregraph/gyre"
)

// FileState is what a workspace keeps in a thread.
type FileState struct {
	// Files are the files of a workspace from [InThread].
	Files Files `json:"files,omitzero" gyre:"append"`

	// Seen has a digest of each file as the model last read or wrote it.
	Seen map[string]string `json:"files_seen,omitzero" gyre:"merge,private"`
}

// A Workspace is a tree of files. It is safe for concurrent use, by any number of threads.
type Workspace struct {
	root *os.Root // nil if the files are in the thread
	dir  string

	// changing is held from checking a directory's file to replacing it.
	changing sync.Mutex
}

// Open returns the workspace in a directory. No path or link leads out of it.
func Open(dir string) (*Workspace, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	return &Workspace{root: root, dir: dir}, nil
}

// InThread returns the workspace whose files are each thread's [FileState.Files].
// They are forked, rewound and deleted with the thread, and never touch a disk
// but as part of it.
func InThread() *Workspace { return &Workspace{} }

// Dir returns the absolute path of the directory, or nothing if there is none.
func (w *Workspace) Dir() string { return w.dir }

// FS returns the directory's files, with the same bounds, or nil if there is no directory.
func (w *Workspace) FS() fs.FS {
	if w.root == nil {
		return nil
	}
	return w.root.FS()
}

// Close releases the directory.
func (w *Workspace) Close() error {
	if w.root == nil {
		return nil
	}
	return w.root.Close()
}

// ReadText returns the text of a file as a thread with state s sees it, in
// UTF-8 and with line feeds.
func (w *Workspace) ReadText(s *FileState, name string) (string, error) {
	name, err := w.clean(name)
	if err != nil {
		return "", err
	}
	data, err := w.files(s).read(name, nil)
	if err != nil {
		return "", err
	}
	doc, err := decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return hideKeys(withLineFeeds(doc.text)), nil
}

// A folder is the tree of files, or a part of it. Names are clean, relative
// and separated by slashes.
type folder interface {
	// list returns the folder's own entries, sorted by name.
	list() ([]entry, error)
	// enter returns a folder below, which the caller closes.
	enter(name string) (folder, error)
	// read returns a file's bytes, in buffer if they fit there.
	read(name string, buffer []byte) ([]byte, error)
	// write makes or replaces a file, by itself or through the update.
	write(name string, data []byte) (gyre.Update, error)
	close()
}

type entry struct {
	name string
	kind fs.FileMode // zero for a regular file
}

// maxFile is the size of the largest file that the tools read or write.
const maxFile = 16 << 20

var (
	errHuge     = fmt.Errorf("it is over %d MiB, which is too large for the file tools", maxFile>>20)
	errIsFolder = errors.New("it is a folder")
)

// files returns the top folder, which is not to be closed.
func (w *Workspace) files(s *FileState) folder {
	if w.root != nil {
		return diskFolder{w.root}
	}
	return newThreadFolder(s)
}

// clean turns a path that a model wrote into a name for a folder's methods.
func (w *Workspace) clean(written string) (string, error) {
	name := filepath.ToSlash(written)
	if w.root == nil {
		name = strings.TrimLeft(name, "/")
	} else if inside, err := filepath.Rel(w.dir, written); err == nil {
		name = filepath.ToSlash(inside)
	}
	name = path.Clean(name)
	if !fs.ValidPath(name) || !filepath.IsLocal(name) || strings.ContainsRune(name, 0) {
		return "", fmt.Errorf("%q is not a path inside the workspace; give one relative to its top", written)
	}
	return name, nil
}
