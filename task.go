package gyre

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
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

// A task is one attempt at a node, or at a call made inside one. It is the
// context that user code gets, and may be kept long after it has ended.
type task struct {
	context.Context
	place
	attempt int32
	flags   atomic.Uint32
	extra   atomic.Pointer[taskExtra]
}

// A place is the part of a task that its attempts share.
type place struct {
	run  *run
	node *node
	call *call // nil for the node's own task
	view state.Ptr
	// origin is the checkpoint that scheduled the node, or without a thread the run's random id.
	origin    *threadlog.ID
	step, key int32
}

// A call is a task's place under its caller.
type call struct {
	caller *task
	unit   *unit
	// label identifies the call where its result is remembered. Elsewhere
	// the task's key, a mere count, will do.
	label      string
	occurrence int
	like       *likeCalls
}

// likeCalls counts a task's calls that have one identity.
type likeCalls struct {
	count int
	// failed holds the occurrences that the next calls take over, in order.
	failed []int
	graph  *program // that the calls are of, if any
}

// taskExtra is what few tasks need.
type taskExtra struct {
	sync.Mutex
	questions, calls int
	like             map[string]*likeCalls
	path             Path
	memo             *sync.Map
}

const (
	flagEnded     = 1 << iota
	flagPaused    // it or one of its calls waits
	flagOutranked // a call failed beside one that waits
	flagAsked     // its result may depend on an answer
)

var errEnded = errors.New("the node or task that this context belongs to has ended: give work that outlives it gyre.Detach(ctx)")

type taskKey struct{}

func (t *task) Value(key any) any {
	if key == (taskKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// taskOf returns the innermost task of a context, or nil.
func taskOf(ctx context.Context) *task {
	if t, ok := ctx.(*task); ok {
		return t
	}
	t, _ := ctx.Value(taskKey{}).(*task)
	return t
}

func (t *task) is(flag uint32) bool { return t.flags.Load()&flag != 0 }

func (t *task) more() *taskExtra {
	if t.extra.Load() == nil {
		t.extra.CompareAndSwap(nil, new(taskExtra))
	}
	return t.extra.Load()
}

func (t *task) unit() *unit {
	if t.call != nil {
		return t.call.unit
	}
	return &t.node.unit
}

// above returns the task that called t or hosts its graph, or nil.
func (t *task) above() *task {
	if t.call != nil {
		return t.call.caller
	}
	return t.run.parent
}

// live reports whether neither t, which may be nil, nor any task above it has ended.
func (t *task) live() bool {
	for ; t != nil; t = t.above() {
		if t.is(flagEnded) {
			return false
		}
	}
	return true
}

// appendAddress appends the path of t, which may be nil, in a thread's journal.
func (t *task) appendAddress(address []string) []string {
	if t == nil {
		return address
	}
	address = t.above().appendAddress(address)
	if t.call != nil && t.call.label != "" {
		return append(address, t.call.label)
	}
	return append(address, strconv.Itoa(int(t.key)))
}

// name returns the names that lead to the task, as in "sub/review".
func (t *task) name() string {
	var names []string
	for ; t != nil; t = t.above() {
		if name := t.unit().name; name != "" {
			names = append(names, name)
		}
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// path returns the hops that lead to t, which may be nil.
func (t *task) path() Path {
	if t == nil {
		return nil
	}
	extra := t.more()
	extra.Lock()
	defer extra.Unlock()
	if extra.path == nil {
		extra.path = t.above().path()
		if u := t.unit(); u.name != "" {
			extra.path = slices.Clip(append(extra.path, Hop{Name: u.name, ID: t.id(), Step: int(t.step), Kind: u.kind}))
		}
	}
	return extra.path
}

func (t *task) id() string {
	scope := strconv.Itoa(int(t.step))
	if t.run.session != nil {
		scope = t.run.session.thread
	}
	return taskID(scope, *t.origin, t.appendAddress(nil))
}

// taskID derives an id. The scope is the thread, or without one the step.
func taskID(scope string, origin threadlog.ID, address []string) string {
	id := uuid.UUID(digest(origin, append(address, scope)))
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80 // version 8
	return id.String()
}

func randomID() (id threadlog.ID) {
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	return id
}

func digest(origin threadlog.ID, parts []string) [16]byte {
	b := append(make([]byte, 0, 128), origin[:]...)
	for _, part := range parts {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(b)
	return [16]byte(sum[:16])
}

// TaskID returns the id of the running node, task or tool call, a UUID. It is
// the same when that is retried, or run again after a pause or a crash, so it
// serves as an idempotency key. Outside a run it is empty.
func TaskID(ctx context.Context) string {
	if t := taskOf(ctx); t != nil {
		return t.id()
	}
	return ""
}
