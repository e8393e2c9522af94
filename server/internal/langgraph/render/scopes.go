package render

import (
	"slices"
	"strings"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// scopes tracks the namespaces in which a run is at work, to tell when each
// starts and ends.
type scopes struct {
	open   [][]string // outer ones first
	known  map[string]bool
	report func(namespace []string, event string)
}

// enter starts a namespace and those around it, unless they are started.
func (s *scopes) enter(namespace []string) {
	for depth := range namespace {
		scope := namespace[:depth+1]
		if key := strings.Join(scope, "|"); !s.known[key] {
			if s.known == nil {
				s.known = map[string]bool{}
			}
			s.known[key] = true
			s.open = append(s.open, scope)
			s.report(scope, "started")
		}
	}
}

// leaveFinished ends the namespaces that an entry shows to be over.
func (s *scopes) leaveFinished(e *events.Entry) {
	switch e.Kind {
	case events.Update:
		s.leave(taskNamespace(e), 0, "completed")
	case events.Checkpoint:
		s.leave(e.Namespace, 1, "completed")
	case events.End:
		s.leave(nil, 1, lifecycleEnd(e.Outcome))
	default:
	}
}

// leave ends the namespaces that are at least depth below outer, inner ones first.
func (s *scopes) leave(outer []string, depth int, event string) {
	for i, scope := range slices.Backward(s.open) {
		if len(scope) >= len(outer)+depth && slices.Equal(scope[:len(outer)], outer) {
			s.open = slices.Delete(s.open, i, i+1)
			delete(s.known, strings.Join(scope, "|"))
			s.report(scope, event)
		}
	}
}

// taskNamespace is the namespace inside the entry's task.
func taskNamespace(e *events.Entry) []string {
	if e.Task.ID == "" {
		return e.Namespace
	}
	return append(slices.Clip(e.Namespace), events.Segment(e.Task.Node, e.Task.ID))
}

// lifecycleEnd is the lifecycle event for an outcome.
func lifecycleEnd(o *events.Outcome) string {
	switch {
	case o.Status == ledger.RunError:
		return "failed"
	case o.Status == ledger.RunInterrupted, o.Paused:
		return "interrupted"
	}
	return "completed"
}
