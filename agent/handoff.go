package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

const handoffPrefix = "transfer_to_"

// handoffs gives an agent a tool for each peer, and lets it use one at a time.
func handoffs[S any, P StatePointer[S]](peers []Config, activate func(*S, string) gyre.Update) Middleware {
	var tools tool.Set
	for _, peer := range peers {
		description := strings.TrimSpace("Hands the conversation to " + peer.Name + ". " + peer.Description)
		tools = append(tools, tool.WithState(handoffPrefix+peer.Name, description,
			func(_ context.Context, s *S, _ struct{}) (string, gyre.Update, error) {
				return "The conversation is now with " + peer.Name + ".", activate(s, peer.Name), nil
			}))
	}
	names := tools.Names()
	isHandoff := func(call chat.ToolCall) bool { return slices.Contains(names, call.Name) }
	return Middleware{
		Tools: tools,
		Tool: func(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error) {
			if isHandoff(call.ToolCall) {
				calls := P(call.State.(*S)).agentState().PendingCalls()
				if first := calls[slices.IndexFunc(calls, isHandoff)]; first.ID != call.ID {
					return tool.Result{}, fmt.Errorf("one handoff at a time: %s came first", first.Name)
				}
			}
			return next(ctx, call)
		},
	}
}

// lastSpeaker returns the name on the latest reply.
func (s *State) lastSpeaker() string {
	return s.Messages[:len(s.Messages)-len(s.sinceReply())].Last().Name
}

// handedTo returns the peer that the latest round handed over to, if any.
func (s *State) handedTo(peers []string) string {
	results := s.sinceReply()
	for i := range results {
		if name, ok := strings.CutPrefix(results[i].Name, handoffPrefix); ok && !results[i].IsError && slices.Contains(peers, name) {
			return name
		}
	}
	return ""
}
