package mcp

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const cleanFile = `{
  "mcpServers": {
    "files": {"command": "npx", "args": ["-y", "8"], "env": {"KEY": "pa$word", "DEBUG": "true"}, "excludeTools": ["rm"]},
    "web": {"url": "https://mcp.test/mcp", "headers": {"Authorization": "Bearer t0ken"}}
  }
}
`

func load(t *testing.T, text string) ([]Server, error) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestLoadReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("TOKEN", "t0ken")
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanFile) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanFile)
	want := []Server{
		{Name: "files", Command: "npx", Args: []string{"-y", "8"}, Env: map[string]string{"KEY": "pa$word", "DEBUG": "true"}, Except: []string{"rm"}},
		{Name: "web", URL: "https://mcp.test/mcp", Headers: map[string]string{"Authorization": "Bearer t0ken"}},
	}
	for name, text := range map[string]string{
		"clean":           cleanFile,
		"BOM and CRLF":    "\uFEFF\r\n" + edit("\n", "\r\n"),
		"UTF-16":          utf16,
		"comments":        "// mine\n" + edit(`"web"`, `/* remote */ "web"`) + "// the end",
		"trailing commas": edit(`"8"]`, `"8",]`, "\n  }", ",\n  },"),
		"case":            edit("mcpServers", "McpServers", "url", "URL", "command", "Command"),
		"other spellings": edit(`"mcpServers"`, `"inputs": [], "servers"`, `"url"`, `"type": "streamable-http", "serverUrl"`, "excludeTools", "disabledTools"),
		"bare scalars":    edit(`"8"`, "8", `"true"`, "true"),
		"variables":       edit("t0ken", "${env:TOKEN}", "npx", "${GYRE_UNSET:-npx}"),
		"disabled":        edit(`"web"`, `"old": {"disabled": true, "type": "sse"}, "off": {"enabled": false}, "web"`),
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	entry := func(text string) string { return `{"mcpServers": {"a": ` + text + `}}` }
	for text, want := range map[string]string{
		``:                           "it is empty",
		`{"a": {"command": "x"}}`:    `no "mcpServers"`,
		entry(`{}`):                  `server "a": it needs either a command or a URL`,
		entry(`{}, "a": {}`):         "duplicate",
		entry(`{"args": "-y"}`):      "/mcpServers/a/args",
		entry(`{"url": "x.test/m"}`): "http://",
		entry(`{"type": "sse", "url": "http://x.test"}`):      `"sse" is not supported`,
		entry(`{"command": "x", "envFile": ".env"}`):          "envFile",
		entry(`{"command": "${GYRE_UNSET}"}`):                 "GYRE_UNSET is not set",
		entry("{\n\"command\": \"C:\\Users\\secret\"}"):       "line 2, column 12: in a string, double each backslash",
		entry(`{"command": "x", "env": {"K": secret-value}}`): "line 1",
	} {
		_, err := load(t, text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, "mcp.json") || strings.Contains(got, "secret") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestFilesPastTheLimits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	for want, text := range map[string]string{
		"larger than 16 MiB": strings.Repeat(" ", 16<<20+1),
		"deep nesting":       strings.Repeat("[", 8<<20),
		"no comments":        `{"mcpServers": {}} // ` + strings.Repeat("hush", 1<<19),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("want %q, got %.200v", want, err)
		}
	}
}
