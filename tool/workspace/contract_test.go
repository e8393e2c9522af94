package workspace_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

func edit(path, old, text string) args { return args{"path": path, "old_text": old, "new_text": text} }

func TestWriteListAndRead(t *testing.T) {
	onBoth(t, func(s *session) {
		s.gives("list_files", nil, "The folder is empty.")
		s.gives("write_file", args{"path": "./src/a.go", "content": "one\ntwo\nthree"}, "Saved src/a.go.")
		s.gives("write_file", args{"path": s.space.Dir() + "/src.txt", "content": ""}, "Saved src.txt.")
		s.gives("list_files", nil, "src/\nsrc.txt")
		s.gives("list_files", args{"path": "src/"}, "a.go")
		s.gives("read_file", args{"path": "src/a.go"}, "1\tone\n2\ttwo\n3\tthree\n")
		s.gives("read_file", args{"path": "src/a.go", "offset": 2, "limit": 1}, "2\ttwo\n[The file has 3 lines. Go on with offset 3.]")
		s.gives("read_file", args{"path": "src/a.go", "offset": 9}, "[The file has only 3 lines.]")
		s.gives("read_file", args{"path": "src.txt"}, "[The file is empty.]")

		s.mentions("read_file", args{"path": "b.go"}, "b.go: file does not exist")
		s.mentions("read_file", args{"path": "src"}, "src: it is a folder")
		s.mentions("list_files", args{"path": "src.txt"}, "not a folder")
		s.mentions("write_file", args{"path": "src", "content": ""}, "it is a folder")
		s.mentions("write_file", args{"path": "src.txt/b", "content": ""}, "Error: ")
		s.mentions("write_file", args{"path": "src/../../b", "content": ""}, "not a path inside the workspace")
		s.mentions("write_file", args{"path": ".Git/hooks/pre-commit", "content": ""}, "Git's own")

		s.put("src/AGENTS.md", "Use tabs.")
		s.mentions("read_file", args{"path": "src/a.go"}, "src/AGENTS.md has instructions")
		s.do(call("read_file", args{"path": "src/AGENTS.md"}))
		s.gives("read_file", args{"path": "src/a.go", "offset": 3}, "3\tthree\n")
	})
}

func TestFilesThatAreNotShownAsText(t *testing.T) {
	const key = "sk-0123456789abcdef"
	t.Setenv("SOME_API_KEY", key)
	onBoth(t, func(s *session) {
		s.put("a.png", "\x89PNG\r\n\x1a\n\x00")
		if got := s.do(call("read_file", args{"path": "a.png"})).Blocks; len(got) != 1 || got[0].Type != chat.BlockImage {
			s.Errorf("an image gives %+v", got)
		}
		s.put("a.out", "\x7fELF\x00word")
		s.gives("read_file", args{"path": "a.out"}, "[a.out is a binary file of 9 bytes.]")
		s.mentions("edit_file", edit("a.out", "word", ""), "binary")
		s.gives("grep", args{"pattern": "word"}, "Nothing matches.")

		s.put("long", strings.Repeat("é", 2010)+"\n"+strings.Repeat("line\n", 3000))
		s.mentions("read_file", args{"path": "long"}, "é[20 more bytes]\n")
		s.mentions("read_file", args{"path": "long"}, "Go on with offset 2001")

		s.put(".env", "SOME_API_KEY="+key+"\n")
		s.gives("read_file", args{"path": ".env"}, "1\tSOME_API_KEY=[hidden key]\n")
		s.gives("grep", args{"pattern": "SOME"}, ".env:1:SOME_API_KEY=[hidden key]")
		s.mentions("write_file", args{"path": ".env", "content": "SOME_API_KEY=[hidden key]\nA=1\n"}, "would overwrite a key")

		s.put("huge", strings.Repeat("x", 16<<20+1))
		s.mentions("read_file", args{"path": "huge"}, "over 16 MiB")
		s.mentions("grep", args{"pattern": "SOME"}, "1 file(s) over 16 MiB were not searched")
	})
}

func TestEditsKeepLineEndsAndEncoding(t *testing.T) {
	onBoth(t, func(s *session) {
		for name, c := range map[string]struct{ before, after string }{
			"lf":      {"a\né\nb\nz", "a\nü\nc\nd\nz"},
			"crlf":    {"a\r\né\r\nb\r\n", "a\r\nü\r\nc\r\nd\r\n"},
			"cr":      {"a\ré\rb\r", "a\rü\rc\rd\r"},
			"mixed":   {"a\r\né\r\nb\nz\n", "a\r\nü\nc\nd\nz\n"},
			"bom":     {"\ufeffa\né\nb", "\ufeffa\nü\nc\nd"},
			"windows": {"\x80\n\xe9\nb", "\x80\n\xfc\nc\nd"},
			"latin":   {"\x81\n\xe9\nb", "\x81\n\xfc\nc\nd"},
			"utf16le": {"\xff\xfe\n\x00\xe9\x00\n\x00b\x00", "\xff\xfe\n\x00\xfc\x00\n\x00c\x00\n\x00d\x00"},
			"utf16be": {"\xfe\xff\x00\n\x00\xe9\x00\n\x00b", "\xfe\xff\x00\n\x00\xfc\x00\n\x00c\x00\n\x00d"},
		} {
			s.put(name, c.before)
			s.mentions("read_file", args{"path": name}, "\n2\té\n3\tb\n")
			s.gives("grep", args{"pattern": "^É$", "ignore_case": true, "path": name}, name+":2:é")
			s.gives("edit_file", edit(name, "é\nb", "ü\nc\nd"), "Saved "+name+".")
			s.holds(name, c.after)
		}
		s.mentions("edit_file", edit("windows", "c", "猫"), "it is in Windows-1252")
		s.do(call("write_file", args{"path": "crlf", "content": "x\ny\n"}))
		s.holds("crlf", "x\r\ny\r\n")
	})
}

func TestAChangeNeedsTheFileAsItWasRead(t *testing.T) {
	onBoth(t, func(s *session) {
		s.put("f", "aaa b b")
		s.mentions("edit_file", edit("f", "aaa", "x"), "read it before")
		s.mentions("write_file", args{"path": "f", "content": "x"}, "read it before")
		s.gives("write_file", args{"path": "f", "content": "aaa b b"}, "f holds that already.")
		s.mentions("edit_file", edit("f", "b", "x"), "more than once")
		s.mentions("edit_file", edit("f", "aa", "x"), "more than once")
		s.mentions("edit_file", edit("f", "c", "x"), "is not in it")
		s.mentions("edit_file", edit("f", "", "x"), "is empty")
		s.mentions("edit_file", edit("g", "a", "x"), "does not exist")
		s.do(call("edit_file", args{"path": "f", "old_text": "b", "new_text": "bb", "replace_all": true}))
		s.holds("f", "aaa bb bb")

		s.put("f", "aaa, by a person")
		s.mentions("edit_file", edit("f", "aaa", "x"), "has changed since you read it")
		s.mentions("write_file", args{"path": "f", "content": "x"}, "has changed since you read it")
		s.holds("f", "aaa, by a person")
	})
}

func TestTheCallsOfOneReplyBuildOnEachOther(t *testing.T) {
	onBoth(t, func(s *session) {
		got := s.do(
			call("write_file", args{"path": "f", "content": "one two"}),
			call("edit_file", edit("f", "one", "three")),
			call("edit_file", edit("f", "two", "four")),
			call("read_file", args{"path": "f"}))
		if got.Text() != "1\tthree four\n" {
			s.Error(got.Text())
		}
		s.holds("f", "three four")
	})
}

func TestApprovalShowsADiffAndHoldsLaterCalls(t *testing.T) {
	onBoth(t, func(s *session) {
		tools := s.space.Tools()
		for i, t := range tools {
			if t.Hints().Destructive {
				tools[i] = t.With(tool.Approval("", tool.Always))
			}
		}
		s = newSession(s.T, s.space, tools)
		_, err := s.turn(call("write_file", args{"path": "f", "content": "a\nb\n"}), call("edit_file", edit("f", "b", "c")))
		for _, want := range []string{"+a\n+b\n", " a\n-b\n+c\n"} {
			paused, ok := errors.AsType[*gyre.Paused](err)
			if !ok || len(paused.Questions) != 1 {
				s.Fatal(err)
			}
			var request middleware.ApprovalRequest
			_ = json.Unmarshal(paused.Questions[0].Value, &request)
			if !strings.HasPrefix(request.Preview, "--- a/f\n+++ b/f\n") || !strings.HasSuffix(request.Preview, want) {
				s.Errorf("the preview is %q", request.Preview)
			}
			_, err = s.thread.Invoke(s.Context(), nil, gyre.Answer(paused.Questions[0].ID, middleware.Approval{Decision: middleware.Approved}))
		}
		s.holds("f", "a\nc\n")
		s.mentions("edit_file", edit("f", "z", ""), "is not in it") // and nobody is asked
	})
}

func TestGlobAndGrep(t *testing.T) {
	onBoth(t, func(s *session) {
		for name, content := range map[string]string{
			".gitignore":       "# built\r\n*.log\r\n/out/\r\ncmd/gen\r\n",
			".git/config":      "func",
			"main.go":          "package main\n\nfunc main() {}\nfunc Other() {}",
			"run.log":          "func",
			"out/a.go":         "func",
			"cmd/gen/a.go":     "func",
			"cmd/out/b.go":     "FUNC",
			"cmd/.gitignore":   "!keep.log",
			"cmd/keep.log":     "func",
			"cmd/out/drop.log": "func",
		} {
			s.put(name, content)
		}
		s.gives("glob", args{"pattern": "*.go"}, "main.go\ncmd/out/b.go")
		s.gives("glob", args{"pattern": "./*.go"}, "main.go")
		s.gives("glob", args{"pattern": "cmd/**/*.{go,log}"}, "cmd/keep.log\ncmd/out/b.go")
		s.gives("glob", args{"pattern": "*/*", "path": "cmd"}, "cmd/out/b.go")
		s.gives("glob", args{"pattern": "*", "path": "out"}, "out/a.go")
		s.gives("glob", args{"pattern": "*.c"}, "No file matches.")
		s.mentions("glob", args{"pattern": "["}, "not a valid glob")

		s.gives("grep", args{"pattern": `^func \w+\(`}, "main.go:3:func main() {}\nmain.go:4:func Other() {}")
		s.gives("grep", args{"pattern": "func", "files_only": true}, "main.go\ncmd/keep.log")
		s.gives("grep", args{"pattern": "func$", "ignore_case": true, "glob": "*.go"}, "cmd/out/b.go:1:FUNC")
		s.gives("grep", args{"pattern": "^$", "path": "main.go"}, "main.go:2:")
		s.mentions("grep", args{"pattern": "main("}, "backslash")
		s.mentions("grep", args{"pattern": "x", "path": "absent"}, "does not exist")

		for i := range 5 {
			s.put(fmt.Sprintf("many/%d/f", i), strings.Repeat("hit\n", 90))
		}
		s.mentions("grep", args{"pattern": "hit"}, "many/2/f:20:hit\n[These are the first 200.")
	})
}
