package workspace

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/gyregraph/gyre"
)

// A diskFolder is a directory.
type diskFolder struct{ root *os.Root }

func (d diskFolder) close() { _ = d.root.Close() }

func (d diskFolder) enter(name string) (folder, error) {
	// The dot makes the name a folder's, so that a named pipe is not waited for.
	root, err := d.root.OpenRoot(name + "/.")
	return diskFolder{root}, err
}

func (d diskFolder) list() ([]entry, error) {
	dir, err := d.root.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	found, err := dir.ReadDir(-1)
	entries := make([]entry, len(found))
	for i, e := range found {
		entries[i] = entry{e.Name(), e.Type()}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, err
}

func (d diskFolder) read(name string, buffer []byte) ([]byte, error) {
	// Opening a named pipe would otherwise wait for a writer.
	file, err := d.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fileError(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, fileError(name, err)
	case info.IsDir():
		return nil, fileError(name, errIsFolder)
	case !info.Mode().IsRegular():
		return nil, fileError(name, errors.New("it is not a regular file"))
	case info.Size() > maxFile:
		return nil, fileError(name, errHuge)
	}
	content := bytes.NewBuffer(buffer[:0])
	content.Grow(int(info.Size()) + bytes.MinRead)
	_, err = content.ReadFrom(io.LimitReader(file, info.Size()))
	return content.Bytes(), err
}

// write replaces a file in one step, so that a crash leaves the old or the new.
func (d diskFolder) write(name string, data []byte) (gyre.Update, error) {
	old, err := d.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := d.root.MkdirAll(path.Dir(name), 0o777); err != nil {
			return nil, fileError(name, err)
		}
	case err != nil:
		return nil, fileError(name, err)
	case old.Mode().Perm()&0o200 == 0:
		return nil, fileError(name, errors.New("it is read-only"))
	}
	temporary := path.Join(path.Dir(name), ".gyre-"+digest(append([]byte(name), data...)))
	_ = d.root.Remove(temporary) // a crash may have left it
	err = d.create(temporary, data, old)
	if err == nil {
		err = d.root.Rename(temporary, name)
	}
	if err != nil {
		_ = d.root.Remove(temporary) // it may not exist
		return nil, fileError(name, err)
	}
	return nil, nil
}

// create writes a new file, with the permissions of old if that is not nil.
func (d diskFolder) create(name string, data []byte, old fs.FileInfo) error {
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	if old != nil {
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}
