// Package examples_test builds the examples once, and runs them as a user would.
package examples_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var tests = map[string]func(*testing.T, *user){
	"hello": hello, "routing": routing, "loop": loop, "parallel": parallel, "mapreduce": mapreduce, "mermaid": mermaid,
	"writer": writer, "react": react, "prebuilt": prebuilt, "extract": extract, "claude": claude,
	"memory": memory, "approval": approval, "timetravel": timetravel, "functional": functional,
	"order": order, "research": research, "batch": batch, "debug": debug,
	"support": support, "search": search, "team": team, "mcp": mcp, "documents": documents,
}

func TestExamples(t *testing.T) {
	var packages []string
	for name := range tests {
		packages = append(packages, "./"+name)
	}
	bin := t.TempDir()
	goTool(t, append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin}, packages...)...)

	// Go caches a test's result until a file or folder that the test opened changes.
	dirs := goTool(t, append([]string{"list", "-deps", "-f", "{{with .Module}}{{if .Main}}{{$.Dir}}{{end}}{{end}}"}, packages...)...)
	for dir := range strings.Lines(dirs + "..\n") {
		if _, err := os.ReadDir(strings.TrimSpace(dir)); err != nil {
			t.Fatal(err)
		}
	}

	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, &user{t: t, program: filepath.Join(bin, name), dir: t.TempDir()})
		})
	}
}

func TestReadmeListsEveryExample(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	mains, _ := filepath.Glob("*/main.go")
	for _, main := range mains {
		if name := filepath.Dir(main); !bytes.Contains(readme, []byte("("+name+"/main.go)")) {
			t.Errorf("README.md has no link to %s", name)
		}
	}
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v", args[0], err)
	}
	return string(out)
}

// A user runs one program in an empty folder and with an environment of the
// test's making, so no key or .env on the machine can reach it.
type user struct {
	t            *testing.T
	program, dir string
	env          []string
}

// with returns a user in a new folder, with more variables.
func (u *user) with(env ...string) *user {
	return &user{u.t, u.program, u.t.TempDir(), append(env, u.env...)}
}

func (u *user) save(name, text string) {
	if err := os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) run(args ...string) result {
	u.t.Helper()
	return u.exits(0, args...)
}

func (u *user) exits(status int, args ...string) result {
	u.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(u.t.Context(), u.program, args...)
	cmd.Dir, cmd.Env = u.dir, append([]string{"HOME=" + u.dir}, u.env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("%q: %v, want status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	return result{u.t, args, stdout.String(), stderr.String()}
}

type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
}

// is checks the whole of standard output.
func (r result) is(lines ...string) result {
	r.t.Helper()
	if want := strings.Join(lines, "\n"); strings.TrimRight(r.stdout, "\n") != want {
		r.t.Errorf("%q printed\n%s\nwant\n%s", r.args, r.stdout, want)
	}
	return r
}

// has checks that standard output has these parts, in this order.
func (r result) has(parts ...string) result {
	r.t.Helper()
	rest := r.stdout
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			r.t.Errorf("%q printed\n%s\nwant %q", r.args, r.stdout, parts)
			break
		}
	}
	return r
}

// warns checks standard error.
func (r result) warns(part string) result {
	r.t.Helper()
	if !strings.Contains(r.stderr, part) {
		r.t.Errorf("%q said on standard error\n%s\nwant %q", r.args, r.stderr, part)
	}
	return r
}
