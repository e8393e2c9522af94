//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// Check implements [Sandbox].
func (Local) Check() error {
	return fmt.Errorf("commands can't be confined on %s/%s", runtime.GOOS, runtime.GOARCH)
}

func (Local) mayRead(string) bool { return true }

func (Local) start(cmd *exec.Cmd) (stop func(), err error) { return func() {}, cmd.Start() }
