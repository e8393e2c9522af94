package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// DefaultMaxModelCalls is an agent's limit unless its [Config] has another.
const DefaultMaxModelCalls = 50

// ErrModelCalls means that an agent reached its MaxModelCalls without an
// answer. Every call has its result, and the thread can be continued.
var ErrModelCalls = errors.New("the agent reached its limit on model calls")

// Config describes an agent. Only Model is required.
type Config struct {
	Model  chat.Model
	System string // instructions, sent with every request and never stored
	Tools  tool.Set

	// MaxTokens and Temperature go into every [chat.Request].
	MaxTokens   int
	Temperature *float64

	// Middleware wraps the calls, the first one outermost.
	Middleware []Middleware

	// Answer, made by [AnswerIn], asks for a typed final answer.
	Answer *Answer

	// MaxModelCalls bounds the rounds of one Invoke or Stream.
	MaxModelCalls int

	// Name is the graph's name, or the agent's in a team, where it is required.
	// Description tells the rest of a team what the agent is for.
	Name, Description string
}

// New returns a graph with two nodes: "agent" asks the model, and "tools" runs
// the calls in its reply. They take turns until a reply has no calls or a tool
// ends the loop. S is [State] or a struct that embeds it.
func New[S any, P StatePointer[S]](config Config, options ...gyre.CompileOption) (*gyre.Graph[S], error) {
	const modelNode, toolsNode = "agent", "tools"
	a, err := assemble[S, P](config)
	if err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	b := gyre.New[S]().AddEdge(gyre.Start, modelNode)
	a.wire(b, modelNode, toolsNode, gyre.End, nil)
	return compile(b, cmp.Or(config.Name, "agent"), options)
}

// compile lifts the step limit, since every loop passes a limit on model calls.
func compile[S any](b *gyre.Builder[S], name string, options []gyre.CompileOption) (*gyre.Graph[S], error) {
	return b.Compile(append([]gyre.CompileOption{gyre.WithName(name), gyre.StepLimit(math.MaxInt32)}, options...)...)
}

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
	var modelHooks []modelHook
	var toolHooks []toolHook
	outermost := 0
	for _, m := range config.Middleware {
		tools = append(tools, m.Tools...)
		if m.Model != nil && m.Outermost {
			modelHooks = slices.Insert(modelHooks, outermost, m.Model)
			outermost++
		} else if m.Model != nil {
			modelHooks = append(modelHooks, m.Model)
		}
		if m.Tool != nil {
			toolHooks = append(toolHooks, m.Tool)
		}
	}
	if err := config.check(new(S), tools); err != nil {
		return nil, err
	}
	l := &loop[S, P]{
		model:   config.Model,
		request: chat.Request{System: config.System, Tools: slices.Clip(tools.Specs()), MaxTokens: config.MaxTokens, Temperature: config.Temperature},
		wrapped: len(modelHooks) > 0,
		limit:   cmp.Or(config.MaxModelCalls, DefaultMaxModelCalls),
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

func (c Config) check(state any, tools tool.Set) error {
	if err := tools.Check(state); err != nil {
		return err
	}
	var faults []error
	if c.Model == nil {
		faults = append(faults, errors.New("no Model is set"))
	}
	if c.MaxModelCalls < 0 {
		faults = append(faults, fmt.Errorf("MaxModelCalls is %d", c.MaxModelCalls))
	}
	if c.Answer != nil {
		faults = append(faults, c.Answer.check(state, tools))
	}
	for _, m := range c.Middleware {
		if m.Check != nil {
			faults = append(faults, m.Check(state, tools))
		}
	}
	return errors.Join(faults...)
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
