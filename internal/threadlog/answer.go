package threadlog

import (
	"bytes"
	"slices"
)

// An Answer is what one of a task's questions got.
type Answer struct {
	*Note
	// Question is as it was shown.
	Question *Question
	// For is the question that the answer counts for. It is the one that was
	// shown, unless a caller's own update has changed that. It is nil from such
	// an update until the task has asked again.
	For *Question
}

// AskedInFormat1 reports whether the task has a question with this value, answered or not, from that format.
func (p *Progress) AskedInFormat1(value []byte) bool {
	matches := func(q *Question) bool { return q != nil && q.Asked.IsZero() && bytes.Equal(q.Value, value) }
	return matches(p.Question) || slices.ContainsFunc(p.Answers, func(a Answer) bool { return matches(a.Question) })
}

// ask sets the task's question. One that is asked again voids the answers from its own on.
func (p *Progress) ask(q *Question) {
	p.Question = q
	p.Failure = nil
	p.edited = false
	if q == nil {
		return
	}
	p.Revisions++
	p.voidAnswers(q)
	at := slices.IndexFunc(p.spare, func(a Answer) bool { return a.Question.Signal == q.Signal })
	if at >= 0 {
		p.answer(p.spare[at].Note)
		p.spare = slices.Delete(p.spare, at, at+1)
	}
}

// voidAnswers drops the answers from that of q on. People can answer again, but
// nobody would send a signal twice, so those are kept for the task's next waits.
func (p *Progress) voidAnswers(q *Question) {
	kept := max(0, min(q.Index, len(p.Answers)))
	for i, a := range p.Answers[kept:] {
		isSignal := a.Kind == Answered && a.Question != nil && a.Question.Signal != ""
		refused := i == 0 && isSignal && a.Question.Signal == q.Signal
		if isSignal && !refused {
			p.spare = append(p.spare, a)
		}
	}
	p.Answers = slices.Clip(p.Answers[:kept]) // a task may still be reading the rest
}

func (p *Progress) answer(n *Note) {
	answer := Answer{Note: n, Question: p.Question, For: p.Question}
	// An answer was given to the question as shown, but a deadline is only a
	// moment, and holds whatever an edit has made of the question.
	if n.Kind == Expired && p.edited {
		answer.For = nil
	}
	p.Answers = append(p.Answers, answer)
	p.Question = nil
}

// confirm ties an answer to the question as the task now asks it.
func (p *Progress) confirm(q *Question) {
	if q != nil && hasIndex(p.Answers, q.Index) {
		p.Answers = slices.Clone(p.Answers) // a task may still be reading them
		p.Answers[q.Index].For = q
	}
}

// markEdited tells the questions at and below p that a caller has changed the state.
func (p *Progress) markEdited() {
	p.edited = true
	for _, child := range p.Children {
		child.markEdited()
	}
}

// markAmended lets the answers at and below p count for whatever their questions become.
func (p *Progress) markAmended() {
	for i := range p.Answers {
		p.Answers[i].For = nil
	}
	for _, child := range p.Children {
		child.markAmended()
	}
}
