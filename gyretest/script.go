package gyretest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/record"
)

// A script is what a replay needs of the newest branch of a recorded thread.
type script struct {
	// start is the oldest record of a thread that was pruned, which a replay goes on from.
	start    *threadlog.Record
	scenes   []*scene
	requests threadlog.Calls
	asked    []*threadlog.Question
	// hosts holds the address of each task in or below which a graph ran.
	hosts map[string]bool
	// first and last are when the thread's oldest and newest steps were stored.
	first, last time.Time
}

// lastFinished returns the last scene that leaves no task, or nil.
func (s *script) lastFinished() *scene {
	for _, scene := range slices.Backward(s.scenes) {
		if scene.finished() {
			return scene
		}
	}
	return nil
}

// A scene is one thing that a caller did to the thread, and the steps that followed.
type scene struct {
	action      action
	first, last *threadlog.Checkpoint
	steps       int // its checkpoints
	// begun is set if tasks ran after the last checkpoint.
	begun bool

	alsoRun           []string
	answersWithUpdate []*answer

	calls   []*call
	lookups map[string][]*call // in caches, by address
	answers []*answer
	// asked counts the script's questions up to the scene's end.
	asked   int
	written writeLog
	// firstPosts are those that a subgraph took before the scene's first call.
	firstPosts [][]threadlog.Write
}

// An action is what a scene begins with.
type action int

const (
	resuming action = iota // a pruned thread
	giving                 // input
	editing                // in a node's name
	updating               // by a post, by continuing with an update, or by a fork
)

func (s *scene) String() string {
	return [...]string{"from its oldest step", "after input", "after an edit", "after a post or an update"}[s.action]
}

// finished reports whether the scene leaves no task. The turn that a post starts is the next scene.
func (s *scene) finished() bool {
	return len(s.last.Next) == 0 || s.action == updating && len(s.next()) == 0
}

// next names the nodes of the step in or before which the scene ends.
func (s *scene) next() []string {
	return slices.DeleteFunc(nodesOf(s.last), func(name string) bool { return name == gyre.Start })
}

func nodesOf(c *threadlog.Checkpoint) (names []string) {
	for _, task := range c.Next {
		names = append(names, task.Node)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A call is a recorded one of a model or a tool, or a lookup in a cache.
type call struct {
	record.Call
	note    *threadlog.Note
	details calls.Details[struct{}, struct{}]
	address string
	// posts are those that a subgraph took after this call and before the next.
	posts [][]threadlog.Write
	// retried is set once an attempt that it was a part of has failed.
	retried bool
	// spare is set if its task was begun again, so that what came of the call was dropped.
	// A replay need not make it, since whatever stopped the task then may not happen now.
	spare bool
	used  bool
}

func (c *call) cancelled() bool { return errors.Is(c.Err, context.Canceled) }

// An answer is what a question got: an answer, a signal, or the end of its deadline.
type answer struct {
	question *threadlog.Question
	note     *threadlog.Note
	address  string
	row      int64
	used     bool
}

// addressOf joins an address so that those below it have it as their prefix.
func addressOf(path []string) string { return strings.Join(path, "\x00") + "\x00" }

// beforeFirstStep is the step of an empty thread.
const beforeFirstStep = -2

// A writeLog holds what the root's tasks wrote in each step, by their keys.
type writeLog struct {
	steps []map[string][]threadlog.Write
	open  bool // whether the last step may have more
}

func (l *writeLog) add(r *threadlog.Record) {
	for _, note := range r.Notes {
		if note.Kind != threadlog.Done || len(note.Path) != 1 {
			continue
		}
		if !l.open {
			l.steps = append(l.steps, map[string][]threadlog.Write{})
			l.open = true
		}
		l.steps[len(l.steps)-1][note.Path[0]] = note.Writes
	}
	if rootOf(r) != nil {
		l.open = false
	}
}
