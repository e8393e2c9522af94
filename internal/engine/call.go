package engine

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/internal/journal"
)

// likeCalls counts a task's calls that have one identity. The caller's lock guards it.
type likeCalls struct {
	count int
	// failed holds the occurrences that the next calls take over, in order.
	failed []int
	// graph is what the calls are of, if they are of a graph.
	graph *Program
}

// nextOccurrence returns the place of a failed call, or else a new one.
func (l *likeCalls) nextOccurrence() int {
	if len(l.failed) > 0 {
		occurrence := l.failed[0]
		l.failed = l.failed[1:]
		return occurrence
	}
	l.count++
	return l.count - 1
}

// occupy takes back the place of a failed call, and reports whether it was still free.
func (l *likeCalls) occupy(occurrence int) bool {
	at, free := slices.BinarySearch(l.failed, occurrence)
	if free {
		l.failed = slices.Delete(l.failed, at, at+1)
	}
	return free
}

// The units of calls that take no options. The first two differ only in their
// addresses, by which [Task.noteFailure] knows an unnamed call.
var (
	unnamed     = &Unit{Kind: CallKind}
	subtaskUnit = &Unit{Kind: CallKind}
	graphUnit   = &Unit{Kind: GraphKind}
)

// Caller returns the running task of ctx. Outside a run it makes one up, so
// that a [Function] can be called like any other.
func Caller(ctx context.Context, errors ErrorTypes) (*Task, error) {
	t := TaskOf(ctx)
	if t == nil {
		t = &Task{Context: ctx}
		t.env = &env{prog: &Program{errors: errors}}
		t.site = &newNode(NodeSpec{}, t.env.prog).site
		t.origin = randomID()
	}
	if !t.Live() {
		return nil, journal.ErrEnded
	}
	return t, ctx.Err()
}

// identify returns the identity of a call by its name and input. Stored
// addresses depend on it, so it never changes.
func identify(name string, input []byte) string {
	sum := sha256.Sum256(input)
	return strings.ToValidUTF8(name, "\uFFFD") + ":" + base64.RawURLEncoding.EncodeToString(sum[:12])
}

// newCall returns a task below t. With an identity, the call is the next one
// that has it, whatever other calls came before.
func (t *Task) newCall(ctx context.Context, name string, u *Unit, identity string) *Task {
	both := new(struct {
		task Task
		site site
	})
	callee := &both.task
	callee.Context = ctx
	callee.place = t.place
	callee.site = &both.site
	callee.node = t.node
	callee.name = name
	callee.unit = u
	callee.caller = t
	callee.key = t.calls.Add(1) - 1
	if identity == "" {
		return callee
	}

	extra := t.extras()
	extra.mu.Lock()
	defer extra.mu.Unlock()
	callee.like = extra.likeCalls(identity)
	callee.occurrence = callee.like.nextOccurrence()
	callee.label = identity + "#" + strconv.Itoa(callee.occurrence)
	return callee
}

// likeCalls is called with e.mu held.
func (e *taskExtra) likeCalls(identity string) *likeCalls {
	if e.like == nil {
		e.like = map[string]*likeCalls{}
	}
	like := e.like[identity]
	if like == nil {
		like = new(likeCalls)
		e.like[identity] = like
	}
	return like
}

// returnToCaller tells the caller how the call t ended, and which error user code gets for that.
func (t *Task) returnToCaller(o *outcome, returned error) {
	switch {
	case IsPause(o.err):
		t.caller.set(flagPaused)
	case o.err != nil:
		t.noteFailure(o, returned)
	}
}

// vacate leaves the place of the call t to the next one like it, which is then
// known as its retry.
func (t *Task) vacate() {
	if t.like == nil {
		return
	}
	extra := t.caller.extras()
	extra.mu.Lock()
	defer extra.mu.Unlock()
	at, _ := slices.BinarySearch(t.like.failed, t.occurrence)
	t.like.failed = slices.Insert(t.like.failed, at, t.occurrence)
	t.like.graph = nil
}

// perform runs body as the call t and fills in o, unless the call has finished before.
func perform[T any](t *Task, o *outcome, body func(*Task) (T, error)) (value T, err error) {
	if value, over := beginCall[T](t, o); over {
		return value, o.err
	}
	o.attempts, err = t.execute(func(attempt *Task) (err error) {
		value, err = body(attempt)
		return err
	})
	return endCall(t, o, value, err)
}

// beginCall reports whether the call t is over without running, since it has
// finished before or is cancelled. It has then filled in o.
func beginCall[T any](t *Task, o *outcome) (value T, over bool) {
	o.err = ErrGoexit
	value, found, err := recall[T](t, o)
	if found || err != nil {
		return settle(o, value, err), true
	}
	if err := t.Err(); err != nil {
		value, _ = endCall(t, o, value, err)
		return value, true
	}
	return value, false
}

// endCall remembers and announces what the call t returned, and fills in o.
func endCall[T any](t *Task, o *outcome, value T, err error) (T, error) {
	if err == nil {
		value, err = remember(t, o, value)
	}
	result := settle(o, value, err)
	if t.env.events.wants(TaskEvents) {
		t.env.events.taskEnded(t, o, value)
	}
	return result, err
}

// settle records how a call ended, and returns its value, which is zero if it failed.
func settle[T any](o *outcome, value T, err error) T {
	o.finish(err)
	o.cause = err
	if err != nil {
		return *new(T)
	}
	return value
}

// performOne has do perform a single call of t on this goroutine.
func (t *Task) performOne(call *Task, o *outcome, do func()) error {
	if err := t.goPastFailures(); err != nil {
		return err
	}
	do()
	return call.returnAlone(o)
}

// returnAlone is returnToCaller for a call without siblings, whose caller gets its own error.
func (t *Task) returnAlone(o *outcome) error {
	t.returnToCaller(o, o.err)
	return o.err
}

// performAll has do perform calls of t in parallel, which have an outcome each.
// It waits for all of them, even if some fail or pause.
func (t *Task) performAll(ctx context.Context, calls []*Task, outcomes []outcome, do func(call *Task, i int)) error {
	if len(calls) == 1 {
		return t.performOne(calls[0], &outcomes[0], func() { do(calls[0], 0) })
	}
	if err := t.goPastFailures(); err != nil {
		return err
	}
	if t.env.onThread() {
		t.performOnThread(ctx, calls, outcomes, do)
	} else {
		parallel(ctx, len(calls), t.env.pools, func(ctx context.Context, i int) {
			calls[i].Context = ctx
			do(calls[i], i)
		})
	}
	err := groupError(outcomes)
	for i, call := range calls {
		call.returnToCaller(&outcomes[i], err)
		if IsPause(outcomes[i].err) && !IsPause(err) {
			t.set(flagOutranked)
		}
	}
	return err
}

func (t *Task) performOnThread(ctx context.Context, calls []*Task, outcomes []outcome, do func(call *Task, i int)) {
	g := &group{
		env:      t.env,
		outcomes: outcomes,
		address:  func(i int) []string { return calls[i].address() },
		execute: func(ctx context.Context, i int, how execution) {
			call := calls[i].again(ctx)
			if how == woken {
				call.set(flagWoken)
			}
			outcomes[i].reset()
			do(call, i)
		},
	}
	var how []execution
	if t.isWoken() {
		how = g.onlyWoken()
	}
	// A call that has finished runs only in that it recalls its result.
	for i := range how {
		if p, _ := calls[i].progress(); p.Result != nil || p.Failure != nil {
			how[i] = woken
		}
	}
	g.run(ctx, how)
}
