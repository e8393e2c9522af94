package middleware

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/reword"
	"github.com/gyregraph/gyre/tool"
)

// Redact replaces personal data with placeholders such as [email] before the
// model reads it. With no detectors it uses [Email], [CardNumber] and [Phone].
//
// What callers send, answers included, and what tools return is redacted before it is stored.
// Messages that the model or another node wrote are redacted when they are next
// sent, and replaced in the state; earlier checkpoints hold the original. System
// messages, images, files and reasoning are not read.
// Wherever Redact is listed, the models of other middleware, such as a
// summary's, read only what it passes.
func Redact(detectors ...Detector) agent.Middleware {
	r := redactor(slices.Clone(detectors))
	if len(r) == 0 {
		r = redactor{Email, CardNumber, Phone}
	}
	// The Filter gets what tools return, and the Tool hook what other middleware adds.
	return agent.Middleware{
		Input:     r.input,
		Answer:    r.text,
		Model:     r.wrapModel,
		Tool:      r.wrapTool,
		Filter:    r.wrapTool,
		Outermost: true,
	}
}

type redactor []Detector

func (r redactor) input(m chat.Message) chat.Message {
	r.redactMessage(&m)
	return m
}

func (r redactor) wrapModel(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	var changed chat.Messages // to be replaced in the state
	copied := false
	for i := firstUnread(call); i < len(call.Request.Messages); i++ {
		m := call.Request.Messages[i]
		if !r.redactMessage(&m) {
			continue
		}
		if !copied {
			call.Request.Messages = slices.Clone(call.Request.Messages)
			copied = true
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

// firstUnread returns the index of the agent's own latest reply. At first it is
// 0, since input, edits and teammates may have put anything anywhere.
func firstUnread(call agent.ModelCall) int {
	messages := call.Request.Messages
	for i := len(messages) - 1; i > 0 && !call.First; i-- {
		if messages[i].Role == chat.RoleAssistant {
			return i
		}
	}
	return 0
}

func (r redactor) wrapTool(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	result, err := next(ctx, call)
	if err != nil {
		if ctx.Err() != nil || tool.StopsRun(err) {
			return result, err
		}
		return result, reword.Error(r.text(err.Error()), err)
	}
	r.redactContent(&result.Text, &result.Blocks)
	return result, nil
}

// redactMessage reports whether it found anything. Like the functions that it
// calls, it replaces the slices that it has to change, since they are shared.
func (r redactor) redactMessage(m *chat.Message) bool {
	if m.Role == chat.RoleSystem {
		return false
	}
	inContent := r.redactContent(&m.Plain, &m.Blocks)
	inCalls := r.redactCalls(&m.ToolCalls)
	return inContent || inCalls
}

func (r redactor) redactContent(text *string, blocks *[]chat.Block) bool {
	clean := r.text(*text)
	found := clean != *text
	*text = clean
	for i, b := range *blocks {
		if b.Type != chat.BlockText {
			continue
		}
		if clean := r.text(b.Text); clean != b.Text {
			*blocks = slices.Clone(*blocks)
			(*blocks)[i].Text = clean
			found = true
		}
	}
	return found
}

// jsonScalar matches the strings and numbers of JSON.
var jsonScalar = regexp.MustCompile(`"(?:\\.|[^"\\])*"|-?\d[\d.eE+-]*`)

// redactCalls goes value by value, since arguments have to stay JSON, and its
// escapes would hide things from a detector.
func (r redactor) redactCalls(calls *[]chat.ToolCall) bool {
	found := false
	for i, call := range *calls {
		clean := jsonScalar.ReplaceAllStringFunc(call.Args, r.scalar)
		if clean == call.Args {
			continue
		}
		*calls = slices.Clone(*calls)
		(*calls)[i].Args = clean
		found = true
	}
	return found
}

// scalar redacts a JSON string or number. A number that is found becomes a string.
func (r redactor) scalar(scalar string) string {
	text := scalar
	_ = json.Unmarshal([]byte(scalar), &text) // a number stays as it is spelled
	clean := r.text(text)
	if clean == text {
		return scalar
	}
	quoted, _ := jsontext.AppendQuote(nil, clean) // it mends the invalid UTF-8 that it reports
	return string(quoted)
}

func (r redactor) text(text string) string {
	for _, detect := range r {
		text = detect(text)
	}
	return text
}
