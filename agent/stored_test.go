package agent_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

func TestALargeResultIsStoredOnce(t *testing.T) {
	// The text has characters that JSON encoders spell in different ways.
	const lines, entropy = 30_000, 30_000 * 16
	var page strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for range lines {
		fmt.Fprintf(&page, "<\"é\u2028%x%x\">\n", random.Uint64(), random.Uint64())
	}
	read := tool.New("read", "Reads.", func(context.Context, struct{}) (string, error) { return page.String(), nil })
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if req.Messages[len(req.Messages)-1].Role == chat.RoleTool {
			return chat.Assistant("Done."), nil
		}
		return chat.Assistant("", chat.ToolCall{ID: "1", Name: "read", Args: "{}"}), nil
	})
	shorten := agent.Middleware{Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		result, err := next(ctx, call)
		return tool.Result{Text: fmt.Sprint(len(result.Text), " bytes")}, err
	}}

	for _, middleware := range [][]agent.Middleware{nil, {shorten}} {
		saver := checkpoint.NewMemory()
		config := agent.Config{Model: model, Tools: tool.Set{read}, Middleware: middleware}
		thread := must(agent.New[agent.State](config, gyre.WithSaver(saver))).Thread("t")
		out := must(thread.Invoke(t.Context(), agent.Say[agent.State]("Read it.")))
		if got := out.Messages[2].Text(); middleware != nil && got != fmt.Sprint(page.Len(), " bytes") {
			t.Errorf("middleware saw %.40s of %d", got, page.Len())
		}
		stored := 0
		for _, row := range must(saver.Read(t.Context(), "t", math.MaxUint32, 100)).Rows {
			stored += len(row.Data)
		}
		// No copy can be smaller than the text's entropy.
		if stored < entropy || stored >= 2*entropy {
			t.Errorf("with %d middleware, a result of %d bytes takes %d", len(middleware), page.Len(), stored)
		}
	}
}
