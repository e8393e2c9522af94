package wide

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/studio"
)

type object = map[string]any

// A site is a server with the studio and an agent, "echo", which streams back what it is told.
type site struct {
	url    string
	client *http.Client
}

func serve(b *testing.B, db server.Database, others ...gyre.Hostable) site {
	echo := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		return chat.Assistant(req.Messages.Last().Text()), nil
	})
	graph := must(agent.New[agent.State](agent.Config{Name: "echo", Model: echo}))
	srv := must(server.New(db, append(others, graph), server.Page(studio.Handler())))
	web := httptest.NewServer(srv)
	b.Cleanup(func() {
		check(srv.Shutdown(ctx))
		web.Close()
	})
	web.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 256
	return site{web.URL, web.Client()}
}

// call posts body, or gets the path if that is nil.
func (s site) call(path string, body object) []byte {
	var response *http.Response
	if body == nil {
		response = must(s.client.Get(s.url + path))
	} else {
		response = must(s.client.Post(s.url+path, "application/json", bytes.NewReader(must(json.Marshal(body)))))
	}
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK || bytes.Contains(reply, []byte(`"__error__"`)) {
		panic(fmt.Sprintf("%s: %s: %s", path, response.Status, reply))
	}
	return reply
}

// count returns the length of the list that a call gives.
func (s site) count(path string, body object) int {
	var list []struct{}
	check(json.Unmarshal(s.call(path, body), &list))
	return len(list)
}

// thread creates one and returns its id.
func (s site) thread(metadata object) string {
	var thread struct {
		ID string `json:"thread_id"`
	}
	check(json.Unmarshal(s.call("/threads", object{"metadata": metadata}), &thread))
	return thread.ID
}

// chat creates a thread with so many messages, the last ten in runs of their own.
func (s site) chat(messages int) string {
	id := s.thread(object{})
	s.call("/threads/"+id+"/runs/wait", runWith(history(messages-12)...))
	for range 5 {
		s.call("/threads/"+id+"/runs/wait", runWith(chat.User(prose(200))))
	}
	return id
}

func runWith(messages ...chat.Message) object {
	return object{"assistant_id": "echo", "input": object{"messages": messages}}
}

// Each of so many clients creates a thread and waits for a run on it.
func BenchmarkServerRuns(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		db, _ := open(b)
		s := serve(b, db)
		atSizes(b, 100, func(b *testing.B, clients int) {
			for b.Loop() {
				spread(2*clients, clients, func(int) { s.call("/threads/"+s.thread(object{})+"/runs/wait", runWith(chat.User(prose(200)))) })
			}
			per(b, 2*clients, "run")
		})
	})
}

// A reply of so many tokens, as server-sent events.
func BenchmarkServerStream(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		db, _ := open(b)
		s := serve(b, db)
		atSizes(b, 10_000, func(b *testing.B, tokens int) {
			text := prose(7 * tokens)
			run := runWith(chat.User(text))
			run["stream_mode"] = "messages-tuple"
			for b.Loop() {
				events := bytes.Count(s.call("/threads/"+s.thread(object{})+"/runs/stream", run), []byte("event: messages"))
				if events < tokens {
					b.Fatalf("only %d events", events)
				}
			}
			per(b, tokens, "token")
		})
	})
}

// What clients ask of a thread that has so many messages.
func BenchmarkServerThread(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		db, _ := open(b)
		s := serve(b, db)
		atSizes(b, 10_000, func(b *testing.B, messages int) {
			thread := "/threads/" + s.chat(messages)
			measure(b, "state", func(*testing.B) { s.call(thread+"/state", nil) })
			measure(b, "history", func(b *testing.B) { expect(b, s.count(thread+"/history", object{"limit": 10}), 10) })
			measure(b, "history-no-values", func(b *testing.B) {
				expect(b, s.count(thread+"/history", object{"limit": 10, "select": []string{"checkpoint", "next"}}), 10)
			})
			measure(b, "streamed-turn", func(*testing.B) {
				run := runWith(chat.User(prose(200)))
				run["stream_mode"] = "updates"
				s.call(thread+"/runs/stream", run)
			})
		})
	})
}

// Each user has ten of so many threads.
func BenchmarkServerSearch(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		atSizes(b, 10_000, func(b *testing.B, threads int) {
			db, settle := open(b)
			s := serve(b, db)
			spread(threads, 64, func(i int) { s.thread(object{"app": "chat", "user": strconv.Itoa(i / 10)}) })
			settle()
			search := func(name string, query object, want int) {
				measure(b, name, func(b *testing.B) { expect(b, s.count("/threads/search", query), want) })
			}
			search("newest", object{}, 10)
			search("common-metadata", object{"metadata": object{"app": "chat"}, "sort_by": "updated_at"}, 10)
			search("rare-metadata", object{"metadata": object{"app": "chat", "user": "7"}}, 10)
			search("status", object{"status": "interrupted"}, 0)
			search("values", object{"values": object{"messages": []string{}}}, 0)
		})
	})
}
