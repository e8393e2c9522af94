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
	config.Middleware = append(config.Middleware, agent.Middleware{Model: keepChanges})
	subAgent, err := agent.New[State](config)
	if err != nil {
		return nil, err
	}
	delegate := tool.WithState("delegate",
		"Gives a job to a sub-agent that has your tools and files, and returns its report. Use it for work whose details you don't need.",
		func(ctx context.Context, s *workspace.FileState, b brief) (tool.Result, gyre.Update, error) {
			return runSubAgent(ctx, subAgent, s, b.Task)
		})
	if w.Dir() == "" {
		// Two at once would each change their own copy of a file.
		delegate = delegate.With(tool.Ordered())
	}
	return delegate, nil
}

// runSubAgent hands the lead what the sub-agent changed in the thread's files,
// however it ends, just as changes to a directory would stay.
func runSubAgent(ctx context.Context, subAgent *gyre.Graph[State], s *workspace.FileState, task string) (tool.Result, gyre.Update, error) {
	input := agent.Ask[State](task)
	input.Files = s.Files
	h := &handover{call: ctx, lead: s, kept: len(s.Files)}
	out, err := subAgent.Invoke(context.WithValue(ctx, handoverKey{}, h), input)
	changes := gyre.Append(&s.Files, out.Files[min(len(s.Files), len(out.Files)):]...)
	switch {
	case err == nil:
		return tool.Result{Text: out.Messages.Last().Text()}, changes, nil
	case ctx.Err() == nil && !tool.StopsRun(err):
		return tool.Failure("the sub-agent failed, and its changes to files stay: " + err.Error()), changes, nil
	}
	if lost := h.keep(out.Files); lost != nil {
		return tool.Result{}, nil, tool.Fatal(lost)
	}
	return tool.Result{}, nil, err
}

// A handover stores a sub-agent's changes as provisional updates of the call that
// started it. They count if a new turn drops that call after a pause or a crash.
type handover struct {
	call context.Context
	lead *workspace.FileState
	kept int // how many writes the lead has, or would get
}

type handoverKey struct{}

func (h *handover) keep(files workspace.Files) error {
	if len(files) <= h.kept {
		return nil
	}
	changes := files[h.kept:]
	h.kept = len(files)
	return gyre.Provisional(h.call, gyre.Append(&h.lead.Files, changes...))
}

// keepChanges is the sub-agent's hook that hands over its changes after each round.
func keepChanges(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	h := ctx.Value(handoverKey{}).(*handover)
	if err := h.keep(call.State.(*State).Files); err != nil {
		return agent.Reply{}, tool.Fatal(err)
	}
	return next(ctx, call)
}
