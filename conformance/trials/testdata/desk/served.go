package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
)

// An api calls a server in this process, as one user.
type api struct {
	db      database
	graphs  []gyre.Hostable
	webhook string
	*server.Server
}

func serve(db database, kinds []kind, webhook string) *api {
	a := &api{db: db, webhook: webhook}
	for _, k := range kinds {
		a.graphs = append(a.graphs, k.graph)
	}
	return a
}

func (a *api) start(w *workLog, options ...server.Option) *api {
	options = append(options,
		server.Authenticate(func(*http.Request) (string, error) { return "ada", nil }),
		server.AllowWebhooks(must(url.Parse(a.webhook)).Host))
	started := *a
	started.Server = must(server.New(a.db, append(a.graphs, timer(w)), options...))
	return &started
}

func (a *api) try(route, body, lastEvent string) (status int, text string) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body))
	request.Header.Set("Last-Event-ID", lastEvent)
	response := httptest.NewRecorder()
	a.ServeHTTP(response, request)
	return response.Code, string(must(io.ReadAll(response.Body)))
}

func (a *api) call(route, body string) (reply any) {
	status, text := a.try(route, body, "")
	if status >= 300 {
		panic(fmt.Sprint(route, ": ", status, " ", text))
	}
	_ = json.Unmarshal([]byte(text), &reply) // some replies are empty
	return reply
}

// events returns a stream as the ids, names and data of its events.
func (a *api) events(path, lastEvent string) (events [][]any) {
	_, text := a.try("GET "+path, "", lastEvent)
	for block := range strings.SplitSeq(text, "\n\n") {
		var id, name string
		var data any
		for line := range strings.Lines(block) {
			switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
			case "id":
				id = value
			case "event":
				name = value
			case "data":
				check(json.Unmarshal([]byte(value), &data))
			}
		}
		if name != "" {
			events = append(events, []any{id, name, data})
		}
	}
	return events
}

// The server's threads, by what was left on them.
var served = []string{
	"finished", "paused", "nested", "answered", "edited", "queued", "delayed", "killed", "replaced", "deadline", "sleep", "cron", "hooked",
}

func idOf(name string) string {
	for i := range served {
		if served[i] == name {
			return fmt.Sprintf("00000000-0000-4000-8000-%012d", i)
		}
	}
	panic(name)
}

func pathOf(name string) string { return "/threads/" + idOf(name) }

const (
	assistant = "00000000-0000-4000-8000-100000000000"
	allModes  = `"stream_subgraphs": true, "stream_mode": ["values", "updates", "messages-tuple", "tools", "custom", "tasks", "checkpoints"]`
	approve   = `"command": {"resume": {"decision": "approve"}}`
	wait      = 8 // seconds: long enough to kill the process first
)

func chatRun(graph, text string, more ...string) string {
	input := fmt.Sprintf(`"assistant_id": %q, "input": {"messages": [{"role": "user", "content": %q}]}`, graph, text)
	return "{" + strings.Join(append(more, input, allModes), ", ") + "}"
}

func (a *api) fill(w *workLog) {
	*a = *a.start(w)
	for _, name := range served {
		a.call("POST /threads", fmt.Sprintf(`{"thread_id": %q, "metadata": {"name": %q}}`, idOf(name), name))
	}
	run := func(name, body string) { a.call("POST "+pathOf(name)+"/runs/wait", body) }
	a.call("PUT /store/items", `{"namespace": ["notes"], "key": "tea", "value": {"cups": 3}}`)
	a.call("POST /assistants", `{"assistant_id": "`+assistant+`", "graph_id": "timer", "context": {"word": "+first"}}`)
	a.call("PATCH /assistants/"+assistant, `{"context": {"word": "+second"}}`)
	run("finished", chatRun("plain", "one"))
	run("finished", chatRun("plain", "two"))
	run("paused", chatRun("team", "one"))
	run("answered", chatRun("team", "one"))
	run("nested", `{"assistant_id": "orders", "input": {"item": "tea"}, `+allModes+`}`)
	run("edited", `{"assistant_id": "orders", "input": {"item": "tea"}}`)
	run("hooked", chatRun("plain", "one", `"webhook": "`+a.webhook+`"`))

	for _, name := range []string{"killed", "replaced"} {
		hangs := make(chan struct{})
		w.setTrap(idOf(name), 4, func() error {
			close(hangs)
			<-w.release
			return nil
		})
		a.call("POST "+pathOf(name)+"/runs", chatRun("plain", "one"))
		<-hangs
	}
	a.call("POST "+pathOf("killed")+"/runs", chatRun("plain", "two"))
	a.call("POST "+pathOf("replaced")+"/runs", chatRun("plain", "two", `"multitask_strategy": "rollback"`))

	later := fmt.Sprint(`"after_seconds": `, wait)
	a.call("POST "+pathOf("delayed")+"/runs", chatRun("plain", "one", later))
	a.call("POST "+pathOf("answered")+"/runs", `{"assistant_id": "team", `+approve+`, `+later+`}`)
	a.call("POST "+pathOf("edited")+"/runs", `{"assistant_id": "orders", "command": {"resume": "+bo", "update": {"item": "jam"}}, `+later+`}`)
	a.call("POST "+pathOf("queued")+"/runs", chatRun("team", "one", later))
	timed := fmt.Sprintf(`{"assistant_id": %q, "input": %d}`, assistant, wait)
	run("deadline", timed)
	run("sleep", timed)
	run("sleep", `{"assistant_id": "`+assistant+`", "command": {"resume": "me"}}`)
	a.call("POST "+pathOf("cron")+"/runs/crons", `{"assistant_id": "plain", "schedule": "* * * * *", "input": {"messages": "tick"}}`)
}

// write returns the requests that were accepted.
func (a *api) write() (accepted []string) {
	for route, body := range map[string]string{
		"POST /threads":                         `{}`,
		"POST /runs":                            chatRun("plain", "late"),
		"POST /runs/crons":                      `{"assistant_id": "plain", "schedule": "* * * * *", "input": {}}`,
		"POST /assistants":                      `{"graph_id": "plain"}`,
		"DELETE /assistants/" + assistant:       ``,
		"PUT /store/items":                      `{"namespace": ["notes"], "key": "late", "value": {}}`,
		"PATCH " + pathOf("paused"):             `{"metadata": {"late": true}}`,
		"POST " + pathOf("paused") + "/runs":    `{"assistant_id": "team", ` + approve + `}`,
		"POST " + pathOf("finished") + "/state": `{"values": {"messages": "late"}}`,
		"POST " + pathOf("finished") + "/copy":  `{}`,
		"DELETE " + pathOf("finished"):          ``,
	} {
		if status, _ := a.try(route, body, ""); status < 300 {
			accepted = append(accepted, route)
		}
	}
	return accepted
}

func (a *api) resume(w *workLog) {
	// First all is read by a server that runs nothing.
	reader := a.start(w, server.APIOnly())
	see("assistant", reader.call("POST /assistants/"+assistant+"/versions", `{}`))
	see("crons", reader.call("POST /runs/crons/search", `{}`))
	see("items", reader.call("POST /store/items/search", `{"namespace_prefix": ["notes"], "filter": {"cups": 3}}`))
	see("by values", reader.call("POST /threads/count", `{"values": {"item": "tea"}, "status": "interrupted"}`))
	for _, name := range served {
		see(name+" thread", reader.call("POST /threads/search", fmt.Sprintf(`{"metadata": {"name": %q}}`, name)))
		see(name+" state", reader.call("GET "+pathOf(name)+"/state?subgraphs=true", ""))
		see(name+" history", reader.call("POST "+pathOf(name)+"/history", `{"limit": 100}`))
		runs := reader.call("GET "+pathOf(name)+"/runs", "").([]any)
		see(name+" runs", runs)
		for i, run := range runs {
			run := run.(map[string]any)
			if run["status"] != "success" {
				continue
			}
			stream := fmt.Sprint(pathOf(name), "/runs/", run["run_id"], "/stream")
			events := reader.events(stream, "-1")
			see(fmt.Sprint(name, " events ", i), events)
			see(fmt.Sprint(name, " rejoined ", i), reader.events(stream, events[len(events)/2][0].(string)))
			see(fmt.Sprint(name, " result ", i), reader.call(fmt.Sprint("GET ", pathOf(name), "/runs/", run["run_id"], "/join"), ""))
		}
	}
	check(reader.Shutdown(ctx))

	a = a.start(w)
	defer func() { check(a.Shutdown(ctx)) }()
	a.call("POST "+pathOf("paused")+"/runs/wait", `{"assistant_id": "team", `+approve+`}`)
	a.call("POST "+pathOf("nested")+"/runs/wait", `{"assistant_id": "orders", "command": {"resume": "+bo"}}`)
	for _, name := range served {
		thread := a.settled(name, w)
		see(name+" work", w.of(idOf(name)))
		see(name+" after", []any{thread["status"], thread["values"]})
		var statuses []any
		for i, run := range a.call("GET "+pathOf(name)+"/runs", "").([]any) {
			run := run.(map[string]any)
			statuses = append(statuses, run["status"])
			var updates []any
			for _, event := range a.events(fmt.Sprint(pathOf(name), "/runs/", run["run_id"], "/stream"), "-1") {
				if event[1] == "updates" || event[1] == "values" {
					members, _ := event[2].(map[string]any)
					delete(members, "__interrupt__") // a new question has a new deadline, and no private field
					updates = append(updates, event[2])
				}
			}
			see(fmt.Sprint(name, " steps after ", i), updates)
		}
		see(name+" statuses after", statuses)
	}
}

// settled waits until nothing more will happen on a thread, and returns it.
func (a *api) settled(name string, w *workLog) map[string]any {
	timed := name == "deadline" || name == "sleep" || name == "cron"
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if timed && len(w.of(idOf(name))) == 0 {
			continue
		}
		pending := a.call("GET "+pathOf(name)+"/runs?status=pending", "").([]any)
		if thread := a.call("GET "+pathOf(name), "").(map[string]any); thread["status"] != "busy" && len(pending) == 0 {
			return thread
		}
	}
	panic("the thread " + name + " did not settle")
}
