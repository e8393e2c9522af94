//go:build unix

package coder_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/coder"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/workspace"
)

// The job has one part for the lead and one for a sub-agent. Each reads a list, and then
// in every round adds to it, writes a file and runs a command. None of it may be done twice.
const killedRounds = 2

func TestAJobIsKilledAtManyPoints(t *testing.T) {
	// A worker dies a few points after it starts. Two strides meet different ones.
	for stride := 5; stride <= 6; stride++ {
		t.Run(fmt.Sprint("after ", stride), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			files := filepath.Join(dir, "files")
			if err := os.Mkdir(files, 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(files, "list"), []byte("END"), 0o600); err != nil {
				t.Fatal(err)
			}
			kills := 0
			for ; ; kills++ {
				worker := exec.CommandContext(t.Context(), os.Args[0], strconv.Itoa(stride+kills%4))
				worker.Env = append(os.Environ(), "CODER_TEST_VICTIM="+dir)
				output, _ := worker.CombinedOutput()
				if !worker.ProcessState.Exited() && kills < 200 {
					continue
				}
				if len(output) > 0 || !worker.ProcessState.Success() {
					t.Fatalf("after %d kills: %s", kills, output)
				}
				break
			}
			t.Log(kills, "kills")
			if kills < 10 {
				t.Errorf("only %d kills", kills)
			}
			checkKilledJob(t, os.DirFS(files))
		})
	}
}

func checkKilledJob(t *testing.T, files fs.FS) {
	got := map[string]string{}
	for _, entry := range must(fs.ReadDir(files, ".")) {
		got[entry.Name()] = string(must(fs.ReadFile(files, entry.Name())))
	}
	want := map[string]string{}
	for _, part := range []string{"lead", "helper"} {
		for round := range killedRounds {
			name := fmt.Sprint(part, round)
			want["list"] += name + "\n"
			want[name] = name
			// The worker checks that a command is missing only if the model was told that it was cut off.
			if _, ok := got[name+".ran"]; ok {
				want[name+".ran"] = "once\n"
			}
		}
	}
	want["list"] += "END"
	if !maps.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

// A victim kills its process at a point: before or after a commit, or after a tool's effect.
type victim struct {
	*sqlite.DB
	left *atomic.Int32
}

func (v victim) point() {
	if v.left.Add(-1) == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func (v victim) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	claim, err := v.DB.Claim(ctx, thread)
	return victimClaim{claim, v}, err
}

type victimClaim struct {
	checkpoint.Claim
	victim victim
}

func (c victimClaim) Append(ctx context.Context, rows []checkpoint.Row) error {
	c.victim.point()
	defer c.victim.point()
	return c.Claim.Append(ctx, rows)
}

// beKilled goes on with the job, and prints what is wrong.
func beKilled(dir string, points int) {
	v := victim{must(sqlite.Open(filepath.Join(dir, "threads.db"), sqlite.ClaimLifetime(200*time.Millisecond))), new(atomic.Int32)}
	v.left.Store(int32(points))
	afterEffect := agent.Middleware{Filter: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		defer v.point()
		return next(ctx, call)
	}}
	files := must(workspace.Open(filepath.Join(dir, "files")))
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		return nextOfKilledJob(files, req), nil
	})
	config := agent.Config{Model: model, Middleware: []agent.Middleware{afterEffect}}
	saver := gyre.WithSaver(struct{ checkpoint.Saver }{v})
	thread := must(coder.New(coder.Config{Config: config, Workspace: files, Sandbox: trusted{}}, saver)).Thread("job")
	for {
		_, err := thread.Invoke(context.Background(), agent.Say[coder.State]("lead"), gyre.RunID("job"), gyre.WaitIfBusy())
		if !errors.Is(err, checkpoint.ErrClaimLost) { // a short claim may run out on a busy machine
			if err != nil {
				fmt.Println(err)
			}
			return
		}
	}
}

func nextOfKilledJob(files *workspace.Workspace, req chat.Request) chat.Message {
	part := req.Messages[0].Text()
	replies := 0
	for _, m := range req.Messages {
		if m.Role == chat.RoleAssistant {
			replies++
		}
		wasCutOff := m.Name == workspace.CommandTool && strings.Contains(m.Text(), "was not run again")
		if m.IsError && !wasCutOff {
			panic(m.Text())
		}
		if m.Name == workspace.CommandTool && !wasCutOff {
			must(fs.Stat(files.FS(), strings.TrimSuffix(m.ToolCallID, workspace.CommandTool)+".ran"))
		}
	}
	name := fmt.Sprint(part, replies-1)
	call := func(tool string, args map[string]string) chat.ToolCall {
		return chat.ToolCall{ID: name + tool, Name: tool, Args: string(must(json.Marshal(args)))}
	}
	switch {
	case replies == 0:
		return chat.Assistant("", call("read_file", map[string]string{"path": "list"}))
	case replies <= killedRounds:
		return chat.Assistant("",
			call(workspace.EditTool, map[string]string{"path": "list", "old_text": "END", "new_text": name + "\nEND"}),
			call(workspace.WriteTool, map[string]string{"path": name, "content": name}),
			call(workspace.CommandTool, map[string]string{"command": "echo once >> " + name + ".ran"}))
	case replies == killedRounds+1 && part == "lead":
		return chat.Assistant("", call("delegate", map[string]string{"task": "helper"}))
	}
	return chat.Assistant("Done.")
}
