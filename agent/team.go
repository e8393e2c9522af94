package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// AsTool makes a tool of an agent. Each call starts a conversation of its own
// with the task that the model wrote, and returns the last message. The agent
// streams, pauses and resumes through the run that called it. If its model is
// unavailable the run stops, and continuing the thread keeps the agent's rounds.
func AsTool[S any, P StatePointer[S]](name, description string, agent *gyre.Graph[S], options ...tool.Option) *tool.Tool {
	type brief struct {
		Task string `json:"task" jsonschema:"What to do, with all that is needed to do it. This conversation is not passed on."`
	}
	return tool.New(name, description, func(ctx context.Context, b brief) (string, error) {
		out, err := agent.Invoke(ctx, Ask[S, P](b.Task))
		if err != nil {
			return "", stopOnOutage(err)
		}
		return P(&out).agentState().Messages.Last().Text(), nil
	}, options...)
}

// SwarmState is the state of a [Swarm]. Use it as it is, or embed it.
type SwarmState struct {
	State

	// Active names the agent that gets the next turn. While it names none of
	// them, the first does.
	Active string `json:"active_agent"`
}

func (s *SwarmState) swarmState() *SwarmState { return s }

// SwarmPointer is to [SwarmState] what [StatePointer] is to [State].
type SwarmPointer[S any] interface {
	StatePointer[S]
	swarmState() *SwarmState
}

// Swarm returns a graph of agents that share one conversation. Each can hand it
// to any other with a tool transfer_to_NAME, and whoever has it keeps it for the
// thread's next turn. An agent's nodes are NAME and NAME_tools. The model calls
// of all count against the MaxModelCalls of each.
func Swarm[S any, P SwarmPointer[S]](agents []Config, options ...gyre.CompileOption) (*gyre.Graph[S], error) {
	if len(agents) == 0 {
		return nil, errors.New("agent: a swarm needs agents")
	}
	b := gyre.New[S]()
	activate := func(s *S, name string) gyre.Update { return gyre.Set(&P(s).swarmState().Active, name) }
	for i, member := range agents {
		peers := slices.Concat(agents[:i], agents[i+1:])
		if err := join[S, P](b, member, peers, gyre.End, activate); err != nil {
			return nil, err
		}
	}
	names := namesOf(agents)
	b.AddConditionalEdges(gyre.Start, func(s *S) string {
		if active := P(s).swarmState().Active; slices.Contains(names, active) {
			return active
		}
		return names[0]
	}, names...)
	return compile(b, "swarm", append(inputFilters[S, P](agents...), options...))
}

// Supervisor returns a graph of agents that share one conversation. The lead
// gets every turn, hands it to one worker at a time with a tool
// transfer_to_NAME, gets it back when the worker has answered, and has the last
// word. Nodes and limits are as in [Swarm].
func Supervisor[S any, P StatePointer[S]](lead Config, workers []Config, options ...gyre.CompileOption) (*gyre.Graph[S], error) {
	b := gyre.New[S]().AddEdge(gyre.Start, lead.Name)
	lead.Middleware = append(slices.Clip(lead.Middleware), Middleware{Model: takeBack})
	if err := join[S, P](b, lead, workers, gyre.End, func(*S, string) gyre.Update { return nil }); err != nil {
		return nil, err
	}
	for _, worker := range workers {
		if err := join[S, P](b, worker, nil, lead.Name, nil); err != nil {
			return nil, err
		}
	}
	return compile(b, lead.Name, slices.Concat(inputFilters[S, P](lead), inputFilters[S, P](workers...), options))
}

// takeBack gives the lead something to reply to after a worker's answer, which
// a provider would otherwise refuse or take for the start of the lead's own.
func takeBack(ctx context.Context, call ModelCall, next ModelFunc) (Reply, error) {
	if last := call.Request.Messages.Last(); last.Role == chat.RoleAssistant {
		note := fmt.Sprintf("That was the answer of %s. Hand over again, or give the final answer.", last.Name)
		call.Request.Messages = append(slices.Clip(call.Request.Messages), chat.User(note))
	}
	return next(ctx, call)
}

// join adds an agent to a team's graph. Agents are not subgraphs, so that a
// result is in the thread's conversation as soon as its tool has finished.
func join[S any, P StatePointer[S]](
	b *gyre.Builder[S], member Config, peers []Config, done string, activate func(*S, string) gyre.Update,
) error {
	if member.Name == "" {
		return errors.New("agent: every agent in a team needs a Name")
	}
	if len(peers) > 0 {
		member.Middleware = append([]Middleware{handoffs(peers, activate)}, member.Middleware...)
	}
	l, err := newLoop[S, P](member)
	if err != nil {
		return fmt.Errorf("agent %q: %w", member.Name, err)
	}
	l.speaker = member.Name
	l.wire(b, member.Name, member.Name+"_tools", done, namesOf(peers))
	return nil
}

func namesOf(agents []Config) []string {
	var names []string
	for _, a := range agents {
		names = append(names, a.Name)
	}
	return names
}
