package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// A call is one request to a tool.
type call struct {
	*tool
	request *sdk.CallToolRequest

	id           string // of the conversation
	continues    bool   // the caller named it
	conversation *server.Conversation
	input        map[string]json.RawMessage
	answers      map[string]json.RawMessage
}

// call answers with a tool's error whatever goes wrong, since a model can act on that.
func (t *tool) call(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	c := &call{tool: t, request: request}
	result, err := c.do(ctx)
	if err != nil {
		return &sdk.CallToolResult{IsError: true, Content: texts(t.client.Explain(ctx, err).Message)}, nil
	}
	return result, nil
}

func (c *call) do(ctx context.Context) (*sdk.CallToolResult, error) {
	if err := c.readArguments(); err != nil {
		return nil, err
	}
	run, err := c.start(ctx)
	if err != nil {
		return nil, err
	}
	dismissed := false // the user has closed the form
	for {
		if run == nil {
			if run, err = c.latest(ctx); err != nil {
				return nil, err
			}
			dismissed = dismissed || c.request.Params.RequestState != ""
		} else if err := c.await(ctx, run); err != nil {
			return nil, err
		}
		forms := c.forms(run.Questions)
		switch {
		case len(forms) == 0 || dismissed:
			return c.report(ctx, run)
		case c.retries():
			return &sdk.CallToolResult{InputRequests: forms, RequestState: c.id}, nil
		}
		responses, err := c.elicit(ctx, forms)
		if err != nil {
			return c.report(ctx, run) // the questions still wait, for another call
		}
		if run, err = c.respond(ctx, responses); err != nil {
			return nil, err
		}
		dismissed = run == nil
	}
}

func (c *call) readArguments() error {
	params := c.request.Params
	if len(params.Arguments) > 0 && codec.Unmarshal(params.Arguments, &c.input) != nil {
		return bridge.Invalid("the arguments must be an object")
	}
	if err := c.take(c.conversationArg, &c.id); err != nil {
		return err
	}
	if err := c.take(c.answersArg, &c.answers); err != nil {
		return err
	}
	if params.RequestState != "" { // it needs no signature, as it can only name a conversation of the caller's
		c.id = params.RequestState
	}
	c.continues = c.id != ""
	if !c.continues {
		c.id = uid.New()
	}
	c.conversation = c.client.Conversation(c.graph.Name, c.id)
	return nil
}

// take moves an argument out of the graph's input.
func (c *call) take(name string, into any) error {
	value, given := c.input[name]
	delete(c.input, name)
	if given && codec.Unmarshal(value, into) != nil {
		return bridge.Invalid("%s does not fit the tool's schema", name)
	}
	return nil
}

// start returns no run for a call that changes nothing.
func (c *call) start(ctx context.Context) (*server.Run, error) {
	if c.request.Params.RequestState != "" {
		return c.respond(ctx, c.request.Params.InputResponses)
	}
	if c.continues && len(c.input)+len(c.answers) == 0 {
		return nil, nil //nolint:nilnil // as documented
	}
	run, err := c.send(ctx, c.key)
	if err == nil && run.Repeated { // the client has used one id for two calls
		return c.send(ctx, "")
	}
	return run, err
}

func (c *call) send(ctx context.Context, key string) (*server.Run, error) {
	request := server.Request{Key: key}
	if len(c.answers) > 0 {
		// Models repeat the first call's arguments beside the answers, so those are not written again.
		answers, err := c.readAnswers(ctx)
		if err != nil {
			return nil, err
		}
		return c.conversation.Answer(ctx, answers, request)
	}
	switch {
	case c.wrapped:
		request.Input = c.input["input"]
	case c.input == nil:
		request.Input = struct{}{}
	default:
		request.Input = c.input
	}
	return c.conversation.Start(ctx, request)
}

func (c *call) readAnswers(ctx context.Context) (map[string]any, error) {
	head, err := c.conversation.State(ctx)
	if err != nil {
		return nil, err
	}
	answers := map[string]any{}
	for id, value := range c.answers {
		q, err := bridge.Waiting(head.Questions, id)
		if err != nil {
			return nil, err
		}
		answer, err := readAnswer(q, value)
		if err != nil {
			return nil, err
		}
		if !c.modelMayDecide(q) && (q.Role != "" || !rejects(answer)) {
			return nil, &server.Refusal{Status: http.StatusForbidden, Message: "question " + id + ": " + forAPerson}
		}
		answers[id] = answer
	}
	return answers, nil
}

// readAnswer takes text, such as "yes", for a question that wants another type.
func readAnswer(q gyre.Question, value json.RawMessage) (any, error) {
	var text string
	if q.Check(value) == nil || codec.Unmarshal(value, &text) != nil {
		return value, nil
	}
	return bridge.ReadAnswer(q, text)
}

const forAPerson = "A person must decide this, in a form or on the server itself. It can't be approved in this tool's arguments."

// modelMayDecide reports whether any answer to a question may come in a call's
// arguments, which a model writes. It may always reject a call that names no role.
func (c *call) modelMayDecide(q gyre.Question) bool {
	return q.Role == "" && (c.modelMayApprove || approval.RequestIn(q.Value, q.Schema) == nil)
}

func rejects(answer any) bool {
	data, _ := codec.Marshal(answer) // what has no JSON rejects nothing
	var decided approval.Answer
	return codec.Unmarshal(data, &decided) == nil && decided.Decision == approval.Rejected
}

// latest returns the conversation's newest run.
func (c *call) latest(ctx context.Context) (*server.Run, error) {
	for run, err := range c.conversation.Runs(ctx) {
		return run, err
	}
	return nil, bridge.Invalid("there is no conversation %.80q: give the tool its input to begin one", c.id)
}

// await sees a run out, and stops it if the client gives up.
func (c *call) await(ctx context.Context, run *server.Run) error {
	err := c.reportProgress(ctx, run)
	if ctx.Err() != nil {
		return run.Cancel(context.WithoutCancel(ctx))
	}
	if err != nil {
		refusal := *c.client.Explain(ctx, err)
		refusal.Message += fmt.Sprintf(". The run goes on: call again with only %s %q for its result", c.conversationArg, c.id)
		return &refusal
	}
	return nil
}

func (c *call) reportProgress(ctx context.Context, run *server.Run) error {
	token := c.request.Params.GetProgressToken()
	if token == nil {
		return run.Wait(ctx)
	}
	count := 0.0
	for event, err := range run.Follow(ctx) {
		if err != nil {
			return err
		}
		if message := progressOf(event); message != "" {
			count++
			progress := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message}
			_ = c.request.Session.NotifyProgress(ctx, progress) // a client that is gone has not cancelled
		}
	}
	return nil
}

func progressOf(event server.Event) string {
	switch data := event.Data.(type) {
	case server.Update:
		return "Finished " + event.Node
	case agent.ToolStart:
		return "Calling " + data.Call.Name
	case server.Custom:
		return fmt.Sprintf("%.200s", data.Value)
	case server.Idle:
		if data.Heartbeat { // clients give up on a call that is silent
			return "Working"
		}
	}
	return ""
}

// report says how a run stands: first in words, and then as JSON for clients that show only text.
func (c *call) report(ctx context.Context, run *server.Run) (*sdk.CallToolResult, error) {
	r := report{Conversation: c.id, Status: run.Status, Questions: run.Questions}
	var words []string
	switch run.Status {
	case server.Finished:
		state, err := bridge.Result(ctx, c.graph, run)
		if err != nil {
			return nil, err
		}
		r.State = state.Rest
		r.Reply = state.Replies().Last().Text()
		words = append(words, r.Reply)
	case server.Failed:
		words = append(words, "The run failed: "+run.Failure)
	case server.Cancelled:
		words = append(words, "The run was cancelled.")
	default:
		words = append(words, c.explainWait(run))
	}
	data, err := codec.Marshal(r)
	if err != nil {
		return nil, err
	}
	failed := run.Status == server.Failed || run.Status == server.Cancelled
	content := texts(append(words, string(data))...)
	return &sdk.CallToolResult{Content: content, StructuredContent: json.RawMessage(data), IsError: failed}, nil
}

func (c *call) explainWait(run *server.Run) string {
	if len(run.Questions) == 0 {
		return fmt.Sprintf("The run has not finished. Call again later with only %s.", c.conversationArg)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "The run waits. Ask the user, and call again with %s and %s.", c.conversationArg, c.answersArg)
	for _, q := range run.Questions {
		fmt.Fprintf(&b, "\n%s: %s", q.ID, bridge.Prompt(q))
		if !c.modelMayDecide(q) {
			fmt.Fprintf(&b, "\n%s Its thread is %s.", forAPerson, run.Thread)
		}
	}
	return b.String()
}

func texts(all ...string) []sdk.Content {
	var content []sdk.Content
	for _, text := range all {
		if text != "" {
			content = append(content, &sdk.TextContent{Text: text})
		}
	}
	return content
}
