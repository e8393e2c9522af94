//go:build unix

package temporal_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/conformance/server/fixture/graphs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for a condition, with patience for a loaded machine.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until ", what)
		}
	}
}

const stepCount = 3

type job struct {
	Label string   `json:"label"`
	MS    int      `json:"ms"`  // that each step waits
	Nap   int      `json:"nap"` // milliseconds of durable sleep in the first step
	Log   []string `json:"log" gyre:"append"`
}

// A start is one execution of a step.
type start struct {
	Label     string
	Step, PID int
	Nonce     string
	At        time.Time
}

func (s start) entry() string { return fmt.Sprint(s.Label, ":", s.Step, ":", s.Nonce) }

// A journal is a file in which all processes note their starts.
type journal string

// hurry holds the journals whose steps, in this process, no longer wait.
var hurry sync.Map

func (j journal) note(s start) error {
	file, err := os.OpenFile(string(j), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewEncoder(file).Encode(s)
}

func (j journal) read() (starts []start) {
	data, _ := os.ReadFile(string(j)) // there is none before the first start
	for line := range strings.Lines(string(data)) {
		var s start
		if json.Unmarshal([]byte(line), &s) == nil { // the last may be half written
			starts = append(starts, s)
		}
	}
	return starts
}

// graphs returns the fixture's and "steps", each of whose nodes logs which of its starts it is.
func (j journal) graphs() []gyre.Hostable {
	builder, previous := gyre.New[job](), gyre.Start
	for step := 1; step <= stepCount; step++ {
		name := fmt.Sprint(step)
		builder.AddEdge(previous, name).AddNode(name, func(ctx context.Context, s *job) (gyre.Update, error) {
			if s.Nap > 0 && step == 1 {
				if err := gyre.Sleep(ctx, time.Duration(s.Nap)*time.Millisecond); err != nil {
					return nil, err
				}
			}
			began := start{s.Label, step, os.Getpid(), rand.Text()[:8], time.Now()}
			if err := j.note(began); err != nil {
				return nil, err
			}
			wait := time.Duration(s.MS) * time.Millisecond
			if _, hurried := hurry.Load(j); hurried {
				wait = 0
			}
			select {
			case <-time.After(wait):
				return gyre.Append(&s.Log, began.entry()), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
		previous = name
	}
	return append(must(graphs.All()), must(builder.AddEdge(previous, gyre.End).Compile(gyre.WithName("steps"))), orderGraph())
}

// orderGraph waits for a signal, and then for an answer.
func orderGraph() gyre.Hostable {
	pay := func(ctx context.Context, s *job) (gyre.Update, error) {
		entry, err := gyre.Receive[string](ctx, "paid")
		return gyre.Append(&s.Log, entry), err
	}
	approve := func(ctx context.Context, s *job) (gyre.Update, error) {
		entry, err := gyre.Interrupt[string](ctx, "ship?")
		return gyre.Append(&s.Log, entry), err
	}
	builder := gyre.New[job]().AddNode("pay", pay).AddNode("approve", approve)
	return must(builder.AddEdge(gyre.Start, "pay").AddEdge("pay", "approve").Compile(gyre.WithName("order")))
}

// An api is the URL of a server.
type api string

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// send makes a request such as "POST /threads".
func (a api) send(ctx context.Context, route, body, lastEvent string) (io.ReadCloser, error) {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(ctx, method, string(a)+path, strings.NewReader(body)))
	if lastEvent != "" {
		request.Header.Set("Last-Event-ID", lastEvent)
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s %s", route, response.Status, text)
	}
	return response.Body, nil
}

// A reply has the fields that tests read of threads, runs, crons and results.
type reply struct {
	Thread  string    `json:"thread_id"`
	Run     string    `json:"run_id"`
	Cron    string    `json:"cron_id"`
	Status  string    `json:"status"`
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
	Values  job       `json:"values"`
	Log     []string  `json:"log"`
	Failure any       `json:"__error__"`
	Kwargs  struct {
		Input job `json:"input"`
	} `json:"kwargs"`
}

func (r reply) threadPath() string { return "/threads/" + r.Thread }
func (r reply) runPath() string    { return r.threadPath() + "/runs/" + r.Run }

func call[T any](ctx context.Context, a api, route, body string) (out T, err error) {
	text, err := a.send(ctx, route, body, "")
	if err != nil {
		return out, err
	}
	defer text.Close()
	data, err := io.ReadAll(text)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &out)
	}
	return out, err
}

// ok makes a request that must succeed.
func (a api) ok(t testing.TB, route, body string) reply {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	out, err := call[reply](ctx, a, route, body)
	if err != nil || out.Failure != nil {
		t.Fatal(route, ": ", err, out.Failure)
	}
	return out
}

// order is the body of a request to run "steps". Each of more is a further member.
func order(input job, more ...string) string {
	members := fmt.Sprintf(`"assistant_id": "steps", "stream_mode": ["updates"], "input": {"label": %q, "ms": %d, "nap": %d}`, input.Label, input.MS, input.Nap)
	return "{" + strings.Join(append(more, members), ", ") + "}"
}

type event struct{ ID, Name, Data string }

// stream passes whole events to visit, until the connection ends or visit returns false.
func (a api) stream(ctx context.Context, route, body, lastEvent string, visit func(event) bool) error {
	text, err := a.send(ctx, route, body, lastEvent)
	if err != nil {
		return err
	}
	defer text.Close()
	var e event
	for lines := bufio.NewReader(text); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return err
		}
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
		case "id":
			e.ID = value
		case "event":
			e.Name = value
		case "data":
			e.Data = value
		case "":
			if e.Name != "" && !visit(e) {
				return nil
			}
			e = event{}
		}
	}
}

// follow reads a run's stream to its end, and rejoins it whenever it breaks.
func (a api) follow(ctx context.Context, run reply) (events []event, rejoins int) {
	for last := "-1"; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		before := len(events)
		err := a.stream(ctx, "GET "+run.runPath()+"/stream", "", last, func(e event) bool {
			if events = append(events, e); e.ID != "" {
				last = e.ID
			}
			return e.Name != "end"
		})
		if err == nil {
			break
		} else if len(events) > before {
			rejoins++
		}
	}
	return events, rejoins
}
