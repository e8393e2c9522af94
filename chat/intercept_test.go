package chat_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

func ExampleWithInterceptor() {
	logReplies := func(ctx context.Context, model chat.Model, req chat.Request, next chat.GenerateFunc) (chat.Message, error) {
		reply, err := next(ctx, model, req)
		fmt.Println("The model said:", reply.Text())
		return reply, err
	}
	ctx := chat.WithInterceptor(context.Background(), logReplies)

	model := chattest.New(chat.Assistant("Hello."))
	if _, err := chat.Generate(ctx, model, chat.Request{Messages: chat.Messages{chat.User("Hi.")}}); err != nil {
		log.Fatal(err)
	}
	// Output: The model said: Hello.
}

func TestAnInterceptorsOwnCallsMeetOnlyThoseAroundIt(t *testing.T) {
	var seen []string
	ctx := chat.WithInterceptor(t.Context(), func(ctx context.Context, model chat.Model, req chat.Request, next chat.GenerateFunc) (chat.Message, error) {
		seen = append(seen, "outer "+req.System)
		return next(ctx, model, req)
	})
	ctx = chat.WithInterceptor(ctx, func(ctx context.Context, model chat.Model, req chat.Request, next chat.GenerateFunc) (chat.Message, error) {
		seen = append(seen, "inner "+req.System)
		if _, err := chat.Generate(ctx, model, chat.Request{System: "own"}); err != nil {
			return chat.Message{}, err
		}
		return next(ctx, model, req)
	})
	reply, err := chat.Generate(ctx, chattest.New(chat.Assistant("one"), chat.Assistant("two")), chat.Request{System: "asked"})
	if err != nil || reply.Text() != "two" {
		t.Fatal(reply, err)
	}
	if want := []string{"inner asked", "outer own", "outer asked"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}
