package protocols_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/a2a"
	"github.com/gyregraph/gyre/server/agui"
	"github.com/gyregraph/gyre/server/mcp"
	"github.com/gyregraph/gyre/sqlite"
)

func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	db := must(sqlite.Open(filepath.Join(dir, "gyre.db")))
	defer db.Close()
	model := chattest.New(chat.Assistant("It left today."))
	support := must(agent.New[agent.State](agent.Config{Name: "support", Model: model, MoreTools: agui.Tools}))

	srv, err := server.New(db, []gyre.Hostable{support},
		server.Describe("support", "Answers questions about orders."),
		mcp.Serve(),  // /mcp
		a2a.Serve(),  // /a2a/support
		agui.Serve(), // /ag-ui/support
	)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = srv.Shutdown(ctx) }()

	conversation := srv.As("alice").Conversation("support", "ticket 42")
	run, err := conversation.Start(ctx, server.Request{Input: map[string]any{"messages": "Where is my order?"}})
	if err != nil {
		log.Panic(err)
	}
	for event, err := range run.Follow(ctx) {
		if delta, ok := event.Data.(chat.Delta); ok && err == nil {
			fmt.Print(delta.Text)
		}
	}
	fmt.Println("", run.Status)
	// Output: It left today. finished
}
