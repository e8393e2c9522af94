package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/render"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

func (a *API) protocolRoutes() []route {
	return []route{
		op("POST /threads/{thread_id}/commands", "Send a command of the thread protocol", (*call).postCommand),
		op("POST /threads/{thread_id}/stream/events", "Stream the events of the thread protocol", (*call).streamEvents),
		op("GET /threads/{thread_id}/stream/events", "Speak the thread protocol over a WebSocket", (*call).socket),
	}
}

// mayListen refuses another user's thread. One that is missing is fine: clients
// listen first, and its first run creates it.
func (c *call) mayListen() error {
	thread, err := c.Runs.Ledger.Thread(c.ctx, c.threadID)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	} else if err == nil && thread.Owner != c.owner {
		return wire.NotFound("thread", c.threadID)
	}
	return err
}

func (c *call) streamEvents(filter *render.Filter) (stream, error) {
	if err := cmp.Or(c.mayListen(), filter.Check()); err != nil {
		return stream{}, err
	}
	if c.r.Header.Get("Last-Event-ID") != "" {
		after, err := c.lastSeen(c.threadID)
		if filter.Since = max(filter.Since, after); err != nil {
			return stream{}, err
		}
	}
	defer c.whileSignedIn()()
	watcher := c.Runs.Watch(c.threadID)
	defer watcher.Close()
	s := c.openStream(watcher)
	return stream{}, c.tail(&render.Protocol{}, func(frame render.Frame) error {
		if !filter.Matches(frame.Data.(*render.Event)) {
			return nil
		}
		return s.send(frame)
	}, s.pause)
}

type command struct {
	ID     *uint64         `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitzero"`
}

type response struct {
	Type    string    `json:"type"`
	ID      *uint64   `json:"id"`
	Result  any       `json:"result,omitzero"`
	Error   string    `json:"error,omitzero"`
	Message string    `json:"message,omitzero"`
	Meta    *progress `json:"meta,omitzero"`
}

// progress tells a client which events were there before its command.
type progress struct {
	Thread  string          `json:"thread_id"`
	Applied render.Position `json:"applied_through_seq"`
}

// A refusal is a command's error with its code in the protocol.
type refusal struct{ code, message string }

func (r *refusal) Error() string { return r.message }

func (c *call) postCommand(in *command) (response, error) {
	if err := c.mayListen(); err != nil {
		return response{}, err
	}
	out, err := c.obey(in)
	if wire.IsOverload(err) || errors.Is(err, runs.ErrStopped) {
		return out, err // as a status, which clients know to retry
	}
	return c.respond(in, out, err), nil
}

func (c *call) obey(in *command) (response, error) {
	if in.ID == nil {
		return response{}, wire.Invalid("id", "is required")
	}
	switch in.Method {
	case "run.start":
		return with(c, in, c.startRun)
	case "input.respond":
		return with(c, in, c.answer)
	case "state.get":
		return with(c, in, c.peekState)
	case "state.listCheckpoints":
		return with(c, in, c.listCheckpoints)
	case "agent.getTree":
		return with(c, in, c.tree)
	case "subscription.subscribe", "subscription.unsubscribe":
		return response{}, &refusal{"not_supported", in.Method + " is for WebSockets: over HTTP, open an event stream with a filter"}
	case "subscription.reconnect", "input.inject", "state.fork":
		return response{}, &refusal{"not_supported", in.Method + " is not supported by this server"}
	}
	return response{}, &refusal{"unknown_command", "there is no command " + in.Method}
}

// with calls fn with a command's parameters.
func with[P any](c *call, in *command, fn func(*P) (response, error)) (response, error) {
	params := new(P)
	if err := c.unmarshal(in.Params, params); err != nil {
		return response{}, err
	}
	return fn(params)
}

// respond completes the response to a command, or replaces it with its error.
func (c *call) respond(in *command, out response, err error) response {
	if out.Type, out.ID = "success", in.ID; err == nil {
		return out
	}
	out = response{Type: "error", ID: in.ID}
	if refused, ok := errors.AsType[*refusal](err); ok {
		out.Error, out.Message = refused.code, refused.message
		return out
	}
	fault := c.explain(err)
	switch out.Message = fault.Message; {
	case errors.Is(err, runs.ErrNoQuestion):
		out.Error = "no_such_interrupt"
	case fault.Status >= http.StatusInternalServerError:
		out.Error = "unknown_error"
	default:
		out.Error = "invalid_argument"
	}
	return out
}
