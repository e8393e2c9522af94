package coder_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/coder"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool/sandbox"
	"github.com/gyregraph/gyre/tool/workspace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	model := chattest.New(chattest.Call("write_file", `{"path":"hello.txt","content":"Hello."}`), chat.Assistant("I wrote hello.txt."))
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	db := checkpoint.NewMemory()
	ctx := context.Background()

	files, err := workspace.Open(dir)
	if err != nil {
		log.Fatal(err)
	}
	defer files.Close()
	graph, err := coder.New(coder.Config{Config: agent.Config{Model: model}, Workspace: files}, gyre.WithSaver(db))
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Thread("job-1").Invoke(ctx, agent.Say[coder.State]("Write a greeting."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Messages.Last().Text())
	// Output: I wrote hello.txt.
}

func TestInstructionsAndSkillsReachTheModel(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"AGENTS.md":                    {Data: []byte("\ufeffUse tabs.\r\n")},
		".agents/skills/ship/SKILL.md": {Data: []byte("---\nname: ship\ndescription: Ships it.\n---\nTag first.")},
	})
	if err != nil {
		t.Fatal(err)
	}
	files := must(workspace.Open(dir))
	defer files.Close()
	model := chattest.New(chattest.Call("use_skill", `{"name":"ship"}`), chat.Assistant("Done."))
	graph := must(coder.New(coder.Config{Config: agent.Config{Model: model, System: "Be brief."}, Workspace: files}))
	must(graph.Invoke(t.Context(), agent.Ask[coder.State]("Ship.")))

	first, second := model.Requests()[0], model.Requests()[1]
	told := first.System
	for _, spec := range first.Tools {
		told += "\n" + spec.Name + ": " + spec.Description
	}
	for _, want := range []string{"Be brief.", "AGENTS.md:\n\nUse tabs.\n", "- ship: Ships it.", "run_command: ", "delegate: ", "write_todos: "} {
		if !strings.Contains(told, want) {
			t.Errorf("no %q in %s", want, told)
		}
	}
	if strings.Contains(told, "Tag first.") || second.Messages.Last().Text() != "Tag first." {
		t.Errorf("the skill's text came early, or as %q", second.Messages.Last().Text())
	}
}

func TestASubAgentSharesFilesApprovalsAndLimits(t *testing.T) {
	model := chattest.New(
		chattest.Call("delegate", `{"task":"Mend a."}`),
		chattest.Call("read_file", `{"path":"a"}`),
		chattest.Call("edit_file", `{"path":"a","old_text":"broken","new_text":"whole"}`),
		chat.Assistant("Mended."),
		chattest.Call("grep", `{"pattern":"whole"}`),
		chat.Assistant("Done."))
	config := coder.Config{Config: agent.Config{Model: model, Middleware: []agent.Middleware{middleware.Approve(workspace.EditTool, "delegate")}}}
	thread := must(coder.New(config, gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
	large := strings.Repeat("filler\n", 50_000)
	out, err := thread.Invoke(t.Context(), func(s *coder.State) gyre.Update {
		files := workspace.Files{{Path: "a", Text: "It is broken."}, {Path: "large", Text: large}}
		return gyre.Updates{agent.Say[coder.State]("Go.")(s), gyre.Append(&s.Files, files...)}
	})
	for _, want := range []string{"delegate", "+It is whole."} {
		paused, ok := errors.AsType[*gyre.Paused](err)
		if !ok || !strings.Contains(string(paused.Questions[0].Value), want) {
			t.Fatalf("no question about %s: %v", want, err)
		}
		thread.Evict()
		out, err = thread.Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, middleware.Approval{Decision: middleware.Approved}))
	}
	if err != nil || out.Messages[2].Text() != "Mended." || out.Messages[4].Text() != "a:1:It is whole." {
		t.Fatalf("got %+v, %v", out.Messages, err)
	}
	if out.Usage["unknown"].Calls != 6 {
		t.Errorf("the usage is %+v", out.Usage)
	}
	var export bytes.Buffer
	if err := thread.Export(t.Context(), &export); err != nil || export.Len() > 2*len(large) {
		t.Errorf("a thread with %d bytes of files takes %d: %v", len(large), export.Len(), err)
	}
}

func TestSetupsThatCannotWork(t *testing.T) {
	base := agent.Config{Model: chattest.New()}
	for want, config := range map[string]coder.Config{
		"no Model":          {},
		"too small":         {Config: base, Window: 128},
		"needs a Workspace": {Config: base, Sandbox: sandbox.Local{}},
	} {
		if _, err := coder.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASubAgentsChangesOutlastItsFailure(t *testing.T) {
	for name, failure := range map[string]error{"its own failure": chat.ErrCutOff, "one that stops the run": chat.ErrUnavailable} {
		model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
			switch last := req.Messages.Last(); {
			case last.Text() == "Go.":
				return chattest.Call("delegate", `{"task":"Write a."}`), nil
			case last.Text() == "Write a.":
				return chattest.Call("write_file", `{"path":"a","content":"Made."}`), nil
			case last.Name == "write_file":
				return chat.Message{}, failure
			}
			return chat.Assistant("Done."), nil
		})
		thread := must(coder.New(coder.Config{Config: agent.Config{Model: model}}, gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
		for _, input := range []func(*coder.State) gyre.Update{agent.Say[coder.State]("Go."), nil} {
			if _, err := thread.Invoke(t.Context(), input); err != nil && !errors.Is(err, chat.ErrUnavailable) {
				t.Fatal(err)
			}
			thread.Evict()
		}
		out := must(thread.Invoke(t.Context(), agent.Say[coder.State]("Never mind.")))
		if text, err := out.Files.Read("a"); string(text) != "Made." || len(out.Files) != 1 {
			t.Errorf("after %s the files are %+v: %v", name, out.Files, err)
		}
	}
}
