package agui

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/tool"
)

// setting is the name under which a run has its [Front].
const setting = "ag-ui"

// A Front is what a front end says of itself with each run. Its user can make it say anything.
type Front struct {
	Tools []struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters,omitzero"`
	} `json:"tools,omitzero"`
	// Context is what it wants the agent to know, such as the page that is open.
	Context []struct {
		Description string `json:"description"`
		Value       string `json:"value"`
	} `json:"context,omitzero"`
	Props json.RawMessage `json:"forwardedProps,omitzero"`
}

// FrontOf returns the front end of the run in ctx. It is zero if another protocol began the turn.
func FrontOf(ctx context.Context) (Front, error) {
	var front Front
	value, _ := gyre.Setting[any](ctx, setting)
	data, err := codec.Marshal(value)
	if err == nil {
		err = codec.Unmarshal(data, &front)
	}
	return front, err
}

// Tools returns the tools that the run's front end offers, for the MoreTools of
// an agent's Config. A call of one pauses the run until the front end sends its result.
func Tools(ctx context.Context) (tool.Set, error) {
	front, err := FrontOf(ctx)
	if err != nil {
		return nil, err
	}
	var tools tool.Set
	for _, offered := range front.Tools {
		spec := chat.ToolSpec{Name: offered.Name, Description: offered.Description, Schema: offered.Parameters}
		if !isObject(spec.Schema) {
			spec.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		tools = append(tools, tool.Raw(spec, func(ctx context.Context, args json.RawMessage) (tool.Result, error) {
			result, err := gyre.Interrupt[frontResult](ctx, frontCall{Tool: spec.Name, Args: args})
			return tool.Result{Text: result.Message.Plain, Blocks: result.Message.Blocks, IsError: result.Message.IsError}, err
		}))
	}
	return tools, nil
}

// A frontCall is the question that a front end's tool asks.
type frontCall struct {
	Tool string          `json:"front_end_tool"`
	Args json.RawMessage `json:"args"`
}

// A frontResult answers it.
type frontResult struct {
	Message chat.Message `json:"message"`
}

// pairCalls finds the call that each question of a front end's tool is about. A
// tool is not told its call's id, but calls with equal arguments can stand for each other.
func pairCalls(questions []gyre.Question, calls []chat.ToolCall) (callIDs map[string]string) {
	callIDs = map[string]string{}
	calls = slices.Clone(calls)
	for _, q := range slices.Backward(questions) {
		var asked frontCall
		if codec.UnmarshalStrict(q.Value, &asked) != nil || asked.Tool == "" {
			continue
		}
		for i, call := range slices.Backward(calls) {
			if call.Name == asked.Tool && sameArgs(call.Args, asked.Args) {
				callIDs[q.ID] = call.ID
				calls = slices.Delete(calls, i, i+1)
				break
			}
		}
	}
	return callIDs
}

func sameArgs(written string, asked json.RawMessage) bool {
	if written == "" {
		written = "{}"
	}
	return rawjson.Equal([]byte(written), asked)
}

func isObject(value json.RawMessage) bool { return len(value) > 0 && value[0] == '{' }
