package gyretest

import (
	"context"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/record"
	"github.com/gyregraph/gyre/tool"
)

func readScript(ctx context.Context, saver checkpoint.Saver) (*script, error) {
	w := scriptWriter{
		script:    script{requests: threadlog.Calls{}, hosts: map[string]bool{}},
		calls:     map[int64]record.Call{},
		questions: map[string]*threadlog.Question{},
		unsettled: map[string][]*call{},
	}
	all, err := record.Read(ctx, saver, recordedThread)
	if err != nil {
		return nil, err
	}
	for _, c := range all {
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
	w.first = w.scenes[0].first.Time()
	w.last = w.scene.last.Time()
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
	// unsettled holds the calls of the current step that a later one of their task may make spare, by address.
	unsettled map[string][]*call
	// unread counts the scene's last answers, since which no task has done anything.
	unread int
}

func (w *scriptWriter) add(r *threadlog.Record) {
	for i := range r.Notes {
		if w.scene != nil {
			w.addNote(&r.Notes[i], r.Seq)
		}
	}
	if w.scene != nil {
		w.scene.written.add(r)
		w.scene.asked = len(w.asked)
	}
	if rootOf(r) != nil {
		clear(w.unsettled)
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
	s.lookups = map[string][]*call{}
	s.asked = len(w.asked)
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
			// A replay makes the calls that led here too, and makes them again once it has the answer.
			for depth := range note.Path {
				w.settle(addressOf(note.Path[:depth+1]))
			}
		}
		return
	case threadlog.Asked:
		w.questions[address] = note.Question
		w.asked = append(w.asked, note.Question)
	case threadlog.Recorded:
		w.addCall(note, row)
	case threadlog.Retried:
		w.markRetried(address)
	case threadlog.Done:
		w.settle(address)
	default:
		return
	}
	s.begun = true
	w.unread = 0
}

// addCall adds a call, and makes spare those of an earlier run or attempt of its task.
func (w *scriptWriter) addCall(note *threadlog.Note, row int64) {
	if note.Call == nil {
		return
	}
	recorded, whole := w.calls[row]
	c := &call{Call: recorded, note: note, address: addressOf(note.Call.Address)}
	_ = codec.Unmarshal(note.Value, &c.details) // record.Read has checked it
	switch s := w.scene; {
	case c.details.Cache != nil:
		s.lookups[c.address] = append(s.lookups[c.address], c)
	case whole:
		s.calls = append(s.calls, c)
	default:
		return
	}
	if c.cancelled() {
		c.Err = tool.Fatal(c.Err) // it stopped the run, also in a sub-agent
	}
	var unsettled []*call
	for _, earlier := range w.unsettled[c.address] {
		if earlier.details.Run == c.details.Run && !earlier.retried {
			unsettled = append(unsettled, earlier)
			continue
		}
		earlier.spare = true
		earlier.used = earlier.cancelled()
		if whole {
			c.posts = append(c.posts, earlier.posts...)
			earlier.posts = nil
		}
	}
	w.unsettled[c.address] = append(unsettled, c)
}

// settle keeps a task's calls so far from becoming spare, but for those that came to nothing.
func (w *scriptWriter) settle(address string) {
	w.unsettled[address] = slices.DeleteFunc(w.unsettled[address], func(c *call) bool { return !c.cancelled() && !c.retried })
}

// markRetried marks the calls of a failed attempt. A subgraph starts over, so that takes in its finished tasks too.
func (w *scriptWriter) markRetried(address string) {
	for _, c := range slices.Backward(w.scene.calls) {
		if c.Checkpoint != w.scene.last.ID.String() {
			break
		}
		if !c.spare && strings.HasPrefix(c.address, address) {
			c.retried = true
			w.unsettled[c.address] = append(w.unsettled[c.address], c)
		}
	}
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
