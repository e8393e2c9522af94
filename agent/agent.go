package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

const defaultMaxModelCalls = 50

// ErrModelCalls means that an agent reached its MaxModelCalls without an
// answer. Every call has its result, and the thread can be continued.
var ErrModelCalls = errors.New("the agent reached its limit on model calls")

// Config describes an agent. Only Model is required.
type Config struct {
	Model  chat.Model
	System string // instructions, sent with every request and never stored
	Tools  tool.Set

	// MoreTools gives tools that change while the agent runs, as an MCP server's
	// may. It is called before each model call and each round of tools. One with
	// the name of a tool that the agent already has is left out.
	MoreTools func(context.Context) (tool.Set, error)

	// MaxTokens, Temperature and Options go into every [chat.Request].
	MaxTokens   int
	Temperature *float64
	Options     []chat.Options

	// Middleware wraps the calls, the first one outermost.
	Middleware []Middleware

	// Answer, made by [AnswerIn], asks for a typed final answer.
	Answer *Answer

	// MaxModelCalls bounds the rounds of one Invoke or Stream. The default is 50.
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
	l, err := newLoop[S, P](config)
	if err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	b := gyre.New[S]().AddEdge(gyre.Start, modelNode)
	l.wire(b, modelNode, toolsNode, gyre.End, nil)
	return compile(b, cmp.Or(config.Name, "agent"), append(inputFilters[S, P](config), options...))
}

// compile lifts the step limit, since every loop passes a limit on model calls.
func compile[S any](b *gyre.Builder[S], name string, options []gyre.CompileOption) (*gyre.Graph[S], error) {
	defaults := []gyre.CompileOption{gyre.WithName(name), gyre.StepLimit(math.MaxInt32)}
	return b.Compile(append(defaults, options...)...)
}

// check returns all that is wrong with the configuration.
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
	faults = append(faults, checkMiddleware(c.Middleware, state, tools))
	return errors.Join(faults...)
}
