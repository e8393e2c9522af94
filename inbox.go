package gyre

import (
	"context"
	"time"

	"github.com/gyregraph/gyre/internal/engine"
)

// Answer gives the answer to the question with this id, and returns once that is
// stored. It does not wait for the thread: a run that holds it goes on with the
// asking task at once, and otherwise the thread becomes due. See [Wake].
//
// The deadline is judged now. An answer that was accepted is applied exactly once.
// The error wraps [ErrNoQuestion] or [ErrInput] as that of the run option [Answer] does.
func (t *Thread[S]) Answer(ctx context.Context, questionID string, value any) error {
	return t.describe(t.thread.Answer(ctx, Identity(ctx), engine.Answer{ID: questionID, Value: value}))
}

// Post stores an update that the thread applies between two steps, without
// waiting for it. Unlike new input it drops nothing: while the thread waits for an
// answer, so does the post. The update is made on the state as it is now.
//
// In a graph with a node that [ReadsPosts], such as an agent, the post is
// applied just before that node runs. If no step is left, such a post, or one of a
// message, starts a new turn; any other only changes the state.
func (t *Thread[S]) Post(ctx context.Context, update func(*S) Update, options ...SendOption) error {
	return t.describe(t.thread.Post(ctx, sender(ctx, options), inputBody(update)))
}

// Signal stores a named event for a task to [Receive]. It is kept until one does,
// and may even come before the thread's first turn. If a task waits for it
// already and could not decode the value, the error wraps [ErrInput].
func (t *Thread[S]) Signal(ctx context.Context, name string, value any, options ...SendOption) error {
	return t.describe(t.thread.Signal(ctx, sender(ctx, options), name, value))
}

// A SendOption configures one [Thread.Post] or [Thread.Signal].
type SendOption interface{ configureSend(*engine.Sender) }

type sendOption func(*engine.Sender)

func (o sendOption) configureSend(s *engine.Sender) { o(s) }

func sender(ctx context.Context, options []SendOption) engine.Sender {
	s := engine.Sender{Identity: Identity(ctx)}
	for _, option := range options {
		option.configureSend(&s)
	}
	return s
}

// IdempotencyKey makes sending harmless to repeat: a post, or a signal of the
// same name, with a key that the thread has seen does nothing.
func IdempotencyKey(key string) SendOption {
	return sendOption(func(s *engine.Sender) { s.Key = key })
}

// Receive returns the value of the thread's oldest signal with this name that no
// task has had. If there is none, it pauses as [Interrupt] does, until one comes.
func Receive[T any](ctx context.Context, name string) (T, error) {
	return engine.Receive[T](ctx, name, nil)
}

// ReceiveWithin is like [Receive], but returns the fallback if no signal has been
// sent d after it first waited. A later one is kept for the next task that receives.
func ReceiveWithin[T any](ctx context.Context, d time.Duration, name string, fallback T) (T, error) {
	return engine.Receive(ctx, name, &engine.Deadline[T]{After: d, Fallback: fallback})
}

// A SignalWait is a task that waits in [Receive].
type SignalWait struct {
	// Name is the signal's.
	Name string `json:"name"`
	// Path names who waits, as in "sub/pay".
	Path string `json:"path"`
	// Deadline is when the task takes its fallback, or zero.
	Deadline time.Time `json:"deadline,omitzero"`
	// Refused says why the last such signal did not count, if the task could not decode it.
	Refused string `json:"refused,omitzero"`
}

// ReadsPosts makes posts wait until this node is about to run, so that it is the
// first to see them. It suits the node that asks a model. See [Thread.Post].
func ReadsPosts() NodeOption {
	return nodeOption(func(n *engine.NodeSpec) { n.ReadsPosts = true })
}

// Wake continues a thread only as far as something has come for it: an answer, a
// signal, a post or the end of a deadline. Work that failed, was cancelled or is
// at a breakpoint waits for a call without it. The input must be nil.
//
// It is for the code that runs due threads unasked, as the server does. With a
// [RunID], repeating the call goes on with a run that was killed.
func Wake() RunOption {
	return runOption(func(c *runConfig) { c.Wake = true })
}
