package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Snapshot is a graph at one checkpoint. It points into the journal, so
// whoever is given one copies what they keep.
type Snapshot struct {
	State      StateRef
	Checkpoint *threadlog.Checkpoint
	// RunID is that of the run that saved the checkpoint.
	RunID     string
	Next      []string
	Tasks     []TaskSnapshot
	Questions []*threadlog.Question
	// Signals holds the waits for a signal, and Answers what the step's questions have got.
	Signals []*threadlog.Question
	Answers []threadlog.Answer
	Due     time.Time

	// finished holds the writes of the finished tasks that State includes.
	finished []state.Write
}

// A TaskSnapshot is what is known of one task of a checkpoint's next step.
type TaskSnapshot struct {
	ID        string
	Node      string
	Done      bool
	Attempts  int
	Writes    []state.Write
	Err       string
	Questions []*threadlog.Question
	// Subgraph is set if the task is an unfinished subgraph.
	Subgraph *Snapshot
}

// A viewpoint says how a snapshot treats the finished tasks of its step.
type viewpoint bool

const (
	asSaved viewpoint = false // the state is without their writes, and they are still next
	asHead  viewpoint = true  // the state has their writes, and they are no longer next
)

// snapshot describes the checkpoint that the cursor is at.
func (c *cursor) snapshot(from viewpoint) (s *Snapshot, err error) {
	session := c.env.session
	session.View(func(*threadlog.Progress) {
		s, err = c.env.prog.snapshot(session.Thread(), c.recorder.host, from)
	})
	return s, err
}

// snapshot describes the graph at host.
func (p *Program) snapshot(thread string, host *threadlog.Progress, from viewpoint) (*Snapshot, error) {
	g := host.Graph
	v, err := p.valuesOf(g)
	if err != nil {
		return nil, incompatible(err)
	}
	s := &Snapshot{
		State:      v.current(),
		Checkpoint: g.Checkpoint,
		RunID:      g.Run,
		Questions:  questionsAt(host),
		Signals:    waitsAt(host, isSignalWait),
		Answers:    answersAt(host),
		Due:        host.Summary().Due,
	}
	for i := range g.Checkpoint.Next {
		task, err := p.taskSnapshot(thread, host, i, from)
		if err != nil {
			return nil, err
		}
		s.Tasks = append(s.Tasks, task)
		if from == asSaved || !task.Done {
			s.Next = append(s.Next, task.Node)
		}
	}
	if from == asHead && !g.Rejected {
		s.includeFinished(v)
	}
	return s, nil
}

// includeFinished shows the state with the finished tasks' writes, if they can be applied.
func (s *Snapshot) includeFinished(v *values) {
	for i, task := range s.Tasks {
		for _, w := range task.Writes {
			w.Task = int32(i)
			s.finished = append(s.finished, w)
		}
	}
	if len(s.finished) == 0 {
		return
	}
	if after, err := v.preview(v.Current, s.finished); err == nil {
		s.State = StateRef{after, v}
	}
}

func (p *Program) taskSnapshot(thread string, host *threadlog.Progress, i int, from viewpoint) (task TaskSnapshot, err error) {
	at := host.Graph.Checkpoint
	stored := at.Next[i]
	origin := stored.Origin
	if origin.IsZero() {
		origin = at.ID
	}
	task.ID = taskID(thread, origin, append(slices.Clip(at.Path), at.Key(i)))
	task.Node = stored.Node
	n := p.named[stored.Node]
	if n != nil {
		task.Node = n.Name // it may have been renamed
	}

	progress := host.Find(at.Key(i))
	switch {
	case progress == nil:
		return task, nil
	case progress.Result != nil:
		task.Done = true
		task.Attempts = max(1, progress.Result.Attempts)
		task.Writes, err = p.pastWrites(host.Graph, task.Node, progress.Result)
		return task, err
	}
	task.Questions = questionsAt(progress)
	if progress.Failure != nil {
		task.Err = progress.Failure.Error
		task.Attempts = max(1, progress.Failure.Attempts)
	}
	if n != nil && n.subgraph != nil && progress.Graph != nil {
		task.Subgraph, err = n.subgraph.prog.snapshot(thread, progress, from)
	}
	return task, err
}

// pastWrites decodes what a finished task wrote. The past stays readable when a
// field is gone, or when an upgrade has changed its type.
func (p *Program) pastWrites(g *threadlog.Graph, node string, result *threadlog.Note) (_ []state.Write, err error) {
	defer p.Catch(&err)
	stored := result.Writes
	if node == Start {
		stored = g.Checkpoint.Input
	}
	stored = slices.DeleteFunc(slices.Clone(stored), func(w threadlog.Write) bool { return p.schema.Named(w.Field) == nil })
	writes, err := p.decodeWrites(stored)
	if err != nil && g.Version == p.config.Version {
		return nil, err
	}
	return writes, nil
}

// answersAt lists the answers that people gave at or below p, oldest first.
func answersAt(p *threadlog.Progress) []threadlog.Answer {
	answers := appendAnswers(nil, p)
	slices.SortStableFunc(answers, func(a, b threadlog.Answer) int {
		return cmp.Or(cmp.Compare(a.Micros, b.Micros), slices.Compare(a.Question.Order, b.Question.Order), slices.Compare(a.Path, b.Path))
	})
	return answers
}

func appendAnswers(answers []threadlog.Answer, p *threadlog.Progress) []threadlog.Answer {
	for _, a := range p.Answers {
		if a.Kind == threadlog.Answered && a.Question != nil && a.Question.Answerable() {
			answers = append(answers, a)
		}
	}
	for _, child := range p.Children {
		answers = appendAnswers(answers, child)
	}
	return answers
}

// hideAnswered takes the questions with these keys out of the snapshot.
func (s *Snapshot) hideAnswered(keys map[string]bool) {
	answered := func(q *threadlog.Question) bool { return keys[q.Key()] }
	s.Questions = slices.DeleteFunc(s.Questions, answered)
	for i := range s.Tasks {
		task := &s.Tasks[i]
		task.Questions = slices.DeleteFunc(task.Questions, answered)
		if task.Subgraph != nil {
			task.Subgraph.hideAnswered(keys)
		}
	}
}
