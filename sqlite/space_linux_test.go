package sqlite

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gyregraph/gyre/internal/ledger"
)

// onSmallDisk returns a folder on a file system of 24 MiB. Mounting one takes a process with
// its own namespaces, so the test is run again in such a child, and the parent gets "".
func onSmallDisk(t *testing.T) string {
	if dir := os.Getenv("SMALL_DISK"); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=24m"); err != nil {
			t.Skipf("mounting a small disk: %v", err)
		}
		return dir
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "SMALL_DISK="+t.TempDir())
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", output)
	}
	if err != nil || strings.Contains(string(output), "--- SKIP") {
		t.Skipf("this test needs user namespaces: %v\n%s", err, output)
	}
	return ""
}

func TestDeletingFreesADiskThatThreadsFilled(t *testing.T) {
	dir := onSmallDisk(t)
	if dir == "" {
		return
	}
	db := mustOpen(t, filepath.Join(dir, "gyre.db"))
	served := ledger.Of(db)
	must(t, turn(t.Context(), db, "kept", 100))
	var err error
	for err == nil {
		err = turn(t.Context(), db, "large", 50_000)
	}
	wantError(t, err, "disk is full")
	wantError(t, served.Ready(t.Context()), "disk is full")

	deleteThread(t, db, "large")
	must(t, served.Ready(t.Context()))
	must(t, turn(t.Context(), db, "kept", 5<<20))
	wantRows(t, db, "kept", 2)
	wantRows(t, db, "large", 0)
}

func TestDeletingFreesADiskThatAnotherProgramFilled(t *testing.T) {
	dir := onSmallDisk(t)
	if dir == "" {
		return
	}
	for _, reopen := range []bool{false, true} {
		path, junk := filepath.Join(dir, "gyre.db"), filepath.Join(dir, "junk")
		db := mustOpen(t, path)
		for range 10 {
			must(t, turn(t.Context(), db, "large", slices.Repeat([]int{50_000}, 18)...))
		}
		must(t, turn(t.Context(), db, "kept", 100_000))
		if reopen {
			must(t, db.Close())
		}
		wantError(t, os.WriteFile(junk, make([]byte, 24<<20), 0o600), "no space")
		if reopen {
			db = mustOpen(t, path)
		}
		served := ledger.Of(db)
		wantError(t, served.Ready(t.Context()), "disk is full")
		wantError(t, turn(t.Context(), db, "kept", 100), "disk is full")

		deleteThread(t, db, "large")
		must(t, served.Ready(t.Context()))
		must(t, turn(t.Context(), db, "kept", 1<<20))
		must(t, errors.Join(db.Close(), os.Remove(junk)))
	}
}
