//go:build unix

package mcp

import "syscall"

// ownGroup keeps a terminal's Ctrl-C, which may only mean to stop one reply,
// from a server. It still ends when its input is closed.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
