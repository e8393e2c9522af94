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
func handoffs[S any](peers []Config, activate func(*S, string) gyre.Update) Middleware {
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
			first := slices.IndexFunc(call.Round, isHandoff)
			if isHandoff(call.ToolCall) && first >= 0 && call.Round[first].ID != call.ID {
				return tool.Result{}, fmt.Errorf("one handoff at a time: %s came first", call.Round[first].Name)
			}
			return next(ctx, call)
		},
	}
}

// lastSpeaker returns the name on the latest reply.
func (s *State) lastSpeaker() string {
	if reply := s.latestReply(); reply != nil {
		return reply.Name
	}
	return ""
}

// handedTo returns the peer that the latest round handed over to, if any.
func (s *State) handedTo(peers []string) string {
	for _, m := range s.sinceReply() {
		name, isHandoff := strings.CutPrefix(m.Name, handoffPrefix)
		if isHandoff && m.Role == chat.RoleTool && !m.IsError && slices.Contains(peers, name) {
			return name
		}
	}
	return ""
}
