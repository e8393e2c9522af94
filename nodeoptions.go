package gyre

import (
	"context"
	"reflect"
	"time"

	"github.com/gyregraph/gyre/internal/state"
)

// A NodeOption configures a node.
type NodeOption interface{ configureNode(*nodeConfig) }

// A TaskOption configures a [Task] or a node.
type TaskOption interface {
	NodeOption
	configureTask(*unit)
}

// A unit is what nodes and tasks have in common: a name, and how they are run.
type unit struct {
	name    string
	kind    HopKind
	retry   *RetryPolicy
	timeout time.Duration
	cache   *resultCache
	keyType reflect.Type
	key     func(input state.Ptr) any
}

type nodeConfig struct {
	unit
	to, former  []string
	deferred    bool
	onErrorType reflect.Type
	onError     func(ctx context.Context, view state.Ptr, err error) (Update, error)
}

type (
	nodeOption func(*nodeConfig)
	taskOption func(*unit)
)

func (o nodeOption) configureNode(c *nodeConfig) { o(c) }
func (o taskOption) configureNode(c *nodeConfig) { o(&c.unit) }
func (o taskOption) configureTask(u *unit)       { o(u) }

// To declares the nodes that a node may reach with [Goto] or a send. On a
// subgraph, it declares those that its nodes may reach with [GotoParent].
func To(nodes ...string) NodeOption {
	return nodeOption(func(c *nodeConfig) { c.to = append(c.to, nodes...) })
}

// Defer holds a node back until nothing else is left to run, and then runs it
// once. It is the right join for branches that are uneven or may be skipped.
func Defer() NodeOption {
	return nodeOption(func(c *nodeConfig) { c.deferred = true })
}

// FormerName lets threads that were stored with the node's old name go on.
func FormerName(name string) NodeOption {
	return nodeOption(func(c *nodeConfig) { c.former = append(c.former, name) })
}

// OnError calls handle when a node has failed for good. Its update stands for
// the node's own: it may write, and route to the nodes declared with [To], and
// the node's edges still apply. A pause, a cancelled run and a mistake such as
// a wrong verb are not handled.
//
// If handle pauses, the thread goes on in handle, whose err then has only the message.
func OnError[S any](handle func(ctx context.Context, s *S, err error) (Update, error)) NodeOption {
	return nodeOption(func(c *nodeConfig) {
		c.onErrorType = reflect.TypeFor[S]()
		c.onError = func(ctx context.Context, view state.Ptr, err error) (Update, error) {
			return handle(ctx, state.As[S](view), err)
		}
	})
}

// Retry runs a node or task again when it fails. The tasks that it had finished
// are not run again, but a subgraph starts over.
func Retry(policy RetryPolicy) TaskOption {
	return taskOption(func(u *unit) { u.retry = &policy })
}

// Timeout cancels the context of each attempt after d, waits for the attempt,
// and fails it with an error that wraps [context.DeadlineExceeded].
func Timeout(d time.Duration) TaskOption {
	return taskOption(func(u *unit) { u.timeout = d })
}
