package workspace_test

import (
	"strings"
	"testing"

	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/sandbox"
)

func TestInputPastTheLimits(t *testing.T) {
	onBoth(t, func(s *session) {
		s.put("a.txt", strings.Repeat("a\n", 100_000))
		s.put(strings.Repeat("a", 200), "")
		s.put(".gitignore", strings.Repeat("*a", 60)+"b\n"+strings.Repeat("**/", 60)+"b\n"+strings.Repeat("{,}", 60)+"b\n")
		s.mentions("glob", args{"pattern": strings.Repeat("{,}", 60) + "x"}, "more than 1024 patterns")
		s.mentions("grep", args{"pattern": "a", "glob": strings.Repeat("{a,", 60) + strings.Repeat("}", 60)}, "more than 1024 patterns")
		s.gives("glob", args{"pattern": "*.{c,h,go,md,txt}"}, "a.txt")
		s.gives("glob", args{"pattern": strings.Repeat("*a", 60) + "b"}, "No file matches.")
		s.mentions("grep", args{"pattern": "((a{1000}){1000}){1000}"}, "invalid repeat count")
		s.mentions("grep", args{"pattern": strings.Repeat("(", 5000) + strings.Repeat(")", 5000)}, "Error")
		s.mentions("grep", args{"pattern": "a"}, "These are the first 200")
		s.mentions("read_file", args{"path": "a.txt", "offset": 1<<32 - 1, "limit": 1<<32 - 1}, "only 100000 lines")
		s.mentions("edit_file", args{"path": "a.txt", "old_text": "a", "new_text": strings.Repeat("b", 100_000), "replace_all": true}, "16 MiB")
	})
}

func TestEndlessOutputIsBounded(t *testing.T) {
	if err := (sandbox.Local{}).Check(); err != nil {
		t.Skip(err)
	}
	w := openDir(t)
	s := newSession(t, w, tool.Set{w.Command(sandbox.Local{})})
	result := s.do(call("run_command", args{"command": "yes | tr -d '\\n'", "timeout_seconds": 1}))
	if size := len(result.Text()) + len(result.Extra); !strings.Contains(result.Text(), "Stopped after 1s") || size > 1<<20 {
		t.Errorf("got %d bytes: %.80s", size, result.Text())
	}
}
