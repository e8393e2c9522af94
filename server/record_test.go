package server_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/tool"
)

// noise returns text that does not compress much.
func noise(size int) string {
	data := make([]byte, size*3/4)
	for i := range data {
		data[i] = byte(rand.Uint32())
	}
	return base64.StdEncoding.EncodeToString(data)
}

// reader is an agent that reads so many large results.
func reader(name string, rounds int) *gyre.Graph[agent.State] {
	read := tool.New("read", "Reads.", func(context.Context, struct{}) (string, error) { return noise(20_000), nil })
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if len(req.Messages) > 2*rounds {
			return chat.Assistant("all read"), nil
		}
		return chat.Assistant("", chat.ToolCall{ID: fmt.Sprint(name, len(req.Messages)), Name: "read", Args: "{}"}), nil
	})
	return must(agent.New[agent.State](agent.Config{Name: name, Model: model, Tools: tool.Set{read}, MaxModelCalls: rounds + 1}))
}

func readers(rounds int) []gyre.Hostable {
	b := gyre.New[agent.State]().AddSubgraph("left", reader("left", rounds)).AddSubgraph("right", reader("right", rounds))
	return []gyre.Hostable{must(b.AddEdge(gyre.Start, "left").AddEdge(gyre.Start, "right").Compile(gyre.WithName("readers")))}
}

const allModes = `"stream_subgraphs": true, "stream_mode": ["values", "updates", "checkpoints", "tasks", "tools", "messages-tuple"]`

func TestAReplayIsWhatWasStreamed(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, readers(3))
		other := start(t, location, readers(3), server.APIOnly())
		thread := s.thread()
		streamed := slices.Collect(s.events("POST "+thread+"/runs/stream", `{"assistant_id": "readers", "input": {"messages": "go"}, `+allModes+`}`))
		run := thread + "/runs/" + streamed[0].Data.text("run_id")
		streamed[len(streamed)-1].Data.is(t, "status", `"success"`)
		if !slices.Equal(other.replay(run, "-1"), streamed) {
			t.Error("the replay differs")
		}
		middle := len(streamed) / 2
		if !slices.Equal(other.replay(run, streamed[middle].ID), streamed[middle+1:]) {
			t.Error("rejoining in the middle gives other events")
		}
	})
}

func TestEventsDoNotRepeatLargeValues(t *testing.T) {
	t.Parallel()
	const rounds = 20
	s := start(t, newFile(t), readers(rounds), server.WithLimits(server.Limits{RunEvents: 2 << 20}))
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "readers", "input": {"messages": "go"}, `+allModes+`}`).is(t, "__error__", "null")
	if size, text := eventBytes(s, thread, 0), 2*rounds*20_000; size > text/2 {
		t.Errorf("the events of %d bytes of results take %d", text, size)
	}
}

func TestAFieldThatBecomesPrivateIsNeitherReplayedNorFound(t *testing.T) {
	t.Parallel()
	type open struct {
		Label  string `json:"label"`
		Secret string `json:"secret"`
	}
	b := gyre.New[open]().AddEdge(gyre.Start, "1").AddNode("1", func(_ context.Context, s *open) (gyre.Update, error) {
		return gyre.Set(&s.Secret, "hunter2"), nil
	})
	location := newFile(t)
	before := start(t, location, []gyre.Hostable{must(b.Compile(gyre.WithName("keeper")))})
	thread := before.thread()
	run := before.run(thread, `{"assistant_id": "keeper", "input": {"label": "plain"}, `+allModes+`}`)
	before.ok("GET "+run+"/join", "").is(t, "secret", `"hunter2"`)
	before.ok("POST /threads/count", `{"values": {"secret": "hunter2"}}`).is(t, "", "1")
	told := len(before.replay(run, "-1"))
	before.stop()

	after := start(t, location, chain("keeper", say("line")))
	replay := after.replay(run, "-1")
	if text := fmt.Sprint(replay); len(replay) != told || strings.Contains(text, "hunter2") || !strings.Contains(text, "plain") {
		t.Errorf("the replay is %s", text)
	}
	after.ok("POST /threads/count", `{"values": {"secret": "hunter2"}}`).is(t, "", "0")
	after.ok("POST /threads/count", `{"values": {"label": "plain"}}`).is(t, "", "1")
}

func TestALargeStateIsFoundByItsValues(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, chain("steps", say("a")))
		thread := s.thread()
		for _, label := range []string{"first", "second"} {
			s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "steps", "input": {"label": "`+label+`", "log": ["`+noise(300_000)+`"]}}`)
			s.ok("POST /threads/count", `{"values": {"label": "`+label+`"}}`).is(t, "", "1")
		}
		s.ok("POST /threads/count", `{"values": {"label": "first"}}`).is(t, "", "0")
	})
}

// It is not parallel, since it counts the whole process's allocations.
func TestATurnDoesNotPayForWhatItLeavesAlone(t *testing.T) {
	const size = 4 << 20
	s := start(t, newFile(t), chain("steps", say("a"), say("b"), say("c")))
	thread := s.thread()
	turn := func(input string) {
		events := slices.Collect(s.events("POST "+thread+"/runs/stream", `{"assistant_id": "steps", "stream_mode": "updates", "input": `+input+`}`))
		same(t, len(dataOf(events, "updates")), 3)
	}
	turn(`{"label": "` + noise(size) + `"}`)
	turn(`{}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	turn(`{}`)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/2 {
		t.Errorf("a turn beside a field of %d bytes allocated %d", size, allocated)
	}
}

func TestAttachmentsByReference(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread, image := s.thread(), noise(40_000)
	blocks := `[{"type": "text", "text": "\"base64\":\"` + image + `"}, {"type": "image", "mime_type": "image/png", "base64": "` + image + `"}]`
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "echo", "input": {"messages": [{"role": "user", "content": `+blocks+`}]}}`).
		is(t, "messages.0.content.1.base64", `"`+image+`"`)

	state := s.with("Prefer", "attachments=reference").ok("GET "+thread+"/state", "")
	state.is(t, "values.messages.0.content.1.base64", "null")
	same(t, state.text("values.messages.0.content.0.text"), `"base64":"`+image)
	path := "/attachments/" + state.text("values.messages.0.content.1.attachment_id")
	same(t, base64.StdEncoding.EncodeToString([]byte(s.ok("GET "+thread+path, ""))), image)
	s.refused(404, "attachment", "GET "+s.thread()+path, "")
}

func TestCronsComeInPages(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, nil)
		for i := range 40 {
			s.ok("POST /runs/crons", fmt.Sprintf(`{"assistant_id": "slow", "input": {}, "schedule": "0 0 1 1 *",
				"end_time": "%d-01-01T00:00:00Z", "metadata": {"n": %d, "odd": %v}}`, 3000-i, i, i%2 == 1))
		}
		search := func(body, want string) { s.ok("POST /runs/crons/search", body).is(t, "*.metadata.n", want) }
		search(`{"limit": 2, "offset": 1, "assistant_id": "slow"}`, `[38, 37]`)
		search(`{"limit": 2, "offset": 18, "metadata": {"odd": true}, "sort_order": "asc"}`, `[37, 39]`)
		search(`{"limit": 2, "sort_by": "end_time"}`, `[0, 1]`)
		search(`{"assistant_id": "no such\u0000graph"}`, `[]`)
		s.ok("POST /runs/crons/count", `{}`).is(t, "", "40")
		s.ok("POST /runs/crons/count", `{"metadata": {"odd": true}}`).is(t, "", "20")
	})
}
