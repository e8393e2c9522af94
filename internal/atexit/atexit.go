// Package atexit holds work that must be done before the command line ends the
// process, which skips the calls that main has deferred. With it, package cli
// flushes traces without linking OpenTelemetry.
package atexit

import (
	"context"
	"errors"
	"sync"
)

var (
	mu    sync.Mutex
	hooks []func(context.Context) error
)

// Add leaves a function for [Run].
func Add(hook func(context.Context) error) {
	mu.Lock()
	defer mu.Unlock()
	hooks = append(hooks, hook)
}

// Run calls the functions that were added, and forgets them.
func Run(ctx context.Context) (err error) {
	mu.Lock()
	due := hooks
	hooks = nil
	mu.Unlock()
	for _, hook := range due {
		err = errors.Join(err, hook(ctx))
	}
	return err
}
