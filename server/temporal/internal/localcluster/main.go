//go:build unix

// Localcluster runs Postgres, Temporal, two API processes behind a round-robin
// proxy, and workers, until it is interrupted. Given a command, it runs that with
// AGENT_URL set and then stops. The script conformance/server/cluster builds and starts it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gyregraph/gyre/server/temporal/internal/rig"
)

var (
	fixture = flag.String("fixture", "", "the server's program")
	logs    = flag.String("logs", os.TempDir(), "the folder for the servers' logs")
	port    = flag.Int("port", 8123, "the proxy's port on loopback, or 0 for any")
	workers = flag.Int("workers", 2, "how many workers to start")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		return err
	}
	postgres, err := rig.StartPostgres(ctx, "fsync=off") // its data ends with it
	if err != nil {
		return err
	}
	defer postgres.Close()
	temporal, err := rig.StartTemporal(ctx)
	if err != nil {
		return err
	}
	defer temporal.Close()
	log.Printf("temporal  %s", temporal.Addr)

	var apis []string
	for i, role := range append([]string{"api", "api"}, slices.Repeat([]string{"worker"}, max(*workers, 0))...) {
		addr, err := rig.FreeAddr()
		if err != nil {
			return err
		}
		p := &rig.Process{
			Args: []string{*fixture, "-role", role, "-addr", addr, "-db", postgres.URL, "-temporal", temporal.Addr},
			Log:  filepath.Join(*logs, fmt.Sprintf("%d-%s.log", i+1, role)),
		}
		if role == "api" {
			p.Ready, apis = p.Logged("listening on"), append(apis, addr)
		} else {
			p.Ready = p.Logged("working\n")
		}
		if err := p.Start(ctx); err != nil {
			return err
		}
		defer p.Stop(syscall.SIGTERM)
		log.Printf("%-9s pid %d, log %s", role, p.PID(), p.Log)
	}

	proxy := &http.Server{Handler: rig.RoundRobin(apis...), ReadHeaderTimeout: 10 * time.Second}
	defer proxy.Close()
	go proxy.Serve(listener) //nolint:errcheck // it ends when it is closed
	url := "http://" + listener.Addr().String()
	log.Printf("listening on %s", url)
	if flag.NArg() == 0 {
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, flag.Arg(0), flag.Args()[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "AGENT_URL="+url), os.Stdout, os.Stderr
	return cmd.Run()
}
