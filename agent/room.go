package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent/internal/window"
	"github.com/gyregraph/gyre/chat"
)

// leastRoom is the size in tokens below which cutting a conversation is no use.
const leastRoom = 64

const cutNote = "The conversation has outgrown your context, so parts of it were left out."

// makeRoom is the hook that keeps a long conversation from ending its thread.
// Middleware gets the first try, with the request sent whole, so that a fallback
// can take it. Only if that overflows may [callModel] cut the request. The size
// that fitted is remembered for the rest of the run.
func makeRoom(ctx context.Context, call ModelCall, next ModelFunc) (Reply, error) {
	reply, err := next(ctx, call)
	if call.room == nil && errors.Is(err, chat.ErrContextLength) && ctx.Err() == nil {
		call.Overflowed = true
		call.room = new(0)
		reply, err = next(ctx, call)
	}
	if err != nil || call.room == nil && !call.First {
		return reply, err
	}
	s, err := Embedded[State](call.State)
	if err != nil {
		return Reply{}, err
	}
	room := 0 // what a teammate's model took says nothing of this one
	if call.room != nil {
		room = *call.room
	}
	if room != s.room {
		reply.Update = gyre.Updates{reply.Update, gyre.Set(&s.room, room)}
	}
	return reply, nil
}

// callModel is the end of every chain of model middleware. If the call has
// room, it cuts the request by a third until the model takes it.
func callModel(ctx context.Context, call ModelCall) (reply Reply, err error) {
	if call.room == nil {
		if call.hasCut {
			offerReading(&call.Request)
		}
		reply.Message, err = chat.Generate(ctx, call.Model, call.Request)
		return reply, err
	}
	whole := call.Request
	whole.Messages = whole.Messages.Repair()
	request := cutTo(whole, *call.room)
	for {
		offerReading(&request)
		reply.Message, err = chat.Generate(ctx, call.Model, request)
		if !errors.Is(err, chat.ErrContextLength) || ctx.Err() != nil {
			return reply, err
		}
		refused := window.Total(request.Messages)
		room := refused * 2 / 3
		request = cutTo(whole, room)
		if room < leastRoom || window.Total(request.Messages) >= refused {
			return reply, err
		}
		*call.room = room
	}
}

// cutTo fits a request's messages into so many tokens, unless that is zero.
func cutTo(request chat.Request, tokens int) chat.Request {
	if tokens > 0 && window.Total(request.Messages) > tokens {
		request.Messages = window.Fit(request.Messages, tokens)
		request.System = strings.TrimSpace(request.System + "\n\n" + cutNote)
	}
	return request
}

// offerReading adds the tool that reads results to a request in which one was cut.
func offerReading(request *chat.Request) {
	isReadTool := func(spec chat.ToolSpec) bool { return spec.Name == window.ReadTool }
	if window.HasHint(request.Messages) && !slices.ContainsFunc(request.Tools, isReadTool) {
		request.Tools = append(slices.Clip(request.Tools), readResult().Spec())
	}
}
