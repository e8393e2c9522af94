// Package chattest provides scripted models for tests and examples.
package chattest

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/gyregraph/gyre/chat"
)

// Func is a model that computes each reply. Like any model it sees a repaired
// conversation, and it streams its text a word at a time. If it returns an
// error, the stream fails after whatever the message holds.
type Func func(context.Context, chat.Request) (chat.Message, error)

// Stream implements [chat.Model].
func (f Func) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		reply, err := f(ctx, req)
		for chunk := range chunks(reply) {
			if !yield(chunk, nil) {
				return
			}
		}
		if err != nil {
			yield(chat.Chunk{}, err)
		}
	}
}

func chunks(m chat.Message) iter.Seq[chat.Chunk] {
	return func(yield func(chat.Chunk) bool) {
		for i, b := range m.Content() {
			for word := range strings.SplitAfterSeq(b.Text, " ") {
				chunk := chat.Chunk{Index: i, Text: word}
				if b.Type == chat.BlockReasoning {
					chunk = chat.Chunk{Index: i, Reasoning: word}
				}
				if word != "" && !yield(chunk) {
					return
				}
			}
			if b.Text == "" || b.Opaque != "" || b.Extra != nil {
				b.Text = ""
				if !yield(chat.Chunk{Index: i, Block: new(b)}) {
					return
				}
			}
		}
		for i := range m.ToolCalls {
			if !yield(chat.Chunk{Index: i, Call: &m.ToolCalls[i]}) {
				return
			}
		}
		if m.Response != nil {
			yield(chat.Chunk{Response: m.Response})
		}
	}
}

// A Script is a model that gives fixed replies and remembers its requests.
type Script struct {
	replies []chat.Message

	mu       sync.Mutex
	requests []chat.Request
}

// New returns a model that gives these replies in order, and then fails.
func New(replies ...chat.Message) *Script { return &Script{replies: replies} }

// Call returns a reply that calls one tool with arguments in JSON.
func Call(name, args string) chat.Message {
	return chat.Assistant("", chat.ToolCall{Name: name, Args: args})
}

// Stream implements [chat.Model].
func (s *Script) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return Func(s.next).Stream(ctx, req)
}

func (s *Script) next(_ context.Context, req chat.Request) (chat.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	req.Messages = slices.Clone(req.Messages)
	s.requests = append(s.requests, req)
	if len(s.requests) > len(s.replies) {
		return chat.Message{}, fmt.Errorf("chattest: request %d came to a script of %d replies", len(s.requests), len(s.replies))
	}
	return s.replies[len(s.requests)-1], nil
}

// Requests returns the requests so far, oldest first.
func (s *Script) Requests() []chat.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
