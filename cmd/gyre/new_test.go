package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/cli"
)

func TestANewProjectWorksOffline(t *testing.T) {
	checkout := must(filepath.Abs("../.."))
	elsewhere(t)
	wantIn(t, execute(t, "", 0, "new", "My Agent", "--gyre", checkout), "example.com/my-agent", `cd "My Agent"`)
	goCommand := func(verb string, args ...string) string {
		// Built as this test was, it finds its dependencies in the build cache.
		if build, _ := debug.ReadBuildInfo(); build != nil {
			for _, setting := range build.Settings {
				if setting.Key == "-race" {
					args = append([]string{"-race"}, args...)
				}
			}
		}
		cmd := exec.CommandContext(t.Context(), "go", append([]string{verb, "-mod=readonly"}, args...)...)
		cmd.Dir, cmd.Env = "My Agent", append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", verb, err, out)
		}
		return string(out)
	}
	wantIn(t, goCommand("test", "-vet=off", "./..."), "ok")
	app := must(filepath.Abs("app.exe"))
	goCommand("build", "-o", app, ".")
	wantIn(t, string(must(exec.CommandContext(t.Context(), app, "run", "one two three").Output())), "Words in your message: 3")

	// Its studio has a model on which to try a request.
	serve := exec.CommandContext(t.Context(), app, "serve", "--addr", "127.0.0.1:0")
	out := must(serve.StdoutPipe())
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = serve.Wait() }) // it is killed when the test ends
	_, url, _ := strings.Cut(strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n'))), " at ")
	reply := must(http.Post(url+"/models/try", "application/json", strings.NewReader(`{"request": {"messages": ["one two"]}}`)))
	defer reply.Body.Close()
	wantIn(t, string(must(io.ReadAll(reply.Body))), "count_words")
}

func TestNewOverwritesNothing(t *testing.T) {
	checkout := must(filepath.Abs("../.."))
	elsewhere(t)
	if err := os.WriteFile("main.go", []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantIn(t, execute(t, "", cli.ExitFailed, "new", ".", "--gyre", checkout), "not empty")
	wantIn(t, execute(t, "", cli.ExitFailed, "new", "x", "--gyre", "."), "--gyre")
	wantIn(t, execute(t, "", cli.ExitUsage, "new", "x", "--module", "a b"), "invalid char")
	if entries := must(os.ReadDir(".")); len(entries) != 1 || string(must(os.ReadFile("main.go"))) != "mine" {
		t.Errorf("the folder now has %v", entries)
	}
}

func TestFindSource(t *testing.T) {
	const pseudo = "v0.0.0-20270102030405-0123456789ab"
	checkout := must(filepath.Abs("../.."))
	for name, c := range map[string]struct {
		built    debug.Module
		compiled string
		want     source
	}{
		"go install":              {debug.Module{Version: "v1.2.3", Sum: "h1:x"}, checkout, source{version: "v1.2.3"}},
		"a commit, perhaps local": {debug.Module{Version: pseudo}, checkout, source{dir: checkout}},
		"no version":              {debug.Module{}, checkout, source{dir: checkout}},
		"a release binary":        {debug.Module{Version: "v1.2.3"}, modulePath, source{version: "v1.2.3"}},
		"changed, and gone":       {debug.Module{Version: pseudo + "+dirty"}, t.TempDir(), source{}},
		"no version, and trimmed": {debug.Module{}, modulePath, source{}},
	} {
		if got, err := findSource("", c.built, c.compiled); got != c.want || (err != nil) != (c.want == source{}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if dir := compiledIn(); dir != checkout && dir != filepath.FromSlash(modulePath) {
		t.Errorf("compiled in %s", dir)
	}
}

func TestModuleNameFor(t *testing.T) {
	for dir, want := range map[string]string{"a/test": "test", "My App!": "my-app", "代理": "agent", "con": "agent"} {
		if got := moduleNameFor(dir); got != "example.com/"+want {
			t.Errorf("%s: got %s", dir, got)
		}
	}
}
