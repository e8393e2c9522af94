package server

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A Conversation is a thread as one caller uses it. It is safe for concurrent use.
type Conversation struct {
	client *Client
	graph  string
	id     string // the caller's; empty if it was opened by its thread's
	thread string
}

// A Request asks for a run. All its values are encoded as JSON.
type Request struct {
	// Input begins a turn: an object of state fields, or an entrypoint's input.
	// Without it the conversation goes on from where it stands.
	Input any
	// From is the checkpoint to start at, if not the newest.
	From string
	// Settings is what nodes read with [gyre.Setting]. A turn keeps them.
	Settings map[string]any
	// Metadata is kept with the run.
	Metadata map[string]string
	// Key makes the request safe to repeat: if the caller has used it before, they get that run.
	Key string
	// Live says that a reader will wait for each event, in whichever process.
	Live bool
}

// conversationKey is the name under which a run keeps the caller's id for its conversation.
const conversationKey = "conversation"

// maxConversationID bounds what every run stores.
const maxConversationID = 4 << 10

// Thread returns the id of the conversation's thread, by which LangGraph's protocol and the studio know it.
func (c *Conversation) Thread() string { return c.thread }

// Start stores a run and returns at once. The run waits for the conversation's
// earlier ones, outlives ctx, and survives a restart.
func (c *Conversation) Start(ctx context.Context, request Request) (*Run, error) {
	order, err := c.order(&request)
	if err != nil {
		return nil, c.client.refusal(err)
	}
	order.Create = order.Request.Input != nil
	return c.start(ctx, order)
}

// Answer answers questions by their ids, and returns the run that goes on with
// them. The request's Input, if any, is written to the state as well.
func (c *Conversation) Answer(ctx context.Context, answers map[string]any, request Request) (*Run, error) {
	if len(answers) == 0 {
		return nil, c.client.refusal(fault.Invalid("Answers", "there are none"))
	}
	order, err := c.order(&request)
	if err != nil {
		return nil, c.client.refusal(err)
	}
	order.Request.Answers, err = rawjson.ObjectOf(answers)
	if err != nil {
		return nil, c.client.refusal(fault.Invalid("Answers", "%v", err))
	}
	order.Request.Update = order.Request.Input
	order.Request.Input = nil
	return c.start(ctx, order)
}

// Withdraw ends a turn that waits at a checkpoint, without its answers, signals or
// timers. It returns the run that does so, which does nothing if the turn has moved on.
func (c *Conversation) Withdraw(ctx context.Context, checkpoint string) (*Run, error) {
	if checkpoint == "" {
		return nil, c.client.refusal(fault.Invalid("Checkpoint", "is required"))
	}
	order, err := c.order(&Request{})
	if err != nil {
		return nil, c.client.refusal(err)
	}
	order.Request.Withdraw = checkpoint
	return c.start(ctx, order)
}

func (c *Conversation) order(r *Request) (order runs.Order, err error) {
	if len(c.id) > maxConversationID {
		return order, fault.Invalid("the conversation's id", "is longer than %d bytes", maxConversationID)
	}
	order.Thread = c.thread
	if r.Key != "" {
		order.ID = c.client.RunID(r.Key)
	}
	request := &order.Request
	request.Assistant = c.graph
	request.Checkpoint = r.From
	request.Live = r.Live
	request.Extra = rawjson.Object{conversationKey: rawjson.Quote(c.id)}
	if r.Input != nil {
		request.Input, err = encode("Input", r.Input)
		if err != nil {
			return order, err
		}
	}
	request.Settings, err = rawjson.ObjectOf(r.Settings)
	if err != nil {
		return order, fault.Invalid("Settings", "%v", err)
	}
	request.Metadata, err = rawjson.ObjectOf(r.Metadata)
	if err != nil {
		return order, fault.Invalid("Metadata", "%v", err)
	}
	return order, nil
}

func encode(field string, value any) (json.RawMessage, error) {
	data, err := codec.Marshal(value)
	if err != nil {
		return nil, fault.Invalid(field, "%v", err)
	}
	return data, nil
}

func (c *Conversation) start(ctx context.Context, order runs.Order) (*Run, error) {
	stored, err := c.client.runs.Start(ctx, order)
	if errors.Is(err, runs.ErrTaken) && order.ID != "" {
		if earlier, err := c.client.Run(ctx, order.ID); err == nil {
			earlier.Repeated = true
			return earlier, nil
		}
	}
	if err != nil {
		return nil, c.client.refusal(err)
	}
	return c.client.newRun(stored), nil
}

// Post sends an object of state fields, which are written between two steps.
// A key, unless empty, makes it harmless to send them twice.
func (c *Conversation) Post(ctx context.Context, values any, key string) error {
	data, err := encode("Values", values)
	if err == nil {
		err = c.client.runs.Post(ctx, c.thread, data, key)
	}
	return c.client.refusal(err)
}

// Signal sends a value that is kept until a task takes it with [gyre.Receive].
// The key is as for [Conversation.Post].
func (c *Conversation) Signal(ctx context.Context, name string, value any, key string) error {
	data, err := encode("Value", value)
	if err == nil {
		err = c.client.runs.Signal(ctx, c.thread, name, data, key)
	}
	return c.client.refusal(err)
}

// State reads the conversation as it stands. One that has had no run has an empty ID.
func (c *Conversation) State(ctx context.Context) (gyre.Snapshot[json.RawMessage], error) {
	head, err := c.client.runs.State(ctx, c.thread, "")
	if err != nil && !c.isMissing(ctx, err) {
		return gyre.Snapshot[json.RawMessage]{}, c.client.refusal(err)
	}
	values, err := head.State.MarshalJSON()
	return gyre.Snapshot[json.RawMessage]{Position: head.Position, State: values}, err
}

// isMissing tells a thread that does not exist from one whose graph or checkpoint doesn't.
func (c *Conversation) isMissing(ctx context.Context, err error) bool {
	if fault.KindOf(err) != fault.KindNotFound {
		return false
	}
	_, err = c.client.runs.Thread(ctx, c.thread)
	return fault.KindOf(err) == fault.KindNotFound
}

// History lists the conversation's checkpoints, newest first.
func (c *Conversation) History(ctx context.Context) iter.Seq2[gyre.Position, error] {
	return func(yield func(gyre.Position, error) bool) {
		for snapshot, err := range c.client.runs.History(ctx, c.thread, "") {
			if !yield(snapshot.Position, c.client.refusal(err)) {
				return
			}
		}
	}
}

// Runs lists the conversation's runs, newest first.
func (c *Conversation) Runs(ctx context.Context) iter.Seq2[*Run, error] {
	return c.client.listRuns(ctx, c.thread)
}
