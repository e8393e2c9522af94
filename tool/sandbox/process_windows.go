package sandbox

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func shell(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd.exe /d /s /c "` + script + `"`, // it doesn't unquote as other programs do
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	cmd.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
	return cmd
}

func (l Local) run(cmd *exec.Cmd) error {
	stop, err := l.start(cmd)
	defer stop()
	if err != nil {
		return err
	}
	return cmd.Wait()
}

func statusOf(state *os.ProcessState) int { return state.ExitCode() }
