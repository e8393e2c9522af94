package mcp

import (
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxMessage holds over HTTP what the SDK holds over standard output.
const maxMessage = sdk.DefaultMaxLineLength

var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TMPDIR",
	"APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME", "HOMEDRIVE", "HOMEPATH",
	"SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "PATHEXT", "COMSPEC", "TEMP",
}

func (s Server) transport(stderr io.Writer) sdk.Transport {
	if s.URL != "" {
		origin, _ := url.Parse(s.URL) // check has parsed it
		client := &http.Client{Transport: headerTransport{origin, s.Headers}}
		return &sdk.StreamableClientTransport{
			Endpoint: s.URL, HTTPClient: client, DisableStandaloneSSE: true,
			MaxEventSize: maxMessage, // left at zero there is no limit, whatever its comment says
		}
	}
	cmd := exec.Command(s.Command, s.Args...)
	cmd.Dir, cmd.Stderr, cmd.Env = s.Dir, stderr, []string{}
	cmd.SysProcAttr = ownGroup()
	cmd.WaitDelay = time.Second // a grandchild may hold standard error open
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return &sdk.CommandTransport{Command: cmd}
}

type headerTransport struct {
	origin  *url.URL
	headers map[string]string
}

func (t headerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == t.origin.Scheme && req.URL.Host == t.origin.Host {
		req = req.Clone(req.Context())
		for name, value := range t.headers {
			req.Header.Set(name, value)
		}
	}
	res, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// The SDK bounds each event of a stream, but reads any other body to its end.
	if kind, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type")); kind != "text/event-stream" || res.StatusCode >= http.StatusMultipleChoices {
		res.Body = http.MaxBytesReader(nil, res.Body, maxMessage)
	}
	return res, nil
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
