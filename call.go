package gyre

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// unnamed is the unit of calls that appear in no path, event or trace.
var unnamed = unit{kind: TaskHop}

// caller returns the running task of ctx. Outside a run it makes one up, so
// that a task can be called like any function.
func caller(ctx context.Context) (*task, error) {
	t := taskOf(ctx)
	if t == nil {
		t = &task{Context: ctx, place: place{run: &run{prog: &program{}}, node: &node{}}}
		t.origin = new(randomID())
	}
	if !t.live() {
		return nil, errEnded
	}
	return t, ctx.Err()
}

// remembers reports whether the results of t's calls may be needed again.
func (t *task) remembers() bool { return t.run.session != nil || t.memo() != nil }

// newCall returns a task below t. With an identity, the call is the next one
// that has it, whatever other calls came before.
func (t *task) newCall(ctx context.Context, u *unit, identity string) *task {
	c := &struct {
		task
		call
	}{call: call{caller: t, unit: u}}
	c.Context, c.place, c.attempt = ctx, t.place, 1
	c.task.call = &c.call

	extra := t.more()
	extra.Lock()
	defer extra.Unlock()
	c.key = int32(extra.calls)
	extra.calls++
	if identity == "" {
		return &c.task
	}
	if c.like = extra.like[identity]; c.like == nil {
		if extra.like == nil {
			extra.like = map[string]*likeCalls{}
		}
		c.like = new(likeCalls)
		extra.like[identity] = c.like
	}
	if len(c.like.failed) > 0 {
		c.occurrence, c.like.failed = c.like.failed[0], c.like.failed[1:]
	} else {
		c.occurrence = c.like.count
		c.like.count++
	}
	c.label = identity + "#" + strconv.Itoa(c.occurrence)
	return &c.task
}

// settle tells the caller how the call t ended. A call that failed leaves its
// place to the next one like it, which is then known as its retry.
func (t *task) settle(err error) {
	c := t.call
	switch {
	case IsPause(err):
		c.caller.flags.Or(flagPaused)
	case err != nil && c.like != nil:
		extra := c.caller.more()
		extra.Lock()
		defer extra.Unlock()
		at, _ := slices.BinarySearch(c.like.failed, c.occurrence)
		c.like.failed, c.like.graph = slices.Insert(c.like.failed, at, c.occurrence), nil
	}
}

// identify returns the identity of a call by its name and input.
func identify(name string, input []byte) string {
	sum := sha256.Sum256(input)
	return strings.ToValidUTF8(name, "\uFFFD") + ":" + base64.RawURLEncoding.EncodeToString(sum[:12])
}

// remembered is a finished call of a retried task without a thread.
type remembered struct {
	value  any
	writes []state.Write
	routes []choice
	exits  bool
}

// perform runs body as the call t, which fills in o, unless the call has
// finished before.
func perform[T any](t *task, o *outcome, body func(*task) (T, error)) (value T, err error) {
	o.err = errGoexit // stands if nothing below returns
	found := false
	if t.call.label != "" {
		value, found, err = recall[T](t, o)
	}
	if !found && err == nil {
		if err = t.Err(); err == nil {
			o.attempts, err = t.execute(func(t *task) (err error) {
				value, err = body(t)
				return err
			})
		}
		if err == nil && t.call.label != "" {
			value, err = remember(t, o, value)
		}
		if o.done, o.err = err == nil, err; t.run.modes&TaskEvents != 0 {
			t.emitEnd(o, value)
		}
	}
	t.settle(err)
	if o.err = err; err != nil {
		return *new(T), err
	}
	return value, nil
}

func recall[T any](t *task, o *outcome) (value T, found bool, err error) {
	if t.run.session == nil {
		earlier, found := t.memo().Load(strings.Join(t.appendAddress(nil), "\x00"))
		if found {
			r := earlier.(remembered)
			value, _ = r.value.(T) // a nil interface stays nil
			o.writes, o.routes, o.exits = r.writes, r.routes, r.exits
		}
		return state.Clone(value), found, nil
	}
	p, err := t.progress()
	result := p.Result
	if result == nil {
		return value, false, err
	}
	if err = o.restore(result, t.run); err == nil && result.Value != nil {
		err = codec.Unmarshal(result.Value, &value)
	}
	if err != nil {
		return value, true, mistakef("the stored result of %q: %w", t.name(), err)
	}
	return value, true, nil
}

// remember stores a call's result, and returns the value as read back.
func remember[T any](t *task, o *outcome, value T) (stored T, err error) {
	address := t.appendAddress(nil)
	if t.run.session == nil {
		t.memo().Store(strings.Join(address, "\x00"), remembered{state.Clone(value), o.writes, o.routes, o.exits})
		return value, nil
	}
	defer catch(&err)
	if err := o.encode(); err != nil {
		return stored, err
	}
	note := threadlog.Note{Path: address}
	if o.fill(&note); len(note.Writes) > 0 {
		note.Order = int(t.key) + 1
	}
	if _, none := any(value).(struct{}); !none {
		if note.Value, stored, err = codec.RoundTrip(value); err != nil {
			return stored, mistakef("its result cannot be saved: %w", err)
		}
	}
	return stored, t.run.session.write(t.call.caller, note)
}

// performAll runs calls of t in parallel, and waits for all even if some fail or pause.
func (t *task) performAll(ctx context.Context, outcomes []outcome, do func(ctx context.Context, i int)) error {
	if len(outcomes) == 1 {
		do(ctx, 0)
		return outcomes[0].err
	}
	parallel(ctx, len(outcomes), t.run.pools, do)
	paused, err := verdictOf(outcomes)
	if paused && !IsPause(err) {
		t.flags.Or(flagOutranked)
	}
	return err
}
