package gyre

import (
	"context"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/engine"
)

type (
	settingsKey struct{}
	identityKey struct{}
)

// perRunSettings are those that a server makes different for every run. They are
// no part of a cache's key, so a result that has read one is not cached.
var perRunSettings = []string{"thread_id", "run_id"}

// WithSettings adds to the settings of runs that start from ctx: LangGraph's
// configurable and context. They are not part of the state.
func WithSettings(ctx context.Context, settings map[string]any) context.Context {
	all := map[string]any{}
	if earlier, ok := ctx.Value(settingsKey{}).(map[string]any); ok {
		maps.Copy(all, earlier)
	}
	maps.Copy(all, settings)
	return context.WithValue(ctx, settingsKey{}, all)
}

// Setting returns a setting of the run, and whether there is one that is a T or
// whose JSON is one. So a number from a request can be read as an int.
func Setting[T any](ctx context.Context, name string) (T, bool) {
	if slices.Contains(perRunSettings, name) {
		engine.TaskOf(ctx).Uncacheable()
	}
	settings, _ := ctx.Value(settingsKey{}).(map[string]any)
	value, found := settings[name]
	setting, ok := value.(T)
	if ok || !found || value == nil {
		return setting, ok
	}
	data, err := codec.Marshal(value)
	if err == nil {
		err = codec.Unmarshal(data, &setting)
	}
	if err != nil {
		return *new(T), false
	}
	return setting, true
}

// Detach returns a context for work that outlives the running node. It keeps
// the settings and the identity, but is never cancelled and is no part of the run.
func Detach(ctx context.Context) context.Context {
	return engine.WithoutTask(context.WithoutCancel(ctx))
}

// WithIdentity says on whose behalf the runs that start from ctx act. The server
// sets it from its authentication hook; no input can.
func WithIdentity(ctx context.Context, identity string) context.Context {
	return context.WithValue(ctx, identityKey{}, identity)
}

// Identity returns on whose behalf the run acts, or nothing.
func Identity(ctx context.Context) string {
	identity, _ := ctx.Value(identityKey{}).(string)
	return identity
}

// TaskID returns the id of the running node, task or tool call, a UUID. It is
// the same when that is retried, or run again after a pause or a crash, so it
// serves as an idempotency key. Outside a run it is empty.
func TaskID(ctx context.Context) string {
	if t := engine.TaskOf(ctx); t != nil {
		return t.ID()
	}
	return ""
}

// ThreadID returns the id of the thread that the running node, task or tool is
// on, or nothing. Give it to whoever is to send the thread a signal.
func ThreadID(ctx context.Context) string {
	t := engine.TaskOf(ctx)
	if t == nil {
		return ""
	}
	t.Uncacheable()
	return t.ThreadID()
}
