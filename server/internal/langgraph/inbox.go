package langgraph

import (
	"encoding/json"
	"errors"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// These routes are Gyre's own. They reach a thread whether or not it is running.
func (a *API) inboxRoutes() []route {
	return []route{
		op("POST /threads/{thread_id}/answers", "Answer an interrupt", (*call).sendAnswer),
		op("POST /threads/{thread_id}/posts", "Send an update that applies between two steps", (*call).post),
		op("POST /threads/{thread_id}/signals", "Send a signal, which is kept until a task receives it", (*call).signal),
	}
}

type sentAnswer struct {
	ID       string          `json:"interrupt_id"`
	Response json.RawMessage `json:"response"`
}

func (c *call) sendAnswer(in *sentAnswer) (none, error) {
	if in.ID == "" {
		return none{}, fault.Invalid("interrupt_id", "is required")
	}
	if in.Response == nil {
		return none{}, fault.Invalid("response", "is required")
	}
	err := c.client.SendAnswer(c.ctx, c.threadID, in.ID, in.Response)
	return none{}, renameField(err, "Answers", "response")
}

type sentPost struct {
	Values json.RawMessage `json:"values"`
	Key    string          `json:"idempotency_key,omitzero"`
}

func (c *call) post(in *sentPost) (none, error) {
	return none{}, c.client.Post(c.ctx, c.threadID, in.Values, in.Key)
}

type sentSignal struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitzero"`
	Key   string          `json:"idempotency_key,omitzero"`
}

func (c *call) signal(in *sentSignal) (none, error) {
	return none{}, c.client.Signal(c.ctx, c.threadID, in.Name, in.Value, in.Key)
}

type inputInject struct {
	Namespace []string       `json:"namespace"`
	Message   rawjson.Object `json:"message"`
}

// inject posts a message. One that has an id is taken only once.
func (c *call) inject(p *inputInject) (response, error) {
	if len(p.Namespace) > 0 {
		return response{}, &refusal{"not_supported", "namespace: a message goes to the thread, which passes it on to the agent that is running"}
	}
	if p.Message == nil {
		return response{}, fault.Invalid("message", "is required")
	}
	if err := c.checkHasRun(); err != nil {
		return response{}, err
	}
	values, err := codec.Marshal(object{"messages": []rawjson.Object{p.Message}})
	if err != nil {
		return response{}, err
	}
	err = c.client.Post(c.ctx, c.threadID, values, p.Message.Text("id"))
	return response{Result: object{}}, renameField(err, "Values", "message")
}

// renameField gives a fault's field the name that it has on one route.
func renameField(err error, from, to string) error {
	original, ok := errors.AsType[*fault.Error](err)
	if !ok || original.Field != from {
		return err
	}
	renamed := *original
	renamed.Field = to
	return &renamed
}
