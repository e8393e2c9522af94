package engine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Task is one attempt at a node, or at a call made inside one. It is the
// context that user code gets, so it may be kept long after it has ended.
type Task struct {
	context.Context
	place
	flags atomic.Uint32
	calls atomic.Int32 // that it has made
	extra atomic.Pointer[taskExtra]
}

// A place is the part of a task that all its attempts share.
type place struct {
	*site
	env  *env
	view state.Ptr
	// origin is the checkpoint that scheduled the node, or without a thread the run's random id.
	origin threadlog.ID
	step   int32
	// key is the task's position in its step, or among its caller's calls.
	key int32
}

// A site is what a task runs: a node, or a call made inside one. All of a node's own tasks share one.
type site struct {
	node *node
	// name is empty for a call that appears in no path, event or trace.
	name string
	unit *Unit

	// The rest is set for a call.
	caller *Task
	// label is the call's key where its result is remembered: its identity and
	// its occurrence. It is empty if the result will never be needed again.
	label      string
	occurrence int
	like       *likeCalls
}

// taskExtra is what few tasks need, so it is made on first use.
type taskExtra struct {
	// retries counts the attempts before this one, and is set before that starts. A task
	// whose attempts had tasks of their own gets the count of the last, once they are over.
	retries int
	// memory is set before a retried task without a thread starts.
	memory *sync.Map
	// item is set before the error handler of a worker starts.
	item state.Ptr

	mu        sync.Mutex // guards the fields below
	questions int
	like      map[string]*likeCalls
	failures  []failure
	path      []Hop
}

// The flags of a task. They are only ever set.
const (
	flagEnded       = 1 << iota
	flagPaused      // it or one of its calls waits
	flagOutranked   // a call failed beside one that waits
	flagUncacheable // its result may depend on more than its input
	flagWoken       // it runs only because something was delivered to it or within it
)

type taskKey struct{}

// Value implements [context.Context].
func (t *Task) Value(key any) any {
	if key == (taskKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// TaskOf returns the innermost task of a context, or nil.
func TaskOf(ctx context.Context) *Task {
	if t, ok := ctx.(*Task); ok {
		return t
	}
	t, _ := ctx.Value(taskKey{}).(*Task)
	return t
}

// WithoutTask returns a context that belongs to no task.
func WithoutTask(ctx context.Context) context.Context {
	return context.WithValue(ctx, taskKey{}, (*Task)(nil))
}

// Attempt counts from 1.
func (t *Task) Attempt() int {
	if extra := t.extra.Load(); extra != nil {
		return 1 + extra.retries
	}
	return 1
}

// Group returns the group of the task's node, or nothing for a call.
func (t *Task) Group() string { return t.unit.Group }

// IsNode reports whether the task is a node's own, and not a call.
func (t *Task) IsNode() bool { return t.caller == nil }

// OnThread reports whether the task's run is on a thread.
func (t *Task) OnThread() bool { return t.env.onThread() }

// Observer returns the observer of the task's run, or nil.
func (t *Task) Observer() Observer { return t.env.observer }

// Ended reports whether the attempt has returned.
func (t *Task) Ended() bool { return t.has(flagEnded) }

// Live reports whether neither t, which may be nil, nor any task above it has ended.
func (t *Task) Live() bool {
	for ; t != nil; t = t.above() {
		if t.Ended() {
			return false
		}
	}
	return true
}

// ThreadID returns the id of the thread that the task runs on, if any.
func (t *Task) ThreadID() string {
	if !t.env.onThread() {
		return ""
	}
	return t.env.session.Thread()
}

// Uncacheable keeps the result of t, and of every task above it, out of the caches.
func (t *Task) Uncacheable() {
	for ; t != nil; t = t.above() {
		t.set(flagUncacheable)
	}
}

// isWoken reports whether t, which may be nil, or a task above it runs only because it was woken.
func (t *Task) isWoken() bool {
	for ; t != nil; t = t.above() {
		if t.has(flagWoken) {
			return true
		}
	}
	return false
}

// again returns a task for another execution in the place of t.
func (t *Task) again(ctx context.Context) *Task {
	return &Task{Context: ctx, place: t.place}
}

func (t *Task) has(flag uint32) bool { return t.flags.Load()&flag != 0 }

func (t *Task) set(flag uint32) { t.flags.Or(flag) }

// extras returns the task's extra part, making it if need be.
func (t *Task) extras() *taskExtra {
	if t.extra.Load() == nil {
		t.extra.CompareAndSwap(nil, new(taskExtra))
	}
	return t.extra.Load()
}

// isVisible reports whether events and traces tell of the task.
func (t *Task) isVisible() bool { return t.name != "" && t.node != t.env.prog.start }

// above returns the task that called t or hosts its graph, or nil.
func (t *Task) above() *Task {
	if t.caller != nil {
		return t.caller
	}
	return t.env.host
}

// address returns the path of t, which may be nil, in a thread's journal.
func (t *Task) address() []string { return t.appendAddress(nil) }

func (t *Task) appendAddress(address []string) []string {
	if t == nil {
		return address
	}
	address = t.above().appendAddress(address)
	if t.label != "" {
		return append(address, t.label)
	}
	return append(address, strconv.Itoa(int(t.key)))
}

// progress returns a copy of what the journal says of a task on a thread.
func (t *Task) progress() (threadlog.Progress, error) {
	return t.env.session.Progress(t, t.address())
}

// fullName returns the names that lead to the task, as in "sub/review".
func (t *Task) fullName() string {
	var names []string
	for ; t != nil; t = t.above() {
		if t.name != "" {
			names = append(names, t.name)
		}
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// locate says in which node err happened.
func (t *Task) locate(err error) error {
	return t.env.prog.errors.Locate(t.fullName(), int(t.step), err)
}

// A Hop is one named task on the way to another.
type Hop struct {
	Name string
	ID   string
	Step int
	Kind Kind
}

// Path returns the hops that lead to t, which may be nil. The caller must not change them.
func (t *Task) Path() []Hop {
	if t == nil {
		return nil
	}
	extra := t.extras()
	extra.mu.Lock()
	defer extra.mu.Unlock()
	if extra.path != nil {
		return extra.path
	}
	extra.path = t.above().Path()
	if t.name != "" {
		hop := Hop{Name: t.name, ID: t.ID(), Step: int(t.step), Kind: t.unit.Kind}
		extra.path = slices.Clip(append(extra.path, hop))
	}
	return extra.path
}

// ID returns a UUID that is the same for every execution of the task.
func (t *Task) ID() string {
	if t.env.onThread() {
		return taskID(t.env.session.Thread(), t.origin, t.address())
	}
	return taskID(strconv.Itoa(int(t.step)), t.origin, t.address())
}

// taskID derives a task's id. The scope is the thread, or without one the step.
func taskID(scope string, origin threadlog.ID, address []string) string {
	id := uuid.UUID(digest(origin, append(address, scope)))
	id[6] = id[6]&0x0f | 0x80 // version 8
	id[8] = id[8]&0x3f | 0x80 // the variant of RFC 9562
	return id.String()
}

func randomID() (id threadlog.ID) {
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return id
}

// digest hashes an origin and some texts. Stored ids depend on it, so it never changes.
func digest(origin threadlog.ID, parts []string) [16]byte {
	b := append(make([]byte, 0, 128), origin[:]...)
	for _, part := range parts {
		b = binary.AppendUvarint(b, uint64(len(part)))
		b = append(b, part...)
	}
	sum := sha256.Sum256(b)
	return [16]byte(sum[:16])
}
