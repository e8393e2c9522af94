package record_test

import (
	"context"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/record"
)

func ExampleRead() {
	ctx := context.Background()
	saver := checkpoint.NewMemory()
	config := agent.Config{Model: chattest.New(chat.Assistant("Hi.")), System: "Be brief."}
	graph := must(agent.New[agent.State](config, gyre.WithSaver(saver), gyre.Record()))
	must(graph.Thread("t").Invoke(ctx, agent.Say[agent.State]("Hello!")))

	for _, call := range must(record.Read(ctx, saver, "t")) {
		request := must(call.Model.Request())
		fmt.Println(call.Path, "|", request.System, request.Messages.Last().Text(), "|", call.Model.Reply.Text())
	}
	// Output: agent | Be brief. Hello! | Hi.
}
