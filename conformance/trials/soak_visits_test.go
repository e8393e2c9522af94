package trials

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/uid"
)

// A visitor is one client of the server, with a thread of its own. It keeps its first error.
type visitor struct {
	ctx          context.Context
	base, thread string
	err          error
}

const (
	looks   = `"assistant_id": "desk", "input": {"messages": [{"role": "user", "content": "look"}]}`
	refunds = `"assistant_id": "desk", "input": {"messages": [{"role": "user", "content": "refund"}]}`
	brief   = `"assistant_id": "ticker", "stream_mode": ["custom", "values"], "input": {"Count": 3, "Bytes": 10, "Millis": 100}`
	endless = `"assistant_id": "ticker", "stream_mode": ["custom", "values"], "input": {"Count": 1000000, "Bytes": 10, "Millis": 500}`
	bulky   = `"assistant_id": "ticker", "stream_mode": ["custom", "values"], "input": {"Count": 8, "Bytes": 32768, "Millis": 0}`
)

var visits = []struct {
	name string
	do   func(*visitor)
}{
	{"streams a reply", func(v *visitor) {
		v.expect("word", "POST", v.thread+"/runs/stream", `{"stream_mode": ["messages-tuple", "values"], `+looks+`}`)
	}},
	{"approves", func(v *visitor) {
		v.expect("__interrupt__", "POST", v.thread+"/runs/wait", `{`+refunds+`}`)
		v.expect("word", "POST", v.thread+"/runs/wait", `{"assistant_id": "desk", "command": {"resume": {"decision": "approve"}}}`)
	}},
	{"never answers", func(v *visitor) {
		v.expect("__interrupt__", "POST", v.thread+"/runs/wait", `{`+refunds+`}`)
		time.Sleep(soakLifetime * 3 / 2) // a thread that waits outlives its lifetime
		v.expect(`"interrupted"`, "GET", v.thread, "")
		v.expect("", "DELETE", v.thread, "")
	}},
	{"disconnects and rejoins", func(v *visitor) {
		run, hangUp := v.stream(v.thread+"/runs/stream", `{"on_disconnect": "continue", `+brief+`}`)
		hangUp()
		v.expect("finished", "GET", run+"/stream", "")
	}},
	{"cancels by disconnecting", func(v *visitor) {
		run, hangUp := v.stream(v.thread+"/runs/stream", `{"on_disconnect": "cancel", `+endless+`}`)
		hangUp()
		v.expect("", "GET", run+"/join", "")
		v.expect(`"interrupted"`, "GET", run, "")
	}},
	{"cancels", func(v *visitor) {
		run, hangUp := v.stream(v.thread+"/runs/stream", `{`+endless+`}`)
		defer hangUp()
		v.expect("", "POST", run+"/cancel?wait=1", "")
		v.expect(`"interrupted"`, "GET", run, "")
	}},
	{"rolls a run back", func(v *visitor) {
		_, hangUp := v.stream(v.thread+"/runs/stream", `{`+endless+`}`)
		defer hangUp()
		v.expect("finished", "POST", v.thread+"/runs/wait", `{"multitask_strategy": "rollback", `+brief+`}`)
	}},
	{"deletes a busy thread", func(v *visitor) {
		_, hangUp := v.stream(v.thread+"/runs/stream", `{`+endless+`}`)
		defer hangUp()
		v.expect("", "DELETE", v.thread, "")
	}},
	{"subscribes and leaves", func(v *visitor) {
		_, hangUp := v.stream(v.thread+"/stream/events", `{"channels": ["values", "messages"]}`)
		defer hangUp()
		v.expect("word", "POST", v.thread+"/runs/wait", `{`+looks+`}`)
	}},
	{"reads slowly", func(v *visitor) {
		response := v.send("POST", v.thread+"/runs/stream", `{`+bulky+`}`)
		defer response.Body.Close()
		var text strings.Builder
		for err := error(nil); err == nil; time.Sleep(soakLifetime / 200) {
			_, err = io.CopyN(&text, response.Body, 16<<10)
		}
		if n := strings.Count(text.String(), "event: custom\n"); n != 8 && v.err == nil {
			v.err = fmt.Errorf("got %d of 8 events", n)
		}
	}},
	{"stops reading", func(v *visitor) {
		_, hangUp := v.stream(v.thread+"/runs/stream", `{`+bulky+`}`)
		defer hangUp()
		time.Sleep(sized(time.Second, 40*time.Second))
	}},
}

// visit makes the nth visit.
func visit(ctx context.Context, base string, n int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	id, kind := uid.New(), visits[n%len(visits)]
	v := &visitor{ctx: ctx, base: base, thread: "/threads/" + id}
	v.expect(id, "POST", "/threads", `{"thread_id": "`+id+`"}`)
	if kind.do(v); v.err != nil {
		return fmt.Errorf("a client that %s: %w", kind.name, v.err)
	}
	return nil
}

// unpooled leaves no idle connections for the server's goroutines to wait on.
var unpooled = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (v *visitor) send(method, path, body string) *http.Response {
	if v.err == nil {
		request := must(http.NewRequestWithContext(v.ctx, method, v.base+path, strings.NewReader(body)))
		request.Header.Set("Content-Type", "application/json")
		if method == http.MethodGet {
			request.Header.Set("Last-Event-ID", "-1")
		}
		var response *http.Response
		if response, v.err = unpooled.Do(request); v.err == nil {
			if response.StatusCode >= 300 {
				v.err = fmt.Errorf("%s %s: %s", method, path, response.Status)
			}
			return response
		}
	}
	return &http.Response{Body: http.NoBody}
}

func (v *visitor) expect(mention, method, path, body string) string {
	response := v.send(method, path, body)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if v.err = cmp.Or(v.err, err); v.err == nil && !strings.Contains(string(text), mention) {
		v.err = fmt.Errorf("%s %s: want %s in %.300q", method, path, mention, text)
	}
	return string(text)
}

// stream opens a stream and leaves it unread. It returns the path of its run.
func (v *visitor) stream(path, body string) (run string, hangUp func()) {
	response := v.send("POST", path, body)
	return response.Header.Get("Content-Location"), func() { _ = response.Body.Close() }
}
