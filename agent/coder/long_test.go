//go:build unix

package coder_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/coder"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool/sandbox"
	"github.com/gyregraph/gyre/tool/workspace"
)

// The job is to mend 100 functions, in five rounds each, with a small context.
const (
	functions = 100
	rounds    = 5 * functions
	window    = 16_000 // tokens, of four bytes

	killedInModel   = 171
	steeredAt       = 250
	killedInCommand = 344

	steering = "Also write CHANGES.md."
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("CODER_TEST_JOB"); dir != "" {
		work(dir)
		return
	}
	if dir := os.Getenv("CODER_TEST_VICTIM"); dir != "" {
		beKilled(dir, must(strconv.Atoi(os.Args[1])))
		return
	}
	m.Run()
}

func TestALongJobSurvivesKillsAndIsSteered(t *testing.T) {
	dir := t.TempDir()
	writeBrokenPackage(t, filepath.Join(dir, "package"))
	graph, closeJob := openJob(dir, chattest.New())
	defer closeJob()
	thread := graph.Thread("job")

	var requests, repeated, sent, kills int
	for finished := false; !finished; {
		worker := exec.CommandContext(t.Context(), os.Args[0])
		worker.Env = append(os.Environ(), "CODER_TEST_JOB="+dir, fmt.Sprint("CODER_TEST_KILLS=", kills))
		worker.Stderr = t.Output()
		input, output := must(worker.StdinPipe()), must(worker.StdoutPipe())
		if err := worker.Start(); err != nil {
			t.Fatal(err)
		}
		killsBefore := kills
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var shared, size int
			switch line := lines.Text(); line {
			case "kill me":
				kills++
				_ = worker.Process.Kill()
			case "steer me":
				if err := thread.Post(t.Context(), agent.Say[coder.State](steering)); err != nil {
					t.Fatal(err)
				}
				fmt.Fprintln(input)
			default:
				if _, err := fmt.Sscanf(line, "request %d %d", &shared, &size); err != nil || size > 4*window {
					t.Fatalf("the worker says: %s", line)
				}
				requests++
				repeated += shared
				sent += size
			}
		}
		err := worker.Wait()
		if err != nil && kills == killsBefore {
			t.Fatal(err)
		}
		finished = err == nil
	}

	state := must(thread.State(t.Context())).State
	if got := state.Messages.Last().Text(); got != "The tests pass." || kills != 2 {
		t.Errorf("after %d kills the agent says: %s", kills, got)
	}
	if _, err := os.Stat(filepath.Join(dir, "package", "CHANGES.md")); err != nil {
		t.Errorf("the steering message was not followed: %v", err)
	}
	if log := string(must(os.ReadFile(filepath.Join(dir, "package", "started")))); log != "once\n" {
		t.Errorf("the command that was cut off left %q", log)
	}
	share := float64(repeated) / float64(sent)
	t.Logf("in %d requests, summaries included, %.1f%% of the bytes repeated the beginning of the agent's last", requests, 100*share)
	if requests < rounds || share < 0.9 {
		t.Error("that is too few, or too little for a prompt cache")
	}
}

func writeBrokenPackage(t *testing.T, dir string) {
	files := map[string]string{"go.mod": "module steps\n\ngo 1.26\n"}
	test := "package steps\n\nimport \"testing\"\n\nfunc Test(t *testing.T) {\n"
	for i := range functions {
		name := fileOf(i)
		if files[name] == "" {
			files[name] = "package steps\n"
		}
		files[name] += fmt.Sprintf("\n// Step%d adds %[1]d to a number.\nfunc Step%[1]d(n int) int {\n\treturn n - %[1]d - 1\n}\n", i)
		test += fmt.Sprintf("\tif Step%d(1) != 1+%[1]d {\n\t\tt.Error(\"Step%[1]d is wrong\")\n\t}\n", i)
	}
	files["steps_test.go"] = test + "}\n"
	err := os.Mkdir(dir, 0o700)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func fileOf(function int) string { return fmt.Sprintf("steps%d.go", function/10) }

// trusted confines commands where the system can, and never asks.
type trusted struct{ sandbox.Local }

func (trusted) Check() error { return nil }

func openJob(dir string, model chat.Model) (*gyre.Graph[coder.State], func()) {
	// A build cache of its own would have to compile the standard library.
	goEnv := strings.Split(string(must(exec.Command("go", "env", "GOROOT", "GOCACHE").Output())), "\n")
	box := sandbox.Local{
		Read:    goEnv[:1],
		Write:   goEnv[1:2],
		Env:     []string{"GOCACHE=" + goEnv[1], "GO=" + filepath.Join(goEnv[0], "bin", "go")},
		Scratch: filepath.Join(dir, "scratch"),
	}
	db := must(sqlite.Open(filepath.Join(dir, "threads.db"), sqlite.ClaimLifetime(3*time.Second)))
	files := must(workspace.Open(filepath.Join(dir, "package")))
	config := coder.Config{Config: agent.Config{Model: model}, Workspace: files, Sandbox: trusted{box}, Window: window}
	return must(coder.New(config, gyre.WithSaver(db))), func() {
		_ = files.Close()
		_ = db.Close()
	}
}

// work starts or continues the job, in a process that the test kills and steers when told to.
func work(dir string) {
	model := &mender{kills: must(strconv.Atoi(os.Getenv("CODER_TEST_KILLS")))}
	graph, closeJob := openJob(dir, chattest.Func(model.reply))
	defer closeJob()
	var input func(*coder.State) gyre.Update
	if model.kills == 0 {
		input = agent.Say[coder.State]("Make the tests pass.")
	}
	// The thread is busy until the claim of the last worker has run out.
	for busy := true; busy; time.Sleep(50 * time.Millisecond) {
		for event, err := range graph.Thread("job").Stream(context.Background(), input, gyre.Events(gyre.ToolEvents)) {
			busy = errors.Is(err, gyre.ErrBusy)
			if err != nil && !busy {
				fmt.Println(err)
			}
			if progress, ok := event.Data.(agent.ToolProgress); ok && progress.Value == "waiting\n" {
				fmt.Println("kill me")
			}
		}
	}
}

// A mender is the scripted model. Like a real one, it knows how far it is only from its request.
type mender struct {
	kills    int
	previous []byte // the last request but for summaries
}

func (m *mender) reply(_ context.Context, req chat.Request) (chat.Message, error) {
	text := render(req)
	shared := 0
	for shared < min(len(text), len(m.previous)) && text[shared] == m.previous[shared] {
		shared++
	}
	fmt.Println("request", shared, len(text))
	steered := strings.Contains(string(text), steering)
	if len(req.Tools) == 0 {
		summary := "The job is to make the tests pass, by mending one function after another."
		if steered {
			summary += " " + steering
		}
		return chat.Assistant(summary), nil
	}
	m.previous = text

	round, result := 0, chat.Message{}
	for _, message := range req.Messages {
		if message.Role == chat.RoleTool {
			result = message
			round = must(strconv.Atoi(message.ToolCallID)) + 1
		}
	}
	if fault := check(round-1, result); fault != "" {
		return chat.Assistant(fault), nil
	}
	switch {
	case round == killedInModel && m.kills == 0:
		fmt.Println("kill me")
		_, _ = io.Copy(io.Discard, os.Stdin)
	case round == steeredAt:
		fmt.Println("steer me")
		_, _ = bufio.NewReader(os.Stdin).ReadString('\n')
	case round == rounds+3:
		return chat.Assistant("The tests pass."), nil
	}
	name, args := plan(round, steered)
	return chat.Assistant("", chat.ToolCall{ID: strconv.Itoa(round), Name: name, Args: string(must(json.Marshal(args)))}), nil
}

// render lays a request out as providers do for their caches: tools, instructions, messages.
func render(req chat.Request) []byte {
	var text []byte
	for _, spec := range req.Tools {
		text = fmt.Appendf(text, "%s %s %s\n", spec.Name, spec.Description, spec.Schema)
	}
	text = append(text, req.System...)
	for _, m := range req.Messages {
		text = fmt.Appendf(text, "\n%s %s: %s", m.Role, m.ToolCallID, m.Text())
		for _, call := range m.ToolCalls {
			text = fmt.Appendf(text, "%s %s %s", call.ID, call.Name, call.Args)
		}
	}
	return text
}

// check says what is wrong with a round's result, if anything.
func check(round int, result chat.Message) string {
	right := !result.IsError
	switch round {
	case 0:
		right = strings.Contains(result.Text(), "Step99 is wrong")
	case killedInCommand:
		right = strings.Contains(result.Text(), "was not run again")
	}
	if right {
		return ""
	}
	return fmt.Sprintf("Round %d gave: %s", round, result.Text())
}

// plan returns the call for a round.
func plan(round int, steered bool) (string, map[string]any) {
	type args = map[string]any
	switch {
	case round == 0, round == rounds+2:
		return "run_command", args{"command": `"$GO" test -vet=off .`}
	case round == killedInCommand:
		return "run_command", args{"command": "echo once >> started; echo waiting; sleep 300"}
	case round == rounds+1 && steered:
		return "write_file", args{"path": "CHANGES.md", "content": "Each step adds.\n"}
	case round == rounds+1:
		return "list_files", args{}
	}
	i := (round - 1) / 5
	switch (round - 1) % 5 {
	case 0:
		return "grep", args{"pattern": fmt.Sprintf(`Step%d\b`, i)}
	case 1:
		return "read_file", args{"path": fileOf(i)}
	case 2:
		return "edit_file", args{"path": fileOf(i), "old_text": fmt.Sprintf("n - %d - 1", i), "new_text": fmt.Sprint("n + ", i)}
	case 3:
		return "run_command", args{"command": fmt.Sprintf("grep -n 'n + %d$' %s", i, fileOf(i))}
	}
	return "write_todos", args{"todos": []args{{"content": fmt.Sprintf("Mend Step%d and the rest.", i+1), "status": "in_progress"}}}
}
