//go:build unix

package workspace_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/sandbox"
)

func TestNoPathOrLinkLeavesADirectory(t *testing.T) {
	w, outside := openDir(t), t.TempDir()
	s := newSession(t, w, w.Tools())
	s.put("inside", "text")
	err := errors.Join(
		os.WriteFile(outside+"/key", []byte("hush"), 0o600),
		os.Symlink(outside, w.Dir()+"/folder"),
		os.Symlink(must(filepath.Rel(w.Dir(), outside+"/key")), w.Dir()+"/file"),
		os.Symlink(outside+"/new", w.Dir()+"/dangling"),
		os.Symlink("inside", w.Dir()+"/near"),
		syscall.Mkfifo(w.Dir()+"/pipe", 0o600),
		os.Chmod(w.Dir()+"/inside", 0o750))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{outside, outside + "/key", "folder", "folder/key", "folder/new", "file", "dangling", "pipe"} {
		for _, c := range []chat.ToolCall{
			call("read_file", args{"path": path}),
			call("list_files", args{"path": path}),
			call("glob", args{"path": path, "pattern": "*"}),
			call("grep", args{"path": path, "pattern": "hush"}),
			call("write_file", args{"path": path, "content": "x"}),
		} {
			if got := s.do(c); !got.IsError {
				t.Errorf("%s of %s gives %s", c.Name, path, got.Text())
			}
		}
	}
	s.gives("grep", args{"pattern": "hush"}, "Nothing matches.")
	if entries := must(os.ReadDir(outside)); len(entries) != 1 || string(must(os.ReadFile(outside+"/key"))) != "hush" {
		t.Errorf("outside there is now %v", entries)
	}

	for _, path := range []string{"near", "inside"} {
		s.do(call("read_file", args{"path": path}))
		s.do(call("write_file", args{"path": path, "content": "by " + path}))
		s.holds("inside", "by "+path)
	}
	if mode := must(os.Stat(w.Dir() + "/inside")).Mode(); mode != 0o750 {
		t.Errorf("the file's mode became %v", mode)
	}
}

// trusted is a sandbox that asks for no approval, whatever the system.
type trusted struct{ sandbox.Local }

func (trusted) Check() error { return nil }

func commandSession(t *testing.T, box sandbox.Sandbox) *session {
	w := openDir(t)
	return newSession(t, w, append(w.Tools(), w.Command(box)))
}

func TestCommands(t *testing.T) {
	s := commandSession(t, trusted{})
	got := s.do(call("write_file", args{"path": "f", "content": "hello"}), call("run_command", args{"command": "cat f; exit 2"}))
	if got.Text() != "Exit status 2.\nhello" || !got.IsError {
		t.Errorf("got %+v", got)
	}
	s.mentions("run_command", args{"command": "sleep 300", "timeout_seconds": 1}, "Stopped after 1s.")

	streamed := 0
	ctx := tool.OnProgress(t.Context(), func(text any) { streamed += len(text.(string)) })
	command := s.space.Command(trusted{}).With(tool.MaxText(0))
	flood := must(command.Call(ctx, nil, `{"command":"echo first; yes | head -c 5000000; echo last"}`)).Text
	if len(flood) > 600_000 || streamed == 0 || streamed > 300_000 {
		t.Errorf("%d bytes were kept and %d streamed", len(flood), streamed)
	}
	if !strings.HasPrefix(flood, "Exit status 0.\nfirst\n") || !strings.Contains(flood, "bytes are left out") || !strings.HasSuffix(flood, "last\n") {
		t.Errorf("got %.100s", flood)
	}
}

func TestACommandThatWasCutOffIsNotRunAgain(t *testing.T) {
	s := commandSession(t, trusted{})
	s.next = []chat.ToolCall{call("run_command", args{"command": "echo ran >> log; echo started; sleep 300"})}
	for event := range s.thread.Stream(t.Context(), agent.Say[state]("Go."), gyre.Events(gyre.ToolEvents)) {
		if _, started := event.Data.(agent.ToolProgress); started {
			break
		}
	}
	out := must(s.thread.Invoke(t.Context(), nil))
	if got := out.Messages[2].Text(); !strings.Contains(got, "was not run again") {
		t.Error(got)
	}
	s.holds("log", "ran\n")
}

// unconfined is a sandbox of a user's own, which only echoes.
type unconfined struct{}

func (unconfined) Check() error { return errors.New("no walls here") }

func (unconfined) Run(_ context.Context, command sandbox.Command) (int, error) {
	_, err := io.WriteString(command.Output, command.Script)
	return 0, err
}

func TestAnUnconfinedCommandNeedsApproval(t *testing.T) {
	s := commandSession(t, unconfined{})
	_, err := s.turn(call("run_command", args{"command": "make"}))
	paused, ok := errors.AsType[*gyre.Paused](err)
	if !ok || !strings.Contains(string(paused.Questions[0].Value), "no walls here") {
		t.Fatal(err)
	}
	out := must(s.thread.Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, middleware.Approval{Decision: middleware.Approved})))
	if got := out.Messages[2].Text(); got != "Exit status 0.\nmake" {
		t.Error(got)
	}
}
