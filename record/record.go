// Package record reads the model and tool calls that a graph with [gyre.Record]
// keeps with its threads. Package gyretest replays them.
//
// Records are for a program's developers. They hold its instructions and whatever
// else a model was shown, so do not pass them on to a thread's user.
package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/tool"
)

// A Call is one call of a model or a tool. It has either Model or Tool.
type Call struct {
	// ID is unique in the thread, and higher for a call that ended later.
	ID int64
	// Path names who called, as in "tools/research/agent".
	Path string
	// Checkpoint is the id of the one before the step that made the call.
	Checkpoint string
	Start      time.Time
	Duration   time.Duration
	// Err has the message of the call's error. It wraps the same one of package
	// chat's errors, or [context.Canceled], and stops a run if a tool's error did.
	Err error

	Model *ModelCall
	Tool  *ToolCall
}

// A ModelCall is one call of [chat.Generate], as it reached the model.
type ModelCall struct {
	// Name is the model's, as [chat.Describe] gave it.
	Name string
	// Reply has the usage too. After an error it is as much as had arrived.
	Reply chat.Message
	// FirstChunk is how long the reply took to begin, or zero if it never did.
	FirstChunk time.Duration

	row int64
	all threadlog.Calls
}

// A ToolCall is one that an agent or a tool node made.
type ToolCall struct {
	// Call has the arguments that the tool ran with.
	Call chat.ToolCall
	// Result is as any filters left it, and lacks its Update.
	Result tool.Result
}

// Read returns a thread's calls, those of all its branches, in the order in which they ended.
func Read(ctx context.Context, saver checkpoint.Saver, thread string) ([]Call, error) {
	for {
		list, err := read(ctx, saver, thread)
		if err == nil {
			return list, nil
		}
		if !errors.Is(err, threadlog.ErrRewritten) {
			return nil, fmt.Errorf("thread %.80q: %w", thread, err)
		}
	}
}

func read(ctx context.Context, saver checkpoint.Saver, thread string) ([]Call, error) {
	r := reader{requests: threadlog.Calls{}, textless: map[string]textless{}}
	for record, err := range threadlog.Records(ctx, saver, thread) {
		if err == nil {
			err = r.add(record)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.checkpoint == "" {
		return nil, checkpoint.ErrNotFound
	}
	r.dropTextless()
	return slices.DeleteFunc(r.calls, func(c Call) bool { return c.ID == 0 }), nil
}

// A reader collects the calls of a thread's records.
type reader struct {
	calls      []Call
	requests   threadlog.Calls
	checkpoint string
	// textless holds the tool calls whose text is yet to come, by their task's address.
	textless map[string]textless
}

type textless struct {
	position int // in the reader's calls
	message  string
	size     int
}

func (r *reader) add(record *threadlog.Record) error {
	if note := record.Call(); note != nil {
		return r.addCall(record, note)
	}
	for i := range record.Notes {
		if note := &record.Notes[i]; note.Kind == threadlog.Done && len(r.textless) > 0 {
			r.fillText(note)
		}
	}
	if c := record.Checkpoint; c != nil && len(c.Path) == 0 {
		r.checkpoint = c.ID.String()
	}
	return nil
}

func (r *reader) addCall(record *threadlog.Record, note *threadlog.Note) error {
	var details calls.Details[chat.Message, tool.Result]
	if err := codec.Unmarshal(note.Value, &details); err != nil {
		return fmt.Errorf("the call in record %d is %w: %w", record.Seq, checkpoint.ErrDamaged, err)
	}
	if details.Cache != nil {
		return nil
	}
	call := Call{
		ID:         record.Seq,
		Path:       note.Call.Task,
		Checkpoint: r.checkpoint,
		Start:      time.UnixMicro(details.Start),
		Duration:   time.Duration(details.Took) * time.Microsecond,
	}
	switch {
	case details.Cancelled:
		call.Err = recordedError{note.Error, context.Canceled}
	case note.Error != "":
		call.Err = errors.New(note.Error)
	}
	switch m, t := details.Model, details.Tool; {
	case m != nil:
		r.requests[call.ID] = note.Call
		call.Model = &ModelCall{Name: m.Name, Reply: m.Reply, row: call.ID, all: r.requests}
		call.Model.FirstChunk = time.Duration(m.FirstChunk) * time.Microsecond
		if kind := calls.Failures[m.Failure]; kind != nil {
			call.Err = recordedError{note.Error, kind}
		}
	case t != nil:
		call.Tool = &ToolCall{chat.ToolCall{ID: t.CallID, Name: t.Name, Args: t.Args}, t.Result}
		if t.Fatal {
			call.Err = tool.Fatal(call.Err)
		}
		if t.InMessage > 0 {
			r.awaitText(note.Call.Address, textless{len(r.calls), t.Message, t.InMessage})
		}
	default:
		return fmt.Errorf("the call in record %d is %w: it is of neither a model nor a tool", record.Seq, checkpoint.ErrDamaged)
	}
	r.calls = append(r.calls, call)
	return nil
}

func addressKey(address []string) string { return strings.Join(address, "\x00") }

func (r *reader) awaitText(address []string, call textless) {
	if earlier, waits := r.textless[addressKey(address)]; waits {
		r.calls[earlier.position] = Call{}
	}
	r.textless[addressKey(address)] = call
}

// fillText gives a tool call its text, if the note is that of the call's task.
func (r *reader) fillText(note *threadlog.Note) {
	call, waits := r.textless[addressKey(note.Path)]
	if !waits || len(note.Writes) == 0 {
		return
	}
	var messages []chat.Message // a result is its task's first write
	if codec.Unmarshal(note.Writes[0].Value, &messages) != nil || len(messages) == 0 {
		return
	}
	if text := messages[0].Text(); messages[0].ID == call.message && len(text) >= call.size {
		r.calls[call.position].Tool.Result.Text = text[len(text)-call.size:]
		delete(r.textless, addressKey(note.Path))
	}
}

// dropTextless drops the calls whose results a crash kept from being stored. They ran again, or will.
func (r *reader) dropTextless() {
	for _, call := range r.textless {
		r.calls[call.position] = Call{}
	}
}

// A recordedError is an error's message, with the kind of error that it was.
type recordedError struct {
	message string
	kind    error
}

func (e recordedError) Error() string { return e.message }
func (e recordedError) Unwrap() error { return e.kind }

// Request returns the request as it was after all middleware, but for its
// options' headers, which are not recorded.
func (c *ModelCall) Request() (chat.Request, error) {
	items, err := c.all.Items(c.row)
	if err != nil {
		return chat.Request{}, err
	}
	req, err := calls.Decode[chat.Message](items)
	if err != nil {
		return chat.Request{}, fmt.Errorf("the request in record %d is %w: %w", c.row, checkpoint.ErrDamaged, err)
	}
	return calls.ToChat(req).(chat.Request), nil
}
