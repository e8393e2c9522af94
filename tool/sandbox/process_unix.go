//go:build unix

package sandbox

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// prelude runs before each script, with a pipe from this process as its file 3.
// It waits there for a line, and leaves a watcher that ends the process group
// once the pipe is closed, as it is when this process is killed.
const prelude = `read -r line <&3 || exit 126
( (read -r line; kill -KILL 0) <&3 >/dev/null 2>&1 & )
shell=$(command -v bash) || shell=/bin/sh
exec "$shell" -c "$1" 3<&-`

func shell(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", prelude, "sh", script)
	// A session of its own is a process group that has no terminal to type into.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (l Local) run(cmd *exec.Cmd) error {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ours.Close()
	cmd.ExtraFiles = []*os.File{theirs}
	stop, err := l.start(cmd)
	defer stop()
	_ = theirs.Close() // the command has its own copy
	if err != nil {
		return err
	}
	_, _ = ours.WriteString("\n") // this fails only if the command was stopped, which Wait reports
	return cmd.Wait()
}

// statusOf reports an end by a signal as shells do.
func statusOf(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
