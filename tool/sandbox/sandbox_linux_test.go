package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre/tool/sandbox"
)

// The test binary is also a client to run in a sandbox, and a program that runs one.
func TestMain(m *testing.M) {
	switch os.Getenv("SANDBOX_TEST_ROLE") {
	case "dial":
		if _, err := net.Dial(os.Args[1], os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	case "host":
		_, _ = sandbox.Local{Scratch: os.Args[1]}.Run(context.Background(), sandbox.Command{Script: family, Dir: os.Args[1], Output: os.Stdout})
	default:
		m.Run()
	}
}

func needLandlock(t *testing.T) {
	if err := (sandbox.Local{}).Check(); err != nil {
		t.Skip(err)
	}
}

func run(t *testing.T, box sandbox.Local, dir, script string) (int, string) {
	t.Helper()
	var output strings.Builder
	status, err := box.Run(t.Context(), sandbox.Command{Script: script, Dir: dir, Output: &output})
	if err != nil {
		t.Fatal(err)
	}
	return status, output.String()
}

func TestALinkInTheWorkspaceWidensNothing(t *testing.T) {
	needLandlock(t)
	dir, outside := t.TempDir(), t.TempDir()
	box := sandbox.Local{Scratch: dir + "/scratch", Read: []string{dir + "/docs"}, Env: []string{"OUTSIDE=" + outside}}
	if status, output := run(t, box, dir, `rm -r scratch && ln -s $OUTSIDE scratch && ln -s $OUTSIDE docs`); status != 0 {
		t.Fatal(output)
	}
	for _, script := range []string{`echo hi > $OUTSIDE/new`, `ls $OUTSIDE`} {
		if status, _ := run(t, box, dir, script); status == 0 {
			t.Errorf("%s was allowed", script)
		}
	}
}

func TestFilesAndKeys(t *testing.T) {
	needLandlock(t)
	dir, home, shared := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SOME_API_KEY", "hush")
	for path, text := range map[string]string{home + "/key": "hush", shared + "/note": "hello"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	box := sandbox.Local{Read: []string{shared, shared + "/absent"}, Env: []string{"THEIRS=" + home, "SHARED=" + shared}}
	for script, allowed := range map[string]bool{
		`mkdir a b && echo hi > a/f && mv a/f b/ && ln b/f a/g && cat b/f`: true,
		`echo hi > $HOME/f && mktemp && cat <(echo hi) > /dev/null`:        true,
		`cat $SHARED/note; env`:                            true,
		`echo more >> $SHARED/note`:                        false,
		`cat $THEIRS/key`:                                  false,
		`ls $THEIRS`:                                       false,
		`echo hi > $THEIRS/new`:                            false,
		`rm $THEIRS/key`:                                   false,
		`truncate -s 0 $THEIRS/key`:                        false,
		`ln -s $THEIRS/key l && cat l`:                     false,
		`ln $THEIRS/key hard`:                              false,
		`chmod u+s $THEIRS/key`:                            false,
		`chmod o+w $THEIRS/key`:                            false,
		`touch x && chmod 755 x && cp -p x y && test -x y`: true,
		`kill -0 $PPID`:                                    false,
		`head -c 1 /proc/$PPID/cmdline`:                    false,
		`head -c 1 /proc/$PPID/environ`:                    false,
	} {
		if status, output := run(t, box, dir, script); (status == 0) != allowed || strings.Contains(output, "hush") {
			t.Errorf("%s ended with %d: %s", script, status, output)
		}
	}
	if err := os.WriteFile(home+"/after", nil, 0o600); err != nil {
		t.Errorf("the test's own process was confined: %v", err)
	}
}

func TestModesAndTimesChangeOnlyWhereACommandMayWrite(t *testing.T) {
	needLandlock(t)
	dir, outside := t.TempDir(), t.TempDir()
	note := filepath.Join(outside, "note")
	if err := os.WriteFile(note, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	changed := func() (times [2]syscall.Timespec) {
		for i, path := range []string{outside, note} {
			var stat syscall.Stat_t
			if err := syscall.Stat(path, &stat); err != nil {
				t.Fatal(err)
			}
			times[i] = stat.Ctim
		}
		return times
	}
	before := changed()
	box := sandbox.Local{Read: []string{outside}, Env: []string{"OUTSIDE=" + outside}}
	for script, allowed := range map[string]bool{
		`chmod 000 $OUTSIDE/note`:                   false,
		`chmod 500 $OUTSIDE`:                        false,
		`cd $OUTSIDE && chmod 644 note`:             false,
		`chmod 644 ../$(basename $OUTSIDE)/note`:    false,
		`ln -s $OUTSIDE/note l && chmod 644 l`:      false,
		`chmod 644 /proc/self/fd/3 3<$OUTSIDE/note`: false,
		`touch -c $OUTSIDE/note`:                    false,
		`touch -d 2001-01-01 - 1<$OUTSIDE/note`:     false,
		`chgrp $(id -g) $OUTSIDE/note`:              false,
		`touch s && chmod u+s s`:                    false,
		`chmod 644 absent`:                          false,

		`touch a && chmod 751 a && test $(stat -c %a a) = 751`:                                    true,
		`touch b && chmod 640 /proc/self/fd/3 3<b && test $(stat -c %a b) = 640`:                  true,
		`touch -d @1000 c && cp -p c d && test $(stat -c %Y d) = 1000`:                            true,
		`touch -d @1000 e && touch e && test $(stat -c %Y e) != 1000`:                             true,
		`ln -s $OUTSIDE/note m && touch -h -d @1000 m && test $(stat -c %Y m) = 1000`:             true,
		`mkdir -p t/u && touch t/u/f && ln -s f t/u/g && tar cf t.tar t && tar xf t.tar -C $HOME`: true,
		`touch $TMPDIR/f && chgrp $(id -g) $TMPDIR/f && chmod -R go-rwx $TMPDIR`:                  true,
	} {
		if status, output := run(t, box, dir, script); (status == 0) != allowed {
			t.Errorf("%s ended with %d: %s", script, status, output)
		}
	}
	if changed() != before {
		t.Error("something outside has changed")
	}
}

func TestSockets(t *testing.T) {
	needLandlock(t)
	tcp, err1 := net.Listen("tcp", "127.0.0.1:0")
	udp, err2 := net.ListenPacket("udp", "127.0.0.1:0")
	unix, err3 := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	self, err4 := os.Executable()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	defer udp.Close()
	defer unix.Close()
	for _, network := range []bool{false, true} {
		box := sandbox.Local{Read: []string{self}, Env: []string{"SANDBOX_TEST_ROLE=dial"}, Network: network}
		for _, address := range []net.Addr{tcp.Addr(), udp.LocalAddr(), unix.Addr()} {
			status, output := run(t, box, t.TempDir(), fmt.Sprintf("%q %s %q", self, address.Network(), address))
			allowed := network && address.Network() != "unix"
			if allowed && status != 0 || !allowed && !strings.Contains(output, "socket: permission denied") {
				t.Errorf("with Network %v, dialling %s ended with %d: %s", network, address.Network(), status, output)
			}
		}
	}
}

func TestStatusAndOutput(t *testing.T) {
	for script, want := range map[string]string{
		"echo out; echo err >/dev/stderr; exit 3": "3 out\nerr\n",
		"cat; true & wait; echo done":             "0 done\n",
		"kill -TERM $$":                           "143 ",
	} {
		if status, output := run(t, sandbox.Local{}, t.TempDir(), script); fmt.Sprint(status, " ", output) != want {
			t.Errorf("%s ended with %d: %q", script, status, output)
		}
	}
}

// family prints the id of a grandchild, and waits for it.
const family = `(sleep 300 & echo $!; wait) & wait`

func waitUntilGone(t *testing.T, output io.Reader, stop func()) {
	t.Helper()
	pid, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	stop()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/stat")
		if err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
	}
	t.Errorf("process %s lives on", pid)
}

func TestNoProcessOutlivesItsCommand(t *testing.T) {
	t.Run("cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		output, input := io.Pipe()
		ended := make(chan error)
		go func() {
			_, err := sandbox.Local{}.Run(ctx, sandbox.Command{Script: family, Dir: t.TempDir(), Output: input})
			ended <- err
		}()
		waitUntilGone(t, output, cancel)
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	t.Run("finished", func(t *testing.T) {
		_, output := run(t, sandbox.Local{}, t.TempDir(), "sleep 300 & echo $!")
		waitUntilGone(t, strings.NewReader(output), func() {})
	})
	t.Run("host killed", func(t *testing.T) {
		host := exec.Command(os.Args[0], t.TempDir())
		host.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=host")
		output, err := host.StdoutPipe()
		if err := errors.Join(err, host.Start()); err != nil {
			t.Fatal(err)
		}
		waitUntilGone(t, output, func() { _ = host.Process.Kill() })
		_ = host.Wait()
	})
}
