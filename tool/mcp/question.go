package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/shape"
	"github.com/gyregraph/gyre/tool"
)

// A Question is what a run pauses with when a server with
// [Server.Elicitation] asks a person something. It takes an [Answer].
type Question struct {
	Server  string `json:"server,omitzero"`
	Tool    string `json:"tool"`
	Message string `json:"message"`
	// Form is the JSON Schema for the answer's Content. A question has that or a
	// URL, at which the person is to do something before accepting.
	Form map[string]any `json:"form,omitzero"`
	URL  string         `json:"url,omitzero"`
	// Refused says why the last answer did not fit the form.
	Refused string `json:"refused,omitzero"`
}

// An Answer replies to a [Question].
type Answer struct {
	Action  Action         `json:"action"`
	Content map[string]any `json:"content,omitzero"` // the filled form, with Accept
}

// An Action is what a person did about a [Question].
type Action string

// The actions.
const (
	Accept  Action = "accept"
	Decline Action = "decline"
	Cancel  Action = "cancel"
)

// JSONSchema lists the actions.
func (Action) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: []any{string(Accept), string(Decline), string(Cancel)}}
}

func (a Answer) result() *sdk.ElicitResult {
	return &sdk.ElicitResult{Action: string(a.Action), Content: a.Content}
}

func (c *connection) questionOf(toolName string, asked *sdk.ElicitParams) Question {
	form, _ := asked.RequestedSchema.(map[string]any)
	return Question{Server: c.server.Name, Tool: toolName, Message: asked.Message, Form: form, URL: asked.URL}
}

const maxRounds = 10 // of questions in one call

// converse calls a tool, pausing for each question that the server asks. Every
// request's outcome is stored, so that going on after a pause repeats none.
func (c *connection) converse(ctx context.Context, name string, args json.RawMessage) (tool.Result, error) {
	params := &sdk.CallToolParams{Name: name, Arguments: args}
	var history []answered
	for range maxRounds {
		out, _, err := gyre.Once(ctx, "mcp", func(ctx context.Context) (outcome, gyre.Update, error) {
			out, err := c.callAnswering(ctx, params, history)
			return out, nil, err
		})
		if err != nil || !out.Unfinished {
			return out.Result, err
		}
		params = &sdk.CallToolParams{Name: name, Arguments: args, RequestState: out.State, InputResponses: sdk.InputResponseMap{}}
		for _, id := range slices.Sorted(maps.Keys(out.Questions)) {
			answer, err := ask(ctx, out.Questions[id])
			if err != nil {
				return tool.Result{}, err
			}
			history = append(history, answered{out.Questions[id], answer})
			if id != midCall {
				params.InputResponses[id] = answer.result()
			}
		}
	}
	return tool.Result{}, c.explain(fmt.Errorf("it had no result after %d rounds of questions", maxRounds))
}

// ask pauses the run until it has an answer that fits the question's form.
func ask(ctx context.Context, q Question) (Answer, error) {
	for {
		answer, err := gyre.Interrupt[Answer](ctx, q)
		if err != nil || answer.Action != Accept || q.Form == nil {
			return Answer{Action: answer.Action}, err
		}
		if answer.Content == nil {
			answer.Content = map[string]any{}
		}
		fault := checkForm(q.Form, answer.Content)
		if fault == nil {
			return answer, nil
		}
		q.Refused = fault.Error()
	}
}

// checkForm leaves a form that it can't read for the server to check.
func checkForm(form, content map[string]any) error {
	var schema jsonschema.Schema
	data, err := codec.Marshal(form)
	if err != nil || json.Unmarshal(data, &schema) != nil {
		return nil
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil
	}
	return shape.Validate(resolved, content)
}

// Before the protocol's revision of 2026, a server asks in the middle of a call
// and waits. A pause may outlast the process, so the question is refused, and
// the call is made again once it has an answer.
const (
	firstStatelessRevision = "2026-07-28"
	midCall                = "" // the key of such a question in an outcome
)

type answered struct {
	question Question
	answer   Answer
}

// A dialogue answers the questions that come in the middle of one call.
type dialogue struct {
	tool string

	mu     sync.Mutex // guards the rest
	unused []answered
	open   *Question // the first that had no answer
}

// callAnswering makes one request, giving the server the answers so far if it asks again.
func (c *connection) callAnswering(ctx context.Context, params *sdk.CallToolParams, history []answered) (outcome, error) {
	session, err := c.open(ctx)
	if err != nil {
		return outcome{}, c.explain(err)
	}
	if session.InitializeResult().ProtocolVersion >= firstStatelessRevision {
		return c.call(ctx, params)
	}
	// Such a question doesn't say which call it is for, and must not reach
	// another user's thread, so the calls take turns.
	if err := c.dialogueLock.Acquire(ctx, 1); err != nil {
		return outcome{}, err
	}
	defer c.dialogueLock.Release(1)
	d := &dialogue{tool: params.Name, unused: slices.Clone(history)}
	c.dialogue.Store(d)
	out, err := c.call(ctx, params)
	c.dialogue.Store(nil)
	if ctx.Err() != nil {
		c.drop(session) // the abandoned call could still ask, in another's turn
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open != nil {
		return outcome{Unfinished: true, Questions: map[string]Question{midCall: *d.open}}, nil
	}
	return out, err
}

func (c *connection) onQuestion(_ context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
	d := c.dialogue.Load()
	if d == nil {
		return nil, errors.New("no call is under way")
	}
	q := c.questionOf(d.tool, req.Params)
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, earlier := range d.unused {
		// A URL often holds a new token each time.
		if earlier.question.Message == q.Message && reflect.DeepEqual(earlier.question.Form, q.Form) {
			d.unused = slices.Delete(d.unused, i, i+1)
			return earlier.answer.result(), nil
		}
	}
	if d.open == nil {
		d.open = &q
	}
	return nil, errors.New("the person is being asked, and the call will be made again")
}
