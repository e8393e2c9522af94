// Package tutorial_test does what the tutorial tells its reader to.
package tutorial_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A chapter has a program, then its command with the output, and then the graph's picture.
var chapter = regexp.MustCompile("(?s)```go\n(package main\n.*?)```.*?```console\n\\$ go run \\.([^\n]*)\n(.*?)```.*?```mermaid\n(.*?)```")

// drawer makes a chapter's program print its picture instead, when asked to.
const drawer = `package main

import "os"

func init() {
	if graph, err := build(); err == nil && os.Getenv("DRAW") != "" {
		os.Stdout.WriteString(graph.JSON().Topology().Mermaid())
		os.Exit(0)
	}
}
`

func TestEveryChapterRunsOutsideTheCheckout(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	chapters := chapter.FindAllStringSubmatch(read(t, checkout, "docs/tutorial.md"), -1)
	if programs, _ := filepath.Glob("*/main.go"); len(chapters) != len(programs) {
		t.Fatalf("the tutorial has %d chapters, and this folder %d programs", len(chapters), len(programs))
	}

	// The module requires what the checkout does, so that nothing has to be downloaded.
	const gyre = "github.com/gyregraph/gyre"
	module := t.TempDir()
	requirements := strings.Replace(read(t, checkout, "go.mod"), "module "+gyre, "module tutorial", 1)
	write(t, module, "go.mod", requirements+"\nrequire "+gyre+" v0.0.0\nreplace "+gyre+" => "+strconv.Quote(checkout)+"\n")
	write(t, module, "go.sum", read(t, checkout, "go.sum"))
	for i, c := range chapters {
		write(t, module, name(i)+"/main.go", c[1])
		write(t, module, name(i)+"/draw.go", drawer)
	}
	bin := t.TempDir()
	run(t, module, os.Environ(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "./...")

	for i, c := range chapters {
		program, args, output, picture := filepath.Join(bin, name(i)), strings.Fields(c[2]), c[3], c[4]
		home := t.TempDir()
		if got := run(t, home, []string{"HOME=" + home}, program, args...); withoutIDs(got) != withoutIDs(output) {
			t.Errorf("%s printed\n%s\nbut the tutorial shows\n%s", name(i), got, output)
		}
		if got := run(t, home, []string{"DRAW=1"}, program); !strings.Contains(got, picture) {
			t.Errorf("%s has the picture\n%s\nbut the tutorial shows\n%s", name(i), got, picture)
		}
	}
}

func name(i int) string { return "chapter" + strconv.Itoa(i+1) }

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func withoutIDs(output string) string { return uuid.ReplaceAllString(output, "") }

func read(t *testing.T, dir, file string) string {
	data, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func write(t *testing.T, dir, file, text string) {
	path := filepath.Join(dir, file)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(env, "GOWORK=off"), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v", program, args, err)
	}
	return string(out)
}
