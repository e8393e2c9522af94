//go:build unix

// Package rig runs the parts of a cluster on loopback, as child processes that
// can be killed, frozen and started again.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A Process is a program that can be run again and again.
type Process struct {
	Args []string
	Env  []string // beyond this process's
	Log  string   // the file that its output is added to
	// Ready fails until the program is of use.
	Ready func(context.Context) error

	user   *syscall.Credential
	cmd    *exec.Cmd
	exited chan struct{}
	logged int64 // by earlier processes
}

// Start runs the program and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	log, err := os.OpenFile(p.Log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if p.logged, err = log.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	cmd, exited := command(p.user, p.Args...), make(chan struct{})
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), p.Env...), log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // most end by a signal
	}()

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		if err = p.Ready(ctx); err == nil {
			return nil
		}
		select {
		case <-exited:
			cancel()
		case <-time.After(50 * time.Millisecond):
		}
	}
	p.Stop(syscall.SIGKILL)
	output, _ := os.ReadFile(p.Log)
	return fmt.Errorf("%s did not start: %w\n%s", p.Args[0], errors.Join(err, ctx.Err()), output[max(0, len(output)-2000):])
}

func command(user *syscall.Credential, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = "/"
	// In its own group it misses a Ctrl-C, so its parent can stop the parts in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user, Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	return cmd
}

// PID returns the id of the latest process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends a signal and waits for the program to end.
func (p *Process) Stop(signal syscall.Signal) {
	p.Signal(signal)
	<-p.exited
}

// Logged is the Ready of a program that says when it is.
func (p *Process) Logged(text string) func(context.Context) error {
	return func(context.Context) error {
		output, err := os.ReadFile(p.Log)
		if err == nil && !strings.Contains(string(output[p.logged:]), text) {
			return fmt.Errorf("it has not logged %q", text)
		}
		return err
	}
}

// FreeAddr returns a loopback address that nothing listens on. Its port is below
// those that the system hands out, so it stays free while its program restarts.
func FreeAddr() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprint("127.0.0.1:", 20000+(firstPort+ports.Add(1))%12000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", err
}

var (
	firstPort = rand.Uint32N(12000)
	ports     atomic.Uint32 // how many were tried
)
