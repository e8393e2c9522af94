package workspace_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/sandbox"
)

func (s *session) asks(c chat.ToolCall, want bool) {
	s.Helper()
	_, err := s.turn(c)
	if asked := errors.As(err, new(*gyre.Paused)); asked != want || !asked && err != nil {
		s.Errorf("%s %s: %v, want a question: %t", c.Name, c.Args, err, want)
	}
}

func TestFileToolsPlantNothingThroughALink(t *testing.T) {
	w := openDir(t)
	s := newSession(t, w, w.Tools())
	s.put(".git/hooks/README", "")
	for link, target := range map[string]string{"hooks": ".git/hooks", "hook": "hooks/../hooks/pre-push", "settings": ".env"} {
		if err := os.Symlink(target, filepath.Join(w.Dir(), link)); err != nil {
			t.Skip(err)
		}
	}
	for _, name := range []string{"hooks/pre-commit", "hook"} {
		s.mentions("write_file", args{"path": name, "content": "x"}, "Git's own files")
	}
	for name, asks := range map[string]bool{".env": true, "app/.ENV": true, "settings": true, ".env.example": false} {
		s.asks(call("write_file", args{"path": name, "content": "A=b"}), asks)
	}
	s.holds(".env", "")
}

func TestACommandNeedsApprovalNearGitOrKeys(t *testing.T) {
	if err := (sandbox.Local{}).Check(); err != nil {
		t.Skip(err)
	}
	w := openDir(t)
	plain := newSession(t, w, tool.Set{w.Command(sandbox.Local{})})
	withGit := newSession(t, w, tool.Set{w.Command(sandbox.Local{Expose: []string{".git"}})})
	list := call("run_command", args{"command": "ls"})

	plain.mentions("run_command", args{"command": "echo A=b > .env"}, "renamed .env.unapproved")
	plain.holds(".env", "")
	plain.holds(".env.unapproved", "A=b\n")
	plain.asks(list, false)

	plain.put(".git/config", "")
	plain.asks(list, true)
	withGit.asks(list, false)

	plain.put(".env", "A=b")
	withGit.asks(list, true)
}

func TestGitAndKeysCountAtAnyDepth(t *testing.T) {
	if err := (sandbox.Local{}).Check(); err != nil {
		t.Skip(err)
	}
	for name, asks := range map[string]bool{
		"lib/vendored/.git/config": true,
		"lib/submodule/.git":       true,
		"services/api/.env":        true,
		"py/.env/bin/activate":     false,
		"web/node_modules/a/.env":  false,
	} {
		w := openDir(t)
		s := newSession(t, w, tool.Set{w.Command(sandbox.Local{})})
		s.mentions("run_command", args{"command": "mkdir app && echo A=b > app/.env"}, "renamed app/.env.unapproved")
		s.put(name, "")
		s.asks(call("run_command", args{"command": "ls"}), asks)
	}
}

func TestAChangeThroughALinkReplacesItsTarget(t *testing.T) {
	w, outside := openDir(t), t.TempDir()
	s := newSession(t, w, w.Tools())
	s.put("docs/real", "old")
	for link, target := range map[string]string{"link": "docs/real", "out": filepath.Join(outside, "new")} {
		if err := os.Symlink(target, filepath.Join(w.Dir(), link)); err != nil {
			t.Skip(err)
		}
	}
	reader := must(os.Open(filepath.Join(w.Dir(), "link")))
	defer reader.Close()
	s.do(call("read_file", args{"path": "link"}))
	s.gives("write_file", args{"path": "link", "content": "new"}, "Saved link.")
	s.holds("docs/real", "new")
	if seen := must(io.ReadAll(reader)); string(seen) != "old" {
		t.Errorf("the file was written in place, so a crash could leave half of it: %q", seen)
	}
	s.mentions("write_file", args{"path": "out", "content": "new"}, "escapes")
}
