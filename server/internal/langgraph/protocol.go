package langgraph

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/render"
	"github.com/gyregraph/gyre/server/internal/runs"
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
	feed, err := c.client.FollowThread(c.ctx, c.threadID)
	if err != nil {
		return err
	}
	feed.Close()
	return nil
}

func (c *call) streamEvents(filter *render.Filter) (stream, error) {
	feed, err := c.client.FollowThread(c.ctx, c.threadID)
	if err != nil {
		return stream{}, err
	}
	defer feed.Close()
	if err := filter.Check(); err != nil {
		return stream{}, err
	}
	if c.r.Header.Get("Last-Event-ID") != "" {
		after, err := c.lastSeen(feed)
		if err != nil {
			return stream{}, err
		}
		filter.Since = max(filter.Since, after)
	}
	defer c.whileSignedIn()()
	s := c.openStream()
	return stream{}, s.relay(feed, rendering(&render.Protocol{}, func(frame render.Frame) error {
		if !filter.Matches(frame.Data.(*render.Event)) {
			return nil
		}
		return s.send(frame)
	}))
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
	if fault.KindOf(err) == fault.KindOverloaded || errors.Is(err, runs.ErrStopped) {
		return out, err // as a status, which clients know to retry
	}
	return c.respond(in, out, err), nil
}

func (c *call) obey(in *command) (response, error) {
	if in.ID == nil {
		return response{}, fault.Invalid("id", "is required")
	}
	switch in.Method {
	case "run.start":
		return with(c, in, c.startRun)
	case "input.respond":
		return with(c, in, c.answer)
	case "input.inject":
		return with(c, in, c.inject)
	case "state.get":
		return with(c, in, c.peekState)
	case "state.listCheckpoints":
		return with(c, in, c.listCheckpoints)
	case "agent.getTree":
		return with(c, in, c.tree)
	case "subscription.subscribe", "subscription.unsubscribe":
		return response{}, &refusal{"not_supported", in.Method + " is for WebSockets: over HTTP, open an event stream with a filter"}
	case "subscription.reconnect", "state.fork":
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
	if err == nil {
		out.Type = "success"
		out.ID = in.ID
		return out
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return response{Type: "error", ID: in.ID, Error: refused.code, Message: refused.message}
	}
	status, message := c.explain(err)
	code := "invalid_argument"
	if errors.Is(err, runs.ErrNoQuestion) {
		code = "no_such_interrupt"
	} else if status >= http.StatusInternalServerError {
		code = "unknown_error"
	}
	return response{Type: "error", ID: in.ID, Error: code, Message: message}
}
