package journal

import (
	"slices"

	"github.com/gyregraph/gyre/internal/threadlog"
)

// Reached notes that the task at an address has come to the question that it asked earlier.
func (s *Session) Reached(address []string, q *threadlog.Question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reach(address, q)
}

// Ask stores a question of the task at an address, unless that task no longer has so many answers.
func (s *Session) Ask(w Writer, address []string, q *threadlog.Question, answers int) error {
	if err := s.addQuestion(w, address, q, answers); err != nil {
		return err
	}
	return s.Flush()
}

func (s *Session) addQuestion(w Writer, address []string, q *threadlog.Question, answers int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if task := s.tree.Find(address...); task != nil && len(task.Answers) != answers {
		return nil
	}
	s.reach(address, q)
	return s.add(w, []threadlog.Note{{Kind: threadlog.Asked, Path: address, Question: q}}, nil)
}

// Keep notes that the task at an address is left waiting without being run, so
// that its questions stay.
func (s *Session) Keep(address []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waits := false
	for path, q := range s.tree.Find(address...).Pending() {
		s.reach(slices.Concat(address, path), q)
		waits = true
	}
	s.stalled = s.stalled || !waits
}

// reach notes that a question waits in this run. The caller holds s.mu.
func (s *Session) reach(address []string, q *threadlog.Question) {
	if s.asked == nil {
		s.asked = map[string]bool{}
	}
	s.asked[q.ID] = true
	s.waits.add(address, q)
	s.watchDeadline(q.Deadline)
}

// WithdrawUnreached drops the questions that an earlier run asked and this one did not reach.
func (s *Session) WithdrawUnreached() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var notes []threadlog.Note
	for path, q := range s.tree.Pending() {
		if !s.asked[q.ID] {
			notes = append(notes, threadlog.Note{Kind: threadlog.Withdrawn, Path: path})
		}
	}
	if len(notes) == 0 {
		return nil
	}
	return s.add(nil, notes, nil)
}
