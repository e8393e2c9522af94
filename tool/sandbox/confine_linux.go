//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// system has patterns for what programs need in order to run. All of /etc or
// /usr would include keys and users' own programs, and all of /proc the
// arguments of other processes.
var system = []string{
	"/bin", "/sbin", "/lib*", "/nix/store",
	"/usr/bin", "/usr/sbin", "/usr/lib*", "/usr/include", "/usr/share", "/usr/local",
	"/etc/ld.so.*", "/etc/alternatives", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/localtime",
	"/etc/os-release", "/etc/hosts", "/etc/resolv.conf", "/etc/services", "/etc/protocols", "/etc/mime.types",
	"/etc/ssl/certs", "/etc/ssl/*.cnf", "/etc/ssl/cert.pem", "/etc/pki/ca-trust", "/etc/crypto-policies",
	"/etc/gitconfig", "/etc/fonts", "/etc/python*", "/etc/perl", "/etc/java*",
	"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/filesystems", "/proc/sys/vm",
	"/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm",
	"/dev/zero", "/dev/random", "/dev/urandom",
}

func (l Local) readable() []string {
	paths := slices.Clone(l.Read)
	for _, pattern := range system {
		matches, _ := filepath.Glob(pattern) // the patterns are valid
		paths = append(paths, matches...)
	}
	return paths
}

func (l Local) mayRead(path string) bool {
	return slices.ContainsFunc(slices.Concat(l.readable(), l.Write), func(allowed string) bool {
		rest, err := filepath.Rel(allowed, path)
		return err == nil && filepath.IsLocal(rest)
	})
}

// Check implements [Sandbox].
func (Local) Check() error {
	// Version 6 is the first that keeps a command from signalling other processes.
	ruleset, _, err := landlock.V6.NewRulesetFD()
	if err != nil {
		return fmt.Errorf("confining commands takes Landlock of Linux 6.12 or later: %w", err)
	}
	_ = unix.Close(ruleset) // it was only a trial
	return checkSupervising()
}

// rules leaves out the paths that don't exist.
func (l Local) rules() []landlock.Rule {
	version, _ := ll.LandlockGetABIVersion() // zero without Landlock
	rules := []landlock.Rule{landlock.RWFiles(os.DevNull)}
	for _, path := range l.readable() {
		if isDir(path) {
			rules = append(rules, landlock.RODirs(path))
		} else {
			rules = append(rules, landlock.ROFiles(path).IgnoreIfMissing())
		}
	}
	for _, path := range l.Write {
		switch {
		case !isDir(path):
			rules = append(rules, landlock.RWFiles(path).IgnoreIfMissing())
		case version < 2: // asking to move files between folders would turn all of Landlock off
			rules = append(rules, landlock.RWDirs(path))
		default:
			rules = append(rules, landlock.RWDirs(path).WithRefer())
		}
	}
	return rules
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// start starts cmd from a thread that has confined itself, as far as the kernel can.
// The caller calls stop once the command has ended, or has failed to start.
func (l Local) start(cmd *exec.Cmd) (stop func(), err error) {
	stop = func() {}
	config := landlock.V6
	config.HandledAccessNet = 0 // Landlock misses some protocols, so sockets are left to filterCalls
	if l.Check() != nil {
		config = config.BestEffort()
	}
	ruleset, flags, err := config.NewRulesetFD(l.rules()...)
	if err != nil {
		return stop, err
	}
	if ruleset >= 0 {
		defer unix.Close(ruleset)
	}
	supervised := checkSupervising() == nil
	err = onDisposableThread(func() error {
		if err := dropPrivileges(); err != nil {
			return fmt.Errorf("dropping privileges: %w", err)
		}
		listener, err := filterCalls(l.Network, supervised)
		if err != nil {
			return fmt.Errorf("filtering system calls: %w", err)
		}
		if supervised {
			stopSupervisor, err := supervise(listener, l.Write)
			if err != nil {
				return err
			}
			stop = stopSupervisor
		}
		if ruleset >= 0 {
			if err := ll.LandlockRestrictSelf(ruleset, flags); err != nil {
				return fmt.Errorf("entering Landlock: %w", err)
			}
		}
		return cmd.Start()
	})
	return stop, err
}

// onDisposableThread calls fn on a thread, and returns once that has exited.
// Until then a command shares its confinement with the thread, and could read
// this process's memory through it, so the prelude holds the script back.
func onDisposableThread(fn func() error) error {
	var thread int
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // a goroutine that ends while locked takes its thread along
		if unix.Gettid() == unix.Getpid() {
			// The main thread never exits. While it is held, the next try gets another.
			defer runtime.UnlockOSThread()
			result <- onDisposableThread(fn)
			return
		}
		thread = unix.Gettid()
		result <- fn()
	}()
	err := <-result
	for thread != 0 && unix.Tgkill(unix.Getpid(), thread, 0) == nil {
		time.Sleep(100 * time.Microsecond)
	}
	return err
}

// dropPrivileges takes from the thread, for good, what root could use to get
// around Landlock. Root can still write a workspace that another user owns.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	keep := held[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	kept := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return unix.Capset(&header, &kept[0])
}
