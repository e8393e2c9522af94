package cli

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
)

func TestAnswersAndSignalsNeedNoGraph(t *testing.T) {
	sh := newShell(t)
	bare := shell{t, Program{}}
	sh.run(ExitPaused, "run", "-g", "job", "-t", "a", "ask")
	bare.run(0, "threads", "answer", "a", "fine").says("Answered")
	bare.run(0, "threads", "show", "a").says(`"kind": "answer"`).hides("questions")
	bare.run(ExitUsage, "threads", "answer", "a", "again").says("no question is waiting")
	bare.run(ExitFailed, "threads", "answer", "nobody", "yes").says("not found")
	sh.run(0, "run", "-g", "job", "-t", "a").prints(`{"task": "ask", "log": ["first", "left", "fine"]}`)

	sh.run(ExitPaused, "run", "-g", "job", "-t", "b", "pay").says(`Waiting for the signal "paid"`)
	bare.run(0, "threads", "show", "b").says(`"name": "paid"`)
	bare.run(ExitUsage, "threads", "signal", "b", "paid", "7").says("string")
	bare.run(ExitUsage, "threads", "signal", "b", "paid", `{"a": `).says("not valid JSON")
	for _, text := range []string{"in full", "a repeat"} {
		bare.run(0, "threads", "signal", "b", "paid", text, "--key", "k")
	}
	sh.run(0, "run", "-g", "job", "-t", "b").prints(`{"task": "pay", "log": ["first", "left", "in full"]}`)
	sh.run(ExitPaused, "run", "-g", "job", "-t", "b", "pay")

	bare.run(0, "threads", "signal", "c", "paid", "early").says("no such thread yet")
	sh.run(0, "run", "-g", "job", "-t", "c", "pay").says("early")
}

func TestAPostIsReadByTheNextRun(t *testing.T) {
	sh := newShell(t)
	sh.pipe("one", 0, "chat", "-g", "clerk", "-t", "t")
	sh.run(0, "threads", "post", "t", "two", "-g", "clerk")
	sh.run(ExitUsage, "threads", "post", "t", `{"nothing": 1}`, "-g", "clerk").says("nothing")
	sh.run(ExitFailed, "threads", "post", "typo", "two", "-g", "clerk").says("not found")
	shell{t, Program{}}.run(ExitUsage, "threads", "post", "t", "two").says("graph")
	sh.run(0, "run", "-g", "clerk", "-t", "t").says("Heard two")
}

func TestTypingDuringARunSteersIt(t *testing.T) {
	typed, person := io.Pipe()
	defer person.Close()
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if len(req.Messages) == 1 {
			// Each write returns once the line before it has been dealt with.
			for _, keys := range []string{"use staging\n", "\n", "half a li"} {
				_, _ = io.WriteString(person, keys)
			}
		}
		return chat.Assistant("Heard " + req.Messages.Last().Text()), nil
	})
	saver := checkpoint.NewMemory()
	graph := must(must(agent.New[agent.State](agent.Config{Model: model})).JSON().With(gyre.WithSaver(saver)))
	var replies bytes.Buffer
	c := &conversation{
		session:  &session{db: database{Saver: saver}, graph: graph, id: "t", thread: graph.Thread("t")},
		progress: progress{replies: newConsole(&replies), log: newConsole(io.Discard)},
		keyboard: &keyboard{in: typed},
	}
	if err := c.run(t.Context(), must(textInput(graph, "deploy"))); err != nil {
		t.Fatal(err)
	}
	if got := replies.String(); got != "Heard deploy\nHeard use staging\n" {
		t.Errorf("the replies are %q", got)
	}
	rest := make([]byte, 100)
	if got := string(rest[:must(c.keyboard.Read(rest))]); got != "half a li" {
		t.Errorf("the prompt gets %q", got)
	}
}
