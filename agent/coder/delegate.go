package coder

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/workspace"
)

type brief struct {
	Task string `json:"task" jsonschema:"The job, all that is needed to do it, and what to report. This conversation is not passed on."`
}

// delegateTool returns the tool that starts a sub-agent: one like lead, on the
// same files, with a conversation of its own.
func delegateTool(lead agent.Config, w *workspace.Workspace) (*tool.Tool, error) {
	config := lead
	config.Name = "sub-agent"
	config.System += "\n\nAnother agent gave you this job, and will read only your last message."
	config.Answer = nil
	config.Middleware = slices.Clone(lead.Middleware)
	for i := range config.Middleware {
		config.Middleware[i].Check = nil // it may name this tool, and runs for the lead
	}
	subAgent, err := agent.New[State](config)
	if err != nil {
		return nil, err
	}
	delegate := tool.WithState("delegate",
		"Gives a job to a sub-agent that has your tools and files, and returns its report. Use it for work whose details you don't need.",
		func(ctx context.Context, s *workspace.FileState, b brief) (string, gyre.Update, error) {
			input := agent.Ask[State](b.Task)
			input.Files = s.Files
			out, err := subAgent.Invoke(ctx, input)
			if err != nil {
				return "", nil, err
			}
			return out.Messages.Last().Text(), gyre.Append(&s.Files, out.Files[len(s.Files):]...), nil
		})
	if w.Dir() == "" {
		// Two at once would each change their own copy of a file.
		delegate = delegate.With(tool.Ordered())
	}
	return delegate, nil
}
