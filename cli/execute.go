package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/atexit"
)

// The exit codes.
const (
	ExitDone        = 0
	ExitFailed      = 1   // a run or a command failed
	ExitUsage       = 2   // an argument or the input is wrong, and nothing ran
	ExitPaused      = 3   // the thread waits for an answer, a go-ahead or a moment
	ExitInterrupted = 130 // by Ctrl-C or SIGTERM; the thread can be continued
)

// Execute runs a root command, reports any error, and returns the exit code.
// In examples, $0 stands for the root's name.
func Execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	began := false
	prepare(root, &began)

	// A closed pipe is then a failed write, after which a run frees its thread.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	cmd, err := root.ExecuteContextC(ctx)
	log := newConsole(root.ErrOrStderr())
	defer flush(ctx, log)
	if _, told := errors.AsType[reported](err); err != nil && !told && !errors.Is(err, syscall.EPIPE) {
		log.failure(err)
	}
	if err != nil && !began {
		log.line(dim, "Run '%s --help' for usage.", cmd.CommandPath())
		return ExitUsage
	}
	return exitCode(err)
}

// flush sends what package otelgyre still holds, since the process is about to exit.
func flush(ctx context.Context, log *console) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := atexit.Run(ctx); err != nil {
		log.line(yellow, "Warning: %v", err)
	}
}

// prepare has each command note that it got as far as running. Any error before
// that is about the arguments.
func prepare(cmd *cobra.Command, began *bool) {
	cmd.Example = strings.ReplaceAll(cmd.Example, "$0", cmd.Root().Name())
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if *began = true; envErr != nil {
				return reported{usageError{envErr}}
			}
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, began)
	}
}

func exitCode(err error) int {
	_, paused := errors.AsType[*gyre.Paused](err)
	switch {
	case err == nil:
		return ExitDone
	case errors.Is(err, errInterrupted):
		return ExitInterrupted
	case isUsage(err):
		return ExitUsage
	case paused:
		return ExitPaused
	}
	return ExitFailed
}

// A usageError is the user's mistake.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func isUsage(err error) bool {
	if _, inNode := errors.AsType[*gyre.NodeError](err); inNode {
		return false
	}
	_, ok := errors.AsType[usageError](err)
	return ok || errors.Is(err, gyre.ErrInput) || errors.Is(err, gyre.ErrNoQuestion)
}

// A reported error has been shown already.
type reported struct{ error }

func (e reported) Unwrap() error { return e.error }

var errInterrupted = errors.New("interrupted")

// untilSignal returns a context that ends at the first of the signals. A second
// one ends the process, in case a node ignores its context.
func untilSignal(ctx context.Context, signals ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
