package a2a

import (
	"context"
	"errors"
	"iter"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/server"
)

// stream yields a task, then its replies as they are written, and last the status at which it rests.
func (h *handler) stream(ctx context.Context, open func() (*task, error)) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		t, err := open()
		if err == nil {
			s := &stream{task: t, yield: yield, replies: map[string]*reply{}}
			err = s.relay(ctx)
		}
		if err != nil && !errors.Is(err, errGone) {
			yield(nil, h.explain(ctx, err))
		}
	}
}

var errGone = errors.New("the client is gone")

type stream struct {
	*task
	yield   func(sdk.Event, error) bool
	replies map[string]*reply // by message id
	behind  []*reply          // those with text that is not yet sent
}

// A reply is an artifact that grows. Tokens that arrive together are sent together.
type reply struct {
	id    string
	text  strings.Builder
	sent  int // bytes
	whole bool
}

func (s *stream) send(event sdk.Event) error {
	if !s.yield(event, nil) {
		return errGone
	}
	return nil
}

func (s *stream) relay(ctx context.Context) error {
	snapshot, err := s.show(ctx, nil, s.rests())
	if err != nil {
		return err
	}
	if err := s.send(snapshot); err != nil || s.rests() {
		return err
	}
	if err := s.await(ctx, func(run *server.Run) error { return s.follow(ctx, run) }); err != nil {
		return err
	}
	artifacts, err := s.artifacts(ctx)
	if err != nil {
		return err
	}
	for _, artifact := range artifacts {
		if err := s.complete(artifact); err != nil {
			return err
		}
	}
	return s.sendStatus(s.status())
}

func (s *stream) sendStatus(status sdk.TaskStatus) error {
	return s.send(&sdk.TaskStatusUpdateEvent{TaskID: sdk.TaskID(s.first.ID), ContextID: s.first.Conversation, Status: status})
}

func (s *stream) follow(ctx context.Context, run *server.Run) error {
	working := s.state() == sdk.TaskStateWorking
	for event, err := range run.Follow(ctx) {
		if err == nil && !working && event.Node != "" {
			working = true
			err = s.sendStatus(sdk.TaskStatus{State: sdk.TaskStateWorking})
		}
		if err == nil && !event.InTool && s.graph.Chat {
			err = s.take(event)
		}
		if err != nil {
			return err
		}
	}
	return s.flush()
}

func (s *stream) take(event server.Event) error {
	switch data := event.Data.(type) {
	case chat.Delta:
		r := s.reply(data.MessageID)
		if r.sent == r.text.Len() {
			s.behind = append(s.behind, r)
		}
		r.text.WriteString(data.Text)
	case chat.Message:
		if data.Role == chat.RoleAssistant && data.Text() != "" {
			return s.complete(textArtifact(data.ID, data.Text()))
		}
	case server.Idle:
		return s.flush()
	}
	return nil
}

func (s *stream) reply(id string) *reply {
	if s.replies[id] == nil {
		s.replies[id] = &reply{id: id}
	}
	return s.replies[id]
}

func (s *stream) flush() error {
	for _, r := range s.behind {
		if r.sent == r.text.Len() {
			continue
		}
		if err := s.sendArtifact(textArtifact(r.id, r.text.String()[r.sent:]), r.sent > 0, false); err != nil {
			return err
		}
		r.sent = r.text.Len()
	}
	s.behind = s.behind[:0]
	return nil
}

// complete sends what the client lacks of an artifact, or all of it in place of text that has changed.
func (s *stream) complete(artifact *sdk.Artifact) error {
	r := s.reply(string(artifact.ID))
	text := artifact.Parts[0].Text()
	if r.whole && r.text.String() == text {
		return nil
	}
	rest, continues := strings.CutPrefix(text, r.text.String()[:r.sent])
	continues = continues && r.sent > 0 && !r.whole
	if continues {
		artifact = textArtifact(r.id, rest)
	}
	r.text.Reset()
	r.text.WriteString(text)
	r.sent = len(text)
	r.whole = true
	return s.sendArtifact(artifact, continues, true)
}

func (s *stream) sendArtifact(artifact *sdk.Artifact, appends, last bool) error {
	event := &sdk.TaskArtifactUpdateEvent{TaskID: sdk.TaskID(s.first.ID), ContextID: s.first.Conversation, Artifact: artifact}
	event.Append = appends
	event.LastChunk = last
	return s.send(event)
}
