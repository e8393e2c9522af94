// Package errands has clients that see a job through on a server which is being
// broken, by the inbox, MCP, A2A or AG-UI. Each repeats a request only as its
// protocol allows, and fails unless all that it sent was used exactly once.
package errands

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre/internal/uid"
)

var kinds = []struct {
	name string
	run  func(*client) error
}{
	{"the inbox", (*client).inbox},
	{"MCP", (*client).mcp},
	{"A2A", (*client).a2a},
	{"AG-UI", (*client).agui},
}

// A Runner runs errands of each kind in turn, and counts them. It is safe for concurrent use.
type Runner struct {
	// URL returns the server's, which may change.
	URL func() string

	mu       sync.Mutex
	started  int
	finished map[string]int
	failures int // of requests
}

// Run runs the next errand to its end.
func (r *Runner) Run(ctx context.Context) error {
	r.mu.Lock()
	kind := kinds[r.started%len(kinds)]
	r.started++
	r.mu.Unlock()

	c := &client{ctx: ctx, url: r.URL, id: uid.New()}
	if err := kind.run(c); err != nil {
		return fmt.Errorf("errand %s through %s: %w; its last reply was %.1000s", c.id, kind.name, err, c.last)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished == nil {
		r.finished = map[string]int{}
	}
	r.finished[kind.name]++
	r.failures += c.failures
	return nil
}

// String gives the counts.
func (r *Runner) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var counts []string
	for _, kind := range kinds {
		counts = append(counts, fmt.Sprint(r.finished[kind.name], " through ", kind.name))
	}
	return fmt.Sprintf("errands that ended well: %s, despite %d failed requests", strings.Join(counts, ", "), r.failures)
}

// A client is on one errand.
type client struct {
	ctx      context.Context
	url      func() string
	id       string // of its thread or conversation
	last     string // the latest reply
	failures int
}

// unpooled leaves no idle connections, which a server would count as goroutines.
var unpooled = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// try makes a request such as "POST /threads". The status is 0 if the request may or may not have taken effect.
func (c *client) try(route, body string) (status int, reply string) {
	status, reply, err := c.send(route, body)
	if err != nil || status >= http.StatusInternalServerError {
		c.failures++
		return 0, ""
	}
	c.last = reply
	return status, reply
}

func (c *client) send(route, body string) (status int, reply string, err error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.ctx, method, c.url()+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := unpooled.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// until calls done, with pauses, until it returns true.
func (c *client) until(what string, done func() bool) error {
	for !done() {
		select {
		case <-c.ctx.Done():
			return fmt.Errorf("waiting until %s: %w", what, c.ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}
