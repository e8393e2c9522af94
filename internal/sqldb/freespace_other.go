//go:build !(linux || darwin || freebsd)

package sqldb

// freeSpace is not known on this system, so no space is held back.
func freeSpace(string) (bytes int64, known bool) { return 0, false }
