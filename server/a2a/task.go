package a2a

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// A task is a turn of a conversation. It has the id of its first run, and stands as its last does.
type task struct {
	*handler
	conversation *server.Conversation
	first, last  *server.Run
	dropped      bool // another turn began while it waited
}

func (h *handler) newTask(first *server.Run) *task {
	return &task{handler: h, conversation: h.client.Conversation(h.graph.Name, first.Conversation), first: first, last: first}
}

// beginsTask reports whether a run began a turn of one of the caller's own conversations with the graph.
func (h *handler) beginsTask(run *server.Run) bool {
	return run.Graph == h.graph.Name && run.Input != nil && h.client.Conversation(run.Graph, run.Conversation).Thread() == run.Thread
}

func (h *handler) find(ctx context.Context, id sdk.TaskID) (*task, error) {
	if err := h.checkVersion(); err != nil {
		return nil, err
	}
	if id == "" {
		return nil, bridge.Invalid("id: is required")
	}
	first, err := h.client.Run(ctx, string(id))
	if err != nil {
		return nil, err
	}
	if !h.beginsTask(first) {
		return nil, sdk.NewError(sdk.ErrTaskNotFound, fmt.Sprintf("task %q not found", id))
	}
	t := h.newTask(first)
	return t, t.catchUp(ctx)
}

// catchUp finds the runs that have continued a task, whoever or whatever started them.
func (t *task) catchUp(ctx context.Context) error {
	if t.last.Status != server.Paused {
		return nil
	}
	var later []*server.Run
	for run, err := range t.conversation.Runs(ctx) {
		if err != nil {
			return err
		}
		if run.ID == t.first.ID {
			break
		}
		later = append(later, run)
	}
	t.advance(later)
	return nil
}

// advance takes in runs of the conversation that are newer than the task's first.
func (t *task) advance(later []*server.Run) {
	t.last = t.first
	for _, run := range slices.SortedFunc(slices.Values(later), byExecution) {
		switch {
		case t.last.Status != server.Paused:
			return
		case run.Status.Ended() && (!run.Begun || run.Updated.Before(t.first.Updated)): // it is none of this turn's
		case run.Input == nil:
			t.last = run
		case run.Status != server.Pending:
			t.dropped = true
			return
		}
	}
}

// byExecution orders runs as they execute. An answer overtakes the turns that were queued before it.
func byExecution(a, b *server.Run) int {
	rank := func(run *server.Run) int {
		switch run.Status {
		case server.Pending:
			return 2
		case server.Running:
			return 1
		default:
			return 0
		}
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Updated.Compare(b.Updated))
}

func (t *task) state() sdk.TaskState {
	switch status := t.last.Status; {
	case t.dropped || status == server.Cancelled:
		return sdk.TaskStateCanceled
	case status == server.Finished:
		return sdk.TaskStateCompleted
	case status == server.Failed:
		return sdk.TaskStateFailed
	case len(t.last.Questions) > 0:
		return sdk.TaskStateInputRequired
	case status == server.Pending && t.last == t.first:
		return sdk.TaskStateSubmitted
	}
	return sdk.TaskStateWorking // also while it waits for a timer or a signal
}

// rests reports whether nothing more will happen unless the client acts.
func (t *task) rests() bool { return t.state().Terminal() || t.state() == sdk.TaskStateInputRequired }

// await has seeOut wait for each of the task's runs, until the task rests.
func (t *task) await(ctx context.Context, seeOut func(*server.Run) error) error {
	for !t.rests() {
		if t.last.Status != server.Paused {
			if err := seeOut(t.last); err != nil {
				return err
			}
			continue
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := t.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) cancel(ctx context.Context) (err error) {
	ended := sdk.NewError(sdk.ErrTaskNotCancelable, "the task has ended")
	if t.state().Terminal() {
		return ended
	}
	if !t.last.Status.Ended() {
		if err := t.last.Cancel(ctx); err != nil {
			return err
		}
		if err := t.last.Wait(ctx); err != nil {
			return err
		}
	}
	if t.last.Status == server.Paused {
		t.last, err = t.conversation.Withdraw(ctx, t.last.Checkpoint)
		if err != nil {
			return err
		}
		if err := t.last.Wait(ctx); err != nil {
			return err
		}
	}
	if t.state() != sdk.TaskStateCanceled {
		return ended
	}
	return nil
}

// TaskInfo implements the SDK's TaskInfoProvider.
func (t *task) TaskInfo() sdk.TaskInfo {
	return sdk.TaskInfo{TaskID: sdk.TaskID(t.first.ID), ContextID: t.first.Conversation}
}

func (t *task) show(ctx context.Context, history *int, withArtifacts bool) (shown *sdk.Task, err error) {
	if history != nil && *history < 0 {
		return nil, bridge.Invalid("historyLength: is negative")
	}
	shown = &sdk.Task{ID: sdk.TaskID(t.first.ID), ContextID: t.first.Conversation, Status: t.status()}
	if history == nil || *history > 0 {
		shown.History = []*sdk.Message{t.opening()}
	}
	if withArtifacts {
		shown.Artifacts, err = t.artifacts(ctx)
	}
	return shown, err
}

// opening returns the message that began the task, as far as its input tells.
func (t *task) opening() *sdk.Message {
	part := sdk.NewDataPart(t.first.Input)
	var input struct {
		Messages chat.Messages `json:"messages"`
	}
	if t.graph.Chat && codec.Unmarshal(t.first.Input, &input) == nil && len(input.Messages) > 0 {
		part = sdk.NewTextPart(input.Messages.Last().Text())
	}
	message := sdk.NewMessageForTask(sdk.MessageRoleUser, t, part)
	message.ID = cmp.Or(t.first.Metadata[messageKey], t.first.ID)
	return message
}

func (t *task) status() sdk.TaskStatus {
	status := sdk.TaskStatus{State: t.state(), Timestamp: new(t.last.Updated.UTC())}
	var parts []*sdk.Part
	switch status.State {
	case sdk.TaskStateFailed:
		parts = append(parts, sdk.NewTextPart(t.last.Failure))
	case sdk.TaskStateInputRequired:
		// Text answers the first question, so only that is put into words.
		questions := t.last.Questions
		parts = append(parts, sdk.NewTextPart(bridge.Prompt(questions[0])), sdk.NewDataPart(map[string]any{"questions": questions}))
	default:
		return status
	}
	status.Message = sdk.NewMessageForTask(sdk.MessageRoleAgent, t, parts...)
	status.Message.ID = t.last.ID + ":status"
	return status
}

// artifacts returns a chat's replies, and the rest of the state once the task is complete.
func (t *task) artifacts(ctx context.Context) ([]*sdk.Artifact, error) {
	if t.last.Status != server.Finished && t.last.Status != server.Paused {
		return nil, nil
	}
	state, err := bridge.Result(ctx, t.graph, t.last)
	if err != nil {
		return nil, err
	}
	var artifacts []*sdk.Artifact
	for _, reply := range state.Replies() {
		artifacts = append(artifacts, textArtifact(reply.ID, reply.Text()))
	}
	if state.Rest != nil && t.last.Status == server.Finished {
		artifacts = append(artifacts, &sdk.Artifact{ID: "state", Name: "state", Parts: sdk.ContentParts{sdk.NewDataPart(state.Rest)}})
	}
	return artifacts, nil
}

func textArtifact(id, text string) *sdk.Artifact {
	return &sdk.Artifact{ID: sdk.ArtifactID(id), Parts: sdk.ContentParts{sdk.NewTextPart(text)}}
}
