package wide

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/sqlite"
)

// replier returns a graph that answers each message with so many bytes.
func replier(saver checkpoint.Saver, size int) *gyre.Graph[agent.State] {
	reply := func(_ context.Context, s *agent.State) (gyre.Update, error) {
		return gyre.Append(&s.Messages, chat.Assistant(prose(size))), nil
	}
	return must(gyre.New[agent.State]().AddNode("reply", reply).AddEdge(gyre.Start, "reply").Compile(gyre.WithSaver(saver)))
}

// An agent's one-word turn after 20 images of up to 3 MB, while another thread is in use too.
func BenchmarkTurnAfterImages(b *testing.B) {
	atSizes(b, 3_000_000, func(b *testing.B, size int) {
		model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) { return chat.Assistant("Yes."), nil })
		graph := must(agent.New[agent.State](agent.Config{Model: model}, gyre.WithSaver(openSQLite(b, sqlite.SyncNormal()))))
		for range 20 {
			image := make([]byte, size)
			must(rand.Read(image))
			must(graph.Thread("images").Invoke(ctx, agent.Say[agent.State]("Look.", chat.Image("image/png", image))))
		}
		for b.Loop() {
			must(graph.Thread("images").Invoke(ctx, agent.Say[agent.State]("Well?")))
			must(graph.Thread("other").State(ctx))
			must(graph.Thread(rand.Text()).Invoke(ctx, agent.Say[agent.State]("Hello.")))
		}
	})
}

// The newest hundred checkpoints of a chat of short messages.
func BenchmarkHundredOfAHistory(b *testing.B) {
	atSizes(b, 20_000, func(b *testing.B, turns int) {
		thread := replier(openSQLite(b, sqlite.SyncNormal()), 100).Thread("t")
		for range turns {
			// A stream without states spares each turn the copy that Invoke returns.
			for _, err := range thread.Stream(ctx, agent.Say[agent.State](prose(100)), gyre.Events(gyre.CustomEvents)) {
				check(err)
			}
		}
		for b.Loop() {
			var page []gyre.Snapshot[agent.State]
			for snapshot, err := range thread.History(ctx) {
				check(err)
				page = append(page, snapshot)
				if len(page) == 100 {
					break
				}
			}
			expect(b, len(page[99].State.Messages), 2*(turns-33))
		}
	})
}

// A turn of a chat that two processes take in turn.
func BenchmarkAlternatingReplicas(b *testing.B) {
	atSizes(b, 2000, func(b *testing.B, turns int) {
		db := openSQLite(b, sqlite.SyncNormal())
		replicas := []*gyre.Thread[agent.State]{replier(db, 1024).Thread("t"), replier(db, 1024).Thread("t")}
		turn := 0
		take := func() {
			must(replicas[turn%2].Invoke(ctx, agent.Say[agent.State](prose(1024))))
			turn++
		}
		for range turns {
			take()
		}
		for b.Loop() {
			take()
		}
	})
}
