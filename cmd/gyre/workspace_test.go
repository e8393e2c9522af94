package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/cli"
)

func TestChatInAWorkspace(t *testing.T) {
	elsewhere(t)
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "AppData", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	calls := []struct{ name, args string }{
		{"read_file", `{"path":"greeting"}`},
		{"edit_file", `{"path":"greeting","old_text":"Helo","new_text":"Hello"}`},
		{"run_command", `{"command":"echo checked > note"}`},
	}
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		choice := `"delta":{"content":"Mended."},"finish_reason":"stop"`
		if n := strings.Count(string(must(io.ReadAll(r.Body))), `"tool_call_id"`); n < len(calls) {
			call := fmt.Sprintf(`{"index":0,"id":"c%d","function":{"name":%q,"arguments":%s}}`, n, calls[n].name, must(json.Marshal(calls[n].args)))
			choice = `"delta":{"tool_calls":[` + call + `]},"finish_reason":"tool_calls"`
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,%s}]}\n\ndata: [DONE]\n\n", choice)
	}))
	defer model.Close()
	t.Setenv("GYRE_MODEL", "deepseek:test")
	t.Setenv("DEEPSEEK_BASE_URL", model.URL)
	t.Setenv("DEEPSEEK_API_KEY", "sk-test")
	if err := os.WriteFile("greeting", []byte("Helo\r\nworld\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	wantIn(t, execute(t, "", cli.ExitUsage, "chat", "--allow-network"), "need --workspace")
	wantIn(t, execute(t, "", cli.ExitFailed, "chat", "--workspace", "absent"), "absent")
	chat := []string{"chat", "--workspace", ".", "--thread", "t"}
	wantIn(t, execute(t, "Mend it.", cli.ExitPaused, chat...), "? Call edit_file\n  --- a/greeting\n", "  -Helo\n  +Hello\n   world\n")
	if entries := must(os.ReadDir(".")); len(entries) != 1 || string(must(os.ReadFile("greeting"))) != "Helo\r\nworld\r\n" {
		t.Errorf("before any approval the workspace changed, and holds %v", entries)
	}
	wantIn(t, execute(t, "yes", cli.ExitPaused, chat...), `? Call run_command {"command":"echo checked > note"}`)
	wantIn(t, execute(t, "yes", 0, chat...), "Mended.")
	wantIn(t, string(must(os.ReadFile("greeting")))+string(must(os.ReadFile("note"))), "Hello\r\nworld\r\nchecked")
}

func TestOnlyGosOwnFoldersAreOpenedToCommands(t *testing.T) {
	module, private := t.TempDir(), t.TempDir()
	if err := os.WriteFile(module+"/go.mod", []byte("module m\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if read := new(coding).sandboxFor(t.Context(), module).Read; len(read) != 2 {
		t.Errorf("commands may read %q, not Go and its modules", read)
	}
	t.Setenv("GOMODCACHE", private)
	if read := new(coding).sandboxFor(t.Context(), module).Read; slices.Contains(read, private) {
		t.Errorf("commands may read %q", read)
	}
}
