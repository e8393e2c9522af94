package trials

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// variants returns JSON text and, in the long form, each way to put an odd value
// in place of one of its own, which changes of single bytes seldom hit on.
func variants(text string) []string {
	all := []string{text}
	odd := []string{`null`, `-1`, `0`, `7`, `9223372036854775807`, `1e999`, `""`, `"\u0000"`, `"7"`, `true`, `[]`, `[null]`, `{}`}
	for in := jsontext.NewDecoder(strings.NewReader(text)); long && in.PeekKind() != 0; must(in.ReadToken()) {
		kind, read := in.StackIndex(in.StackDepth())
		if next := in.PeekKind(); next == '}' || next == ']' || kind == '{' && read%2 == 0 {
			continue
		}
		rest := strings.TrimLeft(text[in.InputOffset():], " \n,:")
		size := len(must(jsontext.NewDecoder(strings.NewReader(rest)).ReadValue()))
		for _, value := range odd {
			all = append(all, text[:len(text)-len(rest)]+value+rest[size:])
		}
	}
	return all
}

// FuzzRequests sends bodies all the way to the database. None may be the server's fault.
func FuzzRequests(f *testing.F) {
	seeds := [][2]string{
		{"POST /threads", `{"metadata": {"graph_id": "desk", "a": [1, "\u0000"]}, "ttl": {"ttl": 5}, "supersteps": [{"updates": [{"values": {"messages": ["hi"]}, "as_node": "agent"}]}]}`},
		{"PATCH THREAD", `{"metadata": {"a": {"b": null}}}`},
		{"POST /threads/search", `{"metadata": {"a": {"b": 1e3}}, "values": {"messages": []}, "status": "idle", "limit": 5, "offset": 1, "sort_by": "status"}`},
		{"POST THREAD/state", `{"values": {"messages": [{"type": "remove", "id": "1"}]}, "as_node": "tools"}`},
		{"POST THREAD/history", `{"limit": 2, "metadata": {"step": 1}}`},
		{"POST THREAD/runs", `{"config": {"recursion_limit": 5, "configurable": {"a": 1}}, "interrupt_before": "*", ` + refunds + `}`},
		{"POST THREAD/runs", `{"assistant_id": "desk", "command": {"resume": {"decision": "edit", "args": {}}, "update": {"messages": []}, "goto": ["agent"]}}`},
		{"POST THREAD/commands", `{"id": 1, "method": "run.start", "params": {` + looks + `}}`},
		{"POST /assistants", `{"graph_id": "desk", "name": "n", "context": {"a": 1}, "metadata": {"b": 2}}`},
		{"POST /assistants/search", `{"name": "n%", "metadata": {"b": 2}, "sort_by": "name"}`},
		{"POST /runs/crons", `{"schedule": "0 0 1 1 *", "timezone": "UTC", "end_time": "2200-01-01T00:00:00Z", ` + looks + `}`},
		{"PUT /store/items", `{"namespace": ["a", "b"], "key": "k", "value": {"n": 1}, "ttl": 5}`},
		{"POST /store/items/search", `{"namespace_prefix": ["a"], "filter": {"n": {"$gt": 0}}, "limit": 3, "offset": 0}`},
		{"POST /store/namespaces", `{"prefix": ["*"], "suffix": ["b"], "max_depth": 1}`},
	}
	for i, seed := range seeds {
		for _, body := range variants(seed[1]) {
			f.Add(uint8(i), body)
		}
	}
	sites := []site{newSite(f)}
	if long {
		sites = append(sites, siteOn(f, open(testenv.Postgres(f), time.Minute)))
	}
	send := func(t *testing.T, s site, n uint8, body string) {
		route := seeds[int(n)%len(seeds)][0]
		if strings.Contains(route, "THREAD") {
			thread := s.thread(t)
			defer s.want(t, http.StatusNoContent, "", "DELETE "+thread, "")
			defer s.want(t, http.StatusOK, "", "GET "+thread+"/state", "")
			s.want(t, http.StatusOK, "__interrupt__", "POST "+thread+"/runs/wait", `{`+refunds+`}`)
			route = strings.Replace(route, "THREAD", thread, 1)
		}
		if status, text := s.call(t.Context(), route, strings.NewReader(body)); status >= http.StatusInternalServerError {
			t.Errorf("%s got %d %s", route, status, text)
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		for _, s := range sites {
			send(t, s, n, body)
		}
	})
}

// mended returns an export with checksums that fit its lines.
func mended(export string) *strings.Reader {
	var lines strings.Builder
	for line := range strings.Lines(export) {
		if body, _, ok := strings.Cut(line, `,"sum":`); ok {
			line = fmt.Sprintf("%s,\"sum\":\"%08x\"}\n", body, crc32.Checksum([]byte(body), crc32.MakeTable(crc32.Castagnoli)))
		}
		lines.WriteString(line)
	}
	return strings.NewReader(lines.String())
}

// callsBeforeExport leaves a job paused, and the inbox's with unused items of each kind.
func callsBeforeExport(kind string) int {
	if kind == "inbox" {
		return 4
	}
	return 1
}

// FuzzImport changes the export of a paused job and mends its checksums. The
// engine may refuse to go on with it, but must neither panic nor hang.
func FuzzImport(f *testing.F) {
	saver := checkpoint.NewMemory()
	jobs := newJobs(saver, saver, func(string, string, string, bool) {})
	for i, kind := range jobKinds {
		var export strings.Builder
		for _, call := range jobs[kind][:callsBeforeExport(kind)] {
			must(call(f.Context(), kind))
		}
		if err := errors.Join(threadlog.Export(f.Context(), saver, kind, &export), threadlog.Delete(f.Context(), saver, kind)); err != nil {
			f.Fatal(err)
		}
		for _, changed := range variants(export.String()) {
			f.Add(uint8(i), changed)
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, export string) {
		if threadlog.Import(t.Context(), saver, "t", mended(export)) != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		kind := jobKinds[int(n)%len(jobKinds)]
		for _, call := range jobs[kind][callsBeforeExport(kind):] {
			_, err := call(ctx, "t")
			if panicked, ok := errors.AsType[*gyre.PanicError](err); ok {
				t.Errorf("%v\n%s", err, panicked.Stack)
			}
		}
		if err := errors.Join(ctx.Err(), threadlog.Delete(ctx, saver, "t")); err != nil {
			t.Error(err)
		}
	})
}
