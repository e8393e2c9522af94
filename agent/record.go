package agent

import (
	"context"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

// A call that begins speaks for only so many later ones, or the records of a
// round would grow with its square. After a crash the rest read as interrupted.
const maxLookAhead = 32

// A record keeps track of whether a call has reached its tool, so that the model
// is told the truth if a new turn drops the call. It costs a write, so only calls
// that may have to wait have one. The rest begin at once, and without a result
// they read as interrupted anyway.
//
// The rule is that the thread says a call began before it does, and says that it
// did not run only if it never began. While the call is unfinished, its record
// also speaks for the later calls that it holds back.
type record struct {
	ctx     context.Context // of the call's task
	state   *State
	replyID string
	call    chat.ToolCall
	later   []chat.ToolCall
	journal *gyre.Journal[struct{}] // has an entry once the call has begun
	began   bool
}

func openRecord(ctx context.Context, run *toolRun) (*record, error) {
	journal, entries, err := gyre.OpenJournal[struct{}](ctx, "began")
	if err != nil {
		return nil, err
	}
	return &record{
		ctx:     ctx,
		state:   run.state,
		replyID: run.round.replyID,
		call:    *run.call,
		later:   run.later,
		journal: journal,
		began:   len(entries) > 0,
	}, nil
}

// begin must succeed before the tool is called.
func (r *record) begin() error {
	if r.began {
		return nil
	}
	r.began = true
	next := r.later[:min(len(r.later), maxLookAhead)]
	own := placeholder(r.replyID, r.call, interrupted)
	messages := append(chat.Messages{own}, r.notRun(next...)...)
	return r.journal.Add(struct{}{}, gyre.Append(&r.state.Messages, messages...))
}

// stop is called when the call pauses or fails the run.
func (r *record) stop() error {
	messages := r.notRun(r.later...)
	if !r.began {
		messages = append(r.notRun(r.call), messages...)
	}
	if len(messages) == 0 {
		return nil
	}
	return gyre.Provisional(r.ctx, gyre.Append(&r.state.Messages, messages...))
}

func (r *record) notRun(calls ...chat.ToolCall) chat.Messages {
	return r.state.notRun(r.replyID, calls)
}

// notRun returns placeholders for the calls that have none. One that is there
// already may be of an earlier attempt that did begin.
func (s *State) notRun(replyID string, calls []chat.ToolCall) chat.Messages {
	var messages chat.Messages
	for _, call := range calls {
		if s.placeholderFor(call.ID) == nil {
			messages = append(messages, placeholder(replyID, call, notRun))
		}
	}
	return messages
}
