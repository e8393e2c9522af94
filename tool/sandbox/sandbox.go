// Package sandbox runs the shell commands that a model writes.
//
// [Local] confines them on Linux. To run them elsewhere, such as in a container,
// implement [Sandbox].
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Sandbox runs commands. It is safe for concurrent use.
type Sandbox interface {
	// Run runs a command to its end and returns its exit status. An error means
	// that it could not be run, or that ctx ended and it was stopped.
	Run(ctx context.Context, command Command) (status int, err error)

	// Check returns nil if commands are fully confined, and otherwise why not.
	// Then a person has to approve each one.
	Check() error
}

// A Command is a script for a shell.
type Command struct {
	Script string
	Dir    string    // the absolute path of the workspace, where it starts
	Output io.Writer // for standard output and standard error
}

// Local runs commands on this machine, with none of this process's variables
// but for the language and the PATH.
//
// On Linux 6.12 and later, a command can change only its workspace and a
// scratch folder, read only those and the system's programs and libraries, open
// no socket, and signal no process but its own. Elsewhere [Local.Check] fails.
type Local struct {
	// Read and Write list more files and folders that commands may use, such as
	// a compiler in the user's home.
	Read, Write []string

	// Env holds more variables, as NAME=value.
	Env []string

	// Expose holds those of the names ".git" and ".env" that commands may use
	// without approval, anywhere in the workspace. See [Local.AtRisk].
	Expose []string

	// Network lets commands use the internet, the loopback interface included.
	Network bool

	// Scratch is the commands' HOME and TMPDIR, and is made if need be. If it is
	// empty, each command gets a new one, and so builds with no cache.
	Scratch string
}

// AtRisk returns the paths within the workspace dir of what a command could misuse,
// less the names in Expose: each ".git", whose hooks and settings name programs that
// Git runs unconfined, and each ".env", which holds keys and says where they are sent.
// Landlock can't take a file out of a folder that it allows, so while there are
// any, a person has to approve each command. It does not look in node_modules.
func (l Local) AtRisk(dir string) []string {
	var paths []string
	// A folder that this process can't list is passed over.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // see above
		}
		name := strings.ToLower(entry.Name())
		// Python's virtual environments are often folders named .env.
		isRisk := path != "." && (name == ".git" || name == ".env" && !entry.IsDir())
		if isRisk && !slices.Contains(l.Expose, name) {
			paths = append(paths, path)
		}
		if entry.IsDir() && path != "." && (name == ".git" || name == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}

// Run implements [Sandbox]. The processes that the command leaves in its group
// are ended when it ends, and when this process does.
func (l Local) Run(ctx context.Context, command Command) (int, error) {
	if l.Scratch == "" {
		scratch, err := os.MkdirTemp("", "gyre-scratch-")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(scratch)
		l.Scratch = scratch
	}
	scratch, err := filepath.Abs(l.Scratch)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Join(scratch, "tmp"), 0o700); err != nil {
		return 0, err
	}
	l.Scratch = scratch
	writable := append(slices.Clip(l.Write), command.Dir, scratch)
	l.Read = notBelow(writable, l.Read)
	l.Write = notBelow(writable, writable)

	cmd := shell(ctx, command.Script)
	cmd.Dir = command.Dir
	cmd.Env = l.environment()
	// The wrapper gets the command a pipe, even if Output is a terminal or a file.
	output := io.MultiWriter(cmp.Or(command.Output, io.Discard))
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.WaitDelay = 200 * time.Millisecond // a process in the background may hold the output open
	err = l.run(cmd)
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err == nil, exited, errors.Is(err, exec.ErrWaitDelay):
		return statusOf(cmd.ProcessState), nil
	}
	return 0, fmt.Errorf("starting the command: %w", err)
}

// notBelow returns the paths that lie below none of the writable folders. The
// others are allowed anyway, and a command could swap one for a link to anywhere.
func notBelow(writable, paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(writable, func(folder string) bool { return isBelow(folder, path) })
	})
}

func isBelow(folder, path string) bool {
	folder, _ = filepath.Abs(folder) // a failure makes Rel fail too
	path, _ = filepath.Abs(path)
	rest, err := filepath.Rel(folder, path)
	return err == nil && rest != "." && filepath.IsLocal(rest)
}

var inherited = []string{"LANG", "LC_ALL", "TZ", "SYSTEMROOT", "SYSTEMDRIVE", "PATHEXT", "COMSPEC"}

func (l Local) environment() []string {
	temp := filepath.Join(l.Scratch, "tmp")
	// A shell would find a program that it may not run, and look no further.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !l.mayRead(dir) })
	env := []string{
		"PATH=" + strings.Join(path, string(filepath.ListSeparator)),
		"HOME=" + l.Scratch, "USERPROFILE=" + l.Scratch, "LOCALAPPDATA=" + l.Scratch,
		"TMPDIR=" + temp, "TEMP=" + temp,
		"TERM=dumb", "NO_COLOR=1",
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return append(env, l.Env...)
}
