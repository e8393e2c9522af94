// Package demo is what every example does before it gets to the point.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
)

// Main loads .env and calls run with the program's arguments as one text, or
// with fallback if there are none. Ctrl-C cancels the context. An error is
// printed, and the program exits with status 1.
func Main(fallback string, run func(ctx context.Context, input string) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := loadEnv(".env")
	if err == nil {
		input := strings.TrimSpace(strings.Join(os.Args[1:], " "))
		err = run(ctx, cmp.Or(input, fallback))
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
