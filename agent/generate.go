package agent

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// Generate is [chat.Generate] for a node that will append the reply to the
// field that messages points to. If the reply is cancelled or fails midway, the
// thread's next turn starts with the text that had arrived, marked Partial.
// Continuing the thread instead asks the model again.
func Generate(ctx context.Context, messages *chat.Messages, model chat.Model, req chat.Request) (chat.Message, error) {
	reply, err := chat.Generate(ctx, model, req)
	if err != nil {
		return reply, keepShown(ctx, messages, &reply, stopOnOutage(err))
	}
	return reply, nil
}

// stopOnOutage marks a model's failure that continuing the thread can get past.
// It then stops the run even if the agent was called by a tool, so the rounds
// that the agent has finished are kept.
func stopOnOutage(err error) error {
	if chat.Retryable(err) || errors.Is(err, chat.ErrKey) || errors.Is(err, chat.ErrQuota) {
		return tool.Fatal(err)
	}
	return err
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

// journalReply records a reply before middleware sees it, since that may pause
// or crash.
func journalReply(ctx context.Context, call ModelCall, next ModelFunc) (Reply, error) {
	message, update, err := gyre.Once(ctx, "reply", func(ctx context.Context) (chat.Message, gyre.Update, error) {
		reply, err := next(ctx, call)
		return reply.Message, reply.Update, err
	})
	if call.streamed != nil && !call.Request.Quiet {
		*call.streamed = message
	}
	return Reply{Message: message, Update: update}, err
}
