package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gyregraph/gyre"
)

// A workLog knows which side effects each thread has had, also in the process that filled it.
type workLog struct {
	file    *os.File          // while filling
	earlier map[string]string // the task id of each thread's work before the upgrade
	release chan struct{}     // lets the work that hangs go on

	mu    sync.Mutex
	ran   map[string][]string
	traps map[string]trap
}

// A trap springs in a thread's nth piece of work.
type trap struct {
	n      int
	spring func() error
}

func newWorkLog(dir string, filling bool) *workLog {
	w := &workLog{earlier: map[string]string{}, release: make(chan struct{}), ran: map[string][]string{}, traps: map[string]trap{}}
	path := filepath.Join(dir, "work")
	if filling {
		w.file = must(os.Create(path))
		return w
	}
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		work, taskID, _ := strings.Cut(strings.TrimSpace(line), "\t")
		w.earlier[work] = taskID
	}
	return w
}

func (w *workLog) setTrap(thread string, n int, spring func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traps[thread] = trap{n, spring}
}

var errBroken = errors.New("broken")

func (w *workLog) do(ctx context.Context, name string) (string, error) {
	thread, _ := gyre.Setting[string](ctx, "thread_id")
	entry := name
	if id, ok := w.earlier[thread+" "+name]; ok {
		entry += fmt.Sprint(" again, with the same id: ", id == gyre.TaskID(ctx))
	}
	w.mu.Lock()
	if w.file != nil {
		fmt.Fprintf(w.file, "%s %s\t%s\n", thread, name, gyre.TaskID(ctx))
	}
	w.ran[thread] = append(w.ran[thread], entry)
	trap := w.traps[thread]
	springs := len(w.ran[thread]) == trap.n
	w.mu.Unlock()
	if springs {
		return "", trap.spring()
	}
	return "did " + name + gyre.Identity(ctx), nil
}

func (w *workLog) of(thread string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(slices.Values(w.ran[thread]))
}
