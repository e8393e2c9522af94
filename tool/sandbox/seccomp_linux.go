//go:build amd64 || arm64

package sandbox

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The offsets at which a seccomp filter finds the facts about a system call.
const (
	callNumber     = 0
	architecture   = 4
	firstArgument  = 16
	secondArgument = 24
	thirdArgument  = 32
)

type program = []unix.SockFilter

var (
	allow = program{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	deny  = program{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}}
)

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// when runs body, which must end in a verdict, if the loaded value passes a test.
func when(test uint16, value uint32, body ...program) program {
	steps := slices.Concat(body...)
	return append(program{{Code: unix.BPF_JMP | test, K: value, Jf: uint8(len(steps))}}, steps...)
}

func equals(value uint32, body ...program) program { return when(unix.BPF_JEQ, value, body...) }

// filterModes keeps a command from making a file set-user-ID, set-group-ID or
// writable by all. Landlock has no rule for modes and a filter sees no paths, so
// this holds within the workspace too.
func filterModes() program {
	mode := func(argument uint32) program {
		return slices.Concat(load(argument), when(unix.BPF_JSET, unix.S_ISUID|unix.S_ISGID|unix.S_IWOTH, deny), allow)
	}
	// An access control list is an extended attribute. Programs that copy files
	// do without those if the file system seems to have none.
	unsupported := program{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)}}
	filter := slices.Concat(
		equals(unix.SYS_FCHMOD, mode(secondArgument)),
		equals(unix.SYS_FCHMODAT, mode(thirdArgument)),
		equals(unix.SYS_FCHMODAT2, mode(thirdArgument)),
		equals(unix.SYS_SETXATTR, unsupported),
		equals(unix.SYS_LSETXATTR, unsupported),
		equals(unix.SYS_FSETXATTR, unsupported),
		equals(unix.SYS_SETXATTRAT, unsupported),
	)
	if runtime.GOARCH == "amd64" {
		const chmod = 90 // arm64 has no such call
		filter = append(filter, equals(chmod, mode(secondArgument))...)
	}
	return filter
}

// filterCalls denies the calling thread and its children the ways out that
// Landlock leaves open: sockets, io_uring, which can make them too, and the
// kernel's keyrings. Even with the network there are no Unix sockets, on which
// Docker and the SSH agent listen.
func filterCalls(network bool) error {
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
			filterModes(),
			allow),
		deny, // other architectures number their calls differently
	)
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return errno
	}
	return nil
}
