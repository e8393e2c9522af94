package gyre

import (
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A NodeOption configures a node.
type NodeOption interface{ configureNode(*engine.NodeSpec) }

// A TaskOption configures a [Task] or a node.
type TaskOption interface {
	NodeOption
	configureTask(*engine.Unit)
}

type (
	nodeOption func(*engine.NodeSpec)
	taskOption func(*engine.Unit)
)

func (o nodeOption) configureNode(c *engine.NodeSpec) { o(c) }
func (o taskOption) configureNode(c *engine.NodeSpec) { o(&c.Unit) }
func (o taskOption) configureTask(u *engine.Unit)     { o(u) }

// To declares the nodes that a node may reach with [Goto] or a send. On a
// subgraph, it declares those that its nodes may reach with [GotoParent].
func To(nodes ...string) NodeOption {
	return nodeOption(func(c *engine.NodeSpec) { c.To = append(c.To, nodes...) })
}

// Defer holds a node back until nothing else is left to run, and then runs it
// once. It is the right join for branches that are uneven or may be skipped.
func Defer() NodeOption {
	return nodeOption(func(c *engine.NodeSpec) { c.Deferred = true })
}

// Group names a part of the graph that the node belongs to, such as an agent.
// Only observers see it, in [TaskOp].
func Group(name string) NodeOption {
	return nodeOption(func(c *engine.NodeSpec) { c.Group = name })
}

// FormerName lets threads that were stored with the node's old name go on.
func FormerName(name string) NodeOption {
	return nodeOption(func(c *engine.NodeSpec) { c.FormerNames = append(c.FormerNames, name) })
}

// OnError calls handle when a node has failed for good. Its update stands for
// the node's own: it may write, and route to the nodes declared with [To], and
// the node's edges still apply. A pause, a cancelled run and a mistake such as
// a wrong verb are not handled.
//
// If handle pauses or is cut off, the thread goes on in handle. Its err then has
// only the message, and [errors.Is] matches it by text. See also [FailedItem].
func OnError[S any](handle func(ctx context.Context, s *S, err error) (Update, error)) NodeOption {
	return nodeOption(func(c *engine.NodeSpec) {
		c.OnErrorType = reflect.TypeFor[S]()
		c.OnError = func(s engine.Scope, cause error) error {
			update, err := handle(s.Context(), state.As[S](s.View()), cause)
			return take(s, update, err)
		}
	})
}

// OnSkip gives the update that a new turn applies first if it drops the node at
// a breakpoint, and so knows that the node never began.
func OnSkip[S any](update func(*S) Update) NodeOption {
	return nodeOption(func(c *engine.NodeSpec) {
		c.OnSkipType = reflect.TypeFor[S]()
		c.OnSkip = func(s engine.Scope) error { return take(s, update(state.As[S](s.View())), nil) }
	})
}

// FailedItem returns, in the [OnError] handler of a [Worker], the item that it failed on.
func FailedItem[Item any](ctx context.Context) (Item, bool) {
	return engine.FailedItem[Item](engine.TaskOf(ctx))
}

// Retry runs a node or task again when it fails. The tasks that it had finished
// are not run again, but a subgraph starts over.
func Retry(policy RetryPolicy) TaskOption {
	return taskOption(func(u *engine.Unit) { u.Retry = policy.withDefaults() })
}

// Timeout cancels the context of each attempt after d, waits for the attempt,
// and fails it with an error that wraps [context.DeadlineExceeded].
func Timeout(d time.Duration) TaskOption {
	return taskOption(func(u *engine.Unit) { u.Timeout = d })
}

// Cache reuses the result of a node or task for the same input, across runs
// and threads, for a lifetime. A node's input is the saved fields of its state,
// and a worker's item. Results are never shared between identities or settings.
//
// The cache is in memory, and keeps the latest 1,024 results up to 64 MiB. It
// leaves out a result that depended on an answer, read the id of its thread or
// run, or writes an unsaved field.
func Cache(lifetime time.Duration) TaskOption {
	return taskOption(func(u *engine.Unit) { u.Cache = engine.NewCache(lifetime, cacheAudience) })
}

// cacheAudience returns what callers must have in common to share a cached result.
func cacheAudience(ctx context.Context) any {
	settings, _ := ctx.Value(settingsKey{}).(map[string]any)
	shared := maps.Clone(settings)
	for _, name := range perRunSettings {
		delete(shared, name)
	}
	return []any{Identity(ctx), shared}
}

// CacheKey says which part of the input matters to [Cache]. In is the state of
// a node, the item of a worker or the input of a task.
func CacheKey[In any](key func(*In) any) TaskOption {
	return taskOption(func(u *engine.Unit) {
		u.CacheKeyType = reflect.TypeFor[In]()
		u.CacheKey = func(input state.Ptr) any { return key(state.As[In](input)) }
	})
}
