package journal

import "github.com/gyregraph/gyre/internal/threadlog"

// Progress returns a shallow copy of what the tree says of the task at an address.
func (s *Session) Progress(w Writer, address []string) (threadlog.Progress, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hasEnded(w) {
		return threadlog.Progress{}, ErrEnded
	}
	if p := s.tree.Find(address...); p != nil {
		return *p, nil
	}
	return threadlog.Progress{}, nil
}

// Host returns the part of the tree that belongs to a task which hosts a graph.
// The graph's run may read that part directly while none of its tasks is running.
func (s *Session) Host(w Writer, address []string) (*threadlog.Progress, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hasEnded(w) {
		return nil, ErrEnded
	}
	return s.tree.Ensure(address...), nil
}

// View calls read with the root of the tree, which nothing changes meanwhile.
// The function must not use the session.
func (s *Session) View(read func(root *threadlog.Progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	read(&s.tree.Progress)
}
