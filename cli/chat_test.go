package cli

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestChatPrintsOnlyReplies(t *testing.T) {
	sh := newShell(t)
	if got := sh.pipe("\ufeffone\r\n\r\n{two} \x1b]0;x\x07\n/exit\nthree", 0, "chat", "-g", "clerk").out; got != "Heard one\nHeard {two} \\u001b]0;x\\u0007\n" {
		t.Errorf("got %q", got)
	}
	sh.pipe("a\rb\nc\r\nd", 0, "chat", "-g", "clerk").prints("Heard a Heard b Heard c Heard d")
	sh.pipe("a b", 0, "chat", "-g", "shout").prints("A B")
	sh.pipe("1", ExitUsage, "chat", "-g", "double").says("use the run command")
	sh.pipe("fail\nnext", ExitFailed, "chat", "-g", "job").prints("").says("luck", "To continue")
}

func TestChatListsTheSourcesOfAReply(t *testing.T) {
	newShell(t).pipe("cite", 0, "chat", "-g", "clerk").prints("Oslo").says("Source: Norway https://example.com")
}

func TestChatAsksForApproval(t *testing.T) {
	sh := newShell(t)
	for answer, want := range map[string]string{
		"y":                      `Heard {"amount":5}`,
		`{"decision":"approve"}`: `Heard {"amount":5}`,
		"No, too much":           "it did not run. too much",
		`edit {"amount": 2}`:     "\n" + `{"amount":2}`,
	} {
		if r := sh.pipe("pay\n"+answer, 0, "chat", "-g", "clerk").says(`? Call pay {"amount":5}`); !strings.Contains(r.out, want) {
			t.Errorf("%s: %s", answer, r.out)
		}
	}
	sh.pipe("pay\nedit {\"amount\": \"all\"}", ExitPaused, "chat", "-g", "clerk").says("The edit was refused")
	sh.pipe("pay\nyes but only half\nyes", ExitUsage, "chat", "-g", "clerk").prints("").says("is no answer")
}

func TestChatGoesOnWithAThread(t *testing.T) {
	sh := newShell(t)
	again := sh.pipe("pay", ExitPaused, "chat", "-g", "clerk").prints("").hinted()
	sh.pipe("yes\nthanks", 0, again...).prints(`Heard {"amount":5} Heard thanks`)

	sh.pipe("ask both\na\nb", 0, "chat", "-g", "job").prints(`{"task": "ask both", "log": ["first", "a", "b"]}`)
	sh.pipe("nap", 0, "chat", "-g", "job").prints(`{"task": "nap", "log": ["first", "left", "right"]}`)
	sh.run(ExitFailed, "run", "-g", "job", "-t", "t", "fail")
	sh.pipe("/continue", 0, "chat", "-g", "job", "-t", "t", "--set", "fixed=true").prints(`{"task": "fail", "log": ["first", "left", "right"]}`)
}

func TestPastedLinesStayTogether(t *testing.T) {
	const typed = "see \x1b[200~a\r\nb\rc\n\x1b[201~\rnext\r"
	got := must(io.ReadAll(&pasteReader{in: bufio.NewReader(iotest.OneByteReader(strings.NewReader(typed)))}))
	if want := "see \x1b[200~a␤b␤c␤\x1b[201~\rnext\r"; string(got) != want {
		t.Errorf("got %q", got)
	}
}
