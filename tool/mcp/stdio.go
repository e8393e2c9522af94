package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TMPDIR",
	"APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME", "HOMEDRIVE", "HOMEPATH",
	"SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "PATHEXT", "COMSPEC", "TEMP",
}

func (s Server) environment() []string {
	env := []string{} // a nil one would inherit everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// A stdioTransport starts a server. Unlike the SDK's, it bears with one that
// prints other things between its messages.
type stdioTransport struct {
	server  Server
	printed tail // on standard error, and on standard output apart from messages
}

func (t *stdioTransport) Connect(ctx context.Context) (sdk.Connection, error) {
	cmd := exec.Command(t.server.Command, t.server.Args...)
	cmd.Dir = t.server.Dir
	cmd.Env = t.server.environment()
	cmd.Stderr = &t.printed
	cmd.SysProcAttr = ownGroup()
	cmd.WaitDelay = time.Second // a grandchild may hold standard error open
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxMessage)
	pipes := &sdk.IOTransport{
		Reader: io.NopCloser(&messageReader{lines: lines, skipped: &t.printed}),
		Writer: process{stdin, cmd},
	}
	conn, err := pipes.Connect(ctx)
	return &watchedConnection{Connection: conn}, err
}

// A process is a server's input. Closing it ends the server.
type process struct {
	io.WriteCloser
	cmd *exec.Cmd
}

// grace is how long a server gets to exit, first by itself and then on a signal.
const grace = 5 * time.Second

func (p process) Close() error {
	_ = p.WriteCloser.Close() // the signals make up for a failure
	defer time.AfterFunc(grace, func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }).Stop()
	defer time.AfterFunc(2*grace, func() { _ = p.cmd.Process.Kill() }).Stop()
	return p.cmd.Wait()
}

// A messageReader passes on the lines that are JSON-RPC, and no greeting or log.
type messageReader struct {
	lines   *bufio.Scanner
	skipped io.Writer
	unread  bytes.Buffer
}

func (r *messageReader) Read(p []byte) (int, error) {
	for r.unread.Len() == 0 {
		if !r.lines.Scan() {
			return 0, r.end()
		}
		line := r.lines.Bytes()
		// What was printed without a line end comes just before a message.
		message := line[max(bytes.IndexByte(line, '{'), 0):]
		if gjson.GetBytes(message, "jsonrpc").Exists() && gjson.ValidBytes(message) {
			r.unread.Write(bytes.TrimSpace(message))
			r.unread.WriteByte('\n')
		} else {
			_, _ = io.WriteString(r.skipped, string(line)+"\n")
		}
	}
	return r.unread.Read(p)
}

// end says why there are no more lines.
func (r *messageReader) end() error {
	err := r.lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("a line of its output exceeded %d MiB", maxMessage>>20)
	}
	return cmp.Or(err, io.EOF)
}

// A watchedConnection hands each result to its request's exchange.
type watchedConnection struct {
	sdk.Connection
	exchanges sync.Map // from jsonrpc.ID to *exchange
}

func (c *watchedConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	x, watched := exchangeOf(ctx)
	if req, ok := message.(*jsonrpc.Request); ok && watched && req.IsCall() {
		c.exchanges.Store(req.ID, x)
		context.AfterFunc(ctx, func() { c.exchanges.Delete(req.ID) })
	}
	return c.Connection.Write(ctx, message)
}

func (c *watchedConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if res, ok := message.(*jsonrpc.Response); ok {
		if x, watched := c.exchanges.LoadAndDelete(res.ID); watched {
			_, _ = x.(*exchange).Write(res.Result)
		}
	}
	return message, err
}

// A tail keeps the end of what a server printed, to explain why it failed.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 2 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-size):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}
