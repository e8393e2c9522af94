//go:build linux || darwin || freebsd

package sqldb

import (
	"path/filepath"
	"syscall"
)

// freeSpace returns the bytes that this user may still write beside a file, if that is known.
func freeSpace(path string) (bytes int64, known bool) {
	var disk syscall.Statfs_t
	if syscall.Statfs(filepath.Dir(path), &disk) != nil || disk.Blocks == 0 {
		return 0, false
	}
	return int64(disk.Bavail) * int64(disk.Bsize), true //nolint:unconvert // the types depend on the system
}
