package mcp

import (
	"context"
	"errors"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/tool"
)

const callTimeout = 5 * time.Minute

var errNeedsInput = errors.New("it is busy, or wants input that it may not ask for")

// An outcome is what one request for a tool came to. It is stored in the thread
// if the server may ask questions.
type outcome struct {
	Result tool.Result `json:"result,omitzero"`

	// Unfinished means that the server wants the request again, with State and
	// the answers to Questions.
	Unfinished bool                `json:"unfinished,omitzero"`
	Questions  map[string]Question `json:"questions,omitzero"`
	State      string              `json:"state,omitzero"`
}

// call makes one request for a tool.
func (c *connection) call(ctx context.Context, params *sdk.CallToolParams) (outcome, error) {
	token := uid.New()
	params.SetProgressToken(token)
	defer c.relayProgress(ctx, token)()

	result, raw, err := request(ctx, c, (*sdk.ClientSession).CallTool, params)
	if c.listMayChange.Load() {
		// The server's notice of a change may come after the result, or on no open stream.
		c.listChanged()
	}
	if err != nil {
		return outcome{}, c.explain(err)
	}
	if !result.NeedsInput() {
		converted, err := convert(result, raw.Get("structuredContent"))
		return outcome{Result: converted}, err
	}
	questions := map[string]Question{}
	for id, input := range result.InputRequests {
		asked, ok := input.(*sdk.ElicitParams)
		if !ok {
			return outcome{}, c.explain(errNeedsInput)
		}
		questions[id] = c.questionOf(params.Name, asked)
	}
	return outcome{Unfinished: true, Questions: questions, State: result.RequestState}, nil
}
