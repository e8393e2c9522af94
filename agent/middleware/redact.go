package middleware

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// Redact replaces personal data with placeholders such as [email] before the
// model reads it. With no detectors it uses [Email], [CardNumber] and [Phone].
//
// Tool results are redacted before they are stored. The text of other messages,
// system messages aside, is redacted before it is sent and replaced in the
// state; checkpoints from before then hold the original. Put Redact first, so
// that other middleware, such as a summary's model, sees only what it passes.
func Redact(detectors ...Detector) agent.Middleware {
	r := redactor(slices.Clone(detectors))
	if len(r) == 0 {
		r = redactor{Email, CardNumber, Phone}
	}
	return agent.Middleware{Model: r.wrapModel, Tool: r.wrapTool}
}

type redactor []Detector

func (r redactor) wrapModel(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	messages := call.Request.Messages
	// A run's first call reads everything, since input and edits may have put
	// anything anywhere. Later ones read back to the reply before.
	from := 0
	for i := len(messages) - 1; call.Round > 0 && i >= 0 && from == 0; i-- {
		if messages[i].Role == chat.RoleAssistant {
			from = i
		}
	}
	var changed chat.Messages
	for i := from; i < len(messages); i++ {
		m := messages[i]
		if m.Role == chat.RoleSystem || !r.redact(&m.Plain, &m.Blocks) {
			continue
		}
		if &call.Request.Messages[0] == &messages[0] {
			call.Request.Messages = slices.Clone(messages)
		}
		call.Request.Messages[i] = m
		if m.ID != "" {
			changed = append(changed, m)
		}
	}
	reply, err := next(ctx, call)
	if err != nil || len(changed) == 0 {
		return reply, err
	}
	s, err := agent.Embedded[agent.State](call.State)
	if err != nil {
		return agent.Reply{}, err
	}
	reply.Update = gyre.Updates{gyre.Append(&s.Messages, changed...), reply.Update}
	return reply, nil
}

func (r redactor) wrapTool(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	result, err := next(ctx, call)
	if err != nil {
		if ctx.Err() != nil || tool.StopsRun(err) {
			return result, err
		}
		return result, redactedError{r.text(err.Error()), err}
	}
	r.redact(&result.Text, &result.Blocks)
	return result, nil
}

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

// redact reports whether it found anything. It leaves the blocks' array alone.
func (r redactor) redact(text *string, blocks *[]chat.Block) bool {
	found := false
	if clean := r.text(*text); clean != *text {
		*text, found = clean, true
	}
	for i, b := range *blocks {
		if b.Type != chat.BlockText {
			continue
		}
		if clean := r.text(b.Text); clean != b.Text {
			*blocks, found = slices.Clone(*blocks), true
			(*blocks)[i].Text = clean
		}
	}
	return found
}

func (r redactor) text(text string) string {
	for _, detect := range r {
		text = detect(text)
	}
	return text
}
