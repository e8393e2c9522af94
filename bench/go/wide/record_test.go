package wide

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

// download posts body, and returns the size of the reply without keeping it.
func (s site) download(path string, body object, prefer string) int64 {
	request := must(http.NewRequest(http.MethodPost, s.url+path, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Prefer", prefer)
	response := must(s.client.Do(request))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		panic(path + ": " + response.Status)
	}
	return must(io.Copy(io.Discard, response.Body))
}

// finish streams a run's updates, and checks that it succeeds.
func (s site) finish(thread string, run object) {
	run["stream_mode"] = "updates"
	if events := s.call(thread+"/runs/stream", run); !bytes.Contains(events[max(0, len(events)-200):], []byte(`"success"`)) {
		panic(fmt.Sprintf("the run ended with %s", events[max(0, len(events)-500):]))
	}
}

// Steps through the server beside a field of so many bytes that they leave alone.
func BenchmarkServerBesideALargeField(b *testing.B) {
	type job struct {
		Document string `json:"document"`
		Step     int    `json:"step"`
	}
	const steps = 20
	builder, previous := gyre.New[job](), gyre.Start
	for i := range steps {
		node := fmt.Sprint("step", i)
		builder.AddEdge(previous, node).AddNode(node, func(_ context.Context, s *job) (gyre.Update, error) { return gyre.Set(&s.Step, s.Step+1), nil })
		previous = node
	}
	onDatabases(b, func(b *testing.B, open opener) {
		db, _ := open(b)
		s := serve(b, db, must(builder.Compile(gyre.WithName("job"))))
		atSizes(b, 10_000_000, func(b *testing.B, size int) {
			thread := "/threads/" + s.thread(object{})
			s.finish(thread, object{"assistant_id": "job", "input": object{"document": prose(size)}})
			for b.Loop() {
				s.finish(thread, object{"assistant_id": "job", "input": object{}})
			}
			per(b, steps, "step")
		})
	})
}

// Two parallel sub-agents of so many rounds, with results of 50 kB.
func BenchmarkServerSubagents(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		atSizes(b, 200, func(b *testing.B, rounds int) {
			team := gyre.New[agent.State]()
			for _, name := range []string{"left", "right"} {
				read := tool.New("read", "Reads.", func(context.Context, struct{}) (string, error) { return prose(50_000), nil })
				calls := 0
				model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
					calls++
					if calls%(rounds+1) == 0 {
						return chat.Assistant("all read"), nil
					}
					return chat.Assistant("", chat.ToolCall{ID: fmt.Sprint(name, calls), Name: "read", Args: "{}"}), nil
				})
				config := agent.Config{Name: name, Model: model, Tools: tool.Set{read}, MaxModelCalls: rounds + 1}
				team.AddSubgraph(name, must(agent.New[agent.State](config))).AddEdge(gyre.Start, name)
			}
			db, _ := open(b)
			s := serve(b, db, must(team.Compile(gyre.WithName("team"))))
			for b.Loop() {
				s.finish("/threads/"+s.thread(object{}), object{"assistant_id": "team", "input": object{"messages": "go"}})
			}
			per(b, 2*rounds, "round")
		})
	})
}

// A thread of twenty images of so many bytes.
func BenchmarkServerAttachments(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		db, _ := open(b)
		s := serve(b, db)
		atSizes(b, 3_000_000, func(b *testing.B, size int) {
			thread := "/threads/" + s.thread(object{})
			for range 20 {
				image := object{"type": "image", "mime_type": "image/png", "base64": base64.StdEncoding.EncodeToString([]byte(prose(size)))}
				message := object{"role": "user", "content": []object{{"type": "text", "text": "Look."}, image}}
				s.finish(thread, object{"assistant_id": "echo", "input": object{"messages": []object{message}}})
			}
			for _, prefer := range []string{"attachments=inline", "attachments=reference"} {
				measure(b, "history/"+prefer, func(b *testing.B) {
					b.ReportMetric(float64(s.download(thread+"/history", object{}, prefer)), "B/reply")
				})
			}
			measure(b, "turn", func(*testing.B) { s.finish(thread, runWith(chat.User("Thanks."))) })
			measure(b, "turn-with-state", func(*testing.B) { s.download(thread+"/runs/wait", runWith(chat.User("Thanks.")), "") })
		})
	})
}

// A hundred entries of the history of a thread of so many turns.
func BenchmarkServerHistory(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		db, _ := open(b)
		s := serve(b, db)
		atSizes(b, 20_000, func(b *testing.B, turns int) {
			thread := "/threads/" + s.thread(object{})
			for _, messages := range [][]chat.Message{history(turns), history(turns)} {
				s.finish(thread, runWith(messages...))
			}
			for range 40 {
				s.finish(thread, runWith(chat.User(prose(200))))
			}
			measure(b, "whole", func(*testing.B) { s.download(thread+"/history", object{"limit": 100}, "") })
			measure(b, "no-values", func(*testing.B) {
				s.download(thread+"/history", object{"limit": 100, "select": []string{"checkpoint", "next"}}, "")
			})
		})
	})
}

// A page of ten out of so many crons.
func BenchmarkServerCrons(b *testing.B) {
	onDatabases(b, func(b *testing.B, open opener) {
		atSizes(b, 10_000, func(b *testing.B, crons int) {
			db, settle := open(b)
			s := serve(b, db)
			spread(crons, 32, func(int) {
				cron := runWith(chat.User("Report."))
				cron["schedule"] = "0 0 1 1 *"
				s.call("/runs/crons", cron)
			})
			settle()
			for b.Loop() {
				expect(b, s.count("/runs/crons/search", object{"limit": 10}), 10)
			}
		})
	})
}
