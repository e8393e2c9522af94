package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

const answerTries = 3

// An Answer asks an agent for a typed final answer.
type Answer struct {
	ask   modelHook
	check func(state any, tools tool.Set) error
}

// AnswerIn has an agent end each turn with a T, which is written to the field
// that field picks. The last message then holds the same answer as JSON.
// The field is zero while tools run, and stays so if one ends the loop.
//
// The model is asked and checked as by [chat.Format]. An answer that does not
// fit is sent back with its fault, and the third fails the run with
// [chat.ErrFormat]. Only the one that fits enters the conversation.
func AnswerIn[S, T any](field func(*S) *T) *Answer {
	format, formatErr := chat.NewFormat[T]()
	return &Answer{
		check: func(state any, tools tool.Set) error {
			_, err := Embedded[S](state)
			if slices.Contains(tools.Names(), chat.AnswerTool) {
				err = errors.Join(err, fmt.Errorf("the tool name %q is taken by the typed answer", chat.AnswerTool))
			}
			return errors.Join(formatErr, err)
		},
		ask: func(ctx context.Context, call ModelCall, next ModelFunc) (Reply, error) {
			s, err := Embedded[S](call.State)
			if err != nil {
				return Reply{}, err
			}
			return askFor(ctx, call, next, format, field(s))
		},
	}
}

// askFor asks until the model calls a tool or gives an answer that fits.
func askFor[T any](ctx context.Context, call ModelCall, next ModelFunc, format *chat.Format[T], field *T) (Reply, error) {
	call.Request = format.Ask(call.Model, call.Request)
	var used chat.Usage // by all the tries, since only the last enters the conversation
	for try := 1; ; try++ {
		reply, err := next(ctx, call)
		m := &reply.Message
		used = used.Add(m.Usage())
		if m.Response != nil {
			m.Response = new(*m.Response)
			m.Response.Usage = used
		}
		if err != nil {
			return reply, err
		}
		if callsTools(m) {
			// A tool may end the turn, and an earlier turn's answer would pass for this one's.
			if !reflect.ValueOf(field).Elem().IsZero() {
				reply.Update = gyre.Set(field, *new(T))
			}
			return reply, nil
		}
		value, err := format.Read(*m)
		if err == nil {
			return Reply{Message: asText(*m), Update: gyre.Set(field, value)}, nil
		}
		if try == answerTries {
			return Reply{}, err
		}
		call.Request.Messages = slices.Concat(call.Request.Messages, chat.Messages{*m}, format.Feedback(*m, err))
	}
}

// callsTools reports whether m calls any tool but the one for the answer.
func callsTools(m *chat.Message) bool {
	return slices.ContainsFunc(m.ToolCalls, func(c chat.ToolCall) bool { return c.Name != chat.AnswerTool })
}

// asText turns a call of the answer tool into text, which needs no result.
func asText(m chat.Message) chat.Message {
	if len(m.ToolCalls) == 0 {
		return m
	}
	if m.Response != nil {
		m.Response.Finish = chat.FinishStop
	}
	return chat.Message{ID: m.ID, Role: m.Role, Plain: m.ToolCalls[0].Args, Response: m.Response}
}

// earlyAnswer meets an answer that came together with calls of other tools.
var earlyAnswer = tool.New(chat.AnswerTool, "", func(context.Context, map[string]any) (tool.Result, error) {
	return tool.Failure("read the other results first, then give the answer in a call of its own"), nil
})
