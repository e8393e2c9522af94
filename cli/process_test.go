//go:build unix

package cli

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre/internal/uid"
)

// A process is the test binary as a program of its own, with both streams in one pipe.
type process struct {
	*testing.T
	cmd   *exec.Cmd
	lines *bufio.Reader
}

func (s shell) start(args ...string) process {
	cmd := exec.CommandContext(s.Context(), must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), "GYRE_TEST_AS_PROGRAM=1", "GORACE=atexit_sleep_ms=0")
	out := must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	return process{s.T, cmd, bufio.NewReader(out)}
}

// until returns what follows a text on the first line that has it.
func (p process) until(text string) string {
	p.Helper()
	for {
		line, err := p.lines.ReadString('\n')
		if _, rest, found := strings.Cut(line, text); found {
			return strings.TrimSpace(rest)
		}
		if err != nil {
			p.Fatalf("no %q in the output: %v", text, err)
		}
	}
}

func (p process) signal(signal os.Signal) process {
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.Fatal(err)
	}
	return p
}

func (p process) exits(code int) result {
	p.Helper()
	rest := must(io.ReadAll(p.lines))
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != code {
		p.Fatalf("%v, want exit code %d\n%s", err, code, rest)
	}
	return result{T: p.T, out: string(rest)}
}

func TestASignalLeavesAThreadThatGoesOn(t *testing.T) {
	sh := newShell(t)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		p := sh.start("run", "-g", "job", "-t", signal.String(), "hang")
		p.until("hanging")
		sh.run(ExitFailed, "run", "-g", "job", "-t", signal.String(), "x").says("busy")
		p.signal(signal).exits(ExitInterrupted).says("Interrupted.", "--thread "+signal.String())
		sh.run(0, "threads", "show", signal.String()).says(`"status": "stopped"`)
		sh.run(0, "run", "-g", "job", "-t", signal.String(), "--set", "fixed=true").prints(`{"task": "hang", "log": ["first", "left", "right"]}`)
	}
}

func TestEnvIsLoadedBeforeMain(t *testing.T) {
	sh := newShell(t)
	sh.write(".env", "\ufeffGYRE_TEST_KEY=from-file\r\n")
	sh.start("run", "-g", "job", "key").exits(0).says("from-file")
	t.Setenv("GYRE_TEST_KEY", "from-shell")
	sh.start("run", "-g", "job", "key").exits(0).says("from-shell")

	sh.write(".env", "sk-hush\n")
	sh.start("run", "-g", "job", "key").exits(ExitUsage).prints("Error: .env: line 1 is not NAME=value, or a quote in it is never closed")
	sh.start("--help").exits(0)
}

func TestServe(t *testing.T) {
	sh := newShell(t)
	again := sh.run(ExitPaused, "run", "-g", "job", "ask").hinted()
	sh.run(ExitUsage, "serve", "--addr", "8123")
	t.Setenv("GYRE_API_KEY", "sesame")
	p := sh.start("serve", "--addr", "127.0.0.1:0")
	url := p.until("Serving job, clerk, double, shout at ")
	send := func(method, path, key, body string, status int) result {
		t.Helper()
		req := must(http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(body)))
		req.Header.Set("X-Api-Key", key)
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		out := string(must(io.ReadAll(resp.Body)))
		if resp.StatusCode != status {
			t.Fatalf("%s: %s %s", path, resp.Status, out)
		}
		return result{T: t, out: out}
	}
	send("GET", "/", "", "", http.StatusOK).says("<script")
	send("POST", "/threads/search", "", "{}", http.StatusUnauthorized)

	// The thread that run left waiting is the server's too.
	thread := again[len(again)-3]
	send("POST", "/threads/search", "sesame", `{"metadata": {"graph_id": "job"}}`, http.StatusOK).says(thread, "What about right?")

	// So is a copy of it, which the server can go on with.
	imported := uid.New()
	sh.pipe(sh.run(0, "threads", "export", thread).out, 0, "threads", "import", imported, "-g", "job")
	send("POST", "/threads/search", "sesame", `{"metadata": {"graph_id": "job"}, "status": "interrupted"}`, http.StatusOK).says(imported)
	send("POST", "/threads/"+imported+"/runs/wait", "sesame", `{"assistant_id": "job", "command": {"resume": "y"}}`, http.StatusOK).says(`"y"`)

	send("POST", "/threads/"+thread+"/runs/wait", "sesame", `{"assistant_id": "job", "command": {"resume": "x"}}`, http.StatusOK).
		prints(`{"task": "ask", "log": ["first", "left", "x"]}`)
	deleted, _ := sh.try(nil, "threads", "delete", thread)
	// The server frees a thread just after it has answered.
	for deadline := time.Now().Add(time.Minute); strings.Contains(deleted.log, "busy") && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
		deleted, _ = sh.try(nil, "threads", "delete", thread)
	}
	deleted.says("Deleted " + thread)
	send("GET", "/threads/"+thread+"/runs", "sesame", "", http.StatusNotFound)
	p.signal(os.Interrupt).exits(0)
}
