package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

// A loop is one agent's pair of nodes.
type loop[S any, P StatePointer[S]] struct {
	model   chat.Model
	request chat.Request
	call    ModelFunc
	wrapped bool // by middleware
	limit   int
	toolbox *toolbox
	speaker string // the Name on its replies, in a team
}

func assemble[S any, P StatePointer[S]](config Config) (*loop[S, P], error) {
	tools := slices.Clone(config.Tools)
	for _, m := range config.Middleware {
		tools = append(tools, m.Tools...)
	}
	modelHooks, toolHooks := hooksOf(config.Middleware)
	if err := config.check(new(S), tools); err != nil {
		return nil, err
	}
	l := &loop[S, P]{
		model:   config.Model,
		request: chat.Request{System: config.System, Tools: slices.Clip(tools.Specs()), MaxTokens: config.MaxTokens, Temperature: config.Temperature},
		wrapped: len(modelHooks) > 0,
		limit:   cmp.Or(config.MaxModelCalls, defaultMaxModelCalls),
		toolbox: newToolbox(tools, toolHooks),
	}
	if l.wrapped {
		modelHooks = append(modelHooks, journalReply)
	}
	if config.Answer != nil {
		modelHooks = append(modelHooks, config.Answer.ask)
		l.toolbox.tools[chat.AnswerTool] = earlyAnswer
	}
	l.call = wrap(ModelFunc(callModel), modelHooks)
	return l, nil
}

// wire adds the loop to a graph. It leaves for done, or for one of the peers.
func (l *loop[S, P]) wire(b *gyre.Builder[S], modelNode, toolsNode, done string, peers []string) {
	b.AddNode(modelNode, l.ask).AddNode(toolsNode, toolNode[S, P](l.toolbox))
	b.AddConditionalEdges(modelNode, func(s *S) string {
		if P(s).agentState().answered() {
			return done
		}
		return toolsNode
	}, toolsNode, done)
	b.AddConditionalEdges(toolsNode, func(s *S) string {
		state := P(s).agentState()
		if state.LoopEnded() {
			return done
		}
		return cmp.Or(state.handedTo(peers), modelNode)
	}, append([]string{modelNode, done}, peers...)...)
}

// ask is the model's node.
func (l *loop[S, P]) ask(ctx context.Context, view *S) (gyre.Update, error) {
	s := P(view).agentState()
	if s.modelCalls >= l.limit {
		return nil, fmt.Errorf("%w (%d)", ErrModelCalls, l.limit)
	}
	call := ModelCall{Model: l.model, Request: l.request, State: view}
	call.Request.Messages = s.Messages
	call.First = s.modelCalls == 0 || l.speaker != "" && l.speaker != s.lastSpeaker()
	if l.wrapped {
		call.latest = new(chat.Message)
	}
	reply, err := l.call(ctx, call)
	if err != nil {
		shown := cmp.Or(call.latest, new(reply.Message))
		if shown.Partial || ctx.Err() != nil { // a whole reply that middleware held back stays out
			err = keepShown(ctx, &s.Messages, shown, err)
		}
		return nil, err
	}
	if reply.Message.Role != chat.RoleAssistant {
		return nil, fmt.Errorf("middleware gave a reply with the role %q, not an assistant's", reply.Message.Role)
	}
	reply.Message.Name = cmp.Or(l.speaker, reply.Message.Name)
	return gyre.Updates{reply.Update, gyre.Append(&s.Messages, reply.Message), gyre.Set(&s.modelCalls, s.modelCalls+1)}, nil
}
