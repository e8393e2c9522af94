package studio_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/server"
)

// light waits until the page holds little enough to be laid out at once.
func (p *tab) light() {
	p.t.Helper()
	p.until(`document.body.textContent.length < 200_000 && document.querySelectorAll("*").length < 5000`)
}

func TestHugeMessage(t *testing.T) {
	s := serve(t, support(nil))
	p := s.openThread("support", s.seed("support", says(strings.Repeat("word ", 60_000))))
	p.see("[data-type=human]", "Show more of 300,000 characters")
	p.see("[data-type=ai]", "Show more of 300,008 characters")
	p.light()
	p.click("Show more of 300,000 characters")
	p.until(`all("[data-type=human]")[0].textContent.length > 120_000`)
}

func TestMessageBeyondTheServersLimit(t *testing.T) {
	p := open(t, serveWith(t, []gyre.Hostable{support(nil)}, server.WithLimits(server.Limits{Body: 2000})).url)
	p.say(strings.Repeat("x", 2000))
	p.see(".composer .alert", "2000 bytes")
	p.until(`control("textarea", "Message").value.length === 2000`)
}

func TestHugeState(t *testing.T) {
	tabulate := must(gyre.NewEntrypoint("table", func(_ context.Context, n int) (map[string][]int, error) {
		table := map[string][]int{"a long row": make([]int, 10*n)}
		for i := range n {
			table[fmt.Sprint("row ", i)] = []int{i}
		}
		return table, nil
	}))
	p := open(t, serve(t, tabulate).url)
	p.fill("Input", "3000")
	p.click("Run")
	p.steps("Input", "table")
	p.see(".values", "Show more of 30,000 items", "Show more of 3,001 fields")
	p.selectStep("table")
	p.see(".changes", "Show more of 3,001 changes")
	p.light()
	p.click("State")
	p.see(".state", "Show more of 3,00")
	p.light()
}

// A chatterbox says much, and never ends its reply.
type chatterbox struct{}

func (chatterbox) Stream(ctx context.Context, _ chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		for range 500 {
			if !yield(chat.Chunk{Text: strings.Repeat("and ", 250)}, nil) {
				return
			}
		}
		yield(chat.Chunk{}, gate(nil).wait(ctx))
	}
}

func TestReplyThatNeverEnds(t *testing.T) {
	p := open(t, serve(t, must(agent.New[agent.State](agent.Config{Name: "chatterbox", Model: chatterbox{}}))).url)
	p.say("Go on")
	p.see("[data-type=ai]", "Show more of 500,000 characters")
	p.light()
	p.click("Cancel")
	p.see(".outcome", "Cancelled")
}

func TestOldBrowserRoundsNoInteger(t *testing.T) {
	p := open(t, serve(t, writer(nil)).url)
	p.eval(`delete JSON.rawJSON`)
	p.fill("words", "9007199254740993")
	p.click("Run")
	p.see(".composer .alert", "would round")
}
