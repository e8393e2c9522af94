package gyretest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/record"
	"github.com/gyregraph/gyre/tool"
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
	answers []*answer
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

// A call is a recorded one of a model or a tool.
type call struct {
	record.Call
	note    *threadlog.Note
	address string
	// posts are those that a subgraph took after this call and before the next.
	posts [][]threadlog.Write
	used  bool
}

func (c *call) cancelled() bool { return errors.Is(c.Err, context.Canceled) }

// addCall adds a call. One that was cancelled and is now made again is no part of a replay.
func (s *scene) addCall(c *call) {
	if c.cancelled() {
		c.Err = tool.Fatal(c.Err) // it stopped the run, also in a sub-agent
	}
	for _, earlier := range slices.Backward(s.calls) {
		if earlier.Checkpoint != c.Checkpoint {
			break
		}
		if earlier.cancelled() && earlier.address == c.address && (earlier.Tool == nil) == (c.Tool == nil) {
			earlier.used = true
			c.posts = append(c.posts, earlier.posts...)
			earlier.posts = nil
		}
	}
	s.calls = append(s.calls, c)
}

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

func readScript(ctx context.Context, saver checkpoint.Saver) (*script, error) {
	w := scriptWriter{
		script:    script{requests: threadlog.Calls{}, hosts: map[string]bool{}},
		calls:     map[int64]record.Call{},
		questions: map[string]*threadlog.Question{},
	}
	calls, err := record.Read(ctx, saver, recordedThread)
	if err != nil {
		return nil, err
	}
	for _, c := range calls {
		w.calls[c.ID] = c
	}
	var records []*threadlog.Record
	for r, err := range threadlog.Records(ctx, saver, recordedThread) {
		if err != nil {
			return nil, err
		}
		if note := r.Call(); note != nil {
			w.requests[r.Seq] = note.Call
		}
		records = append(records, r)
	}
	for _, r := range newestBranch(records) {
		w.add(r)
	}
	return &w.script, nil
}

func rootOf(r *threadlog.Record) *threadlog.Checkpoint {
	if r.Checkpoint != nil && len(r.Checkpoint.Path) == 0 {
		return r.Checkpoint
	}
	return nil
}

// newestBranch returns the records that lead to the head. It leaves out the other
// branches, and the journal of each step that a fork began afresh.
func newestBranch(records []*threadlog.Record) (branch []*threadlog.Record) {
	var child *threadlog.Checkpoint // the oldest that was kept so far
	inJournal := true
	for _, r := range slices.Backward(records) {
		c := rootOf(r)
		switch {
		case c == nil && inJournal:
			branch = append(branch, r)
		case c == nil:
		case child == nil || c.ID == child.Parent:
			branch = append(branch, r)
			child = c
			inJournal = c.Source != checkpoint.SourceFork && followsParent(records, r)
		}
	}
	slices.Reverse(branch)
	return branch
}

// followsParent reports whether the last checkpoint before that of r is its parent.
func followsParent(records []*threadlog.Record, r *threadlog.Record) bool {
	for _, earlier := range slices.Backward(records[:r.Seq-records[0].Seq]) {
		if c := rootOf(earlier); c != nil {
			return c.ID == r.Checkpoint.Parent
		}
	}
	return false
}

// A scriptWriter makes a script of the records of one branch.
type scriptWriter struct {
	script
	calls     map[int64]record.Call
	questions map[string]*threadlog.Question // the latest at each address
	scene     *scene
	// unread counts the scene's last answers, since which no task has done anything.
	unread int
}

func (w *scriptWriter) add(r *threadlog.Record) {
	for i := range r.Notes {
		if w.scene != nil {
			w.addNote(&r.Notes[i], r.Seq)
		}
	}
	switch c := r.Checkpoint; {
	case c == nil:
	case len(c.Path) > 0:
		w.addSubgraphStep(c)
	case w.scene == nil && r.Seq > 1:
		w.start = r
		w.open(&scene{action: resuming, first: c, last: c})
	case c.Source == checkpoint.SourceLoop && w.scene != nil:
		w.scene.last = c
		w.scene.steps++
		w.scene.begun = false
	default:
		w.open(w.sceneAt(c))
	}
}

func (w *scriptWriter) open(s *scene) {
	w.scenes = append(w.scenes, s)
	w.scene = s
	w.unread = 0
}

// sceneAt returns the scene that begins with a checkpoint which a caller made.
func (w *scriptWriter) sceneAt(c *threadlog.Checkpoint) *scene {
	s := &scene{action: updating, first: c, last: c, steps: 1}
	switch {
	case c.Source == checkpoint.SourceInput:
		s.action = giving
	case w.scene == nil || c.Source == checkpoint.SourceUpdate && c.As != "" && w.unread == 0:
		s.action = editing
	default:
		before := w.scene
		scheduled := nodesOf(before.last)
		s.alsoRun = slices.DeleteFunc(s.next(), func(name string) bool { return slices.Contains(scheduled, name) })
		// Answers that come with an update are stored before it.
		cut := len(before.answers) - w.unread
		s.answersWithUpdate = before.answers[cut:]
		before.answers = before.answers[:cut]
	}
	return s
}

func (w *scriptWriter) addNote(note *threadlog.Note, row int64) {
	s := w.scene
	address := addressOf(note.Path)
	switch note.Kind {
	case threadlog.Answered, threadlog.Expired:
		if q := w.questions[address]; q != nil {
			s.answers = append(s.answers, &answer{question: q, note: note, address: address, row: row})
			w.unread++
		}
		return
	case threadlog.Asked:
		w.questions[address] = note.Question
		w.asked = append(w.asked, note.Question)
	case threadlog.Recorded:
		if c, whole := w.calls[row]; whole {
			s.addCall(&call{Call: c, note: note, address: addressOf(note.Call.Address)})
		}
	case threadlog.Done:
	default:
		return
	}
	s.begun = true
	w.unread = 0
}

func (w *scriptWriter) addSubgraphStep(c *threadlog.Checkpoint) {
	s := w.scene
	s.begun = true
	for depth := range c.Path {
		w.hosts[addressOf(c.Path[:depth+1])] = true
	}
	switch {
	case len(c.Edit) == 0:
	case len(s.calls) == 0:
		s.firstPosts = append(s.firstPosts, c.Edit)
	default:
		last := s.calls[len(s.calls)-1]
		last.posts = append(last.posts, c.Edit)
	}
}
