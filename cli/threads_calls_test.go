package cli

import (
	"context"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/gyretest"
)

func TestCallsAreListedAndExportedForAReplay(t *testing.T) {
	sh := newShell(t)
	sh.run(0, "run", "-g", "clerk", "-t", "plain", "hello")
	sh.run(ExitFailed, "threads", "calls", "plain").says("gyre.Record()")

	graph := must(agent.New[agent.State](agent.Config{Model: chattest.New(chat.Assistant("Hi.")), System: "Be brief."}, gyre.Record()))
	sh.program = Program{Graphs: func(context.Context) ([]gyre.Hostable, error) { return []gyre.Hostable{graph}, nil }}
	sh.run(0, "run", "-t", "t", "hello")
	sh.run(0, "threads", "calls", "t").says("CALL", "agent").hides("Be brief.")
	sh.run(0, "threads", "calls", "t", "3").says(`"system": "Be brief."`, `"content": "hello"`, `"content": "Hi."`)
	sh.run(ExitUsage, "threads", "calls", "t", "4").says("no call")
	sh.run(ExitFailed, "threads", "calls", "typo").says("not found")

	sh.run(0, "threads", "export", "t", "t.jsonl")
	if err := gyretest.Replay(t.Context(), graph, "t.jsonl"); err != nil {
		t.Error(err)
	}
}
