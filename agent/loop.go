package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent/internal/window"
	"github.com/gyregraph/gyre/chat"
)

// A loop is one agent's pair of nodes.
type loop[S any, P StatePointer[S]] struct {
	model         chat.Model
	request       chat.Request // what all requests have in common
	callModel     ModelFunc    // with the middleware around it
	wrapped       bool         // some middleware wraps model calls
	maxModelCalls int
	toolbox       *toolbox
	nodeOptions   []gyre.NodeOption // of both nodes
	speaker       string            // the Name on its replies, in a team
}

func newLoop[S any, P StatePointer[S]](config Config) (*loop[S, P], error) {
	tools := slices.Clone(config.Tools)
	for _, m := range config.Middleware {
		tools = append(tools, m.Tools...)
	}
	if err := config.check(new(S), tools); err != nil {
		return nil, err
	}
	hooks := hooksOf(config.Middleware, Middleware{Model: makeRoom})
	l := &loop[S, P]{
		model: config.Model,
		request: chat.Request{
			System:      config.System,
			Tools:       slices.Clip(tools.Specs()),
			MaxTokens:   config.MaxTokens,
			Temperature: config.Temperature,
			Options:     slices.Clip(config.Options),
		},
		wrapped:       slices.ContainsFunc(config.Middleware, func(m Middleware) bool { return m.Model != nil }),
		maxModelCalls: cmp.Or(config.MaxModelCalls, defaultMaxModelCalls),
		toolbox:       newToolbox(tools, hooks),
	}
	l.nodeOptions = append(answerFilters(config), gyre.Group(cmp.Or(config.Name, "agent")))
	l.toolbox.more = config.MoreTools
	l.toolbox.builtIn = append(l.toolbox.builtIn, readResult())
	l.toolbox.pages = l.toolbox.byName[window.ReadTool] == nil
	if l.wrapped {
		hooks.model = append(hooks.model, journalReply)
	}
	if config.Answer != nil {
		hooks.model = append(hooks.model, config.Answer.ask)
		l.toolbox.builtIn = append(l.toolbox.builtIn, earlyAnswer)
	}
	l.callModel = wrap(ModelFunc(callModel), hooks.model)
	return l, nil
}

// wire adds the loop to a graph. It leaves for done, or for one of the peers.
func (l *loop[S, P]) wire(b *gyre.Builder[S], modelNode, toolsNode, done string, peers []string) {
	afterModel := func(s *S) string {
		if P(s).agentState().answered() {
			return done
		}
		return toolsNode
	}
	afterTools := func(s *S) string {
		state := P(s).agentState()
		if state.LoopEnded() {
			return done
		}
		return cmp.Or(state.handedTo(peers), modelNode)
	}
	notRun := func(s *S) gyre.Update { return P(s).agentState().NotRun() }
	b.AddNode(modelNode, l.ask, append(slices.Clip(l.nodeOptions), gyre.ReadsPosts())...)
	b.AddNode(toolsNode, toolNode[S, P](l.toolbox), append(slices.Clip(l.nodeOptions), gyre.OnSkip(notRun))...)
	b.AddConditionalEdges(modelNode, afterModel, toolsNode, done)
	b.AddConditionalEdges(toolsNode, afterTools, append([]string{modelNode, done}, peers...)...)
}

// ask is the model's node.
func (l *loop[S, P]) ask(ctx context.Context, view *S) (gyre.Update, error) {
	s := P(view).agentState()
	if s.modelCalls >= l.maxModelCalls {
		return nil, fmt.Errorf("%w (%d)", ErrModelCalls, l.maxModelCalls)
	}
	more, err := l.toolbox.moreTools(ctx, view)
	if err != nil {
		return nil, err
	}
	call := ModelCall{Model: l.model, Request: l.request, State: view}
	call.Request.Messages = s.Messages
	call.Request.Tools = append(call.Request.Tools, more.Specs()...)
	call.First = s.modelCalls == 0 || l.speaker != "" && l.speaker != s.lastSpeaker()
	if s.room > 0 && !call.First {
		call.room = new(s.room)
	}
	unread := s.sinceReply()
	if call.First {
		unread = s.Messages
	}
	call.hasCut = s.hasCut || window.HasHint(unread)
	if l.wrapped {
		call.streamed = new(chat.Message)
	}

	reply, err := l.callModel(ctx, call)
	if err != nil {
		shown := reply.Message
		if l.wrapped {
			shown = *call.streamed
		}
		err = stopOnOutage(err)
		if !shown.Partial && ctx.Err() == nil {
			return nil, err // a whole reply that middleware held back stays out
		}
		return nil, keepShown(ctx, &s.Messages, &shown, err)
	}
	message := reply.Message
	if message.Role != chat.RoleAssistant {
		return nil, fmt.Errorf("middleware gave a reply with the role %q, not an assistant's", message.Role)
	}
	message.Name = cmp.Or(l.speaker, message.Name)
	if call.hasCut != s.hasCut {
		reply.Update = gyre.Updates{reply.Update, gyre.Set(&s.hasCut, true)}
	}
	return gyre.Updates{reply.Update, gyre.Append(&s.Messages, message), gyre.Set(&s.modelCalls, s.modelCalls+1)}, nil
}
