package agent

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// A round is the calls that one execution of the tools' node has to make.
type round struct {
	box     *toolbox
	more    tool.Set // from Config.MoreTools
	calls   []chat.ToolCall
	replyID string // of the message that made the calls
	ordered bool   // some calls wait for others
}

// runRound makes the calls, and returns the update of the node.
func runRound[S any, P StatePointer[S]](ctx context.Context, r *round, s *State) (gyre.Update, error) {
	subtasks := make([]gyre.Subtask[S], len(r.calls))
	batchEnd := 0
	for i := range r.calls {
		call := &r.calls[i]
		subtasks[i] = gyre.Subtask[S]{Name: call.Name, Key: call.ID}
		if i == batchEnd {
			subtasks[i].Wait = true
			batchEnd = r.batchEnd(i)
		}
		later := r.calls[batchEnd:]
		subtasks[i].Run = func(ctx context.Context, view *S) (gyre.Update, error) {
			run := &toolRun{round: r, call: call, later: later, view: view, state: P(view).agentState()}
			return run.do(ctx)
		}
	}
	results, err := gyre.Split(ctx, subtasks...)
	if err != nil {
		return nil, err
	}
	return r.tidy(s, results), nil
}

// batchEnd returns the end of the calls from start on that may run together.
func (r *round) batchEnd(start int) int {
	if !r.ordered {
		return len(r.calls)
	}
	if r.isOrdered(r.calls[start]) {
		return start + 1
	}
	if next := slices.IndexFunc(r.calls[start:], r.isOrdered); next >= 0 {
		return start + next
	}
	return len(r.calls)
}

func (r *round) isOrdered(call chat.ToolCall) bool {
	t, _ := r.find(call.Name)
	return t != nil && t.Ordered()
}

// find returns the tool with this name, or nil.
func (r *round) find(name string) (t *tool.Tool, builtIn bool) {
	if t := r.box.byName[name]; t != nil {
		return t, false
	}
	if t := named(r.more, name); t != nil {
		return t, false
	}
	t = named(r.box.builtIn, name)
	return t, t != nil
}

func named(tools tool.Set, name string) *tool.Tool {
	for _, t := range tools {
		if t.Name() == name {
			return t
		}
	}
	return nil
}

// repeatsID reports whether an earlier call of the round has the ID of this one.
func (r *round) repeatsID(call *chat.ToolCall) bool {
	first := slices.IndexFunc(r.calls, func(c chat.ToolCall) bool { return c.ID == call.ID })
	return &r.calls[first] != call
}

// tidy makes the update with the round's results leave a valid conversation.
// What was said while the calls waited moves behind their results, and the
// placeholder goes if someone has supplied a result instead.
func (r *round) tidy(s *State, results gyre.Update) gyre.Update {
	var removed, said chat.Messages
	for _, m := range s.sinceReply() {
		isOpen := func(call chat.ToolCall) bool { return call.ID == m.ToolCallID }
		switch {
		case m.Role != chat.RoleTool && len(r.calls) > 0:
			removed = append(removed, chat.Remove(m.ID))
			said = append(said, m)
		case isPlaceholder(&m) && !slices.ContainsFunc(r.calls, isOpen):
			removed = append(removed, chat.Remove(m.ID))
		}
	}
	if len(removed) == 0 {
		return results
	}
	return gyre.Updates{gyre.Append(&s.Messages, removed...), results, gyre.Append(&s.Messages, said...)}
}
