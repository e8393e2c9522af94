//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock has no rule for a file's mode, owner or times, and a seccomp filter sees
// no paths. So the filter hands the calls that change them to a supervisor in this
// process. That opens the file, checks where it lies, and makes the change itself:
// if it let the call go on, the command could swap the path in between.

// An attributeCall says which arguments of a system call name the file, and how to change it.
type attributeCall struct {
	fd, path, flags int // positions among the arguments, or absent
	noFollow        bool
	values          int // the position of the first argument for change
	change          func(c *request, file string, values []uint64) error
}

const absent = -1

var attributeCalls = func() map[uint32]attributeCall {
	calls := map[uint32]attributeCall{
		unix.SYS_FCHMOD:    {fd: 0, path: absent, flags: absent, values: 1, change: (*request).changeMode},
		unix.SYS_FCHMODAT:  {fd: 0, path: 1, flags: absent, values: 2, change: (*request).changeMode},
		unix.SYS_FCHMODAT2: {fd: 0, path: 1, flags: 3, values: 2, change: (*request).changeMode},
		unix.SYS_FCHOWN:    {fd: 0, path: absent, flags: absent, values: 1, change: (*request).changeOwner},
		unix.SYS_FCHOWNAT:  {fd: 0, path: 1, flags: 4, values: 2, change: (*request).changeOwner},
		unix.SYS_UTIMENSAT: {fd: 0, path: 1, flags: 3, values: 2, change: (*request).changeTimes},
	}
	if runtime.GOARCH == "amd64" {
		const chmod, chown, lchown = 90, 92, 94 // arm64 has none of them
		calls[chmod] = attributeCall{fd: absent, path: 0, flags: absent, values: 1, change: (*request).changeMode}
		calls[chown] = attributeCall{fd: absent, path: 0, flags: absent, values: 1, change: (*request).changeOwner}
		calls[lchown] = attributeCall{fd: absent, path: 0, flags: absent, noFollow: true, values: 1, change: (*request).changeOwner}
	}
	return calls
}()

// A request is a system call that waits for the supervisor: the kernel's struct seccomp_notif.
type request struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id, _    uint64
	errno, _ int32
}

// supervise answers the listener's requests until stop is called, and then closes it.
func supervise(listener int, writable []string) (stop func(), err error) {
	stopped, stopper, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, unix.Close(listener))
	}
	var folders []string
	for _, path := range writable {
		path, _ = filepath.Abs(path) // a failure makes the next fail too
		if real, err := filepath.EvalSymlinks(path); err == nil {
			folders = append(folders, real)
		}
	}
	go onDisposableThread(func() error { //nolint:errcheck // once the listener is closed, the command's calls fail
		defer stopped.Close()
		defer unix.Close(listener)
		// The supervisor must be able to do no more than the command could.
		if err := dropPrivileges(); err != nil {
			return err
		}
		for awaitRequest(listener, int(stopped.Fd())) {
			answer(listener, folders)
		}
		return nil
	})
	return func() { _ = stopper.Close() }, nil
}

// awaitRequest returns false once the supervisor is stopped, or no process is left to ask.
func awaitRequest(listener, stopped int) bool {
	for {
		fds := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(stopped), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&unix.POLLIN != 0 && fds[1].Revents == 0
		}
	}
}

func answer(listener int, folders []string) {
	var r request
	if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r)) != 0 {
		return // a signal has interrupted the call
	}
	reply := response{id: r.id}
	if err := r.perform(folders); err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		reply.errno = -int32(errno)
	}
	for ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) == unix.EINTR {
		// Without its response the call would wait for ever.
	}
}

func ioctl(fd int, operation uintptr, argument unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), operation, uintptr(argument))
	return errno
}

// perform makes the change if the file is one of the folders, or lies below one.
func (r *request) perform(folders []string) error {
	call := attributeCalls[r.number]
	fd, err := r.open(call)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	file := fmt.Sprint("/proc/self/fd/", fd) // this leads to the very file, even if that is a link
	path, err := os.Readlink(file)
	if err != nil {
		return err
	}
	holds := func(folder string) bool { return path == folder || filepath.IsAbs(path) && isBelow(folder, path) }
	if !slices.ContainsFunc(folders, holds) || !isAt(fd, path) {
		return unix.EPERM
	}
	return call.change(r, file, r.args[call.values:])
}

// isAt reports whether path names the open file here too, unless that has been deleted.
// The kernel spells a path as it is within the file's own tree of mounts.
func isAt(fd int, path string) bool {
	var opened, named unix.Stat_t
	if unix.Fstat(fd, &opened) != nil {
		return false
	}
	return opened.Nlink == 0 || unix.Lstat(path, &named) == nil && named.Dev == opened.Dev && named.Ino == opened.Ino
}

// open finds the file as the kernel would for the calling thread.
func (r *request) open(call attributeCall) (int, error) {
	start := "cwd"
	if call.fd != absent && int32(r.args[call.fd]) != unix.AT_FDCWD {
		start = "fd/" + strconv.Itoa(int(int32(r.args[call.fd])))
	}
	flags := 0
	if call.flags != absent {
		flags = int(r.args[call.flags])
	}
	path := ""
	if call.path != absent && r.args[call.path] != 0 {
		data := r.read(r.args[call.path], unix.PathMax)
		end := bytes.IndexByte(data, 0)
		if end < 0 {
			return 0, unix.EFAULT
		}
		if end == 0 && flags&unix.AT_EMPTY_PATH == 0 {
			return 0, unix.ENOENT
		}
		path = string(data[:end])
	}
	// C libraries name an open file in this way, which here would be one of ours.
	if rest, ok := strings.CutPrefix(path, "/proc/self/fd/"); ok {
		var number string
		number, path, _ = strings.Cut(rest, "/")
		start = "fd/" + number
	}
	base, err := unix.Open(fmt.Sprintf("/proc/%d/%s", r.thread, start), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil || path == "" {
		return base, err
	}
	defer unix.Close(base)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if call.noFollow || flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(base, path, &how)
}

// read returns as many as it can of size bytes in the calling thread's memory.
func (r *request) read(address uint64, size int) []byte {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", r.thread))
	if err != nil {
		return nil
	}
	defer memory.Close()
	data := make([]byte, size)
	n, _ := memory.ReadAt(data, int64(address)) // a path may end just before memory does
	return data[:n]
}

func (r *request) changeMode(file string, values []uint64) error {
	if values[0]&(unix.S_ISUID|unix.S_ISGID|unix.S_IWOTH) != 0 {
		return unix.EPERM
	}
	return unix.Chmod(file, uint32(values[0]))
}

func (r *request) changeOwner(file string, values []uint64) error {
	return unix.Chown(file, int(int32(values[0])), int(int32(values[1])))
}

func (r *request) changeTimes(file string, values []uint64) error {
	if values[0] == 0 { // both become the present time
		return unix.UtimesNanoAt(unix.AT_FDCWD, file, nil, 0)
	}
	times := make([]unix.Timespec, 2)
	if _, err := binary.Decode(r.read(values[0], binary.Size(times)), binary.NativeEndian, times); err != nil {
		return unix.EFAULT
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0)
}
