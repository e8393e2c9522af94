package mcp

import "syscall"

// ownGroup keeps a console's Ctrl-C from a server.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
