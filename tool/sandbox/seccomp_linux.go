//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The offsets at which a seccomp filter finds the facts about a system call.
const (
	callNumber     = 0
	architecture   = 4
	firstArgument  = 16
	secondArgument = 24
)

type program = []unix.SockFilter

var (
	allow = program{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	ask   = program{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}} // the supervisor
	deny  = fail(unix.EACCES)
)

func fail(errno unix.Errno) program {
	return program{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// when runs body, which must end in a verdict, if the loaded value passes a test.
func when(test uint16, value uint32, body ...program) program {
	steps := slices.Concat(body...)
	return append(program{{Code: unix.BPF_JMP | test, K: value, Jf: uint8(len(steps))}}, steps...)
}

func equals(value uint32, body ...program) program { return when(unix.BPF_JEQ, value, body...) }

// filterAttributes hands changes of a file's attributes to the supervisor, if there
// is one, and refuses those that it does not make.
func filterAttributes(supervised bool) program {
	// An access control list is an extended attribute. Programs that copy files
	// do without those if the file system seems to have none.
	const fileSetattr = 469
	var filter program
	for _, call := range []uint32{
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT, fileSetattr,
	} {
		filter = append(filter, equals(call, fail(unix.EOPNOTSUPP))...)
	}
	if !supervised {
		return filter
	}
	for call := range attributeCalls {
		filter = append(filter, equals(call, ask)...)
	}
	if runtime.GOARCH == "amd64" {
		const utime, utimes, futimesat = 132, 235, 261 // C libraries have replaced them with utimensat
		for _, call := range []uint32{utime, utimes, futimesat} {
			filter = append(filter, equals(call, fail(unix.ENOSYS))...)
		}
	}
	return filter
}

// filterCalls denies the calling thread and its children the ways out that
// Landlock leaves open: sockets, io_uring, which can make them too, and the
// kernel's keyrings. Even with the network there are no Unix sockets, on which
// Docker and the SSH agent listen. If supervised, it returns the listener for [supervise].
func filterCalls(network, supervised bool) (listener int, err error) {
	socket := deny
	if network {
		socket = slices.Concat(load(firstArgument),
			equals(unix.AF_INET, allow), equals(unix.AF_INET6, allow), equals(unix.AF_NETLINK, allow), deny)
	}
	// A pair of datagram sockets could still send to any other.
	const typeMask = 0xf
	pair := slices.Concat(load(secondArgument), program{{Code: unix.BPF_ALU | unix.BPF_AND, K: typeMask}},
		equals(unix.SOCK_STREAM, allow), equals(unix.SOCK_SEQPACKET, allow), deny)

	native := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		native = unix.AUDIT_ARCH_AARCH64
	}
	const firstX32Call = 0x40000000
	filter := slices.Concat(
		load(architecture),
		equals(native,
			load(callNumber),
			when(unix.BPF_JGE, firstX32Call, deny),
			equals(unix.SYS_SOCKET, socket),
			equals(unix.SYS_SOCKETPAIR, pair),
			equals(unix.SYS_IO_URING_SETUP, deny),
			equals(unix.SYS_KEYCTL, deny),
			equals(unix.SYS_ADD_KEY, deny),
			equals(unix.SYS_REQUEST_KEY, deny),
			filterAttributes(supervised),
			allow),
		deny, // other architectures number their calls differently
	)
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	var flags uintptr
	if supervised {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// checkSupervising fails on old kernels, and where this process has a supervisor of its own.
var checkSupervising = sync.OnceValue(func() error {
	return onDisposableThread(func() error {
		if err := dropPrivileges(); err != nil {
			return err
		}
		listener, err := filterCalls(false, true)
		if err != nil {
			return fmt.Errorf("guarding the modes and times of files takes seccomp's notifications: %w", err)
		}
		return unix.Close(listener)
	})
})
