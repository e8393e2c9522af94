//go:build unix

package rig

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// Temporal is a new development server, which keeps its data across a restart.
type Temporal struct {
	Process
	Addr, Metrics string
	dir           string
}

// StartTemporal needs temporal on PATH.
func StartTemporal(ctx context.Context) (*Temporal, error) {
	addr, addrErr := FreeAddr()
	metrics, metricsErr := FreeAddr()
	if err := cmp.Or(addrErr, metricsErr); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gyre-temporal-")
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	_, metricsPort, _ := net.SplitHostPort(metrics)
	t := &Temporal{Addr: addr, Metrics: metrics, dir: dir}
	t.Process = Process{
		Args: []string{
			"temporal", "server", "start-dev", "--headless", "--ip", host, "--port", port, "--metrics-port", metricsPort,
			"--db-filename", filepath.Join(dir, "data"), "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF",
			// By default it looks for new tasks 20 times a second, which each run waits for twice.
			"--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000",
			// Priorities hold within a partition, and one is plenty on one machine.
			"--dynamic-config-value", "matching.numTaskqueueReadPartitions=1",
			"--dynamic-config-value", "matching.numTaskqueueWritePartitions=1",
			"--dynamic-config-value", "matching.enableFairness=true",
			"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
		},
		Log: filepath.Join(dir, "log"),
		Ready: func(ctx context.Context) error {
			c, err := Dial(ctx, addr)
			if err != nil {
				return err
			}
			defer c.Close()
			_, err = c.DescribeTaskQueue(ctx, "ready", enums.TASK_QUEUE_TYPE_WORKFLOW)
			return err
		},
	}
	if err := t.Start(ctx); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return t, nil
}

// Dial connects a client that logs nothing.
func Dial(ctx context.Context, addr string) (client.Client, error) {
	return client.DialContext(ctx, client.Options{HostPort: addr, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}

// Wipe kills the server and deletes its data. It can be started again, empty.
func (t *Temporal) Wipe() error {
	t.Stop(syscall.SIGKILL)
	files, err := filepath.Glob(filepath.Join(t.dir, "data*"))
	for _, file := range files {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}

// Close stops the server and deletes its data.
func (t *Temporal) Close() error {
	t.Stop(syscall.SIGKILL)
	return os.RemoveAll(t.dir)
}
