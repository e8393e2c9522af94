package middleware

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// maxRetryAfter is the longest that a provider may ask a run to wait.
const maxRetryAfter = 2 * time.Minute

// RetryTools calls the named tools again when they return an error, or any
// tool if none is named. The model hears only of the last failure. Bad
// arguments, [ErrLimit] and errors that stop the run are never retried.
//
// A tool whose work must not be done twice can use [gyre.TaskID] as a key: it
// is the same for every attempt.
func RetryTools(policy gyre.RetryPolicy, tools ...string) agent.Middleware {
	retried := selection(slices.Clone(tools))
	return agent.Middleware{
		Check: retried.check,
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			if !retried.has(call.Name) {
				return next(ctx, call)
			}
			var result tool.Result
			err := retry(ctx, policy, func() (again bool, err error) {
				result, err = next(ctx, call)
				return err != nil && !isFinal(err), err
			})
			return result, err
		},
	}
}

// isFinal reports whether another attempt cannot mend a tool's error.
func isFinal(err error) bool {
	return errors.Is(err, tool.ErrArguments) || errors.Is(err, ErrLimit) || tool.StopsRun(err)
}

// RetryModel calls the model again after a failure that is [chat.Retryable], or
// that the policy's own test accepts, waiting at least as long as the provider
// asks. A reply that has begun to stream to a reader is not retried.
func RetryModel(policy gyre.RetryPolicy) agent.Middleware {
	if policy.If == nil {
		policy.If = chat.Retryable
	}
	return agent.Middleware{
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			var reply agent.Reply
			var notBefore time.Time
			err := retry(ctx, policy, func() (again bool, err error) {
				if err := waitUntil(ctx, notBefore); err != nil {
					return false, err
				}
				reply, err = next(ctx, call)
				if err == nil {
					return false, nil
				}
				wait := retryAfter(err)
				notBefore = time.Now().Add(wait)
				return wait <= maxRetryAfter && repeatable(ctx, reply, err), err
			})
			return reply, err
		},
	}
}

// Fallback tries the models in turn when a call fails, unless the reply has
// begun to stream to a reader. If all fail, the error holds each one's.
func Fallback(models ...chat.Model) agent.Middleware {
	models = slices.Clone(models)
	return agent.Middleware{
		Check: requires(len(models) > 0 && !slices.Contains(models, nil), "Fallback needs models"),
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			reply, err := next(ctx, call)
			faults := err
			for _, model := range models {
				if err == nil || !repeatable(ctx, reply, err) {
					break
				}
				call.Model = model
				reply, err = next(ctx, call)
				faults = errors.Join(faults, err)
			}
			if err == nil || gyre.IsPause(err) {
				return reply, err
			}
			return reply, faults
		},
	}
}

// repeatable reports whether a failed model call may be made again unnoticed.
func repeatable(ctx context.Context, reply agent.Reply, err error) bool {
	shown := begun(&reply.Message) && gyre.Emitter(ctx, gyre.TokenEvents) != nil
	return !shown && ctx.Err() == nil && !gyre.IsPause(err) && !errors.Is(err, ErrLimit)
}

// begun reports whether anything of a reply has arrived.
func begun(m *chat.Message) bool { return m.Plain != "" || len(m.Blocks) > 0 || len(m.ToolCalls) > 0 }

// retry runs attempt under the policy until it says that trying again is no use.
func retry(ctx context.Context, policy gyre.RetryPolicy, attempt func() (again bool, err error)) error {
	var final error
	err := policy.Do(ctx, func() error {
		again, err := attempt()
		if again {
			return err
		}
		final = err
		return nil
	})
	if err != nil {
		return err
	}
	return final
}

func retryAfter(err error) time.Duration {
	if e, ok := errors.AsType[*chat.Error](err); ok {
		return e.RetryAfter
	}
	return 0
}

func waitUntil(ctx context.Context, t time.Time) error {
	if t.IsZero() {
		return nil
	}
	select {
	case <-time.After(time.Until(t)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
