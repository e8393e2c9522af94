package server

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A Client starts and reads a server's runs as one caller, with no HTTP in between. It
// has the rights that the caller has over HTTP, and the same limits on runs and stored
// bytes. It is cheap to make, and safe for concurrent use.
type Client struct {
	server *Server
	runs   *runs.Client
}

// As returns a client that acts as the user with this identity, as [Authenticate] would
// name them. It panics if the identity is empty, as that of a failed sign-in may be.
func (s *Server) As(identity string) *Client {
	if identity == "" {
		panic("server: As needs an identity: use Operator to act as the holder of the key")
	}
	return s.clientOf(runs.Caller{Identity: identity})
}

// Operator returns a client that acts as the holder of the [Key], who may do everything.
func (s *Server) Operator() *Client {
	if s.authenticate == nil {
		return s.clientOf(runs.Caller{})
	}
	return s.clientOf(runs.Operator())
}

func (s *Server) clientOf(caller runs.Caller) *Client {
	return &Client{server: s, runs: s.runs.As(caller)}
}

// Conversation returns the caller's conversation with a graph, which its first
// run creates. The id may be any text. With another caller or another graph, the
// same id names another conversation.
func (c *Client) Conversation(graph, id string) *Conversation {
	thread := uid.Named(fmt.Sprintf("conversation %q %q %q", c.runs.Caller().Identity, graph, id))
	return &Conversation{client: c, graph: graph, id: id, thread: thread}
}

// Thread returns the conversation on a thread that exists, whichever protocol
// made it. The id is the one that a node gets from [gyre.ThreadID].
func (c *Client) Thread(ctx context.Context, id string) (*Conversation, error) {
	canonical, ok := uid.Canonical(id)
	if !ok {
		return nil, c.refusal(fault.NotFound("thread", id))
	}
	thread, err := c.runs.Thread(ctx, canonical)
	if err != nil {
		return nil, c.refusal(err)
	}
	return &Conversation{client: c, graph: thread.Graph, thread: thread.ID}, nil
}

// Run reads a run.
func (c *Client) Run(ctx context.Context, id string) (*Run, error) {
	canonical, ok := uid.Canonical(id)
	if !ok {
		return nil, c.refusal(fault.NotFound("run", id))
	}
	stored, err := c.runs.Run(ctx, "", canonical)
	if err != nil {
		return nil, c.refusal(err)
	}
	return c.newRun(stored), nil
}

// RunID returns the id of the run that the caller starts with a [Request.Key].
func (c *Client) RunID(key string) string {
	return uid.Named(fmt.Sprintf("run %q %s", c.runs.Caller().Identity, key))
}

// Runs lists all the caller's runs, newest first.
func (c *Client) Runs(ctx context.Context) iter.Seq2[*Run, error] { return c.listRuns(ctx, "") }

func (c *Client) listRuns(ctx context.Context, thread string) iter.Seq2[*Run, error] {
	const firstPage, largestPage = 10, 500
	return func(yield func(*Run, error) bool) {
		seen := map[string]bool{} // a run that starts meanwhile shifts the pages
		page := ledger.Page{Limit: firstPage}
		for {
			found, err := c.runs.Runs(ctx, runs.RunQuery{Thread: thread, Page: page})
			if err != nil && fault.KindOf(err) != fault.KindNotFound {
				yield(nil, c.refusal(err))
				return
			}
			for _, stored := range found {
				if !seen[stored.ID] && !yield(c.newRun(stored), nil) {
					return
				}
				seen[stored.ID] = true
			}
			if len(found) < page.Limit {
				return
			}
			page = ledger.Page{Offset: page.Offset + page.Limit, Limit: min(4*page.Limit, largestPage)}
		}
	}
}

// A Refusal says why a request was turned down, in words meant for its caller.
// Any other error of a [Client] is the server's own.
type Refusal struct {
	Status  int // as in HTTP, such as 404 or 429
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Explain returns what the caller may know of an error. If that is not all, it logs the rest.
func (c *Client) Explain(ctx context.Context, err error) *Refusal {
	return c.server.explain(ctx, c.runs.Conceal(err))
}

func (s *Server) explain(ctx context.Context, err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	status, message := s.gate.Explain(ctx, err)
	return &Refusal{Status: status, Message: message}
}

// refusal makes a [Refusal] of an error that is the caller's to see, and leaves others as they are.
func (c *Client) refusal(err error) error {
	if fault.Is(err) {
		return c.Explain(context.Background(), err)
	}
	return err
}
