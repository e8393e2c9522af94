package agent

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

// Generate is [chat.Generate] for a node that will append the reply to the
// field that messages points to. If the reply is cancelled or fails midway, the
// thread's next turn starts with the text that had arrived, marked Partial.
// Continuing the thread instead asks the model again.
func Generate(ctx context.Context, messages *chat.Messages, model chat.Model, req chat.Request) (chat.Message, error) {
	reply, err := chat.Generate(ctx, model, req)
	if err != nil {
		err = keepShown(ctx, messages, &reply, err)
	}
	return reply, err
}

// keepShown journals what a reader saw of a reply that failed with err.
func keepShown(ctx context.Context, messages *chat.Messages, reply *chat.Message, err error) error {
	if reply.Text() == "" {
		return err
	}
	// Calls must not run, and signatures hold only for a whole reply.
	shown := chat.Message{ID: reply.ID, Role: reply.Role, Plain: reply.Plain, Partial: true}
	for _, b := range reply.Blocks {
		if b.Type == chat.BlockText || b.Type == chat.BlockReasoning {
			shown.Blocks = append(shown.Blocks, chat.Block{Type: b.Type, Text: b.Text})
		}
	}
	if lost := gyre.Provisional(ctx, gyre.Append(messages, shown)); lost != nil {
		return errors.Join(err, lost)
	}
	return err
}

// callModel is the end of every chain of model middleware.
func callModel(ctx context.Context, call ModelCall) (Reply, error) {
	message, err := chat.Generate(ctx, call.Model, call.Request)
	return Reply{Message: message}, err
}

// journalReply records a reply before middleware sees it, since that may pause
// or crash.
func journalReply(ctx context.Context, call ModelCall, next ModelFunc) (Reply, error) {
	message, update, err := gyre.Once(ctx, "reply", func(ctx context.Context) (chat.Message, gyre.Update, error) {
		reply, err := next(ctx, call)
		return reply.Message, reply.Update, err
	})
	if call.latest != nil && !call.Request.Quiet {
		*call.latest = message
	}
	return Reply{message, update}, err
}
