// Package remote calls a graph on another server, Gyre's or LangGraph's, from a
// node or a tool, as LangGraph's RemoteGraph does.
//
// Each call has a remote thread of its own. The remote graph's tokens and custom
// events join the caller's stream, and its questions pause the caller. On a
// thread, a call that is made again after a pause, a crash or a cancel goes on
// where the remote graph stands.
//
// Cancelling the caller cancels the remote run, unless the cause is [gyre.ErrDrained],
// as it is when a server shuts down. Then the run goes on, and the call rejoins it later.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/tool"
)

// Config says where a graph is.
type Config struct {
	URL   string // the server's, such as "https://agents.example.com"
	Graph string // the graph's name, or an assistant's id
	Key   string // sent as x-api-key, if set

	// Settings is what the remote nodes read as their context.
	Settings map[string]any

	// Client replaces the default one, to add a user's own credentials, say. It
	// must have no Timeout, as a response lasts as long as its run.
	Client *http.Client
}

// A Graph is a graph on another server. It is safe for concurrent use.
type Graph struct{ config Config }

// New checks the configuration, and makes no request.
func New(config Config) (*Graph, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("remote: the URL must begin with http:// or https://")
	}
	if config.Graph == "" {
		return nil, errors.New("remote: no Graph is named")
	}
	config.URL = strings.TrimSuffix(config.URL, "/")
	if config.Client == nil {
		// A redirect would take the key along to wherever it leads.
		config.Client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	}
	return &Graph{config: config}, nil
}

// Call runs the graph on input, and decodes the state that it leaves. If the remote
// run fails, a retry of the caller continues it from its last finished step.
//
// A task's calls of one graph are told apart by their order, so give each that runs in parallel a [gyre.Task].
func Call[Out any](ctx context.Context, g *Graph, input any) (out Out, err error) {
	values, err := g.call(ctx, input)
	if err == nil {
		err = codec.Unmarshal(values, &out)
	}
	if err != nil && !gyre.IsPause(err) {
		err = fmt.Errorf("remote graph %q: %w", g.config.Graph, err)
	}
	return out, err
}

// Node returns a node that sends the conversation to a remote agent, and appends
// the messages that it adds. For any other state, write a node around [Call].
func Node[S any, P agent.StatePointer[S]](g *Graph) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		local, err := agent.Embedded[agent.State](s)
		if err != nil {
			return nil, err
		}
		result, err := Call[agent.State](ctx, g, agent.State{Messages: local.Messages})
		if err != nil {
			return nil, err
		}
		sent := map[string]bool{}
		for _, m := range local.Messages {
			sent[m.ID] = true
		}
		var added chat.Messages
		for _, m := range result.Messages {
			if !sent[m.ID] {
				added = append(added, m)
			}
		}
		return gyre.Append(&local.Messages, added...), nil
	}
}

// Tool returns a tool that gives a task to a remote agent, and returns its last message.
// A server that can't be reached stops the run, which can be continued once it is back.
func (g *Graph) Tool(name, description string, options ...tool.Option) *tool.Tool {
	type args struct {
		Task string `json:"task" jsonschema:"What to do, with all that is needed to do it"`
	}
	return tool.New(name, description, func(ctx context.Context, a args) (string, error) {
		result, err := Call[agent.State](ctx, g, agent.Ask[agent.State](a.Task))
		if errors.Is(err, ErrUnavailable) {
			return "", tool.Fatal(err)
		}
		return result.Messages.Last().Text(), err
	}, options...)
}
