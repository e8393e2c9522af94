package workspace_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/workspace"
)

type state struct {
	agent.State
	workspace.FileState
}

type args = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func call(name string, a args) chat.ToolCall {
	return chat.ToolCall{Name: name, Args: string(must(json.Marshal(a)))}
}

// A session is an agent on a thread, whose model makes the calls that a test gives it.
type session struct {
	*testing.T
	space  *workspace.Workspace
	graph  *gyre.Graph[state]
	thread *gyre.Thread[state]
	next   []chat.ToolCall
}

func newSession(t *testing.T, w *workspace.Workspace, tools tool.Set) *session {
	s := &session{T: t, space: w}
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if req.Messages.Last().Role == chat.RoleUser {
			return chat.Assistant("", s.next...), nil
		}
		return chat.Assistant("Done."), nil
	})
	s.graph = must(agent.New[state](agent.Config{Model: model, Tools: tools}, gyre.WithSaver(checkpoint.NewMemory())))
	s.thread = s.graph.Thread("t")
	return s
}

func openDir(t *testing.T) *workspace.Workspace {
	w := must(workspace.Open(t.TempDir()))
	t.Cleanup(func() { w.Close() })
	return w
}

// onBoth runs a test on each kind of workspace.
func onBoth(t *testing.T, test func(*session)) {
	for name, w := range map[string]*workspace.Workspace{"directory": openDir(t), "thread": workspace.InThread()} {
		t.Run(name, func(t *testing.T) { test(newSession(t, w, w.Tools())) })
	}
}

// turn makes calls in one reply.
func (s *session) turn(calls ...chat.ToolCall) (state, error) {
	s.next = calls
	return s.thread.Invoke(s.Context(), agent.Say[state]("Go."))
}

// do makes calls in one reply, and returns the last one's result.
func (s *session) do(calls ...chat.ToolCall) chat.Message {
	s.Helper()
	out, err := s.turn(calls...)
	if err != nil {
		s.Fatal(err)
	}
	return out.Messages[len(out.Messages)-2]
}

func (s *session) gives(name string, a args, want string) {
	s.Helper()
	if got := s.do(call(name, a)); got.Text() != want || got.IsError {
		s.Errorf("%s %.200v gives\n%.1000s\nwant\n%s", name, a, got.Text(), want)
	}
}

func (s *session) mentions(name string, a args, want string) {
	s.Helper()
	if got := s.do(call(name, a)).Text(); !strings.Contains(got, want) {
		s.Errorf("%s %.200v gives\n%.1000s\nwant a mention of %s", name, a, got, want)
	}
}

// put saves a file behind the model's back.
func (s *session) put(name, content string) {
	s.Helper()
	var err error
	if dir := s.space.Dir(); dir != "" {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		err = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
	} else {
		file := workspace.Write{Path: "/" + name, Text: content}
		if !utf8.ValidString(content) {
			file = workspace.Write{Path: name, Base64: base64.StdEncoding.EncodeToString([]byte(content))}
		}
		_, err = s.thread.Edit(s.Context(), func(v *state) gyre.Update { return gyre.Append(&v.Files, file) })
	}
	if err != nil {
		s.Fatal(err)
	}
}

func (s *session) holds(name, want string) {
	s.Helper()
	var got []byte
	if dir := s.space.Dir(); dir != "" {
		got, _ = os.ReadFile(filepath.Join(dir, name))
	} else {
		got, _ = must(s.thread.State(s.Context())).State.Files.Read(name)
	}
	if string(got) != want {
		s.Errorf("%s holds %q, want %q", name, got, want)
	}
}
