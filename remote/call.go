package remote

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/uid"
)

// A call is one use of a remote graph. It takes one remote run for its input, and
// another for each round of answers and each retry. A run has its number in its
// metadata, by which a call that has crashed finds it again.
type call struct {
	*Graph
	thread string // the path of the remote one
	input  any
}

// An ending is how one remote run ended, unless it gave the result.
type ending struct {
	Questions []question `json:"questions,omitzero"`
	Failure   string     `json:"failure,omitzero"`
}

type question struct {
	ID     string          `json:"id"`
	Value  json.RawMessage `json:"value"`
	Schema json.RawMessage `json:"schema,omitzero"`
	Role   string          `json:"role,omitzero"`
}

// An order is what a run is to do. An empty one continues the thread.
type order struct {
	Input   any            `json:"input,omitzero"`
	Command map[string]any `json:"command,omitzero"`
}

func (g *Graph) call(ctx context.Context, input any) (json.RawMessage, error) {
	thread, past, record, err := g.recall(ctx)
	if err != nil {
		return nil, err
	}
	c := &call{Graph: g, thread: "/threads/" + thread, input: input}
	defer c.stopIfCancelled(ctx)
	if len(past) == 0 {
		creation := map[string]string{"thread_id": thread, "if_exists": "do_nothing"}
		if err := c.do(ctx, http.MethodPost, "/threads", creation, nil); err != nil {
			return nil, err
		}
	}
	next := order{Input: input}
	for number := 0; ; number++ {
		var end ending
		if number < len(past) {
			end = past[number]
		} else {
			var values json.RawMessage
			values, end, err = c.run(ctx, number, next)
			if err != nil || end.isResult() {
				return values, err
			}
			if err := record(end); err != nil {
				return nil, err
			}
			if end.Failure != "" {
				return nil, errors.New(end.Failure)
			}
		}
		if next, err = ask(ctx, end.Questions); err != nil {
			return nil, err
		}
	}
}

// recall returns what earlier executions of the calling task knew of the call. Outside a task there are none.
func (g *Graph) recall(ctx context.Context) (thread string, past []ending, record func(ending) error, err error) {
	if gyre.TaskID(ctx) == "" {
		return uid.New(), nil, func(ending) error { return nil }, nil
	}
	choose := func(context.Context) (string, gyre.Update, error) { return uid.New(), nil, nil }
	thread, _, err = gyre.Once(ctx, "remote thread of "+g.config.Graph, choose)
	if err != nil {
		return "", nil, nil, err
	}
	journal, past, err := gyre.OpenJournal[ending](ctx, "remote runs of "+thread)
	return thread, past, func(end ending) error { return journal.Add(end, nil) }, err
}

// ask puts the remote questions to whoever runs the caller, and returns the order that answers them.
func ask(ctx context.Context, questions []question) (next order, err error) {
	answers := map[string]any{}
	for _, q := range questions {
		ctx := ctx
		if q.Role != "" { // this side's key may well be allowed to answer for any
			ctx = gyre.ForRole(ctx, q.Role)
		}
		var call approval.Request
		_ = codec.Unmarshal(q.Value, &call) // this drops the members that a server adds for LangChain's pages
		if plain, _ := codec.Marshal(call); approval.RequestIn(plain, q.Schema) != nil {
			answers[q.ID], err = gyre.Interrupt[approval.Answer](ctx, call)
		} else {
			answers[q.ID], err = gyre.Interrupt[json.RawMessage](ctx, q.Value)
		}
		if err != nil {
			return order{}, err
		}
	}
	if len(answers) > 0 {
		next.Command = map[string]any{"resume": answers}
	}
	return next, nil
}

// run sees a remote run out, and returns the result or else how it ended.
func (c *call) run(ctx context.Context, number int, o order) (json.RawMessage, ending, error) {
	id, err := c.start(ctx, number, o)
	if o.Command != nil && hasStatus(err, http.StatusConflict, http.StatusUnprocessableEntity) {
		// The answers do not fit, or come too late. Whatever still waits is asked again.
		return c.settle(ctx)
	}
	if err != nil {
		return nil, ending{}, err
	}
	f := newFollower(ctx, c, id)
	if err := f.follow(ctx); err != nil || f.failure != "" {
		return nil, ending{Failure: f.failure}, err
	}
	values, end, err := c.settle(ctx)
	f.finishReplies(values)
	return values, end, err
}

// A state is the remote thread as it stands.
type state struct {
	Values     json.RawMessage `json:"values"`
	Next       []string        `json:"next"`
	Checkpoint struct {
		ID string `json:"checkpoint_id"`
	} `json:"checkpoint"`
	Tasks []struct {
		Error      *string    `json:"error"`
		Interrupts []question `json:"interrupts"`
	} `json:"tasks"`
}

func (c *call) state(ctx context.Context) (*state, error) {
	s := new(state)
	return s, c.do(ctx, http.MethodGet, c.thread+"/state", nil, s)
}

func (s *state) ending() (end ending) {
	for _, task := range s.Tasks {
		if task.Error != nil {
			return ending{Failure: "the run failed: " + *task.Error}
		}
		end.Questions = append(end.Questions, task.Interrupts...)
	}
	return end
}

func (e ending) isResult() bool { return e.Failure == "" && e.Questions == nil }

// settle waits until the thread has finished, failed or asks. Until then it sleeps, or others run it.
func (c *call) settle(ctx context.Context) (json.RawMessage, ending, error) {
	for delay := firstDelay; ; delay = min(2*delay, 5*time.Second) {
		s, err := c.state(ctx)
		if err != nil {
			return nil, ending{}, err
		}
		if end := s.ending(); !end.isResult() || len(s.Next) == 0 {
			return s.Values, end, nil
		}
		if err := sleep(ctx, delay); err != nil {
			return nil, ending{}, err
		}
	}
}
