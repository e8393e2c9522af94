// Package agui serves graphs in AG-UI 1.0, the protocol of CopilotKit and other
// front ends, at /ag-ui/{graph}.
//
// A front end sends all its messages and state with every run. Only what the
// conversation lacks becomes input, so nothing is written twice.
package agui

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// Serve is the option that adds the protocol to a server.
func Serve() server.Option {
	return server.Mount(server.Protocol{
		Paths: []string{"/ag-ui/{graph}"},
		Serve: serve,
		Refuse: func(r *server.Refusal) any {
			return event{Type: "RUN_ERROR", Message: r.Message, Code: strconv.Itoa(r.Status)}
		},
	})
}

func serve(w http.ResponseWriter, r *http.Request, client *server.Client) error {
	ctx := r.Context()
	if err := bridge.Only(http.MethodPost, w, r); err != nil {
		return err
	}
	graph, err := client.Graph(r.PathValue("graph"))
	if err != nil {
		return err
	}
	in, key, err := readInput(r.Body)
	if err != nil {
		return err
	}
	t, err := newTurn(ctx, client, &graph, in)
	if err != nil {
		return err
	}
	// A request that is sent again joins its run, though what it answers no longer waits.
	key = graph.Name + " " + key
	run, err := client.Run(ctx, client.RunID(key))
	if refusal, ok := errors.AsType[*server.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		run, err = t.start(ctx, key)
	}
	if err != nil {
		return err
	}

	s := newStream(w, t)
	if run == nil {
		s.finish(t.stored, t.head.Questions)
		return nil
	}
	err = s.relay(ctx, run)
	switch {
	case err == nil:
	case ctx.Err() != nil || s.err != nil:
		// Hanging up is the protocol's only way to stop a run.
		steady := context.WithoutCancel(ctx)
		if err := run.Cancel(steady); err != nil {
			_ = client.Explain(steady, err) // for the log
		}
	default:
		s.fail(client.Explain(ctx, err).Message)
	}
	return nil
}

// readInput also returns a key that only the same request has, so that one which is sent again joins its run.
func readInput(body io.Reader) (in *input, key string, err error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, "", err
	}
	in = new(input)
	if err := codec.Unmarshal(data, in); err != nil {
		return nil, "", &server.Refusal{Status: http.StatusBadRequest, Message: "the body is no RunAgentInput: " + err.Error()}
	}
	if in.ThreadID == "" || in.RunID == "" {
		return nil, "", bridge.Invalid("threadId and runId are required")
	}
	return in, fmt.Sprintf("ag-ui %x", sha256.Sum256(data)), nil
}
