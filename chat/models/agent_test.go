package models_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
)

// An agent makes parallel calls, pauses on one, restarts, and then has its
// history cut at every point.
func TestAgentScenario(t *testing.T) {
	eachDialect(t, func(t *testing.T, s *strict) {
		var runs atomic.Int32
		newTool := func(name, verb string) *tool.Tool {
			return tool.New(name, "", func(_ context.Context, in struct {
				City string `json:"city"`
			}) (string, error) {
				runs.Add(1)
				return verb + " " + in.City, nil
			})
		}
		path := filepath.Join(t.TempDir(), "threads.db")
		start := func(more ...agent.Middleware) (*gyre.Graph[agent.State], *sqlite.DB) {
			db := must(sqlite.Open(path, sqlite.SyncNormal()))
			return must(agent.New[agent.State](agent.Config{
				Model: s.model(), System: "Plan trips.",
				Tools:      tool.Set{newTool("hotels.book", "booked"), newTool("weather", "rain in")},
				Middleware: append(more, middleware.Approve("hotels.book")),
			}, gyre.WithSaver(db))), db
		}

		graph, db := start()
		_, err := graph.Thread("trip").Invoke(t.Context(), agent.Say[agent.State]("use tools"))
		paused, ok := errors.AsType[*gyre.Paused](err)
		if !ok {
			t.Fatalf("got %v, want a pause", err)
		}
		check(t, db.Close())

		graph, db = start()
		approval := gyre.Answer(paused.Questions[0].ID, middleware.Approval{Decision: middleware.Approved})
		out, err := graph.Thread("trip").Invoke(t.Context(), nil, approval)
		check(t, err)
		equal(t, "answer", out.Messages.Last().Text(), "Results: booked Oslo, rain in Oslo")
		equal(t, "tool runs", runs.Load(), 2)
		equal(t, "thinking blocks dropped", s.unbound, 0)
		if opaque := opaqueData[s.wire]; !strings.Contains(s.last().Raw, opaque) {
			t.Errorf("%q did not survive the restart: %s", opaque, s.last())
		}

		for cut := range out.Messages {
			name := fmt.Sprint("cut", cut)
			check(t, graph.Thread("trip").Copy(t.Context(), name))
			trimmed, err := graph.Thread(name).Invoke(t.Context(), func(state *agent.State) gyre.Update {
				var writes chat.Messages
				for _, m := range out.Messages[:cut+1] {
					writes = append(writes, chat.Remove(m.ID))
				}
				return gyre.Append(&state.Messages, append(writes, chat.User("thanks"))...)
			})
			check(t, err)
			equal(t, "answer", trimmed.Messages.Last().Text(), "You said: thanks")
		}
		equal(t, "thinking blocks were dropped", s.unbound > 0, s.wire == "anthropic")
		check(t, db.Close())

		graph, db = start(middleware.Trim(5))
		defer db.Close()
		out, err = graph.Thread("trip").Invoke(t.Context(), agent.Say[agent.State]("bye"))
		check(t, err)
		equal(t, "answer", out.Messages.Last().Text(), "You said: bye")
		equal(t, "old results were sent", strings.Contains(s.last().Raw, "booked"), false)
	})
}
