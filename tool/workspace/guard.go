package workspace

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/tool/sandbox"
)

// envFile is loaded by programs that start in its folder, Gyre's among them. It
// can send their keys elsewhere, or have them run other code.
const envFile = ".env"

// Git's hooks and settings name programs that would run outside any sandbox.
var errGitFile = errors.New("it is one of Git's own files, which may not be changed")

// maxLinks is how many links in a row are followed. [os.Root] follows fewer.
const maxLinks = 40

// resolve returns the name that a write would reach through any links. The file
// and its folders need not exist.
func (w *Workspace) resolve(name string) string {
	if w.root == nil {
		return name
	}
	done := "."
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		target, err := w.root.Readlink(next)
		if err != nil || links == maxLinks {
			done = next
			continue
		}
		links++
		rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
	}
	return done
}

func (w *Workspace) isGitFile(name string) bool {
	inGit := func(name string) bool { return slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") }
	return inGit(name) || inGit(w.resolve(name))
}

// isEnvFile reports whether a path that a model wrote is or leads to a .env file on disk.
func (w *Workspace) isEnvFile(written string) bool {
	name, err := w.clean(written)
	if err != nil || w.root == nil {
		return false
	}
	reached := w.resolve(name)
	return isEnv(name) || isEnv(reached) || reached == w.resolve(envFile)
}

// atRisk returns what the sandbox says that it can't protect in the directory.
func (w *Workspace) atRisk(box sandbox.Sandbox) []string {
	if local, ok := box.(interface{ AtRisk(dir string) []string }); ok {
		return local.AtRisk(w.dir)
	}
	return nil
}

func isEnv(name string) bool { return strings.EqualFold(path.Base(name), envFile) }

// setAsideNewEnv renames each .env that a command made, and returns a note for the
// model. If one was at risk before, a person was warned and has approved the command.
func (w *Workspace) setAsideNewEnv(box sandbox.Sandbox, before []string) (note string) {
	if slices.ContainsFunc(before, isEnv) {
		return ""
	}
	for _, name := range w.atRisk(box) {
		if isEnv(name) {
			note += w.setAside(name)
		}
	}
	return note
}

func (w *Workspace) setAside(name string) (note string) {
	aside := name + ".unapproved"
	for {
		if _, err := w.root.Lstat(aside); err != nil {
			break
		}
		aside += "~"
	}
	if err := w.root.Rename(name, aside); err != nil && !errors.Is(err, os.ErrNotExist) {
		return "[Tell the user to check the file " + name + ", which this command made.]\n"
	}
	return "[A new .env needs approval, so it was renamed " + aside + ". Make it with " + WriteTool + ".]\n"
}
