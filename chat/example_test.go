package chat_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

func ExampleGenerate() {
	ctx := context.Background()
	model := chattest.New(chat.Assistant("Oslo."))

	reply, err := chat.Generate(ctx, model, chat.Request{
		System:   "Answer in one word.",
		Messages: chat.Messages{chat.User("What is the capital of Norway?")},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Text())
	// Output: Oslo.
}

func ExampleGenerate_tokens() {
	ctx := context.Background()
	model := chattest.New(chat.Assistant("One word after another."))

	type State struct {
		Messages chat.Messages `json:"messages"`
	}
	graph, err := gyre.New[State]().
		AddNode("ask", func(ctx context.Context, s *State) (gyre.Update, error) {
			reply, err := chat.Generate(ctx, model, chat.Request{Messages: s.Messages})
			return gyre.Append(&s.Messages, reply), err
		}).
		AddEdge(gyre.Start, "ask").
		Compile()
	if err != nil {
		log.Fatal(err)
	}

	for event, err := range graph.Stream(ctx, State{Messages: chat.Messages{chat.User("Speak.")}}) {
		if err != nil {
			log.Fatal(err)
		}
		if delta, ok := event.Data.(chat.Delta); ok {
			fmt.Print(delta.Text)
		}
	}
	// Output: One word after another.
}

func ExampleExtract() {
	ctx := context.Background()
	model := chattest.New(chattest.Call(chat.AnswerTool, `{"name":"Ada","born":1815}`))

	type Person struct {
		Name string `json:"name"`
		Born int    `json:"born" jsonschema:"the year of birth"`
	}
	person, err := chat.Extract[Person](ctx, model, chat.Request{
		Messages: chat.Messages{chat.User("Ada was born in December 1815.")},
	})
	fmt.Println(person, err)
	// Output: {Ada 1815} <nil>
}

func ExampleError() {
	model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		return chat.Assistant("The answer is"), &chat.Error{Kind: chat.ErrUnavailable, Code: "overloaded_error"}
	})

	reply, err := chat.Generate(context.Background(), model, chat.Request{})
	if failure, ok := errors.AsType[*chat.Error](err); ok {
		fmt.Println(failure.Code, chat.Retryable(err))
	}
	fmt.Println(reply.Text(), reply.Partial)
	// Output:
	// overloaded_error true
	// The answer is true
}

func ExampleMessages_KeepLast() {
	call := chat.ToolCall{ID: "1", Name: "weather", Args: `{"city":"Oslo"}`}
	history := chat.Messages{
		chat.System("Be brief."),
		chat.User("Do I need a coat?"),
		chat.Assistant("I will look.", call),
		call.Result("Rain."),
	}
	for _, m := range history.KeepLast(1) {
		fmt.Println(m.Role, m.Text())
	}
	// Output:
	// system Be brief.
	// ai I will look.
	// tool Rain.
}
