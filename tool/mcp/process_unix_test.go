//go:build unix

package mcp_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/tool/mcp"
)

func TestAServerHasItsOwnGroupAndIsRestarted(t *testing.T) {
	dir := t.TempDir()
	tools := connect(t, mcp.Server{Command: "sh", Args: []string{"-c", `echo $$ > pid; exec "$0"`, testenv.Program(t, everything)}, Dir: dir})
	text, _ := os.ReadFile(filepath.Join(dir, "pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	if group, err := syscall.Getpgid(pid); group != pid {
		t.Errorf("process %d is in group %d: %v", pid, group, err)
	}

	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	// Calls fail until its end has been noticed.
	for range 1200 {
		if _, err = find(t, tools, "echo").Call(t.Context(), nil, `{"message":"hi"}`); err == nil {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Error(err)
}
